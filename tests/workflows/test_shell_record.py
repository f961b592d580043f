import pytest

RESULT = (
    "FAIL test=smoke seed=1 cycle=21: SCOREBOARD: RAM word 10 (address 00001028) "
    "read daa66d2b, expected cc623af3 (never written)"
)


@pytest.fixture
def old(example):
    """What the shell recorder wrote, in a repository that has moved on since."""
    example.break_with("off-by-one")
    example.write("../old/local.patch", example.git("diff", "HEAD") + "\n")
    lines = [
        "when=2026-03-03T09:14:02Z",
        f"commit={example.git('rev-parse', 'HEAD')}",
        "dirty=yes",
        'cmd=test "${DUMP-unset},$XRAND" = ,1 && tb/run.sh smoke 1',
        "simulator=Icarus Verilog version 12.0 (stable) ()",
        "env=DUMP= XRAND=1",
        "host=sim1",
        f"result={RESULT}",
    ]
    example.git("rm", "-rqf", "rtl")
    example.commit()
    return example.write("../old/replay.txt", "\n".join(lines) + "\n")


def test_it_replays_and_can_be_saved_as_a_full_record(example, old):
    before = example.state()
    done = example.assert_reproduces(old, "--save")
    assert "Warning" not in done.err
    assert example.state() == before
    shown = example.show("failures")
    assert (shown["signature"], shown["dirty"]) == (RESULT, True)
    assert shown["commit"] == example.git("rev-parse", "HEAD~")
    example.beside("elsewhere").assert_reproduces(example / "failures")


def test_another_result_is_different_and_is_not_saved(example, old):
    example.edit(old, "cycle=21", "cycle=22")
    assert example.repro("replay", old, "--save", status=1).last_line == "DIFFERENT"
    assert not example.records()


def test_another_simulator_version_is_warned_of(example, old):
    example.edit(old, "12.0", "11.0")
    assert "version 11.0" in example.assert_reproduces(old.parent).err


def test_a_file_saved_on_windows_reads_the_same(example, old):
    text = old.read_text().replace("dirty=yes", "\nDirty = YES ").replace("\n", "\r\n")
    old.write_bytes(text.encode("utf-8-sig"))
    example.assert_reproduces(old)


def test_a_patch_that_is_missing_or_does_not_apply_is_no_verdict(example, old):
    example.edit("../old/local.patch", "left_q == 1", "something else")
    example.assert_refused("replay", old, saying="does not apply")
    old.with_name("local.patch").unlink()
    example.assert_refused("replay", old, saying="local.patch is missing")


@pytest.mark.parametrize(
    ("was", "now", "saying"),
    [
        ("commit=", "commit=0000", "no commit"),
        ("commit=", "commit=--output=", "not a commit's hash"),
        (RESULT, "", "no value for: result"),
        ("DUMP= ", "DUMP ", "not NAME=VALUE"),
    ],
)
def test_a_bad_line_is_named(example, old, was, now, saying):
    example.edit(old, was, now)
    example.assert_refused("replay", old, saying=saying)
