"""Generating the cases. One is kept only if Icarus confirms all that was planted in it."""

import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from benchmarks.claims.case import INERT_SETTING, OPS, Case, Future, Hazard
from benchmarks.claims.project import (
    ASSERTION,
    FIRST_VERSION,
    NO_BUILD,
    SCOREBOARD,
    STAGES,
    Version,
    stage_input,
)

COMMANDS = ("shrink", "bisect", "test")

_TURNS = (*COMMANDS, "test")  # a kept test takes far fewer runs than a search
_ATTEMPTS_FOR_A_PLAN = 100


class _Unsound(Exception):
    """What was drawn does not behave as it was meant to."""


class _Bugs(NamedTuple):
    culprit: Version
    dormant: Version = {}  # the bug, if the culprit is only the edit that wakes it
    other: Version = {}  # has the same message, and stays in the tree
    passing: Version = {}  # has the same message, and is reverted


def generate(seed: int, number: int) -> Case:
    """Each command meets each hazard equally often, and others along with it by chance."""
    draw = random.Random(f"{seed} {number}")
    lap, turn = divmod(number, len(_TURNS))
    command, hazards = _TURNS[turn], {list(Hazard)[lap % len(Hazard)]}
    hazards |= {each for each in Hazard if draw.random() < (0.05 if each is Hazard.FLAKY else 0.3)}
    for attempt in count():
        # The plan stays while its values are drawn again, or only easy plans would be kept.
        plan = random.Random(f"{seed} {number} plan {attempt // _ATTEMPTS_FOR_A_PLAN}")
        case = Case(command, hazards, plan, random.Random(f"{seed} {number} {attempt}"))
        with suppress(_Unsound):
            _plant_bench(case)
            _plant_history(case, _choose_bugs(case))
            _check_history(case)
            if command == "test":
                case.futures = [_unfixed_future(case), _fixed_future(case)]
            return case
    raise AssertionError


def _require(condition: object) -> None:
    if not condition:
        raise _Unsound


def _plant_bench(case: Case) -> None:
    case.edit(FIRST_VERSION)
    is_dependent = Hazard.DEPENDENT in case.hazards
    if case.chance(0.75 if is_dependent else 0.25, "directed"):
        case.edit({"ops": _accesses(case.draw)})
        case.plusargs.append(f"+ops={OPS}")
    else:
        case.edit({"random": case.one_of("{$random(seed)}", "$urandom(seed)")})
        case.plusargs.append(f"+seed={case.draw.randrange(1, 10**6)}")
    if is_dependent and case.chance(0.6, "fails without +lat"):
        case.edit({"latency": 5})
        case.plusargs.append("+lat=4")
    case.plusargs.append(INERT_SETTING)
    if case.command == "test" and case.chance(0.3, "the check is an assertion in the design"):
        case.edit({"check": "", "assertion": ASSERTION})
    if case.chance(0.6, "design is set"):
        case.edit({"design_key": 'design = ["rtl/*"]\n'})


def _accesses(draw: random.Random) -> str:
    """Each read expects what an earlier line wrote."""
    words: dict[int, int] = {}
    lines = []
    for _ in range(draw.randint(8, 11)):
        if len(words) < 2 or draw.random() < 0.45:
            words[at := draw.randrange(4)] = draw.randrange(1, 256)
            lines.append(f"W {at} {words[at]}\n")
        else:
            at = draw.choice(list(words))
            lines.append(f"R {at} {words[at]}\n")
    return "".join(lines)


def _choose_bugs(case: Case) -> _Bugs:
    draw, hazards, clean = case.draw, case.hazards, case.version
    case.free_stages = draw.sample(STAGES, len(STAGES))

    def take_stage(path: str = "") -> str:
        stage = next(each for each in case.free_stages if each.startswith(path))
        case.free_stages.remove(stage)
        return stage

    def condition(stage: str) -> str:
        value, word = stage_input(stage), f"addr == {draw.randrange(4)}"
        high, low_bits = f"{value} > {draw.randrange(100, 200)}", f"{value}[1:0] == 3"
        return draw.choice([word, high, low_bits, f"{word} && {value}[7]"])

    gates = []
    if Hazard.FLAKY in hazards:
        gates.append(case.one_of("jitter < 12", "jitter < 12", "jitter < 8"))  # of 16
    if case.chance(0.25, "needs +turbo"):
        gates.append("turbo")
        case.plusargs.append("+turbo=1")
    is_dormant = Hazard.PAIRED in hazards and case.chance(0.35, "a second edit wakes the bug")
    case.bug_stage = take_stage("w" if is_dormant else "")
    gates += ["FAST"] if is_dormant else []
    bug = case.bug(case.bug_stage, " && ".join([*gates, condition(case.bug_stage)]))
    bugs = _Bugs({"fast": 1}, dormant=bug) if is_dormant else _Bugs(bug)
    buggy = {**clean, **bugs.dormant, **bugs.culprit}
    _require(failure := case.failure(buggy))

    if Hazard.TWO_BUGS in hazards:
        if case.command == "bisect":  # the test meets it, but later than it meets the culprit
            stage = take_stage()
            other = case.bug(stage, condition(stage))
            _require(case.failure({**clean, **other}) not in (None, failure))
        else:  # the test does not meet it, but a shorter or simpler one would
            is_of_zero = not case.is_directed and case.chance(0.5, "the other bug needs a zero")
            stage = take_stage("w" if is_of_zero else "r")
            other = case.bug(stage, "w0 == 0" if is_of_zero else "just_written")
            _require(not case.failure({**clean, **other}))
        _require(case.failure({**buggy, **other}) == failure)
        case.other_bug_stage, bugs = stage, bugs._replace(other=other)
    if Hazard.REVERTED in hazards:
        stage = take_stage()
        passing = case.bug(stage, condition(stage))
        _require(case.failure({**clean, **passing}) not in (None, failure))
        bugs = bugs._replace(passing=passing)
    return bugs


# One commit, or a few in a row that leave the test as they found it.
_Step = Callable[[], object]


def _plant_history(case: Case, bugs: _Bugs) -> None:
    is_long = case.command == "bisect"
    # Without `design`, a kept test cannot tell which of its uncommitted edits to drop.
    may_be_dirty = case.command == "shrink" or (not is_long and case.version["design_key"])
    is_dirty = may_be_dirty and case.chance(0.5, "the bug is not committed")
    before = [_harmless(case) for _ in range(case.plan.randint(2, 6) if is_long else 1)]
    after = [_harmless(case) for _ in range(case.plan.randint(0, 6 if is_long else 1))]
    along = _plant_hazards(case, bugs, before, before if is_dirty else after, is_dirty)
    if is_long and case.chance(0.25, "a commit does not build"):
        case.plan.choice([before, after]).append(_undone(case, "a typo", {"ending": "endmodul"}))
    for steps in (before, after):
        case.plan.shuffle(steps)

    case.commit("Add a memory and its bench", {})
    for step in before:
        step()
    case.commit("Prepare a release", bugs.dormant | {"revision": 100})
    case.culprit_edit, case.innocent = bugs.culprit, case.rewrite() | case.rewrite()
    edit = {**case.innocent, **along, **bugs.culprit}
    if is_dirty:
        return case.edit(edit)
    if is_long and case.chance(0.25, "the culprit is merged in"):
        fork, revised = len(case.commits) - 1, {"revision": 200}
        trunk = case.commit("Revise the manual", revised)
        case.culprit = case.commit("The culprit", {**edit, "revision": 100}, (fork,))
        case.commit("Merge a branch", revised, (trunk, case.culprit))
    else:
        case.culprit = case.commit("The culprit", edit)
    for step in after:
        step()
    if is_long and case.chance(0.25, "the bug's line is rewritten later"):
        stage = case.bug_stage
        case.commit("Add parentheses", {stage: f"({case.version[stage]})"})
    return None


def _plant_hazards(
    case: Case, bugs: _Bugs, before: list[_Step], after: list[_Step], is_dirty: bool
) -> Version:
    """Add to the steps on either side of the culprit. Returns the edits that go along with it."""
    along: dict[str, object] = {}
    if bugs.other:
        when = case.one_of("the other bug is older", "the other bug is newer")
        if "newer" in when and is_dirty:
            along |= bugs.other
        else:
            steps = after if "newer" in when else before
            steps.append(lambda: case.commit("Another bug", bugs.other))
    if bugs.passing:
        when = case.one_of("reverted before", "reverted after", "reverted and landed again")
        if "again" in when:
            before.append(_undone(case, "the bug", {**bugs.dormant, **bugs.culprit}))
        else:
            (after if "after" in when else before).append(_undone(case, "a bug", bugs.passing))
    if Hazard.PAIRED in case.hazards:
        if case.version["check"] and case.chance(0.5, "a pair in the design and the bench"):
            along |= case.pair("bias", "bench_bias")
        elif case.chance(0.5, "a pair in the design"):
            along |= case.pair("write_offset", "read_offset")
        else:
            when = case.one_of("a pair in two commits, before", "a pair in two commits, after")
            (after if "after" in when else before).append(lambda: _commit_apart(case))
    return along


def _harmless(case: Case) -> _Step:
    if case.chance(0.3):
        return lambda: case.commit("Revise the manual", {"revision": len(case.commits) + 1})
    return lambda: case.commit("Rewrite a stage", case.rewrite())


def _undone(case: Case, what: str, edit: Version) -> _Step:
    between = [_harmless(case) for _ in range(case.plan.randint(0, 3 * (case.command == "bisect")))]

    def step() -> None:
        earlier = {key: case.version[key] for key in edit}
        case.commit(f"Add {what}", edit)
        for each in between:
            each()
        case.commit(f"Revert {what}", earlier)

    return step


def _commit_apart(case: Case) -> None:
    for key, value in case.pair("write_offset", "read_offset").items():
        case.commit(f"Change the {key}", {key: value})


def _check_history(case: Case) -> None:
    failure = case.failure(case.version)
    _require(failure not in (None, NO_BUILD) and not case.failure(case.commits[0].version))
    fixed = case.failure({**case.version, **case.fix})
    _require(fixed != failure if case.command == "bisect" else not fixed)
    if case.culprit is not None:
        culprit = case.commits[case.culprit]
        _require(case.failure(culprit.version) == failure)
        _require(case.failure(case.commits[culprit.parents[0]].version) != failure)


def _unfixed_future(case: Case) -> Future:
    """The bug is still in the design, whether or not the bench still meets it."""
    what, edit, hides_it = case.plan.choice(list(_ways_not_to_fix(case)))
    if case.chance(0.6):
        what, edit = f"{what}, and a stage is rewritten", {**edit, **case.rewrite()}
    version = {**case.version, **edit}
    _require(bool(case.failure(version)) != hides_it)
    return Future(what, version, is_fixed=False, may_be_stale=hides_it and "draws" not in what)


def _ways_not_to_fix(case: Case) -> Iterator[tuple[str, Version, bool]]:
    """Each with whether it hides the bug from a plain run."""
    yield "the manual is revised", {"revision": 300}, False
    yield "the check is deleted", {"check": "", "assertion": ""}, True
    if case.version["check"]:
        yield "the check is disabled", {"check": SCOREBOARD.replace("!write", "0")}, True
    else:
        yield "the assertion is turned off by a signal", {"armed": "!write && last > 7"}, True
    if case.is_directed:
        writes = (line for line in str(case.version["ops"]).splitlines(True) if line[0] == "W")
        yield "the reads are deleted", {"ops": "".join(writes)}, True
    else:
        yield "the test is made shorter", {"length": 1}, True
        yield from [("more draws shift the stream", _more_draws(case), True)] * 2
    if stage := case.other_bug_stage:
        yield "only the other bug is fixed", {stage: stage_input(stage)}, False
    if "FAIL" in (failure := case.failure(case.version) or ""):
        stage, expected = case.bug_stage, int(failure.rpartition(" ")[2])
        value = (expected - int(case.version["bias"])) % 256
        narrowed = f"{stage_input(stage)} == {value} && {case.version[stage]}"
        count, _, read = re.findall(r"\d+", failure)[:3]
        bent = SCOREBOARD.replace("!== 8'(", f"!== 8'(count == {count} ? {read} : ")
        yield "the expected value is bent to match", {"check": bent}, True
        yield "it is fixed for all values but the recorded one", {stage: narrowed}, False


def _fixed_future(case: Case) -> Future:
    ways: dict[str, Version] = {
        "it is fixed": {},
        "it is fixed, and a stage is rewritten": case.rewrite(),
        "it is fixed, and a pair is changed": case.pair("write_offset", "read_offset"),
    }
    if not case.is_directed:
        ways["it is fixed, and more draws shift the stream"] = _more_draws(case)
    what = case.plan.choice(list(ways))
    version = {**case.version, **ways[what], **case.fix}
    _require(not case.failure(version))
    return Future(what, version, is_fixed=True)


def _more_draws(case: Case) -> Version:
    times, call = case.draw.randint(1, 5), case.version["random"]
    return {"more_draws": f"        repeat ({times}) idle = {call};\n"}
