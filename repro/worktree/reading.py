"""Reading each listed file once: for the archive, and for what else must be known of it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from msgspec import Struct

from repro.archive import Entry, Kind, file_entry
from repro.errors import WorktreeError
from repro.records.source import FIRST_MTIME
from repro.streams import CHUNK
from repro.worktree import credentials
from repro.worktree.layout import Layout
from repro.worktree.listing import Item
from repro.worktree.memo import Findings
from repro.worktree.patch import LARGEST_FILE, Changes
from repro.worktree.scripts import is_script

# Where a link to the worktree would take the place of something that the container needs.
_NO_ALIAS_UNDER = ("/src/", "/repro/", "/proc/", "/sys/", "/dev/")
_NO_ALIAS_AT = ("/bin", "/etc", "/home", "/lib", "/opt", "/root", "/tmp", "/usr", "/var")


class Reader(Struct, frozen=True):
    layout: Layout
    times: Mapping[int, int]
    changes: Changes
    secrets: list[bytes]

    def entries(self, items: Iterable[Item], findings: Findings) -> Iterator[Entry]:
        for item in items:
            if item.kind is not Kind.FILE:
                entry = Entry(item.path, item.kind, mtime=FIRST_MTIME, target=item.target)
                self.changes.see(entry)
                yield entry
                continue
            try:
                file = open(f"{self.layout.base}/{item.path}", "rb")  # noqa: PTH123, SIM115
            except OSError as error:
                raise WorktreeError(f"{item.path} cannot be read: {error.strerror}") from error
            with file:
                if read := self._read(item, file, findings):
                    self.changes.see(read)
                    yield read

    def _read(self, item: Item, file: BinaryIO, findings: Findings) -> Entry | None:
        mtime = self.times[item.mtime_ns]
        if item.size > LARGEST_FILE:
            return Entry(item.path, Kind.FILE, item.mode, mtime, item.size, _exactly(file, item))
        data = file.read()
        if self._must_stay_out(item, data):
            findings.credentials.append(os.fsencode(item.path))
            return None
        if is_script(item.path, data):
            findings.scripts.read(data)
        for host_path, place in self.layout.places.items():
            if os.fsencode(host_path) in data and _can_be_alias(host_path):
                findings.aliases[host_path] = place
        return file_entry(item.path, data, item.mode, mtime)

    def _must_stay_out(self, item: Item, data: bytes) -> bool:
        if any(secret in data for secret in self.secrets):
            return True
        layout = self.layout
        return credentials.holds_credential(data) and layout.base / item.path not in layout.inputs


def _exactly(file: BinaryIO, item: Item) -> Iterator[bytes]:
    """The archive has been told the size already, so it must hold."""
    left = item.size
    while left and (chunk := file.read(min(left, CHUNK))):
        left -= len(chunk)
        yield chunk
    if left or os.fstat(file.fileno()).st_mtime_ns != item.mtime_ns:
        raise WorktreeError(f"{item.path} changed while it was being read", "Try again.")


def _can_be_alias(host_path: str) -> bool:
    return host_path not in _NO_ALIAS_AT and not f"{host_path}/".startswith(_NO_ALIAS_UNDER)
