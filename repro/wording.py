"""Sizes, counts and lists as people write them."""

import os
import re
from collections.abc import Iterable, Mapping

from repro.errors import UsageError

_PREFIXES = "kmgt"


def parse_size(text: str) -> int:
    """Bytes in `500`, `1.5 GB`, `512m` or `2GiB`."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?\s*", text.lower())
    if not match:
        raise UsageError(f"{text!r} is not a size", "Write it like 500MB or 2GB.")
    number, prefix, binary = match.groups()
    power = _PREFIXES.index(prefix) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def size(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, len(_PREFIXES))
    if power == 0:
        return f"{count} B"
    return f"{count / 1000**power:.1f}".removesuffix(".0") + f" {_PREFIXES[power - 1].upper()}B"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def as_text(name: str) -> str:
    """A name from the operating system, less the bytes of it that are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def versions(tools: Mapping[str, str]) -> str:
    return ", ".join(f"{tool} {version}" for tool, version in tools.items()) or "no known simulator"


def some_of(names: Iterable[str], most: int = 5, between: str = ", ") -> str:
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return between.join(listed[:most]) + rest
