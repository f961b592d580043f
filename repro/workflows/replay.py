"""`repro replay`."""

from collections.abc import Mapping
from os import PathLike

from repro.errors import UsageError
from repro.execution.images import exact_image, with_tools
from repro.execution.replaying import check_runnable, replay_record
from repro.execution.results import Replay
from repro.model import Grants
from repro.recipes import replay_txt
from repro.records.stored import StoredRecord
from repro.session import AnyPath, AnyRecord, Session, workflow


@workflow
def replay(
    session: Session,
    record: AnyRecord | StoredRecord,
    grants: Grants | None = None,
    *,
    repeat: int = 1,
    fresh: bool = False,
    image: str | None = None,
    tools: Mapping[str, str] | None = None,
    timeout: float | None = None,
    waves: AnyPath | None = None,
    save: bool = False,
) -> Replay:
    """Run a record again in its exact image, and compare the two outcomes.

    `record` may also be the path of a `replay.txt`, of which `save` makes a full record.
    `tools` are other versions to put into the image, such as {"verilator": "5.020"}.
    """
    grants = grants or Grants()
    noted = replay_txt.find(session.path(record)) if isinstance(record, str | PathLike) else None
    if repeat < 1 or (waves and repeat > 1):
        raise UsageError("--repeat must be at least 1, and just 1 with --waves")
    if save and not noted:
        raise UsageError(f"--save is only for a {replay_txt.FILE_NAME}")
    if tools and (noted or image):
        raise UsageError("--with changes a record's own image, so it needs a record and no --image")
    if tools:
        record = session.open(record)
        recipe = record.record.recipe
        check_runnable(recipe, grants)
        recorded = exact_image(session, recipe.image, record.stored)
        image = with_tools(session, recorded, tools, recipe.rules)[0].name
    if waves:
        from repro.recipes.waves import replay_with_waves  # its libraries are slow to import

        opened, file = session.open(record), session.path(waves)
        result = replay_with_waves(session, opened, file, grants, image=image, timeout=timeout)
    elif noted:
        from repro.recipes.replay_txt import running  # a record needs nothing of git

        config = session.settings(image=image)
        result = running.replay(
            session, noted, config, grants, repeat=repeat, timeout=timeout, save=save
        )
    else:
        opened = session.open(record)
        result = replay_record(
            session, opened, grants, repeat=repeat, fresh=fresh, image=image, timeout=timeout
        )
    return session.keep_files(result)
