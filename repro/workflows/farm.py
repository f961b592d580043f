"""Many runs at once: on this machine's engine, or on a cluster."""

import os
import shutil
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from repro.model import Grants, Image, Outcome, Recipe
from repro.records.stored import StoredRecord
from repro.runner import Manner
from repro.workflows.image import exact_image
from repro.workflows.session import Session

Item = TypeVar("Item")
Done = TypeVar("Done")

_MOST_AHEAD = 16


class Where(NamedTuple):
    """Where and how widely to run. By default, on every core of this machine."""

    grants: Grants = Grants()
    jobs: int | None = None
    cluster: str | None = None  # the address of a Dask scheduler


HERE = Where()


class Farm(Protocol):
    jobs: int

    def add_image(self, image: Image, found_with: StoredRecord | None = None) -> None:
        """Get ready for recipes of that image."""

    def run(self, recipe: Recipe, manner: Manner) -> Outcome:
        """From any thread."""


class LocalFarm:
    def __init__(self, session: Session, grants: Grants, jobs: int) -> None:
        self.jobs = jobs
        self._session, self._grants = session, grants
        self._runs: dict[str, Callable[[Recipe, Manner], Outcome]] = {}

    def add_image(self, image: Image, found_with: StoredRecord | None = None) -> None:
        if image.identity not in self._runs:
            local = exact_image(self._session, image, found_with)
            ahead = min(self.jobs + 1, _MOST_AHEAD)
            self._runs[image.identity] = self._session.runner(local, self._grants, ahead).run

    def run(self, recipe: Recipe, manner: Manner) -> Outcome:
        return self._runs[recipe.image.identity](recipe, manner)


def open_farm(session: Session, where: Where) -> Farm:
    if where.cluster:
        from repro.workflows.cluster import ClusterFarm

        return session.enter_context(ClusterFarm(session, where.cluster, where.grants, where.jobs))
    return LocalFarm(session, where.grants, where.jobs or usable_cores())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_they_finish(
    work: Callable[[Item, threading.Event], Done], items: Iterable[Item], jobs: int
) -> Generator[Done, None, None]:
    """Do `jobs` items at a time. When this is closed, the event tells the rest to stop."""
    waiting, cancelled = iter(items), threading.Event()
    running: set[Future[Done]] = set()
    with ThreadPoolExecutor(jobs) as threads:

        def top_up() -> None:
            running.update(
                threads.submit(work, item, cancelled)
                for item in islice(waiting, jobs - len(running))
            )

        try:
            top_up()
            while running:
                finished = wait(running, return_when=FIRST_COMPLETED).done
                running -= finished
                top_up()
                # What went well is given out before a fault ends it all.
                for future in sorted(finished, key=lambda future: future.exception() is not None):
                    yield future.result()
        finally:
            cancelled.set()


def discard(outcome: Outcome) -> None:
    """Free the disk of a run whose files are no longer needed."""
    shutil.rmtree(outcome.log.parent, ignore_errors=True)
