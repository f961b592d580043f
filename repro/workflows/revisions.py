"""Other commits of a record's repository, as edits to the record's worktree."""

import shutil
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from repro.errors import UsageError
from repro.model import Edits, GitAnswers, Record
from repro.workflows.session import Session
from repro.worktree import git, revision
from repro.worktree.snapshot import snapshot_of_revision
from repro.worktree.tree import Tree


class Checkout(NamedTuple):
    edits: Edits
    git: dict[str, GitAnswers]


def repository_here(cwd: Path, folder: str = ".") -> Path:
    """The repository that the user is in, or the one that a record had in that folder."""
    top = git.enclosing_repository(cwd) or git.enclosing_repository(cwd / folder)
    if top is None:
        raise UsageError(
            f"{cwd} is in no repository", "Run this in the one that the record is from."
        )
    return top


def design_test(globs: Sequence[str], folder: str = ".") -> Callable[[str], bool]:
    """Whether a path of a worktree is the design's. The globs start at the repository."""
    patterns = [glob.replace("\\", "/").removeprefix("./").rstrip("/") for glob in globs]
    patterns += [pattern.replace("**/", "") for pattern in patterns]
    patterns += [f"{pattern}/*" for pattern in patterns]
    prefix = "" if folder == "." else f"{folder}/"
    return lambda path: any(fnmatchcase(path.removeprefix(prefix), each) for each in patterns)


class Revisions:
    def __init__(self, session: Session, record: Record, tree: Tree, cwd: Path) -> None:
        self._session, self._record, self._tree = session, record, tree
        self.folder = record.origin.repository
        self.top = repository_here(cwd, self.folder)

    def resolve(self, name: str) -> str:
        return revision.resolve(self.top, name)

    def checkout(self, commit: str, patch: bytes = b"", keep: Collection[str] = ()) -> Checkout:
        """The files in `keep`, and those that are not of this repository, stay as recorded."""
        session, recipe, scratch = self._session, self._record.recipe, self._session.new_folder()
        try:
            taken = snapshot_of_revision(
                self.top, commit, scratch, session.limits, patch, self.folder
            )
            other = Tree(taken.worktree, session.limits)
            nested = tuple(f"{folder}/" for folder in recipe.git if folder != self.folder)
            inside = "" if self.folder == "." else f"{self.folder}/"

            def changes(path: str) -> bool:
                not_ours = path.startswith(nested) and path not in other.digests
                return path.startswith(inside) and not not_ours and path not in keep

            return Checkout(self._tree.edits_to(other, changes), recipe.git | taken.git)
        finally:
            shutil.rmtree(scratch)
