"""Choosing the kind of engine. Each kind is imported only when it is tried."""

import os
import sys
from collections.abc import Callable, Iterator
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
    chosen = os.environ.get("REPRO_ENGINE")
    with ExitStack() as stack:
        if chosen in ("bubblewrap", "apptainer"):
            yield stack.enter_context(_daemonless(_runtime(chosen, download)))
            return
        from repro.engine.docker_api.client import open_client
        from repro.engine.docker_api.engine import DockerEngine

        try:
            engine: Engine = DockerEngine(stack.enter_context(open_client()))
        except NoDaemonError as error:
            engine = stack.enter_context(_in_place_of_a_daemon(error, download))
        yield engine


def quick_engine(download: Download) -> "DaemonlessEngine":
    """Bubblewrap, for copies of a daemon's images. Raises `EngineError` if it does not work."""
    from repro.engine.daemonless.engine import DaemonlessEngine

    runtime = _runtime("bubblewrap", download)
    runtime.check()
    return DaemonlessEngine(runtime, machine.cache_folder(QUICK_STORE))


def _in_place_of_a_daemon(no_daemon: NoDaemonError, download: Download) -> "DaemonlessEngine":
    """A download comes last, since a farm may have no way out."""
    cause, *ways_out = str(no_daemon).split("\n  ")
    reasons = {}
    order = (("bubblewrap", _no_download), ("apptainer", _no_download), ("bubblewrap", download))
    for name, source in order if sys.platform == "linux" else ():
        try:
            (runtime := _runtime(name, source)).check()
        except (EngineError, ImageError) as error:
            reasons[name] = str(error).partition("\n")[0]
        else:
            reasons.pop(name, None)
            return _daemonless(
                runtime, "; ".join(["REPRO_ENGINE is not set", cause, *reasons.values()])
            )
    raise EngineError(
        cause, *(f"Nor can {name} run: {why}" for name, why in reasons.items()), *ways_out
    )


def _runtime(name: str, download: Download) -> "Runtime":
    if sys.platform != "linux":
        raise EngineError(f"{name} needs Linux", "Unset REPRO_ENGINE, and use Docker or Podman.")
    if name == "apptainer":
        from repro.engine.daemonless.apptainer import Apptainer

        return Apptainer()
    from repro.engine.daemonless.bubblewrap import Bubblewrap

    return Bubblewrap(download)


def _daemonless(runtime: "Runtime", chosen_because: str = "") -> "DaemonlessEngine":
    from repro.engine.daemonless.engine import DaemonlessEngine

    store = Path(os.environ.get("REPRO_STORE") or machine.data_folder("store")).absolute()
    return DaemonlessEngine(runtime, store, chosen_because)
