#!/bin/sh
# Three failures, each of which needs another part of its record to come back.
# It works in a scratch repository, and exits non-zero if any result is not the expected one.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
PATH=$project/.venv/bin:$PATH
scratch=$project/build/demo
unset DUMP XRAND

say() { printf '\n== %s\n' "$*"; }

# expect STATUS COMMAND...
expect() {
  wanted=$1 status=0
  shift
  echo "\$ $*"
  "$@" || status=$?
  [ "$status" = "$wanted" ] || { echo "demo: expected status $wanted, got $status" >&2 && exit 1; }
}

commit() {
  git add --all
  git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false commit -qm "$1"
}

edit() { sed "$2" "$1" >"$1.new" && mv "$1.new" "$1"; }

say "A repository with a short history, in build/demo"
rm -rf "$scratch" && mkdir -p "$scratch" && cd "$scratch"
git -c init.defaultBranch=main init -q
cp -R "$project/rtl" "$project/tb" "$project/.gitignore" .
commit "Add the design and its bench" && git tag good
git apply tb/bugs/long-run.patch && commit "Narrow the DMA's word counter"
git apply tb/bugs/no-reset.patch && commit "Save a reset" && git tag subtle
git apply tb/bugs/lost-carry.patch && commit "Split the DMA's address adder"
git --no-pager log --oneline

say "1. A failure that needs its commit"
expect 1 repro record -- tb/run.sh random 3
git checkout -q subtle

say "2. One that needs an uncommitted edit of the bench: long DMA runs, more often"
edit tb/tests.svh 's/urange(0, 399)/urange(0, 9)/'
expect 1 repro record -- tb/run.sh random 1
git checkout -q .

say "3. One that needs a variable: random initial values under Verilator"
expect 1 env XRAND=1 repro record -- tb/run.sh smoke 1 verilator

say "The checkout moves on, and all three pass"
expect 0 repro record -- tb/run.sh random 3
expect 0 repro record -- tb/run.sh random 1
expect 0 repro record -- tb/run.sh smoke 1 verilator

say "The records still fail as they did"
expect 0 repro replay failures/random-3-*
expect 0 repro replay failures/random-1-*
expect 0 repro replay failures/smoke-1-*
