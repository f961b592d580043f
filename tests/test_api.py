"""`import repro` is enough, and its functions act as the commands do."""

import subprocess
import sys
import threading

import pytest

import repro
from tests.support import ROOT

SAMPLE = ROOT / "tests/records/format-1/record"
FAILS = ["sh", "-c", "echo 1 > made.txt; echo FAIL: head is wrong"]


@pytest.fixture
def session(project):
    with repro.Session(cwd=project.path) as opened:
        yield opened


def test_importing_the_package_imports_none_of_its_parts():
    script = "import sys, repro; print([m for m in sys.modules if m.startswith('repro.')])"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[]\n"


def test_each_export_is_the_documented_function_itself():
    from repro.workflows.record import record
    from repro.workflows.session import Session
    from repro.workflows.test import run_tests

    assert (repro.record, repro.Session, repro.test) == (record, Session, run_tests)
    assert all(getattr(repro, name).__doc__ for name in repro.__all__ if name.islower())
    assert not hasattr(repro, "recrod")


def test_a_record_is_taken_as_a_string_a_path_or_a_value():
    with repro.Session() as session:
        shown = repro.show(session, str(SAMPLE))
        for given in (str(SAMPLE), SAMPLE, shown, repro.open_record(session, SAMPLE)):
            assert repro.triage(session, given).verdict == shown.outcome.verdict
            assert repro.group(session, given).failures == 1
            assert repro.diff(session, given, SAMPLE).differences == ()


def test_the_files_of_a_record_in_a_pack_outlive_the_session(tmp_path):
    with repro.Session() as session:
        repro.pack(session, SAMPLE, tmp_path / "bug.zip", with_image=False)
        shown = repro.show(session, tmp_path / "bug.zip")
    assert shown.outcome.log.read_bytes() == (SAMPLE / "run.log").read_bytes()
    with repro.Session() as session:
        repro.checkout(session, shown, tmp_path / "tree")
    assert any((tmp_path / "tree").iterdir())


def test_settings_add_to_those_of_repro_toml(tmp_path):
    (tmp_path / "repro.toml").write_text('fail = "TRAP"\ntimeout = 5\n[limits]\nfiles = 7\n')
    with repro.Session(cwd=tmp_path) as session:
        config = session.settings(repro.Config(fail=("OOPS",)), timeout=9, memory="1GB", env="A=1")
        assert (config.fail, config.timeout, config.env) == (("TRAP", "OOPS"), 9, ("A=1",))
        assert (config.memory, session.limits.files) == (10**9, 7)
        assert session.settings(session.config) == session.config
        with pytest.raises(repro.ReproError, match="Did you mean 'timeout'"):
            session.settings(timeuot=9)
        with pytest.raises(repro.ReproError, match="Session"):
            session.settings(repro.Config(limits=repro.Limits(files=8)))


def test_a_command_given_as_one_string_is_refused(tmp_path):
    with repro.Session(cwd=tmp_path) as session, pytest.raises(repro.ReproError, match="list"):
        repro.record(session, "make test")


def test_record_loads_repro_toml_under_any_config(project, session):
    project.edit("repro.toml", "\n", '\nfail = "^TRAP"\n')
    for config in (None, repro.Config(), repro.Config(timeout=60)):
        made = repro.record(session, ["echo", "TRAP"], config).record
        assert (made.outcome.verdict, made.recipe.image.name) == ("fail", "localhost/repro-icarus")


def test_a_secret_of_the_config_is_passed_and_masked(session, monkeypatch):
    monkeypatch.setenv("SITE_CODE", "made-up-7731")
    command = ["sh", "-c", "echo FAIL: $SITE_CODE"]
    made = repro.record(session, command, repro.Config(secret=("SITE_CODE",))).record
    assert made.outcome.signature == "FAIL: [secret SITE_CODE]"


def test_the_files_of_results_outlive_the_session(project):
    with repro.Session(cwd=project.path) as session:
        failed = repro.record(session, FAILS).record
        passed = repro.record(session, ["sh", "-c", "echo 1 > made.txt; echo PASS"]).record
        replayed = repro.replay(session, failed).attempts[0].outcome
    assert failed.outcome.log == failed.path / "run.log"
    for outcome in (failed.outcome, passed.outcome, replayed):
        assert outcome.log.read_text().startswith(outcome.verdict.upper())
        assert outcome.artifacts["made.txt"].read_text() == "1\n"
    with repro.Session(cwd=project.path) as session:
        assert repro.replay(session, passed).reproduced


def test_no_call_leaves_a_thread_or_changes_the_sessions_limits(project, session):
    project.write("tb.v", 'module tb; reg a = 0; initial #1 $display("FAIL: a"); endmodule\n')
    made = repro.record(session, ["sh", "-c", "iverilog tb.v && vvp -n a.out"]).record
    threads, limits = threading.active_count(), session.limits
    assert repro.replay(session, made).reproduced
    assert repro.replay(session, made, waves="bug.vcd").waves == project / "bug.vcd"
    assert repro.sweep(session, ["echo", "PASS", "{seed}"], range(3)).planned == 3
    assert (threading.active_count(), session.limits) == (threads, limits)


def test_a_record_goes_from_call_to_call(project, session):
    project.write("steps.txt", "a\nbad\nc\n")
    project.commit()
    command = ["sh", "-c", "grep -q bad steps.txt && echo FAIL: bad step || echo PASS"]
    made = repro.record(session, command).record
    small = repro.shrink(session, made, lines=["steps.txt"], max_runs=100).record
    assert repro.replay(session, small).reproduced
    kept = repro.keep(session, small, "regress")
    assert kept.stimulus == {"steps.txt": b"bad\n"}
    assert not repro.test(session, "regress", design=["*.toml"]).passed
