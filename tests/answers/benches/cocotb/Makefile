SIM = icarus
VERILOG_SOURCES = top.v
TOPLEVEL = top
MODULE = bench
include $(shell cocotb-config --makefiles)/Makefile.sim
