"""Whether a replay met the recorded failure again, and whether it printed the same."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from repro.judge import signature
from repro.judge.compare import (
    agree_in_any_order,
    agree_so_far,
    first_divergence,
    lines_from_divergence,
)
from repro.judge.likely_cause import LINES_READ, LikelyCause, Variation, likely_cause
from repro.judge.logtext import DAMAGED, read_blocks
from repro.judge.masking import fingerprint
from repro.judge.places import PLACE
from repro.judge.project import ProjectRules
from repro.judge.scan import Hit, classify, scanners
from repro.judge.seeds import find_seed
from repro.judge.sources import logs_among
from repro.model import Divergence, Frozen, Judgement, Outcome, Rules, Verdict
from repro.tools.rule_files import LineKind
from repro.tools.toolset import built_in_tools

_MOST_FAILURES = 10_000  # of one log, among which the recorded one is looked for
_INTERLEAVED = 6  # how many lines of other jobs may come between those of one failure


class Agreement(StrEnum):
    SAME = "same"  # but for host noise
    REORDERED = "reordered"  # or the build messages differ
    SO_FAR = "same so far"  # as far as two runs that were stopped both got
    DIFFERENT = "different"


class Recurrence(Frozen, frozen=True):
    reproduced: bool
    same_signature: bool
    logs: Agreement
    divergence: Divergence | None = None  # of logs that differ
    divergence_in: str | None = None  # the artifact that has it, if the run's own log does not
    came_later: bool = False  # the recorded failure is in the replay, after another
    likely_cause: LikelyCause | None = None  # of a replay that did not reproduce


class _LogPair(NamedTuple):
    file: str | None  # None for the command's output
    recorded: Path
    replayed: Path
    starts: tuple[int, int] = (0, 0)


def recurrence(recorded: Outcome, replayed: Outcome, rules: Rules) -> Recurrence:
    """A signature that gives no cause could be any bug's, so then the logs must agree too."""
    project = ProjectRules(rules)
    pairs = _log_pairs(recorded, replayed, project)
    was_stopped = recorded.verdict is replayed.verdict is Verdict.TIMEOUT
    logs, divergence, name = _compare_logs(pairs, was_stopped, project)
    agree = logs is not Agreement.DIFFERENT
    ended_alike = (recorded.verdict, recorded.ending.in_build) == (
        replayed.verdict,
        replayed.ending.in_build,
    )
    same = ended_alike and recorded.signature == replayed.signature
    came_later = (
        ended_alike
        and not same
        and recorded.verdict is Verdict.FAIL
        and (logs is Agreement.REORDERED or _has_failure(replayed, recorded.signature, project))
    )
    # Running out of memory is a cause in itself, and where it strikes varies.
    needs_logs = recorded.cause_unknown and recorded.verdict is not Verdict.OUT_OF_MEMORY
    reproduced = (same or came_later) and (agree or not needs_logs)
    cause = None
    if not reproduced:
        differing = [pair for pair in pairs if agree or pair.file == name]
        cause = _other_seed(recorded, replayed, rules) or _cause_in(differing, project)
    return Recurrence(reproduced, same, logs, divergence, name, came_later, cause)


def fail_alike(one: Judgement, other: Judgement) -> bool:
    """Whether one check fired in both, though its line may have moved or its tool be another."""

    def check_of(judgement: Judgement) -> str:
        text = re.sub(PLACE, r"\1", judgement.signature)
        for prefix in built_in_tools().scope_prefixes:
            text = re.sub(rf"\b{re.escape(prefix)}", "", text)
        return fingerprint(text)

    return one.verdict == other.verdict and check_of(one) == check_of(other)


def _log_pairs(recorded: Outcome, replayed: Outcome, project: ProjectRules) -> list[_LogPair]:
    """The command's output, and each log that both runs wrote."""
    is_silent = recorded.log_start == recorded.log.stat().st_size  # the build step was the run
    starts = (0, 0) if is_silent else (recorded.log_start, replayed.log_start)
    pairs = [_LogPair(None, recorded.log, replayed.log, starts)]
    for name, log in logs_among(recorded.artifacts, project).items():
        if name in replayed.artifacts:
            pairs.append(_LogPair(name, log, replayed.artifacts[name]))
    return pairs


def _compare_logs(
    pairs: list[_LogPair], was_stopped: bool, project: ProjectRules
) -> tuple[Agreement, Divergence | None, str | None]:
    book, agreement = project.book, Agreement.SAME
    for file, old, new, offsets in pairs:
        try:
            if (divergence := first_divergence(old, new, book, offsets)) is None:
                continue
            if was_stopped and agree_so_far(old, new, book, offsets):
                agreement = Agreement.SO_FAR
            elif agree_in_any_order(old, new, book, offsets):
                agreement = Agreement.REORDERED
            else:
                return Agreement.DIFFERENT, divergence, file
        except DAMAGED:  # as a stopped run leaves its gzip; they agreed as far as it goes
            agreement = Agreement.SO_FAR
    return agreement, None, None


def _other_seed(recorded: Outcome, replayed: Outcome, rules: Rules) -> LikelyCause | None:
    """The comparison of logs passes over a tool's notice of its seed, so ask the tool's rule."""
    then, now = (find_seed(run.log, run.artifacts, None, rules) for run in (recorded, replayed))
    # A record of several simulations gives them all the seed of the one that failed.
    pinned = find_seed(recorded.log, recorded.artifacts, recorded.line, rules, recorded.file)
    if then and now and pinned and now.value not in (then.value, pinned.value):
        return LikelyCause(Variation.SEED, then.value, now.value)
    return None


def _cause_in(pairs: list[_LogPair], project: ProjectRules) -> LikelyCause | None:
    for _, old, new, starts in pairs:
        with suppress(*DAMAGED):
            lines = lines_from_divergence(old, new, project.book, starts, LINES_READ)
            if any(lines):
                return likely_cause(*lines)
    return None


def _has_failure(outcome: Outcome, wanted: str, project: ProjectRules) -> bool:
    head, *rest = wanted.split("\n")
    for log in (outcome.log, *logs_among(outcome.artifacts, project).values()):
        for hit in islice(_failures_in(log, project), _MOST_FAILURES):
            own = signature.of_hit(hit, project).split("\n")
            if own[0] == head and {*own, *_lines_after(hit, project)}.issuperset(rest):
                return True
    return False


def _failures_in(log: Path, project: ProjectRules) -> Iterator[Hit]:
    try:
        for scanner in scanners(read_blocks(log), project):
            position = 0
            while hit := scanner.next_hit(
                position, (LineKind.FAIL, LineKind.WRAPPER, LineKind.SUMMARY)
            ):
                position = hit.line.next_position
                yield hit
    except DAMAGED:
        return


def _lines_after(hit: Hit, project: ProjectRules) -> list[str]:
    """Where the rest of its signature may be. A runner's report goes on until the next one."""
    if hit.rule.kind is LineKind.WRAPPER:
        after = hit.last_line().following()
        lines = list(takewhile(lambda line: classify(line, project) != hit.rule, after))
    else:
        lines = list(islice(hit.line.following(), len(hit.details()) + _INTERLEAVED))
    return signature.of_lines((line.text for line in lines), project).split("\n")
