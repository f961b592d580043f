import os
import shutil
from contextlib import ExitStack

import pytest

from repro.engine.connection import connect
from repro.errors import EngineError
from repro.session import Session
from tests import private_engines
from tests.support import ICARUS, ROOT, Project

_NOT_FOR_THE_TESTS = """
    GITHUB_ACTIONS PYTHONDONTWRITEBYTECODE PYTHONPATH PYTEST_ADDOPTS DUMP XRAND SEED SIM WAVES
    MAKEFLAGS GNUMAKEFLAGS CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
"""


_ENGINES = {"engine", "second_docker", "new_docker", "podman"}


def pytest_collection_modifyitems(items):
    """`make quick` leaves out the tests that use an engine's fixture, and those marked slow."""
    for item in items:
        if _ENGINES & set(item.fixturenames):
            item.add_marker("engine")


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Keep the tests off the user's caches and git settings. All workers share one home."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPRO_HOME", str(shared / "repro-home"))
        patch.setenv("REPRO_BASE", os.environ.get("REPRO_BASE", "bootstrap"))
        patch.setenv("REPRO_DEBIAN_SNAPSHOTS", "")  # a test that needs the archive serves its own
        patch.setenv("GIT_CONFIG_GLOBAL", str(ROOT / "tests/gitconfig"))
        for name in _NOT_FOR_THE_TESTS.split():
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def engine():
    """The real engine. Without one the tests fail; they never skip."""
    with ExitStack() as stack:
        try:
            yield stack.enter_context(connect(Session().download_bubblewrap))
        except EngineError as error:
            pytest.fail(f"these tests need a container engine: {error}", pytrace=False)


@pytest.fixture
def project(tmp_path, engine):
    """A repository with one commit, set to use the small image."""
    made = Project(tmp_path / "project")
    made.write("repro.toml", f'image = "{ICARUS}"\n')
    made.commit()
    return made


@pytest.fixture
def example(project):
    """The same, with the example design and its bench."""
    for name in ("rtl", "tb"):
        shutil.copytree(ROOT / name, project.path / name)
    shutil.copy(ROOT / ".gitignore", project.path)
    project.commit()
    return project


@pytest.fixture(scope="session")
def second_docker():
    with private_engines.docker() as started:
        yield started


@pytest.fixture(scope="session")
def new_docker():
    with private_engines.docker(containerd_store=True) as started:
        yield started


@pytest.fixture(scope="session")
def podman():
    with private_engines.podman() as started:
        yield started
