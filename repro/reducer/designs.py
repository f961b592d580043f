"""Earlier versions of a record's design, which may serve as the control of a shrink."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from repro.errors import UsageError, WorktreeError
from repro.model import Edits, Recipe, Record
from repro.recipes.capture import command_text
from repro.recipes.revisions import Revisions, design_filter
from repro.reducer.parts.files import STIMULUS, kind_of
from repro.session import Session
from repro.worktree.ancestors import latest_changes
from repro.worktree.changes import Change
from repro.worktree.tree import Tree

_MAX_STEPS = 8  # changes to the design
_MAX_COMMITS = 100  # among which those are looked for

_RTL = re.compile(r"\.(s?vh?|svi|vhdl?|scala|bsv|fir)$|(^|/)(rtl|hdl|src)/", re.IGNORECASE)
_BENCH = re.compile(
    r"(^|[/_.-])(tbs?|tests?|(test)?bench(es)?|verif(ication)?|dv|uvm|sim)\d*($|[/_.-])"
    r"|(^|/)(tb|test)[^/]*$|tb\.\w+$",
    re.IGNORECASE,
)
_NOT_RUN = re.compile(r"(^|/)(\.[^/]+(/|$)|LICEN[CS]E|README|repro\.toml$)|\.(md|rst|pdf|png|svg)$")


@dataclass(frozen=True, eq=False)
class Design:
    """The files that `covers` picks, as `revision` has them. `edits` start from the record."""

    revision: str
    edits: Edits
    covers: Callable[[str], bool]
    with_bench: bool

    def put_into(self, recipe: Recipe) -> Recipe:
        ours = {path: file for path, file in recipe.edits.items() if not self.covers(path)}
        theirs = {path: file for path, file in self.edits.items() if self.covers(path)}
        return replace(recipe, edits=ours | theirs)


class Designs:
    """The designs before one record's. `committed` are the edits that undo its patch.

    The design is the files that `globs` name, or else the RTL that is not named as a bench is. A
    change often needs both its halves, so from the first change to both, the bench goes back too.
    """

    def __init__(
        self,
        session: Session,
        record: Record,
        tree: Tree,
        committed: Edits,
        globs: Sequence[str],
        stimulus: Collection[str],
    ) -> None:
        self._session, self._record, self._tree = session, record, tree
        self._committed, self._globs = committed, globs
        self._inputs = {*stimulus, *record.origin.untracked} - ({*committed} - {*stimulus})

    def nearest_first(self) -> Iterator[Design]:
        """Without the patch, then back in history. Some may be alike, or like the record's."""
        if (commit := self._record.origin.commit) is None:
            return
        yield from self._versions(commit, self._committed)
        # A record may come from a repository that is not here, or that lacks the commit.
        with suppress(UsageError, WorktreeError):
            past_a_pair, newer = False, self._committed
            for revision, is_pair in islice(self._before_each_change(commit), _MAX_STEPS):
                # A file that is not there yet stays at its oldest version.
                edits = self._revisions.checkout(revision).edits
                newer = {p: older for p, file in edits.items() if (older := file or newer.get(p))}
                alone, with_bench = self._versions(revision, newer)
                yield from [] if past_a_pair else [alone]
                past_a_pair |= is_pair
                yield from [with_bench] if past_a_pair else []

    def at(self, name: str) -> list[Design]:
        """A revision's design under the record's bench, and then with its own bench."""
        revision = self._revisions.resolve(name)
        return self._versions(revision, self._revisions.checkout(revision).edits)

    def as_recorded(self, dropped: Collection[str]) -> Design | None:
        """The design with its dropped edits put back. None unless those are all in the design."""
        paths = {*dropped} - self._inputs
        if paths and all(map(self._is_design, paths)):
            return Design("", {}, paths.__contains__, False)
        return None

    def without_change(self, before: Edits, after: Edits, recipe: Recipe) -> Design | None:
        """The recipe's own design, with only the change between two earlier ones undone."""
        paths = {*before, *after, *recipe.edits}
        old, new, now = (self._tree.read(paths) | each for each in (before, after, recipe.edits))
        undone = Change(old, new, self._session.scratch).undo(now)
        if undone.intact < 1 or now | undone.files == old:
            return None
        return Design("", undone.files, undone.files.__contains__, False)

    def _versions(self, revision: str, edits: Edits) -> list[Design]:
        command = command_text(self._record.recipe)
        added = {path for path, file in edits.items() if file is None}
        # The test cannot run without a new bench, nor without a new file that the command names.
        wanted = {p for p in added if self._is_bench(p) or p.rpartition("/")[2] in command}

        def in_design(path: str) -> bool:
            return path not in added and self._is_design(path)  # a file list may name a new file

        def in_either(path: str) -> bool:
            return path not in wanted and self._may_be_run(path)

        return [Design(revision, edits, in_design, False), Design(revision, edits, in_either, True)]

    def _before_each_change(self, commit: str) -> Iterator[tuple[str, bool]]:
        """The revision before each change to the design, and whether the bench changed with it."""
        revisions = self._revisions
        prefix = "" if revisions.folder == "." else f"{revisions.folder}/"
        design = list(filter(self._is_design, self._tree.digests))
        for parent, names in latest_changes(revisions.top, revisions.resolve(commit), _MAX_COMMITS):
            paths = [prefix + name for name in names]
            submodules = tuple(f"{path}/" for path in paths)
            if any(map(self._is_design, paths)) or any(p.startswith(submodules) for p in design):
                yield parent, any(self._may_be_run(p) and not self._is_design(p) for p in paths)

    def _may_be_run(self, path: str) -> bool:
        return path not in self._inputs and not _NOT_RUN.search(path)

    def _is_design(self, path: str) -> bool:
        return path not in self._inputs and self._design_filter(path)

    def _is_bench(self, path: str) -> bool:
        if self._globs:
            return not self._is_design(path)
        folder = self._record.origin.repository
        return kind_of(path) == STIMULUS or bool(_BENCH.search(path.removeprefix(f"{folder}/")))

    @cached_property
    def _design_filter(self) -> Callable[[str], bool]:
        if self._globs:
            return design_filter(self._globs, self._record.origin.repository)

        def is_not_bench(path: str) -> bool:
            return self._may_be_run(path) and not self._is_bench(path)

        def is_rtl(path: str) -> bool:
            return is_not_bench(path) and bool(_RTL.search(path))

        guesses = (guess for guess in (is_rtl, is_not_bench) if any(map(guess, self._tree.digests)))
        return next(guesses, self._may_be_run)

    @cached_property
    def _revisions(self) -> Revisions:
        return Revisions(self._session, self._record, self._tree, self._session.cwd)
