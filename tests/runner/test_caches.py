"""No cache changes an outcome."""

from random import Random
from threading import Event

import pytest
from msgspec.structs import replace

from repro.config import Config
from repro.execution.images import project_image
from repro.execution.recording import ConfirmedRuns
from repro.model import File, Grants, Worktree
from repro.recipes.capture import capture
from repro.runner import RunOptions
from repro.session import Session
from tests.support import FULL, ICARUS, UNRECORDED

PLACES = ("/src", "/src/rtl", "/tmp", "/dev/shm", "/root", "/opt")
STEPS = (
    "echo {n} >{a}",
    "echo {n} >>{a}",
    "echo {n} >{a}.log",
    "mkdir -p {a}; echo {n} >{a}/f",
    "ln {a} {a}{n}; echo {n} >>{a}",
    "ln -s {a} {b}",
    "mv {a} {b}",
    "perl -e 'rename shift, shift or print \"$!\\n\"' {a} {b}",
    "rm -r {a}",
    "chmod 75{n} {a}",
    "touch -d @1500000000.{n}5 {a}",
    "mkfifo {a}-pipe",
    "for f in {place}/*; do [ -f $f ] && echo {n} >>$f; done",
    "for d in {place}/*/; do perl -e 'rename shift, shift or print \"$!\\n\"' $d ${{d%/}}{n}; done",
)
# Everything that a command can see of the files, except the times set by the clock.
LOOK = f"""
    find {" ".join(PLACES)} -printf '%p %y %m %l' \\( -type d -o -printf ' %n %s' \\) \\
        \\( -newermt 2020-01-01 -o -printf ' %T@' \\) -printf '\\n' | sort
    find {" ".join(PLACES)} -type f | sort | xargs cksum; echo FAIL
"""


def random_script(random, steps):
    def path():
        return f"{random.choice(PLACES)}/{random.choice('ab')}"

    return "".join(
        f"({step.format(a=path(), b=path(), place=random.choice(PLACES), n=random.randrange(8))})"
        " 2>/dev/null\n"
        for step in random.choices(STEPS, k=steps)
    )


@pytest.fixture
def session():
    with Session() as opened:
        yield opened


def runner_and_recipe(session, project, image, script, build=None):
    """A runner for a series, which uses every cache."""
    config = Config(image=image, build=build)
    exact, local = project_image(session, config)
    captured = capture(
        session.enter_context(Session(cwd=project.path)), ["sh", "-c", script], config, Grants()
    )
    return session.runner(local, Grants(), ahead=1), captured.recipe(exact)


def seen(outcome):
    artifacts = {name: file.read_bytes() for name, file in outcome.artifacts.items()}
    return outcome.log.read_text().splitlines(), outcome.signature, outcome.ending, artifacts


@pytest.mark.every_engine
@pytest.mark.parametrize("seed", range(5))
def test_a_run_from_a_cached_build_sees_and_writes_what_a_fresh_one_does(session, project, seed):
    random = Random(seed)
    for name in ("a", "rtl/a", "rtl/b/f"):
        project.write(name, name)
    build, script = f"{random_script(random, 60)} true", LOOK + random_script(random, 30) + LOOK
    runner, recipe = runner_and_recipe(session, project, ICARUS, script, build)
    plain, building = runner.run(recipe, RunOptions(fresh=True)), runner.run(recipe)
    assert not runner.used_a_cache
    reusing = runner.run(recipe)
    assert runner.used_a_cache
    assert seen(plain) == seen(building) == seen(reusing)


@pytest.mark.every_engine
def test_a_build_that_cannot_be_restored_exactly_is_run_again(session, project):
    build = "mkdir /opt/locked; echo 1 >/opt/locked/f; chmod 555 /opt/locked"
    runner, recipe = runner_and_recipe(session, project, ICARUS, "cat /opt/locked/f", build)
    assert [runner.run(recipe).log.read_text() for _ in range(3)] == ["1\n"] * 3


@pytest.mark.every_engine
def test_a_run_from_a_cached_tree_gives_the_artifacts_that_a_fresh_one_does(
    session, project, monkeypatch
):
    monkeypatch.setattr(Worktree, "is_much_to_copy", lambda self, times: True)
    for name in ("old/kept.log", "old/changed.log", "closed/a.log", "gone/a.log", "other/a.log"):
        project.write(name, name)
    (project / "results").symlink_to("old/away")
    script = """
        echo 1 >>old/changed.log; echo 2 >closed/b.log; chmod 0 closed; rm -r gone other
        mkdir -p other new/deep /opt/away /opt/far; ln -s /opt/away old/away; ln -s /opt/far far
        for file in other/b.log new/deep/c.log results/d.log far/e.log; do echo 3 >$file; done
    """
    runner, recipe = runner_and_recipe(session, project, ICARUS, script)
    plain, cached = runner.run(recipe, RunOptions(fresh=True)), runner.run(recipe)
    assert runner.used_a_cache
    assert seen(plain) == seen(cached)
    assert len(cached.artifacts) == 6


@pytest.mark.parametrize("file", ["stim.hex", "stim.log", "/opt/stim"])
def test_a_build_with_random_stimulus_is_never_reused(project, file):
    build = f"echo {UNRECORDED} >{file}"
    record = project.record_shell(f"echo FAIL on $(cat {file})", "--build", build)
    replays = [project.repro("replay", record, status=1).out for _ in range(3)]
    assert len(set(replays)) == 3


@pytest.mark.parametrize(("value", "builds"), [("1", 2), ("0x$tag", 3)])
def test_icarus_builds_are_the_same_but_for_their_addresses(project, value, builds):
    project.write("t.v", 'module t; reg r; initial $display("PASS ", `V); endmodule')
    tag = "tag=$(od -An -N8 -tx8 /dev/urandom | tr -d ' '); echo $tag"
    options = ("--build", f'{tag}; iverilog -DV=\\"{value}\\" t.v')
    assert len({project.run_shell("./a.out", *options).out for _ in range(3)}) == builds


def test_a_sweep_leaves_no_layer_of_a_build_that_it_did_not_share(project):
    project = project.beside(project.path.name, REPRO_HOME=str(project.path.parent / "home"))
    build = f"echo {UNRECORDED} >stim"
    options = ("--seeds", "1..2", "--build", build, "--json")
    done = project.repro("sweep", *options, "sh", "-c", "echo FAIL {seed} $(cat stim)", status=1)
    assert "did not happen again after a new build" in done.err
    assert False in [project.show(record)["verified"] for record in project.records()]
    assert not list((project.path.parent / "home/layers").glob("*.notes"))


@pytest.mark.parametrize("mode", ["", "env -u CCACHE_NODIRECT CCACHE_DEPEND=1"])
def test_a_warm_compiler_cache_sees_a_header_that_shadows_another(session, project, mode):
    project.write("common/w.h", "#define W 1")
    project.write("local/other.h", "")
    project.write("m.c", '#include "w.h"\nint main() { return W; }')
    script = f"{mode} ccache gcc -MMD -Ilocal -Icommon -c m.c && gcc m.o && ./a.out"
    runner, recipe = runner_and_recipe(session, project, FULL, script)
    shadowed = replace(recipe, edits={"local/w.h": File(b"#define W 2")})
    assert [runner.run(each).ending.exit_status for each in (recipe, shadowed)] == [1, 2]


def test_the_images_compiler_cache_sees_such_a_header_within_one_run(project):
    project.write("common/w.h", "#define W 1")
    project.write("m.c", '#include "w.h"\nint main() { return W; }')
    once = "ccache gcc -MMD -Ilocal -Icommon -c m.c; gcc m.o; ./a.out; echo $?"
    script = f"mkdir local; {once}; echo '#define W 2' >local/w.h; {once}"
    assert project.run_shell(script, "--image", FULL).out == "1\n2\n"


def test_cocotb_config_answers_for_a_projects_own_cocotb(project):
    script = """
        mkdir own; cp -r /opt/venv/lib/*/site-packages/cocotb own
        for path in /src/own /src:own /src; do PYTHONPATH=$path cocotb-config --makefiles; done
        cd own; PYTHONPATH=/src: cocotb-config --makefiles; rm -r cocotb
    """
    answers = project.run_shell(script, "--image", FULL).out.split()
    assert [each.startswith("/src/own/") for each in answers] == [True, True, False, True]


def test_a_failure_that_only_a_large_trees_layer_causes_is_never_stored(project):
    for number in range(5100):
        project.write(f"ip/{number // 100}/{number}.v", "")
    project.commit()
    says_why = "perl -e 'rename q(ip), q(old) or die $!' && echo PASS {seed}"
    says_nothing = "perl -e 'rename q(ip), q(old) or exit 1' && echo PASS {seed}"
    assert "running again" in project.run_shell(says_why).out
    assert "is used instead" in project.run_shell(says_nothing).err
    project.repro("sweep", "--seeds", "1..2", "sh", "-c", says_nothing)
    assert not project.records()


def test_a_flaky_failure_is_not_hidden_by_the_run_that_should_confirm_it(session, project):
    runner, recipe = runner_and_recipe(session, project, ICARUS, "", "true")
    scripts = iter(["echo FAIL", "echo PASS", "echo PASS"])

    class FlakyExecutor:
        def run(self, recipe, options):
            return runner.run(replace(recipe, command=("sh", "-c", next(scripts))), options)

    _, outcome, verified = ConfirmedRuns(session, FlakyExecutor()).run(recipe, Event())
    assert (outcome.signature, verified) == ("FAIL", False)
