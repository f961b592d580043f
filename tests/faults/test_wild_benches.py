"""Benches that use up processes, memory, disk or the log."""

import os

import pytest
from msgspec.structs import replace

from repro.engine.daemonless import bubblewrap
from repro.engine.daemonless import containers as daemonless
from repro.engine.docker_api import containers
from repro.errors import EngineError, ReplayError
from repro.model import Verdict
from repro.records.stored import OpenedRecord
from repro.runner import sandbox
from repro.session import Session
from repro.workflows.record import record
from repro.workflows.replay import replay
from repro.workflows.show import open_record
from tests.support import ICARUS, containers_of


class ThisProcess:
    pid = os.getpid()


@pytest.fixture
def run(project, engine):
    """Records a script in this process, where a test can lower the sandbox's limits."""

    def run(script, **options):
        with Session(cwd=project.path) as session:
            return record(session, ("bash", "-c", script), **options).record

    before = containers_of(engine, ThisProcess)
    yield run
    assert len(containers_of(engine, ThisProcess)) <= len(before)


@pytest.fixture
def few_processes(run, monkeypatch):
    """Checks the limit with a bench that stops by itself: without it, the next would not."""
    for module in (containers, daemonless, bubblewrap):
        monkeypatch.setattr(module, "MAX_PROCESSES", 32)
    counting = "while (@all < 99 && defined($p = fork)) { $p or sleep(9), exit; push @all, $p }"
    made = run(f"exec perl -e '{counting} print 0+@all; kill 9, @all; exit 1'")
    assert 20 < int(made.outcome.log.read_text().split()[0]) < 32


@pytest.mark.every_engine
@pytest.mark.parametrize(
    ("script", "timeout", "verdict"),
    [
        ("fork while 1", 0.5, Verdict.TIMEOUT),
        ("$me = $$; 1 while defined fork; $$ == $me and exit 1; fork while 1", None, Verdict.FAIL),
    ],
    ids=["until the timeout", "and leaves them behind"],
)
def test_a_bench_that_forks_forever_is_stopped(run, few_processes, script, timeout, verdict):
    assert run(f"exec perl -e '{script}'", timeout=timeout).outcome.verdict is verdict


def test_a_bench_that_fills_dev_shm_runs_out_of_memory(run):
    made = run("cat /dev/zero >/dev/shm/heap", memory=20 * 10**6)
    assert made.outcome.verdict is Verdict.OUT_OF_MEMORY


@pytest.mark.every_engine
def test_a_bench_that_cannot_be_stopped_is_removed_and_has_no_verdict(run, monkeypatch):
    monkeypatch.setattr(sandbox, "_SECONDS_TO_FLUSH", 0.01)
    with pytest.raises(EngineError, match="could not be stopped"):
        run("kill -KILL -1; sleep 300", timeout=1)


@pytest.mark.every_engine
def test_a_replay_that_runs_out_of_disk_is_an_error_and_not_a_difference(run):
    made = run("echo FAIL")
    with Session() as session:
        opened = open_record(session, made.path)
        full = ("sh", "-c", "seq 9 >/dev/full")
        recipe = replace(opened.record.recipe, command=full)
        with pytest.raises(ReplayError, match="ran out of disk"):
            replay(session, OpenedRecord(replace(opened.record, recipe=recipe)))


@pytest.mark.every_engine
def test_a_bench_that_never_stops_printing_is_stopped_at_the_logs_limit(project):
    project.write("repro.toml", f'image = "{ICARUS}"\n[limits]\nlog = "2MB"')
    flooded = project.record_shell("yes again", status=124)
    assert (flooded / "run.log").stat().st_size == 2 * 10**6
    assert "limit" in project.show(flooded)["signature"]
    project.write("repro.toml", "")
    project.assert_reproduces(flooded, "--output", "again")
    assert (project / "again/run.log").stat().st_size == 2 * 10**6


def test_a_log_over_this_machines_limit_is_an_error_and_not_a_difference(project):
    long = project.record_shell("seq 100000; echo FAIL")
    project.write("repro.toml", '[limits]\nlog = "1KB"')
    project.assert_refused("replay", long, saying="`log` under [limits]")
