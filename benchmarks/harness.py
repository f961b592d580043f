"""What every benchmark shares. Each is a module with `measure(scratch) -> Iterable[Row]`."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parents[1]
REPRO = str(Path(sys.executable).with_name("repro"))
FULL = "localhost/repro-full"


class Row(NamedTuple):
    what: str
    ours: float
    against: str
    theirs: float
    at_most: float | None = None  # the target for ours / theirs
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def run(*command: object, cwd: Path | None = None, status: int = 0, **env: str) -> str:
    """Run a command that must end with that status, as a wrong result is not worth timing."""
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=cwd, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode != status:
        said = (done.stdout + done.stderr)[-2000:].decode(errors="replace")
        raise RuntimeError(f"{words} exited {done.returncode}, not {status}:\n{said}")
    return done.stdout.decode(errors="replace")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(*works: Callable[[], object], rounds: int = 7) -> Sequence[float]:
    """The median time of each, taken in turns so that a busy moment hits all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_megabytes(*command: object, cwd: Path | None = None) -> float:
    measuring = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run(sys.executable, "-c", measuring, *command, cwd=cwd)) * 1024 / 10**6


def record(project: Path, *arguments: object, status: int = 1) -> Path:
    """Record a run that is kept, and return the record's folder."""
    said = run(REPRO, "record", "--json", *arguments, cwd=project, status=status)
    return Path(json.loads(said)["record"])


def docker_run(project: Path, *command: object, image: str = FULL) -> list[object]:
    """What a person would type to run a command of the project in the image."""
    sealed = ("--rm", "--network", "none", "--volume", f"{project}:/src", "--workdir", "/src")
    return ["docker", "run", *sealed, image, *command]


def fill(project: Path, files: int) -> None:
    """Add and commit that many sources of about 5 KB."""
    draw = random.Random(files)
    lines = [
        f"  assign w{n} = a{draw.randrange(999)} ^ 32'h{draw.getrandbits(32):08x};\n"
        for n in range(50_000)
    ]
    for number in range(files):
        file = project / f"ip/{number // 400}/{number // 20 % 20}/m{number}.sv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(draw.choices(lines, k=draw.randrange(20, 260))))
    commit_all(project)


def commit_all(folder: Path, message: str = "Commit") -> None:
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    who = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    run("git", *who, "commit", "-qm", message, "--allow-empty", cwd=folder)


def example(folder: Path, *bugs: str) -> Path:
    """A repository of the example design, with those bugs committed."""
    for name in ("rtl", "tb"):
        shutil.copytree(PROJECT / name, folder / name)
    shutil.copy(PROJECT / ".gitignore", folder)
    run("git", "init", "-q", cwd=folder)
    for bug in bugs:
        run("git", "apply", f"tb/bugs/{bug}.patch", cwd=folder)
    commit_all(folder)
    return folder
