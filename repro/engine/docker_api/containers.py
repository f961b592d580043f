"""Throwaway containers: isolated, driven through stdin, and removed whatever happens."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from docker.errors import APIError, NotFound

from repro import machine
from repro.archive import Entry, tar_chunks
from repro.engine.docker_api import streams
from repro.engine.docker_api.client import Client
from repro.engine.protocol import HOST_NAME, MAX_PROCESSES, ContainerSpec
from repro.errors import EngineError, ImageError

_OWNER_LABEL = "repro.owner"
_ULIMITS = {"core": 0, "nofile": 4096, "nproc": 16384}  # engines differ in their defaults
_TO_INSTALL = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETGID", "SETUID"]
_ABANDONED_AFTER_SECONDS = 24 * 3600


class DockerContainer:
    copies_quickly = False  # a copy takes 40 ms

    def __init__(self, client: Client, name: str, stream: streams.Stream) -> None:
        self._client, self._name = client, name
        self.send, self.receive = stream.send, stream.receive

    def copy_in(self, entries: Iterable[Entry]) -> None:
        with self._client.trying_to("copy files into a container"):
            self._client.api.put_archive(self._name, "/", tar_chunks(entries))

    def copy_out(self, path: str) -> Generator[bytes, None, None]:
        action, route = f"copy {path} out of a container", f"containers/{self._name}/archive"
        return self._client.download(action, route, path=os.fsencode(path))

    def changes_in(self, folder: str) -> None:
        return None

    def interact(self, command: Sequence[str], folder: str, env: Mapping[str, str]) -> int:
        return streams.interact(self._client, self._name, command, folder, env)

    def commit(self, name: str, label: str, *, is_last_use: bool = False) -> None:
        repository, _, tag = name.rpartition(":")
        changes = f"LABEL {label}"
        with self._client.trying_to("cache a worktree or a build"):
            # Only the idle wrapper runs in it, and a rootless engine may be unable to pause it.
            self._client.api.commit(self._name, repository, tag, pause=False, changes=changes)

    def ran_out_of_memory(self) -> bool:
        with self._client.trying_to("finish a run"):
            self._client.api.wait(self._name)
            return bool(self._client.api.inspect_container(self._name)["State"]["OOMKilled"])


@contextmanager
def running(client: Client, spec: ContainerSpec, variant: str | None) -> Iterator[DockerContainer]:
    # We choose the name, so that we can remove it even if the reply to its creation is lost.
    name = f"repro-{os.urandom(8).hex()}"
    try:
        # After an interrupt here, the removal could reach the engine before the creation ends.
        with machine.uninterrupted(), client.trying_to("create a container"):
            client.api.create_container_from_config(_configuration(spec), name, variant)
        if spec.memory:
            _check_memory_limit(client, name)
        with client.trying_to("attach to a container"):  # before the start, or output is lost
            channels = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            attached = client.api.attach_socket(name, channels)
        # Closed before the removal, which would hang on output that nobody reads.
        with closing(streams.Stream(attached)) as stream:
            with client.trying_to("start a container"):
                client.api.start(name)
            yield DockerContainer(client, name, stream)
    except EngineError as error:
        if "exec format error" in str(error).lower():
            raise ImageError(
                f"this {client.platform} engine cannot run an image for {spec.platform}",
                "Have it emulate that platform (on Debian: apt-get install qemu-user-static),",
                "or set REPRO_ENGINE to an engine of that platform.",
            ) from error
        raise
    finally:
        # An error here would hide the first one. `repro clean` removes what is left.
        with machine.uninterrupted(), suppress(EngineError):
            _remove(client, name)


def _check_memory_limit(client: Client, name: str) -> None:
    """An engine that cannot set the limit ignores it, and a run that needs more would pass."""
    with client.trying_to("create a container"):
        if not client.api.inspect_container(name)["HostConfig"].get("Memory"):
            raise EngineError(
                f"the engine at {client.address} cannot limit memory, and this run has a limit",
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
        "Labels": {_OWNER_LABEL: machine.owner()},
        "Healthcheck": {"Test": ["NONE"]},
        "Volumes": {spec.volume: {}} if spec.volume else {},
        # Stdin closes when this process ends, even if it is killed, and that stops the container.
        "AttachStdin": True,
        "OpenStdin": True,
        "StdinOnce": True,
        "StopTimeout": 0,
        "NetworkDisabled": not grants.network,  # halves the start time of NetworkMode alone
        "HostConfig": {
            "NetworkMode": "host" if grants.network else "none",
            "CapDrop": ["ALL"],
            "CapAdd": _TO_INSTALL if spec.installs else [],
            "SecurityOpt": ["no-new-privileges"],
            "LogConfig": {"Type": "none"},
            "Ulimits": [{"Name": name, "Soft": n, "Hard": n} for name, n in _ULIMITS.items()],
            "PidsLimit": MAX_PROCESSES,
            "Memory": spec.memory or 0,
            "MemorySwap": spec.memory or 0,
            "Mounts": [
                {"Type": "bind", "Source": m.source, "Target": m.target, "ReadOnly": not m.writable}
                for m in grants.mounts
            ],
        },
    }


def _remove(client: Client, name: str, tries: int = 6) -> bool:
    """Podman refuses to remove a container that stops by itself at that very moment."""
    with client.trying_to("remove a container"):
        try:
            client.api.remove_container(name, v=True, force=True)
        except NotFound:
            return False
        except APIError as error:
            if tries > 1:
                time.sleep(2**-tries)
                return _remove(client, name, tries - 1)
            if error.status_code == 409:  # another process is still removing it
                return False
            raise
    return True


def remove_abandoned(client: Client) -> int:
    with client.trying_to("list its containers"):
        listed = client.api.containers(all=True, filters={"label": _OWNER_LABEL})
    return sum(_remove(client, each["Id"]) for each in listed if _is_abandoned(each))


def _is_abandoned(listed: dict[str, Any]) -> bool:
    has_ended = machine.has_ended(listed["Labels"][_OWNER_LABEL])
    if has_ended is not None:
        return has_ended
    old = time.time() - listed["Created"] > _ABANDONED_AFTER_SECONDS
    return bool(listed["State"] == "exited" or (listed["State"] != "running" and old))
