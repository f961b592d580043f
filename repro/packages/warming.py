"""A local copy of an image with Verilator's headers precompiled and its runtime in ccache.

Neither comes out the same twice, so they are no part of the image. Runs start from the copy if this
engine has it, and give the same results more slowly if not.

An image that is built for a project gets its copy at once. One that was loaded, pulled or rebuilt
for a record may never be used again, so it gets one only when its builds lose about as much time as
that takes.
"""

from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from repro import machine
from repro.archive import entries_of
from repro.engine.building import sources
from repro.engine.protocol import Engine, LocalImage
from repro.errors import ImageError
from repro.model import StepReadings
from repro.observer import Observer
from repro.packages import notes, steps

_REPOSITORY = "localhost/repro-warm"
_FAILURE = "Verilator's runtime could not be precompiled, so its builds will be slower"
# How many builds without a copy lose the time that it takes to make one.
_BUILDS_TO_IMPORT, _BUILDS_TO_COMPILE = 1, 8


def warm_up(engine: Engine, image: LocalImage, observer: Observer) -> None:
    """Make the copy of an image that was built here, unless it does not descend from ours."""
    if notes.LABEL in image.labels and not engine.inspect_image(_name(image)):
        _make_copy(engine, image, observer, may_compile=True, is_trusted=True)


def warmed(engine: Engine, image: LocalImage, observer: Observer) -> LocalImage:
    """The image to run in, with the same identity. Its copy is made now if that is due."""
    if notes.LABEL not in image.labels:
        return image
    copy, tally = engine.inspect_image(_name(image)), _tally(engine, image)
    if not copy and (builds := tally.stat().st_size if tally.exists() else 0) >= _BUILDS_TO_IMPORT:
        if may_compile := builds >= _BUILDS_TO_COMPILE:
            reset_count(engine, image)  # or an attempt that fails would be made by every command
        _make_copy(engine, image, observer, may_compile=may_compile, is_trusted=False)
        copy = engine.inspect_image(_name(image))
    return replace(image, id=copy.id) if copy else image


def count_build(engine: Engine, image: LocalImage, step: StepReadings | None) -> None:
    """Note a step that had no compiler cache to draw on, if it built a model with Verilator."""
    if step and {"verilator_bin", "cc1plus"} <= {each.program for each in step.readers}:
        with _tally(engine, image).open("ab") as file:
            if file.tell() < _BUILDS_TO_COMPILE:
                file.write(b".")


def reset_count(engine: Engine, image: LocalImage) -> None:
    _tally(engine, image).unlink(missing_ok=True)


def _make_copy(
    engine: Engine, image: LocalImage, observer: Observer, *, may_compile: bool, is_trusted: bool
) -> None:
    """Images with the same Verilator and compiler take the files from the first one's copy.

    A record's image could claim any toolchain, so it may take files but never gives them.
    """
    run = partial(steps.run, engine, observer=observer, failure=_FAILURE, installs=False)
    try:
        key = machine.key_of(image.identity, sources(), "toolchain")
        toolchain = machine.cached(
            key, str, lambda: machine.key_of(image.platform, b"".join(run(image, "name-toolchain")))
        )
        first = engine.inspect_image(f"{_REPOSITORY}:{toolchain}")
        if not (first or may_compile):
            return
        with observer.step("Precompiling Verilator's runtime"):
            if first:
                with closing(run(first, "export-warm-up")) as tar:
                    files = (each._replace(path=f"warm/{each.path}") for each in entries_of(tar))
                    list(run(image, "import-warm-up", files=files, commit_as=_name(image)))
                return
            list(run(image, "warm-up", commit_as=_name(image)))
        if is_trusted:
            engine.tag_image(warmed(engine, image, observer), f"{_REPOSITORY}:{toolchain}")
    except ImageError as error:
        observer.note(str(error))


def _tally(engine: Engine, image: LocalImage) -> Path:
    """A file with a byte for each build. Those in a copy are counted under its own id."""
    return machine.cache_folder("verilator-builds") / machine.key_of(engine.address, image.id)


def _name(image: LocalImage) -> str:
    return f"{_REPOSITORY}:{image.identity}"
