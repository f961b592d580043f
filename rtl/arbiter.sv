// Shares the RAM's one port between the CPU and the DMA engine.
//
// A fixed priority would let a busy CPU stall a copy for ever. So the loser of one clash wins
// the next, and no request waits for more than a cycle.
module arbiter (
  input  logic clk_i,
  input  logic rst_ni,
  input  logic cpu_req_i,
  output logic cpu_gnt_o,
  input  logic dma_req_i,
  output logic dma_gnt_o
);
  logic dma_turn_q;

  assign dma_gnt_o = dma_req_i && (dma_turn_q || !cpu_req_i);
  assign cpu_gnt_o = cpu_req_i && !dma_gnt_o;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) dma_turn_q <= 1'b0;
    else if (cpu_req_i && dma_req_i) dma_turn_q <= !dma_turn_q;
  end
endmodule
