"""Replays of a cocotb test that builds its Verilator model inside `make`, with no `--build`."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import REPRO, Row, commit_all, record, run, seconds
from tests import private_engines

MAKEFILE = """
SIM = verilator
TOPLEVEL = adder
MODULE = test_adder
VERILOG_SOURCES = $(PWD)/adder.v
include $(shell cocotb-config --makefiles)/Makefile.sim
"""
ADDER = "module adder(input [7:0] a, b, output [7:0] sum); assign sum = a ^ b; endmodule\n"
TEST = """
import random
import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def adds(dut):
    for _ in range(100):
        dut.a.value, dut.b.value = a, b = random.randrange(128), random.randrange(128)
        await Timer(1)
        assert dut.sum.value == a + b
"""
# Verilator splits any large design by itself, and then precompiles its headers.
SPLIT = "COMPILE_ARGS += --output-split 1\n"


def adder(project: Path, options: str = "") -> Path:
    project.mkdir()
    files = {"Makefile": options + MAKEFILE, "adder.v": ADDER, "test_adder.py": TEST}
    for name, text in files.items():
        (project / name).write_text(text)
    commit_all(project)
    return project


def replay(kept: Path, *options: str, **env: str) -> float:
    return seconds(lambda: run(REPRO, "replay", *options, kept, **env))


def replays(project: Path, what: str, rounds: int) -> Iterator[Row]:
    """Each round has a new record, and so an empty cache."""
    records = (record(project, "make") for _ in range(rounds))
    times = [(replay(each, "--fresh"), replay(each), replay(each)) for each in records]
    fresh, first, second = map(statistics.median, zip(*times, strict=True))
    yield Row(f"a second `replay` of {what}", second, "its first", first, 1 / 3)
    yield Row("its first, which fills the cache", first, "`replay --fresh`", fresh)


def in_a_loaded_image(project: Path, scratch: Path) -> Iterator[Row]:
    """Such an image has no precompiled runtime at first."""
    one, another = record(project, "make"), record(project, "make")
    with private_engines.docker() as engine:
        env = {"REPRO_HOME": str(scratch / "home"), **engine.env}
        replay(one, **env)
        first, second = replay(another, **env), replay(another, **env)
    theirs = "in the image that recorded it"
    yield Row("a first `replay` in an image that was loaded", first, theirs, replay(another))
    yield Row("the second", second, theirs, replay(another))


def measure(scratch: Path) -> Iterator[Row]:
    small = adder(scratch / "small")
    yield from replays(small, "a cocotb and Verilator test", rounds=3)
    yield from replays(adder(scratch / "split", SPLIT), "one with precompiled headers", rounds=1)
    yield from in_a_loaded_image(small, scratch)
