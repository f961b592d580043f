"""`repro shrink` from end to end, on the real engine and simulators."""

import json
import math
import random
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    REPRO,
    Row,
    commit_all,
    docker_run,
    example,
    peak_megabytes,
    record,
    run,
    seconds,
    side_by_side,
)
from benchmarks.search_probes import INPUT, peers

JOBS = 2


def shrink(kept: Path, *options: object) -> tuple[float, dict[str, Any]]:
    said = []
    took = seconds(lambda: said.append(run(REPRO, "shrink", "--json", kept, *options)))
    result = json.loads(said[0])
    assert result["minimal"]
    return took, result


def differences(project: Path) -> Iterator[Row]:
    """Fourteen hunks, five variables and three plusargs, of which one hunk is the bug."""
    command = ("tb/run.sh", "smoke", "1")
    passing = record(project, "--always", *command, status=0)
    run("git", "apply", "tb/bugs/off-by-one.patch", cwd=project)
    lines = (project / "tb/tb.sv").read_text().splitlines(keepends=True)
    (project / "tb/tb.sv").write_text(
        "".join(
            f"// idle\n{line}" if n % 3 == 0 and n < 39 else line for n, line in enumerate(lines)
        )
    )
    variables = (f"--env=IDLE{number}=on" for number in range(5))
    _, result = shrink(
        record(project, *variables, *command, "+a", "+b", "+c"), "--against", passing, "-j", 1
    )
    assert (result["parts"], len(result["needed"])) == (22, 1)
    yield Row(
        "runs to find 1 of 22 differences, checks included", result["runs"], "the target", 10, 1, ""
    )


def make_trace(seed: int, count: int) -> str:
    """Writes, reads and short copies, of which only one crosses the boundary of `lost-carry`."""
    draw = random.Random(seed)

    def line() -> str:
        word = draw.randrange(480)
        return draw.choice(
            [
                f"write {word} {draw.getrandbits(32):08x}",
                f"read {word}",
                f"dma {draw.randrange(480)} {word} 8",
            ]
        )

    lines = [line() for _ in range(count)]
    lines[count * 4 // 5] = "dma 100 505 16"
    return "".join(f"{each}\n" for each in lines)


def make_lock_trace(seed: int, count: int) -> str:
    """For locks.v, with the four lines that it needs scattered among similar ones."""
    draw, verbs = random.Random(seed), ("lock", "write", "unlock", "read")
    others = [index for index in range(16) if index != 5]
    steps = [(draw.choice(verbs), draw.choice(others)) for _ in range(count)]
    for place, verb in zip(sorted(draw.sample(range(count), 4)), verbs, strict=True):
        steps[place] = verb, 5
    return "".join(f"{verb} {index} {draw.getrandbits(32):08x}\n" for verb, index in steps)


def stimulus(
    project: Path, text: str, build: str, command: list[str], failure: str
) -> Iterator[Row]:
    """The peers get the bench built beforehand, and a `docker run` of it as their test."""
    (project / INPUT).write_text(text)
    kept = record(project, "sh", "-c", f"{build} && {shlex.join(command)} +trace={INPUT}")
    ours, result = shrink(kept, "--lines", INPUT, "--stop", r"after (\d+) trace", "-j", JOBS)
    lines_left = sum(each["kind"] == "stimulus" for each in result["needed"])
    without_stop, _ = shrink(kept, "--lines", INPUT, "-j", JOBS)

    run(*docker_run(project, "sh", "-c", build))
    test = shlex.join(map(str, docker_run(project, *command, "+trace=/in.trace")))
    mount = f'--volume "$(realpath "${{1:-{INPUT}}}")":/in.trace'
    script = f"#!/bin/sh\n{test.replace('--workdir', f'{mount} --workdir')} | grep -q '{failure}'\n"
    times = {}
    for name, (output, words) in peers(project.parent, JOBS).items():
        folder = project.with_name(f"{project.name}-{name}")
        folder.mkdir()
        (folder / INPUT).write_text(text)
        (folder / "test.sh").write_text(script)
        (folder / "test.sh").chmod(0o755)
        times[name] = seconds(lambda words=words, folder=folder: run(*words, cwd=folder))
        assert lines_left <= len((folder / output).read_text().splitlines())
    faster = min(times, key=times.__getitem__)
    title = f"`shrink` of an Icarus trace from 2,000 lines to {lines_left}, {JOBS} jobs"
    yield Row(title, ours, faster, times[faster], 1 / 4)
    yield Row("the same without `--stop`", without_stop, faster, times[faster])


def traces(scratch: Path) -> Iterator[Row]:
    project, command = example(scratch / "dma", "lost-carry"), ["tb/run.sh", "trace", "1"]
    yield from stimulus(project, make_trace(7, 2000), "tb/build.sh", command, "written by DMA")
    project = example(scratch / "locks")
    shutil.copy(Path(__file__).with_name("locks.v"), project)
    commit_all(project)
    text = make_lock_trace(7, 2000)
    yield from stimulus(project, text, "iverilog locks.v", ["vvp", "a.out"], "SCOREBOARD")


def draws(project: Path) -> Iterator[Row]:
    for simulator, seed in (("icarus", 3), ("verilator", 8)):
        build = ("--build", "tb/build.sh verilator") if simulator == "verilator" else ()
        kept = record(project, *build, "tb/run.sh", "random", seed, simulator)
        (plain,) = side_by_side(lambda kept=kept: run(REPRO, "replay", "--fresh", kept), rounds=3)
        took, result = shrink(kept)
        before, after = (
            int(re.search(r"cycle=(\d+)", result[when]["signature"])[1])
            for when in ("before", "after")
        )
        title = f"`shrink` of a random test under {simulator}"
        yield Row(title, took, "a plain replay", plain, 30)
        yield Row("its runs", result["runs"], "the target", 150, 1, "")
        yield Row("the cycle at which it then fails", after, "before", before, 1 / 50, "")


def growth(project: Path) -> Iterator[Row]:
    costs = []
    for count in (100_000, 1_000_000):
        lines = [f"op{number % 3} {number}\n" for number in range(count)]
        lines[count // 3], lines[count * 3 // 4] = "op0 arm\n", "op1 fire\n"
        (project / "in.txt").write_text("".join(lines))
        commit_all(project)
        kept = record(project, "sh", "-c", "! { grep -q arm in.txt && grep -q fire in.txt; }")
        took, result = shrink(kept, "--lines", "in.txt")
        assert len(result["needed"]) == 2
        costs.append((took, peak_megabytes(REPRO, "shrink", kept, "--lines", "in.txt")))
    n_log_n = 10 * math.log(10**6) / math.log(10**5)
    for what, unit, small, large in zip(("time", "memory"), ("s", "MB"), *costs, strict=True):
        yield Row(
            f"`shrink` of 1,000,000 lines: {what}", large, "100,000 lines", small, n_log_n, unit
        )


def measure(scratch: Path) -> Iterator[Row]:
    yield from differences(example(scratch / "differences"))
    yield from traces(scratch)
    yield from draws(example(scratch / "draws", "lost-carry"))
    yield from growth(example(scratch / "growth"))
