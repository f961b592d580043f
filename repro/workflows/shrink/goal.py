"""What a user asks of a shrink."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.errors import UsageError
from repro.judge.patterns import Pattern
from repro.judge.project import compile_pattern
from repro.model import SOURCE_ROOT
from repro.workflows.show import Opened


@dataclass(frozen=True)
class Goal:
    against: Opened | str | None = None  # a passing record, or a revision
    lines: Sequence[str] = ()
    stop: str | None = None
    match: str | None = None
    good: str | None = None
    design: Sequence[str] = ()
    lower: Sequence[str] = ()
    answers: bool = True
    generators: Sequence[str] = ()
    repeat: int = 1
    max_runs: int | None = None
    max_seconds: float | None = None

    def stop_pattern(self) -> Pattern | None:
        if self.stop is None:
            return None
        pattern = compile_pattern("--stop", self.stop, capturing=True)
        if not pattern.groups:
            raise UsageError(
                "--stop must capture a number", r"For example:  --stop 'after (\d+) lines'"
            )
        return pattern


def path_in_tree(name: str, folder: str, paths: Collection[str]) -> str:
    """The worktree's file that a user means: from the run's folder, the top, or by its end."""
    given = Path(name).as_posix().removeprefix(f"{SOURCE_ROOT}/")
    for path in map(posixpath.normpath, (f"{folder}/{given}", given)):
        if path in paths:
            return path
    here = Path(name).absolute().as_posix()
    meant = [path for path in paths if here.endswith(f"/{path}")]
    meant = meant or [path for path in paths if path.endswith(f"/{given}")]
    if len(meant) != 1 and not (meant and all(here.endswith(path) for path in meant)):
        found = (
            f"could be any of {', '.join(meant)}" if meant else "is not in the record's worktree"
        )
        raise UsageError(f"{name} {found}", "Give its path from the top of the worktree.")
    return max(meant, key=len)
