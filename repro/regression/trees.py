"""The tree that a test was recorded on, the current tree, and the test's recipe on each."""

import dataclasses
import os
import posixpath
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import asdict, replace

from repro.config import Config
from repro.errors import PatchError, ReproError, UsageError
from repro.judge.recurrence import fail_alike
from repro.model import (
    Edits,
    GitIndex,
    GitState,
    Image,
    Job,
    Judgement,
    Outcome,
    Recipe,
    Verdict,
    Worktree,
)
from repro.recipes import variables
from repro.recipes.capture import command_text, note_left_out, origin_of
from repro.recipes.instrumenting import Instrumenter
from repro.recipes.revisions import find_repository
from repro.records.kept import KeptTest
from repro.regression.changes import Changes, Renames, find_renames, job_after, signature_after
from repro.regression.roles import Files, Roles
from repro.runner import replay_timeout
from repro.session import Session
from repro.worktree import diffs, revision
from repro.worktree.commits import Commits
from repro.worktree.layout import find_layout
from repro.worktree.snapshot import snapshot_of_tree
from repro.worktree.tree import Tree


class StaleTest(Exception):
    """The test no longer checks what it did when it was recorded. The message says why."""


@dataclass(frozen=True)
class TestCase:
    """A test, ready to run on the current tree. Both recipes are edits to that tree."""

    __test__ = False  # for pytest, which collects any class with such a name

    test: KeptTest
    roles: Roles
    instrumenter: Instrumenter
    files: Files
    recipe: Recipe
    recorded_recipe: Recipe  # of use only with `changes`
    changes: Changes | None
    why_unavailable: str  # if the recorded files are not

    @property
    def may_end_early(self) -> bool:
        """Not a pass, whose output must be whole, nor a hang, which would look mended."""
        return self.test.manifest.verdict is Verdict.FAIL

    def fails_as_recorded(self, outcome: Outcome) -> bool:
        manifest, renames = self.test.manifest, self.changes.renames if self.changes else {}
        return fail_alike(
            Judgement(outcome.verdict, signature_after(renames, outcome.signature)),
            Judgement(manifest.verdict, signature_after(renames, manifest.signature)),
        )

    def fed_like(self, recipe: Recipe) -> "TestCase":
        """With the draws and the timeout of that recipe."""
        same = {"feed": recipe.feed, "sites": recipe.sites, "timeout": recipe.timeout}
        recipes = {
            name: replace(getattr(self, name), **same) for name in ("recipe", "recorded_recipe")
        }
        return dataclasses.replace(self, **recipes)


class RecordedTree:
    """The files that each test was recorded on, as edits to the current tree. Thread-safe.

    A record brings its own, in `worktrees` under its path. A kept test has only a commit and a
    patch, so its files come from git.
    """

    def __init__(self, session: Session, worktrees: Mapping[Path, Worktree]) -> None:
        self._session = session
        trees = {tree.sha256: Tree(tree, session.limits) for tree in worktrees.values()}
        self._trees = {path: trees[tree.sha256] for path, tree in worktrees.items()}
        self._commits: dict[tuple[str, str, str], Commits] = {}
        self._edits: dict[tuple[str, ...], Edits] = {}
        self._lock = threading.Lock()

    def edits(self, test: KeptTest, current: Tree) -> Edits:
        """Those that turn the current tree into the recorded one. Raises `ReproError`."""
        if own := self._trees.get(test.path):
            key = (current.worktree.sha256, own.worktree.sha256)
            with self._lock:
                if key not in self._edits:
                    self._edits[key] = current.edits_to(own)
                return self._edits[key]
        patches = diffs.split(test.patch, self._session.scratch)
        before = self._committed(test, current, {each.path for each in patches})
        patched = diffs.apply_patches(patches, before, self._session.scratch)
        return self._edits_to_commit(test, current) | patched

    def before_patch(self, test: KeptTest, current: Tree, paths: Collection[str]) -> Edits | None:
        """These files as they were before the test's patch, or None if they are not available."""
        scratch = self._session.scratch
        try:
            if test.path not in self._trees:
                return self._committed(test, current, paths)
            patches = [each for each in diffs.split(test.patch, scratch) if each.path in paths]
            return diffs.applied(patches, self._trees[test.path].read(paths), scratch, "--reverse")
        except ReproError:
            return None

    def _committed(self, test: KeptTest, current: Tree, paths: Collection[str]) -> Edits:
        edits = self._edits_to_commit(test, current)
        return {path: edits.get(path, file) for path, file in current.read(paths).items()}

    def _edits_to_commit(self, test: KeptTest, current: Tree) -> Edits:
        commit, folder = test.manifest.commit, test.manifest.repository
        if commit is None:
            raise ReproError("the test was recorded without a commit")
        secrets = variables.secrets_for(test.manifest.run.env, test.manifest.run.secrets)
        key = (current.worktree.sha256, folder, secrets.digest())
        with self._lock:
            if (*key, commit) not in self._edits:
                top = find_repository(self._session.cwd, folder)
                commits = self._commits.setdefault(key, Commits(current, top, folder, secrets))
                edits = commits.edits_to(revision.resolve(top, commit), self._session.scratch)
                self._edits[*key, commit] = edits
            return self._edits[*key, commit]


@dataclass(frozen=True)
class TreeView:
    """The current tree, with its repository in the folder where a test's record had it."""

    files: Files
    prefix: str
    aliases: dict[str, str]
    instrumenter: Instrumenter


class CurrentTree:
    """One snapshot of the user's files, which all the tests run on."""

    def __init__(self, session: Session, config: Config, granted: Mapping[str, str]) -> None:
        self._session, self._config = session, config
        layout = find_layout(session.cwd, config)
        named = variables.named_variables(config.env, os.environ)
        secrets = variables.secrets_of(os.environ, named, granted)
        self._snapshot = snapshot_of_tree(layout, session.new_folder(), session.limits, secrets)
        note_left_out(session.observer, self._snapshot)
        self._repository = origin_of(self._snapshot).repository
        self._views: dict[tuple[str, tuple[str, ...]], TreeView] = {}

    def view(self, test: KeptTest) -> TreeView:
        folder = test.manifest.repository
        generators = tuple(dict.fromkeys([*self._config.generators, *test.manifest.run.generators]))
        if (folder, generators) not in self._views:
            self._views[folder, generators] = self._new_view(test, generators)
        return self._views[folder, generators]

    def case(
        self,
        test: KeptTest,
        roles: Roles,
        image: Image,
        recorded: RecordedTree,
        patch: bytes | None = None,
    ) -> TestCase:
        """`patch` is merged in place of the test's own. Raises `StaleTest` at a conflict."""
        view, job = self.view(test), test.manifest.run
        patches = diffs.split(test.patch if patch is None else patch, self._session.scratch)
        then, why_unavailable, renames = None, "", {}
        try:
            if test.manifest.verdict.failed:
                then = view.files.edited(recorded.edits(test, view.files.tree))
                added = [each.path for each in patches if b"\nnew file mode " in each.text]
                renames = find_renames(then, view.files, [*added, *test.stimulus])
        except ReproError as error:
            why_unavailable = str(error)
        patches = [
            each for each in patches if not roles.is_named(renames.get(each.path, each.path))
        ]
        originals = partial(recorded.before_patch, test, view.files.tree)
        now = view.files.edited(self._merged(patches, view.files, renames, originals))
        return TestCase(
            test=test,
            roles=roles,
            instrumenter=view.instrumenter,
            files=now,
            recipe=self._recipe(test, job_after(renames, job), now.edits, image),
            recorded_recipe=self._recipe(test, job, (then or now).edits, image),
            changes=Changes(then, now, renames, roles, test.stimulus) if then else None,
            why_unavailable=why_unavailable,
        )

    def _recipe(self, test: KeptTest, job: Job, edits: Edits, image: Image) -> Recipe:
        view = self.view(test)
        # The build must not silently use another version of a stimulus file.
        edits = {path: file for path, file in edits.items() if path not in test.stimulus}
        hidden = [path for path in test.stimulus if job.build and path in view.files.digests]
        timeout = max(job.timeout or 0, replay_timeout(test.manifest.seconds))
        if test.manifest.verdict is Verdict.TIMEOUT:
            timeout = job.timeout or timeout
        git = self._git_state(job, view, edits.keys() | test.stimulus.keys())
        job = replace(job, git=git, aliases=view.aliases, timeout=self._config.timeout or timeout)
        return Recipe(
            **asdict(job),
            image=image,
            worktree=view.files.tree.worktree,
            edits=edits | dict.fromkeys(hidden),
            overlay=test.stimulus,
            feed=test.feed,
            readings=test.readings,
            cache_scope=test.cache_scope,
        )

    def _merged(
        self,
        patches: list[diffs.FilePatch],
        files: Files,
        renames: Renames,
        originals: Callable[[Collection[str]], Edits | None],
    ) -> Edits:
        """The edits that bring the patches into the current files."""
        paths = {each.path: renames.get(each.path, each.path) for each in patches}
        current = files.read(paths.values())
        before = {old: current[new] for old, new in paths.items()}
        try:
            after = diffs.merge_patches(patches, before, originals, self._session.scratch)
        except PatchError as conflict:
            raise StaleTest(f"its patch conflicts with the current {conflict}") from None
        return {paths[path]: file for path, file in after.items() if file != before.get(path)}

    def _git_state(self, job: Job, view: TreeView, written: set[str]) -> dict[str, GitState]:
        """A file that the test adds to the tree is untracked if it was untracked in the record."""
        states = self._snapshot.git_for(command_text(job))
        git = {Path(view.prefix, folder).as_posix(): state for folder, state in states.items()}
        for folder in git.keys() & job.git.keys():
            if (index := git[folder].index) is None:
                continue
            added, recorded = (
                written - view.files.digests.keys(),
                job.git[folder].index or GitIndex(),
            )
            paths = (*recorded.untracked, *recorded.ignored)
            own = [path for path in paths if posixpath.normpath(f"{folder}/{path}") in added]
            index = replace(index, untracked=(*index.untracked, *own))
            git[folder] = replace(git[folder], index=index)
        return git

    def _new_view(self, test: KeptTest, generators: tuple[str, ...]) -> TreeView:
        folder, snapshot = test.manifest.repository, self._snapshot
        if self._repository not in (folder, "."):
            raise UsageError(
                f"{test.path} was recorded with the repository in the folder {folder!r} of its "
                f"snapshot, and now it is in {self._repository!r}",
                "Give the same --root, and the same --input paths outside it, as for the record.",
            )
        prefix = "." if self._repository == folder else folder
        tree = Tree(snapshot.worktree, self._session.limits)
        tree = tree.moved_into(prefix, self._session.new_folder())
        aliases = {host: Path(prefix, path).as_posix() for host, path in snapshot.aliases.items()}
        return TreeView(Files(tree), prefix, aliases, Instrumenter(tree, generators))
