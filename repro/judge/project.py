"""A project's own patterns. They may come from a stranger's record."""

import re
from collections.abc import Sequence

from repro.errors import PatternError
from repro.judge.patterns import Pattern, untrusted
from repro.model import Rules

MAX_PATTERNS = 100
MAX_LENGTH = 2000


class ProjectRules:
    """`Rules`, checked and compiled."""

    def __init__(self, rules: Rules) -> None:
        self.fail = _compile_all("--fail", rules.fail)
        self.ignore = _compile_all("--ignore", rules.ignore)
        self.require = dict(zip(rules.require, _compile_all("--pass", rules.require), strict=True))

    def ignores(self, line: bytes) -> bool:
        return any(pattern.search(line) for pattern in self.ignore)

    def fails(self, line: bytes) -> bool:
        return any(pattern.search(line) for pattern in self.fail)


def check_rules(rules: Rules) -> None:
    """Raise PatternError now, rather than after a long run."""
    ProjectRules(rules)


def _compile_all(option: str, sources: Sequence[str]) -> list[Pattern]:
    if len(sources) > MAX_PATTERNS:
        raise PatternError(
            f"{option} has {len(sources)} patterns, and the limit is {MAX_PATTERNS}",
            "Join some of them with |",
        )
    return [compile_pattern(option, source) for source in sources]


def compile_pattern(option: str, source: str, *, capturing: bool = False) -> Pattern:
    if len(source) > MAX_LENGTH:
        raise PatternError(
            f"a {option} pattern has {len(source)} characters, and the limit is {MAX_LENGTH}",
            f"Give {option} several shorter patterns",
        )
    if "\n" in source or {r"\A", r"\z", r"\n", r"\C"} & set(re.findall(r"\\.", source)):
        raise PatternError(
            f"the {option} pattern {source!r} looks beyond one line",
            "A pattern sees one line at a time: use ^ and $ for its ends",
        )
    try:
        pattern = untrusted(source, capturing)
    except ValueError as reason:
        raise PatternError(
            f"the {option} pattern {source!r} cannot be used: {reason}",
            "Patterns are RE2: no look-around, no back-references, and \\ before a literal ( [ * +",
        ) from None
    if pattern.search(b"") and pattern.search(b"\x01"):
        raise PatternError(
            f"the {option} pattern {source!r} matches every line",
            "Look for a stray | or *, or an unset shell variable",
        )
    return pattern
