#!/bin/sh
# Run one test and print its verdict. Exits 0 on PASS, 1 on FAIL, 125 if the test could not run.
# DUMP=1 writes waves. XRAND=1 gives Verilator random initial values. See tb/README.md.
set -u

usage() {
  echo "usage: tb/run.sh <test> <seed> [icarus|verilator] [+plusarg...]" >&2
  echo "  The seed is a decimal number from 0 to 4294967295." >&2
  exit 125
}

[ $# -ge 2 ] || usage
test=$1 seed=$2 simulator=icarus
shift 2
case $test in '' | *[!A-Za-z0-9_]*) usage ;; esac
case $seed in '' | *[!0-9]* | 0?* | ???????????*) usage ;; esac
[ "$seed" -le 4294967295 ] || usage
case ${1:-} in icarus | verilator) simulator=$1 && shift ;; esac
for plusarg; do
  case $plusarg in +*) ;; *) usage ;; esac
done

# No `cd`: a path in a plusarg is relative to the caller's folder.
case $0 in
  */*) root=${0%/*}/.. ;;
  *) root=.. ;;
esac
"$root/tb/build.sh" "$simulator" || exit 125

out=$root/build/$simulator
set -- "+test=$test" "+seed=$seed" "$@"
if [ "${DUMP:-0}" != 0 ]; then
  mkdir -p "$root/waves" || exit 125
  set -- "$@" "+waves=$root/waves/$test-$seed.vcd"
  [ "$simulator" = icarus ] || out=$out-waves
fi
if [ "$simulator" = icarus ]; then
  set -- vvp -n "$out/sim" "$@"
elif [ "${XRAND:-0}" != 0 ]; then
  # Verilator takes seeds from 1 to 2^31 - 1, and close ones give much the same values.
  set -- "$out/sim" "$@" +verilator+rand+reset+2 "+verilator+seed+$((seed * 1103515245 % 2147483647 + 1))"
else
  set -- "$out/sim" "$@"
fi

log=$("$@" 2>&1 </dev/null)
status=$?

verdict=
while IFS= read -r line; do
  case $line in
    'PASS '* | 'FAIL '* | 'error: '*) verdict=$line ;;
    '' | '- '* | 'VCD info: '*) ;;  # The simulators' own small talk.
    *) printf '%s\n' "$line" >&2 ;; # Warnings, and any $display added while debugging.
  esac
done <<EOF
$log
EOF

case $status:$verdict in
  0:PASS*) printf '%s\n' "$verdict" && exit 0 ;;
  *:FAIL*) printf '%s\n' "$verdict" ;;
  *:error*) printf '%s\n' "$verdict" >&2 && exit 125 ;;
  *) echo "FAIL test=$test seed=$seed: SIMULATOR: ended with status $status and no clean verdict" ;;
esac
exit 1
