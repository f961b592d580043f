// The registers through which the CPU programs the DMA engine.
//
// The engine takes its own copy of SRC, DST and LEN when it starts, so the CPU may set up the
// next run during this one. Any write to RUN starts a run; a read tells whether one is under way.
// An address that names no register reads as zero and ignores writes.
module dma_regs
  import soc_pkg::*;
(
  input  logic   clk_i,
  input  logic   rst_ni,

  input  logic   req_i,
  input  logic   we_i,
  input  word_t  addr_i,
  input  count_t wdata_i,
  output word_t  rdata_o,

  output index_t src_o,
  output index_t dst_o,
  output count_t len_o,
  output logic   start_o,
  input  logic   busy_i
);
  assign start_o = req_i && we_i && addr_i == DmaRunAddr;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      src_o <= '0;
      dst_o <= '0;
      len_o <= '0;
    end else if (req_i && we_i) begin
      if (addr_i == DmaSrcAddr) src_o <= wdata_i[9:0];
      if (addr_i == DmaDstAddr) dst_o <= wdata_i[9:0];
      if (addr_i == DmaLenAddr) len_o <= wdata_i;
    end
  end

  always_ff @(posedge clk_i) begin
    case (addr_i)
      DmaSrcAddr: rdata_o <= 32'(src_o);
      DmaDstAddr: rdata_o <= 32'(dst_o);
      DmaLenAddr: rdata_o <= 32'(len_o);
      DmaRunAddr: rdata_o <= 32'(busy_i);
      default:    rdata_o <= '0;
    endcase
  end
endmodule
