"""Replaying a `replay.txt` file, on its commit and in the project's image."""

from pathlib import Path

from msgspec.structs import replace

from repro.config import Config
from repro.errors import PatchError, RecordError, ReplayError
from repro.execution.images import project_image
from repro.execution.recording import store
from repro.execution.replaying import host_fault
from repro.execution.results import Attempt, Replay
from repro.model import (
    Ending,
    Grants,
    Image,
    Outcome,
    Readings,
    Recipe,
    Record,
    Summary,
    Verdict,
)
from repro.observer import Observer
from repro.recipes import variables
from repro.recipes.capture import origin_of, records_folder
from repro.recipes.replay_txt import ReplayTxt, read
from repro.runner import RunOptions
from repro.runner.tools import version_in
from repro.session import Session
from repro.worktree import git, revision
from repro.worktree.credentials import Secrets
from repro.worktree.snapshot import Snapshot, snapshot_of_revision

_TIMEOUT = 3600.0  # the file does not say how long the run took


def replay(
    session: Session,
    path: Path,
    config: Config,
    grants: Grants | None = None,
    *,
    repeat: int = 1,
    timeout: float | None = None,
    save: bool = False,
) -> Replay:
    """Run it in the project's image. It reproduces if it fails and prints the `result` line."""
    noted, grants = read(path), grants or Grants()
    secrets = variables.secrets_for(noted.env, grants.secrets)
    if save and noted.patch and (name := secrets.found_in(noted.patch.read_bytes())):
        raise RecordError(f"{noted.patch} contains the value of {name}, which --save would store")
    snapshot = _snapshot(session, noted, path, secrets)
    image, local = project_image(session, config)
    _warn_of_other_version(session.observer, noted, image)
    recipe = Recipe(
        command=("/bin/sh", "-c", noted.command),
        folder=".",
        env=noted.env,
        rules=config.rules,
        timeout=timeout or _TIMEOUT,
        secrets=tuple(sorted(grants.secrets)),
        network=grants.network,
        mounts=tuple(mount.target for mount in grants.mounts),
        git=snapshot.git_for(noted.command),
        image=image,
        worktree=snapshot.worktree,
        readings=Readings(),
    )
    runner, options = session.runner(local, grants), RunOptions(echo=session.observer.rerun_output)
    attempts = tuple(_compare(noted, runner.run(recipe, options)) for _ in range(repeat))
    recorded = Summary(Verdict.FAIL, noted.result, judge="", ending=Ending(1), seconds=0)
    result = Replay(path, recorded, attempts)
    if save and result.reproduced:
        outcome, origin = attempts[0].outcome, origin_of(snapshot)
        recipe = replace(recipe, readings=outcome.readings)
        record = Record(recipe=recipe, outcome=outcome, origin=origin, patch=noted.patch)
        return replace(
            result, saved_as=store(session, record, records_folder(config, session.cwd)).path
        )
    return result


def _snapshot(session: Session, noted: ReplayTxt, path: Path, secrets: Secrets) -> Snapshot:
    top = git.enclosing_repository(session.cwd)
    if top is None:
        raise RecordError(
            f"{path} names a commit, but this folder is not in a git repository",
            "Run this in the repository that it is from.",
        )
    commit = revision.resolve(top, noted.commit)
    patch = noted.patch.read_bytes() if noted.patch else b""
    try:
        return snapshot_of_revision(
            top, commit, session.new_folder(), session.limits, patch, secrets=secrets
        )
    except PatchError as error:
        raise RecordError(f"{noted.patch} does not apply to {noted.commit}: {error}") from None


def _compare(noted: ReplayTxt, outcome: Outcome) -> Attempt:
    if fault := host_fault(None, outcome):
        raise ReplayError(*fault)
    result = noted.result.encode()
    with outcome.log.open("rb") as log:
        lines = iter(lambda: log.readline(len(result) + 2**16), b"")
        printed = any(line.strip() == result for line in lines)
    return Attempt(outcome, printed and outcome.verdict is Verdict.FAIL)


def _warn_of_other_version(observer: Observer, noted: ReplayTxt, image: Image) -> None:
    simulator = noted.simulator.lower().replace("iverilog", "icarus")
    tool = next((tool for tool in image.tools if tool in simulator), None)
    if tool is None or image.tools[tool] != version_in(simulator):
        has = f"{tool} {image.tools[tool]}" if tool else "no simulator of that name"
        recorded = noted.simulator or "a simulator that it does not name"
        observer.note(f"Warning: it was recorded with {recorded}, and {image.name} has {has}.")
