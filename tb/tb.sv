// The bench: it plays the CPU, runs the test that +test names, and prints one verdict.
//
// It drives on the falling edge of the clock, and the design and the checkers sample on the
// rising edge, so no result depends on the order in which a simulator runs processes.
module tb;
  timeunit 1ns / 1ns;
  import soc_pkg::*;

  localparam int WatchdogCycles = 10_000;  // More than the longest DMA run takes.

  string test;
  int unsigned seed;
  int cycle = 0;
  int deadline = WatchdogCycles;
  int trace_lines = 0;
  string failure = "";
  logic failed = 1'b0, finished = 1'b0;

  logic clk = 1'b0, rst_n = 1'b0;
  logic req = 1'b0, we = 1'b0, gnt, rvalid;
  word_t addr = '0, wdata = '0, rdata;

  soc dut (
    .clk_i       (clk),
    .rst_ni      (rst_n),
    .cpu_req_i   (req),
    .cpu_we_i    (we),
    .cpu_addr_i  (addr),
    .cpu_wdata_i (wdata),
    .cpu_gnt_o   (gnt),
    .cpu_rvalid_o(rvalid),
    .cpu_rdata_o (rdata)
  );

  scoreboard u_scoreboard (
    .clk_i  (clk),
    .gnt_i  (gnt),
    .we_i   (we),
    .addr_i (addr),
    .wdata_i(wdata),
    .rdata_i(rdata)
  );

  bus_checker #(.Port("CPU")) u_cpu_checker (
    .clk_i  (clk),
    .rst_ni (rst_n),
    .req_i  (req),
    .we_i   (we),
    .addr_i (addr),
    .wdata_i(wdata),
    .gnt_i  (gnt)
  );

  bus_checker #(.Port("DMA")) u_dma_checker (
    .clk_i  (clk),
    .rst_ni (rst_n),
    .req_i  (dut.dma_req),
    .we_i   (dut.dma_we),
    .addr_i (32'(dut.dma_index)),
    .wdata_i(dut.dma_wdata),
    .gnt_i  (dut.dma_gnt)
  );

  `include "urange.svh"
  `include "cpu.svh"
  `include "tests.svh"

  always #5 clk = !clk;

  always @(negedge clk) cycle <= cycle + 1;

  always @(posedge clk) begin
    if (cycle > deadline) fail($sformatf("WATCHDOG: no progress in %0d cycles", WatchdogCycles));
  end

  initial begin
    string waves;
    if (!$value$plusargs("test=%s", test)) test = "smoke";
    if (!$value$plusargs("seed=%d", seed)) seed = 1;
    if ($value$plusargs("waves=%s", waves)) begin
      $dumpfile(waves);
      $dumpvars(0, tb);
    end
    seed_draws(seed);

    repeat (2) @(negedge clk);
    load_ram();  // No sooner: until reset has taken hold, the design may write to the RAM.
    rst_n = 1'b1;
    @(negedge clk);
    run_test();
    finish($sformatf("PASS test=%s seed=%0d", test, seed));
  end

  // No two words start equal, so a wrong copy shows even if the test wrote nothing before it.
  task load_ram;
    for (int i = 0; i < RamWords; i++) begin
      dut.u_ram.mem[i] = (i + 1) * 32'h9e37_79b9;
      u_scoreboard.mem[i] = dut.u_ram.mem[i];
    end
  endtask

  task fail(input string why);
    if (!failed) failure = why;
    failed = 1'b1;
  endtask

  // Not part of `fail`, which Verilator copies into each of its many callers.
  always @(posedge failed) begin
    if (trace_lines > 0) failure = $sformatf("%s after %0d trace lines", failure, trace_lines);
    finish($sformatf("FAIL test=%s seed=%0d cycle=%0d: %s", test, seed, cycle, failure));
  end

  // $finish lets the current time step run on, so a second verdict may follow the first.
  task finish(input string verdict);
    if (!finished) begin
      finished = 1'b1;
      $display("%s", verdict);
      $finish(0);
    end
  endtask
endmodule
