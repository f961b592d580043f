"""Pulling and pushing images by the OCI distribution protocol, with Docker's logins."""

import gzip
import hashlib
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedRandom
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec
import requests
from docker import auth
from docker.errors import DockerException

from repro.archive import CHUNK
from repro.engine.daemonless.names import full_name
from repro.engine.daemonless.store import Digest, ImageStore
from repro.engine.images import split_reference
from repro.engine.protocol import Progress
from repro.errors import ImageError

_OCI, _DOCKER = "application/vnd.oci.image", "application/vnd.docker.distribution.manifest"
_MANIFEST = f"{_OCI}.manifest.v1+json"
_ACCEPTED = f"{_MANIFEST}, {_OCI}.index.v1+json, {_DOCKER}.v2+json, {_DOCKER}.list.v2+json"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_TIMEOUT = 120
_LARGEST_JSON = 4 * CHUNK


class _Platform(msgspec.Struct):
    os: str = ""
    architecture: str = ""


class _Descriptor(msgspec.Struct):
    digest: Digest
    size: int
    platform: _Platform = msgspec.field(default_factory=_Platform)


class _Manifest(msgspec.Struct):
    """Of an image, or of a list of its variants."""

    config: _Descriptor | None = None
    layers: list[_Descriptor] = []
    manifests: list[_Descriptor] = []


def pull(store: ImageStore, reference: str, platform: str, progress: Progress) -> None:
    name, tag = split_reference(full_name(reference))
    with _repository(name, f"pull {reference}") as repository:
        digest, manifest = repository.manifest(tag)
        if manifest.manifests:
            variants = {f"{m.platform.os}/{m.platform.architecture}": m for m in manifest.manifests}
            if platform not in variants:
                raise ImageError(f"could not pull {reference}: it has no variant for {platform}")
            manifest = repository.manifest(variants[platform].digest)[1]
        if manifest.config is None:
            raise ImageError(f"could not pull {reference}: it is not an image")
        configuration = repository.small(f"blobs/{manifest.config.digest}", manifest.config.digest)
        missing = zip(manifest.layers, store.missing_layers(configuration), strict=False)
        blobs = (repository.layer(layer, progress) for layer, lacks in missing if lacks)
        store.add(configuration, blobs, reference, f"{name}@{digest}")


def push(store: ImageStore, image: str, reference: str, progress: Progress) -> None:
    name, tag = split_reference(full_name(reference))
    with _repository(name, f"push {reference}") as repository:
        layers = []
        for layer in store.settings(image).rootfs.diff_ids:
            progress(f"Pushing {layer[:19]}")
            with _gzipped(store.read_layer(layer)) as file:
                layers.append(repository.upload(file, f"{_OCI}.layer.v1.tar+gzip"))
        with tempfile.TemporaryFile() as file:
            file.write(store.configuration(image))
            config = repository.upload(file, f"{_OCI}.config.v1+json")
        manifest = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": layers}
        text, kind = json.dumps(manifest).encode(), {"Content-Type": _MANIFEST}
        repository.request("PUT", f"manifests/{tag}", data=text, headers=kind).close()


@contextmanager
def _gzipped(chunks: Iterable[bytes]) -> Iterator[BufferedRandom]:
    """The same bytes each time, so that a registry can tell that it has them."""
    with tempfile.TemporaryFile() as file:
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packer:
            packer.writelines(chunks)
        yield file


@contextmanager
def _repository(name: str, action: str) -> Iterator["_Repository"]:
    try:
        with requests.Session() as web:
            yield _Repository(web, name)
    except requests.HTTPError as error:
        status = f"{error.response.status_code} {error.response.reason}"
        login = ["If it needs a login, put one in ~/.docker/config.json."]
        raise ImageError(
            f"could not {action}: the registry answered {status}",
            *(login if error.response.status_code in (401, 403) else []),
        ) from error
    except requests.RequestException as error:
        cause = f"the registry could not be reached ({type(error).__name__})"
        raise ImageError(f"could not {action}: {cause}") from error
    except (ValueError, DockerException) as error:
        raise ImageError(f"could not {action}: {error}") from error


class _Repository:
    """As for Docker, only a registry on this machine may speak plain HTTP."""

    def __init__(self, web: requests.Session, name: str) -> None:
        self._web, (self._registry, _, path) = web, name.partition("/")
        host = "registry-1.docker.io" if self._registry == "docker.io" else self._registry
        self._url = f"https://{host}/v2/{path}/"
        self._authorization: Any = None
        if _LOOPBACK.fullmatch(urlsplit(self._url).hostname or ""):
            try:
                web.get(f"https://{host}/v2/", timeout=_TIMEOUT).close()
            except requests.exceptions.SSLError:
                self._url = f"http://{host}/v2/{path}/"

    def manifest(self, tag: str) -> tuple[str, _Manifest]:
        text = self.small(f"manifests/{tag}", tag if ":" in tag else None)
        return _digest(text), msgspec.json.decode(text, type=_Manifest)

    def small(self, route: str, digest: str | None) -> bytes:
        data = b""
        with self.request("GET", route, headers={"Accept": _ACCEPTED}) as reply:
            for chunk in reply.iter_content(CHUNK):
                if len(data := data + chunk) > _LARGEST_JSON:
                    raise ValueError(f"its {route} is too large")
        if digest not in (None, _digest(data)):
            raise ValueError(f"the registry sent other content than {digest}")
        return data

    def layer(self, layer: _Descriptor, progress: Progress) -> Iterator[bytes]:
        """The store checks its hash."""
        size = 0
        with self.request("GET", f"blobs/{layer.digest}") as reply:
            for chunk in reply.iter_content(CHUNK):
                if (size := size + len(chunk)) > layer.size:
                    raise ValueError(f"its layer {layer.digest} is larger than it says")
                progress(f"{layer.digest[:19]} {100 * size // layer.size}%")
                yield chunk

    def upload(self, file: BufferedRandom, kind: str) -> dict[str, object]:
        """Unless the registry has it. Returns its descriptor."""
        file.seek(0)
        digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        descriptor = {"mediaType": kind, "digest": digest, "size": file.tell()}
        try:
            self.request("HEAD", f"blobs/{digest}").close()
        except requests.HTTPError:
            with self.request("POST", "blobs/uploads/") as started:
                place = urljoin(started.url, started.headers.get("Location", ""))
            file.seek(0)
            binary = {"Content-Type": "application/octet-stream"}
            self.request("PUT", place, params={"digest": digest}, data=file, headers=binary).close()
        return descriptor

    def request(self, method: str, route: str, **options: Any) -> requests.Response:
        url = urljoin(self._url, route)
        is_ours = urlsplit(url)[:2] == urlsplit(self._url)[:2]
        for is_last in (False, True):
            login = self._authorization if is_ours else None
            reply = self._web.request(
                method, url, auth=login, stream=True, timeout=_TIMEOUT, **options
            )
            # Whoever a redirect leads to must not get to ask for the login.
            if reply.status_code != 401 or is_last or not is_ours or reply.history:
                break
            reply.close()
            self._log_in(reply.headers.get("WWW-Authenticate", ""))
            if hasattr(options.get("data"), "seek"):
                options["data"].seek(0)
        reply.raise_for_status()
        return reply

    def _log_in(self, challenge: str) -> None:
        known = auth.load_config().resolve_authconfig(self._registry) or {}
        found = {name.lower(): value for name, value in known.items()}
        login = (found["username"], found["password"]) if found.get("password") else None
        asked = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if not challenge.lower().startswith("bearer"):
            self._authorization = login
            return
        realm = asked.pop("realm", "")
        if urlsplit(realm).scheme not in ("https", urlsplit(self._url).scheme):
            raise ValueError("the registry asks for a login over plain HTTP")
        query = {"service": asked.get("service"), "scope": asked.get("scope", "").split()}
        with self._web.get(realm, params=query, auth=login, timeout=_TIMEOUT) as reply:
            reply.raise_for_status()
            granted = msgspec.json.decode(reply.content, type=dict[str, Any])
        token = granted.get("token") or granted.get("access_token")

        def with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        self._authorization = with_token


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
