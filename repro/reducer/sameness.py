"""Whether a probe failed in the same way as the record."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from repro.analysis.times import without_times
from repro.judge.filenames import is_log_name, is_results_name
from repro.judge.logtext import DAMAGED, read_blocks
from repro.judge.masking import fingerprint, masked_spans
from repro.judge.places import PLACE
from repro.model import Edits, File, Outcome, Verdict
from repro.reducer.search import Result
from repro.tools.patterns import compile_pattern

_PLACE = re.compile(PLACE)
# X and Z among digits, U and W among VHDL's bits. The x of 0x1f is neither.
_UNKNOWN = re.compile(
    r"""(?<![\w.])(?:\d*'[bodh]|0[xb](?=\w))?+(?=[\da-f_]*[xz])[\da-fxz_]+\b(?![=.(]\w?)"""
    r"""|(?-i:(?<![\w.])[01]*[UW][01UWXZ]*\b)""",
    re.IGNORECASE,
)
# A design may have a watchdog or a timeout of its own, whose value a check finds to be wrong.
_WRONG_VALUE = r"""
    \w* (?:\ (?!(?:wait\w*|while|for|on|after|in|at|during|before)\b)\w+)
    (?:\ \w+)?? :?\ (?:(?:reads?|is|was|got|expected|should\ be|[=!]?==?)[ :=]+[\dx']|mismatch)
  | \w*\ (?:mismatch|[=!]==?\ )
"""
_HANG_OR_MISSING_LINE = re.compile(
    rf"never\ came | (?:time.?d?\ ?out|watchdog) (?!{_WRONG_VALUE})", re.IGNORECASE | re.VERBOSE
)


class Likeness(IntEnum):
    """How much of a failure must stay as it is. The strictest is the lowest."""

    EXACT = 0  # the whole signature
    VALUES = 1  # all of it but the time
    FINGERPRINT = 2  # only the check that fired

    def holds(self, one: str, other: str) -> bool:
        """For the `Sameness.signature` of two runs that each have the recorded failure."""
        if self is Likeness.VALUES:
            return without_times(one).split() == without_times(other).split()
        return self is Likeness.FINGERPRINT or one == other


def share_a_value(one: str, other: str) -> bool:
    """Whether two signatures agree in values that another bug is unlikely to give too."""
    if not Likeness.VALUES.holds(one, other):
        return False
    shared = one if one == other else without_times(one)
    return any(stop - start > 1 for start, stop in masked_spans(shared))


def is_hang_or_missing_line(outcome: Outcome) -> bool:
    """Whether the failure is one that a test which does nothing at all would have too."""
    words = re.sub(r"\S+[=/]\S+", "", outcome.signature)  # not in a path or a setting
    return outcome.verdict is Verdict.TIMEOUT or _HANG_OR_MISSING_LINE.search(words) is not None


class Sameness:
    """Compares runs with the recorded one. `read` gives the recorded files that a filter picks."""

    def __init__(
        self,
        recorded: Outcome,
        read: Callable[[Callable[[str], bool]], Mapping[str, File]],
        match: str | None = None,
    ) -> None:
        self.recorded = recorded
        self._match_text = match
        self._match = compile_pattern("--match", match) if match else None
        names = {Path(place[1]).name for place in _PLACE.finditer(recorded.signature)}
        self._named_files = read(lambda path: path.rpartition("/")[2] in names) if names else {}

    def for_shrunk(self, shrunk: Outcome) -> "Sameness":
        """For runs of the shrunk recipe itself, in which no line moves any more."""
        return Sameness(shrunk, lambda _: {}, self._match_text)

    def matches(self, outcome: Outcome) -> bool:
        pattern = self._match
        return pattern is None or any(map(pattern.search, _evidence_of(outcome)))

    def result(self, outcome: Outcome, edits: Edits) -> Result:
        recorded = self.recorded
        if not outcome.verdict.failed:
            return Result.PASS
        # What a stopped run exits with depends on the moment at which it was stopped.
        now, then = (replace(each.ending, killed_jobs=()) for each in (outcome, recorded))
        same_ending = now == then or (now.timed_out and now.in_build == then.in_build)
        same = (
            outcome.verdict == recorded.verdict
            and same_ending
            and self._identity(outcome, edits) == self._recorded_identity
            and self.matches(outcome)
        )
        return Result.SAME if same else Result.OTHER

    @cached_property
    def _recorded_identity(self) -> str:
        return self._identity(self.recorded, {})

    def signature(self, outcome: Outcome, edits: Edits) -> str:
        """The whole signature, in a form that stays the same when its source lines move."""
        files = {path: edits.get(path, file) for path, file in self._named_files.items()}
        return _PLACE.sub(lambda place: _anchored(place, files), outcome.signature)

    def _identity(self, outcome: Outcome, edits: Edits) -> str:
        """Like the fingerprint, but X and Z values count, and a source line may have moved."""
        return fingerprint(_UNKNOWN.sub("unknown", self.signature(outcome, edits)))


def log_tail(outcome: Outcome, size: int) -> bytes:
    with outcome.log.open("rb") as file:
        file.seek(max(outcome.log.stat().st_size - size, 0))
        return file.read()


def _evidence_of(outcome: Outcome) -> Iterator[bytes]:
    """The text of the run's output, and of the logs and results that it wrote."""
    written = outcome.artifacts.items()
    files = (file for name, file in written if is_log_name(name) or is_results_name(name))
    for file in (outcome.log, *files):
        with suppress(*DAMAGED):
            yield from (block.text for block in read_blocks(file))


def lines_named_in(signature: str, files: Edits) -> list[bytes]:
    """The text of each source line that the signature points to."""
    return [line for place in _PLACE.finditer(signature) for line, _ in _lines_at(place, files)]


def _lines_at(place: re.Match[str], files: Edits) -> list[tuple[bytes, int]]:
    """For each file that FILE:LINE may mean: that line, and how many like it are above it."""
    name, _, number = place.groups()
    printed = "/" + name.rpartition("../")[2].removeprefix("/src/").removeprefix("./")
    found = []
    for path, file in sorted(files.items()):
        lines = file.data.split(b"\n") if file and f"/{path}".endswith(printed) else []
        if 0 < int(number) <= len(lines):
            *above, line = map(bytes.strip, lines[: int(number)])
            found.append((line, above.count(line)))
    return found


def _anchored(place: re.Match[str], files: Edits) -> str:
    """Replace the number in FILE:LINE with a hash of that line's text and its occurrence."""
    name, separator, _ = place.groups()
    anchors = _lines_at(place, files)
    if not anchors:
        return place[0]
    # Spelt without hex digits, which the fingerprint would mask.
    digest = hashlib.sha256(repr(anchors).encode()).hexdigest()[:16]
    return (
        name + separator + digest.translate(str.maketrans("0123456789abcdef", "ghijklmnopqrstvy"))
    )
