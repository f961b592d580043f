import pytest

TEST = """
grep -q BROKEN *.v && exit 125
grep -q OTHER *.v && echo 'FAIL other check'
grep -q BUG a.v && grep -q exposed bench.v && [ "$ON" ] && git describe --always && echo FAIL sum
true
"""


@pytest.fixture
def history(project):
    """Commits with those words in b.v, the bug from the one named BUG on, and the record."""

    def make(*steps):
        project.script("t", TEST)
        project.write("bench.v", "plain\n")
        project.write("a.v", "one\n\ntwo\n\nthree\n")
        project.commit()
        project.git("tag", "good")
        commits = {}
        for number, step in enumerate(steps):
            if "BUG" in step:
                project.write("a.v", "uno\n\nBUG\n\ntres\n")
            project.write("bench.v", "conflicts\n" if "CONFLICT" in step else "plain\n")
            project.write("b.v", f"{step} {number}\n")
            commits[step] = project.commit(step)
        project.write("bench.v", "exposed\n")
        return commits, project.record("./t", ON="1")

    return make


def test_the_commit_and_its_hunk_are_found_past_those_that_cannot_be_tested(project, history):
    commits, record = history("a", "BROKEN", "b", "CONFLICT", "c", "BUG", "d", "OTHER", "e", "f")
    before = project.state()
    found = project.repro("bisect", record, "--good", "good", "--json").json
    assert found["commit"] == commits["BUG"]
    assert [each["text"] for each in found["needed"]] == ["a.v:3  two -> BUG"]
    assert project.state() == before


def test_all_candidates_are_named_when_skips_leave_several(project, history):
    commits, record = history("a", "BROKEN", "CONFLICT BUG", "c", "d")
    done = project.repro("bisect", record, "--good", "good", status=1)
    assert [name for name, commit in commits.items() if commit in done.out] == [
        "BROKEN",
        "CONFLICT BUG",
        "c",
    ]
    assert "skipped: it did not build" in done.out
    assert "skipped: the record's patch does not apply" in done.out


def test_a_good_commit_that_fails_or_is_none_is_said_to(project, history):
    _, record = history("BUG", "a")
    assert "try an older one" in project.repro("bisect", record, "--good", "HEAD~", status=1).out
    project.assert_refused("bisect", record, "--good", "absent", saying="no commit absent")


def test_a_limit_leaves_the_candidates_so_far(project, history):
    commits, record = history(*"abcdef", "BUG", *"ghijk")
    found = project.repro(
        "bisect", record, "--good", "good", "--max-runs", 4, "--json", status=1
    ).json
    assert found["runs"] <= 4
    assert found["commit"] is None
    assert commits["BUG"] in found["candidates"]
