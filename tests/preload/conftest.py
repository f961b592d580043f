import shutil

import pytest
from msgspec.structs import replace

import repro
from repro.config import Config
from repro.execution.images import project_image
from repro.model import Grants, Readings
from repro.recipes.capture import capture
from tests.support import ICARUS, Project

TOOLBOX = f"""
image = "{ICARUS}"
[packages]
debian = [
    "ccache", "default-jdk-headless", "g++", "musl-tools", "ninja-build", "perl", "python3-numpy",
    "tcl",
]
[limits]
image = "1MB"  # so that no record saves it, which is slow
"""
YEAR = 365 * 86400 * 10**9


@pytest.fixture(scope="session")
def toolbox_files(tmp_path_factory, engine):
    """The settings and the lock of an image with the languages and build tools that benches use."""
    made = Project(tmp_path_factory.mktemp("toolbox"))
    made.write("repro.toml", TOOLBOX)
    made.repro("image", "build")
    return made.path


@pytest.fixture
def toolbox(project, toolbox_files):
    shutil.copytree(toolbox_files, project.path, dirs_exist_ok=True)
    return project


@pytest.fixture
def run(project):
    """Run a script, fed those readings. Returns its lines and what it read."""

    def run(script, readings=Readings(), grants=Grants(), build=None, **changes):  # noqa: B008
        with repro.Session(cwd=project.path) as session:
            config = session.settings(Config(build=build))
            exact, local = project_image(session, config)
            recipe = capture(session, ["bash", "-c", script], config, grants).recipe(exact)
            recipe = replace(recipe, readings=readings, timeout=120, **changes)
            outcome = session.runner(local, grants).run(recipe)
            assert not outcome.ending.timed_out
            return outcome.log.read_text().splitlines(), outcome.readings

    return run


@pytest.fixture
def moved():
    """The readings as if they were from a year ago, on a machine that was up a year longer."""

    def first_moved(steps, by):
        return (steps[0] + by, *steps[1:]) if steps else ()

    def moved(readings):
        step = readings.command
        readers = tuple(
            replace(
                each,
                wall=first_moved(each.wall, -YEAR),
                monotonic=first_moved(each.monotonic, YEAR),
            )
            for each in step.readers
        )
        start = (step.start[0] - YEAR, step.start[1] + YEAR)
        return replace(readings, command=replace(step, start=start, readers=readers))

    return moved
