"""Lending the host's certificates to a build, which needs them behind a TLS proxy.

They go into a tiny image that each RUN step mounts, so they are in no layer of what is built.
"""

import os
import re
from itertools import starmap
from pathlib import Path

from repro import machine
from repro.archive import file_entry, tar_chunks
from repro.engine import stacking
from repro.engine.protocol import Engine

_REPOSITORY = "localhost/repro-certificates"
_LABEL = "repro.certificates"
_FOLDER = "/dev/repro-certificates"  # in a tmpfs, so that not even the mount point is left
_BUNDLE = f"{_FOLDER}/bundle.pem"
_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",
    "CONDA_SSL_VERIFY", "CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS",
)  # fmt: skip
# For the programs that have no such variable, but one that names a file of settings.
_SETTINGS = {
    "APT_CONFIG": f'Acquire::https::CAInfo "{_BUNDLE}";\n',
    "SYSTEM_WGETRC": f"ca_certificate = {_BUNDLE}\n",
}
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")

VARIABLES = (
    *(f"{name}={_BUNDLE}" for name in _BUNDLE_VARIABLES),
    *(f"{name}={_FOLDER}/{name}" for name in _SETTINGS),
)


def host_certificates() -> bytes:
    """The certificates that this host trusts, and no key that stands beside one."""
    import ssl  # slow to import, and only a build needs them

    import certifi

    chosen = (os.environ.get(name, "") for name in _BUNDLE_VARIABLES)
    names = {*chosen, ssl.get_default_verify_paths().cafile or "", certifi.where()}
    bundles = (file.read_bytes().replace(b"\r", b"") for file in map(Path, names) if file.is_file())
    found = {each for bundle in bundles for each in _CERTIFICATE.findall(bundle)}
    return b"\n".join(sorted(found)) + b"\n"


def mount_flag(engine: Engine) -> str:
    """The flag of RUN that provides the files which `VARIABLES` name."""
    files = {name: text.encode() for name, text in _SETTINGS.items()}
    files[Path(_BUNDLE).name] = host_certificates()
    name = f"{_REPOSITORY}:{machine.key_of(files)[:16]}"
    if not engine.inspect_image(name):
        with machine.scratch_folder() as scratch:
            layer = scratch / "layer.tar"
            layer.write_bytes(b"".join(tar_chunks(starmap(file_entry, files.items()))))
            stacking.stack(engine, engine.platform(), layer, name, _label)
    return f"--mount=type=bind,from={name},target={_FOLDER}"


def remove_certificates(engine: Engine) -> int:
    """Remove the images that hold them, and count those."""
    return sum(engine.remove_image(image.id) for image in engine.list_images(_LABEL))


def _label(image: stacking.Configuration) -> None:
    image["config"]["Labels"] = {_LABEL: "1"}
