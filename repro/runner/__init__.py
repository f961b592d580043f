"""`run(Recipe) -> Outcome`, always in a fresh container."""

from repro.runner.runner import Manner, Runner, patience

__all__ = ["Manner", "Runner", "patience"]
