"""The format of a rule file, which holds all that is known of one tool. See docs/tools.md."""

import re
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli
from msgspec import Meta

from repro.model import Frozen, SeedRule, VariableName
from repro.tools.patterns import any_of

PATTERN_KEYS = (
    "match", "unless", "under", "above", "across", "detail", "until", "before", "keep",
    "aftermath", "cause", "set_up",
)  # fmt: skip
_LONGEST_PATTERN = 20_000  # with its parts filled in

_ProgramName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}\Z")]
_PackageName = Annotated[str, Meta(pattern=r"\A(?:[\w\\][\w\\.,+<>=!~\[\]-]*)?\Z")]
_ShellText = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]


class LineKind(StrEnum):
    """What a line of a log says about its run."""

    FAIL = "fail"  # a check failed, or a program crashed
    WRAPPER = "wrapper"  # a test runner's report of a failure, followed by the simulator's output
    SUMMARY = "summary"  # a count or a list of failures that are reported in full elsewhere
    STATUS = "status"  # some step failed, and the line does not say why
    ERROR = "error"  # the design did not build, or the run could not be set up
    BUILD = "build"  # an error, unless the run goes on to pass
    LICENCE = "licence"  # like BUILD, for a missing licence
    HINT = "hint"  # an error only if a step ends right after it
    REASON = "reason"  # not a failure, but the likely cause of one that gives no reason
    NO_TESTS = "no-tests"  # an error, unless tests ran elsewhere
    RAN = "ran"  # a framework ran at least one test
    PASS = "pass"  # a bench says that it passed
    BEGIN = "begin"  # a span of the log begins, such as one test's output
    EXCUSE = "excuse"  # the framework passed that span, whatever was printed in it
    EXPECTED = "expected"  # like EXCUSE, and results files may list expected failures too
    QUOTE = "quote"  # quoted source code starts
    UNQUOTE = "unquote"  # quoted source code ends
    HARMLESS = "harmless"  # not a failure, whatever words it contains
    FILLER = "filler"  # like HARMLESS, and not a sign that the run went on


class Rule(Frozen, frozen=True):
    """Classifies the log lines that match it."""

    kind: LineKind
    match: str
    unless: str = ""  # does not apply to a line that matches this
    under: str = ""  # applies only to consecutive lines directly under such a line
    above: str = ""  # applies only directly above such a line
    across: str = ""  # lines that may come between the match and `above`
    detail: str = ""  # the following lines that belong to the message
    until: str = ""  # alternatively, the line at which the message ends
    before: str = ""  # the preceding lines that belong to the message
    keep: str = ""  # which of the message's lines go in the signature; by default, all
    keep_first: tuple[str, ...] = ()  # alternatively, the first line that matches each of these
    lines: Annotated[int, Meta(ge=0)] = 0  # a fixed number of following lines, in place of `detail`
    aftermath: str = ""  # what the tool prints next as it stops
    statuses: tuple[int, ...] | None = None  # the exit statuses that this failure can cause
    cause: str = ""  # an earlier line that makes a better signature
    set_up: str = ""  # the failure is a set-up error if one of its lines matches this
    span: str = ""  # the name of the span that the line opens or closes
    probe: bool = False  # a build error that is harmless if the run goes on before it fails
    quoted: bool = False  # applies only within quoted source code
    mid_line: bool = False  # the tool prints it wherever the bench's output left off
    vague: bool = False  # the line never says why the run failed
    covers_logs: bool = False  # a test runner passed its tests, which excuses their log files too
    by_status: bool = False  # but that runner saw only their exit statuses
    generic: bool = False  # tried last, after the `innocent` phrases are removed from the line
    tool: str = ""


class Rewrite(Frozen, frozen=True):
    match: str
    to: str


class Pin(Rewrite, frozen=True):
    """Replaces a request for a random seed with `{seed}`."""

    takes: str = ""  # matches the seeds that the tool accepts; by default, any
    option: str = ""  # a script that matches gets this instead, if the command itself runs it


class Tool(Frozen, frozen=True):
    """The `[tool]` table: a tool's version, variables and files."""

    name: str = ""  # by default, the name of the rule file
    version: str = ""  # the command that prints it
    conda: _PackageName = ""  # the package of conda-forge that has it in many versions
    pypi: _PackageName = ""  # or else that of PyPI
    other_versions: dict[_ProgramName, str] = {}  # likewise, for other tools of this file
    release: str = ""  # matches the number of a release, where a CI file pins one
    named_by: str = ""  # matches a script, a command or a log that involves this simulator
    switches: tuple[str, ...] = ()  # the variables that it reads, as globs
    interpreters: tuple[str, ...] = ()  # programs named on the `#!` line of what it compiles
    real_clock: tuple[_ProgramName, ...] = ()  # programs that compare the clock with files' times
    build_folders: tuple[str, ...] = ()
    # The rest are endings of file names.
    build_marks: tuple[str, ...] = ()  # files that show their folder to be a build folder
    build_files: tuple[str, ...] = ()
    timestamped_files: tuple[str, ...] = ()  # those that differ in every build
    scope_prefixes: tuple[str, ...] = ()  # that only some of its releases print
    result_files: tuple[str, ...] = ()
    wave_files: tuple[str, ...] = ()
    requirement_files: tuple[str, ...] = ()  # searched for packages, as scripts are


class WaveSetup(Frozen, frozen=True):
    """The `[waves]` table: how to make a simulator dump. All of it acts in the container only."""

    env: dict[VariableName, _ShellText] = {}  # `{format}` in a value becomes `fst` or `vcd`
    fallback_env: dict[VariableName, _ShellText] = {}  # unless repro.toml has a `waves` switch
    wrappers: dict[_ProgramName, _ShellText] = {}  # shell code that edits each program's arguments
    notices: tuple[str, ...] = ()  # lines that are printed only because dumping is on


class PresetSeed(Frozen, frozen=True):
    """The variables that give a tool its seed before the run, so that it does not pick one."""

    env: Annotated[tuple[VariableName, ...], Meta(min_length=1)]
    version: str = ""  # "1" stands for every 1.x; by default, any version


class PackageRule(Frozen, frozen=True):
    """A script that matches needs this package. `\\1` in its name stands for the first group."""

    match: str
    also: str = ""  # the script must match this too, on any line
    debian: _PackageName = ""
    python: _PackageName = ""


class RuleFile(Frozen, frozen=True):
    tool: Tool = Tool()
    waves: WaveSetup = WaveSetup()
    rule: tuple[Rule, ...] = ()
    innocent: tuple[str, ...] = ()
    clue: tuple[str, ...] = ()
    expected_failure: tuple[str, ...] = ()
    chatter: tuple[str, ...] = ()
    not_logs: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    missing_module: tuple[str, ...] = ()
    terminated: tuple[str, ...] = ()
    seed_notice: tuple[str, ...] = ()
    random_state: tuple[str, ...] = ()
    noise: tuple[Rewrite, ...] = ()
    seed: tuple[SeedRule, ...] = ()
    seed_property: tuple[SeedRule, ...] = ()
    preset_seed: tuple[PresetSeed, ...] = ()
    pin: tuple[Pin, ...] = ()
    package: tuple[PackageRule, ...] = ()


@cache
def rule_files() -> dict[str, RuleFile]:
    """The built-in files, by name."""
    paths = sorted(Path(__file__).with_name("rules").glob("*.toml"))
    return {path.stem: parse(path.read_text(encoding="utf-8")) for path in paths}


def parse(text: str) -> RuleFile:
    """Raises ValueError if the text is not a valid rule file."""
    table = tomli.loads(text)
    parts = msgspec.convert(table.pop("parts", {}), dict[str, str])
    table["rule"] = msgspec.convert(table.get("rule", ()), list[dict[str, Any]])
    for rule in table["rule"]:
        for key in rule.keys() & PATTERN_KEYS:
            source = msgspec.convert(rule[key], str | list[str])
            rule[key] = _expand(source if isinstance(source, str) else any_of(source), parts)
    return msgspec.convert(table, RuleFile)


def _expand(source: str, parts: dict[str, str]) -> str:
    """The pattern with each `<<name>>` filled in."""
    while found := re.search(r"<<(\w+)>>", source):
        if found[1] not in parts:
            raise ValueError(f"there is no {found[1]!r} under [parts]")
        size = len(source) + source.count(found[0]) * (len(parts[found[1]]) - len(found[0]))
        if size > _LONGEST_PATTERN:
            raise ValueError(f"the part {found[1]!r} uses itself, or makes a pattern too long")
        source = source.replace(found[0], f"(?:{parts[found[1]]})")
    return source
