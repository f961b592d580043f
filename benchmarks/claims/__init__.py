"""How often shrink, bisect and test claim what is false, on histories with a known culprit.

    REPRO_CASES   which to run, written as for `sweep --seeds`: by default 1..200
    REPRO_SEED    generates other cases: by default 1
    REPRO_KEEP    a folder in which to leave the project of each case that is not right

A case is the same for the same seed and number, but when its flaky bug strikes is left to chance.
"""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.claims.checks import Check, Grade
from benchmarks.claims.planting import COMMANDS, generate
from benchmarks.harness import Row
from repro.execution.choosing import usable_cores
from repro.recipes.seeds import parse_seeds

_MOST_CHECK_RUNS = 3


class _Result(NamedTuple):
    command: str
    grade: Grade
    runs: int
    check_runs: int | None


def measure(scratch: Path) -> Iterable[Row]:
    numbers = map(int, parse_seeds(os.environ.get("REPRO_CASES", "1..200")))
    seed = int(os.environ.get("REPRO_SEED", "1"))
    with ProcessPoolExecutor(usable_cores()) as pool:
        results = list(pool.map(partial(_run_case, scratch, seed), numbers))
    counts = Counter((each.command, each.grade) for each in results)
    for command in COMMANDS:
        if cases := sum(counts[command, grade] for grade in Grade):
            for what, grade, target in (
                ("right answers", Grade.RIGHT, None),
                ("false claims", Grade.FALSE, 0),
                ("refusals", Grade.REFUSED, 0.05),
                ("crashes", Grade.CRASHED, 0),
            ):
                yield Row(
                    f"{what} of {command}", counts[command, grade], "cases", cases, target, ""
                )
    yield from _cost_of_checks(results)


def _cost_of_checks(results: list[_Result]) -> Iterable[Row]:
    added = sorted(each.check_runs for each in results if each.check_runs is not None)
    if not added:
        return
    for runs, cases in Counter(added).items():
        yield Row(f"shrinks whose checks added {runs} runs", cases, "shrinks", len(added), None, "")
    in_all = sum(each.runs for each in results if each.check_runs is not None)
    yield Row("runs of those checks", sum(added), "all runs of those shrinks", in_all, None, "")
    yield Row("most runs that the checks added", added[-1], "the limit", _MOST_CHECK_RUNS, 1, "")


def _run_case(scratch: Path, seed: int, number: int) -> _Result:
    case, folder = generate(seed, number), scratch / str(number)
    check = Check(case, folder)
    try:
        grade, why = check.run()
    except Exception as error:
        error.add_note(f"In case {number} of seed {seed}.")
        raise
    runs = f", {check.runs} runs" if check.runs else ""
    runs += f", {check.check_runs} for checks" if check.check_runs is not None else ""
    lines = [f"case {number}: {case.command}, {grade.name}{runs}"]
    if grade is not Grade.RIGHT:
        lines += [why, "; ".join([*sorted(case.hazards), *case.traits])]
        if keep := os.environ.get("REPRO_KEEP"):
            shutil.copytree(folder, Path(keep, f"{seed}-{number}"), dirs_exist_ok=True)
    print("\n  ".join(lines), file=sys.stderr, flush=True)
    shutil.rmtree(folder)
    return _Result(case.command, grade, check.runs, check.check_runs)
