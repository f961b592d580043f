"""The end of a search that blames nothing."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from repro.errors import ShrinkError
from repro.reducer.probes import why_stopped
from repro.reducer.search import LimitReached
from repro.session import Session

T = TypeVar("T", covariant=True)


class Undecided(Exception):
    """The message says why, and `advice` what to do next."""

    def __init__(
        self, why: str, suspects: Sequence[str] = (), advice: str = "", fails_too: str | None = None
    ) -> None:
        super().__init__(why)
        self.suspects, self.advice, self.fails_too = tuple(suspects), advice, fails_too
        self.stopped: str | None = None
        self.interrupted = False


class _Finder(Protocol[T]):
    suspects: tuple[str, ...]  # so far

    def find(self) -> T: ...

    def without_culprit(self, undecided: Undecided) -> T: ...


def conclude(session: Session, search: _Finder[T]) -> T:
    """A limit or Ctrl-C ends the search, and the suspects so far are returned."""
    with session.observer.step("Bisecting"):
        try:
            return search.find()
        except Undecided as undecided:
            return search.without_culprit(undecided)
        except (LimitReached, KeyboardInterrupt) as stop:
            return search.without_culprit(_cut_short(stop, search.suspects))


def _cut_short(stop: LimitReached | KeyboardInterrupt, suspects: Sequence[str]) -> Undecided:
    """What is left of a search after a limit or Ctrl-C. Raises if it has no suspects yet."""
    if not suspects and isinstance(stop, LimitReached):
        raise ShrinkError(
            f"{stop} before the search began", "Raise --max-runs or --max-time."
        ) from None
    if not suspects:
        raise stop
    undecided = Undecided(why_stopped(stop) or "", suspects)
    undecided.stopped, undecided.interrupted = str(undecided), isinstance(stop, KeyboardInterrupt)
    return undecided
