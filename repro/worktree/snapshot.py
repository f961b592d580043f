"""A snapshot of the user's tree, or of a commit."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from repro.archive import Kind
from repro.model import GitAnswers, Limits, Shortcut, Worktree
from repro.records.manifest import PATCH, SOURCE
from repro.records.source import SourceWriter
from repro.worktree import memo as memos
from repro.worktree import revision
from repro.worktree.diffs import apply_in
from repro.worktree.git import Repository, describe
from repro.worktree.layout import Layout
from repro.worktree.listing import Item, Listing, Reason, Standing, list_tree
from repro.worktree.memo import Batch, Findings, Memo
from repro.worktree.patch import Changes
from repro.worktree.reading import Reader
from repro.worktree.scripts import Scripts

# Past either, a tree has moved so far from its memo that it gets a new one.
_MOST_CHANGED_BATCHES = 32
_MOST_CHANGED_BYTES = 100 * 10**6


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


def take_snapshot(
    listing: Listing, scratch: Path, secrets: Collection[str] = (), *, once: bool = False
) -> Snapshot:
    """Files that hold a credential, or one of the `secrets`, join `listing.left_out`.

    A large tree gets a memo for next time, unless it is taken only `once`.
    """
    layout, changes = listing.layout, Changes(listing, scratch)
    with_memo = not (once or secrets)
    earlier = memos.recall(layout, scratch) if with_memo else None
    times = earlier and memos.ranked_times(listing.items, earlier[0].times)
    if not times:
        earlier, times = None, memos.ranked_times(listing.items, {}) or {}
    reader = Reader(layout, times, changes, [os.fsencode(each) for each in secrets if each])
    worktree, batches = _archive(listing.items, reader, scratch / SOURCE, earlier)

    scripts, aliases = Scripts(), {}
    for findings in (batch.findings for batch in batches):
        scripts.add(findings.scripts)
        aliases.update(findings.aliases)
        listing.left_out.update(
            dict.fromkeys(map(os.fsdecode, findings.credentials), Reason.CREDENTIAL)
        )
    if with_memo and worktree.is_large:
        kept = [item for item in listing.items if item.path not in listing.left_out]
        files, folders = memos.paths_of(kept, folders=False), memos.paths_of(kept, folders=True)
        memo = Memo(worktree.sha256, times, batches, files, folders)
        if shortcut := earlier and _shortcut(*earlier, memo, worktree.archive):
            worktree = replace(worktree, shortcut=shortcut)
        elif not earlier or earlier[0].batches != batches:
            memos.remember(layout, memo, worktree.archive)
    patch = None
    if text := changes.patch():
        patch = scratch / PATCH
        patch.write_bytes(text)
    return Snapshot(listing, worktree, patch, aliases, scripts)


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
        snapshot = take_snapshot(listing, scratch, once=True)
    listing.repositories[folder] = Repository(tree, describe(top, commit, dirty=bool(patch)))
    return snapshot


def _archive(
    items: list[Item], reader: Reader, path: Path, earlier: tuple[Memo, Path] | None
) -> tuple[Worktree, list[Batch]]:
    known = {batch.key: batch for batch in earlier[0].batches if batch.key} if earlier else {}
    batches = []
    with path.open("xb") as file:
        writer = SourceWriter(file)
        for some in memos.batches_of(items):
            key = memos.key_of(some, reader.times)
            if (
                earlier
                and key in known
                and not reader.changes.wants_any(item.path for item in some)
            ):
                batches.append(replace(known[key], frame=writer.copy(known[key].frame, earlier[1])))
            else:
                findings = Findings()
                batches.append(Batch(key, writer.add(reader.entries(some, findings)), findings))
        return writer.finish(), batches


def _shortcut(earlier: Memo, earlier_archive: Path, now: Memo, archive: Path) -> Shortcut | None:
    """None when nothing has changed, or too much."""
    same = {batch.frame.sha256 for batch in earlier.batches}
    changed = [batch.frame for batch in now.batches if batch.frame.sha256 not in same]
    if (
        now.sha256 == earlier.sha256
        or len(changed) > _MOST_CHANGED_BATCHES
        or sum(frame.size for frame in changed) > _MOST_CHANGED_BYTES
        or not set(earlier.folders) <= set(now.folders)
    ):
        return None
    with archive.with_name("changed.tar.zst").open("xb") as file:
        writer = SourceWriter(file)
        for frame in changed:
            writer.copy(frame, archive)
        deleted = tuple(map(os.fsdecode, sorted({*earlier.files} - {*now.files})))
        return Shortcut(earlier.worktree(earlier_archive), writer.finish().archive, deleted)
