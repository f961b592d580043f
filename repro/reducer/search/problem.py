"""The one object that owns a search's predicate, cache and budget."""

import contextlib
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Generic, Self, TypeVar

from repro.errors import Cancelled
from repro.reducer.search.questions import Question, Result, S, Step, likeliest
from repro.wording import plural

C = TypeVar("C", bound=Hashable)
T = TypeVar("T")
Follow = Callable[[Step[S]], S]

_POLL_SECONDS = 0.2  # Ctrl-C does not end a wait if the signal lands on another thread


@dataclass(frozen=True)
class Observation:
    """How a probe ended.

    `consumed` is how many of the kept parts the run says that it used. It is only a hint: a wrong
    one costs probes, never correctness.
    """

    result: Result
    consumed: int | None = None


class LimitReached(Exception):
    """The budget allows no more runs."""


class Budget:
    """Hard limits on runs and time. The clock starts when it is created. Thread-safe."""

    def __init__(self, max_runs: int | None = None, max_seconds: float | None = None) -> None:
        self.max_runs, self.max_seconds = max_runs, max_seconds
        self.runs = 0
        self._started = time.monotonic()
        self._reserved_runs, self._reserved_seconds = 0, 0.0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def runs_left(self) -> float:
        limit = inf if self.max_runs is None else self.max_runs
        return max(0, limit - self._reserved_runs - self.runs)

    @property
    def seconds_left(self) -> float:
        limit = inf if self.max_seconds is None else self.max_seconds
        return max(0, limit - self._reserved_seconds - self.seconds)

    def reserve(self, runs: int, seconds: float) -> None:
        """Hold this much back, in place of any earlier reserve: `reserve(0, 0)` frees it."""
        with self._lock:
            self._reserved_runs, self._reserved_seconds = runs, seconds

    def time_limit_error(self) -> LimitReached:
        return _limit_error(f"{self.max_seconds:g} s", self._reserved_seconds)

    def charge(self) -> None:
        """Count a run that is about to start, or raise `LimitReached` and count nothing."""
        with self._lock:
            if self.seconds_left == 0:
                raise self.time_limit_error()
            if self.runs_left == 0:
                raise _limit_error(plural(self.max_runs or 0, "run"), self._reserved_runs)
            self.runs += 1


def _limit_error(limit: str, reserved: float) -> LimitReached:
    how = "left only enough to check the result" if reserved else "was reached"
    return LimitReached(f"the limit of {limit} {how}")


class ReductionProblem(ABC, Generic[C]):
    """A failure to search for. Whatever ends the search, `best` was seen to fail.

    Idle workers probe the candidates that are likeliest to be asked about next. Such a speculative
    result stays hidden until the search asks for it, so a deterministic predicate is asked the
    same questions with any number of jobs. No probe is left running outside a `with` block.
    """

    def __init__(
        self, budget: Budget, jobs: int = 1, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        if jobs < 1:
            raise ValueError(f"jobs must be at least 1, not {jobs}")
        self.budget, self.jobs = budget, jobs
        self.other_failures = 0  # how many questions were answered with OTHER
        self._on_progress = on_progress
        self._cache: dict[C, Observation] = {}
        self._revealed: dict[C, None] = {}  # the part of the cache that the search may see
        self._best: C | None = None
        self._running: dict[C, tuple[threading.Thread, threading.Event]] = {}
        self._finished: queue.SimpleQueue[tuple[C, Observation | BaseException | None]]
        self._finished = queue.SimpleQueue()

    @abstractmethod
    def probe(self, candidate: C, cancelled: threading.Event) -> Observation:
        """The predicate. It is called on worker threads, and makes each run with `run_counted`.

        `cancelled` is set when the result is no longer wanted; it should then raise `Cancelled`.
        """

    def run_counted(
        self, run: Callable[[threading.Event], T], cancelled: threading.Event | None = None
    ) -> T:
        """Make one run, whether a probe or a check. Only this charges the budget.

        A probe passes its own event. Any other run is cancelled when the time is up.
        """
        self.budget.charge()
        if cancelled:
            return run(cancelled)
        time_is_up = threading.Event()
        timer = threading.Timer(
            min(self.budget.seconds_left, threading.TIMEOUT_MAX), time_is_up.set
        )
        timer.start()
        try:
            return run(time_is_up)
        except Cancelled:
            raise self.budget.time_limit_error() from None
        finally:
            timer.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if (error := self._stop_workers()) and not error_type:
            raise error

    def start_from(self, candidate: C, observation: Observation) -> None:
        if observation.result is not Result.SAME:
            raise ValueError("a search must start from a candidate that fails")
        self.remember(candidate, observation)
        self._best = candidate

    def restart_from(self, candidate: C) -> None:
        """Go back to an earlier `best`, for a stricter predicate: only rejections still hold."""
        observation = self._cache[candidate]
        rejected = (c for c in self._revealed if self._cache[c].result is not Result.SAME)
        self._revealed = dict.fromkeys(rejected)
        self.forget_speculation()
        self.start_from(candidate, observation)

    def forget_speculation(self) -> None:
        """Call this before the predicate changes, or results would depend on the number of jobs."""
        if error := self._stop_workers():
            raise error
        self._cache = {candidate: self._cache[candidate] for candidate in self._revealed}

    @property
    def questions(self) -> int:
        """How many results the search has seen. Unlike the runs, the same for any `jobs`."""
        return len(self._revealed)

    @property
    def asked(self) -> list[C]:
        """The candidates whose results the search has seen, in that order."""
        return list(self._revealed)

    @property
    def has_started(self) -> bool:
        return self._best is not None

    @property
    def best(self) -> C:
        assert self._best is not None
        return self._best

    @property
    def best_observation(self) -> Observation:
        return self.observation_of(self.best)

    def observation_of(self, candidate: C) -> Observation:
        return self._cache[candidate]

    def remember(self, candidate: C, observation: Observation) -> None:
        """Cache a result that the caller already has, so that the candidate is not run."""
        self._cache[candidate] = observation
        self._revealed[candidate] = None

    def known_result(self, candidate: C) -> Result | None:
        """The result that the search was given for this candidate, if any. Runs nothing."""
        return self._cached_result(candidate) if candidate in self._revealed else None

    def ask(self, question: Question[S], rebuild: Callable[[S], C]) -> Result:
        """Probe the question's subject. Speculative probes may be left running."""
        candidate = rebuild(question.subject)
        while not (result := self._cached_result(candidate)):
            self._schedule(question, rebuild)
            self._wait_for_a_probe()
        self._revealed[candidate] = None
        if result is Result.OTHER:
            self.other_failures += 1
        return result

    @contextlib.contextmanager
    def reducing(self, rebuild: Callable[[S], C], size: Callable[[S], int]) -> Iterator[Follow[S]]:
        """Give a function that follows a pass to its end. Each subject that fails becomes `best`.

        A pass must only ask about subjects smaller than the last one that failed. If the block is
        cut short, the smallest subject seen to fail becomes `best`, even a speculative one.
        """
        sizes: dict[C, int] = {}

        def build(subject: S) -> C:
            candidate = rebuild(subject)
            sizes[candidate] = size(subject)
            return candidate

        def follow(step: Step[S]) -> S:
            while isinstance(step, Question):
                result = self.ask(step, build)
                if result is Result.SAME:
                    self._best = build(step.subject)
                self._on_progress()
                step = step.after(result)
            self._cancel_probes()
            return step

        try:
            yield follow
        except BaseException:
            self._stop_workers()
            failing = (each for each in sizes if self._cached_result(each) is Result.SAME)
            self._best = min(failing, key=sizes.__getitem__, default=self._best)
            raise

    def _cached_result(self, candidate: C) -> Result | None:
        observation = self._cache.get(candidate)
        return observation.result if observation else None

    def _schedule(self, question: Question[S], rebuild: Callable[[S], C]) -> None:
        """Probe the question's subject and as many likely later ones as fit. Cancel all else."""
        wanted: list[C] = []
        for subject in likeliest(question, lambda each: self._cached_result(rebuild(each))):
            if (candidate := rebuild(subject)) not in wanted:
                wanted.append(candidate)
            if len(wanted) == self.jobs:
                break
        self._cancel_probes(except_for=wanted)
        runs_left = self.budget.runs_left
        for candidate in wanted:
            # A cancelled probe holds its worker until it has stopped.
            has_room = candidate not in self._running and len(self._running) < self.jobs
            # The last few runs of the budget are not spent on speculation.
            if has_room and (candidate == wanted[0] or runs_left > self.jobs):
                cancelled = threading.Event()
                thread = threading.Thread(target=self._work, args=(candidate, cancelled))
                self._running[candidate] = thread, cancelled
                thread.start()
                runs_left -= 1

    def _work(self, candidate: C, cancelled: threading.Event) -> None:
        """A worker thread. Nothing that a cancelled probe returns is believed."""
        ending: Observation | BaseException | None
        try:
            observation = self.probe(candidate, cancelled)
            ending = None if cancelled.is_set() else observation
        except (Cancelled, LimitReached) as error:
            ending = None if cancelled.is_set() else error
        except BaseException as error:
            ending = error
        self._finished.put((candidate, ending))

    def _wait_for_a_probe(self) -> None:
        """Raises what the probe raised, or `LimitReached` when the time is up."""
        while seconds_left := self.budget.seconds_left:
            try:
                finished = self._finished.get(timeout=min(seconds_left, _POLL_SECONDS))
            except queue.Empty:
                continue
            if error := self._collect(*finished):
                raise error
            return
        raise self.budget.time_limit_error()

    def _collect(
        self, candidate: C, ending: Observation | BaseException | None
    ) -> BaseException | None:
        """Cache what a probe saw and free its worker. Returns its error, if it had one."""
        if isinstance(ending, Observation):
            self._cache.setdefault(candidate, ending)
        if running := self._running.pop(candidate, None):
            running[0].join()
        return ending if isinstance(ending, BaseException) else None

    def _cancel_probes(self, except_for: Collection[C] = ()) -> None:
        for candidate, (_, cancelled) in self._running.items():
            if candidate not in except_for:
                cancelled.set()

    def _stop_workers(self) -> BaseException | None:
        """Cancel every probe and wait for it. Returns an error that has not been raised yet."""
        self._cancel_probes()
        for thread, _ in self._running.values():
            if thread.is_alive():  # Ctrl-C may have come before it was started
                thread.join()
        errors = [self._collect(*self._finished.get()) for _ in range(self._finished.qsize())]
        self._running.clear()
        return next(filter(None, errors), None)
