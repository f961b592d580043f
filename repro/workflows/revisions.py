"""Other commits of a record's repository, as edits to the record's worktree."""

from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from repro.errors import UsageError
from repro.model import Edits, GitAnswers, Record
from repro.workflows.session import Session
from repro.worktree import git, revision
from repro.worktree.commits import Commits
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
        self._session, self._record = session, record
        self.folder = record.origin.repository
        self.top = repository_here(cwd, self.folder)
        self._commits = Commits(tree, self.top, self.folder)

    def resolve(self, name: str) -> str:
        return revision.resolve(self.top, name)

    def checkout(self, commit: str, patch: bytes = b"", keep: Collection[str] = ()) -> Checkout:
        """The files in `keep`, and those that are not of this repository, stay as recorded."""
        recipe, scratch = self._record.recipe, self._session.scratch
        edits = self._commits.edits_to(commit, scratch, patch)
        nested = tuple(f"{folder}/" for folder in recipe.git if folder != self.folder)
        inside = "" if self.folder == "." else f"{self.folder}/"

        def changes(path: str) -> bool:
            not_ours = path.startswith(nested) and edits[path] is None
            return path.startswith(inside) and not not_ours and path not in keep

        answers = {self.folder: git.describe(self.top, commit, dirty=bool(patch))}
        return Checkout({p: edits[p] for p in filter(changes, edits)}, recipe.git | answers)
