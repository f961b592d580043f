"""The Debian base of our images: from the engine, else pulled, else bootstrapped."""

import os
import shutil
import subprocess

from repro import machine
from repro.engine import images, registry
from repro.engine.connection import Engine
from repro.errors import ImageError, UsageError
from repro.observer import Observer

OFFICIAL = "docker.io/library/debian:13-slim"
BOOTSTRAPPED = "localhost/repro-debian:13"
_ALSO_DEBIAN_13 = [f"docker.io/library/debian:{tag}" for tag in ("trixie-slim", "13", "trixie")]


def base_image(engine: Engine, observer: Observer) -> str:
    way = os.environ.get("REPRO_BASE", "")
    if way not in ("", "bootstrap"):
        raise UsageError(f"REPRO_BASE is {way!r}", "Leave it unset, or set it to `bootstrap`.")
    for name in (OFFICIAL, *_ALSO_DEBIAN_13, BOOTSTRAPPED):
        if images.inspect(engine, name):
            return name
    if way != "bootstrap":
        try:
            registry.pull(engine, OFFICIAL, observer=observer)
        except ImageError as error:
            observer.note(str(error))
        else:
            return OFFICIAL
    _bootstrap(engine, observer)
    return BOOTSTRAPPED


def _bootstrap(engine: Engine, observer: Observer) -> None:
    if not shutil.which("mmdebstrap"):
        raise ImageError(
            "there is no Debian base image, and no mmdebstrap to make one",
            "On Debian or Ubuntu:  apt-get install mmdebstrap debian-archive-keyring",
            f"Or load {OFFICIAL} into the engine.",
        )
    with machine.scratch_folder() as scratch, observer.step("Bootstrapping Debian 13"):
        tar = scratch / "base.tar"
        options = [
            f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")
        ]
        # It copies these two from the host, and images get handed to others.
        options.append('--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"')
        done = subprocess.run(
            ["mmdebstrap", "--variant=apt", *options, "trixie", tar],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise ImageError("mmdebstrap failed:", *done.stderr.splitlines()[-8:])
        with engine.trying_to("import the Debian base"):
            engine.api.import_image(str(tar), BOOTSTRAPPED)
