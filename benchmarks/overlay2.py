"""The rows that the engine's storage driver bears on most, again on a dockerd with overlay2.

That is Docker's usual driver. Nothing is measured if the machine's own engine has it already.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.harness import FULL, Row, example, run
from benchmarks.large_inputs import tree
from benchmarks.record_replay import verilator
from tests import private_engines

DRIVER = ("info", "--format", "{{.Driver}}")


def measure(scratch: Path) -> Iterator[Row]:
    if run("docker", *DRIVER).strip() == "overlay2":
        return
    with private_engines.docker() as engine:
        assert engine.run(*DRIVER).strip() == "overlay2"
        engine.copy_in(FULL)
        with mock.patch.dict(os.environ, DOCKER_HOST=engine.env["REPRO_ENGINE"]):
            small, large = (example(scratch / name, "off-by-one") for name in ("small", "large"))
            rows = [
                next(verilator(small, scratch)),
                *tree(small, large, 20_000),
            ]
        engine.empty()
    yield from (row._replace(what=f"overlay2: {row.what}") for row in rows)
