"""Running a series under bubblewrap, where the user's engine is a daemon on this machine.

The daemon stays the authority. It too does the first pass, the first failure and every run that a
result rests on. Each of those must end alike on both.
"""

import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from repro import wording
from repro.engine.protocol import Engine
from repro.errors import Cancelled, EngineError, EnginesDisagree, ImageError
from repro.execution import unpacked
from repro.execution.executor import Run, discard
from repro.execution.local import LocalExecutor
from repro.model import Grants, Image, Outcome, Recipe, StepReadings
from repro.records.stored import StoredRecord
from repro.runner import Confirm, RunOptions
from repro.runner.layers import build_key
from repro.session import Session

_MAX_SECONDS_LOST = 10  # to runs that are done twice
_LONG_SERIES = 40  # runs; one more costs little, however long each takes


class _Ran(NamedTuple):
    recipe: Recipe
    outcome: Outcome

    @property
    def repeated(self) -> Recipe:
        return replace(self.recipe, readings=self.recipe.readings and self.outcome.readings)


@dataclass
class _Series:
    """The runs in one image."""

    on_daemon: int = 0
    last: _Ran | None = None  # on the daemon
    seconds: float = 0  # that it would take to repeat
    quick: Run | None = None
    is_settled: bool = False  # whether bubblewrap has been tried
    compared: set[bool] = field(default_factory=set)  # a failure, a pass


class QuickExecutor:
    """If the engines disagree, it raises `EnginesDisagree`, or else goes on with the daemon."""

    def __init__(self, session: Session, jobs: int, expected_runs: int, may_raise: bool) -> None:
        self.jobs = jobs
        self._session, self._expected_runs, self._may_raise = session, expected_runs, may_raise
        self._daemon = LocalExecutor(session, Grants(), jobs)
        self._series: dict[str, _Series] = {}
        self._build_readings: dict[str, StepReadings] = {}
        self._switching = threading.Lock()
        self._is_off = False
        self._unconfirmed = 0
        self._seconds_lost = 0.0

    def add_image(self, image: Image, found_with: StoredRecord | None = None) -> None:
        self._daemon.add_image(image, found_with)
        series = self._series.setdefault(image.identity, _Series())
        if self._expected_runs >= _LONG_SERIES and not series.is_settled:
            series.quick = self._open(series, image, None)

    def run(self, recipe: Recipe, options: RunOptions) -> Outcome:
        """Each engine builds for itself, so all are fed what the first build read."""
        if not (recipe.build and recipe.readings) or recipe.readings.build or options.fresh:
            return self._run(recipe, options)
        key = build_key(recipe)
        readings = replace(recipe.readings, build=self._build_readings.get(key))
        outcome = self._run(replace(recipe, readings=readings), options)
        if outcome.readings and outcome.readings.build:
            self._build_readings.setdefault(key, outcome.readings.build)
        return outcome

    def _run(self, recipe: Recipe, options: RunOptions) -> Outcome:
        series = self._series[recipe.image.identity]
        quick = None if recipe.memory else self._quick(series, options)
        is_losing = (
            self._seconds_lost - self._unconfirmed * unpacked.SECONDS_SAVED > _MAX_SECONDS_LOST
        )
        if quick is None or (is_losing and options.confirm is Confirm.IF_FAILED):
            return self._on_daemon(series, recipe, options)
        if options.fresh or options.confirm is Confirm.ALWAYS:
            ran = _Ran(recipe, self._daemon.run(recipe, options))
            self._repeat_quickly(series, quick, ran, options)
            return ran.outcome
        started = time.monotonic()
        try:
            outcome = quick(recipe, options)
        except EngineError:  # the daemon may have more room, or else will say the same
            return self._daemon.run(recipe, options)
        failed = outcome.verdict.failed
        if failed in series.compared and not (failed and options.confirm is Confirm.IF_FAILED):
            self._unconfirmed += 1
            return outcome
        # The daemon may never need this build again, and takes seconds to keep one.
        options = options._replace(keep=options.keep and bool(series.compared))
        series.compared.add(failed)
        self._seconds_lost += time.monotonic() - started
        try:
            return self._confirmed(quick, _Ran(recipe, outcome), options)
        except Cancelled:
            series.compared.discard(failed)
            raise

    def _on_daemon(self, series: _Series, recipe: Recipe, options: RunOptions) -> Outcome:
        started, outcome = time.monotonic(), self._daemon.run(recipe, options)
        series.on_daemon += 1
        if not recipe.memory:
            series.last = _Ran(recipe, outcome)
            # A run's own time counts what a cache saved it, and the other counts its container.
            series.seconds = min(outcome.seconds, time.monotonic() - started)
        return outcome

    def _quick(self, series: _Series, options: RunOptions) -> Run | None:
        """Once that repays, one thread switches to bubblewrap while the others go on."""
        if not series.is_settled and series.last and self._switching.acquire(blocking=False):
            try:
                self._switch(series, series.last, options.cancelled)
            except Cancelled:  # a later run tries again
                series.is_settled = False
                raise
            finally:
                self._switching.release()
        return None if self._is_off else series.quick

    def _switch(self, series: _Series, last: _Ran, cancelled: threading.Event | None) -> None:
        runs = max(self._expected_runs, series.on_daemon)
        if series.is_settled or runs * unpacked.SECONDS_SAVED < series.seconds:
            return
        quick = self._open(series, last.recipe.image, cancelled)
        if quick and self._repeat_quickly(series, quick, last, RunOptions(cancelled=cancelled)):
            series.quick = quick

    def _open(
        self, series: _Series, wanted: Image, cancelled: threading.Event | None
    ) -> Run | None:
        image = self._daemon.runner_of(wanted).image
        if not unpacked.repays(image, more_runs=max(self._expected_runs - series.on_daemon, 1)):
            return None
        series.is_settled = True
        try:
            copy = unpacked.copy_of(self._session, self._engine, image, cancelled)
        except (EngineError, ImageError, OSError):  # `repro doctor` says why
            unpacked.count_anew(image)
            return None
        return self._session.runner(copy, Grants(), self.jobs, self._engine).run

    @cached_property
    def _engine(self) -> Engine:
        return unpacked.open_engine(self._session)

    def _repeat_quickly(self, series: _Series, quick: Run, ran: _Ran, options: RunOptions) -> bool:
        """Whether bubblewrap could run what the daemon did, and they do not disagree."""
        series.compared.add(ran.outcome.verdict.failed)
        try:
            again = quick(ran.repeated, options._replace(fresh=False, echo=None))
        except EngineError:
            return False
        discard(again)
        if not (_alike(ran.outcome, again) or self._varies(quick, ran, again, options)):
            self._disagree(ran.outcome, again)
        return not self._is_off

    def _confirmed(self, quick: Run, ran: _Ran, options: RunOptions) -> Outcome:
        """The daemon's outcome, unless the test is flaky and that would hide a failure."""
        own = self._daemon.run(ran.repeated, options)
        if not _alike(own, ran.outcome):
            if not self._varies(quick, ran._replace(outcome=own), ran.outcome, options):
                self._disagree(own, ran.outcome)
            elif not own.verdict.failed:
                discard(own)
                return ran.outcome
        discard(ran.outcome)
        return own

    def _varies(self, quick: Run, own: _Ran, quickly: Outcome, options: RunOptions) -> bool:
        """Whether the same run ends in more than one way on one engine."""
        engines = ((self._daemon.run, own.outcome), (quick, quickly))
        for fresh, (run, first) in product((options.fresh, True), engines):  # its build may vary
            again = run(own.repeated, options._replace(echo=None, fresh=fresh))
            discard(again)
            if not _alike(first, again):
                return True
        return False

    def _disagree(self, own: Outcome, quickly: Outcome) -> None:
        was_off, self._is_off = self._is_off, True
        name, earlier = self._session.engine.version(), self._unconfirmed
        lines = [
            f"A run ended differently under bubblewrap, so the runs go on in {name}.",
            f"{name}:  {_describe(own)}",
            f"bubblewrap:  {_describe(quickly)}",
        ]
        if earlier and self._may_raise:
            lines.append("Starting again from the first run.")
        elif earlier:
            lines.append(f"{wording.plural(earlier, 'run')} had passed under bubblewrap alone.")
            lines.append("To do every run on the engine, set REPRO_QUICK=0.")
        if not was_off:
            self._session.observer.note("\n  ".join(lines))
        if earlier and self._may_raise:
            raise EnginesDisagree


def _alike(one: Outcome, other: Outcome) -> bool:
    return one.verdict == other.verdict and (
        not one.verdict.failed or one.signature == other.signature
    )


def _describe(outcome: Outcome) -> str:
    line = wording.shortened(outcome.signature.partition("\n")[0], 120)
    return f"{outcome.verdict.value}: {line}" if outcome.verdict.failed else outcome.verdict.value
