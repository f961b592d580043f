"""`repro shrink`."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from repro.errors import UsageError, WorktreeError
from repro.execution.choosing import ExecutorOptions, open_executor, usable_cores
from repro.execution.replaying import check_runnable
from repro.model import Grants, Record
from repro.recipes.capture import records_folder
from repro.recipes.revisions import find_repository
from repro.records import folder as records
from repro.records.stored import OpenedRecord
from repro.reducer.driver import shrink_record
from repro.reducer.results import Shrunk
from repro.reducer.state import ShrinkOptions
from repro.session import AnyPath, AnyRecord, Session, workflow
from repro.worktree import revision

_SHORT_RUN_SECONDS = 0.5


@workflow
def shrink(
    session: Session,
    record: AnyRecord,
    grants: Grants | None = None,
    *,
    against: AnyRecord | None = None,
    lines: Sequence[str] = (),
    stop: str | None = None,
    match: str | None = None,
    good: str | None = None,
    design: Sequence[str] = (),
    lower: Sequence[str] = (),
    draws: bool = True,
    repeat: int = 1,
    max_runs: int | None = None,
    max_time: float | None = None,
    to: AnyPath | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Shrunk:
    """Find what a failure needs, and store a record of no more than that.

    `against` is a passing record, or the name of a revision. A limit or Ctrl-C ends the search,
    and the best result so far is stored.
    """
    opened, config = session.open(record), session.config
    where = ExecutorOptions(grants or Grants(), jobs, cluster)
    check_runnable(opened.record.recipe, where.grants)
    options = ShrinkOptions(
        against=_record_or_revision(session, against, opened.record) if against else None,
        lines=lines,
        stop=stop,
        match=match,
        good=good,
        design=design or config.design,
        lower=lower,
        draws=draws,
        generators=config.generators,
        repeat=repeat,
        max_runs=max_runs,
        max_seconds=max_time,
        jobs=_useful_jobs(session, where, opened.record),
    )
    path = opened.record.path
    beside = path.resolve().parent if path and path.is_dir() else None
    folder = session.path(to) if to else beside or records_folder(config, session.cwd)
    shrunk = shrink_record(session, opened, options, open_executor(session, where), folder)
    stored = records.as_stored(shrunk.record) if shrunk.record else None
    return session.keep_files(replace(shrunk, record=stored))


def _record_or_revision(
    session: Session, against: AnyRecord, failing: Record
) -> OpenedRecord | str:
    """A name that is both a revision and a folder means the revision; `./name` is the folder."""
    if not isinstance(against, str):
        return session.open(against)
    with suppress(UsageError, WorktreeError):
        revision.resolve(find_repository(session.cwd, failing.origin.repository), against)
        return against
    if not session.holds_records(against):
        raise UsageError(
            f"--against {against} is neither a record nor a revision of this repository",
            "Check the path of the passing record, or fetch the revision.",
        )
    return session.open(against)


def _useful_jobs(session: Session, where: ExecutorOptions, record: Record) -> int | None:
    """A daemon keeps two cores busy to start a short run, so more jobs would only slow it."""
    is_short = record.outcome.seconds <= _SHORT_RUN_SECONDS
    if is_short and not where.cluster and session.engine.has_daemon and session.engine.is_local:
        return min(where.jobs or usable_cores(), max(usable_cores() // 2, 1))
    return None
