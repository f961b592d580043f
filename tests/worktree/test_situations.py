"""Each situation sets up a tree, and gives a command whose output shows what is hard in it."""

import os
import shutil
import subprocess

import pytest

SITUATIONS = []


def situation(function):
    SITUATIONS.append(function)
    return function


def committed(project, name="a.v", text="old\n"):
    project.write(name, text)
    return project.commit()


def with_submodule(project):
    committed(project.beside("ip"))
    project.git("submodule", "add", "-q", "../ip", "ip")
    project.commit()
    return project.under("ip")


@situation
def untracked_binary_renamed_and_deleted_files(project):
    committed(project, "gone.v")
    committed(project, "before.v")
    project.git("mv", "before.v", "after.v")
    (project / "gone.v").unlink()
    project.write("new/rom.bin", bytes(range(256)))
    return "ls; cksum after.v new/rom.bin"


@situation
def mode_bits_and_links(project):
    committed(project, "run", "#!/bin/sh\necho ran\n")
    (project / "run").chmod(0o755)
    project.git("config", "core.fileMode", "false")
    project.under("d").path.joinpath("up").symlink_to("../run")
    (project / "absolute").symlink_to(project / "d")
    (project / "dangling").symlink_to("made/later")
    return "./absolute/up; readlink d/up dangling"


@situation
def crlf_and_autocrlf(project):
    committed(project, "a.v", "one\ntwo\n")
    project.git("config", "core.autocrlf", "true")
    project.write("a.v", "one\r\nthree\r\n")
    return "cksum a.v"


@situation
def clean_and_smudge_filters_as_lfs_has(project):
    project.git("config", "filter.up.clean", "tr a-z A-Z")
    project.git("config", "filter.up.smudge", "tr A-Z a-z")
    project.write(".gitattributes", "*.v filter=up\n*.svh export-ignore\n")
    project.write("b.svh", "kept\n")
    committed(project)
    return "cat a.v b.svh"


@situation
def assume_unchanged_and_skip_worktree(project):
    committed(project, "a.v")
    committed(project, "b.v")
    project.git("update-index", "--assume-unchanged", "a.v")
    project.git("update-index", "--skip-worktree", "b.v")
    project.write("a.v", "new a\n")
    project.write("b.v", "new b\n")
    return "cat a.v b.v"


@situation
def a_clean_submodule(project):
    with_submodule(project)
    return "cat ip/a.v"


@situation
def a_dirty_submodule_on_another_commit(project):
    inner = with_submodule(project)
    committed(inner, "b.v")
    inner.write("a.v", "new\n")
    inner.write("c.v", "untracked\n")
    return "cat ip/*.v"


@situation
def a_sparse_checkout(project):
    committed(project, "in/a.v")
    committed(project, "out/b.v")
    project.git("sparse-checkout", "set", "in")
    return "ls . in"


@situation
def a_merge_in_progress(project):
    committed(project)
    project.git("checkout", "-qb", "other")
    committed(project, text="theirs\n")
    project.git("checkout", "-q", "main")
    committed(project, text="ours\n")
    project.git("merge", "other", check=False)
    return "cat a.v"


@situation
def no_commit_yet(project):
    shutil.rmtree(project / ".git")
    project.git("init", "-q")
    project.write("a.v", "new\n")
    return "cat a.v"


@situation
def no_repository(project):
    shutil.rmtree(project / ".git")
    project.write("sub/a.v", "new\n")
    return "cat sub/a.v"


@situation
def a_shallow_clone_of_a_commit_on_no_branch(project):
    committed(project)
    shutil.move(project.path, origin := project.path.with_name("origin"))
    project.path.mkdir()
    project.git("clone", "-q", "--depth=1", f"file://{origin}", ".")
    project.git("checkout", "-q", "--detach")
    committed(project, text="unpushed\n")
    return "cat a.v; git rev-parse HEAD"


@situation
def a_linked_worktree(project):
    committed(project)
    shutil.move(project.path, main := project.path.with_name("main"))
    project.beside(main.name).git("worktree", "add", "-q", project.path)
    project.write("a.v", "new\n")
    return "cat a.v; git describe --always --dirty"


@situation
def settings_that_change_gits_diff(project):
    committed(project)
    for setting in ("diff.noprefix true", "diff.external false", "color.ui always"):
        project.git("config", *setting.split())
    project.git("config", "status.showUntrackedFiles", "no")
    project.write("a.v", "new\n")
    return "cat a.v"


@situation
def odd_file_names(project):
    committed(project, "-dash *.v")
    for name in ("-dash *.v", "two\nlines.v", "é 'q\".v", os.fsdecode(b"\xff.v"), "d/" * 90 + "x"):
        project.write(name, "new\n")
    return "cat ./*.v $(find d -name x)"


@situation
def empty_folders(project):
    committed(project, ".gitignore", "out/\n")
    (project / "logs/deep").mkdir(parents=True)
    (project / "out").mkdir()
    return "ls -d logs/deep out"


@situation
def a_tracked_file_in_an_ignored_folder(project):
    committed(project, "obj_dir/keep.log")
    committed(project, ".gitignore", "obj_dir/\n")
    return "cat obj_dir/keep.log"


@situation
def a_rebuild_that_is_due(project):
    project.write("Makefile", "rom.hex: rom.s\n\t@echo rebuilt\nrom.s: z.inc\n\t@echo not due\n")
    for moment, name in enumerate(("z.inc", "rom.hex", "rom.s")):
        os.utime(project.write(name, ""), ns=(0, 10**18 + moment))
    return "make --no-print-directory"


@situation
def absolute_paths_in_a_file_and_in_the_command(project):
    committed(project)
    project.write("files.f", f"{project.path}/a.v\n")
    return f"cat $(cat files.f) {project.path}/a.v"


@pytest.mark.parametrize("set_up", SITUATIONS)
def test_the_run_sees_what_the_user_does_and_replays(project, set_up):
    script = f'set -e; x=$({set_up(project)}); echo "$x"; echo FAIL $(echo "$x" | cksum)'
    native = subprocess.check_output(["sh", "-c", script], cwd=project.path)
    record = project.record_shell(script)
    assert (record / "run.log").read_bytes() == native
    elsewhere = project.beside("elsewhere")
    shutil.move(record, elsewhere / "record")
    shutil.rmtree(project.path)
    elsewhere.assert_reproduces("record")


@pytest.mark.parametrize(
    "set_up",
    [
        untracked_binary_renamed_and_deleted_files,
        crlf_and_autocrlf,
        assume_unchanged_and_skip_worktree,
        a_dirty_submodule_on_another_commit,
        a_merge_in_progress,
        settings_that_change_gits_diff,
        odd_file_names,
    ],
)
def test_the_patch_leads_from_the_commit_to_the_tree(project, set_up):
    set_up(project)
    record = project.record("false")
    clone = project.beside("clone")
    autocrlf = project.git("config", "--default", "false", "core.autocrlf")
    clone.git("clone", "-q", "--recursive", "-c", f"core.autocrlf={autocrlf}", project.path, ".")
    clone.git("-c", "core.autocrlf=false", "apply", record / "local.patch")
    subprocess.run(
        ["diff", "-r", "-x.git", "-xfailures", "-x*.toml", project.path, clone.path], check=True
    )


@pytest.mark.parametrize(
    "set_up", [clean_and_smudge_filters_as_lfs_has, a_clean_submodule, a_sparse_checkout]
)
def test_a_clean_tree_has_no_patch(project, set_up):
    set_up(project)
    record = project.record("false")
    assert not (record / "local.patch").exists()
    assert project.show(record)["dirty"] is False


def test_a_run_from_a_subfolder_sees_the_whole_repository(project):
    committed(project, "rtl/a.v")
    record = project.under("sim").record_shell("echo FAIL $PWD $(cat ../rtl/a.v)")
    assert "FAIL /src/sim old" in project.assert_reproduces(record).out


def test_a_workspace_above_the_repository_is_taken_whole(project):
    workspace = project.beside("workspace")
    core = workspace.under("core")
    core.write(".gitignore", "junk\n")
    commit = committed(core)
    core.write("junk", "")
    workspace.write("fusesoc.conf", "conf\n")
    shutil.copy(project / "repro.toml", workspace.path)
    record = workspace.record_shell("echo FAIL $(cat fusesoc.conf; ls core)")
    assert workspace.show(record)["commit"] == commit
    assert "FAIL conf a.v\n" in workspace.assert_reproduces(record).out
    assert core.run_shell("cat ../fusesoc.conf", "--root", "..").out == "conf\n"


def test_the_variables_of_a_git_hook_do_not_mislead(project):
    commit = committed(project)
    other = project.beside("other")
    committed(other, "b.v")
    hook = {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / ".git/index")}
    shown = project.show(project.record("false", **hook))
    assert (shown["commit"], shown["dirty"]) == (commit, False)


def test_an_edit_during_the_run_is_not_in_the_record(project):
    committed(project)
    with project.start("record", "sh", "-c", "echo go; sleep 0.5; echo FAIL $(cat a.v)") as process:
        process.stdout.readline()
        project.write("a.v", "new\n")
    assert "FAIL old" in project.assert_reproduces("failures").out
    assert project.show("failures")["dirty"] is False


def test_a_wall_clock_time_in_the_failure_line_is_no_difference(project):
    project.assert_reproduces(project.record_shell("echo \"$(date '+%F %T.%N') FAIL sum\""))
