import re
import shutil
import signal
from functools import partial

import pytest

from tests.support import COIN, FULL, containers_of, wait_for_a_process

FILLER = [f"same {number}\n" for number in range(60)]

# Fails once it has read `arm` and then `fire`, and says how far it got.
TRACE_BENCH = """
n=0; while read -r word _; do
  n=$((n + 1))
  [ "$word" = arm ] && armed=1
  [ "$armed$word" = 1fire ] && echo "FAIL boom after $n lines" && exit 1
done <"$1"; echo PASS
"""


def needed(result):
    return [f"{each['kind']} {each['text']}" for each in result["needed"]]


def as_if_long(record):
    """Mark the run as long: with short runs, a small machine makes no speculative probes."""
    file = record / "record.toml"
    file.write_text(re.sub(r"(?m)^seconds = .*", "seconds = 2.0", file.read_text()))


def shrink(project, record, *options, status=0):
    """One job unless a test asks for more: speculative probes only slow the other tests."""
    return project.repro("shrink", record, "--json", "-j", 1, *options, status=status).json


def spread_edits(project, count, culprit):
    """A committed file, and that many hunks in it, of which one says BUG."""
    project.write("a.v", "".join(FILLER))
    project.commit()
    lines = list(FILLER)
    for number in range(count):
        lines[3 * number] = "BUG\n" if number == culprit else "harmless\n"
    return "".join(lines)


@pytest.fixture
def trace(project):
    project.script("bench", TRACE_BENCH)
    lines = [f"op {number}\n" for number in range(40)]
    lines[10], lines[30] = "arm it\n", "fire it\n"
    project.write("run.trace", "".join(lines))
    project.commit()
    return project


class TestAgainst:
    @pytest.mark.parametrize("culprit", ["hunk", "variable", "plusarg"])
    def test_one_of_22_differences_takes_at_most_10_runs_and_3_to_check(self, project, culprit):
        project.script(
            "t",
            'cat a.v - | grep -q BUG || [ "$V3$*" != "${V3#BUG}${*#+p=BUG}" ] || exit 0; echo FAIL',
        )
        edited = spread_edits(project, 14, 9 if culprit == "hunk" else None)
        passing = project.record("--always", "./t", status=0)
        project.write("a.v", edited)
        variables = [
            f"--env=V{n}={'BUG' if (culprit, n) == ('variable', 3) else 'x'}" for n in range(5)
        ]
        plusargs = ["+p=BUG" if culprit == "plusarg" else "+p=x", "+q", "-DR=1"]
        failing = project.record(*variables, "./t", *plusargs)

        result = shrink(project, failing, "--against", passing, "-j", 1)
        assert needed(result) == [
            {
                "hunk": "source a.v:28  same 27 -> BUG",
                "variable": "setting V3=BUG  unset in the passing run",
                "plusarg": "setting +p=BUG  absent in the passing run",
            }[culprit]
        ]
        assert (result["parts"], result["minimal"]) == (22, True)
        assert result["runs"] - result["check_runs"] <= 10
        assert result["check_runs"] <= 3
        listed = project.repro("diff", "--json", failing, passing, status=1).json["differences"]
        assert len(listed) == 22
        assert result["needed"][0] in listed
        left = project.repro("diff", "--json", passing, result["record"], status=1).json
        assert left["differences"] == result["needed"]
        project.assert_reproduces(result["record"])

    def test_a_revision_is_run_and_two_differences_can_be_needed_together(self, project):
        project.script("t", "grep -q BUG a.v && [ -e new.v ] && echo FAIL; cat $1")
        project.write("a.v", spread_edits(project, 5, 2))
        good = project.git("rev-parse", "HEAD")
        project.commit()
        project.write("new.v", "\0")
        project.write("stimulus.txt", "only here\n")
        result = shrink(project, project.record("./t", "stimulus.txt"), "--against", "HEAD~")
        assert needed(result) == ["source a.v:7  same 6 -> BUG", "source new.v  added"]
        assert project.show(result["record"])["commit"] == good
        patch = project.repro("show", "--patch", result["record"]).out
        assert "+BUG" in patch
        assert "harmless" not in patch

    def test_a_revision_that_fails_is_refused(self, project):
        record = project.record_shell("echo FAIL")
        project.assert_refused(
            "shrink", record, "--against", "HEAD", saying="does not pass at HEAD"
        )

    def test_a_name_that_is_a_branch_and_a_folder_means_the_branch(self, project):
        project.write("docs/a.v", "fine\n")
        good = project.commit()
        project.git("branch", "docs")
        project.write("docs/a.v", "BUG\n")
        project.commit()
        record = project.record_shell("! grep BUG docs/a.v")
        shutil.copytree(record, project / "docs/example")  # even though the folder holds a record
        result = shrink(project, record, "--against", "docs")
        assert needed(result) == ["source docs/a.v:1  fine -> BUG"]
        assert project.show(result["record"])["commit"] == good
        project.assert_refused("shrink", record, "--against", "./docs", saying="record that passed")
        project.assert_refused(
            "shrink", record, "--against", "failures/typo", saying="neither a record nor a revision"
        )

    def test_the_image_is_a_difference(self, project):
        script = "command -v verilator || echo FAIL"
        passing = project.record_shell(script, "--always", "--image", FULL, status=0)
        result = shrink(project, project.record_shell(script, "--env", "A=1"), "--against", passing)
        (line,) = needed(result)
        assert line.startswith("image localhost/repro-full")
        assert "verilator 5.052 -> none" in line

    def test_what_could_not_be_swapped_is_named(self, project):
        project.commit()
        script = f"[ $(git rev-parse HEAD) = {project.commit()} ] || echo FAIL"
        passing = project.record_shell(script, "--always", status=0)
        project.commit()
        done = project.repro("shrink", project.record_shell(script), "--against", passing, status=1)
        assert "still fails with the passing run's files and settings swapped in" in done.out
        assert "could not be swapped:\n  commit" in done.out

    def test_lines_of_stimulus_that_differ_are_swapped_one_by_one(self, trace):
        failing = trace.record("./bench", "run.trace")
        trace.write("run.trace", "".join(f"op {n if n < 28 or n > 33 else 0}\n" for n in range(40)))
        passing = trace.record("--always", "./bench", "run.trace", status=0)
        result = shrink(trace, failing, "--against", passing, "--lines", "run.trace")
        assert [line.rpartition(" -> ")[2] for line in needed(result)] == ["arm it", "fire it"]


class TestAlone:
    def test_hunks_lines_and_settings_go_and_numbers_go_down(self, project):
        script = """
            for a; do case $a in +cycles=*) n=${a#*=} ;; +mode) m=1 ;; esac; done
            grep -q BUG a.v && [ "${n:-0}" -ge 13 ] && [ "$m$NEEDED" = 11 ] && echo FAIL; true
        """
        project.script("t", script)
        edited = spread_edits(project, 4, 1).replace("BUG\nsame 4", "before\nBUG\nafter")
        project.write("a.v", edited)
        project.write("notes.v", "one\ntwo\n")
        options = ("--env", "NEEDED=1", "--env", "IDLE=1", "--env", "SEED=77")
        arguments = ("+cycles=50", "+verbose", "+mode", "-D", "X=4", "+seed=9", "plain")
        result = shrink(project, project.record(*options, "./t", *arguments))
        assert needed(result) == [
            "source a.v:5  same 4 -> BUG",
            "setting NEEDED=1",
            "setting +cycles=13  down from 50",
            "setting +mode",
        ]
        shown = project.show(result["record"])
        assert shown["command"] == ["./t", "+cycles=13", "+mode", "+seed=9", "plain"]
        assert (shown["env"], shown["verified"]) == ({"NEEDED": "1", "SEED": "77"}, True)
        project.git("checkout", ".")
        project.git("apply", f"{result['record']}/local.patch")
        assert project.git("diff", "--numstat") == "1\t1\ta.v"

    def test_a_number_whose_default_makes_the_run_longer_goes_down_instead(self, project):
        record = project.record_shell(
            '[ "$N" = 0 ] || echo "FAIL at cycle ${N:-900}0"', "--env=N=4"
        )
        assert needed(shrink(project, record)) == ["setting N=1  down from 4"]

    @pytest.mark.parametrize("stop", [[], ["--stop", r"after (\d+)"], ["--stop", r"after (\d)"]])
    def test_lines_go_whatever_stop_reports(self, trace, stop):
        result = shrink(trace, trace.record("./bench", "run.trace"), "--lines", "run.trace", *stop)
        assert needed(result) == [
            "stimulus run.trace:11  + arm it",
            "stimulus run.trace:31  + fire it",
        ]
        trace.repro("checkout", result["record"], "tree")
        assert (trace / "tree/run.trace").read_text() == "arm it\nfire it\n"

    def test_no_probe_sees_anothers_files_or_a_stale_build(self, trace):
        """Either would make a probe fail in another way, and then nothing could be dropped."""
        trace.write("a.v", spread_edits(trace, 4, 2))
        trace.write("Makefile", f"# {trace.path.parent.name}\nbuilt: a.v\n\tcp a.v built\n")
        trace.commit()
        trace.edit("a.v", "BUG", "BUG now")
        trace.edit("a.v", "same 50", "idle")
        script = """
            for mark in mark /tmp/mark ~/mark; do [ -e $mark ] && echo FAIL seen; touch $mark; done
            cmp -s a.v built || echo FAIL stale
            grep -q 'BUG now' built && ./bench run.trace; true
        """
        record = trace.record_shell(script, "--build", "make -s")
        as_if_long(record)
        result = shrink(trace, record, "--lines", "run.trace", "-j", 3)
        assert [line.split()[-2:] for line in needed(result)] == [
            ["arm", "it"],
            ["fire", "it"],
            ["BUG", "now"],
        ]

    def test_a_build_that_reads_the_stimulus_gets_it(self, trace):
        record = trace.record("--build", "cp run.trace copy", "./bench", "copy")
        assert len(shrink(trace, record, "--lines", "run.trace")["needed"]) == 2

    def test_another_failure_or_a_build_error_is_not_this_one(self, project):
        script = """
            grep -q BUG a.v || { echo 'FAIL other check'; exit 1; }
            grep -q harmless a.v || { echo 'a.v:1: syntax error'; exit 1; }
            [ "$KNOWN" ] && echo 'FAIL got 3f' || echo 'FAIL got xx'; exit 1
        """
        project.write("a.v", spread_edits(project, 2, 0))
        assert len(shrink(project, project.record_shell(script, KNOWN="1"))["needed"]) == 3

    def test_an_assertion_that_moves_to_another_line_is_still_the_same(self, project):
        bench = 'module t;\nlocalparam N = 1;\ninitial if (N == 2) $fatal(1, "no");\nendmodule\n'
        project.write("t.v", bench)
        project.commit()
        project.write("t.v", "// a\n// b\n" + bench.replace("= 1", "= 2"))
        result = shrink(project, project.record_shell("iverilog t.v && ./a.out"))
        assert needed(result) == ["source t.v:4  localparam N = 1; -> localparam N = 2;"]
        assert "t.v:3" in project.assert_reproduces(result["record"]).out

    def test_good_keeps_the_stimulus_legal(self, trace):
        trace.script(
            "bench",
            'grep -q "^op 7$" "$1" || { echo "FAIL boom after 0 lines"; exit 1; }\n. ./dut',
        )
        trace.write("dut", "echo PASS\n")
        good = trace.commit()
        trace.write("dut", TRACE_BENCH)
        trace.commit()
        record = trace.record("./bench", "run.trace")
        result = shrink(trace, record, "--lines", "run.trace", "--good", good)
        assert (len(result["needed"]), result["control"]) == (3, good)


class TestRefusalsAndLimits:
    def test_a_failure_that_does_not_come_back_is_refused(self, project):
        record = project.record_shell("echo FAIL")
        project.edit(record / "record.toml", '"echo FAIL"', '"true"')
        project.assert_refused("shrink", record, saying="reproduced in 0 of 10 runs")

    def test_a_flaky_failure_is_counted_and_needs_repeats(self, project):
        record = project.record_shell("echo FAIL", "--verify", "--env", "A=1")
        project.edit(record / "record.toml", '"echo FAIL"', f'"if {COIN}; then echo FAIL; fi"')
        project.edit(record / "record.toml", "verified = true", "verified = false")
        refusals = (project.repro("shrink", record, status=None).err for _ in range(8))
        assert any("is flaky: it was reproduced in" in refusal for refusal in refusals)
        assert shrink(project, record, "--repeat", 25)["needed"] == []

    def test_a_missing_pass_line_is_refused_without_match(self, project):
        record = project.record_shell(
            "echo started $A", "--pass", "^done", "--env", "A=on", "--env", "B=1"
        )
        project.assert_refused("shrink", record, saying="a hang or a missing line")
        assert needed(shrink(project, record, "--match", "started on")) == ["setting A=on"]

    def test_max_runs_is_hard_and_the_result_can_be_shrunk_further(self, trace):
        record = trace.record("./bench", "run.trace")
        as_if_long(record)
        result = shrink(trace, record, "--lines", "run.trace", "--max-runs", 5, "-j", 4)
        assert result["runs"] <= 5
        assert result["minimal"] is False
        assert len(shrink(trace, result["record"], "--lines", "run.trace")["needed"]) == 2

    def test_max_time_stops_a_probe_and_that_is_no_result(self, project):
        record = project.record_shell("[ $A ] || sleep 300; echo FAIL", "--env", "A=1")
        project.edit(record / "record.toml", "seconds = 0.", "seconds = 100.")
        result = shrink(project, record, "--max-time", 5)
        assert (needed(result), result["minimal"]) == (["setting A=1"], False)
        assert result["record"] is None

    def test_ctrl_c_keeps_the_best_and_leaves_no_container(self, project, engine):
        """IDLE is dropped before N is lowered, and the probe with N=0 hangs."""
        script = "[ $N ] || exit 0; [ $N = 0 ] && exec sleep 299; echo FAIL"
        record = project.record_shell(script, "--env", "N=5", "--env", "IDLE=1")
        project.edit(record / "record.toml", "seconds = 0.", "seconds = 100.")
        # A test run in the background of a shell would pass on its ignored SIGINT.
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        project.env["REPRO_QUICK"] = "0"  # the probe must be in a container of this engine
        with project.start("shrink", record, "-j", 1, preexec_fn=heed_ctrl_c) as process:
            wait_for_a_process(engine, process, "sleep 299")
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=60)
        assert process.returncode == 130
        assert b"may not be minimal" in out
        assert not containers_of(engine, process)
        assert project.show(f"{record}-shrunk")["env"] == {"N": "5"}
        project.assert_reproduces(f"{record}-shrunk")


def test_diff_of_equal_records_is_no_difference(project):
    first, second = project.record("false"), project.record("false")
    assert "No differences" in project.repro("diff", first, second).out


def test_diff_needs_no_engine_and_shows_where_the_logs_differ(project):
    first = project.record_shell("echo same; echo FAIL $A", A="1")
    project.commit()
    second = project.record_shell("echo same; echo FAIL $A", A="2")
    said = project.repro("diff", first, second, status=1, REPRO_ENGINE="unix:///absent").out
    assert "  commit " in said
    assert "A=2  A=1 in the first run" in said
    assert "first differ at line 2" in said
