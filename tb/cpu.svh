// What the CPU can do. These tasks only drive the bus: the scoreboard checks what they read.
//
// A test queues the accesses of a transaction, and then calls `play`, the one task that takes time.
// Waiting in each task would slow the build, as Verilator copies a task into each of its callers.

localparam logic [1:0] Read = 2'd0, Write = 2'd1, ReadUntilZero = 2'd2;

logic [65:0] accesses[$];  // {action, address, data}

task push(input logic [1:0] action, input word_t address, input word_t data);
  accesses.push_back({action, address, data});
endtask

task ram_write(input int index, input word_t data);
  push(Write, RamBase + 4 * 32'(index[9:0]), data);
endtask

task ram_read(input int index);
  push(Read, RamBase + 4 * 32'(index[9:0]), 0);
endtask

task dma_start(input int src, input int dst, input int len);
  push(Read, DmaRunAddr, 0);  // The engine must be idle.
  push(Write, DmaSrcAddr, src);
  push(Write, DmaDstAddr, dst);
  push(Write, DmaLenAddr, len);
  push(Write, DmaRunAddr, 1);
endtask

// Waits for the run, then looks where a wrong copy shows best: on each side of its end.
task dma_finish(input int dst, input int len);
  push(ReadUntilZero, DmaRunAddr, 0);
  ram_read(dst + len - 1);
  ram_read(dst + len);
endtask

task play;
  logic [65:0] access;
  logic [1:0] action;
  while (accesses.size() > 0) begin
    access = accesses.pop_front();
    {action, addr, wdata} = access;
    we = action == Write;
    req = 1'b1;
    do @(negedge clk); while (rvalid !== 1'b1 || (action == ReadUntilZero && rdata !== 0));
  end
  req = 1'b0;
  @(negedge clk);  // The scoreboard checks the last answer before the test goes on.
  deadline = cycle + WatchdogCycles;
endtask
