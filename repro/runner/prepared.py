"""Which worktrees are worth keeping ready as a layer, and under what key."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from repro import machine
from repro.archive import chunks_of
from repro.engine import layers
from repro.engine.connection import Engine
from repro.engine.containers import Container
from repro.engine.images import LocalImage
from repro.model import Recipe
from repro.runner.kit import kit_entries
from repro.runner.log import Log
from repro.runner.sandbox import FIXED_ENVIRONMENT

# Past either, filling a volume for each run costs more than the run of a short test.
_LARGE_TREE_FILES = 5_000
_LARGE_TREE_BYTES = 200 * 10**6


@dataclass(frozen=True)
class Prepared:
    """A worktree after its build step, if it has one. It may not have been made yet."""

    engine: Engine
    base: LocalImage
    key: str

    def find(self) -> str | None:
        return layers.find(self.engine, self.key) if layers.notes_file(self.key).exists() else None

    def keep(self, container: Container, log: Log, cache_limit: int) -> None:
        layers.commit(container, self.key, self.base)
        with (
            machine.written_whole(layers.notes_file(self.key)) as notes,
            log.path.open("rb") as said,
        ):
            notes.write(f"{log.seconds}\n".encode())
            notes.writelines(chunks_of(said))
        layers.trim(self.engine, cache_limit)

    def recall_build(self, log: Log) -> None:
        """Add the build's output and time, so that a run reads the same with or without reuse."""
        with layers.notes_file(self.key).open("rb") as notes, log.step():
            log.seconds += float(notes.readline())
            for chunk in chunks_of(notes):
                log.write(chunk)


@contextmanager
def prepared_tree(
    engine: Engine, base: LocalImage, recipe: Recipe, *, plain: bool
) -> Iterator[Prepared | None]:
    """None for a run that takes the plain path."""
    tree = recipe.worktree
    large = tree.files > _LARGE_TREE_FILES or tree.size > _LARGE_TREE_BYTES
    # A layer would miss whatever the build wrote to a volume of the image.
    if plain or base.has_volumes or not (recipe.build or large):
        yield None
        return
    build = recipe.build and (recipe.build, recipe.folder, FIXED_ENVIRONMENT | recipe.env)
    kit = [(entry.path, entry.target, *entry.content) for entry in kit_entries(recipe)]
    key = machine.key_of(base.identity, tree.sha256, kit, build)
    with layers.held(key):
        yield Prepared(engine, base, key)
