"""Choosing the kind of engine. Each kind is imported only when it is tried."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from repro import machine
from repro.engine.protocol import Engine
from repro.errors import EngineError, ImageError, NoDaemonError

if TYPE_CHECKING:
    from repro.engine.daemonless.engine import DaemonlessEngine
    from repro.engine.daemonless.runtime import Runtime

QUICK_STORE = "unpacked"  # in the cache

Download = Callable[[], Path]  # gives a bwrap, for a host that has none that will do


def _no_download() -> Path:
    raise EngineError("there is no bubblewrap 0.11 or later on the PATH")


@contextmanager
def connect(download: Download = _no_download) -> Iterator[Engine]:
    """The engine that the environment names, or else the first that works on this machine."""
    with ExitStack() as stack:
        if (chosen := os.environ.get("REPRO_ENGINE")) in ("bubblewrap", "apptainer", "runc"):
            yield stack.enter_context(_daemonless(_runtime(chosen, download), _store()))
            return
        from repro.engine.docker_api.client import open_client
        from repro.engine.docker_api.engine import DockerEngine

        try:
            engine: Engine = DockerEngine(stack.enter_context(open_client()))
        except NoDaemonError as error:
            engine = stack.enter_context(_in_place_of_a_daemon(error, download))
        yield engine


def quick_engine(download: Download) -> "DaemonlessEngine":
    """For copies of a daemon's images. Raises `EngineError` if this host allows none."""
    runtime, problems = _first_that_works([("bubblewrap", download), ("runc", download)])
    if runtime is None:
        raise EngineError(*problems)
    return _daemonless(runtime, machine.cache_folder(QUICK_STORE))


def _in_place_of_a_daemon(no_daemon: NoDaemonError, download: Download) -> "DaemonlessEngine":
    """A download comes after what the host has for farms, since a farm may have no way out."""
    cause, *ways_out = str(no_daemon).split("\n  ")
    order = [("bubblewrap", _no_download), ("apptainer", download), ("bubblewrap", download)]
    runtime, problems = _first_that_works([*order, ("runc", download)])
    if runtime is None:
        raise EngineError(cause, *problems, *ways_out)
    return _daemonless(runtime, _store(), "; ".join(["REPRO_ENGINE is not set", cause, *problems]))


def _first_that_works(order: Iterable[tuple[str, Download]]) -> tuple["Runtime | None", list[str]]:
    """Also why each earlier one does not."""
    problems: dict[str, str] = {}
    for name, download in order if sys.platform == "linux" else ():
        problems.pop(name, None)
        try:
            (runtime := _runtime(name, download)).check()
        except (EngineError, ImageError, OSError) as error:
            problems[name] = f"{name} cannot run: {str(error).splitlines()[0]}"
        else:
            return runtime, list(problems.values())
    return None, list(problems.values())


def _runtime(name: str, download: Download) -> "Runtime":
    if sys.platform != "linux":
        raise EngineError(f"{name} needs Linux", "Unset REPRO_ENGINE, and use Docker or Podman.")
    from repro.engine.daemonless import apptainer, bubblewrap, runc

    if name == "bubblewrap":
        return bubblewrap.Bubblewrap(download)
    return apptainer.Apptainer() if name == "apptainer" else runc.Runc()


def _daemonless(runtime: "Runtime", store: Path, chosen_because: str = "") -> "DaemonlessEngine":
    from repro.engine.daemonless.engine import DaemonlessEngine

    return DaemonlessEngine(runtime, store, chosen_because)


def _store() -> Path:
    return Path(os.environ.get("REPRO_STORE") or machine.data_folder("store")).absolute()
