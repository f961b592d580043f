import pytest

from repro.worktree.scripts import is_script, names_read


@pytest.mark.parametrize(
    "script",
    [
        "echo $WIDTH",
        "echo ${WIDTH:-8}",
        "echo $((WIDTH * 2))",
        "[[ -v WIDTH ]]",
        "FLAGS = -D$(WIDTH)",
        "ifdef WIDTH\nendif",
        "export WIDTH ?= 8",
        "set w $::env(WIDTH)",
        "info exists env(WIDTH)",
        "os.environ.get('WIDTH', 8)",
        'def knob(name): return os.getenv(name)\nknob("WIDTH")',
        'std::getenv("WIDTH")',
        "$ENV{'WIDTH'}",
    ],
)
def test_a_read_is_seen_in_each_language(script):
    assert b"WIDTH" in names_read(script.encode())


def test_a_mention_is_no_read():
    assert b"WIDTH" not in names_read(b'WIDTH = 8  # the WIDTH\nprint("WIDTH")')


def test_ci_configuration_is_no_script():
    assert is_script("tools/run", b"#!/bin/sh")
    assert not is_script(".github/scripts/upload.sh", b"#!/bin/sh")


def test_what_the_scripts_read_is_passed_and_the_rest_is_not(project):
    project.script("t.sh", 'echo "$WIDTH ${EMPTY-unset} ${UNSET-unset} $ROM $HOME $TOOLS"; exit 1')
    project.write(".github/ci.sh", "echo $OF_CI")
    shell = {"WIDTH": "8", "EMPTY": "", "OF_CI": "1", "UNREAD": "1", "SIM": "icarus"}
    paths = {"ROM": f"{project.path}/rom.hex", "TOOLS": "/usr/lib"}
    done = project.repro("record", "./t.sh", status=1, **shell, **paths)
    assert done.out == "8  unset /src/rom.hex /root \n"
    passed = {"EMPTY": "", "ROM": "/src/rom.hex", "SIM": "icarus", "WIDTH": "8"}
    assert project.show("failures")["env"] == passed
    (line,) = [line for line in done.err.splitlines() if line.startswith("Variables:")]
    assert "WIDTH=8; held back TOOLS (host)" in line
    project.assert_reproduces("failures", WIDTH="16", UNSET="now set")


def test_named_variables_are_passed_or_stay_unset(project):
    named = ["--env", "AES_KEY", "--env", "B=x=y\nz", "--env", "C=", "--env", "ABSENT"]
    record = project.record(*named, "false", AES_KEY="00112233")
    assert project.show(record)["env"] == {"AES_KEY": "00112233", "B": "x=y\nz", "C": ""}


def test_a_secret_reaches_the_run_and_nothing_else(project):
    value = "correct horse battery"
    script = """
        echo "$LICENCE" >used.log
        printf "FAIL %.9s" "$LICENCE"; sleep 0.1; echo "${LICENCE#?????????}"
    """
    done = project.run_shell(script, "--secret", "LICENCE", status=1, LICENCE=value)
    (record,) = project.records()
    assert done.out == "FAIL [secret LICENCE]\n"
    assert (record / "artifacts/used.log").read_text() == "[secret LICENCE]\n"
    assert value not in done.err + (record / "record.toml").read_text()
    project.assert_refused("replay", record, saying="--secret LICENCE", LICENCE=value)
    project.assert_refused("replay", record, "--secret", "LICENCE", saying="is not set")
    project.assert_reproduces(record, "--secret", "LICENCE", LICENCE="another licence")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--env", "A=ghp_" + "a1B2" * 9, "true"],
        ["curl", "https://me:" + "hunter22@example.com"],
        ["--secret", "LICENCE", "echo", "hunter22"],
    ],
)
def test_a_credential_on_the_command_line_is_refused(project, arguments):
    project.assert_refused("record", *arguments, saying="--secret", status=128, LICENCE="hunter22")
