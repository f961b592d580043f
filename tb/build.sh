#!/bin/sh
# Build the bench into build/<simulator>/sim, unless that was made from these very sources.
# Quiet on success. Exits 125 on failure, which `git bisect run` takes as "cannot be tested".
set -u

give_up() {
  printf '%s\n' "$@" >&2
  exit 125
}

simulator=${1:-icarus}
out=build/$simulator
waves=
case $#:$simulator in
  [01]:icarus) tool=iverilog ;;
  [01]:verilator)
    tool=verilator
    # Tracing slows Verilator's build, so only those who ask for waves pay for it.
    if [ "${DUMP:-0}" != 0 ]; then out=$out-waves waves=--trace; fi
    ;;
  *) give_up "usage: tb/build.sh [icarus|verilator]" ;;
esac
compiler=$(command -v $tool) || give_up "error: $tool is not on PATH"

case $0 in
  */*) CDPATH='' cd -P -- "${0%/*}/.." ;;
  *) cd .. ;;
esac || exit 125

# Contents, not times: a checkout or a copy can change a file and leave it looking old.
sums=$(cksum "$compiler" tb/build.sh rtl/*.sv tb/*.sv tb/*.svh) || exit 125
# shellcheck disable=SC2086 # Splitting joins the lines into one, which `read` can fetch.
set -- $sums
built_from=$out/sources.cksum
if [ -x "$out/sim" ] && [ -f "$built_from" ] && read -r built <"$built_from" && [ "$built" = "$*" ]; then
  exit 0
fi

# Build aside and rename, so that runs started together never see half a simulator.
mkdir -p "$out" && work=$(mktemp -d "$out/work.XXXXXX") || exit 125
trap 'rm -rf "$work"' EXIT
trap 'exit 125' HUP INT TERM

compile() {
  set -- rtl/soc_pkg.sv -y rtl -Itb tb/*.sv
  case $simulator in
    icarus) iverilog -g2012 -Y .sv -s tb -o "$work/sim" "$@" ;;
    verilator) verilator --binary -j 0 $waves --timescale 1ns/1ns --top tb --Mdir "$work" -o sim "$@" ;;
  esac
}

messages=$(compile 2>&1) || give_up "$messages" "error: the bench did not build under $simulator"
rm -f "$built_from" && mv "$work/sim" "$out/sim" && echo "$*" >"$built_from" || exit 125
