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

_PASSED_ON = ("CI", "REPRO_FAULT_ROUNDS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_INDEX_URL")
_PASSED_ON += ("CONDA_CHANNEL_ALIAS", "http_proxy", "https_proxy", "no_proxy")


class OrdinaryUser:
    """`nobody` if the tests run as root, and else whoever runs them."""

    def __init__(self, home):
        self.home = home
        programs = [Path(REPRO).parent, Path(shutil.which("git")).parent, "/usr/bin", "/bin"]
        self.env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        self.env |= {"HOME": str(home), "TMPDIR": str(home), "PATH": ":".join(map(str, programs))}
        self.env["GIT_CONFIG_GLOBAL"] = str(ROOT / "tests/gitconfig")
        self.own(home)

    def own(self, path):
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody:", path], check=True)
        return path

    def start(self, *command, cwd=None, **env):
        return subprocess.Popen(
            [*_as_nobody(), *map(str, command)],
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
    require(
        shutil.which("apptainer", path=Path(REPRO).parent) or shutil.which("apptainer"), "Apptainer"
    )
    home = Path(tempfile.mkdtemp(prefix="repro-user-"))
    try:
        yield OrdinaryUser(home)
    finally:
        machine.remove_folder(home)


def _as_nobody():
    """Python or the checkout may be in root's home. A private mount shows just those of it."""
    if os.geteuid():
        return []
    needed = sorted({Path(each).resolve() for each in (ROOT, sys.prefix, sys.base_prefix)})
    hidden = [(path, closed) for path in needed if (closed := _closed_parent(path))]
    steps = [["mount", "-t", "tmpfs", "tmpfs", "/mnt"]]
    for number, (path, _) in enumerate(hidden):
        steps.append(["mount", "--mkdir", "--bind", path, f"/mnt/{number}"])
    steps += [["mount", "-t", "tmpfs", "tmpfs", top] for top in {top for _, top in hidden}]
    for number, (path, _) in enumerate(hidden):
        steps.append(["mount", "--mkdir", "--bind", f"/mnt/{number}", path])
    nobody = pwd.getpwnam("nobody")
    ids = f"--reuid={nobody.pw_uid} --regid={nobody.pw_gid} --clear-groups"
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec setpriv {ids} "$@"', "sh"]


def _closed_parent(path):
    return next((each for each in reversed(path.parents) if not each.stat().st_mode & 1), None)
