"""The bisection, on an executor that is a plain function."""

import re
from collections import Counter
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from repro.errors import ShrinkError
from repro.model import File
from repro.runner import Confirm
from repro.views.bisection import of_bisection
from tests.reducer.function_executor import PASSED, Simulated, failed, fails_if, text_of

pytestmark = pytest.mark.slow  # each test makes a history, and checks out most of it


def bench(recipe):
    step = text_of(recipe, "step.v")
    if "BROKEN" in step:
        return Simulated("cannot build\n", 125)
    return failed("other check") if "OTHER" in step else fails_if("BUG" in text_of(recipe, "a.v"))


def history(repo, *steps):
    """A commit for each step, with the bug from the one named BUG on, and a record of the last."""
    repo.bench = bench
    repo.git("tag", "good")
    for step in steps:
        if step == "BUG":
            repo.write("a.v", "uno\n\nBUG\n\ntres\n")
        repo.write("step.v", f"{step}\n")
        repo.commit(step)
    return repo.record()


def subjects(found):
    return [each.subject for each in found.suspects]


def blamed(found):
    """The culprit's subject, and the lines that are needed."""
    assert found.commit, of_bisection(found)
    return found.commit.subject, [each.text for each in found.needed]


@pytest.mark.parametrize(("jobs", "good"), [(1, "good"), (3, "good"), (1, None), (3, None)])
def test_the_commit_and_its_line_are_found(repo, jobs, good):
    found = repo.bisect(history(repo, "BROKEN", "a", "BUG", "OTHER", "b"), good, jobs=jobs)
    assert (blamed(found), found.lines) == (("BUG", ["a.v:3  two -> BUG"]), 4)
    assert found.runs == len(repo.executor.runs)
    text = of_bisection(found)
    assert text.startswith("First bad commit (")
    assert f"by {repo.git('log', '-1', '--format=%an <%ae> on %as', found.commit.commit)}" in text
    assert "It failed 6 of 6 runs, and its parent 0 of 6: 99.9% confidence." in text
    assert text.endswith("With those lines undone, the record passes (3 runs).")


@pytest.mark.parametrize(
    ("step", "reason"), [("BROKEN", "it did not build"), ("OTHER", "it fails differently")]
)
def test_a_commit_that_cannot_be_tested_stays_a_suspect(repo, step, reason):
    found = repo.bisect(history(repo, "a", step, "BUG"), "good")
    assert (subjects(found), found.commit, found.needed) == ([step, "BUG"], None, ())
    assert found.skipped[found.suspects[0].commit].startswith(reason)


def test_each_side_of_the_boundary_is_run_once_on_the_users_engine(repo):
    repo.bisect(history(repo, "a", "b", "BUG", "c"), "good")
    asked = [recipe for recipe, how in repo.executor.runs if how.confirm is Confirm.ALWAYS]
    assert [text_of(recipe, "step.v") for recipe in asked] == ["BUG\n", "b\n"]


def test_a_commit_that_cannot_be_checked_out_is_skipped(repo):
    record = history(repo, "a", "lost", "b", "BUG", "c")
    blob = repo.git("rev-parse", "HEAD~3:step.v")
    (repo / f".git/objects/{blob[:2]}/{blob[2:]}").unlink()
    found = repo.bisect(record, "good")
    assert blamed(found)[0] == "BUG"
    assert found.skipped[repo.git("rev-parse", "HEAD~3")].startswith("it cannot be checked out")


def test_a_good_commit_that_fails_gives_no_suspect(repo):
    found = repo.bisect(history(repo, "BUG", "a"), "HEAD~")
    assert (found.suspects, found.undecided) == ((), "the good commit fails in the same way")


def test_a_limit_leaves_the_suspects_so_far(repo):
    record = history(repo, "a", "b", "BUG", "c")
    found = repo.bisect(record, "good", max_runs=3)
    assert (subjects(found), len(repo.executor.runs)) == (["BUG", "c"], 3)
    assert found.stopped == "the limit of 3 runs was reached"
    with pytest.raises(ShrinkError, match="before the search began"):
        repo.bisect(record, "good", max_runs=1)


def test_a_commit_is_not_blamed_until_every_check_is_made(repo):
    record = history(repo, "a", "BUG", "c")
    runs = repo.bisect(record, "good").runs
    for limit in (6, runs - 1):
        found = repo.bisect(record, "good", max_runs=limit)
        assert (subjects(found), found.commit) == (["BUG"], None)


def test_ctrl_c_leaves_the_suspects_so_far(repo):
    record, runs = history(repo, "a", "b", "BUG", "c"), count(1)

    def interrupted(recipe):
        if next(runs) == 4:
            raise KeyboardInterrupt
        return bench(recipe)

    repo.bench = interrupted
    found = repo.bisect(record, "good")
    assert (subjects(found), found.interrupted) == (["BUG", "c"], True)


# Looking back for a good commit


def test_a_test_that_never_passed_blames_nobody(repo):
    repo.bench = lambda recipe: failed()
    first = repo.git("rev-parse", "HEAD")
    repo.commit()
    found = repo.bisect(repo.record(), None)
    assert (found.commit, found.fails_too.commit) == (None, first)
    assert "may never have passed" in of_bisection(found)


def test_a_long_past_that_does_not_build_is_not_run_commit_by_commit(repo):
    for _ in range(70):
        repo.git("commit", "--allow-empty", "-m", "Before the bench")
    repo.write("bench.v", "")
    repo.write("a.v", "BUG\n")
    repo.commit("Bench")
    repo.bench = lambda r: failed() if "BUG" in text_of(r, "a.v") else Simulated("no file\n", 125)
    found = repo.bisect(repo.record(), None)
    assert (found.commit, found.fails_too.subject) == (None, "Bench")
    assert found.runs < 45


def test_a_shallow_clone_is_named_as_the_reason(repo):
    record = history(repo, "BUG", "a")
    repo.write(".git/shallow", repo.git("rev-parse", "HEAD~") + "\n")
    assert "git fetch --unshallow" in repo.bisect(record, None).advice


# Flaky failures


def passing_once_at(steps):
    def run(recipe):
        if (step := text_of(recipe, "step.v")) in steps:
            steps.remove(step)
            return PASSED
        return bench(recipe)

    return run


def flaky(rate, seed):
    rng = Random(seed)
    return lambda recipe: bench(recipe) if rng.random() < rate else PASSED


@pytest.mark.parametrize(("rate", "seed"), [(0.9, 1), (0.75, 2), (0.75, 3), (0.3, 4)])
def test_a_flaky_failure_is_traced_to_its_commit(repo, rate, seed):
    record = history(repo, "a", "b", "BUG", *"cdef")
    repo.bench = flaky(rate, seed)
    found = repo.bisect(record, "good" if seed % 2 else None)
    assert blamed(found) == ("BUG", ["a.v:3  two -> BUG"])
    assert found.confirmation.passes >= 6


def test_the_search_goes_back_when_a_commit_passed_only_by_luck(repo):
    record, lucky = history(repo, "a", "BUG", "b", "c", "d", "e"), {"b\n", "c\n", "d\n"}
    repo.bench = passing_once_at(lucky)
    assert blamed(repo.bisect(record, "good"))[0] == "BUG"
    assert len(lucky) < 3


def test_a_lucky_pass_before_a_skipped_commit_does_not_clear_the_culprit(repo):
    record = history(repo, "a", "BUG", "b", "BROKEN", "c", "d")
    repo.bench = passing_once_at(lucky := {"b\n"})
    assert (blamed(repo.bisect(record, "good"))[0], lucky) == ("BUG", set())


def test_a_lucky_pass_after_the_bug_is_not_taken_for_its_end(repo):
    record, lucky = history(repo, "BUG", *"abcdefg"), {"e\n"}
    repo.bench = passing_once_at(lucky)
    found = repo.bisect(record, "good")
    assert (blamed(found)[0], found.others, lucky) == ("BUG", (), set())


def test_a_pass_that_more_runs_disprove_is_taken_back(repo):
    """`e` seems to end the bug. Then others prove flakier, so `e` gets more runs, and fails."""
    record, runs = history(repo, "BUG", *"abcdefghijklmno"), Counter()
    lucky = {"BUG": {3, 4, 5, 6}, "e": {1, 2}, "f": {1}, "h": {1}, "j": {1}}

    def passes_at_times(recipe):
        step = text_of(recipe, "step.v").strip()
        runs[step] += "BUG" in text_of(recipe, "a.v")
        return PASSED if runs[step] in lucky.get(step, ()) else bench(recipe)

    repo.bench = passes_at_times
    found = repo.bisect(record, "good")
    assert (blamed(found)[0], found.others) == ("BUG", ())


def test_a_failure_that_does_not_come_back_is_refused(repo):
    record = history(repo, "BUG")
    repo.bench = lambda recipe: PASSED
    with pytest.raises(ShrinkError, match="reproduced in 0 of 20 runs: it passes"):
        repo.bisect(record, "good")


def test_values_that_differ_in_every_run_are_one_failure(repo):
    history(repo, "a", "BUG", "b")
    values = count(10)
    repo.bench = lambda r: failed(f"got {next(values)}") if "BUG" in text_of(r, "a.v") else PASSED
    assert blamed(repo.bisect(repo.record(), "good")) == ("BUG", ["a.v:3  two -> BUG"])


# Several causes behind one message

DESIGN = "wire a = ok;\n\nwire b = ok;\n\nwire c = ok;\n\ndelay 0\n"


def scoreboard(shows_values):
    """Each `bugN` goes wrong at the time N, and the bench stops at the first."""

    def run(recipe):
        design = text_of(recipe, "d.v") + text_of(recipe, "moved.v")
        times = [int(n) for n in re.findall(r"bug(\d+)", design)]
        if not times:
            return PASSED
        delay = int(re.search(r"delay (\d+)", design)[1])
        return failed(f"mismatch at {min(times) + delay} ns" if shows_values else "mismatch")

    return run


def story(repo, shows_values, **commits):
    """Each commit replaces texts in the design, old by new, and one that does nothing follows."""
    repo.bench = scoreboard(shows_values)
    repo.write("d.v", DESIGN)
    repo.commit()
    repo.git("tag", "good")
    for subject, texts in commits.items():
        for old, new in zip(texts[::2], texts[1::2], strict=True):
            repo.edit("d.v", old, new)
        repo.commit(subject)
        repo.write("notes", subject)
        repo.commit(f"After {subject}")
    return repo.record()


A, B, SHIFT = ("a = ok", "a = bug5"), ("b = ok", "b = bug3"), ("delay 0", "delay 7")
FIX_A, NOTHING = A[::-1], ()
LINE_A, LINE_B = "d.v:1  wire a = ok; -> wire a = bug5;", "d.v:3  wire b = ok; -> wire b = bug3;"
either_message = pytest.mark.parametrize("shows_values", [True, False])


@either_message
@pytest.mark.parametrize("fix", [FIX_A, ("a = bug5", "a = right")])
def test_a_bug_that_was_fixed_is_not_blamed(repo, shows_values, fix):
    record = story(repo, shows_values, old=A, x=NOTHING, y=NOTHING, fix=fix, new=B)
    assert blamed(repo.bisect(record, "good")) == ("new", [LINE_B])


@either_message
def test_a_bug_that_was_fixed_is_not_blamed_though_no_commit_since_has_passed(repo, shows_values):
    found = repo.bisect(story(repo, shows_values, old=A, new=B, fix=FIX_A), "good")
    assert blamed(found) == ("new", [LINE_B])
    assert [(each.commit.subject, each.in_tree) for each in found.others] == [("old", False)]


@either_message
def test_a_commit_that_trades_one_bug_for_another_is_blamed(repo, shows_values):
    assert blamed(repo.bisect(story(repo, shows_values, old=A, new=FIX_A + B), None))[0] == "new"


def test_a_bug_that_came_back_is_blamed_on_the_commit_that_brought_it_back(repo):
    record = story(repo, True, first=A, x=NOTHING, y=NOTHING, fix=FIX_A, again=A)
    assert blamed(repo.bisect(record, "good")) == ("again", [LINE_A])


def test_the_failure_must_last_though_its_line_never_changed(repo):
    hide = ("delay 0", "delay 0 hidden")
    story(repo, True, bug=A, x=NOTHING, y=NOTHING, hide=hide, expose=hide[::-1])
    repo.bench = lambda r: PASSED if "hidden" in text_of(r, "d.v") else scoreboard(True)(r)
    assert blamed(repo.bisect(repo.record(), "good"))[0] == "expose"


def test_of_two_bugs_in_the_tree_the_one_that_was_recorded_is_blamed(repo):
    found = repo.bisect(story(repo, True, hidden=A, recorded=B), "good")
    assert blamed(found) == ("recorded", [LINE_B])
    assert [(each.commit.subject, each.in_tree) for each in found.others] == [("hidden", True)]
    assert "Another cause of that message is in the tree too" in of_bisection(found)


def test_an_older_bug_is_not_blamed_because_the_recorded_one_did_not_strike(repo):
    record, runs = story(repo, True, hidden=A, recorded=B), count()

    def bench(recipe):
        """The recorded bug strikes in the first run, and then stays away for a while."""
        design = text_of(recipe, "d.v")
        if B[1] in design and 0 < next(runs) < 6:
            recipe = replace(recipe, edits={"d.v": File(design.replace(B[1], B[0]).encode())})
        return scoreboard(True)(recipe)

    repo.bench = bench
    assert blamed(repo.bisect(record, "good")) == ("recorded", [LINE_B])


@pytest.mark.parametrize("shift", [NOTHING, SHIFT])
def test_a_later_bug_that_the_recorded_one_hides_is_not_blamed(repo, shift):
    record = story(repo, True, recorded=B, shift=shift, hidden=A)
    assert blamed(repo.bisect(record, None)) == ("recorded", [LINE_B])


def test_of_two_bugs_that_cannot_be_told_apart_the_first_is_blamed(repo):
    found = repo.bisect(story(repo, False, first=A, second=B), "good")
    assert (blamed(found)[0], found.others[0].commit.subject) == ("first", "second")


def test_a_commit_that_only_moves_the_failure_in_time_is_not_blamed(repo):
    found = repo.bisect(story(repo, True, bug=A, shift=SHIFT), "good")
    assert (blamed(found), found.exact_since.subject) == (("bug", [LINE_A]), "shift")


def test_a_skipped_commit_where_only_the_values_change_does_not_hide_the_bug(repo):
    story(repo, True, bug=A, typo=("wire c", "wyre c"), shift=("wyre c", "wire c", *SHIFT))
    typo = Simulated("syntax error\n", 125)
    repo.bench = lambda r: typo if "wyre" in text_of(r, "d.v") else scoreboard(True)(r)
    assert blamed(repo.bisect(repo.record(), "good")) == ("bug", [LINE_A])


@pytest.mark.parametrize("rewrite", [("wire a = bug5;", "logic  a_d=bug5 ;"), ("\n", "\r\n")])
def test_a_bug_is_followed_through_a_reformatting(repo, rewrite):
    found = repo.bisect(story(repo, False, bug=A, rewrite=rewrite), "good")
    assert (blamed(found)[0], found.undone.passes, found.others) == ("bug", True, ())


@pytest.mark.parametrize("whole_file", [True, False])
def test_a_bug_is_followed_into_another_file(repo, whole_file):
    story(repo, False, bug=A)
    if whole_file:
        repo.git("mv", "d.v", "moved.v")
    else:
        repo.edit("d.v", "wire a = bug5;\n", "")
        repo.write("moved.v", "  wire a = bug5;\n")
    repo.commit("move")
    found = repo.bisect(repo.record(), "good")
    assert (blamed(found)[0], found.undone.passes) == ("bug", True)


def test_a_rewritten_bug_that_fails_as_before_leaves_both_commits_as_suspects(repo):
    found = repo.bisect(story(repo, False, bug=A, rewrite=("bug5", "bug6")), "good")
    assert (found.commit, subjects(found)) == (None, ["bug", "rewrite"])


def test_a_rewritten_bug_that_fails_with_other_values_is_a_new_one(repo):
    record = story(repo, True, bug=A, rewrite=("bug5", "bug6"))
    assert blamed(repo.bisect(record, "good"))[0] == "rewrite"


@either_message
def test_a_branch_that_lacks_an_old_fix_is_still_searched(repo, shows_values):
    story(repo, shows_values, old=A)
    fork = repo.git("rev-parse", "HEAD")
    repo.edit("d.v", *FIX_A)
    fixed = repo.commit("fix")
    repo.git("checkout", "--detach", fork)
    repo.commit("innocent")
    repo.edit("d.v", *B)
    repo.commit("new")
    repo.git("merge", "--no-edit", fixed)
    assert blamed(repo.bisect(repo.record(), fixed)) == ("new", [LINE_B])


# Lines


def test_a_hunk_is_narrowed_to_its_line(repo):
    record = story(repo, True, bug=("wire a = ok;\n\n", "// one\nwire a = bug5;\n// two\n// 3\n"))
    assert blamed(repo.bisect(record, "good"))[1] == ["d.v:2  (a blank line) -> wire a = bug5;"]


def test_an_added_file_is_narrowed_to_its_line(repo):
    story(repo, True)
    repo.write("moved.v", "// one\nwire d = bug1;\n// two\n")
    repo.commit("add")
    assert blamed(repo.bisect(repo.record(), "good"))[1] == ["moved.v:2  + wire d = bug1;"]


def test_half_of_a_correct_change_is_not_taken_for_the_bug(repo):
    story(repo, False, bug=("a = ok", "a = half", "c = ok", "c = half", *B))
    repo.bench = lambda r: fails_if("bug" in (d := text_of(r, "d.v")) or d.count("half") == 1)
    assert blamed(repo.bisect(repo.record(), "good")) == ("bug", [LINE_B])


def test_of_two_bugs_in_one_commit_the_recorded_one_is_shown(repo):
    found = repo.bisect(story(repo, True, both=A + B), "good")
    assert (blamed(found), found.undone.passes) == (("both", [LINE_B]), True)


@pytest.mark.parametrize("order", [("BUG", "ADD", "SUB"), ("SUB", "ADD", "BUG")])
def test_a_bug_that_cancels_half_of_a_change_is_named_with_the_other_half(repo, order):
    def bench(recipe):
        words = text_of(recipe, "a.v").split()
        error = ("ADD" in words) - ("SUB" in words) - ("BUG" in words)
        return failed(f"got {99 + error}") if error else PASSED

    repo.bench = bench
    repo.write("a.v", "\n\n".join(order) + "\n")
    repo.commit("both")
    found = repo.bisect(repo.record(), "HEAD~")
    assert ({line[-3:] for line in blamed(found)[1]}, found.minimal) == ({"BUG", "SUB"}, False)


def test_a_commit_whose_lines_only_build_together_is_blamed_in_bounded_runs(repo):
    story(repo, True, big=("wire c = ok;\n", "part\n" * 150 + "wire c = bug1;\n"))

    def builds_only_whole(recipe):
        is_whole = text_of(recipe, "d.v").count("part") == 150 * ("bug" in text_of(recipe, "d.v"))
        return scoreboard(True)(recipe) if is_whole else Simulated("syntax error\n", 125)

    repo.bench = builds_only_whole
    found = repo.bisect(repo.record(), "good")
    assert (blamed(found)[0], found.minimal, found.undone.passes) == ("big", False, True)
    assert found.runs < 130
    assert "the failure needs at most:" in of_bisection(found)


# Trees that differ from a checkout


@pytest.mark.parametrize(
    ("how", "edited"),
    [("crlf", False), ("crlf", True), ("filemode", False), ("filemode", True), ("ident", False)],
)
def test_a_file_that_differs_from_a_checkout_still_has_its_history(repo, how, edited):
    repo.write(".gitattributes", "* ident\n" if how == "ident" else "* text=auto\n")
    repo.git("config", "core.fileMode", "false")
    story(repo, True, innocent=("delay 0", "delay 0 // $Id$"), bug=A)
    text = (repo / "d.v").read_text() + ("// not committed\n" if edited else "")
    text = text.replace("\n", "\r\n") if how == "crlf" else text
    repo.write("d.v", text.encode(), mode=0o755 if how == "filemode" else None)
    if not edited:
        repo.git("add", "d.v")
        assert not repo.git("status", "--porcelain", "--untracked-files=no")
    assert blamed(repo.bisect(repo.record(), "HEAD~3")) == ("bug", [LINE_A])
    files = [recipe.edits["d.v"] for recipe, _ in repo.executor.runs if "d.v" in recipe.edits]
    assert {(b"\r" in f.data, f.executable, b"not committed" in f.data) for f in files} == {
        (how == "crlf", how == "filemode", edited)
    }
