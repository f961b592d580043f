"""`repro bisect`."""

from repro.errors import UsageError
from repro.execution.choosing import ExecutorOptions, open_executor
from repro.execution.executor import Executor
from repro.execution.images import exact_image, tool_releases, with_tools
from repro.execution.replaying import check_runnable
from repro.model import Grants, Image
from repro.records.stored import OpenedRecord
from repro.reducer.bisect import bisect_record
from repro.reducer.bisect.releases import bisect_releases
from repro.reducer.bisect.trials import TrialOptions
from repro.reducer.bisection import CONFIDENCE, Bisection, ReleaseBisection
from repro.reducer.search import Budget
from repro.session import AnyRecord, Session, workflow


@workflow
def bisect(
    session: Session,
    record: AnyRecord,
    good: str | None = None,
    grants: Grants | None = None,
    *,
    match: str | None = None,
    repeat: int = 1,
    confidence: float = CONFIDENCE,
    max_runs: int | None = None,
    max_time: float | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Bisection:
    """Find the commit that brought the record's failure, and the lines that the failure needs."""
    where, budget = ExecutorOptions(grants or Grants(), jobs, cluster), Budget(max_runs, max_time)
    options = TrialOptions(match, repeat, confidence)
    opened, executor = _prepare(session, record, where, options)
    return bisect_record(session, opened, good, executor, budget, options)


@workflow
def bisect_tool(
    session: Session,
    record: AnyRecord,
    tool: str,
    good: str | None = None,
    grants: Grants | None = None,
    *,
    match: str | None = None,
    repeat: int = 1,
    confidence: float = CONFIDENCE,
    max_runs: int | None = None,
    max_time: float | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> ReleaseBisection:
    """Find the release of a tool, among those on conda-forge, that brought the record's failure."""
    where, budget = ExecutorOptions(grants or Grants(), jobs, cluster), Budget(max_runs, max_time)
    options = TrialOptions(match, repeat, confidence)
    opened, executor = _prepare(session, record, where, options)
    recipe = opened.record.recipe

    def image_with(release: str) -> Image:
        recorded = exact_image(session, recipe.image, opened.stored)
        return with_tools(session, recorded, {tool: release}, recipe.rules)[0]

    releases = tool_releases(tool, recipe.image.platform) if tool in recipe.image.tools else []
    return bisect_releases(
        session, opened, tool, releases, image_with, good, executor, budget, options
    )


def _prepare(
    session: Session, record: AnyRecord, where: ExecutorOptions, options: TrialOptions
) -> tuple[OpenedRecord, Executor]:
    if not 50 <= options.confidence < 100:
        raise UsageError(
            f"--confidence {options.confidence:g} is out of range",
            "Give a percentage from 50 to under 100, such as 99.",
        )
    opened = session.open(record)
    check_runnable(opened.record.recipe, where.grants)
    return opened, open_executor(session, where)
