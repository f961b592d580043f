"""`repro group`: tell when many failures are the same bug."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from repro.errors import ReproError
from repro.judge import check_rules, edition, judge
from repro.model import Job, Origin, Record, Rules, Summary, Verdict
from repro.records.stored import StoredRecord
from repro.triage.finding import Found, find_runs
from repro.triage.groups import Grouping, Member, Unreadable, compared, group_members
from repro.triage.plain import NO_STATUS, open_log, without_status
from repro.triage_rules import GroupRule
from repro.workflows.session import Session
from repro.workflows.show import load

_NO_RULES = Rules()


def group(
    session: Session,
    paths: Sequence[Path],
    rules: Sequence[GroupRule] = (),
    *,
    new_since: Path | None = None,
    log_rules: Rules = _NO_RULES,
) -> Grouping:
    """Group records, packs and logs. `log_rules` judge the logs: a record has its own."""
    check_rules(log_rules)

    def groups_in(*places: Path) -> Grouping:
        runs = find_runs(places, session.scratch, session.limits)
        return group_members((_read(session, run, log_rules) for run in runs), rules)

    now = groups_in(*paths)
    return compared(now, groups_in(new_since), new_since) if new_since else now


def group_records(records: Iterable[Record], rules: Sequence[GroupRule] = ()) -> Grouping:
    """Group records that are in memory. One that was not saved counts only if it passed."""
    members = (
        member_of(record.path or Path(), record.outcome, record.origin, record.recipe)
        for record in records
        if record.path or record.outcome.verdict is Verdict.PASS
    )
    return group_members(members, rules)


def member_of(path: Path, outcome: Summary, origin: Origin, job: Job) -> Member:
    seen = origin.time.astimezone(UTC)
    return Member(path, outcome.verdict, outcome.signature, seen, job, outcome.seconds)


def last_changed(path: Path) -> datetime:
    if not path.exists():
        return datetime.now(UTC).replace(microsecond=0)
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)


def _read(session: Session, run: Found, log_rules: Rules) -> Member | Unreadable:
    if isinstance(run, Unreadable):
        return run
    try:
        if isinstance(run, Path):
            return _of_log(session, run, log_rules)
        return _of_record(session, run)
    except (ReproError, OSError) as error:
        return Unreadable(run if isinstance(run, Path) else run.path, str(error))


def _of_record(session: Session, stored: StoredRecord) -> Member:
    manifest = stored.manifest
    outcome = manifest.outcome
    if outcome.judge != edition():
        with Session(session.observer, session.limits) as brief:  # what it unpacks goes at once
            outcome = load(brief, stored).record.outcome
    return member_of(stored.path, outcome, manifest.origin, manifest.run)


def _of_log(session: Session, path: Path, rules: Rules) -> Member:
    log = open_log(path, session.scratch).file
    judgement = without_status(judge(log, NO_STATUS, rules))
    if log != path:
        log.unlink()
    return Member(path, judgement.verdict, judgement.signature, last_changed(path))
