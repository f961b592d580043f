"""A pack with the image against `docker save | gzip`, and the space that many records take."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FULL, REPRO, Row, example, fill, record, run, seconds


def space_of(files: Iterator[Path]) -> float:
    """Megabytes, with each file counted once however many names it has."""
    return sum({file.stat().st_ino: file.stat().st_size for file in files}.values()) / 10**6


def measure(scratch: Path) -> Iterator[Row]:
    project = example(scratch / "project", "off-by-one")
    alone = record(project, "tb/run.sh", "smoke", "1").rename(scratch / "alone")
    ours, theirs = scratch / "bug.zip", scratch / "image.tar.gz"

    def pack() -> None:
        run(REPRO, "pack", alone, "--with-image", "-o", ours, REPRO_HOME=str(scratch / "home"))

    gzip = seconds(lambda: run("sh", "-c", f"docker save {FULL} | gzip >{theirs}"))
    peer = "`docker save` and `gzip`"
    yield Row("`pack` with the image, not yet saved", seconds(pack), peer, gzip, 1 / 3)
    yield Row("`pack` with the image, saved before", seconds(pack), peer, gzip, 1 / 3)
    sizes = [file.stat().st_size / 10**6 for file in (ours, theirs)]
    yield Row("the pack's size", sizes[0], peer, sizes[1], 1, "MB")

    fill(project, 2000)
    run(REPRO, "sweep", "--seeds", "1..100", "tb/run.sh", "smoke", "{seed}", cwd=project, status=1)
    records = [file.parent for file in project.glob("failures/*/record.toml")]
    assert len(records) == 100
    everything = space_of(file for folder in records for file in folder.iterdir())
    needed = space_of(
        iter([records[0] / "source.tar.zst", *(each / "run.log" for each in records)])
    )
    yield Row(
        "100 records of one worktree", everything, "one source and 100 logs", needed, 1.1, "MB"
    )
