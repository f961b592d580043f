import random

import pytest

from repro.judge.masking import fingerprint

SCOREBOARD = (
    "FAIL test=random seed={} cycle={}: SCOREBOARD: RAM word {} (address {}) read {}, "
    "expected {} (last written by DMA run #{})"
)


def test_a_fingerprint_is_readable_and_has_a_version():
    line = SCOREBOARD.format(2, 6964, 186, "000012e8", "58fab7f8", "a0da7c74", 41)
    assert fingerprint(line) == "v1:" + SCOREBOARD.format(*"######", "")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("got=ff want=0a", "got=3c want=de"),
        ("got a, expected 7", "got 3, expected f"),
        ("read xxxxxxxx", "read 12zX45ab"),
        ("got x", "got 1"),
        ("got=    5", "got=12345"),
        ("got -5", "got 5"),
        ("ab != cd", "12 != 34"),
        ("got 8'hxx", "got 8'h1f"),
        ("got 0xdead", "got 0x1"),
        ('got "UU01"', 'got "1010"'),
        ("got 'U'", "got '1'"),
        ("t.vhd:3:1:@990ns: late", "t.vhd:3:1:@1us: late"),
        (r"assert b'\x01' == b''", r"""assert b"a'\x02z" == b'q\\'"""),
        ("got [1, 2, 3]", "got [7]"),
        ("got [1, 2, ...]", "got [7]"),
        ("bytes de ad be ef", "bytes 01 02"),
        ("tb.g_lane[0].a_full", "tb.g_lane[13].a_full"),
        ("tb.u_lane0.a_full", "tb.u_lane3.a_full"),
        ("FAIL ch0: late", "FAIL ch2: late"),
        ("bad at line 5 of vectors.txt", "bad at line 900 of vectors.txt"),
    ],
)
def test_failures_that_differ_in_values_alone_are_one(one, other):
    assert fingerprint(one) == fingerprint(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ERROR: t.sv:15:", "ERROR: t.sv:16:"),
        ("%Error: t.sv:15: Verilog $stop", "%Error: t.sv:20: Verilog $stop"),
        ("%Error: a1.sv:15: Verilog $stop", "%Error: a2.sv:15: Verilog $stop"),
        ("UVM_ERROR sb.sv(88) @ 5", "UVM_ERROR sb.sv(99) @ 5"),
        ("*E,ASRTST (f.sv,61)", "*E,ASRTST (f.sv,74)"),
        ('"f.sv", 61: failed', '"f.sv", 74: failed'),
        ("File: f.sv Line: 61", "File: f.sv Line: 74"),
        ('File "t.py", line 3', 'File "t.py", line 4'),
        ("check failed at line 3", "check failed at line 4"),
        ("check 3 failed", "check 4 failed"),
        ("Assertion tb.a1 failed", "Assertion tb.a2 failed"),
        ("tb.a_check1 failed", "tb.a_check2 failed"),
        ("FAIL: crc16", "FAIL: crc32"),
        ("FAIL: ADC late", "FAIL: DAC late"),
        ("FAIL test=add", "FAIL test=dec"),
        ("FAIL a=1", "FAIL b=1"),
        ("Offending '(a == b)'", "Offending '(a == c)'"),
        ("[E101] late", "[E102] late"),
        ("exit status 1", "exit status 3"),
    ],
)
def test_different_checks_are_never_merged(one, other):
    assert fingerprint(one) != fingerprint(other)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8, 16])
def test_no_value_of_any_digits_changes_a_fingerprint(width):
    chance = random.Random(width)

    def line():
        a, b, c = ("".join(chance.choices("0123456789abcdefxz", k=width)) for _ in range(3))
        numbers = [chance.randrange(10 ** chance.randrange(1, 12)) for _ in range(4)]
        return SCOREBOARD.format(*numbers[:3], a, b, c, numbers[3])

    assert len({fingerprint(line()) for _ in range(2000)}) == 1


def test_a_byte_string_too_long_for_a_signature_is_still_one_value(judged):
    chance = random.Random(0)
    logs = [
        f"FAIL: got {chance.randbytes(n)}, want {chance.randbytes(n)}" for n in range(1, 1500, 9)
    ]
    assert {fingerprint(judged(log).signature) for log in logs} == {"v1:FAIL: got #, want #"}
