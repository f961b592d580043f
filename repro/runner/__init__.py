"""`run(Recipe) -> Outcome`, always in a fresh container."""

from repro.runner.runner import Runner, patience

__all__ = ["Runner", "patience"]
