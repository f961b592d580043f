"""An executor on this machine's engine."""

from repro.execution.images import exact_image
from repro.model import Grants, Image, Outcome, Recipe
from repro.records.stored import StoredRecord
from repro.runner import Runner, RunOptions
from repro.session import Session

_MAX_SPARE_CONTAINERS = 16


class LocalExecutor:
    def __init__(self, session: Session, grants: Grants, jobs: int) -> None:
        self.jobs = jobs
        self._session, self._grants = session, grants
        self._runners: dict[str, Runner] = {}

    def add_image(self, image: Image, found_with: StoredRecord | None = None) -> None:
        if image.identity not in self._runners:
            local = exact_image(self._session, image, found_with)
            ahead = min(self.jobs + 1, _MAX_SPARE_CONTAINERS)
            self._runners[image.identity] = self._session.runner(local, self._grants, ahead)

    def runner_of(self, image: Image) -> Runner:
        return self._runners[image.identity]

    def run(self, recipe: Recipe, options: RunOptions) -> Outcome:
        return self.runner_of(recipe.image).run(recipe, options)
