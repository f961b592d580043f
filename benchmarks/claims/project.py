"""The project that every case varies: a small memory, its bench, and what Icarus says of them.

Nothing here uses repro. The truth about a tree is what this machine's own Icarus prints for it.
"""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

# A version of the project is a value for each blank in its files. An edit changes some of them.
Version = Mapping[str, object]
Files = Mapping[str, str]

STAGES = ("w1", "w2", "w3", "w4", "r1", "r2", "r3", "r4")
BUILD = "iverilog -g2012 -o sim.vvp tb/tb.sv rtl/memory.sv rtl/write_path.sv rtl/read_path.sv"
NO_BUILD = "it does not build"

_GAP = "  //\n" * 3
_WRITE_PATH = f"""\
module write_path(input [1:0] addr, input [7:0] w0, input turbo, input [3:0] jitter,
                  output [7:0] y);
  localparam FAST = {{fast}};
{"".join(f"{_GAP}  wire [7:0] w{n} = {{w{n}}};{chr(10)}" for n in range(1, 5))}{_GAP}\
  assign y = w4 + {{write_offset}};
endmodule
"""
_READ_PATH = f"""\
module read_path(input [1:0] addr, input [7:0] word, input valid, just_written, turbo,
                 input [3:0] jitter, output [7:0] y);
  wire [7:0] r0 = valid ? word - {{read_offset}} : 0;
{"".join(f"{_GAP}  wire [7:0] r{n} = {{r{n}}};{chr(10)}" for n in range(1, 5))}{_GAP}\
  assign y = r4 + {{bias}};
endmodule
"""
_MEMORY = """\
module memory(input clk, write, turbo, input [3:0] jitter, input [1:0] addr, input [7:0] data,
              output [7:0] q);
  reg [7:0] words[0:3];
  reg [3:0] valid = 0, parity = 0;
  reg [2:0] last = 0;
  wire [7:0] stored, loaded;
  wire armed = {armed};
  write_path to_store(addr, data, turbo, jitter, stored);
  read_path to_load(addr, words[addr], valid[addr], last == 4 + addr, turbo, jitter, loaded);
  assign #({latency}) q = loaded;
  always @(posedge clk) begin
    last <= 4 * write + addr;
    if (write) begin
      words[addr] <= stored;
      valid[addr] <= 1;
      parity[addr] <= ^data;
    end
{assertion}  end
{ending}
"""
_BENCH = """\
module tb;
  localparam BIAS = {bench_bias};
  reg clk = 0, write = 0, turbo = 0;
  reg [1:0] addr = 0;
  reg [3:0] jitter;
  reg [7:0] data = 0, kind, model[0:3];
  reg [8*40:1] path;
  wire [7:0] q;
  integer file, seed = 1, lat = 1, verbose = 0, count = 0, found, a, d, idle;
  memory dut(clk, write, turbo, jitter, addr, data, q);

  task access(input is_write, input [1:0] at, input [7:0] value);
    $display("%s %0d %0d", is_write ? "W" : "R", at, value);
    write = is_write; addr = at; data = value; count++;
    #(2 * lat);
{check}    clk = 1; #1 clk = 0; #1;
  endtask

  initial begin
    found = $value$plusargs("seed=%d", seed);
    found = $value$plusargs("lat=%d", lat);
    found = $value$plusargs("turbo=%d", turbo);
    found = $value$plusargs("verbose=%d", verbose);
    if (!$value$plusargs("jitter=%d", jitter)) begin
      file = $fopen("/proc/sys/kernel/random/uuid", "r");
      found = $fscanf(file, "%1h", jitter);
    end
    for (int i = 0; i < 4; i++) model[i] = 0;
    #10;
    if ($value$plusargs("ops=%s", path)) begin
      file = $fopen(path, "r");
      while ($fscanf(file, " %s %d %d", kind, a, d) == 3) access(kind == "W", a, d);
    end else
      for (int i = 0; i < {length}; i++) begin
        kind = {random} % 2;
        a = {random} % 4;
{more_draws}        if (kind) begin
          d = {random} % 256;
          model[a] = d;
        end
        access(kind, a, model[a]);
      end
    $display("PASS");
    $finish;
  end
endmodule
"""
_TEMPLATES = {
    "rtl/write_path.sv": _WRITE_PATH,
    "rtl/read_path.sv": _READ_PATH,
    "rtl/memory.sv": _MEMORY,
    "tb/tb.sv": _BENCH,
    "tb/ops.txt": "{ops}",
    "run.sh": f'#!/bin/sh\n{BUILD} && exec vvp -n sim.vvp "$@"\n',
    "README.md": "A memory of four words, revision {revision}.\n",
    "repro.toml": 'image = "localhost/repro-icarus"\n{design_key}',
    ".gitignore": "failures/\n",
}

# Whichever bug it meets, the scoreboard has the one message. So has the assertion.
SCOREBOARD = """\
    if (!write && q !== 8'(value + BIAS)) begin
      $display("FAIL op=%0d: word %0d read %0d, expected %0d", count, at, q, 8'(value + BIAS));
      $finish;
    end
"""
ASSERTION = """\
    if (armed) assert (^loaded == parity[addr]) else $fatal(1, "parity of %0d", loaded);
"""


def stage_input(stage: str) -> str:
    return f"{stage[0]}{int(stage[1]) - 1}"


FIRST_VERSION: Version = {
    **{stage: stage_input(stage) for stage in STAGES},
    **dict.fromkeys(("fast", "write_offset", "read_offset", "bias", "bench_bias", "latency"), 0),
    **dict.fromkeys(("assertion", "more_draws", "ops", "design_key"), ""),
    "check": SCOREBOARD,
    "armed": "!write",
    "ending": "endmodule",
    "length": 10,
    "random": "$urandom",
    "revision": 1,
}


def files_of(version: Version) -> Files:
    return {path: text.format_map(version) for path, text in _TEMPLATES.items()}


def read(folder: Path) -> Files:
    return {path: (folder / path).read_text() for path in _TEMPLATES}


def write(files: Files, folder: Path) -> None:
    for path, text in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if path.endswith(".sh") else 0o644)


def failure(files: Files, plusargs: Sequence[str]) -> str | None:
    """How the test fails, or None. A flaky bug is made to strike."""
    sources = tuple((path, text) for path, text in files.items() if path[:3] in ("rtl", "tb/"))
    return _simulated(sources, tuple(plusargs))


def failure_in(log: str) -> str | None:
    found = re.search(r"FAIL op=.*|parity of \d+\s+Time: \d+", log)
    assert found or "PASS" in log, log
    return " ".join(found[0].split()) if found else None


def accesses_in(log: str) -> str:
    """The stimulus that a run applied, as a file for +ops."""
    return "".join(re.findall(r"(?m)^[WR] \d+ \d+\n", log))


@lru_cache(maxsize=1000)
def _simulated(sources: tuple[tuple[str, str], ...], plusargs: tuple[str, ...]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        write(dict(sources), Path(folder))
        if subprocess.run(BUILD.split(), cwd=folder, capture_output=True).returncode:
            return NO_BUILD
        command = ["vvp", "-n", "sim.vvp", *plusargs, "+jitter=0"]
        return failure_in(
            subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
        )
