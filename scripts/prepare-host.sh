#!/bin/sh
# The steps of `make setup` that may have to install something on this machine.
set -eu
cd "$(dirname "$0")/.."

say() { echo "==> $*"; }
has() { command -v "$1" >/dev/null; }

give_up() {
  printf '%s\n' "$@" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

# Fails where there is no apt, or no way to be root.
install() {
  has apt-get || return 1
  say "Installing $*"
  as_root apt-get update -qq || true # one broken source of many need not matter
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

venv() {
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    give_up "repro needs Python 3.11 or later. Name one:  make PYTHON=python3.12 ..."
  "$1" -c 'import ensurepip' 2>/dev/null || install python3-venv
  [ -x .venv/bin/pip ] || "$1" -m venv .venv
  has git || install git || give_up "Install git."
}

engine() {
  if has docker || has podman || [ -n "${REPRO_ENGINE:-}${DOCKER_HOST:-}" ] ||
    [ -S /var/run/docker.sock ] || repro doctor 2>/dev/null | grep -q '^ok *engine'; then
    return
  fi
  say "This machine has no container engine"
  install podman runc uidmap fuse-overlayfs slirp4netns ||
    give_up "Install Podman (https://podman.io) or Docker, and run this again."
}

images() {
  say "Building the images, unless they are there (a few minutes the first time)"
  # Once a locked package of the base system is gone, choosing its successor takes a Debian with apt.
  if ! repro image build icarus; then
    ! has mmdebstrap && install mmdebstrap debian-archive-keyring && repro image build icarus ||
      exit 1
  fi
  repro image build full
}

# What is missing afterwards, the tests name as they leave it out.
test_tools() {
  has podman || install podman runc || true
  has chromium || install chromium || true
  has mmdebstrap || install mmdebstrap debian-archive-keyring || true
  has ip || install iproute2 || true
  for tool in actionlint apptainer; do
    if ! has $tool && has micromamba; then
      say "Installing $tool into .venv"
      micromamba create --quiet --yes --prefix "$PWD/.venv/$tool" -c conda-forge $tool || true
      ln -sf ../$tool/bin/$tool .venv/bin/
    fi
  done
  # Only unpacked: installed, it would start a server on every address of this machine.
  if ! has docker-registry && has apt-get; then
    say "Unpacking Debian's docker-registry into .venv"
    mkdir -p .venv/registry
    (
      cd .venv/registry
      apt-get download -qq docker-registry 2>/dev/null ||
        { as_root apt-get update -qq; apt-get download -qq docker-registry; }
      dpkg-deb --extract docker-registry*.deb .
      ln -sf ../registry/usr/bin/docker-registry ../bin/
    ) || true
  fi
}

bench_tools() {
  for tool in iverilog verilator ccache g++ cvise; do
    has $tool || install $tool || give_up "The benchmarks need $tool on this machine."
  done
  test_tools
}

step=$(echo "$1" | tr - _)
shift
"$step" "$@"
