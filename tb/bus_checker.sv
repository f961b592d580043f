// Holds one port to the handshake that rtl/soc.sv describes.
//
// A broken handshake may corrupt a word that nobody reads for thousands of cycles. This names the
// cycle in which it broke.
module bus_checker
  import soc_pkg::*;
#(
  parameter Port = "bus"
) (
  input logic  clk_i,
  input logic  rst_ni,
  input logic  req_i,
  input logic  we_i,
  input word_t addr_i,
  input word_t wdata_i,
  input logic  gnt_i
);
  logic waiting_q = 1'b0;
  logic [64:0] request, request_q;

  assign request = {we_i, addr_i, wdata_i};

  always @(posedge clk_i) begin
    if (rst_ni) begin
      if (^{req_i, gnt_i} === 1'bx) broken("has an unknown request or grant");
      else if (gnt_i && !req_i) broken("got a grant without a request");
      else if (waiting_q && !req_i) broken("dropped its request before the grant");
      else if (waiting_q && request !== request_q) broken("changed its request before the grant");
      else if (waiting_q && !gnt_i) broken("waited more than a cycle for its grant");
      waiting_q <= req_i && !gnt_i;
      request_q <= request;
    end
  end

  task broken(input string rule);
    tb.fail($sformatf("PROTOCOL: %0s port %s", Port, rule));
  endtask
endmodule
