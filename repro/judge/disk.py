"""Whether a run complained of a full disk, which says nothing about its design."""

from pathlib import Path

LAST_WORDS = 2**16  # bytes: a tool that cannot write does not go on for long
_COMPLAINTS = (b"No space left on device", b"Disk quota exceeded")


def says_disk_is_full(last_words: bytes) -> bool:
    return any(complaint in last_words for complaint in _COMPLAINTS)


def ends_on_a_full_disk(log: Path) -> bool:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - LAST_WORDS, 0))
        return says_disk_is_full(file.read())
