"""Which of the caller's variables a run gets."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from repro.errors import UsageError
from repro.judge.tools import of_all_tools
from repro.worktree import credentials
from repro.worktree.layout import Layout


def _any_of(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(glob.replace("*", ".*") for glob in globs.split()), re.IGNORECASE)


_OF_EVERY_SHELL = ("_", "PATH", "HOME", "PWD", "OLDPWD", "SHELL", "SHLVL")  # not worth a word
_OF_THE_HOST = _any_of("""
    USER USERNAME LOGNAME HOST HOSTNAME HOSTTYPE OSTYPE MACHTYPE
    UID EUID MAIL EDITOR VISUAL PAGER TERM TERM_* COLORTERM LS_COLORS COLUMNS LINES DISPLAY
    WAYLAND_DISPLAY XAUTHORITY LANG LANGUAGE LC_* TZ TMP TEMP TMPDIR IFS PS1 PS2 PS4 BASH_* ZSH*
    XDG_* SSH_* SUDO_* DBUS_* TMUX* WSL* LD_* DYLD_* *_PROXY *_CA_BUNDLE *_CA_CERTS SSL_CERT_*
    GIT_* DOCKER_* CONTAINER_* REPRO_* CI CI_* GITHUB_* GITLAB_* RUNNER_* ACTIONS_* JENKINS_*
    BUILDKITE* SLURM_* LSB_* KUBERNETES_* AWS_* CC CXX MAKE MAKEFLAGS MAKELEVEL MFLAGS OBJCACHE
    CCACHE_* VIRTUAL_ENV* CONDA_* PYENV_* PIP_* PYTHONHOME PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE
    PYTEST_CURRENT_TEST PYTEST_VERSION PYTEST_XDIST_* VERILATOR_ROOT DEBIAN_FRONTEND *_LICENSE_FILE
""")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHORTEST_SECRET = 4


class Variables(NamedTuple):
    passed: dict[str, str]
    held_back: dict[str, str]  # each with the reason


def named_variables(options: Iterable[str], caller: Mapping[str, str]) -> dict[str, str | None]:
    """Of `--env NAME[=VALUE]`. None is for one that the caller has not set: it stays unset."""
    named: dict[str, str | None] = {}
    for option in options:
        name, assigns, value = option.partition("=")
        name = _checked_name(name.strip(), "--env")
        named[name] = value if assigns else caller.get(name)
        if credentials.holds_credential(os.fsencode(named[name] or "")):
            raise UsageError(
                f"the value of {name} looks like a credential, and --env would store it",
                f"Pass it without storing it:  --secret {name}",
            )
    return named


def secret_values(names: Iterable[str], caller: Mapping[str, str]) -> dict[str, str]:
    secrets = {}
    for name in names:
        if "=" in name:
            raise UsageError("--secret takes a name alone; set the value in the environment")
        if _checked_name(name, "--secret") not in caller:
            raise UsageError(f"the secret {name} is not set", f"Set it first:  export {name}=...")
        if 0 < len(caller[name].strip()) < _SHORTEST_SECRET:
            raise UsageError(f"the secret {name} is too short to mask without garbling the log")
        secrets[name] = caller[name]
    return secrets


def choose(
    caller: Mapping[str, str],
    named: Mapping[str, str | None],
    read: Collection[bytes],
    secrets: Mapping[str, str],
    layout: Layout,
    mounted: Collection[str] = (),
) -> Variables:
    """The named ones, and those that something reads and that are safe to pass."""
    passed = {name: value for name, value in named.items() if value is not None}
    held_back = {}
    # The tools that read these are in the image, and not in the worktree.
    switches = _any_of(" ".join(of_all_tools("switches")))
    for name, value in caller.items():
        wanted = os.fsencode(name) in read or (name.isupper() and switches.fullmatch(name))
        if not wanted or name in (*named, *secrets, *_OF_EVERY_SHELL) or not _NAME.fullmatch(name):
            continue
        if _looks_secret(name, value, secrets.values()):
            held_back[name] = "secret"
        elif _OF_THE_HOST.fullmatch(name) or _names_host_path(value, layout, mounted):
            held_back[name] = "host"
        else:
            passed[name] = value
    return Variables(
        {name: layout.translated(passed[name]) for name in sorted(passed) if name not in secrets},
        dict(sorted(held_back.items())),
    )


def _checked_name(name: str, option: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{option} {name!r}: that is not the name of a variable")
    return name


def _looks_secret(name: str, value: str, known: Iterable[str]) -> bool:
    # Nobody's password is 1 or 1024, and a design may well have tokens and keys.
    trivial = len(value) < _SHORTEST_SECRET or re.fullmatch(r"\d{1,5}", value)
    return (
        (credentials.is_secret_name(name) and not trivial)
        or credentials.holds_credential(os.fsencode(value))
        or _looks_random(value)
        or any(secret and secret in value for secret in known)
    )


def _looks_random(value: str) -> bool:
    """One long word that keeps changing between capitals, small letters and digits."""
    if not re.fullmatch(r"[A-Za-z0-9+/=_-]{20,}", value) or re.fullmatch(
        r"(0x)?[\dA-Fa-f]+", value
    ):
        return False
    runs = re.findall(r"[A-Z][a-z]*|[a-z]+|\d+", value)
    mixed = value.lower() != value and value.upper() != value
    return mixed and len(runs) > 0.4 * len(value) and value.count("_") < 3


def _names_host_path(value: str, layout: Layout, mounted: Collection[str]) -> bool:
    """Whether it names something of this host that the container will not have."""
    paths = [Path(part) for part in value.split(":") if part.startswith("/")]
    return any(
        os.path.lexists(path)
        and not layout.holds(path.resolve())
        and not any(map(path.is_relative_to, ("/dev", *mounted)))
        for path in paths
    )
