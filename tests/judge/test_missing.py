import pytest

from repro.judge.missing import missing_files


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("icarus12/hex", ["gen/rom.hex"]),
        ("icarus12/include", ["defs.svh"]),
        ("icarus12/no_source", ["gone.v"]),
        ("verilator5032/hex", ["gen/rom.hex"]),
        ("verilator5032/include", ["defs.svh"]),
        ("verilator5032/no_source", ["gone.v"]),
        ("ghdl5/file", ["vectors.txt"]),
        ("ghdl5/no_source", ["gone.vhd"]),
        ("make/compile", ["model.h"]),
        ("make/input", ["gen/rom.hex"]),
        ("cocotb19/opens", ["vectors.txt"]),
        ("pytest/collect", ["golden_model.py"]),
        ("fusesoc/gone", ["gone.sv"]),
        ("icarus12/fatal", []),
    ],
)
def test_each_tools_missing_file_is_named(logs, name, paths):
    assert missing_files(logs / f"{name}.log") == paths


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("cat: gen/a.txt: No such file or directory", "gen/a.txt"),
        ("cp: cannot stat 'my dir/a.hex': No such file or directory", "my dir/a.hex"),
        ("/bin/sh: 1: ./gen/run.sh: not found", "./gen/run.sh"),
        ("/bin/sh: 1: cannot open in.txt: No such file", "in.txt"),
        ("ModuleNotFoundError: No module named 'gen.regs'", "gen/regs.py"),
        ("ERROR: cannot open file vectors.txt", "vectors.txt"),
        ("$fopen failed: could not open 'gen/in.dat' for reading", "gen/in.dat"),
    ],
)
def test_a_path_is_given_as_printed(saved, line, path):
    assert missing_files(saved(line)) == [path]


def test_paths_come_once_each_and_are_bounded_in_number(saved):
    log = "".join(f"cat: f{n // 2}: No such file or directory\n" for n in range(1000))
    assert missing_files(saved(log)) == [f"f{n}" for n in range(20)]
