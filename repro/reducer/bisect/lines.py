"""Narrowing a commit down to the lines that its failure needs."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from repro.model import Difference, Edits, Recipe
from repro.reducer.bisect.boundaries import Boundary
from repro.reducer.bisect.history import History, Version
from repro.reducer.bisect.trials import Run, Seen, Trials
from repro.reducer.parts.base import Candidate, PartSearch, Stage, reduce_stage
from repro.reducer.parts.files import FileEdits, UncommittedEdits, file_parts
from repro.reducer.search import Kept, Observation, Result
from repro.worktree.changes import Change

_MAX_PROBES = 100  # where few lines build without the others, a search would take thousands
_MAX_HUNKS_TRIED_ALONE = 16
_MAX_LINES_TRIED_AGAIN = 16

_Test = Callable[[Recipe, threading.Event], Result]


class Lines(NamedTuple):
    needed: tuple[Difference, ...]
    minimal: bool
    changed: int  # how many lines the commit changes in all
    change: Change  # with this undone, the commit passes


def narrow(history: History, trials: Trials[Version], boundary: Boundary) -> Lines:
    """The fewest lines that make the parent fail as the commit does, if it passes without them.

    Half of a correct change can fail with the same message. So if the rest of the commit does not
    pass, the answer is the fewest lines without which it does.
    """
    failing, passing = map(history.recipe_at, (boundary.bad, boundary.parents[0]))
    paths = {*failing.edits, *passing.edits}
    old, new = history.files_of(passing, paths), history.files_of(failing, paths)
    seen, signatures = trials.tally(boundary.bad).seen, trials.tally(boundary.bad).signatures
    tries, scratch = trials.tries(seen), history.scratch

    def lines_between(old: Edits, new: Edits) -> FileEdits:
        kind = partial(UncommittedEdits, splits_added=lambda _: True)
        return file_parts(old, new, (), scratch, kind).source

    def is_as_the_commit(run: Run) -> bool:
        return run.seen is seen and (trials.values_vary or run.signature in signatures)

    def fails(tries: int, recipe: Recipe, cancelled: threading.Event | None = None) -> Result:
        for _ in range(tries):
            if is_as_the_commit(run := trials.run(recipe, cancelled)):
                return Result.SAME
            if run.is_final:
                break
        return Result.PASS if run.seen is Seen.PASS else Result.OTHER

    def first_not_to_pass(recipe: Recipe, cancelled: threading.Event | None = None) -> Run | None:
        runs = (trials.run(recipe, cancelled) for _ in range(tries))
        return next((run for run in runs if run.seen is not Seen.PASS), None)

    def passes(recipe: Recipe, cancelled: threading.Event) -> Result:
        return Result.OTHER if first_not_to_pass(recipe, cancelled) else Result.SAME

    lines = lines_between(old, new)
    enough, minimal = _fewest(trials, failing, lines, lines.start, partial(fails, tries))
    if tries == 1 and len(enough) <= _MAX_LINES_TRIED_AGAIN:
        # A failure that nearly always comes may not have shown yet that it is flaky.
        enough, minimal = _fewest(trials, failing, lines, enough, partial(fails, 2))
    rest = Kept.of(part for part in lines.start if part not in enough)
    without = new | lines.edits(rest)
    found = Lines(
        tuple(lines.describe(enough)), minimal, len(lines.start), Change(without, new, scratch)
    )
    if not (rest and (run := first_not_to_pass(replace(failing, edits=without)))):
        # A bug and half of a change can cancel out, so that the other half looks like the cause.
        hunks = lines.units(rest)
        rivals = [
            part
            for hunk in (hunks if 1 < len(hunks) <= _MAX_HUNKS_TRIED_ALONE else ())
            if fails(tries, lines.apply(failing, Kept.of(hunk))) is Result.SAME
            for part in hunk
        ]
        either = tuple(lines.describe(Kept.of([*enough, *rivals])))
        return found._replace(needed=either, minimal=minimal and not rivals)
    undoing = lines_between(new, old)
    undone, minimal = _fewest(trials, passing, undoing, undoing.start, passes)
    mended = old | undoing.edits(undone)
    change = Change(mended, new, scratch)
    mends_it_otherwise = minimal and found.change.undo(mended).intact
    if not (is_as_the_commit(run) or mends_it_otherwise):
        # The other lines that must go depend on these, or are a second bug.
        return found._replace(change=change)
    culprit = lines_between(mended, new)
    return Lines(tuple(culprit.describe(culprit.start)), minimal, found.changed, change)


class _TooLong(Exception):
    """The search for lines has used its probes."""


def _fewest(
    trials: Trials[Version], recipe: Recipe, lines: FileEdits, start: Kept, test: _Test
) -> tuple[Kept, bool]:
    """The fewest lines for which `test` gives SAME, and whether the search came to its end.

    It must give SAME for `start`, and not for no lines at all.
    """
    bests: list[Kept] = []  # after each answer

    def probe(candidate: Candidate, cancelled: threading.Event) -> Result:
        return test(candidate.recipe(), cancelled)

    def count_answer() -> None:
        bests.append(search.state)
        if len(bests) == _MAX_PROBES:
            raise _TooLong

    stage, problem = Stage(recipe, [lines]), trials.predicate(probe, count_answer)
    problem.remember(Candidate(stage, (Kept(),)), Observation(Result.PASS))
    problem.start_from(Candidate(stage, (start,)), Observation(Result.SAME))
    search: PartSearch[Kept] = PartSearch(problem, 0)
    try:
        reduce_stage(problem)
        # Edits that only work together can go only all at once, which the passes do not try.
        if 2 < len(hunks := lines.units(search.state)) <= _MAX_HUNKS_TRIED_ALONE:
            with problem:
                if any(search.attempt(Kept.of(hunk)) for hunk in hunks):
                    reduce_stage(problem)
    except _TooLong:
        return bests[-1], False  # not `search.state`, which idle workers may have bettered
    return search.state, True
