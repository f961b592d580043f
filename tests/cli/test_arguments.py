"""Reading the command line, and completing it."""

import os
import subprocess

import pytest

from repro.cli import app
from tests.support import REPRO


def parsed(name, *words):
    return app.commands[name].make_context(name, list(words)).params


def test_a_switch_that_is_not_given_leaves_the_choice_to_the_settings():
    assert [parsed("record", *words)["always"] for words in ([], ["--always"])] == [None, True]
    choices = ([], ["--with-image"], ["--no-image"])
    packs = (parsed("pack", "record", "-o", "bug.zip", *words) for words in choices)
    assert [each["with_image"] for each in packs] == [None, True, False]


def test_options_after_the_first_word_of_a_command_are_its_own():
    given = parsed("record", "--timeout", "5", "sim", "--timeout", "9", "--json")
    assert (given["timeout"], given["as_json"]) == (5, False)
    assert given["command"] == ("sim", "--timeout", "9", "--json")


@pytest.mark.parametrize(
    ("words", "saying", "status"),
    [
        ("recrod", "Did you mean 'record'?", 2),
        ("record --timeout soon true", "--timeout", 128),
        ("replay x --timeout nan", "'nan' is not a number", 2),
        ("shrink x -j0", "--jobs", 2),
    ],
)
def test_a_mistyped_command_line_never_exits_like_a_verdict(words, saying, status):
    done = subprocess.run([REPRO, *words.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert saying in done.stderr


@pytest.mark.parametrize(
    ("typed", "offered"), [("repro sh", "shell show shrink"), ("repro replay --fr", "--fresh")]
)
def test_the_shell_completes_commands_and_options(typed, offered):
    script = (
        f'eval "$({REPRO} --show-completion)"; COMP_WORDS=({typed}); '
        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
        f'_repro_completion {REPRO}; echo "${{COMPREPLY[*]}}"'
    )
    assert " ".join(subprocess.check_output(["bash", "-c", script], text=True).split()) == offered


def test_completion_is_installed_once_and_keeps_the_users_settings(tmp_path):
    (tmp_path / ".bashrc").write_text("MINE=kept")
    install = f"{REPRO} --install-completion >&2"
    script = f"{install}; {install}; . ~/.bashrc; echo $MINE; complete -p repro"
    env = os.environ | {"HOME": str(tmp_path)}
    said = subprocess.check_output(["bash", "-c", script], text=True, env=env)
    assert said == "kept\ncomplete -o nosort -F _repro_completion repro\n"
    assert (tmp_path / ".bashrc").read_text().count("source") == 1
