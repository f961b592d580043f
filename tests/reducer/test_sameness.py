import pytest
from msgspec.structs import replace

from repro.judge.recurrence import fail_alike
from repro.model import File
from repro.reducer.sameness import Sameness, is_hang_or_missing_line
from repro.reducer.search import Result
from tests.reducer.function_executor import PASSED, Simulated, failed, outcome_of

SOURCE = {"tb/t.v": File(b"assert (a);\nassert (b);\n")}
HUNG = Simulated("", 137, timed_out=True)


@pytest.fixture
def compare(tmp_path):
    def compare(recorded, probe, edits=None, match=None):
        sameness = Sameness(outcome_of(recorded, tmp_path), lambda _: SOURCE, match)
        return sameness.result(outcome_of(probe, tmp_path), edits or {})

    return compare


@pytest.mark.parametrize(
    ("probe", "result"),
    [
        (failed("cycle=7: read 0x1a"), Result.SAME),
        (PASSED, Result.PASS),
        (failed("cycle=7: wrote 0x1a"), Result.OTHER),
        (failed("cycle=7: read 0xxx"), Result.OTHER),
        (failed("cycle=7: read 0x1a")._replace(exit_status=2), Result.OTHER),
        (Simulated("t.v:1: syntax error\n", 1), Result.OTHER),
        (HUNG, Result.OTHER),
    ],
)
def test_only_known_values_and_times_may_change(compare, probe, result):
    assert compare(failed("cycle=900: read 0x3f"), probe) is result


def test_the_exit_status_of_a_run_that_was_stopped_does_not_count(compare):
    assert compare(HUNG, HUNG._replace(exit_status=143)) is Result.SAME


def test_an_assertion_is_known_by_its_text_and_not_its_line_number(compare):
    first, second = failed("tb/t.v:1: assertion"), failed("tb/t.v:2: assertion")
    swapped = {"tb/t.v": File(b"assert (b);\nassert (a);\n")}
    assert compare(first, second) is Result.OTHER
    assert compare(first, second, swapped) is Result.SAME
    assert compare(first, first, swapped) is Result.OTHER


def test_match_must_be_found_in_the_log(compare):
    armed = Simulated("armed\nFAIL boom\n", 1)
    assert compare(armed, armed, match="armed") is Result.SAME
    assert compare(armed, failed(), match="armed") is Result.OTHER


def test_match_may_be_found_in_a_log_that_the_run_wrote(tmp_path):
    (tmp_path / "sim.log").write_text("armed\n")
    silent = outcome_of(failed(), tmp_path)
    armed = replace(silent, artifacts={"out/sim.log": tmp_path / "sim.log"})
    sameness = Sameness(armed, lambda _: {}, "armed")
    assert (sameness.result(armed, {}), sameness.result(silent, {})) == (Result.SAME, Result.OTHER)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (HUNG, True),
        (failed("watchdog"), True),
        (failed("watchdog counter expired at 500"), True),
        (failed("timeout waiting for read 3"), True),
        (failed("timeout: expected 5 beats, got 3"), True),
        (failed("the timeout limit was reached"), True),
        (failed("test=timeout: bad sum"), False),
        (failed("watchdog counter read 3"), False),
        (failed("timeout status flag: got 0, expected 1"), False),
        (failed("timeout_o mismatch"), False),
    ],
)
def test_a_hang_is_told_from_a_check_that_fired(tmp_path, run, expected):
    assert is_hang_or_missing_line(outcome_of(run, tmp_path)) is expected


def test_the_looser_test_ignores_line_numbers_but_not_files(tmp_path):
    one, moved, other = (
        outcome_of(failed(f"{place}: assertion"), tmp_path) for place in ("t.v:1", "t.v:9", "u.v:1")
    )
    assert fail_alike(one, moved)
    assert not fail_alike(one, other)
