"""What a container costs: in a series with the default settings, and with no daemon."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from benchmarks.harness import (
    REPRO,
    Row,
    docker_run,
    example,
    fill,
    record,
    run,
    seconds,
    side_by_side,
)
from repro.execution.choosing import ExecutorOptions, open_executor
from repro.runner import RunOptions
from repro.session import Session

SMOKE = ("tb/run.sh", "smoke", "1")
RUNS = 100


def overhead(project: Path, files: int) -> Iterator[Row]:
    """Runs of nothing, one after another, each with a file of its own."""
    fill(project, files - 25)
    with Session() as session:
        recipe = session.open(record(project, "false")).record.recipe
        executor = open_executor(session, ExecutorOptions(jobs=1, expected_runs=2 * RUNS))
        executor.add_image(recipe.image)

        def probes(count: int) -> None:
            for number in range(count):
                probe = replace(recipe, overlay={"in.txt": b"%d" % number}, evidence_only=True)
                executor.run(probe, RunOptions())

        probes(5)
        ours = seconds(lambda: probes(RUNS)) / RUNS
    (theirs,) = side_by_side(lambda: run(*docker_run(project, "true")), rounds=21)
    yield Row(
        f"one run's overhead in a series, in {files:,} files", ours, "`docker run`", theirs, 0.1
    )


def without_a_daemon(scratch: Path) -> Iterator[Row]:
    small, large = (example(scratch / name, "off-by-one") for name in ("small", "large"))
    kept = record(small, *SMOKE)
    with mock.patch.dict(os.environ, REPRO_ENGINE="bubblewrap"):
        run(REPRO, "replay", kept)  # which loads the image
        record(small, *SMOKE)
        ours, theirs = side_by_side(
            lambda: run(REPRO, "replay", kept),
            lambda: run(
                *docker_run(small, "sh", "-c", f"rm -rf build; {' '.join(SMOKE)}"), status=1
            ),
            rounds=21,
        )
        yield Row("`replay` of a short test under bubblewrap", ours, "`docker run`", theirs, 1)
        fill(large, 20_000 - 25)
        run("sync")
        time.sleep(2)  # files that have just changed are read again in any case
        first = seconds(lambda: record(large, *SMOKE))
    yield Row("the first `record` in 20,000 files under bubblewrap", first, "the limit", 5, 1)


def measure(scratch: Path) -> Iterator[Row]:
    for files in (25, 20_000):
        yield from overhead(example(scratch / f"overhead-{files}"), files)
    yield from without_a_daemon(scratch)
