"""A bench that seeds itself differs from one record to the next, and comes back in a replay."""

import json
import shutil
from pathlib import Path

import pytest

import repro
from repro.records.manifest import readings_from_json
from tests.support import FULL, Project

WAYS = 47
pytestmark = pytest.mark.xdist_group("private engines")


@pytest.fixture(scope="module")
def seeders(tmp_path_factory, toolbox_files):
    """A project with two records of every way to seed."""
    made = Project(tmp_path_factory.mktemp("seeders"))
    for folder in (toolbox_files, Path(__file__).with_name("seeders")):
        shutil.copytree(folder, made.path, dirs_exist_ok=True)
    made.commit()
    for _ in range(2):
        made.record("--build", "make", "./all.sh")
    return made


def seeds_in(log):
    *lines, last = log.read_text().partition("-- seeds\n")[2].splitlines()
    assert last == "FAIL: all seeds are printed"
    seeds = dict(line.split(" ", 1) for line in lines)
    assert len(seeds) == WAYS
    return seeds


def assert_replays_20_of_20(record):
    with repro.Session() as session:
        attempts = repro.replay(session, record, repeat=20).attempts
    assert [seeds_in(each.outcome.log) for each in attempts] == [seeds_in(record / "run.log")] * 20


def test_every_way_to_seed_differs_between_records(seeders):
    first, second = (seeds_in(record / "run.log") for record in seeders.records())
    assert [way for way in first if first[way] == second[way]] == []


def test_every_way_to_seed_replays(seeders):
    assert_replays_20_of_20(seeders.records()[0])


def test_every_way_to_seed_replays_on_podman(seeders, podman, monkeypatch, tmp_path):
    record = seeders.records()[1]
    podman.copy_in(seeders.show(record)["image"]["name"])
    for name, value in {"REPRO_HOME": str(tmp_path), **podman.env}.items():
        monkeypatch.setenv(name, value)
    assert_replays_20_of_20(record)


def test_the_seeds_that_verilator_picks_come_back(project):
    body = 'int unset; initial #1 $display("drew %0d %0d", unset, $urandom);'
    project.write("top.sv", f"module top; {body} endmodule")
    simulate = "obj_dir/Vtop +verilator+seed+0 +verilator+rand+reset+2 | grep drew"
    script = f"verilator --binary top.sv >/dev/null; for i in $(seq 20); do {simulate}; done"
    record = project.record_shell(f"{script}; echo FAIL", "--image", FULL)
    drawn = (record / "run.log").read_text().splitlines()[:-1]
    assert len(set(drawn)) == 20
    assert project.assert_reproduces(record, "--verbose").err.splitlines()[:-1] == drawn


def test_the_seeds_that_cocotb_picks_for_several_simulations_come_back(project):
    project.write("top.v", "module top; reg r; endmodule")
    project.write(
        "bench.py",
        "import random, cocotb\n@cocotb.test()\nasync def draws(dut):\n"
        "    print('drew', random.getrandbits(60))\n",
    )
    project.write(
        "Makefile",
        "TOPLEVEL=top\nMODULE=bench\nVERILOG_SOURCES=top.v\nSIM=icarus\n"
        "include $(shell cocotb-config --makefiles)/Makefile.sim\n",
    )
    # The word keeps repro from choosing one seed for both.
    script = "for i in 1 2; do make -s sim | grep drew; sleep 1; done; echo FAIL # seed"
    record = project.record_shell(script, "--image", FULL)
    drawn = [line for line in (record / "run.log").read_text().splitlines() if "drew" in line]
    assert len(set(drawn)) == 2
    replayed = project.assert_reproduces(record, "--verbose").err
    assert [line for line in replayed.splitlines() if "drew" in line] == drawn


JOBS = {
    "in turn": "for i in 1 2 3 4; do ./sim >$i.log; done",
    "in the background": "for i in 1 2 3 4; do ./sim | cat >$i.log & done; wait",
    "by make": "make -sj4 -f <(printf 'all: 1.log 2.log 3.log 4.log\\n%%.log:; ./sim | cat >$@')",
    "by xargs": "seq 4 | xargs -P4 -I{} sh -c 'TEST={} ./sim >{}.log'",
}


@pytest.mark.parametrize("jobs", JOBS.values(), ids=JOBS)
def test_each_of_several_simulations_gets_its_own_seed_back(project, run, jobs):
    # They get to their seeds in another order each time.
    wait = "sleep 0.0$((0x$(cut -c1 /proc/sys/kernel/random/uuid) % 10))"
    project.script("sim", f"{wait}; echo $(date +%N) $(od -An -N8 -tu8 /dev/urandom)")
    script = f"{jobs}; cat [1-4].log"
    recorded, readings = run(script)
    assert len(set(recorded)) == 4
    assert [run(script, readings)[0] for _ in range(3)] == [recorded] * 3


CHANGES = {
    "another order": "./sim b; ./sim a +n=9",
    "more programs before": "date; ./sim c; (true); perl -e 'rand; time'; ./sim a +n=9; ./sim b",
    "another argument": "./sim a +n=1; ./sim b",
    "the first one gone": "./sim b",
    "another variable and folder": "cd /tmp; X=1 /src/sim a +n=9; X=1 /src/sim b",
}


@pytest.mark.parametrize("changed", CHANGES.values(), ids=CHANGES)
def test_a_changed_run_still_gets_the_same_seeds(project, run, changed):
    project.write("sim", '#!/bin/bash\necho "$1 $RANDOM $SRANDOM $EPOCHREALTIME"', 0o755)
    recorded, readings = run("./sim a +n=9; ./sim b")
    project.write("later", "a later commit")
    replayed = [line for line in run(changed, readings)[0] if line[:2] in ("a ", "b ")]
    assert replayed
    assert set(replayed) <= set(recorded)


def test_a_build_that_draws_its_stimulus_is_fed_too_and_never_serves_another_record(project):
    build = f"od -An -N8 -tx8 /dev/urandom >stim; date +%N >>stim # {project.path.parent.name}"
    signatures = set()
    for _ in range(2):
        record = project.record_shell("echo FAIL on $(cat stim)", "--build", build)
        signatures.add(project.show(record)["signature"])
        for options in ((), (), (), ("--fresh",)):
            project.assert_reproduces(record, *options)
    assert len(signatures) == 2


def test_a_sweeps_records_have_what_its_one_build_read(project):
    options = ("--seeds", "1..3", "--build", "od -An -N8 -tx8 /dev/urandom >stim")
    project.repro("sweep", *options, "sh", "-c", "echo FAIL {seed} $(cat stim; date +%N)", status=1)
    assert len(project.records()) == 3
    for record in project.records():
        project.assert_reproduces(record, "--fresh")


@pytest.fixture
def failure(project):
    """The record of a bench that seeds itself, and names its seed when it fails."""
    bench = """
        drawn=$(od -An -N8 -tu8 /dev/urandom)$(date +%N)
        grep -q bug design && grep -q bad steps && echo FAIL on $drawn || echo PASS"""
    project.script("bench", bench)
    project.write("steps", "a\nbad\nc\n")
    for name, text in (("design", "right"), ("notes", "1"), ("design", "bug"), ("notes", "2")):
        project.write(name, text)
        project.commit()
    return project.record("./bench")


def test_a_bisect_of_a_bench_that_seeds_itself_finds_the_commit(project, failure):
    seed = project.show(failure)["signature"]
    found = project.repro("bisect", failure, "--match", seed, "--confidence", "90").out
    assert project.git("rev-parse", "HEAD~") in found


def test_a_shrink_of_a_bench_that_seeds_itself_keeps_the_seed(project, failure):
    seed = project.show(failure)["signature"]
    shrunk = project.repro("shrink", failure, "--lines", "steps", "--match", seed, "--json").json
    assert [each["text"].split()[-1] for each in shrunk["needed"]] == ["bad"]
    assert seed in project.assert_reproduces(shrunk["record"]).out


def test_a_shell_gets_the_recorded_seed(project):
    record = project.record_shell("echo FAIL $(date +%s%N)")
    typed = project.repro("shell", record, stdin=b"echo FAIL $(date +%s%N)\n")
    assert project.show(record)["signature"] in typed.out


def test_the_readings_are_text_with_a_line_for_each_reader(project):
    record = project.record_shell("date; date; echo FAIL")
    text = (record / "readings.json").read_text()
    assert [each["program"] for each in json.loads(text)["command"]["readers"]] == ["date"] * 2
    assert text.count("\n") == 3


def test_stored_readings_give_the_same_values_in_every_release(run):
    """The library's hashes and its generator are part of the record format."""
    stored = Path(__file__).with_name("readings.json")
    script = "date +%s%N; od -An -N8 -tu8 /dev/urandom; echo $RANDOM $SRANDOM; shuf -n1 -i1-999999"
    expected = stored.with_suffix(".txt").read_text().splitlines()
    assert run(script, readings_from_json(stored.read_bytes(), stored.parent))[0] == expected
