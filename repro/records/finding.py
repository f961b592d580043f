"""From a path that a user gave to the records that it stands for."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from repro import wording
from repro.errors import RecordError
from repro.model import Limits
from repro.records.manifest import MANIFEST
from repro.records.places import FolderPlace, Place, ZipPlace
from repro.records.stored import StoredRecord


def find_records(path: Path, scratch: Path, limits: Limits) -> list[StoredRecord]:
    """A record, a folder of them, a pack, a zip of any of these, or `pack.zip/NAME`."""
    if path.name == MANIFEST:
        path = path.parent
    whole = next(filter(Path.exists, (path, *path.parents)))
    if whole.is_file():
        places = _in_zip(_open_zip(whole, whole), scratch, limits)
        found = [each for each in places if whole == path or _is_meant(each, path)]
    elif whole == path:
        found = list(_in_folder(path)) or list(_in_zips(sorted(path.rglob("*.zip"))))
    else:
        raise RecordError(f"{path} does not exist")
    if not found:
        raise RecordError(
            f"there is no record in {path}", f"A record is a folder with a {MANIFEST}."
        )
    return list(map(StoredRecord, found))


def find_record(path: Path, scratch: Path, limits: Limits) -> StoredRecord:
    first, *others = found = find_records(path, scratch, limits)
    if others:
        raise RecordError(
            f"{path} holds {wording.plural(len(found), 'record')}; name one of them:",
            wording.some_of((str(each.path) for each in found), most=10, between="\n  "),
        )
    return first


def _is_meant(place: Place, path: Path) -> bool:
    return place.path.is_relative_to(path) or place.path.name == path.name


def _in_folder(top: Path) -> Iterator[Place]:
    for folder, subfolders, files in os.walk(top):
        if MANIFEST in files:
            subfolders.clear()
            yield FolderPlace(Path(folder))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))


def _in_zips(files: Iterable[Path]) -> Iterator[Place]:
    for file in files:
        yield from _records_of(_open_zip(file, file))


def _in_zip(top: ZipPlace, scratch: Path, limits: Limits) -> list[Place]:
    """A CI service puts whatever it is given into a zip, a pack too."""
    if found := list(_records_of(top)):
        return found
    inner = [top / name for name in sorted(top.members) if name.endswith(".zip")]
    if sum(each.size() or 0 for each in inner) > limits.record:
        raise RecordError(f"the zips in {top.path} are over {wording.size(limits.record)}")
    for each in inner:
        with each.open() as packed, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
            if (start := packed.read(2)) != b"PK":
                continue
            copy.write(start)
            shutil.copyfileobj(packed, copy, 2**20)
        found += _records_of(_open_zip(Path(copy.name), each.path))
    return found


def _records_of(top: ZipPlace) -> Iterator[Place]:
    folders = {posixpath.dirname(name) for name in top.members if _is_manifest(name)}
    for folder in sorted(folders):
        # One inside another is an artifact of that one.
        if folders.isdisjoint(str(above).removesuffix(".") for above in Path(folder).parents):
            yield top / folder


def _is_manifest(name: str) -> bool:
    *folders, last = name.split("/")
    return last == MANIFEST and all(part and not part.startswith(".") for part in folders)


def _open_zip(file: Path, shown_as: Path) -> ZipPlace:
    with file.open("rb") as opened:
        if opened.read(2) != b"PK":
            raise RecordError(f"{shown_as} is neither a record's folder nor a zip")
    return ZipPlace.of(file, shown_as)
