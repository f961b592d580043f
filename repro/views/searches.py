"""What `diff` and `shrink` found."""

from collections.abc import Sequence
from itertools import groupby

from repro import wording
from repro.analysis.times import time_in
from repro.model import Difference
from repro.reducer.results import Comparison, Shrunk
from repro.views.data import Document, of_outcome
from repro.views.text import of_divergence, shown_path, table

_MAX_ROWS = 60
_KIND_LABELS = {"answer": "draw"}


def of_differences(differences: Sequence[Difference]) -> str:
    """A line for each. Random draws are listed under their transaction."""
    lines = []
    for transaction, group in groupby(differences[:_MAX_ROWS], lambda each: each.transaction):
        if transaction is None:
            lines += [f"  {_KIND_LABELS.get(each.kind, each.kind):8} {each.text}" for each in group]
        else:
            rows = (each.text.partition("  ")[::2] for each in group)
            lines += [f"  transaction {transaction}", table(rows, indent="    ")]
    if len(differences) > _MAX_ROWS:
        lines.append(f"  ... and {len(differences) - _MAX_ROWS:,} more, which --json lists")
    return "\n".join(lines)


def of_comparison(comparison: Comparison) -> str:
    old, new, differences = comparison.old, comparison.new, comparison.differences
    runs = [
        (label, f"{each.path} ({each.outcome.verdict})")
        for label, each in (("From", old), ("To", new))
    ]
    count = wording.plural(len(differences), "difference")
    lines = [
        table(runs),
        f"{count}:\n{of_differences(differences)}" if differences else "No differences.",
    ]
    if comparison.divergence:
        lines.append(of_divergence(comparison.divergence, "from", "to"))
    return "\n".join(lines)


def comparison_as_json(comparison: Comparison) -> Document:
    return {
        "from": comparison.old.path,
        "to": comparison.new.path,
        "differences": comparison.differences,
        "parting": comparison.divergence,
    }


def of_shrunk(shrunk: Shrunk) -> str:
    if shrunk.still_fails:
        return _of_still_failing(shrunk)
    record, lines = shrunk.record, [_of_needed(shrunk)]
    if record and record.outcome.signature != shrunk.before.signature:
        before, after = time_in(shrunk.before.signature), time_in(record.outcome.signature)
        moved = before and after and before != after
        lines.append(
            f"It now fails at {after}, not at {before}:" if moved else "It now fails with:"
        )
        lines.append("  " + record.outcome.signature.replace("\n", "\n  "))
    if shrunk.control:
        lines.append(f"Control: it passes on {shrunk.control[:10]}, as the original test does.")
    lines += shrunk.notes
    if record is None:
        return "\n".join([*lines, "No record was written."])
    if shrunk.stopped:
        lines.append(f"It may not be minimal, as {shrunk.stopped}. To go on, shrink this record.")
    if record.verified is None:
        lines.append("It failed during the search, but was not confirmed. Run repro replay on it.")
    assert record.path
    return "\n".join([*lines, f"Shrunk record: {shown_path(record.path)}"])


def _of_needed(shrunk: Shrunk) -> str:
    effort = of_effort(shrunk.runs, shrunk.seconds)
    parts = wording.plural(shrunk.parts, "difference" if shrunk.against else "part")
    if shrunk.stopped and shrunk.record is None:
        return f"Nothing was shrunk {effort}, as {shrunk.stopped}."
    if needed := shrunk.needed:
        count = len({each.transaction or each for each in needed})
        at_most = "at most " if shrunk.stopped else ""
        return (
            f"The failure needs {at_most}{count:,} of {parts} {effort}:\n{of_differences(needed)}"
        )
    if shrunk.parts:
        return f"The failure also happens without the {parts} that could be removed {effort}."
    return (
        f"Nothing to shrink: no edits, settings or random draws could be changed {effort}. "
        "Try --lines FILE."
    )


def _of_still_failing(shrunk: Shrunk) -> str:
    effort = of_effort(shrunk.runs, shrunk.seconds)
    cause = (
        f"The cause may be among what could not be swapped:\n{of_differences(shrunk.stuck)}"
        if shrunk.stuck
        else "Neither the clock nor entropy is the cause, and the records differ in nothing else. "
        "The test may be flaky: try replay --repeat 10."
    )
    head = f"It still fails with the passing run's files and settings swapped in {effort}."
    return "\n".join([head, cause, *shrunk.notes])


def shrunk_as_json(shrunk: Shrunk) -> Document:
    record = shrunk.record
    return {
        "record": record and record.path,
        "runs": shrunk.runs,
        "check_runs": shrunk.check_runs,
        "seconds": round(shrunk.seconds, 3),
        "minimal": shrunk.minimal,
        "control": shrunk.control,
        "confirmed": bool(record and record.verified is not None),
        "needed": shrunk.needed,
        "parts": shrunk.parts,
        "not_swapped": shrunk.stuck,
        "stopped": shrunk.stopped,
        "notes": shrunk.notes,
        "before": of_outcome(shrunk.before),
        "after": record and of_outcome(record.outcome),
    }


def of_effort(runs: int, seconds: float) -> str:
    return f"({wording.plural(runs, 'run')}, {seconds:.1f} s)"
