"""Reading a `replay.txt` file: `key=value` lines with a failure's commit, command and result."""

import re
import shlex
from pathlib import Path

from repro.errors import RecordError
from repro.model import Frozen
from repro.records.manifest import PATCH

FILE_NAME = "replay.txt"
_MAX_SIZE = 10**6
_REQUIRED_KEYS = ("commit", "dirty", "cmd", "result")


class ReplayTxt(Frozen, frozen=True):
    commit: str
    command: str
    result: str
    env: dict[str, str]
    simulator: str
    patch: Path | None


def find(path: Path) -> Path | None:
    """The `replay.txt` file at this path or in this folder, if there is one."""
    file = path / FILE_NAME if path.is_dir() else path
    return file if file.suffix.lower() == ".txt" and file.is_file() else None


def read(path: Path) -> ReplayTxt:
    values = _values(path)
    if missing := [key for key in _REQUIRED_KEYS if not values.get(key)]:
        raise RecordError(f"{path} has no value for: {', '.join(missing)}")
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", values["commit"]):
        raise RecordError(f"{path}: {values['commit']!r} is not a commit hash")
    dirty = values["dirty"].lower()
    if dirty not in ("yes", "no"):
        raise RecordError(f"{path}: dirty is {dirty!r}, not yes or no")
    patch = path.with_name(PATCH) if dirty == "yes" else None
    if patch and not (patch.is_file() and patch.stat().st_size):
        raise RecordError(f"{path} says that the tree was dirty, and {patch} is missing or empty")
    return ReplayTxt(
        commit=values["commit"],
        command=values["cmd"],
        result=values["result"],
        env=_variables(values.get("env", ""), path),
        simulator=values.get("simulator", ""),
        patch=patch,
    )


def _values(path: Path) -> dict[str, str]:
    if path.stat().st_size > _MAX_SIZE:
        raise RecordError(f"{path} is too large to be a {FILE_NAME}")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecordError(f"{path} is not UTF-8 text: {error}") from None
    values: dict[str, str] = {}
    for key, value in re.findall(r"^\s*(\w+)[ \t]*=(.*)$", text, re.MULTILINE):
        if values.setdefault(key.lower(), value.strip()) != value.strip():
            raise RecordError(f"{path} gives two values for {key}")
    return values


def _variables(text: str, path: Path) -> dict[str, str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise RecordError(f"{path}: env cannot be read: {error}") from None
    for word in words:
        if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", word):
            raise RecordError(f"{path}: env has {word!r}, which is not NAME=VALUE")
    return dict(word.split("=", 1) for word in words)
