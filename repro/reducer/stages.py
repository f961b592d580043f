"""The stages of the two kinds of shrink: of a failure alone, and against a passing run."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from repro import wording
from repro.draws import Draw
from repro.errors import ShrinkError, UsageError
from repro.execution.replaying import replay_recipe
from repro.model import Difference, Edits, Outcome, Recipe, Record, Verdict
from repro.recipes.revisions import Revisions, design_filter
from repro.records.stored import OpenedRecord
from repro.reducer.luck import LENIENT, Claim, Evidence
from repro.reducer.parts.base import Candidate, Stage, reduce_stage
from repro.reducer.parts.draws import DRAW, Draws, DrawSwaps, draws_of, fixed_iterations
from repro.reducer.parts.files import SOURCE, Stimulus, UncommittedEdits, file_parts
from repro.reducer.parts.settings import Settings
from repro.reducer.parts.swaps import PASSING_RUN, SettingSwaps, unswappable
from repro.reducer.probes import JudgedRun, Rejection, probe_timeout
from repro.reducer.sameness import Likeness
from repro.reducer.search import Kept, Result
from repro.reducer.state import ShrinkState
from repro.runner import RunOptions
from repro.worktree.diffs import committed_files
from repro.worktree.tree import Tree

_MAX_HUNKS_TRIED_ALONE = 16


def start_alone(state: ShrinkState) -> None:
    scratch, options, record = state.session.scratch, state.options, state.record
    files = state.tree.read({*state.committed, *state.lines})
    stimulus = []
    for path in state.lines:
        if (file := files[path]) is None or file.is_link or b"\0" in file.data:
            raise UsageError(f"--lines needs a text file, and {path} is a link or is binary")
        counted = options.stop is not None and path == state.lines[0]
        stimulus.append(Stimulus(path, file, None, scratch, counted))
    free_to_lower = bool(options.lower or options.good)
    settings = Settings(record.recipe, record.outcome, state.stimulus, options.lower, free_to_lower)
    if unknown := settings.unknown_names():
        raise UsageError(f"--lower: the record has no setting {', '.join(sorted(unknown))}")
    patched = {path: file for path, file in state.committed.items() if path not in state.lines}
    is_named_design = design_filter(options.design, record.origin.repository)
    kind = partial(UncommittedEdits, splits_added=is_named_design)
    source = file_parts(patched, files, (), scratch, kind).source
    state.start_first_stage([*stimulus, source, settings])


def reduce_all(state: ShrinkState) -> None:
    """First the files and settings, then the random draws, unless those are swapped."""
    if not state.options.against:
        reduce_stage(state.problem, Likeness.EXACT)
        runs = state.problem.budget.runs
        _blame_no_half_of_a_change(state)
        state.check_runs += state.problem.budget.runs - runs
    reduce_stage(state.problem)
    if state.options.draws and not state.options.against:
        _shrink_draws(state)


def _blame_no_half_of_a_change(state: ShrinkState) -> None:
    """Half of a correct change can fail exactly as a bug does. Then the other edits fail too.

    So do they if they hold a second bug, but none of them would give the recorded signature.
    """
    problem, best = state.problem, state.problem.best
    source, kept = next(each for each in best.parts if isinstance(each[0], UncommittedEdits))
    dropped = source.start - kept

    def with_only(edits: Kept) -> Candidate:
        return Candidate(best.stage, tuple(edits if k is source else s for k, s in best.parts))

    def run(edits: Kept) -> JudgedRun:
        return problem.check(replace(with_only(edits).recipe(), evidence_only=True), RunOptions())

    if not (kept and dropped) or run(dropped).result is not Result.SAME:
        return
    for hunk in map(Kept.of, source.units(dropped)[:_MAX_HUNKS_TRIED_ALONE]):
        alone = run(hunk)
        is_exact = alone.result is Result.SAME and alone.signature == problem.run_of(best).signature
        if is_exact and run(source.start - hunk).result is Result.PASS:
            problem.forget_speculation()
            state.start_from(with_only(hunk), alone)
            return
    state.notes.append(
        "The edits that were dropped fail the same check by themselves. They hold another bug, or "
        "those that are left are half of a change."
    )


def _shrink_draws(state: ShrinkState) -> None:
    """The files and settings stay as they are now, though other draws might not need them."""
    problem, plain = state.problem, state.problem.best.recipe()
    if not state.instrumenter.instrumentation(plain.edits).files:
        _note_uninstrumented_calls(state, plain.edits, ())
        return
    # Instrumenting slows a run down, so it gets a replay's longer timeout.
    recipe = replace(plain, feed=plain.feed or b"", timeout=replay_recipe(state.record).timeout)
    # A bench that reads a stimulus file seldom draws as well, and keeping a build takes a while.
    first = _instrumented_run(state, recipe, RunOptions(keep=not state.lines))
    outcome = first.outcome
    if first.result is not Result.SAME or outcome.signature != problem.best_outcome.signature:
        _note_changed_by_instrumenting(state, outcome)
        return
    recipe = replace(recipe, timeout=probe_timeout(recipe, outcome))
    sites = state.instrumenter.sites(plain.edits, [outcome])
    draws = draws_of(outcome, sites)
    _note_uninstrumented_calls(state, plain.edits, draws)
    if not draws:
        return

    def run_with(feed: bytes) -> Outcome:
        fed = replace(recipe, feed=feed, evidence_only=True, draw_limit=2 * len(draws))
        return problem.run(fed, RunOptions())

    iterations = fixed_iterations(draws, sites, run_with)
    kinds = [Draws(outcome, sites, iterations)]
    state.start_from(Stage(recipe, kinds, problem.best, limit_draws=not iterations).start, first)
    reduce_stage(problem)


class PassingSide:
    """What `--against` names: a record, or a revision that is run with the failing settings."""

    record: Record
    committed: Edits  # lead from the failing worktree to this side's commit
    _edits: Edits  # lead from the failing worktree to this side's

    def __init__(self, state: ShrinkState, against: OpenedRecord | str) -> None:
        self._state = state
        self._was_run = isinstance(against, str)
        self._passes = False  # whether the run is known to, with all of this side swapped in
        if isinstance(against, str):
            self._run_revision(against)
        else:
            self._read_record(against)
        self.not_swapped = list(unswappable(state.record, self.record))

    def start(self) -> bool:
        """Returns False if the run still fails with all of this side swapped in."""
        state, problem = self._state, self._state.problem
        ours = state.tree.read(self._edits)
        files = file_parts(self._edits, ours, state.lines, state.session.scratch)
        self.not_swapped += [
            Difference(SOURCE, f"{path}  a file or a folder") for path in files.conflicts
        ]
        swaps = SettingSwaps(state.record.recipe, self.record.recipe, PASSING_RUN)
        selectors = swaps.selecting(state.lines)
        swaps.freeze(selectors)
        self.not_swapped += swaps.describe(selectors)
        state.start_first_stage([files.source, *files.stimulus, swaps])
        if state.options.draws:
            self._swap_draws_instead_of_seeds(swaps)
        stage = problem.best.stage
        all_swapped = Candidate(stage, tuple(() if k is swaps else Kept() for k in stage.kinds))
        result = Result.PASS
        if not self._was_run:
            recipe = replace(all_swapped.recipe(), timeout=self._timeout())
            result = problem.check(recipe, RunOptions(keep=False)).result
            if result is Result.SAME:
                self._try_its_readings(recipe)
                return False
        signature = problem.run_of(problem.best).signature
        problem.remember(all_swapped, Rejection(result, compared_with=signature))
        self._passes = result is Result.PASS
        return True

    @property
    def is_the_control(self) -> bool:
        """Whether the result has the recorded stimulus, and passes without the needed parts."""
        return self._passes and not self._state.problem.best.changes_stimulus

    @property
    def revision(self) -> str | None:
        """This side's commit, if the result differs from it in nothing but the source."""
        is_clean = self._was_run or not self.record.origin.dirty
        only_source = all(each.kind == SOURCE for each in self._state.problem.best.describe())
        return self.record.origin.commit if is_clean and only_source else None

    def _try_its_readings(self, swapped: Recipe) -> None:
        """Any two records differ in these, so they are only named if they make the difference."""
        readings = self.record.recipe.readings
        if readings != swapped.readings:
            run = self._state.problem.check(replace(swapped, readings=readings), RunOptions())
            if run.result is not Result.SAME:
                text = f"the clock and entropy: it does not fail so with those of {PASSING_RUN}"
                self.not_swapped.append(Difference("seed", text))

    def _read_record(self, opened: OpenedRecord) -> None:
        state, record = self._state, opened.record
        if record.outcome.verdict.failed:
            raise ShrinkError(
                f"--against needs a record that passed, and {record.path} failed:",
                record.outcome.signature,
                "To store a passing run, record it with --always.",
            )
        state.problem.executor.add_image(record.recipe.image, opened.stored)
        tree = Tree(record.recipe.worktree, state.session.limits)
        self.record, self._edits = record, state.tree.edits_to(tree)
        self.committed = self._edits | committed_files(tree, record.patch, state.session.scratch)

    def _run_revision(self, name: str) -> None:
        """Untracked files are removed too, unless the revision cannot run without them."""
        state, record = self._state, self._state.record
        revisions = Revisions(state.session, record, state.tree, state.session.cwd)
        commit = revisions.resolve(name)
        untracked = {*record.origin.untracked}
        inputs = {path for path in untracked if path not in state.committed}
        words = " ".join([*record.recipe.command, *record.recipe.env.values()])
        named = {
            path for path in untracked if path in state.lines or path.rpartition("/")[2] in words
        }
        for keep in dict.fromkeys(map(frozenset, (inputs | named, untracked))):
            self._edits = revisions.checkout(commit, keep=keep).edits
            recipe = replace(replay_recipe(record), edits=self._edits)
            outcome = state.problem.run(recipe, RunOptions(keep=False))
            if outcome.verdict is not Verdict.ERROR:
                break
        if outcome.verdict.failed:
            raise ShrinkError(
                f"the test does not pass at {name} either:",
                outcome.signature,
                "Name a revision at which it passes, or leave out --against.",
            )
        self.committed = self._edits | dict.fromkeys(keep - inputs)
        origin = replace(record.origin, commit=commit, branch=None, untracked=tuple(sorted(keep)))
        self.record = Record(recipe=record.recipe, outcome=outcome, origin=origin)

    def _timeout(self) -> float | None:
        """A run that passes may take much longer than one that fails."""
        failing = self._state.record
        slower = max(failing, self.record, key=lambda each: each.outcome.seconds)
        return replay_recipe(failing if failing.outcome.ending.timed_out else slower).timeout

    def _swap_draws_instead_of_seeds(self, swaps: SettingSwaps) -> None:
        """If the runs differ in their seed, replace the stage with one that swaps their draws."""
        state, problem = self._state, self._state.problem
        ours, theirs, seeds = state.record.recipe, self.record.recipe, swaps.seeds()
        if not seeds and ours.feed == theirs.feed:
            return
        if not state.instrumenter.instrumentation({}).files:
            _note_uninstrumented_calls(state, {}, ())
            return
        plain = problem.best.recipe()
        first = _instrumented_run(state, replace(plain, feed=ours.feed or b""), RunOptions())
        recipe = replace(swaps.apply(ours, ()), edits=self._edits, feed=theirs.feed or b"")
        passing = problem.run(replace(recipe, timeout=self._timeout()), RunOptions(keep=False))
        failing = first.outcome
        if failing.signature != state.record.outcome.signature or passing.verdict.failed:
            _note_changed_by_instrumenting(state, passing if passing.verdict.failed else failing)
            return
        sites = state.instrumenter.sites(self._edits, [passing]) | state.instrumenter.sites(
            {}, [failing]
        )
        our_draws = draws_of(failing, sites)
        draw_swaps = DrawSwaps(our_draws, draws_of(passing, sites), sites, PASSING_RUN)
        _note_uninstrumented_calls(state, {}, our_draws)
        if not draw_swaps.start:
            return
        swaps.freeze(seeds)
        self.not_swapped = [each for each in self.not_swapped if each.kind != DRAW]
        # A seed may do more than choose the draws, as when it sets the registers' initial values.
        self.not_swapped += swaps.describe(seeds)
        if count := draw_swaps.count_only_ours:
            state.notes.append(
                f"Only the failing run made {wording.plural(count, 'random call')}, which could "
                "not be swapped. The failure may need those too: shrink without --against to see."
            )
        if unreached := draw_swaps.sites_only_ours():
            state.notes.append(
                f"The passing run never reached {wording.some_of(unreached, most=3)}"
            )
        kinds = [*problem.best.stage.kinds, draw_swaps]
        state.start_from(Stage(replace(ours, timeout=plain.timeout), kinds).start, first)


def _instrumented_run(state: ShrinkState, recipe: Recipe, options: RunOptions) -> JudgedRun:
    """If it passes, instrumenting is only blamed for that once luck is ruled out."""
    problem = state.problem
    run = problem.check(recipe, options)
    if run.result is Result.PASS:
        claim = Claim(1, lambda: problem.check(recipe, options).result is not Result.SAME)
        Evidence(state, problem.best).rule_out_luck([claim], LENIENT)
    return run


def _note_uninstrumented_calls(state: ShrinkState, edits: Edits, draws: Iterable[Draw]) -> None:
    logged = {draw.site for draw in draws}  # some can be instrumented under one simulator only
    if sites := [
        site
        for site in state.instrumenter.instrumentation(edits).unsupported
        if site.name not in logged
    ]:
        places = wording.some_of((f"{s.path}:{s.line} {s.text}" for s in sites), most=3)
        count = wording.plural(len(sites), "random call")
        state.notes.append(f"{count} could not be instrumented, and so not shrunk: {places}")


def _note_changed_by_instrumenting(state: ShrinkState, outcome: Outcome) -> None:
    now = wording.shortened(outcome.signature.partition("\n")[0], 200)
    state.notes.append(
        f"The draws were not shrunk, as instrumenting the random calls changed the result to: {now}"
    )
