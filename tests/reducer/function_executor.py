"""An executor that is a plain function, and a project that uses it. No engine is needed."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from repro.errors import EngineError
from repro.judge.rules_hash import rules_hash
from repro.judge.verdict import judge
from repro.model import Ending, Grants, Image, Limits, Outcome, Record, Rules
from repro.recipes.capture import capture
from repro.records import folder as records
from repro.reducer.bisect import bisect_record
from repro.reducer.bisect.trials import TrialOptions
from repro.reducer.driver import shrink_record
from repro.reducer.search import Budget
from repro.reducer.state import ShrinkOptions
from repro.session import Session
from repro.worktree.tree import Tree
from tests.support import Project

IMAGE = Image("function", "sha256:" + "0" * 64, "0" * 64, "linux/amd64")
TRACE = "".join({10: "arm\n", 30: "fire\n"}.get(n, f"op {n}\n") for n in range(40))


class Simulated(NamedTuple):
    """What a bench function returns."""

    log: str
    exit_status: int = 0
    seconds: float = 0.01
    timed_out: bool = False
    drawn: bytes | None = None


PASSED = Simulated("PASS\n")


def failed(message="boom", **rest):
    return Simulated(f"FAIL {message}\n", 1, **rest)


def fails_if(condition):
    return failed() if condition else PASSED


def needed(shrunk):
    return [each.text for each in shrunk.needed]


def text_of(recipe, path):
    """A file as the recipe's command would read it; empty if it is not there."""
    if path in recipe.overlay:
        return recipe.overlay[path].decode()
    file = (Tree(recipe.worktree, Limits()).read([path]) | recipe.edits)[path]
    return file.data.decode() if file else ""


def outcome_of(simulated, scratch, rules=None):
    """As the real judge sees it."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    log, drawn = folder / "run.log", None
    log.write_text(simulated.log)
    if simulated.drawn is not None:
        drawn = folder / "drawn"
        drawn.write_bytes(simulated.drawn)
    ending = Ending(simulated.exit_status, timed_out=simulated.timed_out)
    return Outcome(
        **asdict(judge(log, ending, rules or Rules())),
        judge=rules_hash(),
        ending=ending,
        seconds=simulated.seconds,
        log=log,
        drawn=drawn,
    )


class FunctionExecutor:
    """Runs a recipe by calling `bench(recipe)`, and notes each run."""

    def __init__(self, bench, scratch, jobs=1):
        self.jobs = jobs
        self.runs = []
        self._bench, self._scratch = bench, scratch

    def add_image(self, image, found_with=None):
        pass

    def run(self, recipe, options):
        self.runs.append((recipe, options))
        return outcome_of(self._bench(recipe), self._scratch, recipe.rules)


class SessionWithoutEngine(Session):
    @property
    def engine(self):
        raise EngineError("these tests have no engine")


class FunctionProject(Project):
    """A real repository whose test is the function `bench`. `executor` is the latest one used."""

    def __init__(self, session):
        super().__init__(session.cwd)
        self.session = session
        self.bench = self.executor = None

    def record(self, *arguments, **config):
        session = self.session
        captured = capture(session, ["./test", *arguments], session.settings(**config), Grants())
        recipe = captured.recipe(IMAGE)
        outcome = outcome_of(self.bench(recipe), session.scratch, recipe.rules)
        made = Record(
            recipe=recipe, outcome=outcome, origin=captured.origin, patch=captured.snapshot.patch
        )
        return session.open(records.save(made, captured.records).path)

    def shrink(self, opened, jobs=1, **options):
        self.executor = FunctionExecutor(self.bench, self.session.scratch, jobs)
        options = ShrinkOptions(**options)
        return shrink_record(self.session, opened, options, self.executor, self / "failures")

    def bisect(self, opened, good, max_runs=None, jobs=1):
        self.executor = FunctionExecutor(self.bench, self.session.scratch, jobs)
        return bisect_record(
            self.session, opened, good, self.executor, Budget(max_runs), TrialOptions()
        )
