"""Which files of a tree are the design, which are the bench, and which cannot affect a run."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from repro import config, machine
from repro.judge.places import SOURCE_FILE
from repro.model import Edits, File
from repro.recipes.revisions import design_filter
from repro.records.kept import Bench
from repro.records.manifest import KEPT_TEST
from repro.regression.statements import is_hdl, is_string, is_verilog, tokens_of
from repro.worktree.tree import Tree, digest_of

_MAX_SOURCE = 4 * 10**6  # bytes; a larger file is a netlist or data
_SOURCE = re.compile(rf"{SOURCE_FILE}$")
_DOCUMENT = re.compile(
    rf"(^|/)(\.git[^/]*(/|$)|LICEN[CS]E|README|{config.FILE_NAME}$)|\.(md|rst|pdf|png|svg)$"
)
_DESIGN_FOLDERS = {"rtl", "hdl"}
_BENCH_NAME = re.compile(
    r"(?i)(?<![a-z])(tb|test|sims?(?![a-z])|simulation|dv(?![a-z])|uvm|sva|ref(?![a-z])|mon(?![a-z]))"
    r"|tb(?![a-z])|bench|verif|check|assert|scoreboard|monitor|driver|model|bfm|stim|agent|golden"
)
_BENCH_CODE = re.compile(
    rb"\$(?:finish|dumpvars|u?random|(?:value|test)\$plusargs)|\b(?:endprogram|endclass|forever)\b"
    rb"|\bmodule\s+\w+\s*(?:\(\s*\))?\s*;|\b(?:repeat\s*\([^;]*?\)|initial|begin)\s*(?:@|#\s*\d+\s*;)"
    rb"|\A(?!(?s:.*)\bendmodule\b)(?s:.*)\bendtask\b"
    rb"|(?i:\bwait\s+(?:for|until)\b|\bentity\s+\w+\s+is\s+end\b)"
)
# In words that are joined by spaces: a process, a routine, a macro, another scope or an instance.
_OTHER_LOGIC = re.compile(
    r"\b(?:always(?! #)\w*|function|task|wire [^;]*=)\s|`(?!timescale)|\w\.[A-Za-z_]"
    r"|(?:;|\bend\w*|\bbegin) (?!(?:else|initial|end|begin)\b)\w+ (?:# \(|\w+ [(\[])"
)


class Files:
    """A tree with edits. Those made by `edited` share what was read of the tree."""

    def __init__(self, tree: Tree, edits: Edits | None = None, base: "Files | None" = None) -> None:
        self.tree, self.edits, self._base = tree, edits or {}, base

    def edited(self, edits: Edits) -> "Files":
        return Files(self.tree, self.edits | edits, self._base or self)

    def read(self, paths: Collection[str]) -> Edits:
        unedited = self.tree.read([path for path in paths if path not in self.edits])
        return unedited | {path: self.edits[path] for path in paths if path in self.edits}

    @cached_property
    def digests(self) -> dict[str, bytes]:
        unedited = {
            path: each for path, each in self.tree.digests.items() if path not in self.edits
        }
        return unedited | {path: digest_of(file) for path, file in self.edits.items() if file}

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """The text of the files that may hold code."""
        if self._base is None:
            return _texts(dict(self.tree.select(_may_be_source)))
        unedited = {p: data for p, data in self._base.sources.items() if p not in self.edits}
        return unedited | _texts(self.edits)

    @cached_property
    def guessed_design(self) -> set[str]:
        known = self._base.guessed_design - self.edits.keys() if self._base else set()
        unknown = _texts(self.edits) if self._base else self.sources
        return known | {path for path, data in unknown.items() if _looks_like_design(path, data)}


class Roles:
    """The design is what the globs match. With none, it is the HDL that shows no sign of a bench.

    A design file that is taken for the bench makes a test stale. The reverse could let a gutted
    bench pass, so the guess leans the first way.
    """

    def __init__(self, design: tuple[str, ...], repository: str, fixed_in: tuple[str, ...] = ()):
        self.design = design
        self.is_named = design_filter((*design, *fixed_in), repository)
        self.is_at_fault = design_filter(fixed_in, repository)

    def is_design(self, path: str, files: Files) -> bool:
        return self.is_named(path) or (not self.design and path in files.guessed_design)

    def hashes(self, files: Files, stimulus: Collection[str]) -> Bench:
        """Of every file that can affect a test, except its own stimulus."""
        bench: list[tuple[bytes, bytes]] = []
        design: list[tuple[bytes, bytes]] = []
        for path in affecting(files.digests) - {*stimulus}:
            side = design if self.is_design(path, files) else bench
            side.append((os.fsencode(path), files.digests[path]))
        return Bench(self.design, machine.key_of(sorted(bench)), machine.key_of(sorted(design)))


def affecting(paths: Collection[str]) -> set[str]:
    """All but documents and kept tests. A folder's name says nothing: benches live in docs/ too."""
    tests = tuple(path.removesuffix(KEPT_TEST) for path in paths if path.endswith(f"/{KEPT_TEST}"))
    return {
        path
        for path in paths
        if not path.startswith(tests) and (_SOURCE.search(path) or not _DOCUMENT.search(path))
    }


def is_named_like_a_bench(path: str) -> bool:
    in_design_folder = not _DESIGN_FOLDERS.isdisjoint(path.lower().split("/"))
    return not in_design_folder and _BENCH_NAME.search(path) is not None


def design_parts(path: str, data: bytes) -> dict[str, slice]:
    """Where the parts stand that look like design, in a file that holds a bench too."""
    if not is_verilog(path) or _BENCH_NAME.search(posixpath.dirname(path)):
        return {}
    return {
        name: span
        for name, span in _modules(path, data)
        if not (_BENCH_NAME.search(name) or _BENCH_CODE.search(data[span]))
    } or _only_logic(path, data)


def _only_logic(path: str, data: bytes) -> dict[str, slice]:
    """The one `assign` of a bench that compares its result, and has nothing else to test."""
    tokens = tokens_of(path, data)
    words = [token.text for token in tokens]
    text = " ".join(word for word in words if not is_string(word))
    target = re.search(r"\bassign (?:# \S+ )?(\w+) = [^;]*;", text)
    if not target or words.count("assign") > 1 or _OTHER_LOGIC.search(text):
        return {}
    if not re.search(rf"\( {target[1]} [=!]==? | [=!]==? {target[1]} \)", text):
        return {}
    start = words.index("assign")
    return {target[1]: slice(tokens[start].start, tokens[words.index(";", start)].end)}


def _modules(path: str, data: bytes) -> Iterator[tuple[str, slice]]:
    tokens, first = tokens_of(path, data), None
    for index, token in enumerate(tokens):
        if token.text == "module":
            first = index
        elif token.text == "endmodule" and first is not None:
            yield tokens[first + 1].text, slice(tokens[first].start, token.end)


def _looks_like_design(path: str, data: bytes) -> bool:
    folders = path.lower().split("/")[:-1]
    inside = [at for at, folder in enumerate(folders) if folder in _DESIGN_FOLDERS]
    if inside and not _BENCH_NAME.search("/".join(folders)):
        is_bench = _BENCH_NAME.search(posixpath.basename(path)) and _BENCH_CODE.search(data)
        return not (
            is_bench or re.search(rb"\bmodule\s+\w+\s*;|\bcocotb\b|^\S+:.*\n\t", data, re.M)
        )
    return is_hdl(path) and not (_BENCH_NAME.search(path) or _BENCH_CODE.search(data))


def _may_be_source(path: str) -> bool:
    return is_hdl(path) or bool(_SOURCE.search(path)) or "." not in posixpath.basename(path)


def _texts(files: Edits) -> dict[str, bytes]:
    return {path: file.data for path, file in files.items() if _is_text(path, file) and file}


def _is_text(path: str, file: File | None) -> bool:
    if file is None or file.is_link or not _may_be_source(path):
        return False
    return (is_hdl(path) or len(file.data) <= _MAX_SOURCE) and b"\0" not in file.data
