"""A pass must rest on a control. The simulator is a function that reads a little Verilog."""

import itertools
import random
import re
import shutil

import pytest

from repro.errors import UsageError
from repro.model import Limits
from repro.runner import Confirm
from repro.worktree.tree import Tree
from tests.reducer.function_executor import PASSED, Simulated, fails_if, text_of

DESIGN = """module g(input [3:0] a, output [3:0] y);
  wire [3:0] unused;
  assign y = 3;
  always @* assert (y <= 8) else $error("too large");
endmodule
"""
BENCH = """module tb;
  reg [3:0] a = 9; wire [3:0] y;
  g u(a, y);
  initial #1 if (y !== 4) $error("y mismatch");
endmodule
"""


def simulate(recipe):
    """Compiles the files that the command or files.f names, or else all. The bug needs a = 9."""
    files = Tree(recipe.worktree, Limits()).select(lambda _: True) | recipe.edits
    texts = {path: re.sub(r"//.*", "", file.data.decode()) for path, file in files.items() if file}
    named = recipe.command[1:] or texts.get("files.f", "").split()
    if missing := [path for path in named if path not in texts]:
        return Simulated(f"{missing[0]}: No such file or directory\n", 127)
    sources = {path: texts[path] for path in named or texts if path.endswith(".sv")}
    everything = " ".join(sources.values())
    module, ports = re.search(r"(\w+) u\((.*)\);", everything).groups()
    declared = re.findall(rf"module {module}\((.*)\);", everything)
    if len(declared) != 1 or declared[0].count(",") < ports.count(","):
        return Simulated("tb.sv:3: error: cannot elaborate\n", 127)
    y = int(re.search(r"assign y = (\d+)", everything)[1]) if "a = 9" in everything else 4
    for path, text in sources.items():
        for number, line in enumerate(text.split("\n"), 1):
            limit, wanted = re.search(r"\(y <= (\d+)\)", line), re.search(r"\(y !== (\d+)\)", line)
            is_false = "assert (1'b0)" in line
            if is_false or (limit and y > int(limit[1])) or (wanted and y != int(wanted[1])):
                message = re.search(r'"(.*)"', line)[1]
                return Simulated(f"ERROR: {path}:{number}: {message}\n   Time: 1  Scope: tb\n")
    return PASSED


def start(repo, *, design=DESIGN, bench="tb/tb.sv"):
    repo.bench = simulate
    repo.write("rtl/g.sv", design)
    repo.write(bench, BENCH)
    repo.commit()


def fix(repo, path="rtl/g.sv"):
    repo.write(path, re.sub(r"y = \d+", "y = 4", (repo / path).read_text()))


def forget_history(repo):
    shutil.rmtree(repo / ".git")
    repo.commit("A shallow clone")


NAMED_OR_NOT = pytest.mark.parametrize("design", [("rtl",), ()])


@NAMED_OR_NOT
@pytest.mark.parametrize("is_kept", [True, False])
def test_a_fix_in_the_design_passes(repo, design, is_kept):
    start(repo)
    path = repo.keep() if is_kept else repo.record().record.path
    assert repo.run_test(path, design).startswith("still fails")
    fix(repo)
    guessed = "" if design else "taken to be the design: rtl/g.sv"
    assert repo.run_test(path, design) == f"passed: {guessed}"


@NAMED_OR_NOT
@pytest.mark.parametrize("bench", ["tb/tb.sv", "docs/example/top.sv", ".github/top.sv", "top.sv"])
@pytest.mark.parametrize(("old", "new"), [("y !== 4", "0"), ("a = 9", "a = 1")])
def test_a_gutted_bench_is_stale_wherever_it_lives(repo, design, bench, old, new):
    start(repo, bench=bench)
    repo.keep(design=design)
    repo.edit(bench, old, new)
    repo.edit("rtl/g.sv", "unused", "spare")
    expected = f"stale: the bench ({bench}) has changed, and the test now passes on the recorded"
    assert repo.run_test().startswith(expected)
    forget_history(repo)
    assert "the recorded design is not available" in repo.run_test()


def test_a_file_with_both_design_and_bench_is_told_apart_by_its_modules(repo):
    repo.bench = simulate
    repo.write("all.sv", DESIGN + BENCH)
    repo.commit()
    repo.keep()
    repo.edit("all.sv", "y !== 4", "0")
    assert repo.run_test().startswith("stale")
    repo.git("checkout", "all.sv")
    fix(repo, "all.sv")
    assert repo.run_test().startswith("passed")


@NAMED_OR_NOT
@pytest.mark.parametrize("has_history", [True, False])
def test_a_deleted_assertion_of_the_design_is_stale(repo, design, has_history):
    start(repo, design=DESIGN.replace("y = 3", "y = 12"))
    repo.edit("tb/tb.sv", "y !== 4", "0")
    repo.commit()
    repo.keep(design=design)
    if not has_history:
        forget_history(repo)
    repo.edit("rtl/g.sv", "always", "// always")
    assert repo.run_test() == "stale: the check that fired, at rtl/g.sv:4, is gone"
    repo.edit("rtl/g.sv", "// always", "\n\n      always")
    fix(repo)
    assert repo.run_test().startswith("passed")


@pytest.mark.parametrize("has_history", [True, False])
def test_a_pass_on_the_tree_that_failed_is_stale(repo, has_history):
    start(repo)
    repo.keep()
    repo.bench = lambda _: PASSED
    repo.write("README.md", "Words mend nothing.")
    if has_history:
        repo.edit("rtl/g.sv", "\n", " // Nor do comments.\r\n")
    else:
        forget_history(repo)
    assert "nothing that could mend it has changed" in repo.run_test()


def test_so_is_one_that_the_recorded_design_has_too(repo):
    start(repo)
    repo.keep()
    repo.bench = lambda _: PASSED
    repo.edit("rtl/g.sv", "unused", "spare")
    assert repo.run_test() == "stale: the test now passes on the recorded design too"


@NAMED_OR_NOT
def test_an_expected_value_that_now_matches_the_recorded_design_is_stale(repo, design):
    start(repo)
    repo.keep(design=design)
    repo.edit("tb/tb.sv", "y !== 4", "y !== 3")
    assert repo.run_test().startswith("stale: the bench (tb/tb.sv) has changed, and the test now")
    assert repo.run_test(fixed_in=("tb/tb.sv",)).startswith("passed")


def test_a_fix_of_the_bench_passes_once_it_is_named(repo):
    start(repo)
    repo.keep(design=["rtl"])
    repo.edit("tb/tb.sv", "a = 9", "a = 1")
    assert repo.run_test(fixed_in=("tb/tb.sv",)) == "passed: "
    assert repo.run_test().startswith("stale")
    repo.run_test(fixed_in=("tb/tb.sv",), update=True)
    assert repo.run_test() == "passed: "
    repo.edit("tb/tb.sv", "y !== 4", "0")
    assert repo.run_test() == "stale: the check that fired, at tb/tb.sv:4, was changed"
    with pytest.raises(UsageError, match="--fixed-in pattern 'tv' matches no file"):
        repo.run_test(fixed_in=("tv",))


@NAMED_OR_NOT
@pytest.mark.parametrize("named_by", ["glob", "list", "command"])
def test_renamed_files_and_modules_are_followed(repo, design, named_by):
    start(repo)
    if named_by == "list":
        repo.write("files.f", "rtl/g.sv tb/tb.sv")
        repo.commit()
    repo.keep(repo.record(*(["rtl/g.sv", "tb/tb.sv"] if named_by == "command" else [])), design)
    repo.git("mv", "rtl/g.sv", "rtl/gate.sv")
    repo.git("mv", "tb/tb.sv", "tb/gate_tb.sv")
    repo.edit("rtl/gate.sv", "module g(", "module gate(")
    repo.edit("tb/gate_tb.sv", "g u(", "gate u(")
    if named_by == "list":
        repo.write("files.f", "rtl/gate.sv tb/gate_tb.sv")
    assert repo.run_test().startswith("still fails")
    fix(repo, "rtl/gate.sv")
    assert repo.run_test().startswith("passed")
    repo.edit("tb/gate_tb.sv", "a = 9", "a = 1")
    assert repo.run_test().startswith("stale")


def test_an_uncommitted_edit_of_the_bench_follows_its_file(repo):
    start(repo)
    repo.edit("tb/tb.sv", "a = 9", "a = 1")
    repo.commit()
    repo.edit("tb/tb.sv", "a = 1", "a = 9")
    repo.keep(design=["rtl"])
    repo.git("checkout", "tb")
    repo.git("mv", "tb", "bench")
    assert repo.run_test().startswith("still fails")
    fix(repo)
    assert repo.run_test() == "passed: "


def test_a_fix_may_add_a_file_to_the_list(repo):
    start(repo)
    repo.write("files.f", "rtl/g.sv tb/tb.sv")
    repo.commit()
    repo.keep()
    repo.write("rtl/helper.sv", "module helper(input x); endmodule")
    repo.write("files.f", "rtl/helper.sv rtl/g.sv tb/tb.sv")
    fix(repo)
    assert "still finds the recorded bug" in repo.run_test()


def test_a_fix_may_add_a_port_that_the_bench_uses(repo):
    start(repo)
    repo.keep()
    repo.edit("rtl/g.sv", "] y)", "] y, input reset)")
    repo.edit("tb/tb.sv", "u(a, y)", "u(a, y, 0)")
    repo.edit("tb/tb.sv", "a = 9", "a = 1")
    assert "does not build with the recorded design" in repo.run_test()
    repo.edit("tb/tb.sv", "a = 1", "a = 9")
    fix(repo)
    assert repo.run_test().startswith(
        "passed: the bench has changed, and the recorded bench passes"
    )


def test_a_fix_in_a_tree_with_other_line_endings_passes(repo):
    start(repo)
    repo.keep()
    fix(repo)
    for path in ("rtl/g.sv", "tb/tb.sv"):
        repo.edit(path, "\n", "\r\n")
    assert repo.run_test(design=["rtl"]) == "passed: "


def test_a_design_that_git_ignores_needs_no_history(repo):
    repo.write(".gitignore", "rtl\n")
    repo.write("repro.toml", 'input = ["rtl"]\n')
    start(repo)
    repo.keep(design=["rtl"])
    fix(repo)
    assert repo.run_test() == "passed: "


def test_a_steady_fix_costs_three_runs_and_a_slow_one_two(repo):
    start(repo)
    repo.keep()
    fix(repo)
    repo.run_test()
    assert len(repo.executor.runs) == 3
    repo.bench = lambda recipe: simulate(recipe)._replace(seconds=10)
    repo.run_test()
    assert len(repo.executor.runs) == 2


@pytest.mark.parametrize("rate", [0.3, 0.75])
def test_a_flaky_failure_passes_only_once_it_is_fixed(repo, rate):
    start(repo)
    record, luck = repo.record(), random.Random(1)
    repo.bench = lambda recipe: simulate(recipe) if luck.random() < rate else PASSED
    repo.keep(record)
    repo.edit("rtl/g.sv", "unused", "spare")
    assert not any(repo.run_test().startswith("passed") for _ in range(10))
    fix(repo)
    assert repo.run_test(design=["rtl"]).startswith(
        "passed: it was flaky: the recorded design failed"
    )


def test_only_a_failure_on_the_current_tree_is_repeated_on_the_users_engine(repo):
    start(repo)
    repo.keep()
    fix(repo)
    assert repo.run_test().startswith("passed")
    asked = {("y = 4" in text_of(r, "rtl/g.sv"), how.confirm) for r, how in repo.executor.runs}
    assert asked == {(True, Confirm.IF_FAILED), (False, Confirm.NEVER)}


def test_a_failure_that_never_comes_back_is_not_kept(repo):
    start(repo)
    runs = itertools.count()
    repo.bench = lambda _: fails_if(next(runs) == 0)
    with pytest.raises(UsageError, match="did not come back in 20 runs"):
        repo.keep()


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_shrunk_test_is_fixed_only_when_its_original_is(repo, is_kept):
    def bench(recipe):
        bad = text_of(recipe, "rtl/bad").split()
        return fails_if(any(word in bad for word in text_of(recipe, "trace.txt").split()))

    repo.bench = bench
    repo.write("rtl/bad", "3 8")
    repo.write("trace.txt", "".join(f"{n}\n" for n in range(10)))
    repo.write("notes.c", "int a;\n")
    repo.commit()
    repo.write("notes.c", "int debugging;\n")
    shrunk = repo.shrink(repo.record("trace.txt"), lines=["trace.txt"]).record
    (left,) = text_of(shrunk.recipe, "trace.txt").split()
    path = repo.keep(repo.session.open(shrunk.path), ["rtl"]) if is_kept else shrunk.path
    repo.write("notes.c", "int b;\n")  # which conflicts with an edit that the shrink dropped
    repo.write("trace.txt", "0\n")
    repo.edit("rtl/bad", left, "")
    expected = "still fails: the shrunk test passes, but not its original:\nFAIL boom"
    assert repo.run_test(path, ["rtl"]) == expected
    repo.write("rtl/bad", "")
    assert repo.run_test(path, ["rtl"]).startswith("passed")
