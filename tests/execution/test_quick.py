"""A series runs under bubblewrap, and the user's engine confirms it."""

import shutil

import pytest

from repro.execution import unpacked
from repro.session import Session
from tests.support import ICARUS

# Docker's containers have that file. A bench must not look, and these do.
WHERE = "$([ -e /.dockerenv ] && echo docker || echo bubblewrap)"
UNPACKING = "Unpacking the image"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def project(project, home):
    """The image is unpacked by the first test that gets this far."""
    project.env["REPRO_HOME"] = str(home)
    project.write("repro.toml", f'image = "{ICARUS}"\n[limits]\nimage = 0')
    project.commit()
    if not list(home.glob("unpacked/roots/*")):
        sweep(project, "echo PASS {seed}", seeds=12)
        shutil.rmtree(project / "out")
    return project


def sweep(project, script, *options, seeds=8, status=0, **env):
    arguments = ("--seeds", f"1..{seeds}", "--jobs", 1, "--output", "out", *options)
    return project.repro("sweep", *arguments, "sh", "-c", script, status=status, **env)


def engines_of(project):
    logs = sorted(project.path.glob("out/seed-?/run.log"))
    return "".join(log.read_text().split()[0][0] for log in logs)


def test_an_image_is_unpacked_only_once_that_repays_and_can_be_removed(project, tmp_path):
    home, script = tmp_path / "new", "echo PASS {seed}"
    project.env["REPRO_HOME"] = str(home)
    said = [
        project.repro("sweep", "--seeds", seeds, "sh", "-c", script).err
        for seeds in ("1..3", "1..12", "1..12")
    ]
    assert [UNPACKING in each for each in said] == [False, True, False]
    with pytest.MonkeyPatch.context() as patch, Session() as session:
        patch.setenv("REPRO_HOME", str(home))
        assert len(unpacked.remove_idle(session)) == 1
    assert not list(home.glob("unpacked/*/*"))


def test_passes_come_from_bubblewrap_and_every_stored_failure_from_the_engine(project):
    sweep(project, f"echo {WHERE}; case {{seed}} in 4|6) echo FAIL ;; *) echo PASS; esac", status=1)
    assert engines_of(project) == "dbbdbdbb"
    assert {(each / "run.log").read_text() for each in project.records()} == {"docker\nFAIL\n"}


def test_both_engines_have_the_same_build(project):
    build = ("--build", "od -An -N8 -tx8 /dev/urandom >built")
    sweep(project, f"echo {WHERE}; cat built; echo PASS {{seed}}", *build, seeds=4)
    assert engines_of(project) == "dbbb"
    assert len({log.read_text().split()[1] for log in project.path.glob("out/*/run.log")}) == 1


def test_a_long_sweep_starts_under_bubblewrap_and_its_first_pass_is_confirmed(project):
    sweep(project, f"echo {WHERE}; echo PASS {{seed}}", seeds=40)
    logs = [log.read_text().split()[0] for log in project.path.glob("out/*/run.log")]
    assert (logs.count("docker"), logs.count("bubblewrap")) == (1, 39)


@pytest.mark.parametrize(
    ("options", "env"),
    [(("--memory", "1GB"), {}), (("--network",), {}), ((), {"REPRO_QUICK": "0"})],
    ids=["a limit of memory", "a grant", "turned off"],
)
def test_some_series_stay_on_the_engine(project, options, env):
    sweep(project, f"echo {WHERE}; echo PASS {{seed}}", *options, seeds=3, **env)
    assert engines_of(project) == "ddd"


@pytest.mark.parametrize(("first", "engines"), [(1, "dddddd"), (4, "dbbddd")])
def test_a_failure_that_only_bubblewrap_has_is_never_stored(project, first, engines):
    script = f"echo {WHERE}; [ {{seed}} -lt {first} ] || [ -e /.dockerenv ] && echo PASS {{seed}}"
    done = sweep(project, script, seeds=6)
    assert done.err.count("ended differently under bubblewrap") == 1
    assert ("2 runs had passed under bubblewrap alone" in done.err) == (first == 4)
    assert (engines_of(project), project.records()) == (engines, [])


def test_a_shrink_that_bubblewrap_misled_starts_again_on_the_engine(project):
    project.write("in.txt", "a\nb\nc\nd\n")
    script = "grep -q b in.txt && { grep -q d in.txt || ! [ -e /.dockerenv ]; } && echo FAIL"
    record = project.record_shell(f"{script} || echo PASS")
    done = project.repro("shrink", "--json", record, "--lines", "in.txt")
    assert "Starting again" in done.err
    assert len(done.json["needed"]) == 2


def test_a_flaky_test_is_not_taken_for_a_difference_between_the_engines(project):
    script = "[ {seed} = 1 ] && echo PASS || echo FAIL $(cat /proc/sys/kernel/random/uuid)"
    done = sweep(project, script, seeds=3, status=1)
    assert "ended differently" not in done.err
    assert len(project.records()) == 2


def test_doctor_says_whether_a_series_can_be_quick(project):
    assert "shrink and bisect use bubblewrap 0." in project.repro("doctor").out
    assert "slower: REPRO_QUICK is 0" in project.repro("doctor", REPRO_QUICK="0").out
