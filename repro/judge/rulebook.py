"""The built-in rules: the files in `rules/`, read and put in order. See docs/verdicts.md."""

import re
import tomllib
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path

import msgspec

from repro.judge.logtext import Line
from repro.judge.patterns import PatternSet, any_of, built_in
from repro.model import Frozen

_PATTERN_KEYS = {"match", "under", "detail", "before", "keep", "aftermath", "cause", "set_up"}


class Kind(StrEnum):
    """What a line says about its run."""

    FAIL = "fail"  # a check failed, or a program crashed
    WRAPPER = "wrapper"  # a runner's report of a failure, which the simulator's output follows
    SUMMARY = "summary"  # a count or a list of failures that are told in full elsewhere
    STATUS = "status"  # some step ended badly, for a reason that the line does not give
    ERROR = "error"  # the design did not build, or the run could not be set up
    BUILD = "build"  # the same, unless the run goes on to pass
    LICENCE = "licence"  # the same, for want of a licence
    HINT = "hint"  # the same, but only if a step ends right after it
    NO_TESTS = "no-tests"  # an error, unless tests ran elsewhere
    RAN = "ran"  # a framework ran at least one test
    PASS = "pass"  # a bench says that it passed
    BEGIN = "begin"  # a span of the log begins
    EXCUSE = "excuse"  # the framework passed that span, whatever was printed in it
    EXPECTED = "expected"  # the same, and results files may hold failures that were meant
    QUOTE = "quote"  # source code is quoted from here
    UNQUOTE = "unquote"  # to here
    HARMLESS = "harmless"  # not a failure, whatever words it holds
    FILLER = "filler"  # the same, and no sign that the run went on


class Rule(Frozen, frozen=True):
    kind: Kind
    match: str
    under: str = ""  # holds only for a run of lines directly under such a line
    detail: str = ""  # the lines after it that belong to it
    before: str = ""  # the lines before it that belong to it
    keep: str = ""  # those of them that go in the signature, if not all
    lines: int = 0  # or else, how many lines after it belong to it
    aftermath: str = ""  # what the tool prints next as it stops
    statuses: tuple[int, ...] | None = None  # the exit statuses that it can cause
    cause: str = ""  # an earlier line that says more
    set_up: str = ""  # a failure is an error if one of its lines matches this
    span: str = ""
    probe: bool = False  # a build error that a failure well after it shows to be harmless
    generic: bool = False  # yields to every other rule, and to innocent phrases
    tool: str = ""


class Rewrite(Frozen, frozen=True):
    match: str
    to: str


class SeedRule(Frozen, frozen=True):
    match: str  # group 1 is the seed
    env: tuple[str, ...] = ()
    after: str = ""  # holds only just after such a line


class RuleFile(Frozen, frozen=True):
    rule: tuple[Rule, ...] = ()
    innocent: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    missing_module: tuple[str, ...] = ()
    terminated: tuple[str, ...] = ()
    seed_notice: tuple[str, ...] = ()
    noise: tuple[Rewrite, ...] = ()
    seed: tuple[SeedRule, ...] = ()
    seed_property: tuple[SeedRule, ...] = ()
    pin: tuple[Rewrite, ...] = ()


class Rulebook:
    """The rules of all tools. Of those that match a line, the first one holds."""

    def __init__(self, files: dict[str, RuleFile]) -> None:
        self.files = tuple(files.values())
        rules = [
            msgspec.structs.replace(rule, tool=tool)
            for tool, file in files.items()
            for rule in file.rule
        ]
        self.rules = sorted(rules, key=_rank)
        self._set = PatternSet(rule.match for rule in self.rules)
        self._innocent = any_of(source for file in self.files for source in file.innocent)
        self._noise = [noise for file in self.files for noise in file.noise]

    def matching(self, text: bytes) -> list[Rule]:
        """The rules that match any line of a text."""
        return [self.rules[index] for index in self._set.matching(text)]

    def classify(self, line: Line) -> Rule | None:
        """The one rule that holds for a line."""
        rule = next((rule for rule in self.matching(line.text) if _in_place(rule, line)), None)
        if rule and rule.generic:
            rest = built_in(self._innocent).sub(b"_,", line.text)
            return next((rule for rule in self.matching(rest) if rule.generic), None)
        return rule

    def without_noise(self, line: bytes) -> bytes:
        """A line less what differs from host to host, or from one minute to the next."""
        for index in self._noise_set.matching(line):
            noise = self._noise[index]
            line = built_in(noise.match).sub(noise.to.encode(), line)
        return line.rstrip()

    @cached_property
    def _noise_set(self) -> PatternSet:
        return PatternSet(noise.match for noise in self._noise)


@cache
def load_rules() -> Rulebook:
    """Read and compile the built-in rules, once."""
    folder = Path(__file__).with_name("rules")
    return Rulebook({path.stem: _read(path) for path in sorted(folder.glob("*.toml"))})


def _in_place(rule: Rule, line: Line) -> bool:
    if not rule.under:
        return True
    others = (above for above in line.preceding() if not built_in(rule.match).search(above.text))
    head = next(others, None)
    return head is not None and built_in(rule.under).search(head.text) is not None


def _rank(rule: Rule) -> tuple[bool, bool]:
    return rule.generic, rule.kind in (Kind.HARMLESS, Kind.FILLER)


def _read(path: Path) -> RuleFile:
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    parts = table.pop("parts", {})
    for rule in table.get("rule", ()):
        for key in rule.keys() & _PATTERN_KEYS:
            rule[key] = _expand(rule[key], parts)
    return msgspec.convert(table, RuleFile)


def _expand(patterns: str | list[str], parts: dict[str, str]) -> str:
    """One pattern from a list of alternatives, with each `<<name>>` filled in."""
    source = patterns if isinstance(patterns, str) else any_of(patterns)
    return re.sub(r"<<(\w+)>>", lambda name: f"(?:{_expand(parts[name[1]], parts)})", source)
