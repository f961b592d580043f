"""`run(Recipe) -> Outcome`, always in a fresh container."""

from repro.runner.runner import Confirm, Runner, RunOptions, replay_timeout

__all__ = ["Confirm", "RunOptions", "Runner", "replay_timeout"]
