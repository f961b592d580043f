import pytest

from repro.judge.compare import agree_so_far, first_parting
from repro.model import Parting

LONG = "".join(f"cycle {n}\n" for n in range(60_000))


@pytest.fixture
def parting(saved):
    return lambda a, b: first_parting(saved(a), saved(b))


@pytest.fixture
def agree(saved):
    def both_ways(a, b):
        answer = agree_so_far(saved(a), saved(b))
        assert agree_so_far(saved(b), saved(a)) == answer
        return answer

    return both_ways


def test_the_first_line_that_differs_is_named(parting):
    assert parting(LONG, LONG) is None
    assert parting(LONG + "a\nb\n", LONG + "c\nd\n") == Parting(60_001, "a", "c")
    assert parting("pid 12\n" + LONG + "a\n", "pid 345\n" + LONG) == Parting(60_002, "a", None)
    assert parting("", "\n") == Parting(1, None, "")


def test_a_difference_deep_in_an_enormous_line_is_shown(parting):
    found = parting(*(f"a\n{'x' * 700_000}{digit}{'x' * 9000}\n" for digit in "12"))
    assert (found.line, "1" in found.left, "2" in found.right) == (2, True, True)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("\x1b[31mFAIL\x1b[0m\r\n", "FAIL"),
        ("2026-03-03 09:14:02,120 start", "2026-03-04 17:40:55,003 start"),
        (
            "- Verilator: Walltime 3.272 s (elab=0.001, bld=3.2); cpu 0.027 s on 2 threads",
            "- Verilator: Walltime 3.201 s (elab=0.002, bld=3.1); cpu 0.031 s on 2 threads",
        ),
        ("[09:14:02] start", "[17:40:55] start"),
        ("Tue Mar  3 09:14:02 UTC 2026", "Wed Mar 11 17:40:55 UTC 2026"),
        ("Elapsed time: 0.31 s", "Elapsed time: 12.5 s"),
        ("real\t0m0.310s", "real\t0m1.002s"),
        ("ran at 120.5 cycles/s", "ran at 99.1 cycles/s"),
        ("=== 1 passed in 9.99s ====", "=== 1 passed in 10.01s ==="),
        ("sh: line 1:  8481 Aborted   ./sim", "sh: line 1: 18482 Aborted  (core dumped) ./sim"),
        ("/tmp/tmpa8x_k2lq/sim", "/tmp/tmpzzq0b1mm/sim"),
        ("/tmp/tmp.Xq3ZkP0aBc/sim", "/tmp/tmp.aaaaaaaaaa/sim"),
        ("<Frame object at 0x7f0f71c35ca7>", "<Frame object at 0x7a11b0c35d00>"),
        (
            "Seeding Python random module with 7",
            "Seeding Python random module with supplied seed 7",
        ),
        ("NOTE: automatic random seed used: 7\nrun", "run"),
        ("SVSEED set randomly from command line: 7", "SVSEED set from command line: 7"),
    ],
)
def test_host_noise_is_no_difference(parting, one, other):
    assert parting(one, other) is None
    assert parting(other, one) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("done in 120 ns", "done in 130 ns"),
        ("took 12 cycles", "took 13 cycles"),
        ("latency 1.5 ms", "latency 1.6 ms"),
        ("mac 00:11:22:33:44:55", "mac 00:11:23:33:44:55"),
        ("got 0x555555555555", "got 0x555555555554"),
        ("fault at address 0x80001000", "fault at address 0x80001004"),
        ("FAIL: rtc read 12:30:45", "FAIL: rtc read 12:30:46"),
        ("FAIL: usb pid=69", "FAIL: usb pid=75"),
        ("Seeding Python random module with 7", "Seeding Python random module with 8"),
    ],
)
def test_simulated_time_and_data_are_differences(parting, one, other):
    assert parting(one, other) is not None


@pytest.mark.parametrize("name", ["cocotb19/assert_seed1", "written/vcs_sva_seed1"])
def test_two_runs_of_one_simulation_do_not_part(parting, logs, name):
    one, other = ((logs / f"{name}{run}.log").read_text() for run in ("", "_b"))
    other = other.replace("/srv/ci/job/place", "/home/dev")
    assert parting(one, other.replace("/ci/job77/src", "/home/dev/ferry")) is None


def test_a_run_that_was_stopped_anywhere_agrees_with_a_longer_one(agree):
    log = "[09:14:02] start\ncycle 10\ncycle 20\n"
    longer = log.replace("09:14:02", "17:40:55") + "cycle 30\nTerminated\n"
    for end in range(len(log)):
        for notice in ("", "make: *** [Makefile:2: run] Terminated\nmake: Leaving directory '/'\n"):
            assert agree(log[:end] + notice, longer), log[:end]


def test_stopped_runs_that_printed_other_things_disagree(agree):
    assert not agree("cycle 10\ngot 5\n", "cycle 10\ngot 6\nmore\n")
    assert not agree("cycle 1\n", "cycle 10\n")
    assert not agree("a\nTerminated\nb\n", "a\nc\nd\n")
    assert not agree("a\nother", "a\nb c\n")
    assert not agree("a\ngot 5", "a\ngot 6\n")
    assert not agree("a\n" + LONG, "b\n" + LONG)
