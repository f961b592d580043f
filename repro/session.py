"""What workflows share: the project, an engine, room for files, and someone to tell."""

import atexit
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from repro import config, machine
from repro.config import Config
from repro.errors import EnginesDisagree, RecordError, UsageError
from repro.model import Grants, Limits, Record
from repro.observer import QUIET, Observer
from repro.records.finding import find_record, find_records, records_at
from repro.records.stored import OpenedRecord, StoredRecord, with_current_verdict

if TYPE_CHECKING:
    from repro.engine.protocol import Engine, LocalImage
    from repro.runner import Runner

AnyPath = str | os.PathLike[str]
AnyRecord = Record | OpenedRecord | AnyPath
AnyRecords = AnyRecord | Iterable[AnyRecord]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Session(ExitStack):
    """A context manager for the calls on one project. It connects to the engine when needed.

    `cwd` stands in for the current folder. `limits` take the place of those in `repro.toml`.
    """

    def __init__(
        self, observer: Observer = QUIET, limits: Limits | None = None, cwd: AnyPath = ""
    ) -> None:
        super().__init__()
        self.observer = observer
        self._limits, self._base = limits, Path(cwd)
        self.may_use_bubblewrap = True  # for a series of runs, in place of a daemon
        self._parent: Session | None = None

    @property
    def cwd(self) -> Path:
        return self._base.absolute()

    def path(self, path: AnyPath) -> Path:
        return Path(path) if os.fspath(path) == "-" else self._base / path

    def paths(self, records: AnyRecords) -> list[Path]:
        """Where one record or several are stored. A path is taken as it is."""
        if isinstance(records, OpenedRecord):
            return self.paths(records.record)
        if isinstance(records, Record):
            if records.path is None:
                raise UsageError("this run was not stored", "To store any run, set always=True.")
            return [records.path]
        if isinstance(records, str | os.PathLike):
            return [self.path(records)]
        return [path for each in records for path in self.paths(each)]

    @cached_property
    def config(self) -> Config:
        return config.load(self.cwd)

    @property
    def limits(self) -> Limits:
        return self._limits or self.config.limits

    def settings(self, given: Config | None = None, **options: Any) -> Config:
        """`repro.toml`, under what is set in `given`, under the options."""
        if given and given.limits not in (Limits(), self.limits):
            raise UsageError("limits belong to the session", "Use Session(limits=...).")
        return self.config.with_options(**given.changes() if given else {}).with_options(**options)

    def child(self, limits: Limits | None = None) -> "Session":
        """A session on the same engine, whose files and threads go when it ends."""
        child = Session(self.observer, limits or self._limits, self._base)
        child._parent = self
        return child

    @cached_property
    def scratch(self) -> Path:
        return self.enter_context(machine.scratch_folder())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def engine(self) -> "Engine":
        from repro.engine.connection import connect

        if self._parent:
            return self._parent.engine
        return self.enter_context(connect(self.download_bubblewrap))

    def download_bubblewrap(self) -> Path:
        from repro.packages.bubblewrap import download

        return download(self.observer)

    def runner(
        self, image: "LocalImage", grants: Grants, ahead: int = 0, engine: "Engine | None" = None
    ) -> "Runner":
        """On another `engine` than the session's, the image is taken as it is."""
        from repro.packages.warming import warmed
        from repro.runner import Runner

        image = image if engine else warmed(self.engine, image, self.observer)
        return self.enter_context(
            Runner(engine or self.engine, image, self.scratch, grants, self.limits, ahead)
        )

    def find(self, paths: Iterable[Path]) -> list[StoredRecord]:
        """The records that the paths stand for, each once."""
        found = (each for path in paths for each in find_records(path, self.scratch, self.limits))
        return list({each.path.resolve(): each for each in found}.values())

    def holds_records(self, name: str) -> bool:
        """A damaged record or zip counts, so that opening it tells what is wrong."""
        try:
            return ".zip" in name or bool(records_at(self.path(name), self.scratch, self.limits))
        except RecordError:
            return self.path(name).is_dir()

    def open(self, record: AnyRecord | StoredRecord) -> OpenedRecord:
        """A path must stand for one record, whose files are then checked."""
        if isinstance(record, OpenedRecord):
            return record
        if isinstance(record, Record):  # where it is stored, its image may be too
            return OpenedRecord(record, self._locate(record.path) if record.path else None)
        stored = record if isinstance(record, StoredRecord) else self._locate(self.path(record))
        return OpenedRecord(with_current_verdict(stored.load(self.new_folder, self.limits)), stored)

    def keep_files(self, result: _Result) -> _Result:
        """The result, with its scratch files moved to where they last until Python exits."""
        folder = cache(lambda: Path(tempfile.mkdtemp(dir=_lasting_folder())))

        @cache
        def kept(file: Path) -> Path:
            if not (file.is_relative_to(self.scratch) and file.is_file()):
                return file
            target = folder() / file.relative_to(self.scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            return file.rename(target)

        moved: _Result = _with_paths(result, kept)
        return moved

    def _locate(self, path: Path) -> StoredRecord:
        return find_record(path, self.scratch, self.limits)


def workflow(
    function: Callable[Concatenate[Session, _Arguments], _Result],
) -> Callable[Concatenate[Session, _Arguments], _Result]:
    """Gives each call a session of its own, so that it leaves no thread, container or file."""

    @wraps(function)
    def call(session: Session, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with suppress(EnginesDisagree), session.child() as own:
            return function(own, *args, **kwargs)
        with session.child() as own:
            own.may_use_bubblewrap = False
            return function(own, *args, **kwargs)

    return call


@cache
def _lasting_folder() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(machine.scratch_folder())


def _with_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, OpenedRecord):
        return value._replace(record=_with_paths(value.record, change))
    if isinstance(value, Struct):
        return replace(value, **_with_paths(asdict(value), change))
    if isinstance(value, dict):
        return {key: _with_paths(each, change) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_with_paths(each, change) for each in value)
    return value
