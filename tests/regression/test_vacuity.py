"""Checks that are still there, and can no longer fire."""

import pytest

from repro.regression.statements import statements_of
from repro.regression.vacuity import is_assertion, tied_off_by, with_false_assertions

CLOCK = "@(posedge clk) disable iff (rst || f(x))"


def made_false(path, text):
    located = [(path, each) for each in statements_of(path, text.encode())]
    files = with_false_assertions(filter(is_assertion, located), {path: text.encode()})
    return files[path].decode() if files else None


@pytest.mark.parametrize(
    ("path", "text", "asserted"),
    [
        ("m.sv", 'if (on) assert ({}) else $error("lost");', "f(n) <= 4"),
        ("m.sv", "full: assert final ({});", "ok"),
        ("m.sv", f"assert property ({CLOCK} {{}});", "ok"),
        ("m.sv", f"assert property ({CLOCK} a |-> (b |-> c) |=> {{}});", "##[1:3] (d |-> e)"),
        ("m.sv", f"property p; {CLOCK} req |=> {{}}; endproperty\nassert property (p);", "gnt"),
        ("m.vhd", 'if on then\n  ASSERT {} report "lost" severity error;', "n <= 4"),
    ],
)
def test_only_what_is_asserted_is_made_false(path, text, asserted):
    false = "1'b0" if path.endswith(".sv") else "false"
    assert made_false(path, text.format(asserted)) == text.format(false)


def test_no_line_moves():
    assert made_false("m.sv", "assert (a &&\n b);\nx = 1;") == "assert (1'b0\n);\nx = 1;"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("m.sv", "if (a !== b) assert (0);"),
        ("m.sv", 'if (a !== b) begin if (errors < 9) $error("lost"); end'),
        ("m.vhd", 'assert false report "lost";'),
        ("m.py", "assert (a == b)"),
    ],
)
def test_a_statement_that_a_fix_should_make_unreachable_is_left_alone(path, text):
    assert made_false(path, text) is None


@pytest.mark.parametrize(
    ("check", "now", "is_off"),
    [
        ('if (on && n > 4) $error("x");', "wire on = 1'b0;", True),
        ('if (on && n > 4) $error("x");', "localparam on = 0, other = 1;", True),
        ('if (n > 4 && !on) $error("x");', "assign on = '1;", True),
        ('if (on) begin if (n > 4) $error("x"); end', "always @(posedge c) on <= 0;", True),
        ('if (on) n <= 0; else $error("x");', "wire on = 1;", True),
        ("assert (!on || n <= 4);", "wire on = 0;", True),
        ("assert (!on || n <= 4);", "wire on = 1;", False),
        ('if (on || n > 4) $error("x");', "wire on = 0;", False),
        ('if (n > on) $error("x");', "wire on = 0;", False),
        ('if (on && n > 4) $error("x");', "wire on = a0;", False),
        ('if (on && n > 4) $error("x");', "reg on = 0; always @(posedge c) on <= go;", False),
        ('if (on && n > 4) $error("x");', "reg on = 0; initial #9 on = 1;", False),
    ],
)
def test_a_signal_that_now_silences_the_check_for_good_is_found(check, now, is_off):
    old, new = (f"{each}\n{check}".encode() for each in ("wire on = go;", now))
    statement = statements_of("m.sv", new)[-1]
    assert tied_off_by(statement, "m.sv", old, new) == ("on" if is_off else "")
    assert tied_off_by(statement, "m.sv", new, new) == ""  # something else must have set it
