"""What has changed since a test was recorded, and the trees that lie between then and now."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from msgspec.structs import replace

from repro.model import SOURCE_ROOT, Edits, File, Job
from repro.regression.roles import Files, Roles, affecting, design_parts
from repro.regression.statements import is_hdl, words_of

Renames = Mapping[str, str]

_LEAST_IN_COMMON = 0.5  # of their lines, for a file to count as another one renamed; as in git
_MOST_PAIRS = 10_000  # to compare line by line
_PRAGMA = re.compile(rb"(?i)(?://|/\*|--)\s*(?:verilator|synthesis|synopsys|pragma|psl)\b[^\r\n]*")


def find_renames(recorded: Files, current: Files, besides: Collection[str]) -> dict[str, str]:
    """Pairs each file that is gone with a new one of the same content, name, or most lines."""
    gone = sorted(affecting(recorded.digests) - current.digests.keys() - {*besides})
    new = sorted(affecting(current.digests) - recorded.digests.keys())
    if not (gone and new):
        return {}
    renames: dict[str, str] = {}
    for old_key, new_key in (
        (recorded.digests.__getitem__, current.digests.__getitem__),
        (posixpath.basename, posixpath.basename),
    ):
        olds, news = _unique_by(old_key, gone), _unique_by(new_key, new)
        renames |= {olds[key]: news[key] for key in olds.keys() & news.keys()}
        gone, new = sorted({*gone} - renames.keys()), sorted({*new} - {*renames.values()})
    if len(gone) * len(new) > _MOST_PAIRS:
        return renames
    before, after = _lines_of(recorded.read(gone)), _lines_of(current.read(new))
    pairs = (
        (len(was & now) / max(len(was), len(now)), old, path)
        for old, was in before.items()
        for path, now in after.items()
    )
    for share, old, path in sorted(pairs, reverse=True):
        if share >= _LEAST_IN_COMMON and old not in renames and path not in renames.values():
            renames[old] = path
    return renames


def _unique_by(key: Callable[[str], object], paths: list[str]) -> dict[object, str]:
    counts = Counter(map(key, paths))
    return {key(path): path for path in paths if counts[key(path)] == 1}


def _lines_of(files: Edits) -> dict[str, set[bytes]]:
    """Statements count as lines too. Renaming a module with its file changes none of them."""
    found = {}
    for path, file in files.items():
        text = file.data.replace(_stem(path).encode(errors="replace"), b"") if file else b""
        if lines := {b"".join(each.split()) for each in re.split(rb"[;\n]", text)} - {b""}:
            found[path] = lines
    return found


def job_after(renames: Renames, job: Job) -> Job:
    """The job, with the new name of each file that its command, build or variables name."""
    spellings = {f"{SOURCE_ROOT}/{old}": f"{SOURCE_ROOT}/{new}" for old, new in renames.items()}
    for old, new in renames.items():
        was, now = (posixpath.relpath(f"/{path}", f"/{job.folder}") for path in (old, new))
        if re.fullmatch(r"[\w./-]+", now):  # any other name would need quoting for a shell
            spellings |= {was: now, f"./{was}": f"./{now}"}

    def renamed(text: str) -> str:
        return re.sub(r"[\w./-]+", lambda word: spellings.get(word[0], word[0]), text)

    return replace(
        job,
        command=tuple(map(renamed, job.command)),
        build=job.build and renamed(job.build),
        env={name: renamed(value) for name, value in job.env.items()},
    )


def signature_after(renames: Renames, signature: str) -> str:
    """The signature, as it would be with the files' new names, and so their modules'."""
    names: dict[str, str] = {}
    for old, new in renames.items():
        names |= {_stem(old): _stem(new), posixpath.basename(old): posixpath.basename(new)}
    signature = re.sub(r"[\w./-]*/(?=[\w.-]+\.\w+)", "", signature) if renames else signature
    signature = re.sub(r"[\w-]+\.\w+", lambda word: names.get(word[0], word[0]), signature)
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), signature)


class Changes:
    """The files whose changes could matter, by their current paths or else their recorded ones."""

    def __init__(
        self,
        recorded: Files,
        current: Files,
        renames: Renames,
        roles: Roles,
        stimulus: Collection[str],
    ) -> None:
        self.recorded, self.current, self.renames, self._roles = recorded, current, renames, roles
        self._old_path = {new: old for old, new in renames.items()}
        paths = (affecting(recorded.digests) | affecting(current.digests)) - {*stimulus, *renames}
        differing = sorted(
            path
            for path in paths
            if recorded.digests.get(self.old_path(path)) != current.digests.get(path)
        )
        old, new = recorded.read([*map(self.old_path, differing)]), current.read(differing)
        self.before: Edits = {
            path: old[self.old_path(path)]
            for path in differing
            if not _is_same_code(path, old[self.old_path(path)], new[path])
        }
        self.after: Edits = {path: new[path] for path in self.before}

    def old_path(self, path: str) -> str:
        return self._old_path.get(path, path)

    def is_design(self, path: str) -> bool:
        """A guess goes by what the file was: gutting a bench may remove all signs of one."""
        old = self.old_path(path)
        files = self.recorded if old in self.recorded.digests else self.current
        return self._roles.is_named(path) or self._roles.is_design(old, files)

    @cached_property
    def to_recorded_design(self) -> Edits:
        """The edits that put the recorded design under the current bench."""
        edits: Edits = {}
        for path, old in self.before.items():
            new = self.after[path]
            if self.is_design(path):
                edits[path] = old and replace(old, data=self._with_new_module_names(old.data))
            elif old and new and not self._roles.design:
                mixed = replace(new, data=_with_design_of(path, old.data, new.data))
                edits |= {} if _is_same_code(path, mixed, new) else {path: mixed}
        return edits

    @cached_property
    def in_bench(self) -> list[str]:
        reverted = self.after | self.to_recorded_design
        others = (path for path in self.before if not self.is_design(path))
        return [
            path for path in others if not _is_same_code(path, self.before[path], reverted[path])
        ]

    def _with_new_module_names(self, data: bytes) -> bytes:
        """A module that was renamed with its file has that name in the current bench too."""
        for old, new in self.renames.items():
            was, now = (re.escape(_stem(path)).encode(errors="replace") for path in (old, new))
            declared = re.search(rb"\bmodule\s+(%s)\b" % now, self.current.sources.get(new, b""))
            if was != now and declared:
                data = re.sub(rb"\b%s\b" % was, declared[1], data)
        return data


def _with_design_of(path: str, old: bytes, new: bytes) -> bytes:
    recorded = design_parts(path, old)
    for name, span in reversed(design_parts(path, new).items()):
        if name in recorded:
            new = new[: span.start] + old[recorded[name]] + new[span.stop :]
    return new


def _is_same_code(path: str, one: File | None, other: File | None) -> bool:
    """In HDL, comments, layout and line endings change nothing. Elsewhere they may."""
    if not (one and other and is_hdl(path)) or one.is_link or other.is_link:
        return one == other
    if _PRAGMA.findall(one.data) != _PRAGMA.findall(other.data):
        return False
    return words_of(path, one.data) == words_of(path, other.data)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
