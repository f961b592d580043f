"""Small images, made by hand."""

import hashlib
import io
import json
import tarfile

FOLDER, LINK, HARD_LINK, DEVICE = tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.BLKTYPE


def layer(*members, mode=0o755):
    """Each member is a path, and then a file's text or another kind and its target."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for path, what, *target in members:
            info, text = tarfile.TarInfo(path), what.encode() if isinstance(what, str) else b""
            info.type = tarfile.REGTYPE if isinstance(what, str) else what
            info.mode, info.size, info.linkname = mode, len(text), "".join(target)
            tar.addfile(info, io.BytesIO(text))
    return data.getvalue()


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def configuration_of(layers, architecture="amd64"):
    rootfs = {"type": "layers", "diff_ids": list(map(digest_of, layers))}
    return json.dumps({"os": "linux", "architecture": architecture, "rootfs": rootfs}).encode()
