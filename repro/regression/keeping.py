"""Turning a record into a kept test."""

import dataclasses
import hashlib
import posixpath
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from repro.errors import EngineError, ImageError, ReplayError, UsageError
from repro.execution.executor import Executor, discard, run_in_parallel
from repro.execution.replaying import check_runnable, replay_recipe
from repro.judge.output import steady_output
from repro.judge.project import ProjectRules
from repro.judge.recurrence import fail_alike
from repro.model import SOURCE_ROOT, Grants, Job, Outcome, Recipe, Record
from repro.recipes import variables
from repro.recipes.instrumenting import Instrumenter
from repro.recipes.originals import original_of
from repro.recipes.revisions import design_filter
from repro.records.kept import KeptTest, Tally, TestManifest
from repro.records.manifest import EXPECTED, FORMAT, KEPT_TEST, PATCH
from repro.records.stored import OpenedRecord
from repro.reducer.parts.files import STIMULUS, kind_of
from repro.regression.checks import checks_behind
from repro.regression.feeding import MOST_DRAWS, Feeder
from repro.regression.roles import Files, Roles
from repro.session import Session
from repro.worktree import diffs
from repro.worktree.tree import Tree, path_in_tree

_MAX_OUTPUT = 2**16  # bytes; the rest of a passing run's output is kept as a hash
# A test is run so often when it is kept, to see whether it is flaky. A slow one is run fewer times.
_RUNS, _RUNS_IF_FLAKY, _SECONDS_FOR_RUNS = 8, 20, 20
_TRIES_FOR_DRAWS = 5


def as_test(
    session: Session, record: Record, design: Sequence[str] = (), lines: Sequence[str] = ()
) -> KeptTest:
    """The test in memory. `design` has the design's globs, and `lines` names more stimulus."""
    recipe, outcome, origin = record.recipe, record.outcome, record.origin
    tree = Tree(recipe.worktree, session.limits)
    patches = diffs.split(record.patch.read_bytes(), session.scratch) if record.patch else []
    is_design = design_filter(design, origin.repository)
    # Ignored and outside inputs are neither in a commit nor in the patch.
    inputs = {*origin.untracked} - {each.path for each in patches} if origin.commit else set()
    stimulus_paths = {
        *recipe.stimulus,
        *(path_in_tree(name, recipe.folder, tree.digests) for name in lines),
        *(path for path in {*_data_files_of(recipe), *inputs} if not is_design(path)),
    }
    files = tree.select(stimulus_paths.__contains__)
    stimulus = {path: file.data for path, file in files.items() if not file.is_link}
    stimulus |= recipe.overlay
    patch = b"".join(each.text for each in patches if each.path not in stimulus)
    with_index = {folder: each for folder, each in recipe.git.items() if each.index is not None}
    manifest = TestManifest(
        format=FORMAT,
        verdict=outcome.verdict,
        signature=outcome.signature,
        seconds=outcome.seconds,
        commit=origin.commit,
        repository=origin.repository,
        patched=bool(patch),
        has_readings=recipe.readings is not None,
        bench=Roles(tuple(design), origin.repository).hashes(Files(tree), stimulus),
        run=replace(recipe.part(Job), stimulus=tuple(sorted(stimulus)), git=with_index, aliases={}),
        image=recipe.image,
    )
    expected = comparable_output(outcome, recipe) if not outcome.verdict.failed else b""
    path = record.path or Path()
    return KeptTest(
        path,
        manifest,
        patch,
        stimulus,
        recipe.feed,
        expected,
        recipe.readings,
        cache_scope=recipe.cache_scope,
    )


def keep_record(
    session: Session,
    opened: OpenedRecord,
    executor: Executor,
    grants: Grants,
    design: Sequence[str] = (),
    lines: Sequence[str] = (),
) -> KeptTest:
    """The test to write: with its draws, its checks, and its original if it was shrunk."""
    records = [opened.record, *filter(None, [original_of(session, opened.record)])]
    tests = [_with_checks(session, each, design, lines) for each in records]
    try:
        check_runnable(opened.record.recipe, grants)
        executor.add_image(opened.record.recipe.image, opened.stored)
        with session.observer.step("Running the test as it was recorded"):
            tests = [_tried(session, *each, executor) for each in zip(tests, records, strict=True)]
    except (EngineError, ImageError, ReplayError) as error:
        session.observer.note(
            "The test could not be run here, so each `repro test` will run its recorded commit "
            f"to get its random draws and to see whether it is flaky:\n  {error}"
        )
    for each in tests:
        _check_for_secrets(each)
    test, *original = tests
    manifest = replace(test.manifest, has_original=bool(original))
    return replace(test, manifest=manifest, original=original[0] if original else None)


def _with_checks(
    session: Session, record: Record, design: Sequence[str], lines: Sequence[str]
) -> KeptTest:
    test, outcome = as_test(session, record, design, lines), record.outcome
    sources = Files(Tree(record.recipe.worktree, session.limits)).sources
    checks = checks_behind(sources, outcome.verdict, outcome.signature)
    return replace(test, manifest=replace(test.manifest, checks=checks))


def _tried(session: Session, test: KeptTest, record: Record, executor: Executor) -> KeptTest:
    """The test with the draws of the recorded run, and with how often it fails."""
    recipe, failed = replay_recipe(record), record.outcome.verdict.failed
    generators = tuple(dict.fromkeys([*session.config.generators, *recipe.generators]))
    instrumenter = Instrumenter(Tree(recipe.worktree, session.limits), generators)
    feeder = Feeder(executor, instrumenter)

    def is_as_recorded(outcome: Outcome) -> bool:
        if failed:
            return fail_alike(outcome, record.outcome)
        return not outcome.verdict.failed and comparable_output(outcome, recipe) == test.expected

    if recipe.feed is None and feeder.has_random_calls(recipe):
        fed = feeder.with_own_draws(recipe, is_as_recorded, _TRIES_FOR_DRAWS if failed else 1)
        if fed is None:
            session.observer.note(
                f"The random draws are not stored, as there are over {MOST_DRAWS:,} "
                "or the run is not the same with its random calls instrumented."
            )
        recipe = fed or recipe
    manifest = test.manifest
    if recipe.feed is not None:
        job = replace(manifest.run, sites=recipe.sites, generators=generators)
        manifest = replace(manifest, run=job)
    if failed:
        tally, seconds = _tally(feeder, recipe, record)
        manifest = replace(manifest, reproduced=tally, seconds=max(manifest.seconds, seconds))
    return replace(test, manifest=manifest, feed=recipe.feed)


def _tally(feeder: Feeder, recipe: Recipe, record: Record) -> tuple[Tally, float]:
    """How often the recipe fails as the record did, and the time of its longest such run."""

    def run(_: int, cancelled: threading.Event) -> Outcome:
        outcome = dataclasses.replace(feeder, cancelled=cancelled).run(recipe).outcome
        discard(outcome)
        return outcome

    def runs(count: int) -> list[Outcome]:
        with closing(run_in_parallel(run, range(count), feeder.executor.jobs)) as outcomes:
            return list(outcomes)

    def failing() -> list[Outcome]:
        return [each for each in outcomes if fail_alike(each, record.outcome)]

    affordable = int(_SECONDS_FOR_RUNS / max(record.outcome.seconds, 1))
    outcomes = runs(min(max(affordable, 1), _RUNS))
    if len(failing()) < len(outcomes) or record.verified is False:
        outcomes += runs(min(max(4 * affordable, 4), _RUNS_IF_FLAKY - len(outcomes)))
    if not failing():
        raise UsageError(
            f"the failure did not come back in {len(outcomes)} runs, so a test of it could not "
            "show that it is fixed. The last run gave:",
            outcomes[-1].signature,
            f"To see what differs:  repro replay {record.path or 'RECORD'}",
        )
    return Tally(len(failing()), len(outcomes)), max(each.seconds for each in failing())


def _check_for_secrets(test: KeptTest) -> None:
    """A kept test goes into git, and its record may have been made before a secret was set."""
    secrets = variables.secrets_for(test.manifest.run.env, test.manifest.run.secrets)
    code = "\n".join(check.code for check in test.manifest.checks or ())
    files = {KEPT_TEST: code.encode(), PATCH: test.patch, EXPECTED: test.expected, **test.stimulus}
    for path, data in files.items():
        if name := secrets.found_in(data):
            raise UsageError(
                f"the test's {path} would contain the value of {name}",
                f"Record the run again, which leaves it out. If it is not a secret, unset {name}.",
            )


def comparable_output(outcome: Outcome, job: Job) -> bytes:
    """The log without what changes from run to run. A recorded pass must print this again."""
    names = {
        name
        for git in job.git.values()
        for name in (git.commit, git.describe, git.describe_tags, git.describe.rpartition("-g")[2])
    }
    start, rest, count = bytearray(), hashlib.sha256(), 0
    for line in steady_output(outcome.log, outcome.log_start, names, ProjectRules(job.rules).book):
        if count or len(start) + len(line) > _MAX_OUTPUT:
            rest.update(line)
            count += 1
        else:
            start += line
    if count:
        start += f"... and {count} more lines, whose SHA-256 is {rest.hexdigest()}\n".encode()
    return bytes(start)


def _data_files_of(job: Job) -> Iterable[str]:
    """The paths of data files among the arguments and variables, as in `+trace=run.txt`."""
    for word in re.findall(r"[\w./-]+", " ".join([*job.command, *job.variables.values()])):
        path = posixpath.normpath(posixpath.join(SOURCE_ROOT, job.folder, word))
        if kind_of(path) == STIMULUS:
            yield path.removeprefix(f"{SOURCE_ROOT}/")
