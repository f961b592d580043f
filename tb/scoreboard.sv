// Predicts every read from the traffic on the CPU's port alone.
//
// It makes a whole DMA copy at the moment the run starts. So until RUN has read as zero again, a
// test must keep off the words being copied, and must not start another run.
module scoreboard
  import soc_pkg::*;
(
  input logic  clk_i,
  input logic  gnt_i,
  input logic  we_i,
  input word_t addr_i,
  input word_t wdata_i,
  input word_t rdata_i
);
  localparam int Nobody = 0, Cpu = -1;  // Any other writer is the number of a DMA run.

  word_t mem[RamWords];  // The bench loads this and the RAM alike.
  int writer[RamWords];
  index_t src = '0, dst = '0;
  count_t len = '0;
  int runs = 0;
  logic running = 1'b0;

  logic reading = 1'b0;
  word_t read_addr;

  initial for (int i = 0; i < RamWords; i++) writer[i] = Nobody;

  always @(posedge clk_i) begin
    if (reading && in_ram(read_addr)) check_ram(read_addr[11:2]);
    else if (reading) check_register();
    if (gnt_i && we_i) predict_write(addr_i[11:2]);
    reading = gnt_i && !we_i;
    read_addr = addr_i;
  end

  function logic in_ram(input word_t addr);
    return addr >= RamBase && addr < RamBase + 4 * RamWords && addr % 4 == 0;
  endfunction

  task predict_write(input index_t index);
    case (addr_i)
      DmaSrcAddr: src = wdata_i[9:0];
      DmaDstAddr: dst = wdata_i[9:0];
      DmaLenAddr: len = wdata_i[10:0];
      DmaRunAddr: predict_copy();
      default:
      if (in_ram(addr_i)) begin
        mem[index] = wdata_i;
        writer[index] = Cpu;
      end
    endcase
  endtask

  task predict_copy;
    index_t from, to;
    runs++;
    running = 1'b1;
    from = src;
    to = dst;
    repeat (32'(len)) begin
      mem[to] = mem[from];
      writer[to] = runs;
      from++;
      to++;
    end
  endtask

  task check_ram(input index_t index);
    string history;
    if (rdata_i !== mem[index]) begin
      if (writer[index] == Nobody) history = "never written";
      else if (writer[index] == Cpu) history = "last written by the CPU";
      else history = $sformatf("last written by DMA run #%0d", writer[index]);
      tb.fail($sformatf("SCOREBOARD: RAM word %0d (address %h) read %h, expected %h (%s)",
                        index, read_addr, rdata_i, mem[index], history));
    end
  endtask

  task check_register;
    word_t expected;
    // How long a run takes is up to the design, and to the watchdog.
    if (read_addr == DmaRunAddr && rdata_i === 0) running = 1'b0;
    case (read_addr)
      DmaSrcAddr: expected = 32'(src);
      DmaDstAddr: expected = 32'(dst);
      DmaLenAddr: expected = 32'(len);
      DmaRunAddr: expected = 32'(running);
      default:    expected = '0;
    endcase
    if (rdata_i !== expected) begin
      tb.fail($sformatf("SCOREBOARD: register at address %h read %h, expected %h",
                        read_addr, rdata_i, expected));
    end
  endtask
endmodule
