"""conda-forge's packages: choosing them, and laying out their files without running anything.

They run on Debian's compiler, Perl and Python, and not on second ones from conda-forge.
"""

import asyncio
import bz2
import os
import re
import tarfile
import threading
import zipfile
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import rattler
import zstandard
from rattler import exceptions

from repro import machine, wording
from repro.archive import Entry, EntryKind, chunks_of, entries_of, file_entry
from repro.errors import ImageError, UsageError
from repro.packages import downloads
from repro.packages.layers import OPAQUE
from repro.packages.lock import Layer, Package

PREFIX = "opt/conda-forge"

_CHANNEL = "conda-forge"
_SUBDIRS = {"linux/amd64": "linux-64", "linux/arm64": "linux-aarch64"}
_SYSTEM = {"__glibc": "2.41", "__linux": "5.10", "__unix": "0"}  # Debian 13
# What is left out, and the Debian package that stands in for it.
_FROM_DEBIAN = {
    r"(gcc|gxx|binutils|sysroot)(_impl)?(_linux-\w+)?|(c|cxx)-compiler": "g++",
    r"python|python_abi": "python3",
    r"perl": "perl",
    r"make": "make",
    r"flex|graphviz": "",  # no simulation needs these, and Graphviz brings a desktop's libraries
}
_COMPILER = re.compile(
    rb"(?:/%b/bin/)?\b(?:x86_64|aarch64)-conda(?:_cos\d)?-linux-gnu-(?=[a-z])(c\+\+)?"
    % PREFIX.encode()
)
_INTERPRETER = re.compile(rb"/%b/bin/(?:(perl)|python[\d.]*)(?![\w-])" % PREFIX.encode())
_UNUSED = re.compile(r"info/|(share/)?(doc|info|man|locale)/")
_LARGEST_UNPACKED = 4 * 10**9
_ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zstandard.ZstdError)
_SOLVER_ERRORS = (exceptions.SolverError, exceptions.GatewayError, exceptions.FetchRepoDataError)

_Result = TypeVar("_Result")


class _Loop(asyncio.SelectorEventLoop):
    """It closes only once rattler's threads have left Python: one that is in it aborts the exit."""

    def __init__(self) -> None:
        self._replying = threading.RLock()
        super().__init__()

    def call_soon_threadsafe(self, *args: Any, **kwargs: Any) -> asyncio.Handle:  # type: ignore[override]
        with self._replying:
            return super().call_soon_threadsafe(*args, **kwargs)

    def close(self) -> None:
        with self._replying:
            super().close()


def _run(work: Coroutine[Any, Any, _Result]) -> _Result:
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(work)


class _Path(msgspec.Struct):
    path: str = msgspec.field(name="_path")
    prefix_placeholder: str = ""
    file_mode: str = "text"


class _Paths(msgspec.Struct):
    paths: list[_Path]


def _channel() -> rattler.Channel:
    """conda-forge, at the address that this host's conda would use."""
    condarc = Path(os.environ.get("CONDARC") or Path.home() / ".condarc")
    text = condarc.read_text(errors="replace") if condarc.is_file() else ""
    configured = re.search(r"""(?m)^channel_alias:\s*['"]?([^\s'"]+)""", text)
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS") or (configured and configured[1]):
        return rattler.Channel(_CHANNEL, rattler.ChannelConfig(alias.rstrip("/") + "/"))
    return rattler.Channel(_CHANNEL)


def locate(package: Package) -> Iterator[str]:
    yield f"{_channel().base_url.rstrip('/')}/{package.file}"


def name_of(spec: str) -> str:
    """The package that `verilator=5.046` or the like asks for."""
    if not (match := re.fullmatch(r"\s*(\w[\w.-]*)[\w\s.,*|<>=!~+]*", spec)):
        raise UsageError(
            f"{spec!r} is not a package of conda-forge", "Write it as in:  verilator=5.046"
        )
    return match[1].lower()


def releases(name: str, platform: str) -> list[str]:
    """The package's versions, oldest first."""
    records = _run(_records_of(_gateway(), [name], platform))
    return list(dict.fromkeys(map(_version, sorted(records, key=lambda each: each.version))))


def solve(wanted: Sequence[str], platform: str) -> tuple[Layer, set[str]]:
    """The packages, and the Debian packages that they need."""
    for name in map(name_of, wanted):
        if _stand_in(name):
            raise UsageError(
                f"repro takes {name} from Debian, not from conda-forge",
                f'Under [packages], write:  debian = ["{_stand_in(name)}"]',
            )
    chosen, left_out = _run(_solve(wanted, platform))
    for record in chosen:
        if record.noarch.python:
            raise UsageError(
                f"{record.name.normalized} is a Python package, and conda's Python is left out",
                "Under [packages], list it in `python`, not in `conda`.",
            )
    packages = (
        Package(r.name.normalized, _version(r), f"{r.subdir}/{r.file_name}", r.sha256.hex())
        for r in chosen
    )
    tools = tuple(sorted(set(map(name_of, wanted))))
    needed = {name for record in chosen for name in left_out[record.file_name]}
    return Layer("conda", tuple(sorted(packages)), tools=tools), needed - {""}


async def _solve(wanted: Sequence[str], platform: str) -> tuple[list[Any], dict[str, set[str]]]:
    gateway, candidates, left_out = _gateway(), [], {}
    seen = names = set(map(name_of, wanted))
    while names:
        records = await _records_of(gateway, sorted(names), platform)
        for record in records:
            stand_ins = {each: _stand_in(_dependency_name(each)) for each in record.depends}
            left_out[record.file_name] = {each for each in stand_ins.values() if each is not None}
            record.depends = [each for each in record.depends if stand_ins[each] is None]
        candidates += records
        names = {_dependency_name(each) for record in records for each in record.depends} - seen
        seen = seen | names
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _SYSTEM.items()
    ]
    try:
        specs = [rattler.MatchSpec(spec) for spec in wanted]
    except exceptions.InvalidMatchSpecError as error:
        raise UsageError(f"{', '.join(wanted)}: {error}", "Write as in:  verilator=5.046") from None
    for spec, text in zip(specs, wanted, strict=True):
        if not any(map(spec.matches, candidates)):
            raise ImageError(
                f"conda-forge has no {text} for {platform}", *_alternatives(text, candidates)
            )
    with _asking_conda_forge():
        solved = await rattler.solve(
            [], specs, gateway, additional_packages=candidates, virtual_packages=system
        )
    return solved, left_out


def _alternatives(spec: str, candidates: Sequence[Any]) -> list[str]:
    records = [each for each in candidates if each.name.normalized == name_of(spec)]
    newest_first = sorted(records, key=lambda each: each.version, reverse=True)
    versions = dict.fromkeys(map(_version, newest_first))
    return [f"It has {wording.some_of(versions, most=30)}."] if versions else []


def _gateway() -> rattler.Gateway:
    return rattler.Gateway(machine.cache_folder("conda-index"))


async def _records_of(gateway: rattler.Gateway, names: list[str], platform: str) -> list[Any]:
    if platform not in _SUBDIRS:
        raise ImageError(f"repro has no conda packages for {platform}")
    subdirs: Any = [_SUBDIRS[platform], "noarch"]
    with _asking_conda_forge():
        found = await gateway.query([_channel()], subdirs, names, recursive=False)
    return [record for records in found for record in records if record.sha256]


@contextmanager
def _asking_conda_forge() -> Iterator[None]:
    try:
        yield
    except _SOLVER_ERRORS as error:
        lines = str(error).splitlines()[:15]
        raise ImageError("could not choose the conda packages:", *lines) from None


def _version(record: Any) -> str:
    """As its file spells it: `5.020`, not `5.20`."""
    return str(record.file_name.rsplit("-", 2)[1])


def _dependency_name(dependency: str) -> str:
    return re.split(r"[^\w.-]", dependency, maxsplit=1)[0]


def _stand_in(name: str) -> str | None:
    return next((ours for theirs, ours in _FROM_DEBIAN.items() if re.fullmatch(theirs, name)), None)


def files_of(layer: Layer) -> Iterator[Entry]:
    """The layer's files, which hide those of any conda layer below."""
    files = {f"{PREFIX}/{OPAQUE}": file_entry("", b"")}
    for package in layer.packages:
        try:
            files |= _installed(package)
        except (OSError, EOFError, KeyError, ValueError, *_ARCHIVE_ERRORS) as error:
            raise ImageError(f"{package.file_name} is not a conda package: {error}") from None
    if verilator := files.get(f"{PREFIX}/bin/verilator"):
        files |= _like_debians_verilator(verilator)
    return (files[path]._replace(path=path) for path in sorted(files))


def _like_debians_verilator(script: Entry) -> dict[str, Entry]:
    """Makefiles name the folder that it has there, or find that by `verilator -V | grep`."""
    first_line, _, rest = b"".join(script.content).partition(b"\n")
    # Moving a program pads its paths with NULs, and grep takes such output for a binary file.
    without_nuls = rb"""
if ("@ARGV" eq "-V" && !$ENV{REPRO_PADDED}++) { print qx($^X $0 -V) =~ tr/\0//dr; exit $? >> 8; }
"""
    return {
        f"{PREFIX}/bin/verilator": file_entry("", first_line + without_nuls + rest, script.mode),
        "usr/share/verilator": Entry("", EntryKind.LINK, target=f"/{PREFIX}/share/verilator"),
        # If Debian's is installed too, it must not write through that link.
        "etc/dpkg/dpkg.cfg.d/verilator": file_entry("", b"path-exclude=/usr/share/verilator/*\n"),
    }


def _installed(package: Package) -> dict[str, Entry]:
    files: dict[str, Entry] = {}
    size = 0
    for entry in members(package):
        if (size := size + entry.size) > _LARGEST_UNPACKED:
            raise ValueError("it is too large")
        if entry.kind is EntryKind.HARD_LINK:
            files[entry.path] = files[entry.target]
        elif entry.kind in (EntryKind.FILE, EntryKind.LINK):
            files[entry.path] = entry._replace(content=[b"".join(entry.content)])
    listed = msgspec.json.decode(b"".join(files["info/paths.json"].content), type=_Paths).paths
    installed = {}
    for each in listed:
        if not _UNUSED.match(each.path) and each.path in files:
            entry = files[each.path]
            if entry.kind is EntryKind.FILE:
                mode = 0o755 if entry.mode & 0o100 else 0o644
                entry = file_entry("", _relocated(b"".join(entry.content), each), mode)
            installed[f"{PREFIX}/{each.path}"] = entry
    return installed


def members(package: Package) -> Iterator[Entry]:
    file = downloads.file_of(package)
    if package.file.endswith(".tar.bz2"):
        with bz2.open(file) as tar:
            yield from entries_of(chunks_of(tar))
        return
    with zipfile.ZipFile(file) as archive:
        for name in sorted(name for name in archive.namelist() if name.endswith(".tar.zst")):
            with zstandard.ZstdDecompressor().stream_reader(archive.read(name)) as tar:
                yield from entries_of(chunks_of(tar))


def _relocated(data: bytes, path: _Path) -> bytes:
    """With our prefix for the one that it was built in, and with Debian's tools for conda's."""
    old, new = path.prefix_placeholder.encode(), f"/{PREFIX}".encode()
    if old and path.file_mode == "binary":  # each C string must keep its length

        def padded(string: re.Match[bytes]) -> bytes:
            return string[0].replace(old, new).ljust(len(string[0]), b"\0")

        return re.sub(re.escape(old) + rb"[^\0]*", padded, data)
    if old:
        data = data.replace(old, new)
    if b"\0" in data:
        return data
    data = _COMPILER.sub(lambda match: b"g++" if match[1] else b"", data)
    return _INTERPRETER.sub(lambda match: b"/usr/bin/" + (match[1] or b"python3"), data)
