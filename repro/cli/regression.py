"""`repro sweep`, `repro keep` and `repro test`."""

from pathlib import Path
from typing import Any

import click

import repro
from repro.cli import console, options
from repro.cli.options import COUNT, INTERRUPTED, PATH, flag, option, path_argument

_junit = option("--junit", "FILE", "Write the results as JUnit XML.", type=PATH)


@click.command(context_settings=options.TAKES_A_COMMAND)
@options.command(required=True)
@option("--seeds", "LIST", "For example 1..500, 3,17,40..49 or random:100.", required=True)
@option("--shard", "K/N", "Split the seeds N ways, and run part K.")
@option("--max-failures", "N", "Stop after N failures.", type=COUNT)
@options.executor
@_junit
@options.settings
@options.grants
@options.json
def sweep(junit: Path | None, as_json: bool, **given: Any) -> int:
    """Run a command for many seeds, and record each failure.

    Write {seed} in the command or in an --env value. Exits 1 if any seed fails,
    and 2 if the seed has no effect.
    """
    from repro.views import regression

    with console.open_session() as session:
        result = repro.sweep(session, **given)
    console.report(regression.sweep_as_json(result), regression.of_sweep(result), as_json)
    if junit:
        console.write_file(junit, regression.sweep_as_junit(result))
    failed = any(run.outcome.verdict.failed for run in result.runs)
    return INTERRUPTED if result.interrupted else 1 if failed else 0


@click.command
@options.record
@path_argument("folder", "DIR", "The folder of your regression tests.")
@option("--name", "NAME", "Name the test [default: the record's name].")
@options.design
@options.lines
@options.grants
@options.json
def keep(path: Path, folder: Path, as_json: bool, **given: Any) -> None:
    """Turn a record into a small regression test that you can commit.

    It runs the record, to store its random draws and to see whether it is flaky.
    """
    with console.open_session() as session:
        test = repro.keep(session, path, folder, **given)
    text = f"Kept {test.path}. Commit it, and run it with:  repro test {folder}"
    console.report({"test": test.path, "stimulus": list(test.stimulus)}, text, as_json)


@click.command
@path_argument("paths", "PATH...", "Kept tests or records, or folders of them.", nargs=-1)
@options.design
@option("--fixed-in", "GLOB", "The fault was in these files of the bench.", multiple=True)
@flag("--update", "Store the new output of recorded passes, and --fixed-in.")
@_junit
@options.executor
@options.image
@options.inputs
@options.timeout
@options.grants
@options.json
def test(paths: tuple[Path, ...], junit: Path | None, as_json: bool, **given: Any) -> int:
    """Run kept tests and records on the current tree.

    A recorded failure must now pass, and a recorded pass must print the same output.
    Exits 0 if all tests pass, 1 if any does not, and 2 if they could not be run.
    """
    from repro.views import regression

    with console.open_session() as session:
        run = repro.test(session, paths, **given)
    console.report(regression.tests_as_json(run), regression.of_tests(run), as_json)
    if junit:
        console.write_file(junit, regression.tests_as_junit(run))
    return 0 if run.passed else 1
