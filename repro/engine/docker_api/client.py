"""Finding a Docker or Podman API to talk to, and turning its errors into ours."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import docker
import requests
import urllib3
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.context import ContextAPI
from docker.errors import (
    APIError,
    DockerException,
    StreamParseError,
    create_api_error_from_http_exception,
)
from docker.utils import kwargs_from_env

from repro.archive import CHUNK
from repro.errors import EngineError, NoDaemonError

_ERRORS = (
    DockerException,
    StreamParseError,  # raised when an event stream is cut off; not a DockerException
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    ConnectionError,
)
_CONNECT_TIMEOUT = 20


class Client:
    """A connection to an engine that has replied to a ping."""

    def __init__(self, address: str, api: docker.APIClient) -> None:
        self.address = address
        self.api: Any = api  # the published stubs disagree with the library in too many places

    @contextmanager
    def trying_to(self, action: str) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            raise EngineError(
                f"the engine at {self.address} could not {action}: {root_cause(error)}"
            ) from error

    @cached_property
    def about(self) -> dict[str, Any]:
        """The engine's product, version and platform."""
        with self.trying_to("report its version"):
            return dict(self.api.version())

    @property
    def is_podman(self) -> bool:
        return any("Podman" in part["Name"] for part in self.about.get("Components", ()))

    @property
    def platform(self) -> str:
        return f"{self.about['Os']}/{self.about['Arch']}"

    def request(self, method: str, route: str, **options: Any) -> requests.Response:
        """For the parameters that docker-py lacks. It raises docker-py's errors."""
        url = f"{self.api.base_url}/v{self.api.api_version}/{quote(route, safe='/:@')}"
        response: requests.Response = self.api.request(method, url, **options)
        try:
            response.raise_for_status()
        except requests.HTTPError as error:
            create_api_error_from_http_exception(error)
        return response

    def get(self, route: str, **query: str) -> dict[str, Any]:
        return dict(self.request("GET", route, params=query).json())

    def download(
        self, action: str, route: str, **query: bytes | str | None
    ) -> Generator[bytes, None, None]:
        """Unlike docker-py's streams, this one releases the connection when it is closed early."""
        plain = {"Accept-Encoding": "identity"}
        with (
            self.trying_to(action),
            self.request("GET", route, params=query, headers=plain, stream=True) as response,
        ):
            yield from response.raw.stream(CHUNK)


def root_cause(error: BaseException) -> str:
    """The message of the innermost exception. The libraries wrap it several times."""
    if isinstance(error, APIError):
        return str(error.explanation or error)
    inner = error.__cause__ or error.__context__
    return root_cause(inner) if inner else getattr(error, "strerror", None) or str(error)


@contextmanager
def open_client() -> Iterator[Client]:
    with ExitStack() as stack:
        client = _configured_engine(stack) or _discovered_engine(stack)
        stack.callback(client.api.close)
        yield client


def _configured_engine(stack: ExitStack) -> Client | None:
    """The engine that the user named. If it is down, that is an error: there is no fallback."""
    chosen = os.environ.get("REPRO_ENGINE")
    if chosen == "podman":
        return _podman(stack)
    try:
        if address := chosen or os.environ.get("DOCKER_HOST"):
            return _connect_to(
                **kwargs_from_env(environment={**os.environ, "DOCKER_HOST": address})
            )
        context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    except DockerException as error:
        raise EngineError(
            f"the engine's settings cannot be used: {error}",
            "Check REPRO_ENGINE and the DOCKER_* variables.",
        ) from error
    if context is None:
        raise EngineError("the chosen Docker context does not exist", "See: docker context ls")
    return None if context.Name == "default" else _connect_to(str(context.Host), context.TLSConfig)


def _discovered_engine(stack: ExitStack) -> Client:
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    sockets = (
        Path("/var/run/docker.sock"),
        runtime / "docker.sock",
        Path.home() / ".docker/run/docker.sock",
        runtime / "podman/podman.sock",
        Path("/run/podman/podman.sock"),
    )
    errors = []
    for path in filter(os.path.exists, sockets):
        try:
            return _connect_to(f"unix://{path}")
        except EngineError as error:
            errors.append(error)
    if shutil.which("podman"):
        try:
            return _podman(stack)
        except EngineError as error:
            errors.insert(0, error)
    if errors:
        raise NoDaemonError(str(errors[0]))
    raise NoDaemonError(
        "no Docker or Podman was found",
        "Install Podman or Docker, or set REPRO_ENGINE to an engine's URL.",
    )


def _connect_to(base_url: str, tls: Any = None) -> Client:
    def client(version: str, timeout: Any) -> docker.APIClient:
        api = docker.APIClient(base_url, version, timeout, tls or False, max_pool_size=64)
        api.trust_env = False  # a web proxy or CA bundle is not meant for the engine
        return api

    try:
        # A ping gives the API version much sooner than docker-py's own detection does.
        with client(MINIMUM_DOCKER_API_VERSION, _CONNECT_TIMEOUT) as api:
            response = api.get(f"{api.base_url}/_ping", timeout=_CONNECT_TIMEOUT)
        if version := response.headers.get("Api-Version"):
            return Client(base_url, client(version, None))  # saves and loads take minutes
        cause = f"HTTP {response.status_code} from a server that is not Docker or Podman"
    except (*_ERRORS, OSError) as error:
        cause = root_cause(error)
    if "Permission denied" in cause:
        remedy = "Join the group `docker`, or use Podman: REPRO_ENGINE=podman."
    elif "paramiko" in cause:
        remedy = "An ssh:// engine needs: pip install 'rtl-repro[ssh]'."
    else:
        remedy = "Start it, or set REPRO_ENGINE to another engine's URL or to `podman`."
    raise EngineError(f"the engine at {base_url} does not answer: {cause}", remedy)


def _podman(stack: ExitStack) -> Client:
    if not shutil.which("podman"):
        raise EngineError(
            "REPRO_ENGINE is `podman`, but Podman is not installed",
            "Install it, or unset REPRO_ENGINE.",
        )
    on_macos = sys.platform == "darwin"
    return _connect_to(_podman_machine() if on_macos else stack.enter_context(_podman_service()))


def _podman_machine() -> str:
    """On macOS, Podman runs in a virtual machine, which serves the API already."""
    template = "{{.State}} {{.ConnectionInfo.PodmanSocket.Path}}"
    done = subprocess.run(
        ["podman", "machine", "inspect", "--format", template],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    state, _, path = done.stdout.strip().partition(" ")
    if state != "running":
        raise EngineError(
            f"Podman's machine is not running: {done.stderr.strip() or f'it is {state}'}",
            "Start it:  podman machine start    (the first time:  podman machine init --now)",
        )
    return f"unix://{path}"


@contextmanager
def _podman_service() -> Iterator[str]:
    """Podman's API on a private socket. It stops when its stdin closes, so it ends with us."""
    script = """
        podman system service --time=0 "unix://$1/api.sock" 2>"$1/errors" &
        service=$!
        exec 3<&0
        (read -r _ <&3; kill $service) 2>/dev/null &
        wait $service
    """
    with (
        tempfile.TemporaryDirectory(prefix="repro-podman-") as folder,
        # A session of its own, so that it outlives Ctrl-C for long enough to remove containers.
        subprocess.Popen(
            ["sh", "-c", script, "sh", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        ) as service,
    ):
        deadline = time.monotonic() + _CONNECT_TIMEOUT
        while not _is_listening(f"{folder}/api.sock"):
            if service.poll() is not None or time.monotonic() > deadline:
                output = Path(folder, "errors").read_text(errors="replace").strip()
                raise EngineError(f"Podman's API service did not start: {output or 'no answer'}")
            time.sleep(0.005)
        yield f"unix://{folder}/api.sock"


def _is_listening(path: str) -> bool:
    """A socket's file appears a moment before it accepts connections."""
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(path) == 0
