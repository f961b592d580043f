"""Bringing back what a run wrote."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from repro import wording
from repro.archive import Entry, Kind
from repro.model import SOURCE_ROOT
from repro.records.paths import is_tree_path
from repro.runner.kit import in_container
from repro.runner.masking import Masker
from repro.runner.sandbox import Sandbox
from repro.worktree.products import without_build_products


class Collected(NamedTuple):
    artifacts: dict[str, Path]
    left_out: list[str]


def collect(
    sandbox: Sandbox, under: Sequence[str], folder: Path, room: int, secrets: Mapping[str, str]
) -> Collected:
    """Copy what was written at or under those paths of the worktree, until the room is used up."""
    written = map(_in_worktree, sandbox.written(list(map(in_container, under))))
    wanted = set(without_build_products(filter(is_tree_path, written)))
    artifacts = {}
    for path, entry in _files(sandbox, wanted):
        name = os.fsdecode(Masker(secrets).feed(os.fsencode(path), last=True))
        # The verdict may stand in a JUnit file, so no limit keeps one out.
        if entry.size <= room or name.lower().endswith(".xml"):
            wanted.remove(path)
            room -= min(entry.size, room)
            artifacts[name] = folder / name
            artifacts[name].parent.mkdir(parents=True, exist_ok=True)
            with artifacts[name].open("wb") as file:
                file.writelines(Masker(secrets).masked(entry.content))
    left_out = (Masker(secrets).feed(os.fsencode(path), last=True) for path in sorted(wanted))
    return Collected(artifacts, [wording.as_text(os.fsdecode(name)) for name in left_out])


def _files(sandbox: Sandbox, wanted: set[str]) -> Iterator[tuple[str, Entry]]:
    """Waves last, so that one of them cannot take the room of all the logs."""
    batches = [sorted(wanted, key=lambda path: (path.endswith((".vcd", ".fst", ".fsdb")), path))]
    for paths in batches:
        for entry in sandbox.get(list(map(in_container, paths))):
            path = _in_worktree(entry.path)
            if entry.kind is Kind.FILE and path in wanted:
                yield path, entry
            elif entry.kind is Kind.HARD_LINK and path in wanted and len(paths) > 1:
                batches.append([path])  # a tar has the content only under the first of its names


def _in_worktree(path: str) -> str:
    return path.removeprefix(f"{SOURCE_ROOT}/")
