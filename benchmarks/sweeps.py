"""A sweep of one-second Verilator runs, against one native build and `xargs -P`."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import REPRO, Row, docker_run, example, run, seconds

SEEDS = 100


def operations_per_second(project: Path) -> int:
    run("tb/build.sh", "verilator", cwd=project)
    took = seconds(lambda: run("tb/run.sh", "random", 1, "verilator", "+ops=200000", cwd=project))
    return int(200_000 / took)


def measure(scratch: Path) -> Iterator[Row]:
    length = f"+ops={operations_per_second(example(scratch / 'gauge'))}"
    project, cores = example(scratch / "project"), len(os.sched_getaffinity(0))
    (project / "unique.txt").write_text(str(scratch))  # so that no earlier build is reused

    def sweep() -> None:
        options = ("--json", "--seeds", f"1..{SEEDS}", "--build", "tb/build.sh verilator")
        command = ("tb/run.sh", "random", "{seed}", "verilator", length)
        output = run(REPRO, "sweep", *options, *command, cwd=project)
        assert json.loads(output)["passed"] == SEEDS

    loop = f"seq {SEEDS} | xargs -P {cores} -I SEED tb/run.sh random SEED verilator {length}"
    first_use = ("sweep", "--seeds", f"1..{SEEDS}", "echo", "PASS {seed}")  # unpacks the image
    run(REPRO, *first_use, cwd=project)
    ours = seconds(sweep)
    native = seconds(lambda: run("sh", "-c", f"tb/build.sh verilator && {loop}", cwd=project))
    yield Row(
        f"`sweep` of {SEEDS} one-second Verilator runs",
        ours,
        "a native build and `xargs -P`",
        native,
        1.25,
    )
    # The host's Verilator may differ from the image's in version, and so in speed.
    in_container = docker_run(project, "sh", "-c", f"tb/build.sh verilator && {loop}")
    yield Row(
        "the same",
        ours,
        "that in one container of the image",
        seconds(lambda: run(*in_container)),
        1.05,
    )
