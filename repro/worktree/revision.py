"""The files of a commit, written somewhere else, with the user's checkout left alone."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from repro.errors import WorktreeError
from repro.worktree.git import SUBMODULE_MODE, fields, git, is_repository


def resolve(top: Path, revision: str) -> str:
    asked = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    is_option = revision.startswith("-")  # rev-parse has --end-of-options only since git 2.30
    if not is_option and (commit := git(top, *asked, worst_status=1).decode().strip()):
        return commit
    raise WorktreeError(f"the repository {top} has no commit {revision}", "Fetch it first.")


def write_tree(top: Path, commit: str, folder: Path, scratch: Path) -> None:
    """All that a checkout would have, with the submodules that the user has set up."""
    check_out(top, commit, folder, scratch)
    for mode, object_id, path in _tree(top, commit):
        if mode == SUBMODULE_MODE:
            (folder / path).mkdir(parents=True, exist_ok=True)
            if is_repository(top / path):
                write_tree(top / path, resolve(top / path, object_id), folder / path, scratch)


def check_out(
    top: Path, commit: str, folder: Path, scratch: Path, only: Collection[str] | None = None
) -> list[str]:
    """Write files as a checkout would, filters and line ends included, and list them."""
    paths = [
        path
        for mode, _, path in _tree(top, commit)
        if mode != SUBMODULE_MODE and (only is None or path in only)
    ]
    with tempfile.TemporaryDirectory(dir=scratch) as private:
        env = {"GIT_INDEX_FILE": f"{private}/index"}
        # Each of these would write to the repository, or run a hook of the user's.
        plain = ("splitIndex=false", "sparseCheckout=false", f"hooksPath={os.devnull}")
        settings = [word for setting in plain for word in ("-c", f"core.{setting}")]
        git(top, *settings, "read-tree", "--no-recurse-submodules", commit, env=env)
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        checkout = ("checkout-index", "-z", "--stdin", f"--prefix={folder}/")
        git(top, *settings, *checkout, stdin=names, env=env)
    return paths


def commits_between(top: Path, good: str, bad: str) -> dict[str, list[str]]:
    """The commits that `bad` has and `good` has not, each with its parents."""
    lines = git(top, "rev-list", "--parents", bad, f"^{good}", "--").decode().splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def subject(top: Path, commit: str) -> str:
    shown = git(top, "log", "-1", "--no-show-signature", "--format=%s", commit, "--")
    return shown.decode(errors="replace").strip()


def _tree(top: Path, commit: str) -> list[tuple[str, str, str]]:
    """The mode, object and path of each entry."""
    entries = []
    for line in fields(git(top, "ls-tree", "-r", "-z", commit)):
        facts, _, path = line.partition("\t")
        mode, _, object_id = facts.split()
        entries.append((mode, object_id, path))
    return entries
