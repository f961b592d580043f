"""Making a recipe draw the numbers that its run drew."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from repro.archive import Kind
from repro.judge import PrintedSeed, find_seed
from repro.model import Limits, Outcome, Recipe, Seed
from repro.records.source import read_source
from repro.worktree.patch import LARGEST_FILE
from repro.worktree.variables import is_script


def with_seed_pinned(recipe: Recipe, outcome: Outcome, limits: Limits) -> Recipe:
    printed = find_seed(outcome.log, outcome.results, outcome.line)
    if printed is None:
        return recipe
    pinning = {name: value for name, value in printed.env.items() if recipe.env.get(name) != value}
    recipe = replace(recipe, seed=Seed(printed.value, pinning))
    if printed.env:
        return recipe
    # No variable pins this tool's seed: each request for an automatic one is rewritten.
    words = pairwise(("", *recipe.command))
    return replace(
        recipe,
        command=tuple(_pinned_after(printed, f"{before} ", word) for before, word in words),
        env={name: _pinned_after(printed, f"{name}=", text) for name, text in recipe.env.items()},
        overlay=recipe.overlay | dict(_pinned_scripts(recipe, printed, limits)),
    )


def _pinned_after(printed: PrintedSeed, context: str, text: str) -> str:
    """A request can start before the text does: `-sv_seed random` is two arguments."""
    return printed.pin(context + text).removeprefix(printed.pin(context))


def _pinned_scripts(
    recipe: Recipe, printed: PrintedSeed, limits: Limits
) -> Iterator[tuple[str, bytes]]:
    for entry in read_source(recipe.worktree, limits):
        if entry.kind is Kind.FILE and entry.size <= LARGEST_FILE:
            data = b"".join(entry.content)
            if is_script(entry.path, data) and b"seed" in data.lower():
                text = data.decode(errors="surrogateescape")
                if (pinned := printed.pin(text)) != text:
                    yield entry.path, pinned.encode(errors="surrogateescape")
