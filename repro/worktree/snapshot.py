"""Reading each listed file once: into the archive, and for what else must be known of it."""

import os
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from repro.archive import Entry, Kind, file_entry
from repro.errors import WorktreeError
from repro.model import GitAnswers, Limits, Worktree
from repro.records.manifest import PATCH, SOURCE
from repro.records.source import FIRST_MTIME, write_source
from repro.streams import CHUNK
from repro.worktree import credentials, revision
from repro.worktree.diffs import apply_in
from repro.worktree.git import Repository, describe
from repro.worktree.layout import Layout
from repro.worktree.listing import Item, Listing, Reason, Standing, list_tree
from repro.worktree.patch import LARGEST_FILE, Changes
from repro.worktree.scripts import Scripts, is_script

# Where a link to the worktree would take the place of something that the container needs.
_NO_ALIAS_UNDER = ("/src/", "/repro/", "/proc/", "/sys/", "/dev/")
_NO_ALIAS_AT = ("/bin", "/etc", "/home", "/lib", "/opt", "/root", "/tmp", "/usr", "/var")


@dataclass(frozen=True)
class Snapshot:
    listing: Listing
    worktree: Worktree
    patch: Path | None
    aliases: dict[str, str]
    scripts: Scripts

    @property
    def git(self) -> dict[str, GitAnswers]:
        repositories = self.listing.repositories.items()
        return {folder: each.answers for folder, each in repositories if each.answers}

    @property
    def untracked(self) -> list[str]:
        """With the inputs that git does not track."""
        return [
            item.path
            for item in self.listing.items
            if item.kind is not Kind.FOLDER
            and item.standing is not Standing.TRACKED
            and item.path not in self.listing.left_out
        ]


def take_snapshot(listing: Listing, scratch: Path, secrets: Collection[str] = ()) -> Snapshot:
    """Files that hold a credential, or one of the `secrets`, join `listing.left_out`."""
    reader = _Reader(listing, Changes(listing, scratch), [os.fsencode(s) for s in secrets if s])
    worktree = write_source(reader.entries(), scratch / SOURCE)
    patch = None
    if text := reader.changes.patch():
        patch = scratch / PATCH
        patch.write_bytes(text)
    return Snapshot(listing, worktree, patch, reader.aliases, reader.scripts)


def snapshot_of_revision(
    top: Path, commit: str, scratch: Path, limits: Limits, patch: bytes = b"", folder: str = "."
) -> Snapshot:
    """What a snapshot of a fresh checkout of the commit would be, with the patch applied.

    The checkout is in `folder` of the worktree. Raises `PatchError` if the patch does not apply.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        tree = Path(temporary).resolve()
        revision.write_tree(top, commit, tree / folder, scratch)
        if patch:
            apply_in(tree, patch)
        listing = list_tree(Layout(tree, tree), limits, all_tracked=True)
        snapshot = take_snapshot(listing, scratch)
    listing.repositories[folder] = Repository(tree, describe(top, commit, dirty=bool(patch)))
    return snapshot


@dataclass
class _Reader:
    listing: Listing
    changes: Changes
    secrets: list[bytes]
    aliases: dict[str, str] = field(default_factory=dict)
    scripts: Scripts = field(default_factory=Scripts)

    def entries(self) -> Iterator[Entry]:
        # `make` must see the same order of times, and the times themselves are noise.
        times = sorted({item.mtime_ns for item in self.listing.items})
        ranked = {time: FIRST_MTIME + rank for rank, time in enumerate(times)}
        base = self.listing.layout.base
        for item in self.listing.items:
            if item.kind is not Kind.FILE:
                entry = Entry(item.path, item.kind, mtime=FIRST_MTIME, target=item.target)
                self.changes.see(entry)
                yield entry
                continue
            try:
                file = open(f"{base}/{item.path}", "rb")  # noqa: PTH123, SIM115
            except OSError as error:
                raise WorktreeError(f"{item.path} cannot be read: {error.strerror}") from error
            with file:
                if read := self._read(item, file, ranked[item.mtime_ns]):
                    self.changes.see(read)
                    yield read

    def _read(self, item: Item, file: BinaryIO, mtime: int) -> Entry | None:
        if item.size > LARGEST_FILE:
            return Entry(item.path, Kind.FILE, item.mode, mtime, item.size, _exactly(file, item))
        data = file.read()
        if self._must_stay_out(item, data):
            self.listing.left_out[item.path] = Reason.CREDENTIAL
            return None
        if is_script(item.path, data):
            self.scripts.read(data)
        for host_path, place in self.listing.layout.places.items():
            if os.fsencode(host_path) in data and _can_be_alias(host_path):
                self.aliases[host_path] = place
        return file_entry(item.path, data, item.mode, mtime)

    def _must_stay_out(self, item: Item, data: bytes) -> bool:
        if any(secret in data for secret in self.secrets):
            return True
        layout = self.listing.layout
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
