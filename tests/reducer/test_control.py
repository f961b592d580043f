"""The control of a shrink, on an executor that is a plain function."""

import itertools
import shutil

import pytest

from repro.errors import EngineError
from repro.runner import Confirm
from repro.views.searches import of_shrunk, shrunk_as_json
from tests.reducer.function_executor import PASSED, Simulated, failed, needed, text_of

OPS = "idle\nopen\nidle\nb\nidle\na\nidle\n"
LEGAL_A = ["ops.txt:2  + open", "ops.txt:6  + a"]


def scoreboard(recipe):
    """One message for bug A, for bug B, and for an `a` or a `b` with no `open` before it.

    B shows only if `b` is the last line, which it is not in the recorded stimulus.
    """
    design, ops = text_of(recipe, "rtl/d.v").split(), text_of(recipe, "ops.txt").split()
    is_illegal = (
        "strict" in text_of(recipe, "tb/tb.v") and {"a", "b"} & {*ops} and "open" not in ops
    )
    wrong = is_illegal or ("A" in design and "a" in ops) or ("B" in design and ops[-1:] == ["b"])
    return failed("mismatch") if wrong else PASSED


def history(repo, *designs, bench="strict"):
    """A commit for each design, with a commit after it that leaves the design alone."""
    repo.bench = scoreboard
    repo.write("ops.txt", OPS)
    repo.write("tb/tb.v", bench)
    commits = []
    for number, design in enumerate(designs):
        repo.write("rtl/d.v", f"{number} {design}\n")
        repo.commit()
        repo.write("README.md", f"{number}\n")
        commits.append(repo.commit())
    return commits


def shrink(repo, **options):
    return repo.shrink(repo.record(), lines=["ops.txt"], **options)


@pytest.mark.parametrize(("since", "jobs"), [(0, 1), (1, 3), (4, 1)])
def test_stimulus_stays_legal_on_the_nearest_design_that_passes(repo, since, jobs):
    commits = history(repo, "", "", *["A"] * (since + 1))
    shrunk = shrink(repo, jobs=jobs)
    assert needed(shrunk) == LEGAL_A
    assert shrunk_as_json(shrunk)["control"] == commits[1]
    assert repo.session.open(shrunk.record.path).record.findings.control == commits[1]
    assert f"Control: it passes on {commits[1][:10]}" in of_shrunk(shrunk)


def test_the_commit_without_the_patch_is_a_control_even_with_no_repository(repo):
    (commit,) = history(repo, "")
    repo.write("rtl/d.v", "0 A\n")
    record = repo.record()
    shutil.rmtree(repo / ".git")
    shrunk = repo.shrink(record, lines=["ops.txt"])
    assert (needed(shrunk), shrunk.control) == ([*LEGAL_A, "rtl/d.v:1  0 -> 0 A"], commit)


@pytest.mark.parametrize(
    "designs",
    [("B", "A B"), ("", "B", "B", "A B", "A B", "A B"), ("", "A", "A B"), ("", "A", "A", "A B")],
)
def test_the_result_is_of_the_recorded_bug_and_not_of_an_older_or_a_newer_one(repo, designs):
    history(repo, *designs, bench="lenient")
    assert needed(shrink(repo)) == ["ops.txt:6  + a"]


def test_nor_of_a_newer_bug_that_hides_the_recorded_one_on_the_same_lines(repo):
    def bench(recipe):
        design, ops = text_of(recipe, "rtl/d.v").split(), text_of(recipe, "ops.txt").split()
        if "B" in design and ops[:1] == ["a"]:
            return failed("got 51")
        return failed("got 187") if "A" in design and "a" in ops else PASSED

    history(repo, "", "A", "A B")
    repo.bench = bench
    assert shrink(repo).record.outcome.signature == "FAIL got 187"


def test_nor_does_it_meet_a_bug_in_an_edit_that_it_dropped(repo):
    def bench(recipe):
        ops = text_of(recipe, "ops.txt").split()
        if "B" in text_of(recipe, "rtl/e.v") and ops[:1] == ["a"]:
            return failed("got 51")
        return failed("got 187") if "A" in text_of(recipe, "rtl/d.v") and "a" in ops else PASSED

    repo.write("rtl/e.v", "0\n")
    history(repo, "")
    repo.write("rtl/d.v", "0 A\n")
    repo.write("rtl/e.v", "0 B\n")
    repo.bench = bench
    shrunk = shrink(repo)
    assert not shrunk.minimal  # in its own tree, the first line is not needed
    *lines, edit = needed(shrunk)
    assert (len(lines), lines[-1], edit) == (2, "ops.txt:6  + a", "rtl/d.v:1  0 -> 0 A")


def test_nor_of_a_newer_bug_with_the_same_signature_on_the_same_lines(repo):
    def bench(recipe):
        ops = text_of(recipe, "ops.txt").split()
        has_b = "B" in text_of(recipe, "rtl/e.v") and ops[:1] == ["a"]
        return failed("mismatch") if has_b else scoreboard(recipe)

    repo.write("rtl/e.v", "0\n")
    history(repo, "", "A", bench="lenient")
    repo.write("rtl/e.v", "B\n")
    repo.commit()
    repo.bench = bench
    assert text_of(shrink(repo).record.recipe, "ops.txt").split()[1:] == ["a"]


def test_a_control_is_found_though_the_farthest_design_has_a_bug_of_its_own(repo):
    commits = history(repo, "A", "", "A", "A", "A")
    shrunk = shrink(repo)
    assert (needed(shrunk), shrunk.control) == (LEGAL_A, commits[1])


@pytest.mark.parametrize("order", [*itertools.permutations(["BUG", "ADD", "SUB"])])
def test_half_of_a_change_is_not_blamed_for_failing_exactly_as_the_bug_does(repo, order):
    def bench(recipe):
        words = text_of(recipe, "a.v").split()
        error = 8 * (("ADD" in words) - ("SUB" in words)) - 8 * ("BUG" in words)
        is_first = "ADD" in words and "SUB" not in words
        return failed(f"got {1 if is_first else 139 + error}") if error or is_first else PASSED

    repo.bench = bench
    repo.write("a.v", "\n\n".join(order) + "\n")
    assert [line[-3:] for line in needed(repo.shrink(repo.record()))] == ["BUG"]


def test_without_a_control_that_slip_would_happen(repo):
    history(repo, "A B", bench="lenient")
    assert needed(shrink(repo)) == ["ops.txt:4  + b"]


@pytest.mark.parametrize("since", [0, 2])
def test_a_change_to_both_design_and_bench_is_undone_as_one(repo, since):
    def bench(recipe):
        agree = ("v2" in text_of(recipe, "rtl/d.v")) == ("v2" in text_of(recipe, "tb/tb.v"))
        return scoreboard(recipe) if agree else Simulated("tb.v:1: syntax error\n", 1)

    _, good = history(repo, "", "")
    history(repo, *["A v2"] * (since + 1), bench="strict v2")
    repo.bench = bench
    shrunk = shrink(repo)
    assert (needed(shrunk), shrunk.control) == (LEGAL_A, good)
    assert "its own version of the bench" in of_shrunk(shrunk)


def test_a_revision_that_lacks_the_check_is_no_control(repo):
    repo.write("rtl/d.v", "0 A\n")
    repo.git("add", ".")
    repo.git("commit", "--amend", "--no-edit")
    history(repo, "A")
    repo.write("tb/tb.v", 'strict $error("%m: mismatch");')
    repo.bench = lambda r: scoreboard(r) if "mismatch" in text_of(r, "tb/tb.v") else PASSED
    assert shrink(repo).control is None


@pytest.mark.parametrize("part", ["setting", "lines", "source"])
def test_with_no_control_the_result_says_so_for_each_kind_of_part(repo, part):
    history(repo, "A", "A")
    repo.write("a.v", "edited\n" if part == "source" else (repo / "a.v").read_text())
    record = repo.record(*(["+idle"] if part == "setting" else []))
    shrunk = repo.shrink(record, lines=["ops.txt"] if part == "lines" else [])
    assert shrunk_as_json(shrunk)["control"] is shrunk.record.findings.control is None
    assert "Not checked: that this passes on a correct design" in of_shrunk(shrunk)


def test_a_records_commit_is_never_taken_for_an_option_of_git(repo):
    *_, last = history(repo, "", "A")
    record = repo.record()
    repo.edit(record.record.path / "record.toml", last, "--all")
    assert repo.shrink(repo.session.open(record.record.path), lines=["ops.txt"]).control is None


def test_against_a_revision_that_revision_is_the_control(repo):
    good, *_ = history(repo, "", "A", "A")
    assert repo.shrink(repo.record(), against=good).control == good


def test_a_design_that_times_out_ends_the_search_for_a_control(repo):
    history(repo, "", "", "", "A")
    hung = Simulated("", 137, timed_out=True)
    repo.bench = lambda r: scoreboard(r) if "A" in text_of(r, "rtl/d.v") else hung
    assert "time out" in shrink(repo).notes[-1]
    assert sum("rtl/d.v" in recipe.edits for recipe, _ in repo.executor.runs) == 1


def test_a_result_that_slipped_is_never_stored(repo):
    history(repo, "", "A")
    record = repo.record()
    whole = repo.shrink(record, lines=["ops.txt"])
    for limit in range(1, whole.runs + 1, 2):
        shrunk = repo.shrink(record, lines=["ops.txt"], max_runs=limit)
        assert shrunk.runs <= limit
        if shrunk.record and "open" not in text_of(shrunk.record.recipe, "ops.txt"):
            assert shrunk.control is None
            assert [note[:11] for note in shrunk.notes] == ["Not checked"]


def test_an_engine_error_in_a_run_of_the_control_loses_nothing(repo):
    history(repo, "", "A", bench="lenient")
    record = repo.record()

    def bench(recipe):
        if "rtl/d.v" in recipe.edits:
            raise EngineError("it is gone")
        return scoreboard(recipe)

    repo.bench = bench
    with pytest.raises(EngineError, match="best result so far is stored in"):
        repo.shrink(record, lines=["ops.txt"])
    stored = repo.session.open(f"{record.record.path}-shrunk").record
    assert (text_of(stored.recipe, "ops.txt"), stored.findings.control) == ("a\n", None)


@pytest.mark.parametrize("lines", [[], ["ops.txt"]])
@pytest.mark.parametrize("bench", ["lenient", "strict"])
def test_the_results_pass_on_the_control_is_seen_on_the_users_engine(repo, bench, lines):
    history(repo, "", "A", bench=bench)
    stored = repo.shrink(repo.record("+idle"), lines=lines).record.recipe
    assert ("0 \n", text_of(stored, "ops.txt"), stored.command) in [
        (text_of(recipe, "rtl/d.v"), text_of(recipe, "ops.txt"), recipe.command)
        for recipe, options in repo.executor.runs
        if options.confirm is Confirm.ALWAYS
    ]


def runs_for_the_checks(repo, since, message, lines):
    """For a slow test's shrink that does not slip, of a bug that came in so many changes ago."""

    def bench(recipe):
        return PASSED if scoreboard(recipe) == PASSED else failed(message, seconds=60)

    history(repo, "", *["A"] * since, bench="lenient")
    repo.bench = bench
    shrunk = repo.shrink(repo.record("+idle"), lines=lines)
    assert (shrunk.control is not None) == (since <= 8)
    return shrunk.check_runs


@pytest.mark.parametrize(("message", "lines"), [("mismatch", []), ("got 57", ["ops.txt"])])
@pytest.mark.parametrize(("since", "runs"), [(1, 2), (8, 3), (9, 2)])
def test_the_checks_add_at_most_3_runs(repo, message, lines, since, runs):
    assert runs_for_the_checks(repo, since, message, lines) == runs


@pytest.mark.parametrize(("since", "runs"), [(1, 4), (2, 6), (8, 9), (9, 8)])
def test_telling_the_bugs_of_several_changes_apart_takes_more(repo, since, runs):
    assert runs_for_the_checks(repo, since, "mismatch", ["ops.txt"]) == runs
