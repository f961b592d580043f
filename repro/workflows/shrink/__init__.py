"""`repro shrink`."""

from repro.workflows.shrink.goal import Goal
from repro.workflows.shrink.steps import shrink

__all__ = ["Goal", "shrink"]
