"""Writing records, and the artifacts of a pass, into a folder such as `failures/`."""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import msgspec

from repro import machine
from repro.model import Job, Outcome, Record, Summary
from repro.records import manifest as layout
from repro.records.manifest import SOURCE, Manifest, StoredFile, StoredSource, file_key

LAST = "last"
_IGNORE_ALL = "# Made by repro. This folder ignores itself.\n*\n"


def is_record_folder(folder: str, children: Collection[str]) -> bool:
    """Whether the folder is a record or a kept test, or one that `repro` made for its output."""
    if (layout.MANIFEST in children and SOURCE in children) or layout.KEPT_TEST in children:
        return True
    ignore = Path(folder, ".gitignore")
    size = len(_IGNORE_ALL)
    ours = ".gitignore" in children and ignore.is_file() and ignore.stat().st_size == size
    return ours and ignore.read_bytes() == _IGNORE_ALL.encode()


def make_records_folder(folder: Path) -> None:
    """A folder that holds files of the user's is not hidden from git."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        (folder / ".gitignore").write_text(_IGNORE_ALL)


def save(record: Record, folder: Path, name: str | None = None) -> Record:
    """Store the record under a name that no other has. It appears whole or not at all."""
    make_records_folder(folder)
    with _staging(folder) as staging:
        files = {}
        for path, file in _files_of(record).items():
            _place(file, staging / path)
            files[file_key(path)] = _measured(staging / path)
        _share_source(record.recipe.worktree.archive, folder, staging / SOURCE)
        (staging / layout.MANIFEST).write_bytes(layout.to_toml(_manifest(record, files)))
        names = [name, *_with_ids(name)] if name else _with_ids(name_for(record.recipe.command))
        return msgspec.structs.replace(record, path=_publish(staging, names))


def published(files: dict[str, bytes], folder: Path, name: str) -> Path:
    """A new folder of these files, which appears whole or not at all."""
    with _staging(folder) as staging:
        for path, data in files.items():
            _place(data, staging / path)
        return _publish(staging, [name, *_with_ids(name)])


def amend(path: Path, **facts: object) -> None:
    file = path / layout.MANIFEST
    manifest = layout.from_toml(file.read_bytes(), str(file))
    with machine.written_whole(file) as new:
        new.write(layout.to_toml(msgspec.structs.replace(manifest, **facts)))


def replace_last(outcome: Outcome, folder: Path) -> Path | None:
    """Put the artifacts of a run that has no record in the place of the previous such run's."""
    last = folder / LAST
    if is_record_folder(str(last), [".gitignore"]):  # else the folder is the user's own
        with _staging(folder) as bin, suppress(FileNotFoundError):
            last.rename(bin / LAST)
    if not outcome.artifacts:
        return None
    make_records_folder(folder)
    with _staging(folder) as staging:
        make_records_folder(staging)
        for name, file in outcome.artifacts.items():
            if name != ".gitignore":
                _place(file, staging / name)
        return _publish(staging, [LAST, *_with_ids(LAST)])


def copy_artifacts(outcome: Outcome, folder: Path) -> None:
    """Files of the same names are replaced, and nothing else in the folder is touched."""
    if not folder.exists():
        make_records_folder(folder)  # or the next snapshot would hold this run's results
    for name, file in outcome.artifacts.items():
        target = folder / name
        if not target.parent.resolve().is_relative_to(folder.resolve()):
            raise FileExistsError(f"{target.parent} is a link that leaves {folder}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with file.open("rb") as old, machine.written_whole(target) as new:
            shutil.copyfileobj(old, new, 2**20)


def copy_run(outcome: Outcome, folder: Path) -> None:
    """The log and the artifacts, laid out as in a record."""
    files = {layout.ARTIFACTS + name: file for name, file in outcome.artifacts.items()}
    copy_artifacts(
        msgspec.structs.replace(outcome, artifacts={layout.LOG: outcome.log, **files}), folder
    )


def name_for(command: Sequence[str]) -> str:
    """`tb/run.sh random 2` is `random-2`."""
    pairs = pairwise(command)
    values = (
        re.split("=|::", word)[-1] for before, word in pairs if "-" not in (before[:1], word[:1])
    )
    words = [Path(value).stem for value in values if re.fullmatch(r"[\w./+-]+", value, re.ASCII)]
    name = "-".join(words[:3]) or Path(command[0]).stem
    return re.sub(r"[^A-Za-z0-9_]+", "-", name)[:48].strip("-") or "run"


def _files_of(record: Record) -> dict[str, Path | bytes]:
    recipe = record.recipe
    assert not recipe.edits
    return {
        layout.LOG: record.outcome.log,
        **({layout.PATCH: record.patch} if record.patch else {}),
        **({layout.ANSWERS: recipe.feed} if recipe.feed is not None else {}),
        **{layout.TAPS + path: data for path, data in recipe.taps.items()},
        **{layout.SUPPORT + path: data for path, data in recipe.support.items()},
        **{layout.OVERLAY + path: data for path, data in recipe.overlay.items()},
        **{layout.ARTIFACTS + path: file for path, file in record.outcome.artifacts.items()},
    }


def _place(content: Path | bytes, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        target.write_bytes(content)
    else:
        machine.link_or_copy(content, target)


def _measured(path: Path) -> StoredFile:
    with path.open("rb") as file:
        return StoredFile(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def _manifest(record: Record, files: dict[str, StoredFile]) -> Manifest:
    tree = record.recipe.worktree
    return Manifest(
        format=layout.FORMAT,
        verified=record.verified,
        origin=record.origin,
        outcome=record.outcome.part(Summary),
        findings=record.findings,
        run=record.recipe.part(Job),
        image=record.recipe.image,
        files=files,
        source=StoredSource(tree.archive.stat().st_size, tree.sha256, tree.files, tree.size),
    )


def _share_source(archive: Path, folder: Path, target: Path) -> None:
    size = archive.stat().st_size
    for twin in (sibling / SOURCE for sibling in folder.iterdir()):
        with suppress(OSError):  # no record, just deleted, another user's, or too many links
            if twin.lstat().st_size == size and filecmp.cmp(twin, archive, shallow=False):
                target.hardlink_to(twin)
                return
    machine.link_or_copy(archive, target)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    staging = folder / f".partial-{os.urandom(6).hex()}"
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _with_ids(stem: str) -> list[str]:
    return [f"{stem}-{os.urandom(size).hex()}" for size in (2, 2, 2, 4, 8)]


def _publish(staging: Path, names: Iterable[str]) -> Path:
    """A rename never replaces a folder that has anything in it."""
    for name in names:
        target = staging.with_name(name)
        try:
            return staging.rename(target)
        except OSError:
            if not target.exists():
                raise
    return target
