"""A throwaway container: sealed, fed through stdin, and removed whatever happens."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from docker.errors import APIError, NotFound

from repro import machine
from repro.engine.connection import Engine
from repro.engine.stream import Stream
from repro.errors import EngineError, ImageError
from repro.model import Grants

OWNER_LABEL = "repro.owner"
HOST_NAME = "repro"

_ULIMITS = {"core": 0, "nofile": 4096, "nproc": 16384}  # engines differ in their defaults
_MOST_PROCESSES = 4096
_ABANDONED_AFTER_SECONDS = 24 * 3600


class ContainerSpec(NamedTuple):
    image: str
    platform: str
    entrypoint: Sequence[str]
    volume: str | None = None
    memory: int | None = None
    grants: Grants = Grants()


class Container:
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name

    def put(self, tar: Iterable[bytes]) -> None:
        with self.engine.trying_to("copy files into a container"):
            self.engine.api.put_archive(self.name, "/", tar)

    def get(self, path: str) -> Generator[bytes, None, None]:
        """A tar of that file or folder. The container is locked until it is read or closed."""
        doing = f"copy {path} out of a container"
        return self.engine.download(
            doing, f"containers/{self.name}/archive", path=os.fsencode(path)
        )

    @contextmanager
    def started(self) -> Iterator[Stream]:
        """Attach and then start: the other way round, early output is lost."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        with self.engine.trying_to("attach to a container"):
            attached = self.engine.api.attach_socket(self.name, streams)
        with closing(Stream(attached)) as stream:
            with self.engine.trying_to("start a container"):
                self.engine.api.start(self.name)
            yield stream

    def ran_out_of_memory(self) -> bool:
        """For a container that has stopped."""
        with self.engine.trying_to("finish a run"):
            self.engine.api.wait(self.name)
            return bool(self.engine.api.inspect_container(self.name)["State"]["OOMKilled"])


@contextmanager
def throwaway(engine: Engine, spec: ContainerSpec) -> Iterator[Container]:
    # Named here, so that it can be removed even if the answer to its creation is lost.
    name = f"repro-{os.urandom(8).hex()}"
    try:
        # A removal that overtook the creation would find nothing to remove.
        with machine.uninterrupted(), engine.trying_to("create a container"):
            engine.api.create_container_from_config(_configuration(spec), name)
        if spec.memory:
            _check_memory_limit(engine, name)
        yield Container(engine, name)
    except EngineError as error:
        if "exec format error" in str(error).lower():
            raise ImageError(
                f"this {engine.platform()} engine cannot run an image for {spec.platform}",
                "Have it emulate that platform (on Debian: apt-get install qemu-user-static),",
                "or set REPRO_ENGINE to an engine of that platform.",
            ) from error
        raise
    finally:
        # A fault here would hide the first one; `repro clean` sweeps up.
        with machine.uninterrupted(), suppress(EngineError):
            _remove(engine, name)


def _check_memory_limit(engine: Engine, name: str) -> None:
    """An engine that cannot set the limit drops it, and a run that needs more would pass."""
    with engine.trying_to("create a container"):
        if not engine.api.inspect_container(name)["HostConfig"].get("Memory"):
            raise EngineError(
                f"the engine at {engine.address} cannot limit memory, and this run has a limit",
                "A rootless engine needs cgroup v2 for that, with the memory controller delegated.",
            )


def _configuration(spec: ContainerSpec) -> dict[str, Any]:
    grants = spec.grants
    return {
        "Image": spec.image,
        "Entrypoint": list(spec.entrypoint),
        "Hostname": HOST_NAME,
        "User": "0:0",  # the only user that every rootless engine can run
        "WorkingDir": "/",
        "Labels": {OWNER_LABEL: machine.owner()},
        "Healthcheck": {"Test": ["NONE"]},
        "Volumes": {spec.volume: {}} if spec.volume else {},
        # Stdin closes when this process goes, however it goes, and that ends the container.
        "AttachStdin": True,
        "OpenStdin": True,
        "StdinOnce": True,
        "StopTimeout": 0,
        "NetworkDisabled": not grants.network,  # starts in half the time of the mode alone
        "HostConfig": {
            "NetworkMode": "host" if grants.network else "none",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "LogConfig": {"Type": "none"},
            "Ulimits": [{"Name": name, "Soft": n, "Hard": n} for name, n in _ULIMITS.items()],
            "PidsLimit": _MOST_PROCESSES,
            "Memory": spec.memory or 0,
            "MemorySwap": spec.memory or 0,
            "Mounts": [
                {"Type": "bind", "Source": m.source, "Target": m.target, "ReadOnly": not m.writable}
                for m in grants.mounts
            ],
        },
    }


def _remove(engine: Engine, name: str, tries: int = 6) -> bool:
    """Podman refuses to remove a container that stops by itself at that very moment."""
    with engine.trying_to("remove a container"):
        try:
            engine.api.remove_container(name, v=True, force=True)
        except NotFound:
            return False
        except APIError as error:
            if tries > 1:
                time.sleep(2**-tries)
                return _remove(engine, name, tries - 1)
            if error.status_code == 409:  # another process is still removing it
                return False
            raise
    return True


def remove_abandoned(engine: Engine) -> int:
    """Remove the containers of `repro` processes that have gone, and count them."""
    with engine.trying_to("list its containers"):
        listed = engine.api.containers(all=True, filters={"label": OWNER_LABEL})
    return sum(_remove(engine, each["Id"]) for each in listed if _is_abandoned(each))


def _is_abandoned(listed: dict[str, Any]) -> bool:
    gone = machine.has_gone(listed["Labels"][OWNER_LABEL])
    if gone is not None:
        return gone
    old = time.time() - listed["Created"] > _ABANDONED_AFTER_SECONDS
    return bool(listed["State"] == "exited" or (listed["State"] != "running" and old))
