"""Bringing back what a run wrote."""

import os
import posixpath
import tarfile
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from repro import wording
from repro.archive import Entry, Kind, entries_of
from repro.engine.containers import Container
from repro.errors import EngineError
from repro.model import SOURCE_ROOT
from repro.records.source import is_tree_path
from repro.runner.kit import in_container
from repro.runner.masking import Masker
from repro.worktree.products import without_build_products

_MOST_SINGLE_COPIES = 4  # of one top folder; each costs as much as copying many files at once


class Collector:
    """Copies artifacts into a folder until the room for them is used up."""

    def __init__(
        self, container: Container, folder: Path, room: int, secrets: Mapping[str, str]
    ) -> None:
        self.artifacts: dict[str, Path] = {}
        self.left_out: list[str] = []
        self._container = container
        self._folder = folder
        self._room = room
        self._secrets = secrets

    def collect(self, written: Iterable[str]) -> None:
        groups: dict[str, set[str]] = {}
        for path in without_build_products(filter(is_tree_path, written)):
            groups.setdefault(path.partition("/")[0] if "/" in path else "", set()).add(path)
        for wanted in groups.values():
            # Docker cannot be asked for a name that is not UTF-8, but gives it with its folder.
            if any(wording.as_text(path) != path for path in wanted):
                self._copy_from("", wanted)
            elif len(wanted) > _MOST_SINGLE_COPIES:
                self._copy_from(posixpath.commonpath(wanted), wanted)
            for path in sorted(wanted):  # also hard links, which the copy of a folder only names
                self._copy_from(path, wanted)
            self.left_out += map(wording.as_text, sorted(wanted))

    def _copy_from(self, top: str, wanted: set[str]) -> None:
        """Copy the wanted files at or under `top`, and take them out of `wanted`."""
        parent = posixpath.dirname(in_container(top))
        try:
            with closing(self._container.get(in_container(top))) as tar:
                for entry in entries_of(tar):
                    path = posixpath.join(parent, entry.path).removeprefix(f"{SOURCE_ROOT}/")
                    if entry.kind is Kind.FILE and path in wanted:
                        self._keep(path, entry)
                        wanted.remove(path)
                    if not wanted:
                        break
        except tarfile.TarError as error:
            raise EngineError(f"the engine sent a broken copy of {top}: {error}") from error

    def _keep(self, path: str, entry: Entry) -> None:
        name = os.fsdecode(Masker(self._secrets).feed(os.fsencode(path), last=True))
        # The verdict may stand in a JUnit file, so no limit keeps one out.
        if entry.size > self._room and not name.lower().endswith(".xml"):
            self.left_out.append(wording.as_text(name))
            return
        self._room -= min(entry.size, self._room)
        target = self.artifacts[name] = self._folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(Masker(self._secrets).masked(entry.content))
