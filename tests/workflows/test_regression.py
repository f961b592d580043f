"""`repro keep` and `repro test`."""

import shutil
from xml.etree import ElementTree

import pytest

import repro
from tests.support import FULL, UNRECORDED

BENCH = """#!/bin/sh
. rtl/dut
# one
# two
# three
n=5
# four
# five
# six
for x in $n $(cat $1 </dev/null); do
  [ "$(double $x)" = $((2 * x)) ] || { echo "FAIL double $x"; exit; }
done
echo "PASS at tb/run:$LINENO"
"""
RIGHT = "double() { echo $((2 * $1)); }\n"
WRONG = "double() { [ $1 = 9 ] && echo 0 || echo $((2 * $1)); }\n"


@pytest.fixture
def bench(project):
    """A design with a bug that the bench, as committed, does not find."""
    project.write("repro.toml", (project / "repro.toml").read_text() + 'design = ["rtl"]\n')
    project.write("tb/run", BENCH, 0o755)
    project.write("rtl/dut", WRONG)
    project.commit()
    return project


@pytest.fixture
def kept(bench):
    """Found by an uncommitted edit of the bench, and kept as regress/nine."""
    bench.edit("tb/run", "n=5", "n=9")
    bench.repro("keep", bench.record("tb/run"), "regress", "--name", "nine")
    bench.git("checkout", "tb")
    shutil.rmtree(bench / "failures")
    bench.commit()
    return bench


def status_of(project, *options, status=1):
    (result,) = project.repro("test", "--json", *(options or ["regress"]), status=status).json[
        "tests"
    ]
    return f"{result['standing']}: {result['detail']}"


def test_a_kept_test_is_small_text_that_fails_until_the_design_is_fixed(kept):
    files = [file for file in (kept / "regress").rglob("*") if file.is_file()]
    assert sum(len(file.read_text()) for file in files) < 3000
    assert status_of(kept) == "still fails: FAIL double 9"
    kept.write("rtl/dut", RIGHT)
    assert status_of(kept, status=0) == "passed: "


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ("exit 125", "did not build or ran no test"),
        ("echo FAIL: reset; exit", "fails otherwise: FAIL: reset"),
    ],
)
def test_a_build_error_or_another_failure_is_never_fixed(kept, design, expected):
    kept.write("rtl/dut", design)
    assert status_of(kept, "regress", "--junit", "j.xml").startswith(expected)
    in_words = expected.replace("otherwise", "differently")  # the JSON value stays for scripts
    assert in_words in ElementTree.parse(kept / "j.xml").find(".//testcase")[0].text
    assert f"1 {in_words.partition(':')[0]}." in kept.repro("test", "regress", status=1).out


def test_a_patch_in_the_design_is_replaced_by_the_current_files(bench):
    bench.write("rtl/dut", "double() { echo 0; }\n")
    record = bench.record("tb/run")
    bench.git("checkout", "rtl")
    assert status_of(bench, record, status=0).startswith("passed")


def test_a_patch_of_the_bench_counts_as_applied_when_it_is_there_and_is_stale_in_a_conflict(kept):
    kept.edit("tb/run", "n=5", "n=9")
    assert status_of(kept).startswith("still fails")
    kept.write("rtl/dut", RIGHT)
    kept.edit("tb/run", "n=9", "n=7")
    assert status_of(kept).startswith("stale: its patch conflicts with the current tb/run:")


def test_with_a_patch_and_no_design_it_stops(kept):
    kept.edit("repro.toml", 'design = ["rtl"]', "")
    assert status_of(kept).startswith("still fails")  # by the design that it was kept with
    kept.edit("regress/nine/repro-test.toml", '"rtl",', "")
    kept.assert_refused("test", "regress", saying="--design")
    kept.assert_refused("test", "regress", "--design", "hdl/*", saying="matches no file")


def test_a_pass_that_only_a_changed_bench_explains_is_stale(kept):
    kept.write("rtl/dut", RIGHT)
    kept.edit("tb/run", "PASS at", "PASSED at")
    assert "still finds the recorded bug" in status_of(kept, status=0)
    kept.edit("tb/run", "for x in $n ", "for x in 1 ")
    assert "passes on the recorded design too" in status_of(kept)


def test_another_failure_of_the_recorded_design_does_not_show_that_the_bug_is_found(kept):
    kept.write("rtl/dut", RIGHT + "newer=1\n")
    kept.edit("tb/run", "for x in $n ", '[ "$newer" ] || echo FAIL too old\nfor x in 1 ')
    assert status_of(kept).endswith("the recorded design now fails differently: FAIL too old")


def test_a_pass_in_another_image_is_checked_on_the_recorded_design(bench):
    record = bench.record_shell("command -v verilator || echo FAIL")
    said = status_of(bench, record, "--image", FULL)
    assert said == "stale: it did not fail this time, but nothing has changed except the image"
    bench.write("rtl/dut", RIGHT)
    said = status_of(bench, record, "--image", FULL)
    assert said == "stale: the test now passes on the recorded design too"


def test_a_clone_with_other_line_endings_runs_the_same_test(bench):
    bench.write("tb/values", "1\n2\n3\n")
    bench.write(".gitattributes", "tb/run -text\nrtl/* -text\n")
    bench.commit()
    bench.edit("tb/values", "2", "9")
    bench.repro("keep", bench.record_shell("tr -d '\\r' <tb/values >v; tb/run v"), "regress")
    bench.git("checkout", "tb")
    bench.write("rtl/dut", RIGHT)
    bench.commit()
    bench.git("clone", "-c", "core.autocrlf=true", ".", "../clone")
    clone = bench.beside("clone")
    assert status_of(clone, status=0) == "passed: "
    clone.write("tb/values", "1\r\n2\r\n3\r\n4\r\n")
    assert "still finds the recorded bug" in status_of(clone, status=0)


def test_without_the_recorded_commit_only_a_changed_bench_makes_it_stale(kept):
    kept.write("rtl/dut", RIGHT)
    kept.write("README.md", "Words do not count.")
    shutil.rmtree(kept / ".git")
    kept.commit()
    status_of(kept, status=0)
    kept.edit("tb/run", "PASS at", "PASSED at")
    assert "the recorded design is not available" in status_of(kept)


@pytest.mark.parametrize(("build", "file"), [("true", "in.txt"), ("cp in.txt copy", "copy in.txt")])
def test_the_stimulus_is_the_recorded_one_even_if_the_file_has_changed(bench, build, file):
    bench.write("in.txt", "1\n9\n")
    bench.commit()
    bench.repro("keep", bench.record("--build", build, "tb/run", *file.split()), "regress")
    bench.write("in.txt", "1\n")
    assert status_of(bench) == "still fails: FAIL double 9"


def test_a_recorded_pass_must_print_the_same_until_it_is_updated(bench):
    script = """
        date '+started %F %T'; git rev-parse HEAD; echo "make: Nothing for $(wc -l <tb/run)"
        echo "t.v:$(wc -l <tb/run): ok"; tb/run
    """
    bench.repro("keep", bench.record_shell(script, "--always", status=0), "regress")
    bench.edit("tb/run", "# one", "# one\n# more")
    bench.commit()
    status_of(bench, status=0)
    bench.edit("tb/run", "PASS at", "PASS now at")
    assert "\n-PASS at tb/run:\n+PASS now at tb/run:" in status_of(bench)
    status_of(bench, "regress", "--update", status=0)
    status_of(bench, status=0)


def test_tests_that_share_a_build_build_once(bench):
    build = f"echo {UNRECORDED} >built # {bench.path.parent.name}"
    for name in "ab":
        bench.record_shell(f"cat built # {name}", "--always", "--build", build, status=0)
        bench.commit()
    bench.repro("test", "failures", "--update")
    first, second = (record / "expected.txt" for record in bench.records())
    assert first.read_text() == second.read_text()


def test_a_teammates_own_image_is_used_and_shown(kept):
    kept.write("rtl/dut", RIGHT)
    kept.edit("regress/nine/repro-test.toml", 'identity = "', 'identity = "' + "0" * 64 + '" # "')
    assert "which is not the recorded" in kept.repro("test", "regress").err


def test_a_fault_of_the_engine_exits_2(kept):
    kept.assert_refused("test", "regress", saying="does not answer", REPRO_ENGINE="unix:///absent")


def test_random_draws_survive_an_unrelated_edit_and_are_stale_without_their_call(project):
    bench = """module t; integer i, x;
      initial for (i = 0; i < 500; i = i + 1) begin
        x = $urandom_range(99, 0);
        if (x == `BAD) $fatal(1, "lost");
      end
    endmodule"""
    project.write("t.v", bench)
    project.write("rtl/d.v", "`define BAD 42\n")
    project.commit()
    record = project.record_shell("iverilog rtl/d.v t.v && ./a.out")
    project.repro("keep", project.repro("shrink", record, "--json").json["record"], "regress")
    project.write("t.v", "// A new first line.\n" + bench)
    assert "Time: 0" in status_of(project)
    project.write("t.v", bench.replace("$urandom_range(99, 0)", "0"))
    assert status_of(project).startswith("stale: the recorded random calls no longer exist: t.v:3")


RANDOM_DESIGN = """module inc(input clk, input [15:0] a, output [15:0] y);
  assign y = a == 16'd{bad} ? 0 : a + 1;
endmodule
"""
RANDOM_BENCH = """module tb; reg clk = 0; reg [15:0] a; wire [15:0] y;
  inc u(clk, a, y);
  initial begin
    repeat (CYCLES) begin
      a = $random;
      #1 clk = !clk;
      #1 if (y !== a + 16'd1) $fatal(1, "wrong sum for %0d", a);
    end
    $display("PASS");
  end
  final if (y !== 0) $display("FAIL: work is left");
endmodule
"""
THIRD_DRAW = 54793  # of $random, whose sequence the standard fixes


@pytest.fixture
def random_bench(project):
    project.write("rtl/inc.v", RANDOM_DESIGN.format(bad=THIRD_DRAW))
    project.write("tb/tb.v", RANDOM_BENCH.replace("CYCLES", "1000000000"))
    project.commit()
    return project.record_shell("iverilog -g2012 rtl/*.v tb/*.v && vvp -n a.out", "--pass", "PASS")


@pytest.mark.parametrize("is_kept", [True, False])
def test_stored_draws_outlast_a_shifted_stream_and_the_run_ends_with_them(
    project, random_bench, is_kept
):
    test = random_bench
    if is_kept:
        test = project.repro("keep", "--json", test, "regress").json["test"]
        assert len((project / test / "answers.txt").read_text().splitlines()) == 1 + 3
    project.edit("rtl/inc.v", "endmodule", "integer r; initial repeat (5) r = $random;\nendmodule")
    project.git("mv", "tb/tb.v", "tb/inc_tb.v")
    assert f"still fails: FATAL: tb/inc_tb.v:7: wrong sum for {THIRD_DRAW}" in status_of(
        project, test
    )
    project.edit("rtl/inc.v", "? 0 :", "? a + 1 :")
    assert status_of(project, test, status=0).startswith("passed: it was ended soon after")


def test_a_failure_after_the_stored_draws_counts_but_may_be_another_bug(project, random_bench):
    assert "another bug" not in status_of(project, random_bench)
    project.edit("rtl/inc.v", f"a == 16'd{THIRD_DRAW}", "$time > 20")
    said = status_of(project, random_bench)
    assert said.startswith("still fails") and "may be another bug with the same message" in said


def test_a_bench_that_seeds_itself_gets_the_recorded_entropy(bench):
    record = bench.record_shell('. rtl/dut; echo "FAIL $(od -An -N8 -tx8 /dev/urandom)"')
    bench.repro("keep", record, "regress")
    assert status_of(bench) == f"still fails: {bench.show(record)['signature']}"


def test_a_secret_is_granted_by_the_caller_and_not_by_the_settings(bench, monkeypatch):
    monkeypatch.setenv("LICENCE", "a-made-up-value")
    bench.edit("repro.toml", "design", 'secret = ["LICENCE"]\ndesign')
    bench.commit()
    record = bench.record_shell('[ "$LICENCE" ] && echo FAIL licensed')
    assert "--secret LICENCE" in bench.repro("keep", record, "regress").err
    with repro.Session(cwd=bench.path) as session:
        with pytest.raises(repro.ReproError, match="--secret LICENCE"):
            repro.test(session, "regress")
        (result,) = repro.test(session, "regress", secret=["LICENCE"]).results
    assert (result.standing, result.detail) == ("still fails", "FAIL licensed")


COUNTER = """module counter(input clk, rst, push); reg [2:0] n = 0;
  wire checking = !rst;
  always @(posedge clk) if (push) n <= n + 1;
  always @(posedge clk) if (checking) assert (n <= 4) else $error("overflow n=%0d", n);
endmodule
"""
COUNTER_BENCH = (
    "module tb; reg c = 0; counter u(c, 1'b0, 1'b1); initial repeat (14) #1 c = ~c; endmodule"
)


def test_a_design_that_turns_off_its_own_assertion_is_not_fixed(project):
    project.write("rtl/counter.sv", COUNTER)
    project.write("tb.sv", COUNTER_BENCH)
    project.commit()
    record = project.record_shell("iverilog -g2012 tb.sv rtl/counter.sv && vvp -n a.out")
    for old, new, status, expected in [
        ("!rst", "0", 1, "can no longer fire, as checking is now a constant"),
        ("!rst", "rst && push", 1, "is no longer reached"),
        ("if (push)", "if (push && n < 4)", 0, "PASS"),
    ]:
        project.write("rtl/counter.sv", COUNTER.replace(old, new))
        assert expected in project.repro("test", record, status=status).out
