"""`repro` is interrupted or killed: in each phase of its work, and at random moments."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from docker.errors import APIError

from repro import machine
from tests import private_engines
from tests.faults.aftermath import partial_files, rounds, whole_records
from tests.support import ICARUS, containers_of, wait_for_a_process, wait_until

PAUSING = Path(__file__).with_name("pausing.py")
STOPS = (signal.SIGINT, signal.SIGTERM)
BENCH = 'head -c 3000000 /dev/urandom >out.log; grep -q fire "$1" && echo FAIL boom'
# The arguments, and the status of a run that is left alone.
COMMANDS = {
    "record": (("record", "./bench", "run.trace"), 1),
    "pack": (("pack", "{record}", "--no-image", "-o", "bug.zip"), 0),
    "shrink": (("shrink", "{record}", "--lines", "run.trace"), 0),
    "sweep": (("sweep", "--seeds", "1..3", "--", "./bench", "run.trace", "{{seed}}"), 1),
}


class Phase(NamedTuple):
    command: str
    pause: tuple[str, str, str]  # see pausing.py
    containers: set[str]  # the states that its containers must be in meanwhile
    partial_file: bool = False  # whether one must be in the project meanwhile
    new_records: tuple[int, ...] = (0,)  # how many there may be afterwards


DOCKER = "docker:APIClient"
PHASES = {
    "taking the snapshot": Phase("record", ("after", "zstandard", "ZstdCompressor"), {"none"}),
    "creating the container": Phase(
        "record", ("after", DOCKER, "create_container_from_config"), {"created"}
    ),
    "starting the container": Phase("record", ("after", DOCKER, "start"), {"running"}),
    "copying out the artifacts": Phase(
        "record", ("before", "repro.runner.sandbox:Sandbox", "get_files"), {"running"}
    ),
    # That is done on a thread, while the record is stored.
    "removing the container": Phase(
        "record", ("before", DOCKER, "remove_container"), {"running", "exited"}, new_records=(0, 1)
    ),
    "writing the record": Phase(
        "record", ("before", "tomli_w", "dumps"), {"running", "exited", "none"}, partial_file=True
    ),
    "writing the pack": Phase("pack", ("before", "zipfile:ZipFile", "_write_end_record"), {"none"}),
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """No other test's `repro` may remove what one of these leaves behind."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def project(project, home):
    project.env["REPRO_HOME"] = str(home)
    project.write("repro.toml", f'image = "{ICARUS}"\n[limits]\nimage = 0')
    project.script("bench", BENCH)
    project.write("run.trace", "idle\nfire\n")
    project.commit()
    return project


def arguments_of(command, record):
    return [word.format(record=record) for word in COMMANDS[command][0]]


@contextmanager
def paused(project, pause, arguments):
    """A `repro` that has reached the pause, and a function that lets it run to its end."""
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    with (
        ours,
        ours.makefile() as reports,
        subprocess.Popen(
            [sys.executable, PAUSING, str(theirs.fileno()), *pause, *map(str, arguments)],
            cwd=project.path,
            env=os.environ | project.env,
            pass_fds=[theirs.fileno()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        theirs.close()

        def resume(meanwhile=lambda: None):
            with suppress(OSError):  # a signal may have ended the pause
                ours.sendall(b".")
            meanwhile()
            errors = process.communicate(timeout=120)[1].decode()
            assert "Traceback" not in errors, errors
            assert errors.endswith("threads: []\n"), errors
            return process.returncode

        try:
            assert reports.readline() == "paused\n", "it never reached that phase"
            yield process, resume
        finally:
            process.kill()


def files_of(process, folder):
    """Its scratch folder and partial files."""
    return [file for file in partial_files(folder) if f"-{process.pid}@" in file.name]


def assert_left_nothing(engine, process, project, home):
    assert not containers_of(engine, process)
    assert not files_of(process, project.path) + files_of(process, home)


@pytest.mark.parametrize("phase", PHASES.values(), ids=PHASES)
def test_an_interrupt_in_each_phase_leaves_nothing_behind(project, engine, home, phase):
    arguments = arguments_of(phase.command, project.record("./bench", "run.trace"))
    for stop in STOPS:
        project.write("run.trace", f"fire {stop}\n")  # so that no snapshot is reused
        before = len(project.records())
        with paused(project, phase.pause, arguments) as (process, resume):
            states = {each["State"] for each in containers_of(engine, process)} or {"none"}
            assert states <= phase.containers
            assert files_of(process, home)
            assert files_of(process, project.path) or not phase.partial_file
            process.send_signal(stop)
            assert resume() == 128 + stop
        assert_left_nothing(engine, process, project, home)
        assert len(whole_records(project / "failures")) - before in phase.new_records
        assert not (project / "bug.zip").exists()


def test_an_interrupt_waits_for_the_engine_to_create_the_container(project, engine, home):
    """If it did not, the removal could come first, and the container would stay for good."""
    arguments = arguments_of("record", project.record("./bench", "run.trace"))
    pause = ("before", DOCKER, "create_container_from_config")
    with paused(project, pause, arguments) as (process, resume):
        process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        assert resume() == 130
    assert_left_nothing(engine, process, project, home)


@pytest.mark.every_engine
@pytest.mark.parametrize("stop", STOPS, ids=lambda stop: stop.name)
@pytest.mark.parametrize(
    ("command", "sleeps_if", "records"),
    [("record", "true", 0), ("sweep", '[ "$2" = 2 ]', 1), ("shrink", '! grep -q idle "$1"', 0)],
    ids=["record", "sweep", "shrink"],
)
def test_an_interrupt_during_a_run_stops_it_and_keeps_the_results_so_far(
    project, engine, home, stop, command, sleeps_if, records
):
    """Seed 1 of the sweep has failed by then, and the shrink has dropped nothing yet."""
    project.script("bench", f"{sleeps_if} && sleep 300; {BENCH}")
    project.commit()
    record = project.record("./bench", "run.trace") if command == "shrink" else None
    arguments = arguments_of(command, record)
    if command != "record":
        arguments[1:1] = ["--jobs", "1"]
    before = len(project.records())
    with paused(project, ("before", "signal", "signal"), arguments) as (process, resume):

        def interrupt_the_run():
            wait_for_a_process(engine, process, "sleep 300")
            if command == "sweep":
                wait_until(project.records, "the record of seed 1")
            process.send_signal(stop)

        assert resume(interrupt_the_run) == 128 + stop
    assert_left_nothing(engine, process, project, home)
    assert list(whole_records(project / "failures").values()) == ["FAIL boom"] * (before + records)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_thread_outlives_a_command_that_is_left_alone(project, engine, home, command):
    arguments = arguments_of(command, project.record("./bench", "run.trace"))
    with paused(project, ("before", "signal", "signal"), arguments) as (process, resume):
        assert resume() == COMMANDS[command][1]
    assert_left_nothing(engine, process, project, home)


def test_an_interrupt_while_python_shuts_down_leaves_the_verdict(project):
    pause = ("before", "threading", "_shutdown")
    with paused(project, pause, arguments_of("record", None)) as (process, resume):
        assert project.records()
        process.send_signal(signal.SIGTERM)
        assert resume() == 1


@pytest.fixture(scope="module")
def own_docker():
    """Where `repro clean` can remove nothing of anyone else's."""
    with private_engines.docker() as started:
        started.copy_in(ICARUS)
        yield started


@pytest.mark.xdist_group("private engines")
@pytest.mark.parametrize(
    "name", ["creating the container", "copying out the artifacts", "writing the record"]
)
def test_what_kill_9_leaves_is_stopped_and_later_removed(project, own_docker, home, name):
    def containers(*states):
        return own_docker.run("ps", "-aq", *(f"-fstatus={state}" for state in states)).split()

    project.env |= own_docker.env
    phase, first = PHASES[name], project.record("./bench", "run.trace")
    with paused(project, phase.pause, arguments_of("record", first)) as (process, _):
        if phase.partial_file:
            wait_until(lambda: not containers(), "the removal of its container")
        process.kill()
        assert process.wait() == -signal.SIGKILL
    wait_until(lambda: not containers("running"), "its container to stop")
    assert list(whole_records(project / "failures")) == [first]
    assert files_of(process, home)
    assert bool(files_of(process, project.path)) == phase.partial_file

    project.repro("record", "true")
    assert not files_of(process, project.path) + files_of(process, home)
    assert project.repro("clean", "--json").json["containers"] == (0 if phase.partial_file else 1)
    assert not containers("created", "running", "exited")


def has_started(process):
    """Until then, `repro` has not installed its signal handlers."""
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(caught[1], 16) >> (signal.SIGTERM - 1) & 1


def kill_after(seconds, stop, project, arguments):
    with project.start(*arguments, start_new_session=True) as process:
        wait_until(lambda: process.poll() is not None or has_started(process), "its start")
        time.sleep(seconds)
        if process.returncode is None:
            # A terminal interrupts the whole group, git included.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        _, errors = process.communicate(timeout=120)
    return process, errors.decode()


def none_runs(engine, process):
    return all(each["State"] != "running" for each in containers_of(engine, process))


@pytest.mark.every_engine
@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_a_random_moment_harms_nothing(project, engine, home, command):
    usual_status = COMMANDS[command][1]
    record = command in ("pack", "shrink") and project.record("./bench", "run.trace")
    arguments = arguments_of(command, record)
    repository, pack = project.state(), project / "bug.zip"
    started = time.monotonic()
    project.repro(*arguments, status=usual_status)
    usual_seconds = time.monotonic() - started
    kept = whole_records(project / "failures")

    for draw in rounds(command):
        for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
            process, errors = kill_after(draw.uniform(0, usual_seconds), stop, project, arguments)
            wait_until(lambda: none_runs(engine, process), "its containers to stop")  # noqa: B023
            stopped = containers_of(engine, process)
            if not engine.has_daemon:  # one that was starting at the kill ends a moment later
                wait_until(lambda: none_runs(engine, process), "that one to stop")  # noqa: B023
            for container in stopped if engine.has_daemon else ():
                with suppress(APIError):  # it was killed while it waited for this very removal
                    engine.api.remove_container(container, v=True, force=True)
            if stop == signal.SIGKILL:
                assert process.returncode in (usual_status, -stop), errors
            else:
                assert process.returncode in (usual_status, 128 + stop), errors
                assert not stopped
                assert not files_of(process, project.path) + files_of(process, home)
            assert "this is a bug" not in errors

            now = whole_records(project / "failures")
            assert now.items() >= kept.items()
            assert set(now.values()) == {"FAIL boom"}
            kept = now
            if pack.exists():
                assert zipfile.ZipFile(pack).testzip() is None
            assert {f: s for f, s in project.state().items() if f != pack} == repository


def test_a_later_run_removes_what_a_killed_one_left_and_nothing_else(project, home):
    with project.start("--version") as ended:
        ended.communicate()
    host = machine.owner().partition("@")[2]
    project.record("false")
    owners = (f"{ended.pid}@{host}", machine.owner(), f"{ended.pid}@another-host")
    abandoned, *in_use = (project / f"failures/.partial-{owner}+1" for owner in owners)
    scratch = home / "scratch" / abandoned.name
    for folder in (abandoned, scratch, *in_use):
        (folder / "artifacts").mkdir(parents=True)
    project.record("false")
    assert set(partial_files(project.path)) == set(in_use)
    assert not scratch.exists()
