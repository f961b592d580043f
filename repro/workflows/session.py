"""What workflows share: an engine, room for files, limits, and someone to tell."""

import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from repro import machine
from repro.model import Grants, Limits
from repro.observer import QUIET, Observer

if TYPE_CHECKING:
    from repro.engine.connection import Engine
    from repro.engine.images import LocalImage
    from repro.runner import Runner


class Session(ExitStack):
    """A context manager. It reaches for the engine only when a workflow needs one."""

    def __init__(self, observer: Observer = QUIET, limits: Limits | None = None) -> None:
        super().__init__()
        self.observer = observer
        self.limits = limits or Limits()

    @cached_property
    def scratch(self) -> Path:
        return self.enter_context(machine.scratch_folder())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def engine(self) -> "Engine":
        from repro.engine.connection import connect

        return self.enter_context(connect())

    def runner(self, image: "LocalImage", grants: Grants, ahead: int = 0) -> "Runner":
        from repro.runner import Runner

        return self.enter_context(
            Runner(self.engine, image, self.scratch, grants, self.limits, ahead)
        )
