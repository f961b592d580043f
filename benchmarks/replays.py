"""How many replays of each demo failure do not reproduce it, a quarter on each of four engines.

REPRO_REPLAYS sets the count for each failure, which is 100 and at least 4.
"""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path

from benchmarks.harness import REPRO, Row, example, record, run
from repro.execution.choosing import usable_cores
from tests import private_engines
from tests.ordinary_user import ordinary_user


def measure(scratch: Path) -> Iterable[Row]:
    count = int(os.environ.get("REPRO_REPLAYS", "100")) // 4
    with private_engines.podman() as podman, ordinary_user() as user:
        engines = {
            "Docker": partial(run_here, {}),
            "Podman": partial(run_here, podman.env),
            "bubblewrap": partial(user.start, REPRO_ENGINE="bubblewrap"),
            "Apptainer": partial(user.start, REPRO_ENGINE="apptainer"),
        }
        for needs, failure in demo_failures(scratch):
            run(REPRO, "pack", failure, "-o", pack := user.home / f"{failure.name}.zip")
            user.own(pack)
            for engine, start in engines.items():
                first = reproduces(pack, start)  # alone, as it may have to load the image
                with ThreadPoolExecutor(usable_cores()) as threads:
                    later = threads.map(reproduces, [pack] * (count - 1), repeat(start))
                    misses = [first, *later].count(False)
                what = f"replays on {engine} that miss the failure that needs {needs}"
                yield Row(what, misses, "replays made", count, at_most=0, unit="")


def demo_failures(scratch: Path) -> Iterator[tuple[str, Path]]:
    """Those of scripts/demo.sh."""
    project = example(scratch / "commit", "long-run", "no-reset", "lost-carry")
    yield "its commit", record(project, "tb/run.sh", "random", 3)
    project = example(scratch / "subtle", "long-run", "no-reset")
    yield "a variable", record(project, "--env", "XRAND=1", "tb/run.sh", "smoke", 1, "verilator")
    run("sed", "-i", "s/urange(0, 399)/urange(0, 9)/", "tb/tests.svh", cwd=project)
    yield "an edit", record(project, "tb/run.sh", "random", 1)


def run_here(env: dict[str, str], *command: object) -> subprocess.Popen[str]:
    return subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)


def reproduces(failure: Path, start: Callable[..., subprocess.Popen[str]]) -> bool:
    """In a process of its own, and with nothing reused. One that could not run did not."""
    with start(REPRO, "replay", "--fresh", failure) as process:
        return process.communicate()[0].endswith("\nREPRODUCED\n") and process.returncode == 0
