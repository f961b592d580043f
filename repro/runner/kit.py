"""The files that a container gets besides the image: the worktree, and the sandbox's own few."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from repro.archive import Entry, Kind, file_entry
from repro.model import SOURCE_ROOT, GitAnswers, Job
from repro.records.source import AFTER_EVERY_MTIME, FIRST_MTIME

ENTRYPOINT = ("/bin/sh", "/repro/wrapper.sh")


def kit_entries(job: Job) -> list[Entry]:
    entries = [
        Entry("root", Kind.FOLDER, 0o700),
        Entry("tmp", Kind.FOLDER, 0o1777),
        file_entry("repro/wrapper.sh", _script("wrapper.sh")),
        file_entry("repro/stamp", b"", mtime=AFTER_EVERY_MTIME),
    ]
    if job.git:
        entries.append(file_entry("repro/bin/git", _script("git.sh"), 0o755))
        entries.append(file_entry("repro/git-answers", _git_answers(job.git)))
    for host_path, place in job.aliases.items():
        entries.append(Entry(host_path.lstrip("/"), Kind.LINK, target=in_container(place)))
    return entries


def worktree_entries(entries: Iterable[Entry]) -> Iterator[Entry]:
    root = SOURCE_ROOT.lstrip("/")
    yield Entry(root, Kind.FOLDER, mtime=FIRST_MTIME)
    for entry in entries:
        yield entry._replace(path=f"{root}/{entry.path}")


def overlay_entries(overlay: dict[str, bytes]) -> Iterator[Entry]:
    """Dated before everything, so that they set off no rebuild and do not count as written."""
    for path, data in overlay.items():
        yield file_entry(in_container(path).lstrip("/"), data, 0o755, FIRST_MTIME)


def in_container(path: str) -> str:
    return posixpath.normpath(f"{SOURCE_ROOT}/{path}")


def _script(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()


def _git_answers(repositories: dict[str, GitAnswers]) -> bytes:
    """Shell that sets the answers of the innermost repository around `$here`."""
    lines = ["top=''", 'case "$here/" in']
    for folder in sorted(repositories, key=in_container, reverse=True):
        top, answers = in_container(folder), repositories[folder]
        values = {
            "top": top,
            "commit": answers.commit,
            "branch": answers.branch,
            "dirty": str(int(answers.dirty)),
            "describe": answers.describe,
            "describe_tags": answers.describe_tags,
        }
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())
        lines.append(f"{shlex.quote(top)}/*) {settings} ;;")
    return "\n".join([*lines, "esac\n"]).encode()
