import subprocess

import pytest

from tests.support import FULL

QUESTIONS = """
git rev-parse HEAD
git rev-parse --short HEAD
git rev-parse --verify --short=10 HEAD
git rev-parse --abbrev-ref HEAD
git branch --show-current
git describe
git describe --always
git describe --tags
git describe --tags --always --dirty
git describe --long --tags --dirty=+ --abbrev=12
git describe --abbrev=0 --tags
git describe --exact-match --tags
git describe --always --match 'nothing*'
git -C sub --no-pager log -1 --format=%h
git log -n 1 --pretty=format:%H
git show -s --format=%h
git diff --quiet
"""
SCRIPT = "\n".join(f'x=$({q} 2>/dev/null); echo "$? $x"' for q in QUESTIONS.strip().splitlines())


def untagged(project):
    pass


def on_a_tag(project):
    project.git("tag", "-a", "v1-2-gamma", "-m", "One")


def past_two_kinds_of_tag_and_dirty(project):
    on_a_tag(project)
    project.commit()
    project.git("tag", "light")
    project.commit()
    project.git("checkout", "--detach")
    project.write("sub/file", "changed")


@pytest.mark.parametrize("history", [untagged, on_a_tag, past_two_kinds_of_tag_and_dirty])
def test_the_stand_in_answers_as_git_does(project, history):
    project.write("sub/file", "")
    project.commit()
    history(project)
    ours = project.run_shell(SCRIPT).out
    assert ours == subprocess.check_output(["sh", "-c", SCRIPT], cwd=project.path, text=True)


def test_a_nested_repository_has_answers_of_its_own(project):
    inner = project.under("ip")
    inner.write("a.v", "")
    commit = inner.commit("Inner")
    done = project.run_shell("cd ip && git rev-parse HEAD && git rev-parse --show-toplevel")
    assert done.out.split() == [commit, "/src/ip"]


def test_other_questions_go_to_the_images_git(project):
    script = "git --version; git init -q -b own new; cd new; git branch --show-current"
    assert project.run_shell(script, "--image", FULL).out.split()[::3] == ["git", "own"]
