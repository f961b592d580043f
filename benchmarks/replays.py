"""How many replays of each demo failure do not reproduce it, half on Docker and half on Podman.

REPRO_REPLAYS sets the count for each failure, which is 100 and at least 2.
"""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.harness import REPRO, Row, example, record, run
from tests import private_engines


def measure(scratch: Path) -> Iterable[Row]:
    count = int(os.environ.get("REPRO_REPLAYS", "100"))
    with private_engines.podman() as podman:
        engines = {"Docker": ({}, count - count // 2), "Podman": (podman.env, count // 2)}
        for needs, failure in demo_failures(scratch):
            for engine, (env, replays) in engines.items():
                misses = sum(not reproduces(failure, env) for _ in range(replays))
                what = f"replays on {engine} that miss the failure that needs {needs}"
                yield Row(what, misses, "replays made", replays, at_most=0, unit="")


def demo_failures(scratch: Path) -> Iterator[tuple[str, Path]]:
    """Those of scripts/demo.sh."""
    project = example(scratch / "commit", "long-run", "no-reset", "lost-carry")
    yield "its commit", record(project, "tb/run.sh", "random", 3)
    project = example(scratch / "subtle", "long-run", "no-reset")
    yield "a variable", record(project, "--env", "XRAND=1", "tb/run.sh", "smoke", 1, "verilator")
    run("sed", "-i", "s/urange(0, 399)/urange(0, 9)/", "tb/tests.svh", cwd=project)
    yield "an edit", record(project, "tb/run.sh", "random", 1)


def reproduces(failure: Path, env: dict[str, str]) -> bool:
    """In a process of its own, and with nothing reused. One that could not run did not."""
    replay = [REPRO, "replay", "--fresh", "--json", failure]
    done = subprocess.run(replay, env=os.environ | env, capture_output=True)
    return done.returncode == 0 and bool(json.loads(done.stdout)["reproduced"])
