"""The client of `wrapper.sh`: running commands and moving files in one container."""

import io
import itertools
import os
import shlex
import sys
import tarfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

from repro import wording
from repro.archive import Entry, EntryKind, entries_of, file_entry, tar_chunks
from repro.engine.protocol import HOST_NAME, STDOUT, Container
from repro.errors import Cancelled, EngineError
from repro.judge.disk import LAST_WORDS, says_disk_is_full
from repro.model import SOURCE_ROOT, Ending
from repro.runner.inputs import in_container
from repro.runner.log import Sink, partial_match_start

_Item = TypeVar("_Item")

FIXED_ENVIRONMENT = {
    "HOME": "/root",
    "HOSTNAME": HOST_NAME,
    "LANG": "C.UTF-8",
    "LOGNAME": "root",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "TZ": "UTC",
    "USER": "root",
}
_SECONDS_TO_FLUSH = 3
_MAX_STOP_REQUESTS = 20
_POLL_SECONDS = 0.02  # between checks for a timeout or a cancellation
_MAX_REPLY_SIZE = 64 * 2**20
_MAX_SIZE_BY_STDIN = 8 * 2**20
_PATHS_PER_REQUEST = 200
_MAX_PATH_LENGTH = 4095
_FOLDERS_PER_CD = 15  # each name has at most 255 bytes, so this many fit in a path
_KILLED = 128 + 9
_FULL = 10**6  # bytes free
_NEARLY_FULL = 10**9


class _WrapperExited(Exception):
    """The container's output ended before the wrapper had replied."""


class _StopSchedule(NamedTuple):
    """When to next ask the command to stop, and how often it has been asked."""

    due: float
    requests: int = 0


class WrittenFile(NamedTuple):
    """A file that a step wrote. Only GNU find reports the mode and the size."""

    path: str
    is_new: bool  # by its mtime, which a copy or a move may have preserved
    mode: int | None
    size: int | None


class FileListing(NamedTuple):
    files: list[WrittenFile]
    links: list[str]  # old and new
    private_folders: list[str]


class StepChanges(NamedTuple):
    """Everything that a step changed in the container's files."""

    paths: list[str]
    files: list[str]
    layout: bytes  # their types, modes and targets, and the names in the folders among them


class Sandbox:
    """Files go through the image's `tar` where an engine's own copy is slower."""

    def __init__(self, container: Container, *, network: bool) -> None:
        self.container = container
        self.alive = True
        self.has_build = True  # False from `pack_build` until `unpack_build` succeeds
        self.cancelled: threading.Event | None = None
        self._stop: _StopSchedule | None = None
        self._unread = b""
        self._stderr = b""  # the container runtime's error, if it cannot start the wrapper
        token = os.urandom(12).hex()
        self._marker = b"\0" + token.encode()
        hosts = f"echo 127.0.0.1 localhost {HOST_NAME} {'>>' if network else '>'}/etc/hosts"
        container.send(f"repro_marker={token}; {hosts}\n".encode())
        self._has_tar = self._request("repro_has_tar") == b"0"

    def run(
        self,
        command: Sequence[str],
        folder: str,
        env: Mapping[str, str],
        timeout: float | None,
        sink: Sink,
        max_output: int = sys.maxsize,
    ) -> Ending:
        """Run a command and send its output to `sink`. It is stopped after `max_output` bytes."""
        assignments = [f"{name}={value}" for name, value in {**FIXED_ENVIRONMENT, **env}.items()]
        self._send("repro_run", in_container(folder), *assignments, "--", *command)
        self._stop = None if timeout is None else _StopSchedule(time.monotonic() + timeout)
        try:
            tail, flooded = self._forward_output(sink, max_output)
            was_asked, self._stop = bool(self._stop and self._stop.requests), None
            killed = b"".join(self._until_marker()).decode(errors="replace").split("\n")
            ended, *disks = b"".join(self._until_marker()).splitlines()
            status, stopped, oom_kills = map(int, ended.split())
        except (_WrapperExited, ValueError):
            self.alive = False
            if self.container.ran_out_of_memory():
                return Ending(_KILLED, out_of_memory=True)
            raise self._stopped_error() from None
        if stopped and not was_asked:  # the engine closed its stdin
            raise self._stopped_error()
        _check_disk_space(disks, says_disk_is_full(tail))
        if flooded:  # its own status depends on how far it got before the request to stop
            return Ending(_KILLED, flooded=True)
        killed_jobs = () if stopped else tuple(sorted(set(filter(None, killed))))
        return Ending(
            status, timed_out=bool(stopped), out_of_memory=bool(oom_kills), killed_jobs=killed_jobs
        )

    def put(self, entries: Iterable[Entry]) -> None:
        """Copy files in. Their paths are relative to the root."""
        if self.container.copies_quickly or not self._has_tar:
            return self.container.copy_in(entries)
        start: list[Entry] = []
        rest, size = iter(entries), 0
        for entry in rest:
            if (size := size + entry.size + 2 * tarfile.BLOCKSIZE) > _MAX_SIZE_BY_STDIN:
                return self.container.copy_in(itertools.chain(start, [entry], rest))
            start.append(entry._replace(content=list(entry.content)))
        tar = b"".join(tar_chunks(start))
        self._send("repro_put", str(len(tar)))
        self.container.send(tar)
        return None if self._read_reply() == b"0" else self.container.copy_in(start)

    def delete(self, paths: Sequence[str]) -> None:
        for batch in _batches(paths):
            output = bytearray()
            if self.run(("rm", "-f", *batch), ".", {}, None, output.extend).exit_status:
                raise EngineError(f"could not delete files: {output.decode(errors='replace')}")

    def get_files(self, paths: Sequence[str]) -> Iterator[Entry]:
        """Copy files out, each under its absolute path. Unreadable ones are skipped."""
        wanted = set(paths)
        batches = list(_batches([path for path in paths if not _is_too_long(path)]))
        batches += [[path] for path in paths if _is_too_long(path)]
        try:
            for batch in batches:
                for entry in self._get_by_tar(batch) if self._has_tar else self._get_singly(batch):
                    if entry.kind is EntryKind.FILE and entry.path in wanted:
                        wanted.remove(entry.path)
                        yield entry
                    elif entry.kind is EntryKind.HARD_LINK and len(batch) > 1:
                        batches.append([entry.path])  # the tar has its content under another name
        except tarfile.TarError as error:
            raise EngineError(f"could not copy files out of the container: {error}") from error

    def written_files(self, paths: Sequence[str]) -> FileListing:
        """What is at or under those paths, and was written since `start_tracking_writes`."""
        listing = FileListing([], [], [])
        if SOURCE_ROOT in paths and (changes := self.container.changes_in(SOURCE_ROOT)):
            paths = [*(path for path in paths if path != SOURCE_ROOT), *changes.paths]
            listing.links.extend(changes.links)
        for batch in _batches(paths if self.alive else []):
            for line in self._list("repro_written", *batch):
                kind, mode, size, path = line.split(" ", 3)
                if kind == "link":
                    listing.links.append(path)
                elif kind == "private":
                    listing.private_folders.append(path)
                elif mode == "-":
                    listing.files.append(WrittenFile(path, kind == "new", None, None))
                else:
                    listing.files.append(WrittenFile(path, kind == "new", int(mode, 8), int(size)))
        return listing

    def resolve_links(self, links: Sequence[str]) -> dict[str, str]:
        targets: dict[str, str] = {}
        for batch in _batches(links):
            replies = os.fsdecode(self._request("repro_resolve", *batch)).split("\0")[:-1]
            targets.update(zip(batch, replies[-len(batch) :], strict=True))
        return targets

    def heads(self, files: Sequence[WrittenFile], length: int) -> dict[str, Entry]:
        """Each file's entry by its path, with only the first bytes of its content."""
        heads = {}
        for batch in _batches([file for file in files if file.size is not None]):
            sizes = [min(file.size or 0, length) for file in batch]
            reply = self._request("repro_starts", str(length), *(file.path for file in batch))
            if len(reply) == sum(sizes):
                content = io.BytesIO(reply)
                for file, size in zip(batch, sizes, strict=True):
                    facts = (file.mode or 0, 0, file.size or 0, [content.read(size)])
                    heads[file.path] = Entry(file.path, EntryKind.FILE, *facts)
        for entry in self.get_files([file.path for file in files if file.path not in heads]):
            start = bytearray()
            for chunk in entry.content:
                start += chunk[: length - len(start)]
            heads[entry.path] = entry._replace(content=[bytes(start)])
        return heads

    def first_bytes(self, path: str, length: int) -> bytes:
        return self._request("repro_starts", str(length), path)

    def changes(self) -> StepChanges | None:
        """Since `start_tracking_writes`. None if the image's tools cannot list or pack them."""
        words = self._request("repro_changes").split(b"\0")[:-1]
        in_folders, status = self._read_reply(), self._read_reply()
        if status != b"0":
            return None
        listed = sorted(set(zip(words[::2], words[1::2], strict=True)))
        types = {os.fsdecode(each.split(b" ", 2)[2]): each[:1] for each, _ in listed}
        if b"s" in types.values():  # tar skips sockets
            return None
        files = [path for path, kind in types.items() if kind == b"f"]
        layout = b"\0".join([*itertools.chain(*listed), in_folders])
        return StepChanges(sorted(types), files, layout)

    def pack_build(self, changes: StepChanges, volume: str | None) -> bool:
        """Move the changes into a tar, and add all of the volume. False if nothing was moved."""
        paths = [path for path in changes.paths if not f"{path}/".startswith(f"{volume}/")]
        children_first = b"".join(os.fsencode(path) + b"\0" for path in reversed(paths))
        self.put([file_entry("repro/built", children_first)])
        self.has_build = self._request("repro_pack_build", *([volume] if volume else [])) != b"0"
        return not self.has_build

    def unpack_build(self) -> None:
        self.has_build = self._request("repro_unpack_build") == b"0"

    def new_ccache_files(self) -> list[str]:
        """Those added since `mark_worktree_ready`."""
        return self._list("repro_compiled") if self.alive else []

    def preload(self) -> None:
        """Have the programs of the next step load our library."""
        self._send("repro_preload")

    def stop_after_draws(self, count: int) -> None:
        """Stop the next command soon after it has made that many random draws."""
        self.container.send(f"repro_most_draws={count}\n".encode())

    def mark_worktree_ready(self) -> None:
        self.container.send(b"true >/repro/born\n")

    def start_tracking_writes(self) -> None:
        """From now on, only newer files count as written."""
        self._send("repro_stamp")

    def _forward_output(self, sink: Sink, max_output: int) -> tuple[bytes, bool]:
        """Returns the end of the output, and whether it exceeded `max_output`."""
        tail = bytearray()
        for data in self._until_marker():
            if max_output > 0:
                sink(data[:max_output])
            if 0 <= max_output < len(data):
                self._ask_to_stop(self._stop or _StopSchedule(0))
            max_output -= len(data)
            tail += data[-LAST_WORDS:]
            del tail[:-LAST_WORDS]
        return bytes(tail), max_output < 0

    def _get_by_tar(self, paths: Sequence[str]) -> Iterator[Entry]:
        if is_deep := _is_too_long(paths[0]):
            *folders, name = paths[0].split("/")
            self._send("repro_get_deep", *map("/".join, _batches(folders, _FOLDERS_PER_CD)), name)
        else:
            self._send("repro_get", *(path[1:] for path in paths))
        with self._expecting_a_reply():
            tar = self._until_marker()
            for entry in entries_of(tar):
                yield entry._replace(path=paths[0] if is_deep else f"/{entry.path}")
            for _padding in tar:
                pass

    def _get_singly(self, paths: Sequence[str]) -> Iterator[Entry]:
        for path in paths:
            with closing(self.container.copy_out(path)) as tar:
                for entry in itertools.islice(entries_of(tar), 1):
                    yield entry._replace(path=path)

    def _list(self, *request: str) -> list[str]:
        return sorted(set(filter(None, os.fsdecode(self._request(*request)).split("\0"))))

    def _request(self, *words: str) -> bytes:
        self._send(*words)
        return self._read_reply()

    def _send(self, *words: str) -> None:
        line = shlex.join(words).replace("\n", "'\"$repro_newline\"'")
        self.container.send(os.fsencode(line) + b"\n")

    def _read_reply(self) -> bytes:
        reply = bytearray()
        with self._expecting_a_reply():
            for data in self._until_marker():
                reply += data
                if len(reply) > _MAX_REPLY_SIZE:
                    raise EngineError(
                        "the run wrote too many files to list",
                        "Have the command delete the files that it does not need.",
                    )
        return bytes(reply)

    def _until_marker(self) -> Iterator[bytes]:
        while (end := self._unread.find(self._marker)) < 0:
            if data := self._take(partial_match_start(self._unread, [self._marker])):
                yield data
            if self.cancelled and self.cancelled.is_set():
                raise Cancelled
            if self._stop and time.monotonic() >= self._stop.due:
                self._ask_to_stop(self._stop)
            self._receive(_POLL_SECONDS if self.cancelled or self._stop else None)
        if data := self._take(end + len(self._marker))[:end]:
            yield data

    def _ask_to_stop(self, stop: _StopSchedule) -> None:
        if stop.requests == _MAX_STOP_REQUESTS:
            raise EngineError(
                "the run could not be stopped, so there is no verdict",
                "The command killed repro's watchdog (`kill -9 -1` does), or the engine hangs.",
            )
        self.container.send(b"\n")
        self._stop = _StopSchedule(time.monotonic() + _SECONDS_TO_FLUSH, stop.requests + 1)

    def _take(self, size: int) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def _receive(self, timeout: float | None) -> None:
        pieces = self.container.receive(timeout)
        if pieces is None:
            raise _WrapperExited
        self._unread += b"".join(data for channel, data in pieces if channel == STDOUT)
        errors = b"".join(data for channel, data in pieces if channel != STDOUT)
        self._stderr = (self._stderr + errors)[-500:]

    @contextmanager
    def _expecting_a_reply(self) -> Iterator[None]:
        try:
            yield
        except _WrapperExited:
            raise self._stopped_error() from None

    def _stopped_error(self) -> EngineError:
        if stderr := self._stderr.decode(errors="replace").strip():
            return EngineError(f"the container could not start: {stderr}")
        return EngineError(
            "the container stopped before the run ended, so there is no verdict",
            "Something killed it, or the engine went down. Run `repro doctor`, and try again.",
        )


def _check_disk_space(disks: Iterable[bytes], reported_full: bool) -> None:
    """A tool that hits a full disk may print nothing, or may delete what it had written."""
    for numbers in map(bytes.split, disks):
        if len(numbers) != 5 or not all(map(bytes.isdigit, numbers)):
            continue  # the image's `stat` prints another format
        block, blocks, free_blocks, inodes, free_inodes = map(int, numbers)
        free = block * free_blocks if free_inodes or not inodes else 0
        if blocks and free < (_NEARLY_FULL if reported_full else _FULL):  # some report no size
            raise EngineError(
                f"the engine's disk is full ({wording.size(free)} free), so there is no verdict",
                "Run `repro clean`, or check whether the run keeps writing files forever.",
            )


def _is_too_long(path: str) -> bool:
    return len(os.fsencode(path)) > _MAX_PATH_LENGTH


def _batches(items: Sequence[_Item], size: int = _PATHS_PER_REQUEST) -> Iterator[Sequence[_Item]]:
    return (items[i : i + size] for i in range(0, len(items), size))
