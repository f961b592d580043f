"""Whether a test still tests anything: a seed can pass only because the bench has changed."""

import threading
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from repro.errors import ReproError
from repro.model import Recipe, Worktree
from repro.records.kept import KeptTest
from repro.workflows.keep import bench_digest
from repro.workflows.revisions import design_test, repository_here
from repro.workflows.session import Session
from repro.workflows.test.today import Stale
from repro.worktree import revision
from repro.worktree.snapshot import snapshot_of_revision
from repro.worktree.tree import Tree, digest_of


class Drift:
    def __init__(self, session: Session, design: Sequence[str], cwd: Path) -> None:
        self._session, self._design, self._cwd = session, tuple(design), cwd
        self._trees: dict[tuple[str, bytes, str], Tree] = {}
        self._lock = threading.Lock()

    def on_recorded_design(
        self, test: KeptTest, recorded: Worktree | None, recipe: Recipe, today: Tree
    ) -> Recipe | None:
        """The recipe with the design as it was, if the bench has changed since. Raises Stale."""
        terms = test.terms
        is_design = design_test(self._design, terms.repository)
        digests = {
            path: digest for path, digest in today.digests.items() if path not in recipe.edits
        }
        digests |= {path: digest_of(file) for path, file in recipe.edits.items() if file}
        now = bench_digest(digests, is_design, test.stimulus)
        if terms.bench and (terms.bench.design, terms.bench.sha256) == (self._design, now):
            return None
        then = Tree(recorded, self._session.limits) if recorded else self._from_git(test)
        if bench_digest(then.digests, is_design, test.stimulus) == now:
            return None
        return replace(recipe, edits=recipe.edits | today.edits_to(then, is_design))

    def _from_git(self, test: KeptTest) -> Tree:
        terms, session = test.terms, self._session
        key = (terms.commit or "", test.patch, terms.repository)
        try:
            if terms.commit is None:
                raise ReproError("it has no commit")
            with self._lock:
                if key not in self._trees:
                    top = repository_here(self._cwd, terms.repository)
                    commit, scratch = revision.resolve(top, terms.commit), session.new_folder()
                    taken = snapshot_of_revision(top, commit, scratch, session.limits, *key[1:])
                    self._trees[key] = Tree(taken.worktree, session.limits)
                return self._trees[key]
        except ReproError as error:
            raise Stale(
                f"the bench may have changed, and the recorded design cannot be had: {error}"
            ) from None
