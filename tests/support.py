"""A scratch project, and `repro` run in it as a user runs it."""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest

ROOT = Path(__file__).parents[1]
REPRO = str(Path(sys.executable).with_name("repro"))
ICARUS = "localhost/repro-icarus"
FULL = "localhost/repro-full"
# For a shell. The kernel's UUIDs are not recorded, so these differ even in a replay.
UNRECORDED = "$((0x$(cut -c1-7 /proc/sys/kernel/random/uuid)))"
COIN = f"[ $(({UNRECORDED} % 2)) = 0 ]"


@dataclass
class Done:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.raw)

    @property
    def last_line(self):
        return self.out.splitlines()[-1]


class Project:
    def __init__(self, path, **env):
        self.path = path
        self.env = env
        path.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.path / name

    def under(self, name):
        return Project(self.path / name, **self.env)

    def beside(self, name, **env):
        return Project(self.path.with_name(name), **(self.env | env))

    def write(self, name, content, mode=None):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            file.chmod(mode)
        return file

    def script(self, name, body):
        return self.write(name, f"#!/bin/sh\n{body}\n", 0o755)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def git(self, *arguments, check=True):
        words = ["git", *map(str, arguments)]
        done = subprocess.run(words, cwd=self.path, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def commit(self, message="Change"):
        if not (self.path / ".git").exists():
            self.git("init", "-q")
        self.git("add", "--all")
        self.git("commit", "-qm", message, "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def break_with(self, *bugs):
        for bug in bugs:
            self.git("apply", f"tb/bugs/{bug}.patch")

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [REPRO, *map(str, arguments)],
            cwd=self.path,
            env=os.environ | {"PWD": str(self.path)} | self.env | (env or {}),
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | options,
        )

    def repro(self, *arguments, status=0, stdin=b"", **env):
        with self.start(*arguments, env=env) as process:
            try:
                out, err = process.communicate(stdin, timeout=400)
            finally:
                process.kill()
        done = Done(process.returncode, out, err.decode(errors="replace"))
        assert status in (None, done.status), f"exit {done.status}\n{done.out}\n{done.err}"
        assert "this is a bug in repro" not in done.err, done.err
        assert "nanobind: leaked" not in done.err  # as pyslang says if the exit skips its objects
        return done

    def record(self, *arguments, status=1, **env):
        """Record a run that is kept, and return the record's folder."""
        return Path(self.repro("record", "--json", *arguments, status=status, **env).json["record"])

    def record_shell(self, script, *options, status=1, **env):
        return self.record(*options, "--", "sh", "-c", script, status=status, **env)

    def run_shell(self, script, *options, status=0, **env):
        return self.repro("record", *options, "--", "sh", "-c", script, status=status, **env)

    def show(self, record):
        return self.repro("show", "--json", record).json

    def assert_reproduces(self, record, *options, **env):
        done = self.repro("replay", record, *options, **env)
        assert done.last_line == "REPRODUCED"
        return done

    def assert_refused(self, *arguments, saying, status=2, **env):
        done = self.repro(*arguments, status=status, **env)
        assert saying in done.err
        assert "REPRODUCED" not in done.out
        assert "DIFFERENT" not in done.out
        return done

    def records(self):
        return sorted(file.parent for file in self.path.glob("failures/[!.]*/record.toml"))

    def state(self):
        """Every file but the records, those of .git included."""
        return {
            file: (file.stat().st_mtime_ns, hashlib.sha256(file.read_bytes()).digest())
            for file in self.path.rglob("*")
            if file.is_file() and "failures" not in file.parts
        }


def processes_of(command):
    """The folders in /proc of those that run just this command."""
    return [
        each
        for each, text in _of_each_process("cmdline")
        if text.split("\0")[:-1] == command.split()
    ]


def _of_each_process(name):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield folder, (folder / name).read_text(errors="replace")


def containers_of(engine, process):
    """With no daemon, only the running ones: their folders count among the partial files."""
    if not engine.has_daemon:
        mounts = (text for _, text in _of_each_process("mountinfo"))
        owned = rf"/\.partial-{process.pid}@[^/]+(?=/shm /dev/shm )"
        return [{"State": "running"} for _ in set(re.findall(owned, "".join(mounts)))]
    listed = engine.api.containers(all=True, filters={"label": "repro.owner"})
    # Docker 20.10 can go on listing a container that it has removed.
    listed = [each for each in listed if each["State"] != "removing"]
    return [each for each in listed if each["Labels"]["repro.owner"].startswith(f"{process.pid}@")]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return result


def require(condition, what):
    """A machine that cannot have it leaves the test out and says so. CI leaves out none."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"left out, as it needs {what}")


def wait_for_a_process(engine, process, command):
    """Until a container of that repro process runs the command."""

    def runs_it(container):
        if not engine.has_daemon:
            return processes_of(command)
        with suppress(docker.errors.APIError):
            return any(row[-1] == command for row in engine.api.top(container)["Processes"] or ())

    wait_until(lambda: any(map(runs_it, containers_of(engine, process))), command)
