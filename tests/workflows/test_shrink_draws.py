"""Shrinking a seeded random test itself."""

import re

import pytest

from tests.support import FULL

COCOTB_TEST = """
import random
import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def adds(dut):
    for _ in range(5000):
        a = random.randrange(16)
        b = random.randrange(16)
        dut.a.value, dut.b.value = a, b
        await Timer(1, "ns")
        assert dut.sum.value == a + b
"""
# cocotb's makefiles would take longer than the simulation, in each of the probes.
RUN_COCOTB = """
export MODULE=test_adder TOPLEVEL=adder VIRTUAL_ENV=/opt/venv
export LIBPYTHON_LOC=$(cocotb-config --libpython)
iverilog adder.v && vvp -M $(cocotb-config --lib-dir) -m libcocotbvpi_icarus a.out
"""
ADDER = """`timescale 1ns/1ps
module adder(input [7:0] a, b, output [8:0] sum);
  assign sum = a == 9 && b > 9 ? 0 : a + b;
endmodule
"""
DRAWS_FIRST = """module t;
  integer i, data[0:59];
  initial begin
    for (i = 0; i < 60; i = i + 1) data[i] = $urandom_range(15, 0);
    for (i = 0; i < 60; i = i + 1) #10 if (data[i] == 7) $fatal(1, "lost %0d", data[i]);
  end
endmodule
"""
TWO_LOOPS = """module t;
  integer i, idle, late;
  initial begin
    for (i = 0; i < 30; i = i + 1) idle = $urandom_range(15, 0);
    late = $urandom_range(255, 0);
    if (late > 3) $fatal(1, "too late");
  end
endmodule
"""


def cycle(outcome):
    return int(re.search(r"cycle=(\d+)", outcome["signature"])[1])


@pytest.mark.parametrize(("simulator", "seed"), [("icarus", 3), ("verilator", 8)])
def test_thousands_of_cycles_become_a_few_transactions_of_the_same_bug(example, simulator, seed):
    example.break_with("lost-carry")
    example.commit()
    image = ["--image", FULL] if simulator == "verilator" else []
    build = ("--build", f"tb/build.sh {simulator}")
    record = example.record(*image, *build, "tb/run.sh", "random", seed, simulator)
    result = example.repro("shrink", record, "--json", "-j", 1).json
    assert cycle(result["before"]) >= 50 * cycle(result["after"])
    assert result["runs"] <= 150
    assert {each["transaction"] for each in result["needed"]} <= {1, 2, 3}
    assert re.fullmatch(r"tb/tests.svh:\d+  urange\(0, 19\) = \d+", result["needed"][0]["text"])
    assert result["control"] == example.git("rev-parse", "HEAD~")

    shrunk = result["record"]
    stored = (example / shrunk / "answers.txt").read_text().splitlines()[1:]
    assert len(stored) == len(result["needed"])
    if simulator == "icarus":
        example.repro("pack", shrunk, "--no-image", "-o", "bug.zip")
        example.assert_reproduces("bug.zip")
        assert "FAIL" in example.repro("shell", "bug.zip", stdin=b"tb/run.sh random 3; exit 0").out
        example.git("revert", "--no-edit", "HEAD")
        example.repro("test", shrunk)


def test_a_cocotb_bench_is_shrunk_to_its_simplest_values(project):
    project.script("run", RUN_COCOTB)
    project.write("test_adder.py", COCOTB_TEST)
    project.write("adder.v", ADDER)
    project.commit()
    done = project.repro(
        "shrink", project.record("--image", FULL, "./run", RANDOM_SEED="5"), "-j", 1
    )
    assert re.search(
        r"transaction 1\n.*:9 +random.randrange\(16\) = 9\n.*:10 .* = 10\nIt now", done.out
    )


def test_a_bench_that_draws_everything_first_fails_sooner_too(project):
    project.write("t.v", DRAWS_FIRST)
    project.commit()
    result = project.repro("shrink", project.record_shell("iverilog t.v && ./a.out"), "--json").json
    assert "Time: 10 " in result["after"]["signature"]
    assert result["needed"][0]["text"].endswith("= 7")


def test_a_bench_that_goes_on_past_its_error_fails_sooner_too(project):
    bench = """module t; integer i, x, y;
      initial for (i = 0; i < 99; i = i + 1) begin
        #10 x = $urandom_range(3, 0);
        if (x == 0) y = $urandom_range(3, 0);
        if (x == 0 && y == 2) $error("lost");
      end
    endmodule"""
    project.write("t.v", bench)
    project.commit()
    record = project.record_shell("iverilog -g2012 t.v && ./a.out")
    result = project.repro("shrink", record, "--json", "-j", 1, "--max-runs", 40).json
    assert "Time: 270 " in result["before"]["signature"]
    assert re.search(r"Time: [1-5]0 ", result["after"]["signature"])


def test_two_seeds_differ_in_the_draws_that_the_failure_needs(project):
    bench = """module t; integer seed, i, a, b;
      initial begin
        if ($value$plusargs("seed=%d", seed)) for (i = 0; i < 40; i = i + 1) begin
          a = $unsigned($random(seed)) % 64;
          b = $random(seed);
          if (a == 0) $fatal(1, "rare");
        end
        $display("PASS");
      end
    endmodule"""
    project.write("t.v", bench)
    project.commit()
    command = ("--always", "--build", "iverilog t.v", "./a.out", "+seed={seed}")
    runs = project.repro("sweep", "--json", "--seeds", "1000..1007", *command, status=1).json[
        "runs"
    ]
    by_verdict = {run["verdict"]: run["record"] for run in runs}
    done = project.repro("shrink", by_verdict["fail"], "--against", by_verdict["pass"])
    (line,) = [line for line in done.out.splitlines() if line.startswith("  draw")]
    assert re.fullmatch(
        r"  draw     t.v:4  .*% 64, call \d+: \S+, where the passing run got \S+", line
    )
    assert "seed=" not in done.out


@pytest.mark.parametrize("flag", ["--no-draws", "--no-answers"])
def test_the_draws_can_be_left_alone(project, flag):
    project.write("t.v", DRAWS_FIRST)
    project.commit()
    done = project.repro("shrink", project.record_shell("iverilog t.v && ./a.out"), flag)
    assert done.out.startswith("Nothing to shrink: ")


def test_calls_that_cannot_be_instrumented_are_counted(project):
    project.write(
        "t.v",
        'module t; integer s = 1; initial $fatal(1, "%0d", $dist_uniform(s, 0, 9)); endmodule',
    )
    project.commit()
    done = project.repro("shrink", project.record_shell("iverilog t.v && ./a.out"))
    assert "1 random call could not be instrumented, and so not shrunk: t.v:1" in done.out


def test_a_run_that_instrumenting_would_change_keeps_its_draws(project):
    project.write("t.v", 'module t; initial $display("%0d", $urandom); endmodule')
    project.commit()
    record = project.record_shell(
        "iverilog t.v && ./a.out; echo FAIL $(wc -c <t.v)", "--env", "A=1"
    )
    result = project.repro("shrink", record, "--json").json
    assert "The draws were not shrunk" in result["notes"][0]
    assert result["needed"] == []
    assert not (project / result["record"] / "answers.txt").exists()


def test_no_draw_that_matters_is_hidden_among_the_simplest(project):
    project.write("t.sv", TWO_LOOPS)
    project.commit()
    record = project.record_shell("iverilog -g2012 t.sv && vvp -n a.out")
    texts = [each["text"] for each in project.repro("shrink", record, "--json").json["needed"]]
    assert any("each at its simplest" in text for text in texts)
    assert re.fullmatch(r"t.sv:5  \$urandom_range\(255, 0\) = [1-9]\d*", texts[-1])
