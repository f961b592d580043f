"""A snapshot of the user's tree, or of a commit."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from repro.archive import Kind
from repro.model import GitAnswers, Limits, Worktree
from repro.records.frames import SourceWriter
from repro.records.index import finished
from repro.records.manifest import PATCH, SOURCE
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

# When more than this must be read again, the tree gets a new memo.
_MOST_STALE_BATCHES = 4
_MOST_STALE_BYTES = 20 * 10**6


class Snapshot(Struct, frozen=True):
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
        known = {batch.key for batch in earlier[0].batches} if earlier else set()
        stale = [batch for batch in batches if batch.key and batch.key not in known]
        if not earlier or len(stale) > _MOST_STALE_BATCHES or _size_of(stale) > _MOST_STALE_BYTES:
            memos.remember(layout, Memo(worktree.sha256, times, batches), worktree.archive)

    patch = None
    if text := changes.patch():
        patch = scratch / PATCH
        patch.write_bytes(text)
    return Snapshot(listing, worktree, patch, aliases, scripts)


def snapshot_of_revision(
    top: Path,
    commit: str,
    scratch: Path,
    limits: Limits,
    patch: bytes = b"",
    folder: str = ".",
    only: Collection[str] | None = None,
) -> Snapshot:
    """What a snapshot of a fresh checkout of the commit would be, with the patch applied.

    The checkout is in `folder` of the worktree, and may have `only` some of its files.
    Raises `PatchError` if the patch does not apply.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        tree = Path(temporary).resolve()
        revision.write_tree(top, commit, tree / folder, scratch, only)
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
        return finished(writer), batches


def _size_of(batches: list[Batch]) -> int:
    return sum(batch.frame.size for batch in batches)
