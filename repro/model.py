"""The frozen types that every other part speaks in."""

from enum import StrEnum

from msgspec import Struct, field


class Frozen(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A value that can be stored, and checked when it is read back."""


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"


class Rules(Frozen, frozen=True):
    """A project's own patterns, which add to the built-in ones."""

    fail: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    require: tuple[str, ...] = field(default=(), name="pass")


class Ending(Frozen, frozen=True):
    """How a command ended. A death by signal N has the status 128 + N, as in a shell."""

    exit_status: int
    timed_out: bool = False
    out_of_memory: bool = False
    in_build: bool = False


class Judgement(Frozen, frozen=True):
    """What a run's log, results and ending amount to."""

    verdict: Verdict
    signature: str
    line: int | None = None  # where the signature starts in the log, from 1
    licence_fault: bool = False
