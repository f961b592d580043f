"""Choosing the executor of a command."""

import os
from importlib.util import find_spec
from typing import NamedTuple

from repro.errors import UsageError
from repro.execution import unpacked
from repro.execution.executor import Executor
from repro.execution.local import LocalExecutor
from repro.execution.quick import QuickExecutor
from repro.model import Grants
from repro.session import Session


class ExecutorOptions(NamedTuple):
    """Where to run, and how many runs at a time. By default, on every core of this machine."""

    grants: Grants = Grants()
    jobs: int | None = None
    cluster: str | None = None  # the address of a Dask scheduler
    expected_runs: int = 0  # if that is known
    may_restart: bool = True  # the command, if bubblewrap turns out not to match the engine


def open_executor(session: Session, options: ExecutorOptions) -> Executor:
    if options.cluster:
        if not find_spec("distributed"):
            raise UsageError(
                "--cluster needs Dask", "Install it:  pip install 'rtl-repro[cluster]'"
            )
        from repro.execution.dask import DaskExecutor

        executor = DaskExecutor(session, options.cluster, options.grants, options.jobs)
        return session.enter_context(executor)
    jobs = options.jobs or usable_cores()
    if options.grants or unpacked.why_not_tried(session):
        return LocalExecutor(session, options.grants, jobs)
    return QuickExecutor(session, jobs, options.expected_runs, options.may_restart)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
