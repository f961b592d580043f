"""`repro test`."""

from repro.workflows.test.suite import run_tests

__all__ = ["run_tests"]
