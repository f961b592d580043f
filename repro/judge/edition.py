"""Telling whether two signatures were worded by the same judge."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def edition() -> str:
    """A hash of this package, which any change to a rule or to its reading changes."""
    folder = Path(__file__).parent
    files = sorted([*folder.glob("*.py"), *folder.glob("rules/*.toml")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
