#!/bin/sh
# Compile Verilator's runtime under the usual flags, so that a run compiles only its own design.
set -eu
cd "$(dirname "$0")"

build() {
  echo "Caching Verilator's runtime for: $*"
  verilator --build -j 0 -Wno-fatal top.sv "$@" >/dev/null
  rm -r obj_dir
}

for waves in "" --trace --trace-fst; do
  build --binary $waves
  build --cc --exe main.cpp $waves
done
build --cc --exe main.cpp --vpi # as cocotb builds
