"""What the manual shows must work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from repro import config
from repro.cli import COMMANDS
from tests.support import REPRO, ROOT, require

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tb/README.md"]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_commands_that_a_page_shows_run_as_it_says(example, page):
    (example / ".venv").symlink_to(Path(REPRO).parents[1])
    example.write(".git/info/exclude", ".venv")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    assert sum("repro" in line for line in lines) >= 3
    env = os.environ | {"PATH": f"{Path(REPRO).parent}:{os.environ['PATH']}"}
    for line in lines:
        if not line.startswith("make "):  # this very run is one of those
            done = subprocess.run(
                ["sh", "-c", line], cwd=example.path, env=env, capture_output=True
            )
            assert done.returncode == (1 if "# exits 1" in line else 0), (line, done.stderr)


def test_the_python_example_runs(example):
    subprocess.run(["git", "apply", "tb/bugs/lost-carry.patch"], cwd=example.path, check=True)
    (script,) = blocks("docs/python.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=example.path, text=True)
    assert re.match(r"(?s)fail .*FAIL test=random seed=3 cycle=\d\d?: SCOREBOARD", printed)


def test_the_python_example_of_the_first_release_runs(example):
    script = """
from repro.config import Config
from repro.workflows.record import record
from repro.workflows.replay import replay
from repro.workflows.session import Session
from repro.workflows.show import open_record

with Session() as session:
    made = record(session, ["tb/run.sh", "random", "3"], Config(always=True)).record
    print(made.outcome.verdict, replay(session, open_record(session, made.path)).reproduced)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=example.path)
    assert printed == b"pass True\n"


def test_the_settings_that_are_shown_are_valid():
    (text,) = blocks("docs/configuration.md", "toml")
    assert config.parse(text.encode(), "the page").limits.untracked_file == 500 * 10**6


def test_every_command_and_key_is_in_the_manual():
    commands, keys = (
        (ROOT / f"docs/{page}.md").read_text() for page in ("commands", "configuration")
    )
    assert [each for each in COMMANDS if f"`{each.name}" not in commands] == []
    names = [*config.Config.__struct_encode_fields__, *config.Limits.__struct_fields__]
    assert [name for name in names if not re.search(rf"`\[*{name}\]*`", keys)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_github_workflow_passes_actionlint(tmp_path):
    require(shutil.which("actionlint"), "actionlint")
    (tmp_path / "workflow.yml").write_text(blocks("docs/ci.md", "yaml")[0])
    subprocess.run(["actionlint", tmp_path / "workflow.yml"], check=True)
