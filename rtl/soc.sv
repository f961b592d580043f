// A RAM that a CPU shares with a DMA engine. The CPU itself is outside, on the bus port.
//
// The bus, here and between the engine and the RAM: a master raises `req` and holds it, with
// `we`, `addr` and `wdata`, until a cycle in which `gnt` is high. The answer comes in the next
// cycle, in which a new request may start. The CPU's port marks that cycle with `rvalid`.
module soc
  import soc_pkg::*;
(
  input  logic  clk_i,
  input  logic  rst_ni,

  input  logic  cpu_req_i,
  input  logic  cpu_we_i,
  input  word_t cpu_addr_i,
  input  word_t cpu_wdata_i,
  output logic  cpu_gnt_o,
  output logic  cpu_rvalid_o,
  output word_t cpu_rdata_o
);
  logic cpu_to_ram, cpu_to_ram_q, cpu_ram_gnt;
  word_t ram_rdata, regs_rdata;

  index_t dma_src, dma_dst, dma_index;
  count_t dma_len;
  word_t dma_wdata;
  logic dma_start, dma_busy, dma_req, dma_we, dma_gnt;

  // Whatever is not an aligned word of the RAM goes to the registers, which never stall.
  assign cpu_to_ram = cpu_addr_i[31:12] == RamBase[31:12] && cpu_addr_i[1:0] == 2'b00;
  assign cpu_gnt_o = cpu_to_ram ? cpu_ram_gnt : cpu_req_i;
  assign cpu_rdata_o = cpu_to_ram_q ? ram_rdata : regs_rdata;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      cpu_rvalid_o <= 1'b0;
      cpu_to_ram_q <= 1'b0;
    end else begin
      cpu_rvalid_o <= cpu_gnt_o;
      cpu_to_ram_q <= cpu_to_ram;
    end
  end

  dma_regs u_dma_regs (
    .clk_i,
    .rst_ni,
    .req_i  (cpu_req_i && !cpu_to_ram),
    .we_i   (cpu_we_i),
    .addr_i (cpu_addr_i),
    .wdata_i(cpu_wdata_i[10:0]),
    .rdata_o(regs_rdata),
    .src_o  (dma_src),
    .dst_o  (dma_dst),
    .len_o  (dma_len),
    .start_o(dma_start),
    .busy_i (dma_busy)
  );

  dma_engine u_dma_engine (
    .clk_i,
    .rst_ni,
    .src_i  (dma_src),
    .dst_i  (dma_dst),
    .len_i  (dma_len),
    .start_i(dma_start),
    .busy_o (dma_busy),
    .req_o  (dma_req),
    .we_o   (dma_we),
    .index_o(dma_index),
    .wdata_o(dma_wdata),
    .gnt_i  (dma_gnt),
    .rdata_i(ram_rdata)
  );

  arbiter u_arbiter (
    .clk_i,
    .rst_ni,
    .cpu_req_i(cpu_req_i && cpu_to_ram),
    .cpu_gnt_o(cpu_ram_gnt),
    .dma_req_i(dma_req),
    .dma_gnt_o(dma_gnt)
  );

  ram u_ram (
    .clk_i,
    .req_i  (dma_gnt || cpu_ram_gnt),
    .we_i   (dma_gnt ? dma_we : cpu_we_i),
    .index_i(dma_gnt ? dma_index : cpu_addr_i[11:2]),
    .wdata_i(dma_gnt ? dma_wdata : cpu_wdata_i),
    .rdata_o(ram_rdata)
  );
endmodule
