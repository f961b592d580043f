import os

from repro.config import Config
from repro.model import Grants
from repro.workflows.capture import capture
from repro.workflows.session import Session
from repro.worktree import memo

SUMMARY = "echo FAIL $(find . -type f | sort | xargs cksum | cksum) $(ls -t ip/0 | head -1)"


def fill(project):
    for number in range(5100):
        project.write(f"ip/{number // 100}/{number}.v", f"{number}\n")
    project.script("ip/9/t.sh", "echo $KNOB")
    project.write("ip/9/.env.v", "ghp_" + "a1B2" * 9)
    project.commit()


def test_a_run_from_an_earlier_layer_sees_exactly_what_its_record_holds(project):
    fill(project)
    first = project.record_shell(SUMMARY)
    project.write("ip/0/7.v", "changed\n")
    project.write("ip/new/a.v", "added\n")
    (project / "ip/30/3000.v").unlink()
    second = project.record_shell(SUMMARY)
    assert project.show(first)["signature"] != project.show(second)["signature"]
    assert project.assert_reproduces(second, "--fresh").out.count(" 7.v") == 2


def test_files_that_are_not_read_again_give_the_same_snapshot(project, monkeypatch):
    fill(project)
    monkeypatch.setattr(memo, "_SETTLED_NS", 0)
    monkeypatch.setenv("KNOB", "1")

    def taken():
        with Session() as session:
            captured = capture(session, ["true"], Config(), Grants(), project.path)
        snapshot = captured.snapshot
        return snapshot.worktree.sha256, captured.job.env, snapshot.listing.left_out

    first = taken()
    assert first[1:] == ({"KNOB": "1"}, {"ip/9/.env.v": "it may hold a credential"})
    assert taken() == first
    before = (project / "ip/0/7.v").stat()
    project.write("ip/0/7.v", "8\n")
    os.utime(project / "ip/0/7.v", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert taken()[0] != first[0]
