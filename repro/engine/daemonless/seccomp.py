"""The system calls that a container may not make, as Docker's default profile has them."""

import ctypes
import errno
import os
import tempfile
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from repro.errors import EngineError

_DENIED = """
    acct add_key bpf chroot clock_settime delete_module fanotify_init finit_module fsconfig fsmount
    fsopen fspick get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup ioperm
    iopl kcmp kexec_file_load kexec_load keyctl lookup_dcookie mbind migrate_pages mount
    mount_setattr move_mount move_pages open_by_handle_at open_tree open_tree_attr perf_event_open
    pidfd_getfd pivot_root quotactl quotactl_fd reboot request_key set_mempolicy setdomainname
    sethostname setns settimeofday swapoff swapon syslog umount umount2 unshare uselib userfaultfd
    vhangup
"""
# With only one user in the container, these would fail a package's installation.
_FOR_INSTALLS = "chown fchown fchownat lchown"
_OTHER_ARCHITECTURES = {"x86_64": ["x86", "x32"], "aarch64": ["arm"]}
_INT = 0xFFFFFFFF
_CLONE_NEWUSER, _AF_VSOCK, _TIOCSTI, _TIOCLINUX = 0x10000000, 40, 0x5412, 0x541C
_ADDR_NO_RANDOMIZE = 0x40000
_ALLOW, _ERRNO, _MASKED_EQUAL = 0x7FFF0000, 0x50000, 7


class _Condition(ctypes.Structure):
    _fields_ = [
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


class Rule(NamedTuple):
    """The call returns this error, or 0, if the masked argument has that value."""

    call: str
    error: int = errno.EPERM
    argument: int = 0
    mask: int = 0
    value: int = 0


REFUSALS = (
    *map(Rule, _DENIED.split()),
    Rule("clone", mask=_CLONE_NEWUSER, value=_CLONE_NEWUSER),
    Rule("socket", mask=_INT, value=_AF_VSOCK),  # no namespace holds it
    Rule("personality", mask=_ADDR_NO_RANDOMIZE | 1 << 31, value=_ADDR_NO_RANDOMIZE),
    Rule("ioctl", argument=1, mask=_INT, value=_TIOCSTI),  # both type into the user's terminal
    Rule("ioctl", argument=1, mask=_INT, value=_TIOCLINUX),
)


def pretences(installs: bool) -> tuple[Rule, ...]:
    """A filter cannot see the flags of `clone3`, and libc falls back on `clone` if it is absent."""
    succeeding = _FOR_INSTALLS.split() if installs else []
    return (Rule("clone3", errno.ENOSYS), *(Rule(call, 0) for call in succeeding))


@cache
def compiled(rules: Sequence[Rule]) -> bytes:
    """The filter as a BPF program."""
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError as error:
        raise EngineError(str(error), "Install libseccomp, which filters system calls.") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))
    for name in _OTHER_ARCHITECTURES.get(os.uname().machine, ()):
        _check(library.seccomp_arch_add(context, library.seccomp_arch_resolve_name(name.encode())))
    for rule in rules:
        # One that the library does not know is newer, and needs a capability anyway.
        if (call := library.seccomp_syscall_resolve_name(rule.call.encode())) != -1:
            condition = _Condition(rule.argument, _MASKED_EQUAL, rule.mask, rule.value)
            given = (int(bool(rule.mask)), ctypes.byref(condition))
            _check(library.seccomp_rule_add_array(context, _ERRNO | rule.error, call, *given))
    with tempfile.TemporaryFile() as file:
        _check(library.seccomp_export_bpf(context, file.fileno()))
        library.seccomp_release(context)
        file.seek(0)
        return file.read()


def _check(result: int) -> None:
    if result:
        raise EngineError(f"libseccomp could not make the filter: {os.strerror(-result)}")


def profile(rules: Sequence[Rule]) -> dict[str, Any]:
    """The filter in the form of the OCI runtime specification."""
    machine = os.uname().machine

    def entry(rule: Rule) -> dict[str, Any]:
        compared = {"index": rule.argument, "value": rule.mask, "valueTwo": rule.value}
        conditions = [{"op": "SCMP_CMP_MASKED_EQ", **compared}] if rule.mask else []
        action = {"action": "SCMP_ACT_ERRNO", "errnoRet": rule.error}
        return {"names": [rule.call], "args": conditions, **action}

    architectures = (machine, *_OTHER_ARCHITECTURES.get(machine, ()))
    return {
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": [f"SCMP_ARCH_{name.upper()}" for name in architectures],
        "syscalls": list(map(entry, rules)),
    }
