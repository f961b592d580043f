"""Images as files: their layers, their settings, and an unpacked copy to run.

Many hosts may fill one store at once. Whatever is added is named by its content and appears by a
rename, so adding takes no lock.
"""

import fcntl
import gzip
import hashlib
import io
import json
import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
import zstandard

from repro import machine
from repro.archive import CHUNK, Entry, EntryKind, chunks_of, entries_of, file_entry, tar_chunks
from repro.engine.daemonless.files import is_whiteout, root_at
from repro.engine.daemonless.names import Names
from repro.engine.images import identity_of
from repro.engine.protocol import LocalImage
from repro.errors import ImageError

_DIGEST = r"\Asha256:[0-9a-f]{64}\Z"
Digest = Annotated[str, msgspec.Meta(pattern=_DIGEST)]
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_DAMAGE = (tarfile.TarError, zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError)
_LARGEST_JSON = 4 * CHUNK
_LARGEST_LAYER = 200 * 10**9


class _RootFs(msgspec.Struct):
    diff_ids: list[Digest]


class Settings(msgspec.Struct):
    """What we use of an image's configuration."""

    os: str
    architecture: str
    rootfs: _RootFs
    config: dict[str, Any] | None = None

    @property
    def volumes(self) -> list[str]:
        return list(map(str, (self.config or {}).get("Volumes") or ()))

    @property
    def variables(self) -> list[str]:
        return list(map(str, (self.config or {}).get("Env") or ()))


class _Manifest(msgspec.Struct, rename="pascal"):
    config: str
    repo_tags: list[str] | None = None


class _Layer(msgspec.Struct):
    """Beside each layer, so that unpacking reads it once."""

    size: int
    whiteouts: list[bytes]


class ImageStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._layers, self._images, self._roots = (
            machine.private_folder(folder / name) for name in ("layers", "images", "roots")
        )
        self.names = Names(folder / "names")

    def ids(self) -> list[str]:
        return [f"sha256:{file.name}" for file in sorted(self._images.glob("[!.]*"))]

    def find(self, reference: str) -> str | None:
        """The id of the image with that name or id."""
        image = self.names.get(reference) or reference
        is_there = re.fullmatch(_DIGEST, image) and _in(self._images, image).exists()
        return (
            image if is_there and not any(self.missing_layers(self.configuration(image))) else None
        )

    def configuration(self, image: str) -> bytes:
        return _in(self._images, image).read_bytes()

    def settings(self, image: str) -> Settings:
        return _parsed(self.configuration(image))

    def describe(self, image: str) -> LocalImage:
        settings = self.settings(image)
        config, layers = settings.config or {}, settings.rootfs.diff_ids
        return LocalImage(
            id=image,
            identity=identity_of(settings.os, settings.architecture, layers, config),
            platform=f"{settings.os}/{settings.architecture}",
            size=sum(self._facts(layer).size for layer in layers),
            labels=config.get("Labels") or {},
            claimed_digests=tuple(name for name in self.names.of(image) if "@" in name),
            has_volumes=bool(config.get("Volumes")),
        )

    def missing_layers(self, configuration: bytes) -> list[bool]:
        layers = _parsed(configuration).rootfs.diff_ids
        return [not _in(self._layers, layer).exists() for layer in layers]

    def add(self, configuration: bytes, blobs: Iterable[Iterable[bytes]], *names: str) -> str:
        """The blobs are the layers that the store lacks, compressed or not. Returns the id."""
        with self._incoming() as incoming:
            for blob in blobs:
                _stage(blob, incoming)
            return self._publish(configuration, incoming, names)

    def load(self, tar: Iterable[bytes]) -> None:
        """An archive of `docker save`. Its layers are known by their content, not by name."""
        texts: dict[str, bytes] = {}
        with self._incoming() as incoming:
            for entry in entries_of(tar):
                content = entry.content
                if entry.kind is EntryKind.FILE and entry.size < _LARGEST_JSON:
                    content = [data := b"".join(content)]
                    if data.lstrip().startswith((b"{", b"[")):
                        texts[posixpath.normpath(entry.path)] = data
                        continue
                if entry.size:
                    _stage(content, incoming)
            for each in msgspec.json.decode(texts.get("manifest.json", b""), type=list[_Manifest]):
                configuration = texts.get(posixpath.normpath(each.config), b"")
                self._publish(configuration, incoming, each.repo_tags or ())

    def save(self, image: str) -> Iterator[bytes]:
        layers = self.settings(image).rootfs.diff_ids
        name = {layer: f"{_in(Path(), layer)}.tar" for layer in layers}
        config = f"{_in(Path(), image)}.json"
        manifest = {"Config": config, "Layers": [name[each] for each in layers], "RepoTags": []}

        def entries() -> Iterator[Entry]:
            for layer, path in name.items():
                size = self._facts(layer).size
                yield Entry(path, EntryKind.FILE, 0o644, size=size, content=self.read_layer(layer))
            yield file_entry(config, self.configuration(image))
            yield file_entry("manifest.json", json.dumps([manifest]).encode())

        return tar_chunks(entries())

    def read_layer(self, layer: str) -> Iterator[bytes]:
        """Its tar. After the last chunk, this raises unless it had the right hash."""
        file, digest = _in(self._layers, layer), hashlib.sha256()
        with suppress(zstandard.ZstdError), zstandard.open(file) as tar:
            for chunk in chunks_of(tar):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != file.name:
            raise ImageError(f"{file} is damaged", "Delete it, and the image will be got again.")

    @contextmanager
    def unpacked(self, image: str) -> Iterator[Path]:
        """The image's files. Meanwhile, no process removes the image."""
        root = _in(self._roots, image)
        with _in(self._images, image).open("rb") as in_use:
            fcntl.flock(in_use, fcntl.LOCK_SH)
            with suppress(OSError):  # this host may only read the store
                os.utime(in_use.fileno())
            if not root.exists():
                self._unpack(image, root)
            yield root

    def last_use(self, image: str) -> float:
        """0 if the store does not have it."""
        file = _in(self._images, image)
        return file.stat().st_mtime if file.exists() else 0

    def remove(self, image: str) -> bool:
        """Also its layers, unless another image has them. False if it is in use."""
        file, layers = _in(self._images, image), set(self.settings(image).rootfs.diff_ids)
        with file.open("r+b") as in_use:
            try:
                fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            file.unlink()
        machine.remove_folder(_in(self._roots, image))
        for layer in layers.difference(*(self.settings(i).rootfs.diff_ids for i in self.ids())):
            _in(self._layers, layer).unlink(missing_ok=True)
            _in(self._layers, layer).with_suffix(".json").unlink(missing_ok=True)
        return True

    def remove_abandoned(self) -> int:
        return sum(map(machine.remove_abandoned, (self._layers, self._images, self._roots)))

    def _facts(self, layer: str) -> _Layer:
        text = _in(self._layers, layer).with_suffix(".json").read_bytes()
        return msgspec.json.decode(text, type=_Layer)

    @contextmanager
    def _incoming(self) -> Iterator[Path]:
        self.remove_abandoned()
        try:
            with machine.partial_folder(self._layers) as folder:
                yield folder
        except (*_DAMAGE, msgspec.DecodeError) as error:
            raise ImageError(f"the image is damaged: {error}") from error

    def _publish(self, configuration: bytes, incoming: Path, names: Iterable[str]) -> str:
        for layer in _parsed(configuration).rootfs.diff_ids:
            staged, kept = _in(incoming, layer), _in(self._layers, layer)
            if not (kept.exists() or staged.exists()):
                raise ImageError(f"the image is damaged: it has no layer with the hash {layer}")
            if not kept.exists():
                staged.with_suffix(".json").replace(kept.with_suffix(".json"))
                staged.replace(kept)
        image = f"sha256:{hashlib.sha256(configuration).hexdigest()}"
        for name in names:  # first, so that no other host takes the image for unused
            self.names.set(name, image)
        if not _in(self._images, image).exists():
            with machine.atomic_write(_in(self._images, image)) as file:
                file.write(configuration)
        return image

    def _unpack(self, image: str, target: Path) -> None:
        with machine.partial_folder(self._roots) as folder, root_at(folder) as root:
            for layer in self.settings(image).rootfs.diff_ids:
                tar = self.read_layer(layer)
                try:
                    root.remove_hidden(map(os.fsdecode, self._facts(layer).whiteouts))
                    root.write(each for each in entries_of(tar) if not is_whiteout(each.path))
                except (ValueError, tarfile.TarError) as error:
                    raise ImageError(f"the image cannot be unpacked: {error}") from error
                for _padding in tar:
                    pass
            folder.chmod(0o755)
            machine.sync_folder(
                folder
            )  # after a crash, files of no length would pass for the image
            try:
                folder.rename(target)
            except OSError:
                if not target.exists():  # or another host was first
                    raise


def _in(folder: Path, digest: str) -> Path:
    return folder / digest.removeprefix("sha256:")


def _parsed(configuration: bytes) -> Settings:
    try:
        return msgspec.json.decode(configuration, type=Settings)
    except msgspec.DecodeError as error:
        raise ImageError(f"the image's configuration is damaged: {error}") from None


def _stage(blob: Iterable[bytes], folder: Path) -> None:
    """Write a layer into the folder, under the hash of its plain tar."""
    digest, size, whiteouts = hashlib.sha256(), 0, []
    packer = zstandard.ZstdCompressor(level=1, threads=-1)

    def copied(write: Callable[[bytes], int]) -> Iterator[bytes]:
        nonlocal size
        for chunk in chunks_of(_decompressing(blob)):
            if (size := size + len(chunk)) > _LARGEST_LAYER:
                raise tarfile.ReadError("a layer is too large")
            digest.update(chunk)
            write(chunk)
            yield chunk

    with zstandard.open(folder / "layer", "wb", cctx=packer) as file:
        tar = copied(file.write)
        with suppress(tarfile.TarError):  # it may be no layer. If it is one, unpacking will say so
            for entry in entries_of(tar):
                if is_whiteout(entry.path):
                    whiteouts.append(os.fsencode(entry.path))
        for _rest in tar:
            pass
    staged = (folder / "layer").replace(folder / digest.hexdigest())
    staged.with_suffix(".json").write_bytes(msgspec.json.encode(_Layer(size, whiteouts)))


def _decompressing(blob: Iterable[bytes]) -> IO[bytes] | io.BufferedIOBase:
    file = io.BufferedReader(_ChunkFile(blob), CHUNK)
    if file.peek(len(_ZSTD)).startswith(_ZSTD):
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return gzip.GzipFile(fileobj=file) if file.peek(len(_GZIP)).startswith(_GZIP) else file


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
