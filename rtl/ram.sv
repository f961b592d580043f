// A RAM with one port, which is why the CPU and the DMA engine need an arbiter.
//
// Read data comes one cycle after the request. As in a real SRAM, reset leaves the words alone.
module ram
  import soc_pkg::*;
(
  input  logic   clk_i,
  input  logic   req_i,
  input  logic   we_i,
  input  index_t index_i,
  input  word_t  wdata_i,
  output word_t  rdata_o
);
  word_t mem[RamWords];

  always_ff @(posedge clk_i) begin
    if (req_i && we_i) mem[index_i] <= wdata_i;
    if (req_i && !we_i) rdata_o <= mem[index_i];
  end
endmodule
