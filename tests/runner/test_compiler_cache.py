"""The compiler cache spares a run its compiles, and changes nothing that the run can see."""

import shutil

import pytest
from msgspec.structs import replace

from repro.model import File, Grants, Readings
from repro.runner import RunOptions, compiler_cache
from tests.runner.test_caches import runner_and_recipe, seen, session  # noqa: F401
from tests.support import FULL

FRESH = RunOptions(fresh=True)
# Each line of `used` is a call that was cached, with the time that it saved.
COUNT_HITS = "; grep -vc ' 0$' /repro/cache/used >hits 2>/dev/null; true"
VERILATOR_CALLS = 2  # its script first asks the program what it supports
MAIN = '#include "w.h"\nint main() { return W; }\n'


def hits(outcome):
    return int(outcome.artifacts["hits"].read_text() or 0)


def visible(outcome):
    log, signature, ending, artifacts = seen(outcome)
    log = [line for line in log if not line.startswith("- Verilator: ")]  # its own time and memory
    return log, signature, ending, artifacts | {"hits": None}


def edited(recipe, files):
    return replace(recipe, edits={path: text and File(text) for path, text in files.items()})


@pytest.fixture
def series(session, project):  # noqa: F811
    """Starts a series of runs, with one run to fill its cache."""

    def start(script):
        runner, recipe = runner_and_recipe(session, project, FULL, script + COUNT_HITS)
        first = runner.run(recipe)
        assert hits(first) == 0
        return runner, replace(recipe, readings=first.readings), first

    return start


@pytest.mark.parametrize("compiler", ["gcc", "ccache gcc"])
def test_a_compile_is_skipped_until_something_that_it_looked_for_changes(series, project, compiler):
    project.write("common/w.h", "#define W 1\n#if __has_include(<x.h>)\n#warning has x\n#endif\n")
    project.write("local/other.h", "")
    project.write("m.c", MAIN + "static int unused; // as it was\n")
    runner, recipe, first = series(
        f"{compiler} -Wall -MMD -Ilocal -Inew -Icommon -c m.c; gcc m.o; ./a.out; echo $?; "
        "cksum m.o m.d a.out; stat -c '%n %a' *"
    )
    again = runner.run(edited(recipe, {"local/other.h": b"unused"}))
    assert "as it was" in first.log.read_text()
    assert (visible(again), hits(again)) == (visible(first), 2)
    for changed in (
        edited(recipe, {"common/w.h": b"#define W 2"}),
        edited(recipe, {"common/w.h": None}),
        edited(recipe, {"local/w.h": b"#define W 3"}),
        edited(recipe, {"new/w.h": b"#define W 4"}),
        edited(recipe, {"local/x.h": b"\n"}),
        edited(recipe, {"m.c": MAIN.encode() + b"static int unused; // reworded\n"}),
        replace(recipe, env={"CPATH": "/src/more"}, edits={"more/x.h": File(b"")}),
    ):
        fresh = visible(runner.run(changed, FRESH))
        assert visible(runner.run(changed)) == fresh != visible(first)
        runner.run(recipe)  # so that its entries stay among the latest


def test_a_header_that_a_run_puts_among_the_images_is_noticed(series, project):
    project.write("m.c", "#include <sysexits.h>\nint main() { return EX_USAGE; }\n")
    runner, recipe, first = series(
        '[ -z "$TO" ] || echo "#define EX_USAGE 5" >$TO/sysexits.h; gcc m.c; ./a.out; echo $?'
    )
    assert (first.log.read_text(), hits(runner.run(recipe))) == ("64\n", 1)
    for folder in ("/usr/include", "/usr/local/include"):
        assert runner.run(replace(recipe, env={"TO": folder})).log.read_text() == "5\n"


def test_makes_jobserver_and_variables_are_no_inputs_of_a_compile(series, project):
    project.write("m.c", "int main() {}\n")
    project.write("Makefile", "m: m.o\n")
    runner, recipe, _ = series("make -j2 CC=gcc SEED=${TO-1}")
    assert hits(runner.run(replace(recipe, env={"TO": "2"}))) == 2


def test_a_link_that_now_leads_elsewhere_is_noticed(series, project):
    for number in "12":
        project.write(f"{number}/w.h", f"#define W {number}")
    project.write("m.c", MAIN)
    runner, recipe, _ = series("ln -s ${TO-1} to; gcc -Ito m.c; ./a.out; echo $?")
    assert hits(runner.run(recipe)) == 1
    assert runner.run(replace(recipe, env={"TO": "2"})).log.read_text() == "2\n"


def test_a_call_with_inputs_that_are_no_files_is_never_skipped(series, project):
    project.script("wrap", 'exec "$@" -DW=$(cat /proc/sys/kernel/random/uuid | wc -c)')
    project.write("w.h", "")
    project.write("m.c", MAIN)
    runner, recipe, _ = series(
        "echo 'int i;' | gcc -c -xc -; echo 'int i;' | gcc -c -xc /dev/stdin; "
        "gcc -DW=1 -march=native -c m.c; gcc -wrapper ./wrap -S m.c"
    )
    assert hits(runner.run(recipe)) == 0


def test_a_traced_call_ends_and_prints_as_it_does_alone(series, project):
    project.write("w.c", "#warning careful\n")
    runner, recipe, first = series(
        "gcc -c w.c 2>&1 >/dev/null | wc -l; gcc -c w.c -o 2.o >&-; gcc -c none.c; echo $?; "
        "perl -e '$SIG{CHLD} = q(IGNORE); exec qw(gcc -pipe -c w.c -o 3.o)'; "
        "mkfifo p.c; gcc -c p.c & exec 5>p.c; kill $!; wait $! 2>/dev/null; echo $?"
    )
    fresh, again = runner.run(recipe, FRESH), runner.run(recipe)
    assert visible(first) == visible(fresh) == visible(again)
    assert hits(again) == 2


def test_a_compile_that_reads_the_clock_gets_its_own_reading_after_a_hit(series, project):
    project.write("a.c", "int a;")
    # No search of the source would find this __TIME__.
    clock = "#define JOIN(a, b) a##b\nint puts(); int main() { puts(JOIN(__TI, ME__)); }"
    project.write("b.c", clock)
    runner, recipe, first = series("gcc -c a.c; sleep 1.1; gcc b.c; ./a.out")
    fed = runner.run(recipe)
    assert (visible(fed), hits(fed)) == (visible(first), 1)
    recorded = runner.run(replace(recipe, readings=Readings()))
    assert hits(recorded) == 1
    assert visible(recorded) != visible(first)
    assert visible(runner.run(replace(recipe, readings=recorded.readings), FRESH)) == visible(
        recorded
    )


def test_verilator_is_skipped_until_something_that_it_looked_for_changes(series, project):
    project.write("t.sv", '`include "w.svh"\nmodule t; wire [`W:0] w = 9\'d1; sub s(); endmodule\n')
    project.write("inc/w.svh", "`define W 1\n")
    project.write("alt/w.svh", "`define W 5\n")
    project.write("lib/sub.sv", "module sub; endmodule\n")
    project.write("first/other.sv", "")
    project.write("t.f", "-y first +incdir+$INC -y lib t.sv\n")
    runner, recipe, first = series(
        "export INC=${INC-inc}; verilator --cc -Wno-fatal -f t.f; "
        "ls obj_dir; cat obj_dir/*.cpp obj_dir/*.d | cksum"
    )
    again = runner.run(replace(recipe, env={"SEED": "2"}, edits={"alt/w.svh": File(b"")}))
    assert "%Warning-WIDTH" in first.log.read_text()
    assert visible(again) == visible(first)
    assert hits(again) == VERILATOR_CALLS
    for changed in (
        edited(recipe, {"inc/w.svh": b"`define W 2\n"}),
        edited(recipe, {"first/w.svh": b"`define W 3\n"}),
        edited(recipe, {"first/sub.sv": b"module sub; initial $stop; endmodule\n"}),
        edited(recipe, {"lib/sub.v": b"module sub; initial $stop; endmodule\n"}),
        edited(recipe, {"t.f": b"-y lib -Ialt t.sv\n"}),
        replace(recipe, env={"INC": "alt"}),
    ):
        fresh = visible(runner.run(changed, FRESH))
        assert visible(runner.run(changed)) == fresh != visible(first)
        runner.run(recipe)


def test_verilators_own_make_runs_each_time_and_may_fail(series, project):
    project.write("t.sv", "module t; wire [1:0] w = 9'd1; endmodule\n")
    project.script("own-make", 'echo "make $* in $VERILATOR_ROOT"; exit $(cat status)')
    project.write("status", "0")
    runner, recipe, first = series("MAKE=./own-make verilator --binary -Wno-fatal t.sv; echo $?")
    again = runner.run(recipe)
    assert (visible(again), hits(again)) == (visible(first), VERILATOR_CALLS)
    failing = edited(recipe, {"status": b"3"})
    fresh = runner.run(failing, FRESH)
    assert "exited with 3" in fresh.log.read_text()
    assert visible(runner.run(failing)) == visible(fresh)


def test_a_precompiled_header_is_served_and_then_comes_from_a_layer(series, project, monkeypatch):
    monkeypatch.setattr(compiler_cache, "_WORTH_A_LAYER", 10**5)
    project.write("w.h", "#define W 1\n")
    project.write("m.c", "int main() { return W; }\n")
    runner, recipe, first = series(
        "ccache gcc -c -x c-header w.h -o w.fast.gch; ccache gcc -include w.fast -c m.c; "
        "gcc m.o; ./a.out; echo $?"
    )
    sent = []
    entries = compiler_cache._Store.entries
    monkeypatch.setattr(
        compiler_cache._Store, "entries", lambda s, names: entries(s, sent.append(names) or names)
    )
    later = [runner.run(recipe) for _ in range(4)]
    assert [(visible(each), hits(each)) for each in later] == [(visible(first), 3)] * 4
    assert (len(sent[0]), len(sent[-1])) == (3, 0)
    assert runner.run(edited(recipe, {"w.h": b"#define W 2\n"})).log.read_text() == "2\n"


def test_a_hit_counts_the_time_that_it_saved(series, project):
    """A later run without the cache gets its timeout from it."""
    project.write("m.c", "int i;")
    runner, recipe, _ = series("gcc -c m.c; sed -i 's/ [1-9].*/ 900000000000/' /repro/cache/used")
    assert runner.run(recipe).seconds > 900


def test_a_build_step_shares_no_entry_with_the_command(session, project):  # noqa: F811
    project.write("m.c", "int i;")
    script = f"rm m.o; gcc -c m.c{COUNT_HITS}"
    build = "gcc -c m.c; grep -vc ' 0$' /repro/cache/used; true"
    runner, recipe = runner_and_recipe(session, project, FULL, script, build)
    runs = [runner.run(edited(recipe, {"other": text})) for text in (b"1", b"2")]
    assert [(each.log.read_text(), hits(each)) for each in runs] == [("0\n", 0), ("1\n", 1)]


def test_a_run_with_a_grant_or_a_memory_limit_has_no_cache(session, project):  # noqa: F811
    runner, recipe = runner_and_recipe(session, project, FULL, "test -d /repro/cache")
    granted = session.runner(runner.image, Grants(secrets={"KEY": "hunter2"}), ahead=1)
    runs = runner.run(recipe), granted.run(recipe), runner.run(replace(recipe, memory=2**29))
    assert [each.ending.exit_status for each in runs] == [0, 1, 1]


class TestBetweenCommands:
    SCRIPT = f"gcc m.c{COUNT_HITS}; ./a.out; echo FAIL $?"

    @pytest.fixture
    def own(self, project):
        project.write("repro.toml", f'image = "{FULL}"\n[limits]\nimage = 1\n')
        project.write("m.c", "int main() { return 7; }")
        return project.beside(project.path.name, REPRO_HOME=str(project.path.parent / "home"))

    @staticmethod
    def hits_of_replay(project, record, *options):
        output = project.path.parent / "output"
        shutil.rmtree(output, ignore_errors=True)
        project.assert_reproduces(record, "--output", output, *options)
        return int((output / "artifacts/hits").read_text() or 0)

    @staticmethod
    def entries(project):
        return list(project.path.parent.glob("home/compiler-caches/*/*-*"))

    def test_only_the_same_record_gains(self, own):
        record, twin = own.record_shell(self.SCRIPT), own.record_shell(self.SCRIPT)
        assert [self.hits_of_replay(own, record) for _ in range(2)] == [0, 1]
        assert self.hits_of_replay(own, record, "--fresh") == 0
        assert self.hits_of_replay(own, twin) == 0
        for entry in self.entries(own):
            entry.write_bytes(entry.read_bytes().replace(b"\x7fELF", b"\x7fELK"))
        assert self.hits_of_replay(own, record) == 0

    def test_the_caches_keep_under_the_limit_and_clean_removes_them(self, own, second_docker):
        records = [own.record_shell(self.SCRIPT) for _ in range(2)]
        own.assert_reproduces(records[0])
        (older,) = self.entries(own)
        size = older.stat().st_size
        own.write("repro.toml", f"[limits]\ncache = {size * 3 // 2}\n")
        own.assert_reproduces(records[1])
        assert len(self.entries(own)) == 1
        assert not older.exists()
        assert own.repro("clean", "--json", **second_docker.env).json["compiler_cache_size"] >= size
        assert not self.entries(own)

    def test_a_record_that_timed_out_has_none(self, own):
        own.assert_reproduces(own.record_shell("gcc m.c; sleep 100", "--timeout", "1", status=124))
        assert not list(own.path.parent.glob("home/compiler-caches/*"))
