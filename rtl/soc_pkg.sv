// The address map, and the types that the blocks share.
package soc_pkg;
  localparam int RamWords = 1024;

  localparam logic [31:0] DmaSrcAddr = 32'h0000;
  localparam logic [31:0] DmaDstAddr = 32'h0004;
  localparam logic [31:0] DmaLenAddr = 32'h0008;
  localparam logic [31:0] DmaRunAddr = 32'h000c;
  localparam logic [31:0] RamBase = 32'h1000;

  typedef logic [31:0] word_t;
  typedef logic [9:0] index_t;  // Names a word of the RAM.
  typedef logic [10:0] count_t;  // One bit wider, so that it can count the whole RAM.
endpackage
