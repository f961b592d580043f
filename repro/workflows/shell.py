"""`repro shell`."""

import os
import shlex

from repro.execution.replaying import runner_for
from repro.model import Grants
from repro.runner.inputs import in_container
from repro.runner.log import Log
from repro.runner.preload import RESTART_STEP
from repro.runner.sandbox import FIXED_ENVIRONMENT
from repro.session import AnyRecord, Session, workflow

_BEST_SHELL = f"""
umask 022; PATH=/repro/bin:$PATH; {RESTART_STEP}
command -v bash >/dev/null && exec bash; exec sh
"""


@workflow
def shell(
    session: Session, record: AnyRecord, grants: Grants | None = None, image: str | None = None
) -> int:
    """Open a shell where the record's command was about to run, and return its exit status."""
    opened = session.open(record)
    recipe = opened.record.recipe
    runner, _ = runner_for(session, opened, grants or Grants(), image)
    with (
        Log(session.new_folder() / "build.log", runner.grants.secrets, None) as log,
        runner.sandbox(recipe, log) as (_, (sandbox, failed_build, *_), _),
    ):
        if failed_build:
            session.observer.note(f"The build step failed. It was:  {recipe.build}")
        session.observer.note(f"The recorded command is:  {shlex.join(recipe.command)}")
        session.observer.note("Your changes here are discarded when you exit.")
        env = (
            FIXED_ENVIRONMENT
            | {"TERM": os.environ.get("TERM", "dumb"), "PROMPT_COMMAND": RESTART_STEP}
            | recipe.variables
            | runner.grants.secrets
        )
        folder = in_container(recipe.folder)
        return sandbox.container.interact(("/bin/sh", "-c", _BEST_SHELL), folder, env)
