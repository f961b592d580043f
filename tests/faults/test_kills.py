"""`repro` is killed at any moment of its work."""

import os
import re
import signal
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from docker.errors import APIError

from repro import machine
from tests.faults.aftermath import containers_left, partial_files, rounds, whole_records
from tests.support import wait_until

BENCH = 'head -c 3000000 /dev/urandom >out.log; grep -q fire "$1" && echo FAIL boom'
# The arguments, and the status of a run that is left alone.
COMMANDS = {
    "record": (("record", "./bench", "run.trace"), 1),
    "pack": (("pack", "{record}", "-o", "bug.zip"), 0),
    "shrink": (("shrink", "{record}", "--lines", "run.trace"), 0),
    "sweep": (("sweep", "--seeds", "1..3", "--", "./bench", "run.trace", "{{seed}}"), 1),
}


def has_started(process):
    """Until then, a signal meets the interpreter and not `repro`."""
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(caught[1], 16) >> (signal.SIGTERM - 1) & 1


def kill_after(seconds, stop, project, arguments):
    with project.start(*arguments, start_new_session=True) as process:
        wait_until(lambda: process.poll() is not None or has_started(process), "its start")
        time.sleep(seconds)
        if process.returncode is None:
            # A terminal interrupts the whole group, git included.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        _, said = process.communicate(timeout=120)
    return process, said.decode()


def none_runs(engine, process):
    return all(each["State"] != "running" for each in containers_left(engine, process))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_any_moment_harms_nothing(project, engine, command):
    project.script("bench", BENCH)
    project.write("run.trace", "idle\nfire\n")
    project.commit()
    words, usual_status = COMMANDS[command]
    record = command in ("pack", "shrink") and project.record("./bench", "run.trace")
    arguments = [word.format(record=record) for word in words]
    repository, pack = project.state(), project / "bug.zip"
    started = time.monotonic()
    project.repro(*arguments, status=usual_status)
    usual_seconds = time.monotonic() - started
    kept = whole_records(project / "failures")

    for draw in rounds(command):
        for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
            process, said = kill_after(draw.uniform(0, usual_seconds), stop, project, arguments)
            wait_until(lambda: none_runs(engine, process), "its containers to stop")  # noqa: B023
            stopped = containers_left(engine, process)
            for container in stopped:
                with suppress(APIError):  # it was killed while it waited for this very removal
                    engine.api.remove_container(container, v=True, force=True)
            if stop == signal.SIGKILL:
                assert process.returncode in (usual_status, -stop), said
            else:
                assert process.returncode in (usual_status, 128 + stop), said
                assert not stopped
                assert not [file for file in partial_files(project.path) if is_of(process, file)]
            assert "this is a bug" not in said

            now = whole_records(project / "failures")
            assert now.items() >= kept.items()
            assert set(now.values()) == {"FAIL boom"}
            kept = now
            if pack.exists():
                assert zipfile.ZipFile(pack).testzip() is None
            assert {f: s for f, s in project.state().items() if f != pack} == repository


def is_of(process, file):
    return file.name.startswith(f".partial-{process.pid}@")


def test_a_later_run_removes_what_a_killed_one_left_and_nothing_else(project):
    with project.start("--version") as ended:
        ended.communicate()
    host = machine.owner().partition("@")[2]
    project.record("false")
    owners = (f"{ended.pid}@{host}", machine.owner(), f"{ended.pid}@another-host")
    abandoned, *in_use = (project / f"failures/.partial-{owner}+1" for owner in owners)
    scratch = machine.cache_folder("scratch") / abandoned.name
    for folder in (abandoned, scratch, *in_use):
        (folder / "artifacts").mkdir(parents=True)
    project.record("false")
    assert set(partial_files(project.path)) == set(in_use)
    assert not scratch.exists()
