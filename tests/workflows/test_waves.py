import pytest
import pywellen

from tests.support import FULL
from tests.workflows.test_simulators import ADDER, COCOTB_MAKEFILE, COCOTB_TEST


def signals_in(file):
    waves = pywellen.Waveform(str(file))
    return {variable.name for variable in waves.all_vars()}


@pytest.mark.parametrize(
    ("simulator", "names"), [("icarus", ["w.fst", "w.vcd"]), ("verilator", ["w.fst"])]
)
def test_waves_come_with_no_help_from_the_project(example, simulator, names):
    example.break_with("off-by-one")
    record = example.record("--image", FULL, "tb/run.sh", "smoke", "1", simulator)
    for name in names:
        done = example.assert_reproduces(record, "--waves", name)
        assert f"Waves: {name}" in done.out
        assert "own format" not in done.err
        assert "left_q" in signals_in(example / name)


@pytest.mark.parametrize(("simulator", "name"), [("icarus", "w.fst"), ("verilator", "w.vcd")])
def test_cocotb_dumps_too(project, simulator, name):
    project.write("Makefile", COCOTB_MAKEFILE)
    project.write("test_adder.py", COCOTB_TEST)
    project.write("adder.v", (ADDER % "^").replace("a ^ b", "{1'b0, a ^ b}"))
    project.assert_reproduces(
        project.record("--image", FULL, "make", SIM=simulator), "--waves", name
    )
    assert "sum" in signals_in(project / name)


def test_the_projects_own_switch_is_used(project):
    project.write("repro.toml", (project / "repro.toml").read_text() + 'waves = "DUMP=1 +on"')
    project.script("t", 'echo "\\$$DUMP $1" >own.vcd; echo FAIL')
    project.assert_reproduces(project.record("./t"), "--waves", "w.vcd")
    assert (project / "w.vcd").read_text() == "$1 +on\n"


def test_a_signature_that_dumping_changes_is_different_and_no_waves_are_an_error(project):
    record = project.record_shell("echo FAIL $(printenv IVERILOG_DUMPER)")
    assert project.repro("replay", record, "--waves", "w.fst", status=1).last_line == "DIFFERENT"
    project.assert_refused("replay", project.record("false"), "--waves", "w.fst", saying="no waves")


def test_diff_names_the_first_signal_that_parts(example):
    passing = example.record("--always", "tb/run.sh", "smoke", "1", status=0)
    example.break_with("off-by-one")
    failing = example.record("tb/run.sh", "smoke", "1")
    first = example.repro("diff", failing, passing, "--waves", "--json", status=1).json["waves"][0]
    assert first["name"].endswith("last_word")
    assert {first["left"], first["right"]} == {"0", "1"}
