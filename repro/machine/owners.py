"""Telling whether the process that left something behind still runs."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def owner() -> str:
    """This process, as a name for the things that it may leave behind if it is killed."""
    return f"{os.getpid()}@{_host()}"


@cache
def _host() -> str:
    """Containers can share a host's name, its engine and its disk, and not see its processes."""
    with suppress(OSError):
        return f"{os.uname().nodename}.{Path('/proc/self/ns/pid').stat().st_ino}"
    return os.uname().nodename


def has_gone(owner: str) -> bool | None:
    """Whether that process has ended; None when it ran on another host."""
    process, _, host = owner.partition("@")
    if host != _host() or not process.isdecimal():
        return None
    try:
        os.kill(int(process), 0)
    except (ProcessLookupError, OverflowError):
        return True
    except PermissionError:
        pass
    return False
