"""Putting an old patch onto files that have changed since, and may have some of it already.

A hunk's few lines of context cannot tell whether it is there or a block that only looks like it
is. So a change counts as present only by a merge with the file that the patch was made from, or
by the hash that the patch has of the whole file.
"""

import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from repro.errors import PatchError
from repro.model import Edits, File
from repro.worktree.diffs import FilePatch, applied
from repro.worktree.files import write_files
from repro.worktree.git import NO_CONFIGURATION, git
from repro.worktree.revision import object_id_of

_HASH_AFTER = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)
_MARKER_SIZE = 41  # so that no line of a file is taken for the mark of a conflict
_MOST_CONFLICTS = 127  # git's exit status counts them


def merged(
    patches: Sequence[FilePatch],
    files: Edits,
    originals: Callable[[Collection[str]], Edits | None],
    scratch: Path,
) -> Edits:
    """The files with what they lack of the patches. Raises `PatchError` at a conflict.

    `originals` gives those files as they were before the patches, or None if they are lost.
    """
    if not patches:
        return {}
    bases = originals(files.keys())
    if bases is None:
        lacking = [each for each in patches if not _is_result_of(each, files[each.path])]
        return patched(lacking, files, scratch)
    wanted = patched(patches, bases, scratch)
    return {path: _merged(path, bases[path], files[path], wanted[path], scratch) for path in files}


def patched(patches: Sequence[FilePatch], files: Edits, scratch: Path) -> Edits:
    """As `applied`, but also where the files were checked out with other line ends."""
    files = dict(files)
    for patch in patches:
        files[patch.path] = _patched(patch, files[patch.path], scratch)
    return files


def _patched(patch: FilePatch, file: File | None, scratch: Path) -> File | None:
    for form in _with_any_line_ends(file):
        with suppress(PatchError):
            after = applied([patch], {patch.path: form}, scratch)[patch.path]
            return after if form == file else _ended_like(file, after)
    raise PatchError(patch.path)


def _is_result_of(patch: FilePatch, file: File | None) -> bool:
    if not (found := _HASH_AFTER.search(patch.text)):
        return file is not None and f"new mode 100{_mode(file)}".encode() in patch.text
    return any(_hash(form).startswith(found[1].decode()) for form in _with_any_line_ends(file))


def _merged(
    path: str, base: File | None, ours: File | None, theirs: File | None, scratch: Path
) -> File | None:
    if ours == base:
        return theirs
    if _ended_like(base, theirs) == theirs:  # else the line ends are part of the change
        base, theirs = _ended_like(ours, base), _ended_like(ours, theirs)
    if ours in (base, theirs):
        return theirs
    if not (base and ours and theirs and all(map(_is_text, (base, ours, theirs)))):
        raise PatchError(path)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        write_files(sides, Path(folder))
        arguments = ("merge-file", "--stdout", f"--marker-size={_MARKER_SIZE}", *sides)
        text = git(Path(folder), *arguments, env=NO_CONFIGURATION, worst_status=_MOST_CONFLICTS)
    before, conflict, _ = text.partition(b"<" * _MARKER_SIZE + b" ours")
    if conflict:
        raise PatchError(f"{path}:{len(before.splitlines()) + 1}")
    return replace(ours if theirs.executable == base.executable else theirs, data=text)


def _with_any_line_ends(file: File | None) -> list[File | None]:
    if file is None or not _is_text(file):
        return [file]
    return list(dict.fromkeys([file, _ended(file, b"\n"), _ended(file, b"\r\n")]))


def _ended_like(model: File | None, file: File | None) -> File | None:
    """A model that mixes its line ends is none."""
    if model and file and _is_text(model) and _is_text(file):
        ends = set(re.findall(rb"\r?\n", model.data))
        return _ended(file, ends.pop()) if len(ends) == 1 else file
    return file


def _ended(file: File, end: bytes) -> File:
    return replace(file, data=file.data.replace(b"\r\n", b"\n").replace(b"\n", end))


def _is_text(file: File) -> bool:
    return not file.is_link and b"\0" not in file.data


def _mode(file: File) -> str:
    return "755" if file.executable else "644"


def _hash(file: File | None) -> str:
    return object_id_of(len(file.data), [file.data]) if file else "0" * 40
