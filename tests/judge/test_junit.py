import pytest

PASSED = '<testcase classname="tb" name="good"/>'
FAILED = '<testcase classname="tb" name="sum"><failure message="got 3"/></testcase>'
SKIPPED = '<testcase name="later"><skipped/></testcase>'


def suite(*cases):
    return f"<testsuites><testsuite>{''.join(cases)}</testsuite></testsuites>"


def test_a_failure_that_only_the_results_hold_fails_the_run(judged):
    judgement = judged("", results=[suite(PASSED), suite(PASSED, FAILED)])
    assert (judgement.verdict, judgement.signature) == ("fail", "tb.sum failed\ngot 3")


def test_passing_results_outweigh_neither_the_log_nor_the_status(judged):
    assert judged("FAIL\n", results=[suite(PASSED)]).verdict == "fail"
    assert judged("", 1, results=[suite(PASSED)]).verdict == "fail"


@pytest.mark.parametrize("results", [suite(), suite(SKIPPED)])
def test_results_of_no_test_are_an_error_unless_others_ran(judged, results):
    assert judged("", results=[results]).verdict == "error"
    assert judged("", results=[results, suite(PASSED)]).verdict == "pass"


@pytest.mark.parametrize(
    "other",
    ["", "no xml", b"\xff\0", "<lint><error/></lint>", '<?xml version="1.0" encoding="x"?><a/>'],
)
def test_a_file_that_is_not_junit_says_nothing(judged, other):
    assert judged("", results=[other]).verdict == "pass"


def test_a_failure_counts_wherever_the_file_is_cut_after_it(judged):
    whole = suite(FAILED, PASSED)
    for end in range(whole.index("</testcase>"), len(whole)):
        assert judged("", results=[whole[:end]]).verdict == "fail"


@pytest.mark.parametrize("output", ["\x1b[31mred\x1b[0m", "\a\x01", "&#27;[0m", "&#x0;"])
def test_control_characters_in_earlier_output_hide_no_failure(judged, output):
    noisy = f'<testcase name="a"><system-out>{output}</system-out></testcase>'
    assert judged("", results=[suite(noisy, FAILED)]).verdict == "fail"


def test_entities_are_never_expanded(judged):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    bomb = f'<!DOCTYPE t [<!ENTITY e0 "x">{levels}]>' + suite("&e12;")
    assert judged("", results=[bomb, suite(PASSED)]).verdict == "pass"


def test_an_ignored_test_hides_no_other(judged):
    assert judged("", results=[suite(FAILED)], ignore=["sum failed"]).verdict == "pass"
    both = suite(FAILED, FAILED.replace("sum", "carry"))
    assert "carry" in judged("", results=[both], ignore=["sum failed"]).signature


def test_a_simulation_that_pytest_expected_to_fail_is_no_failure(judged, logs):
    assert judged(logs / "pytest/runner_known.log", results=[suite(FAILED)]).verdict == "pass"
