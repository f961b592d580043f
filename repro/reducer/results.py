"""What `diff` and `shrink` return."""

from typing import TYPE_CHECKING

from repro.model import Difference, Divergence, Frozen, Record, Summary

if TYPE_CHECKING:
    from repro.analysis.waves import WaveDifference


class Comparison(Frozen, frozen=True):
    old: Record
    new: Record
    differences: tuple[Difference, ...]
    divergence: Divergence | None
    waves: tuple["WaveDifference", ...] | None = None  # if they were asked for


class Shrunk(Frozen, frozen=True, kw_only=True):
    record: Record | None  # None if nothing could be shrunk, or if it `still_fails`
    before: Summary
    parts: int  # how many there were at the start
    against: bool
    runs: int
    check_runs: int | None = None  # those of the checks; None if each probe was checked
    seconds: float
    needed: tuple[Difference, ...] = ()
    minimal: bool = False
    control: str | None = None  # the revision on whose design the result passes
    still_fails: bool = False  # with all of the passing side swapped in
    stuck: tuple[Difference, ...] = ()  # differences that could not be swapped
    stopped: str | None = None  # why the search ended early
    interrupted: bool = False
    notes: tuple[str, ...] = ()
