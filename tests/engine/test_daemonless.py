"""Bubblewrap, Apptainer and runc, for a user with no daemon."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from repro.engine.connection import connect
from repro.packages.shipped import shipped_lock
from repro.session import Session
from tests.ordinary_user import ordinary_user
from tests.support import ICARUS, ROOT, Project, require

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("no daemon")]

ENGINES = ("bubblewrap", "apptainer", "runc")
PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")
ON_EVERY_ENGINE = ("-m", "every_engine", "tests/runner", "tests/faults", "tests/workflows")
ON_A_CLUSTER = """
import subprocess, sys
from distributed import LocalCluster

if __name__ == "__main__":
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
        script = "[ {seed} = 3 ] && echo FAIL || echo PASS {seed}"
        sweep = ["repro", "sweep", "--seeds", "1..4", "--cluster", cluster.scheduler_address]
        sys.exit(subprocess.call([*sweep, "sh", "-c", script]))
"""


@pytest.fixture(scope="module")
def user(engine):
    """Two engines have filled their one store at once, from the small image's lock."""
    with ordinary_user() as user:
        user.env["REPRO_STORE"] = str(user.home / "store")
        build = ("repro", "image", "build", "--json", "icarus")
        builds = [
            user.start(*build, REPRO_ENGINE=name, REPRO_HOME=user.home / name)
            for name in ("bubblewrap", "apptainer")
        ]
        user.builds = [each.communicate()[0] for each in builds]
        assert [each.returncode for each in builds] == [0, 0], user.builds
        yield user


@pytest.fixture
def theirs(user, tmp_path):
    return Project(user.home / tmp_path.name)


def test_a_lock_gives_the_identity_that_it_gives_on_docker(user, engine):
    identity = shipped_lock(ICARUS, engine.platform()).identity
    assert [identity in said for said in user.builds] == [True, True]
    assert not list((user.home / "store").rglob(".partial-*"))


@pytest.mark.parametrize("name", ENGINES)
def test_the_sandbox_and_fault_tests_pass(user, name):
    said = user.run(*PYTEST, *ON_EVERY_ENGINE, cwd=ROOT, REPRO_ENGINE=name)
    assert " passed" in said
    assert "skipped" not in said


def test_the_seal_holds_for_root_too(engine, tmp_path):
    require(os.geteuid() == 0, "root")
    env = {"REPRO_ENGINE": "bubblewrap", "REPRO_STORE": str(tmp_path / "store")}
    image = engine.inspect_image(ICARUS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", os.environ | env)
        with connect(Session().download_bubblewrap) as own:
            own.load_image(engine.save_image(image))
            own.tag_image(own.inspect_image(own.list_images()[0].id), ICARUS)
    tests = [*PYTEST, "-k", "test_seal or forks", "tests/runner", "tests/faults"]
    done = subprocess.run(tests, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_records_move_between_all_engines(user, theirs, project):
    project.write("t.v", 'module t; initial $display("FAIL ", $random); endmodule')
    project.write("Dockerfile", f"FROM {ICARUS}\nVOLUME /data\nUSER 9\nENV OUT='/data/a b'\n")
    project.write("repro.toml", 'dockerfile = "Dockerfile"')
    record = project.record_shell('vvp "$OUT"', "--build", 'iverilog -o "$OUT" t.v')
    assert project.show(record)["signature"].startswith("FAIL")
    project.repro("pack", record, "-o", theirs / "bug.zip")
    user.own(theirs.path)
    for name in ENGINES:
        said = user.run("repro", "replay", theirs / "bug.zip", REPRO_ENGINE=name)
        assert said.endswith("REPRODUCED\n")
    theirs.write("repro.toml", f'image = "{ICARUS}"')
    here = {"cwd": user.own(theirs.path), "REPRO_ENGINE": "apptainer"}
    user.run("repro", "record", "--to", "kept", "sh", "-c", "date; echo FAIL", status=1, **here)
    project.assert_reproduces(theirs / "kept")


def test_with_no_daemon_an_engine_is_chosen_and_doctor_says_why(user, theirs):
    def engine_with(*programs, broken=()):
        shutil.rmtree(theirs / "bin", ignore_errors=True)
        for name in broken:
            theirs.script(
                f"bin/{name}",
                'echo bubblewrap 0.11.0; [ "$1" = --version ] || { echo closed >&2; exit 1; }',
            )
        (theirs / "bin").mkdir(exist_ok=True)
        for name in ("repro", "git", "sh", "true", "unshare", "mount", "sync", *programs):
            (theirs / f"bin/{name}").symlink_to(shutil.which(name, path=user.env["PATH"]))
        doctor = ("env", f"PATH={theirs / 'bin'}", "repro", "doctor", "--json")
        said = user.run(*doctor)
        checks = json.loads(said[said.index("{") :])["checks"]
        assert any(f"{ICARUS} runs" in check["finding"] for check in checks)
        return checks[0]["finding"]

    chosen = engine_with()
    assert chosen.startswith("bubblewrap 0.11")
    assert "chosen because REPRO_ENGINE is not set; " in chosen
    assert engine_with("apptainer").startswith("Apptainer ")
    chosen = engine_with(broken=["bwrap"])
    assert chosen.startswith("runc ")
    assert "bubblewrap cannot run: closed" in chosen


def test_dask_workers_with_a_read_only_home_run_under_apptainer(user, theirs):
    theirs.write("repro.toml", f'image = "{ICARUS}"')
    theirs.write("sweep.py", ON_A_CLUSTER)
    (home := theirs / "home").mkdir(0o555)
    env = {"REPRO_ENGINE": "apptainer", "HOME": home}
    said = user.run(sys.executable, "sweep.py", cwd=user.own(theirs.path), status=1, **env)
    assert "3 passed, 1 failed" in said
    assert not list(home.iterdir())


def test_what_needs_a_daemon_is_refused(user, theirs):
    theirs.write("Dockerfile", f"FROM {ICARUS}")
    here = {"cwd": user.own(theirs.path), "REPRO_ENGINE": "bubblewrap"}
    limited = ("repro", "record", "--image", ICARUS, "--memory", "1GB", "true")
    assert "cannot limit memory" in user.run(*limited, status=128, **here)
    said = user.run("repro", "image", "build", "Dockerfile", status=2, **here)
    assert "cannot build a Dockerfile" in said
