"""One error class for each cause. None of them is ever a verdict."""


class ReproError(Exception):
    """`repro` could not do its job: what happened, then what to try, a line each."""

    def __init__(self, cause: str, *ways_out: str) -> None:
        super().__init__("\n  ".join((cause, *ways_out)))


class UsageError(ReproError):
    """An option or argument cannot be used as given."""


class PatternError(UsageError):
    """A regular expression is malformed, or too costly to run."""


class ConfigError(ReproError):
    """`repro.toml` cannot be read."""


class WorktreeError(ReproError):
    """The user's tree cannot be captured."""


class PatchError(WorktreeError):
    """A patch does not apply."""


class RecordError(ReproError):
    """A record or a pack is missing, damaged or unsafe."""


class EngineError(ReproError):
    """The container engine is out of reach, or failed at something."""


class NoDaemonError(EngineError):
    """No engine is set, and no Docker or Podman answers."""


class ImageError(ReproError):
    """An image is missing, is not the one asked for, or could not be built."""


class ShrinkError(ReproError):
    """A shrink or a bisection cannot give a result that could be trusted."""


class Cancelled(Exception):
    """A run was stopped because its result was no longer needed."""


class EnginesDisagree(Exception):
    """Runs under bubblewrap cannot stand for the user's engine, so the work must start again."""


class ReplayError(ReproError):
    """A replay could not run as its record did, so there is nothing to compare."""
