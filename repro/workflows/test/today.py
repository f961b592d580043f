"""Today's tree, and a test's recipe on it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import asdict, replace

from repro.config import Config
from repro.errors import PatchError, UsageError
from repro.model import Edits, File, GitAnswers, Image, Recipe, Verdict
from repro.records.kept import KeptTest
from repro.runner import patience
from repro.workflows.capture import origin_of
from repro.workflows.revisions import design_test
from repro.workflows.session import Session
from repro.workflows.tapping import Tapper
from repro.workflows.test.past import Past
from repro.worktree import diffs, merging
from repro.worktree.layout import find_layout
from repro.worktree.listing import list_tree
from repro.worktree.snapshot import take_snapshot
from repro.worktree.tree import Tree


class Stale(Exception):
    """A test no longer tests what it did."""


@dataclass(frozen=True)
class View:
    """Today's tree, with its repository where some test's record had it."""

    tree: Tree
    git: dict[str, GitAnswers]
    aliases: dict[str, str]
    tapper: Tapper


class Today:
    def __init__(self, session: Session, config: Config, cwd: Path, secrets: list[str]) -> None:
        self._session, self._config = session, config
        listing = list_tree(find_layout(cwd, config.root, config.input), session.limits)
        self._snapshot = take_snapshot(listing, session.new_folder(), secrets)
        self._repository = origin_of(self._snapshot).repository
        self._views: dict[tuple[str, tuple[str, ...]], View] = {}

    def view(self, test: KeptTest) -> View:
        folder = test.terms.repository
        generators = tuple(dict.fromkeys([*self._config.generators, *test.terms.run.generators]))
        if (folder, generators) not in self._views:
            self._views[folder, generators] = self._view(test, generators)
        return self._views[folder, generators]

    def recipe(self, test: KeptTest, image: Image, past: Past) -> Recipe:
        """The test's job on today's design, with the rest of its patch merged in. Raises Stale."""
        view, job, scratch = self.view(test), test.terms.run, self._session.scratch
        is_design = design_test(self._config.design, test.terms.repository)
        patches = [each for each in diffs.split(test.patch, scratch) if not is_design(each.path)]
        before = view.tree.read({each.path for each in patches})
        originals = partial(past.unpatched, test, view.tree)
        try:
            after = merging.merged(patches, before, originals, scratch)
        except PatchError as conflict:
            raise Stale(f"its patch conflicts with today's {conflict}") from None
        edits = {path: file for path, file in after.items() if file != before.get(path)}
        # The build must not quietly use today's version of a stimulus file.
        withheld: Edits = dict.fromkeys(test.stimulus) if job.build else {}
        hung = test.terms.verdict is Verdict.TIMEOUT
        timeout = self._config.timeout or (hung and job.timeout) or patience(test.terms.seconds)
        return Recipe(
            **asdict(replace(job, git=view.git, aliases=view.aliases, timeout=timeout)),
            image=image,
            worktree=view.tree.worktree,
            edits=edits | {path: None for path in withheld if path in view.tree.digests},
            overlay=test.stimulus,
            feed=test.feed,
        )

    def _view(self, test: KeptTest, generators: tuple[str, ...]) -> View:
        folder, snapshot = test.terms.repository, self._snapshot
        if self._repository not in (folder, "."):
            raise UsageError(
                f"{test.path} has its repository at {folder}, today's tree at {self._repository}",
                "Run it from the same root, and with the same outside inputs, as it was recorded.",
            )
        prefix = "." if self._repository == folder else folder
        tree = Tree(snapshot.worktree, self._session.limits)
        tree = tree.moved_into(prefix, self._session.new_folder())
        return View(
            tree,
            git={Path(prefix, place).as_posix(): each for place, each in snapshot.git.items()},
            aliases={
                host: Path(prefix, place).as_posix() for host, place in snapshot.aliases.items()
            },
            tapper=Tapper(tree, generators),
        )


def with_stimulus_in_the_build(recipe: Recipe) -> Recipe:
    files = {path: File(data, executable=True) for path, data in recipe.overlay.items()}
    return replace(recipe, edits=recipe.edits | files, overlay={})
