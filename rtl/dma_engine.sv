// Copies words from one place in the RAM to another, so that the CPU need not.
//
// It moves one word at a time, upwards, and wraps at the end of the RAM. That gives every run one
// defined result, even when source and destination overlap. It ignores a start while it is busy.
module dma_engine
  import soc_pkg::*;
(
  input  logic   clk_i,
  input  logic   rst_ni,

  input  index_t src_i,
  input  index_t dst_i,
  input  count_t len_i,
  input  logic   start_i,
  output logic   busy_o,

  output logic   req_o,
  output logic   we_o,
  output index_t index_o,
  output word_t  wdata_o,
  input  logic   gnt_i,
  input  word_t  rdata_i
);
  localparam logic [1:0] Idle = 2'd0, Read = 2'd1, Capture = 2'd2, Write = 2'd3;

  logic [1:0] state_d, state_q;
  index_t src_d, src_q;
  index_t dst_d, dst_q;
  count_t left_d, left_q;
  word_t data_d, data_q;
  logic last_word;

  assign busy_o = state_q != Idle;
  assign last_word = left_q == 1;
  assign we_o = state_q == Write;
  assign index_o = we_o ? dst_q : src_q;
  assign wdata_o = data_q;

  always_comb begin
    state_d = state_q;
    src_d = src_q;
    dst_d = dst_q;
    left_d = left_q;
    data_d = data_q;
    req_o = 1'b0;

    case (state_q)
      Idle: begin
        src_d = src_i;
        dst_d = dst_i;
        left_d = len_i;
        if (start_i && len_i != 0) state_d = Read;
      end
      Read: begin
        req_o = 1'b1;
        if (gnt_i) state_d = Capture;
      end
      Capture: begin  // The CPU may read the RAM, and so change rdata_i, before our write wins.
        data_d = rdata_i;
        state_d = Write;
      end
      Write: begin
        req_o = 1'b1;
        if (gnt_i) begin
          state_d = last_word ? Idle : Read;
          left_d = left_q - 1'b1;
          src_d = src_q + 1'b1;
          dst_d = dst_q + 1'b1;
        end
      end
      default: state_d = Idle;
    endcase
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= Idle;
      src_q <= '0;
      dst_q <= '0;
      left_q <= '0;
      data_q <= '0;
    end else begin
      state_q <= state_d;
      src_q <= src_d;
      dst_q <= dst_d;
      left_q <= left_d;
      data_q <= data_d;
    end
  end
endmodule
