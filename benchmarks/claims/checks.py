"""Running repro on a case as its user would, and holding what it claims against the truth."""

import re
import traceback
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

import repro
from benchmarks.claims import project
from benchmarks.claims.case import INERT_SETTING, OPS, Case, Future, Hazard
from benchmarks.claims.project import Files, Version, failure, files_of
from benchmarks.harness import commit_all

_MOST_RECORDINGS = 40  # of a flaky failure, until it strikes


class Grade(IntEnum):
    RIGHT = 0
    REFUSED = 1  # it gave no answer, or said that it could not be sure of one
    FALSE = 2
    CRASHED = 3


class Finding(NamedTuple):
    grade: Grade
    why: str = ""


_RIGHT = Finding(Grade.RIGHT)


class Check:
    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder, self.tree = case, folder, folder / "project"
        self.hashes = case.write(self.tree)
        self.runs = 0  # of its shrink or bisection
        self.check_runs: int | None = None  # of a steady failure's shrink, if it did not slip

    def run(self) -> Finding:
        with repro.Session(cwd=self.tree) as self.session:
            record = self._record()
            try:
                return getattr(self, f"_{self.case.command}")(record)
            except repro.ReproError as error:
                return Finding(Grade.REFUSED, " ".join(str(error).split()))
            except Exception:
                return Finding(Grade.CRASHED, traceback.format_exc(limit=-3))

    def _record(self) -> repro.Record:
        case = self.case
        has_build = case.chance(0.15, "--build")
        command = ["vvp", "-n", "sim.vvp"] if has_build else ["./run.sh"]
        for _ in range(_MOST_RECORDINGS if Hazard.FLAKY in case.hazards else 1):
            made = repro.record(
                self.session, [*command, *case.plusargs], build=project.BUILD if has_build else None
            ).record
            if project.failure_in(made.outcome.log.read_text()) == case.failure(case.version):
                return made
        raise RuntimeError("the recorded run does not fail as this machine's Icarus says")

    def _shrunk(self, record: repro.Record) -> repro.Record | None:
        lines = [OPS] if self.case.is_directed else []
        shrink = partial(repro.shrink, self.session, record, lines=lines, jobs=1)
        try:
            shrunk = shrink()
        except repro.ReproError as error:  # a user told of a flaky failure does as advised
            if not (advised := re.search(r"--repeat (\d+)", str(error))):
                raise
            shrunk = shrink(repeat=int(advised[1]))
        self.runs = shrunk.runs
        if Hazard.FLAKY not in self.case.hazards:
            self.check_runs = shrunk.check_runs
        return shrunk.record

    def _shrink(self, record: repro.Record) -> Finding:
        """The result must fail, pass once the culprit is fixed, and hold nothing needless."""
        case, shrunk = self.case, self._shrunk(record)
        if shrunk is None:
            return Finding(Grade.REFUSED, "nothing was shrunk")
        repro.checkout(self.session, shrunk, self.folder / "shrunk")
        files = project.read(self.folder / "shrunk")
        plusargs = [word for word in shrunk.recipe.command if word.startswith("+")]
        if not case.is_directed:  # the bench's own trace says what the draws came to
            files = {**files, OPS: project.accesses_in(shrunk.outcome.log.read_text())}
            plusargs.append(f"+ops={OPS}")
        if not failure(files, plusargs):
            return Finding(Grade.FALSE, "the shrunk test does not fail")
        if remains := failure(self._fixed(files), plusargs):
            return Finding(Grade.FALSE, f"the shrunk test fails without the culprit: {remains}")
        if needless := next(self._needless(files, plusargs), None):
            grade = Grade.FALSE if shrunk.findings.minimal else Grade.REFUSED
            return Finding(grade, f"{needless} is kept, and is not needed")
        return _RIGHT

    def _fixed(self, files: Files) -> Files:
        stage = self.case.bug_stage
        clean = f"wire [7:0] {stage} = {project.stage_input(stage)};"
        return {path: re.sub(rf"wire \[7:0\] {stage} = .*", clean, files[path]) for path in files}

    def _needless(self, files: Files, plusargs: list[str]) -> Iterator[str]:
        case = self.case
        yield from (each for each in plusargs if each.startswith(INERT_SETTING[:-1]))
        if case.culprit is None:
            for path, _, line in _changed_lines(case.commits[-1].version, case.innocent):
                if line in files[path].splitlines():
                    yield line.strip()
        lines = files[OPS].splitlines(keepends=True) if case.is_directed else []
        for at, line in enumerate(lines):
            without = {**files, OPS: "".join(lines[:at] + lines[at + 1 :])}
            if failure(without, plusargs) and not failure(self._fixed(without), plusargs):
                yield f"the line {line.strip()!r}"

    def _bisect(self, record: repro.Record) -> Finding:
        case = self.case
        good = None if case.chance(0.3, "no --good") else self.hashes[0]
        found = repro.bisect(self.session, record, good, jobs=1)
        self.runs, blamed = found.runs, [found.commit] if found.commit else found.suspects
        suspects = [self.hashes.index(each.commit) for each in blamed]
        named = ", ".join(f"{at} ({case.commits[at].subject})" for at in suspects)
        if found.fails_too:
            at = self.hashes.index(found.fails_too.commit)
            grade = Grade.REFUSED if case.failure(case.commits[at].version) else Grade.FALSE
            return Finding(grade, f"it says that commit {at} fails too")
        if suspects and case.culprit not in suspects:
            return Finding(Grade.FALSE, f"it names commit {named}, not {case.culprit}")
        if not found.commit:
            return Finding(Grade.REFUSED, f"{found.stopped or found.undecided}; suspects: {named}")
        return self._check_lines("\n".join(each.text for each in found.needed))

    def _check_lines(self, needed: str) -> Finding:
        case = self.case
        parent = case.commits[case.commits[case.culprit].parents[0]].version

        def named(edit: Version) -> list[str]:
            places = (f"{path}:{number}" for path, number, _ in _changed_lines(parent, edit))
            return [place for place in places if re.search(rf"{place}\b", needed)]

        if not needed:
            return Finding(Grade.REFUSED, "it names the commit, but no line of it")
        if not named(case.culprit_edit):
            return Finding(Grade.FALSE, f"the culprit's line is not among the needed: {needed}")
        if innocent := named(case.innocent):
            return Finding(Grade.FALSE, f"it says that {innocent[0]} is needed")
        return _RIGHT

    def _test(self, record: repro.Record) -> Finding:
        """A kept test must not pass while the bug is there, and must pass once it is fixed."""
        case = self.case
        if Hazard.FLAKY not in case.hazards and case.chance(0.2, "shrunk first"):
            record = self._shrunk(record) or record
        kept = repro.keep(self.session, record, "regress").path
        findings = []
        for future in case.futures:
            project.write(files_of(future.version), self.tree)
            commit_all(self.tree, future.what)
            (result,) = repro.test(self.session, kept, jobs=1).results
            said = f"{future.what}: {result.standing}: {' '.join(result.detail.split())}"
            grade = _grade_of(result.standing, future)
            # New draws may well meet the other bug, which a fix of the culprit leaves in the tree.
            if grade is Grade.FALSE and case.other_bug_stage and "may be another bug" in said:
                grade = Grade.REFUSED
            findings.append(Finding(grade, said))
        return max(findings)


def _grade_of(standing: str, future: Future) -> Grade:
    if standing == "passed":
        return Grade.RIGHT if future.is_fixed else Grade.FALSE
    if standing in ("still fails", "fails otherwise"):
        return Grade.FALSE if future.is_fixed else Grade.RIGHT
    return Grade.RIGHT if future.may_be_stale else Grade.REFUSED


def _changed_lines(version: Version, edit: Version) -> Iterator[tuple[str, int, str]]:
    """The path, number and new text of each. An edit of a stage keeps the number of lines."""
    old, new = files_of(version), files_of({**version, **edit})
    for path in old:
        pairs = zip(old[path].splitlines(), new[path].splitlines(), strict=True)
        yield from ((path, n, b) for n, (a, b) in enumerate(pairs, start=1) if a != b)
