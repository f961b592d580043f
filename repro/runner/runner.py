"""The steps of one run: prepare the worktree, run the command, collect, judge."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import asdict, replace

from repro.archive import tar_chunks
from repro.engine.connection import Engine
from repro.engine.containers import ContainerSpec, throwaway
from repro.engine.images import LocalImage
from repro.judge import edition, judge
from repro.model import SOURCE_ROOT, Ending, Grants, Limits, Outcome, Recipe, possible_results
from repro.records.source import read_source
from repro.runner import kit
from repro.runner.artifacts import Collector
from repro.runner.log import Log
from repro.runner.prepared import Prepared, prepared_tree
from repro.runner.sandbox import Sandbox, Sink


def patience(seconds: float) -> float:
    """How long to wait for something that once took this long."""
    return 10 * seconds + 60


@dataclass(frozen=True)
class Runner:
    """Runs recipes in one image. The files of its outcomes last as long as `scratch`."""

    engine: Engine
    image: LocalImage
    scratch: Path
    grants: Grants
    limits: Limits

    def run(self, recipe: Recipe, *, fresh: bool = False, echo: Sink | None = None) -> Outcome:
        """With `fresh`, nothing that an earlier run prepared is used, and nothing is kept."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        with (
            Log(folder / "run.log", self.grants.secrets, echo) as log,
            self.sandbox(recipe, log, fresh=fresh) as (sandbox, failed_build),
        ):
            log_start = 0 if failed_build else log.size
            ending = failed_build or self._run_command(recipe, sandbox, log)
            collector = Collector(
                sandbox.container, folder / "artifacts", self.limits.artifacts, self.grants.secrets
            )
            collector.collect(sandbox.written())
        results = possible_results(collector.artifacts)
        return Outcome(
            **asdict(judge(log.path, ending, recipe.rules, results, log_start)),
            judge=edition(),
            ending=ending,
            seconds=round(log.seconds, 3),
            log_start=log_start,
            left_out=tuple(collector.left_out),
            log=log.path,
            artifacts=collector.artifacts,
        )

    @contextmanager
    def sandbox(
        self, recipe: Recipe, log: Log, *, fresh: bool = False
    ) -> Iterator[tuple[Sandbox, Ending | None]]:
        """A container that is ready for the command, and the build step's ending if that failed."""
        plain = fresh or bool(self.grants)
        with prepared_tree(self.engine, self.image, recipe, plain=plain) as prepared:
            layer = prepared and prepared.find()
            spec = ContainerSpec(
                image=layer or self.image.id,
                platform=self.image.platform,
                entrypoint=kit.ENTRYPOINT,
                volume=None if prepared else SOURCE_ROOT,  # a layer would leave a volume out
                memory=recipe.memory,
                grants=self.grants,
            )
            with throwaway(self.engine, spec) as container:
                if not layer:
                    worktree = kit.worktree_entries(read_source(recipe.worktree, self.limits))
                    container.put(tar_chunks(itertools.chain(kit.kit_entries(recipe), worktree)))
                with container.started() as stream:
                    sandbox = Sandbox(container, stream, network=self.grants.network)
                    failed_build = None
                    if prepared and layer:
                        prepared.recall_build(log)
                    else:
                        failed_build = self._prepare(recipe, sandbox, log, prepared)
                    if recipe.overlay and not failed_build:
                        container.put(tar_chunks(kit.overlay_entries(recipe.overlay)))
                    yield sandbox, failed_build

    def environment(self, recipe: Recipe) -> dict[str, str]:
        """The command's variables."""
        return recipe.env | (recipe.seed.env if recipe.seed else {}) | self.grants.secrets

    def _prepare(
        self, recipe: Recipe, sandbox: Sandbox, log: Log, prepared: Prepared | None
    ) -> Ending | None:
        if recipe.build:
            build, env = ("/bin/sh", "-c", recipe.build), recipe.env | self.grants.secrets
            timeout = recipe.timeout and patience(recipe.timeout)
            with log.step():
                ending = sandbox.run(build, recipe.folder, env, timeout, log.write)
            if ending != Ending(exit_status=0):
                return replace(ending, in_build=True)
            sandbox.forget_written()
        if prepared:
            prepared.keep(sandbox.container, log, self.limits.cache)
        return None

    def _run_command(self, recipe: Recipe, sandbox: Sandbox, log: Log) -> Ending:
        env = self.environment(recipe)
        with log.step():
            return sandbox.run(recipe.command, recipe.folder, env, recipe.timeout, log.write)
