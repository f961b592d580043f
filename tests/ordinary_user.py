"""Running commands as a user who is not root, and so has no access to the usual Docker."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from repro import machine
from tests.support import REPRO, ROOT, require

_PROGRAMS = ("git", "apptainer", "runc")
_NOT_PASSED_ON = ("REPRO_HOME", "REPRO_ENGINE", "REPRO_STORE", "DOCKER_", "PYTEST_", "XDG_")


class OrdinaryUser:
    """`nobody` if the tests run as root, and else whoever runs them."""

    def __init__(self, home):
        self.home = home
        programs = [
            Path(REPRO).parent,
            *(Path(_which(name)).parent for name in _PROGRAMS),
            "/usr/bin",
            "/bin",
        ]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_PASSED_ON)}
        self.env |= {"HOME": str(home), "TMPDIR": str(home), "PATH": ":".join(map(str, programs))}
        self.env["GIT_CONFIG_GLOBAL"] = str(ROOT / "tests/gitconfig")
        self.own(home)

    def own(self, path):
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody:", path], check=True)
        return path

    def start(self, *command, cwd=None, **env):
        return subprocess.Popen(
            [*_as_nobody(self.home / ".mounts"), *map(str, command)],
            cwd=cwd or self.home,
            env=self.env | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *command, status=0, **options):
        """All that it printed."""
        with self.start(*command, **options) as process:
            said = process.communicate()[0]
        assert process.returncode == status, said
        return said


@contextmanager
def ordinary_user():
    require(all(map(_which, _PROGRAMS)), ", ".join(_PROGRAMS))
    home = Path(tempfile.mkdtemp(prefix="repro-user-", dir="/tmp"))
    try:
        yield OrdinaryUser(home)
    finally:
        machine.remove_folder(home)


def _which(name):
    return shutil.which(name, path=f"{Path(REPRO).parent}:{os.environ['PATH']}:/usr/sbin")


def _as_nobody(spare):
    """Python or the checkout may be in root's home. A private mount shows just those of it."""
    if os.geteuid():
        return []
    needed = sorted({Path(each).resolve() for each in (ROOT, sys.prefix, sys.base_prefix)})
    hidden = [(path, closed) for path in needed if (closed := _closed_parent(path))]
    steps = [["mount", "--mkdir", "-t", "tmpfs", "tmpfs", spare]]
    for number, (path, _) in enumerate(hidden):
        steps.append(["mount", "--mkdir", "--bind", path, spare / str(number)])
    steps += [["mount", "-t", "tmpfs", "tmpfs", top] for top in {top for _, top in hidden}]
    for number, (path, _) in enumerate(hidden):
        steps.append(["mount", "--mkdir", "--bind", spare / str(number), path])
    nobody = pwd.getpwnam("nobody")
    ids = f"--reuid={nobody.pw_uid} --regid={nobody.pw_gid} --clear-groups"
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec setpriv {ids} "$@"', "sh"]


def _closed_parent(path):
    return next((each for each in reversed(path.parents) if not each.stat().st_mode & 1), None)
