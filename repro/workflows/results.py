"""What `record`, `pack`, `doctor` and `clean` return."""

from pathlib import Path

from repro.model import Frozen, Image, Record


class Recording(Frozen, frozen=True):
    record: Record  # with no path when it was not kept
    artifacts: Path | None = None  # where they went, besides into the record
    last: Path | None = None  # where an inconclusive run is kept


class PackedImage(Frozen, frozen=True):
    image: Image
    size: int | None  # None when it is not in the pack
    has_lock: bool = False  # from which a replay can rebuild it


class Pack(Frozen, frozen=True):
    path: Path
    size: int
    records: int
    worktrees: int
    source_files: int
    source_size: int
    untracked: tuple[str, ...]
    variables: tuple[str, ...]
    artifacts: int
    images: tuple[PackedImage, ...]


class Check(Frozen, frozen=True):
    """One finding of `repro doctor`."""

    subject: str
    ok: bool
    finding: str
    remedy: str = ""


class Cleaning(Frozen, frozen=True):
    containers: int
    layers: int
    layer_size: int
    build_stages: int
    scratch_folders: int
    compiler_cache_size: int
