"""An image that came with a record gets Verilator's caches only when that repays."""

import os

import pytest

from repro import Session, replay
from repro.execution import images
from repro.model import Grants, Reader, StepReadings
from repro.observer import QUIET
from repro.packages import warming
from repro.runner.pool import SandboxSpec, open_sandbox
from tests.support import FULL

A_BUILD = StepReadings("0" * 16, readers=(Reader("verilator_bin", ""), Reader("cc1plus", "")))


@pytest.fixture
def derive(engine):
    """Makes an image from the default one, as if a record had brought it."""
    base, name = engine.inspect_image(FULL), f"localhost/repro-test:{os.urandom(8).hex()}"
    warming.warm_up(engine, base, QUIET)

    def derived(script):
        with open_sandbox(engine, SandboxSpec(base.id, base.platform), Grants()) as sandbox:
            script += f"; echo {name} >/opt/name"
            assert sandbox.run(("sh", "-ec", script), "..", {}, None, print).exit_status == 0
            sandbox.container.commit(name, "test=1")
        return engine.inspect_image(name)

    yield derived
    engine.remove_image(f"localhost/repro-warm:{engine.inspect_image(name).identity}")
    engine.remove_image(name)


def test_a_replay_that_loads_it_takes_the_files_of_another_copy(project, derive, monkeypatch):
    image = derive("true")
    project.write("repro.toml", f'image = "{image.id}"\n[limits]\nimage = 1\n')
    project.write("t.sv", "module t; endmodule\n")
    look = "ls /usr/local/include >list; echo FAIL"
    other = project.record_shell(look)
    building = project.record_shell(f"verilator --lint-only t.sv; g++ -S -xc++ /dev/null; {look}")
    # The image is still on the engine, so loading it need take no time.
    monkeypatch.setattr(images.images, "find", lambda *_: None)
    monkeypatch.setattr(images, "_obtain", lambda *_: image)

    def is_warm(record):
        with Session(cwd=project.path) as session:
            (attempt,) = replay(session, record).attempts
            return "verilator-runtime.h.gch" in attempt.outcome.artifacts["list"].read_text()

    assert [is_warm(other), is_warm(building)] == [False, True]


def test_with_another_toolchain_it_waits_for_eight_and_gives_its_files_to_none(engine, derive):
    image = derive("echo >>/usr/share/verilator/include/verilated.h; rm /usr/bin/ccache")
    for _ in range(8):
        assert warming.warmed(engine, image, QUIET) == image
        warming.count_build(engine, image, A_BUILD)
    copy = warming.warmed(engine, image, QUIET)
    (names,) = (each.names for each in engine.list_images() if each.id == copy.id)
    assert names == [f"localhost/repro-warm:{image.identity}"]
