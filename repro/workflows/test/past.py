"""The trees that tests were recorded on. A whole record has its own; a kept test names a commit."""

import threading
from collections.abc import Collection, Mapping
from pathlib import Path

from repro.errors import ReproError
from repro.model import Edits, Worktree
from repro.records.kept import KeptTest
from repro.workflows.revisions import repository_here
from repro.workflows.session import Session
from repro.worktree import diffs, merging, revision
from repro.worktree.snapshot import snapshot_of_revision
from repro.worktree.tree import Tree


class Past:
    """`whole` has the worktree of each test that is a record, by the test's path. Thread-safe."""

    def __init__(self, session: Session, cwd: Path, whole: Mapping[Path, Worktree]) -> None:
        self._session, self._cwd = session, cwd
        trees = {tree.sha256: Tree(tree, session.limits) for tree in whole.values()}
        self._whole = {path: trees[tree.sha256] for path, tree in whole.items()}
        self._commits: dict[tuple[str, str], Tree] = {}
        self._lock = threading.Lock()

    def recorded(self, test: KeptTest) -> tuple[Tree, Edits]:
        """A tree, and the edits that make it the one that ran. Raises `ReproError` if gone."""
        if test.path in self._whole:
            return self._whole[test.path], {}
        tree, scratch = self._commit_of(test), self._session.scratch
        patches = diffs.split(test.patch, scratch)
        return tree, merging.patched(patches, tree.read({each.path for each in patches}), scratch)

    def unpatched(self, test: KeptTest, paths: Collection[str]) -> Edits | None:
        """Those files as they were before the test's patch, if they can still be had."""
        scratch = self._session.scratch
        try:
            if test.path not in self._whole:
                return self._commit_of(test).read(paths)
            patches = [each for each in diffs.split(test.patch, scratch) if each.path in paths]
            return diffs.applied(patches, self._whole[test.path].read(paths), scratch, "--reverse")
        except ReproError:
            return None

    def _commit_of(self, test: KeptTest) -> Tree:
        session, commit, folder = self._session, test.terms.commit, test.terms.repository
        if commit is None:
            raise ReproError("it has no commit")
        with self._lock:
            if (commit, folder) not in self._commits:
                top, scratch = repository_here(self._cwd, folder), session.new_folder()
                taken = snapshot_of_revision(
                    top, revision.resolve(top, commit), scratch, session.limits, folder=folder
                )
                self._commits[commit, folder] = Tree(taken.worktree, session.limits)
            return self._commits[commit, folder]
