"""Telling the design from the bench within one file."""

import pytest

from repro.regression.roles import design_parts

LOGIC = "assign #3 y = a == 150 ? 0 : a + 1;"
BENCH = f"""module tb; reg [7:0] a = 0; wire [7:0] y; {LOGIC}
  always #5 a = a + 1;
  initial repeat (200) begin #9 if (y !== a + 1) $fatal(1, "got y.%0d; at once (", y); end
endmodule"""


def design_in(text):
    return [text[span] for span in design_parts("t.sv", text.encode()).values()]


def test_the_only_logic_of_a_bench_is_its_design():
    assert design_in(BENCH) == [LOGIC]


@pytest.mark.parametrize(
    "other",
    [
        "adder u(a, q);",
        "adder #(8) u(a, q);",
        "adder u[1:0](a, q);",
        "assign q = a;",
        "wire [7:0] q = a;",
        "always @* q = a;",
        "always_comb q = a;",
        "function f(input x); endfunction",
        "`DUT(a, q)",
        "initial q = top.q;",
    ],
)
def test_beside_any_other_logic_it_may_be_a_model_and_is_part_of_the_bench(other):
    assert design_in(BENCH.replace(LOGIC, f"{LOGIC} {other}")) == []


def test_so_is_one_that_only_says_whether_a_check_holds():
    assert design_in(BENCH.replace("y !== a + 1", "!y")) == []
