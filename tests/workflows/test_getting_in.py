import os
import pty
import subprocess

import pytest


def test_checkout_writes_the_tree_that_ran(example):
    example.break_with("off-by-one")
    (example / "link").symlink_to("tb/run.sh")
    tree = example.path.with_name("tree")
    example.repro("checkout", example.record("false"), tree)
    subprocess.run(["diff", "-r", "-x.git", "-xfailures", example.path, tree], check=True)
    assert os.access(tree / "link", os.X_OK)
    example.assert_refused("checkout", "failures", tree, saying="not an empty folder")


@pytest.mark.every_engine
def test_shell_is_a_terminal_in_the_recorded_state(project):
    record = project.under("sim").record("--env", "A=6", "--build", "echo 7 >built", "false")
    ours, theirs = pty.openpty()
    with project.start("shell", record, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        os.write(ours, b"test -t 0 && echo $PWD $((A * $(cat built))); exit 3\n")
        seen = b""
        while b"/src/sim 42" not in seen:
            seen += os.read(ours, 4096)
        assert process.wait(60) == 3
    os.close(ours)
