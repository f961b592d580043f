"""Whether a test still tests anything: a seed can pass only because the bench has changed."""

from collections.abc import Sequence

from msgspec.structs import replace

from repro.errors import ReproError
from repro.model import Edits, Recipe
from repro.records.kept import KeptTest
from repro.workflows.keep import bench_digest
from repro.workflows.revisions import design_test
from repro.workflows.test.past import Past
from repro.workflows.test.today import Stale
from repro.worktree.tree import Tree, digest_of


class Drift:
    def __init__(self, past: Past, design: Sequence[str]) -> None:
        self._past, self._design = past, tuple(design)

    def what_changed(self, test: KeptTest, recipe: Recipe, today: Tree) -> str | None:
        """Of the things besides the design that a pass may be owed to. Raises Stale."""
        terms = test.terms
        is_design = design_test(self._design, terms.repository)
        now = bench_digest(_digests(today, recipe.edits), is_design, test.stimulus)
        if not terms.bench or (terms.bench.design, terms.bench.sha256) != (self._design, now):
            then = _digests(*self._recorded(test, today, "the bench"))
            if bench_digest(then, is_design, test.stimulus) != now:
                return "the bench"
        # Another version of a simulator may draw other numbers from the same seed.
        return "the simulator" if recipe.image.tools != terms.image.tools else None

    def on_recorded_design(self, test: KeptTest, recipe: Recipe, today: Tree, why: str) -> Recipe:
        is_design = design_test(self._design, test.terms.repository)
        tree, edits = self._recorded(test, today, why)
        patched = {path: file for path, file in edits.items() if is_design(path)}
        return replace(recipe, edits=recipe.edits | today.edits_to(tree, is_design) | patched)

    def _recorded(self, test: KeptTest, today: Tree, why: str) -> tuple[Tree, Edits]:
        try:
            return self._past.recorded(test, today)
        except ReproError as error:
            raise Stale(
                f"{why} may have changed, and the recorded design cannot be had: {error}"
            ) from None


def _digests(tree: Tree, edits: Edits) -> dict[str, bytes]:
    unedited = {path: digest for path, digest in tree.digests.items() if path not in edits}
    return unedited | {path: digest_of(file) for path, file in edits.items() if file}
