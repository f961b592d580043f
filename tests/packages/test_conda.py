"""Choosing and laying out conda packages, from a channel on loopback."""

import asyncio
import time

import pytest

from repro.errors import ImageError, UsageError
from repro.observer import QUIET
from repro.packages import conda, downloads

AMD64 = "linux/amd64"
OLD = b"/built/long/long/ago/in"


@pytest.fixture
def channel(only_mirror):
    needs = ["gxx_impl_linux-64", "python >=3.9", "perl", "flex", "libz >=2", "__glibc >=2.17"]
    for version in ("5.100", "5.006", "5.020"):
        only_mirror.put_conda("sim", version, depends=needs)
    only_mirror.put_conda("libz", "1")
    only_mirror.put_conda("libz", "2")
    only_mirror.put_conda("python", "3.13")
    only_mirror.put_conda("runner", "1", depends=["python"], noarch="python")
    return only_mirror


def test_the_second_compiler_and_python_are_left_to_debian(channel):
    layer, needed = conda.solve(["sim=5.020"], AMD64)
    assert list(map(str, layer.packages)) == ["libz 2", "sim 5.020"]
    assert needed == {"g++", "python3", "perl"}


def test_releases_are_in_order_and_spelled_as_the_tool_does(channel):
    assert conda.releases("sim", AMD64) == ["5.006", "5.020", "5.100"]


def test_no_thread_of_the_solver_is_left_in_python_where_it_would_abort_the_exit(
    channel, monkeypatch
):
    wake, begun, ended = asyncio.SelectorEventLoop._write_to_self, [], []

    def wake_and_be_held_up(loop):
        begun.append(loop)
        wake(loop)
        time.sleep(0.1)
        ended.append(loop)

    monkeypatch.setattr(asyncio.SelectorEventLoop, "_write_to_self", wake_and_be_held_up)
    conda.releases("sim", AMD64)
    assert ended == begun != []


@pytest.mark.parametrize(
    ("specs", "saying"),
    [
        (["sim=4"], "has no sim=4 for linux/amd64\n  It has 5.100, 5.020, 5.006"),
        (["sim", "libz=1"], "could not choose"),
        (["other::sim"], "not a package of conda-forge"),
        (["http://127.0.0.1/sim-1-0.conda"], "not a package of conda-forge"),
        (["sim=>>3"], "verilator=5.046"),
        (["python=3.13"], 'debian = ."python3".'),
        (["runner"], "list it in `python`"),
    ],
)
def test_what_cannot_be_had_is_refused(channel, specs, saying):
    with pytest.raises((ImageError, UsageError), match=saying):
        conda.solve(specs, AMD64)


def test_files_get_our_prefix_and_debians_tools(only_mirror):
    files = {
        "bin/sim": b"\x7fELF" + OLD + b"/share\0rest",
        "sim.mk": b"CXX = %b/bin/x86_64-conda-linux-gnu-c++\nAR = x86_64-conda-linux-gnu-ar\n"
        b"PY = %b/bin/python3.12\nROOT = %b/share\n" % (OLD, OLD, OLD),
        "share/man/sim.1": b"",
    }
    only_mirror.put_conda("sim", "1", files, prefixed={"bin/sim": "binary", "sim.mk": "text"})
    layer, _ = conda.solve(["sim"], AMD64)
    downloads.fetch(dict.fromkeys(layer.packages, conda.locate), QUIET)
    assert {entry.path: b"".join(entry.content) for entry in conda.files_of(layer)} == {
        "opt/conda-forge/.wh..wh..opq": b"",
        "opt/conda-forge/bin/sim": b"\x7fELF/opt/conda-forge/share" + bytes(8) + b"rest",
        "opt/conda-forge/sim.mk": b"CXX = g++\nAR = ar\nPY = /usr/bin/python3\n"
        b"ROOT = /opt/conda-forge/share\n",
    }
