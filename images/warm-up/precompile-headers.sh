#!/bin/sh
# Precompile Verilator's headers for a --binary, and for a bench in C++ or cocotb.
set -eu
cd "$(dirname "$0")"
header=/usr/local/include/verilator-runtime.h

printf '#include "verilated.h"\n#if VM_TIMING\n#include "verilated_timing.h"\n#endif\n' >$header
sha256sum /usr/share/verilator/include/*.h >$header.sha256
mkdir $header.gch

precompile() {
  name=$1
  shift
  verilator --cc --exe -Wno-fatal top.sv "$@"
  # shellcheck disable=SC2016 # they are make's variables
  compile='$(CXX) $(OPT_FAST) $(CXXFLAGS) $(CPPFLAGS) -MF /dev/null -x c++-header'
  make -s -C obj_dir -f Vtop.mk --eval "header: ; $compile $header -o $header.gch/$name" header
  rm -r obj_dir
}

precompile binary --main --timing
precompile plain main.cpp
install with-precompiled-header.sh /usr/local/bin/with-precompiled-header
