"""`repro record`."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from repro.config import Config
from repro.engine.images import LocalImage
from repro.errors import ReplayError, ReproError
from repro.model import Grants, Outcome, Record, Verdict
from repro.records import folder as records
from repro.runner import Manner
from repro.workflows.advice import advise
from repro.workflows.capture import capture
from repro.workflows.image import keep_image, project_image, pull_references
from repro.workflows.replay import replay
from repro.workflows.results import Recording
from repro.workflows.seeds import with_seed_pinned
from repro.workflows.session import Session
from repro.workflows.show import open_record

_CANNOT_BE_TESTED = 125  # as `git bisect run` has it


def record(
    session: Session,
    command: Sequence[str],
    config: Config,
    grants: Grants | None = None,
    cwd: Path | None = None,
) -> Recording:
    """Run the command on a snapshot of the user's tree, and keep a record unless it passes."""
    grants, cwd = grants or Grants(), cwd or Path.cwd()
    captured = capture(session, command, config, grants, cwd)
    image, local = project_image(session, config)
    recipe = captured.recipe(image)
    outcome = session.runner(local, grants).run(recipe, Manner(echo=session.observer.output))
    advise(session.observer, recipe, outcome, captured.snapshot)

    made = Record(
        recipe=with_seed_pinned(recipe, outcome, session.limits),
        outcome=outcome,
        origin=captured.origin,
        patch=captured.snapshot.patch,
    )
    if config.always or _is_worth_keeping(outcome):
        made = keep(session, made, local, cwd / config.to)
        if config.verify:
            made = _verified(session, made, grants)
    if config.output:
        records.copy_artifacts(outcome, cwd / config.output)
        return Recording(made, cwd / config.output if outcome.artifacts else None)
    return Recording(made, None if made.path else records.replace_last(outcome, cwd / config.to))


def keep(
    session: Session, made: Record, local: LocalImage, folder: Path, name: str | None = None
) -> Record:
    """Store a record, and see that its image outlives this engine."""
    image = replace(made.recipe.image, pull=pull_references(session, local))
    saved = records.save(replace(made, recipe=replace(made.recipe, image=image)), folder, name)
    try:
        keep_image(session, image, local, folder)
    except (ReproError, OSError) as error:  # the verdict stands, and so does the record
        session.observer.note(f"The image was not saved, and is only on this engine: {error}")
    return saved


def _is_worth_keeping(outcome: Outcome) -> bool:
    untestable = (
        outcome.verdict is Verdict.ERROR and outcome.ending.exit_status == _CANNOT_BE_TESTED
    )
    return outcome.verdict is not Verdict.PASS and not untestable


def _verified(session: Session, saved: Record, grants: Grants) -> Record:
    """Replay what was stored, as another machine would."""
    assert saved.path
    try:
        with session.observer.step("Verifying the record"):
            verified = replay(
                session, open_record(session, saved.path), grants, fresh=True
            ).reproduced
    except ReplayError as error:
        session.observer.note(f"The record could not be verified: {error}")
        return saved
    records.mark_verified(saved.path, verified)
    return replace(saved, verified=verified)
