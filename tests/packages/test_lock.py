"""The lock's format, and the layers that are written from it."""

from typing import get_args

import pytest

from repro.archive import Entry, EntryKind, file_entry
from repro.config import Packages
from repro.errors import ImageError
from repro.packages import layers, lock
from repro.packages.lock import Layer, Lock, Package
from repro.packages.shipped import shipped_lock
from tests.support import FULL, ICARUS, ROOT

BC = Package("bc", "1:1.07~rc1+b2", "pool/main/b/bc/bc_1.07~rc1+b2_amd64.deb", "a" * 64)
TOOL = Package("tool", "5.020", "linux-64/tool-5.020-h1_0.conda", "b" * 64)
LOCK = Lock(
    platform="linux/amd64",
    identity="c" * 64,
    wanted=Packages(python=('pytest; python_version > "3"',)),
    layers=(Layer("debian", (BC,), checksums=b"\0\xff1"), Layer("conda", (TOOL,), tools=("tool",))),
)


@pytest.mark.parametrize(
    "saved", [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")]
)
def test_a_lock_is_read_as_it_was_written(saved):
    assert lock.read(saved(lock.write([LOCK])), "it") == {"linux/amd64": LOCK}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BC.file, "http://127.0.0.1/pool/main/bc.deb"),
        (BC.file, "//127.0.0.1/pool/main/bc.deb"),
        (BC.file, "pool/../../../bc.deb"),
        (BC.file, "pool/main/%2e%2e/bc.deb"),
        (BC.file, "pool/main/bc?x=.deb"),
        (TOOL.file, "../other-channel/linux-64/tool-5.020-h1_0.conda"),
        ('name = "bc"', 'name = "--index-url"'),
        ('name = "bc"', 'name = "bc; true"'),
        ('version = "5.020"', 'version = "5 $(true)"'),
        ('kind = "conda"', 'kind = "script"'),
        ('kind = "conda"', 'kind = "conda"\nrun = "true"'),
        ('kind = "debian"', 'kind = "python"'),
        ('sha256 = "aaaa', 'sha256 = "../a'),
        ("[[images]]", "<<<<<<< HEAD\n[[images]]"),
    ],
)
def test_a_lock_names_packages_and_never_a_host_or_a_command(old, new):
    text = lock.write([LOCK]).decode()
    assert old in text
    with pytest.raises(ImageError, match="it is not a valid lock"):
        lock.read(text.replace(old, new).encode(), "it")


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ImageError, match="upgrade repro"):
        lock.read(b"format = 2\nnew = 1", "it")


@pytest.mark.parametrize("platform", get_args(lock.Platform))
def test_the_default_image_is_locked_on_top_of_the_small_one(platform):
    small, full = shipped_lock(ICARUS, platform), shipped_lock(FULL, platform)
    assert full.layers[: full.base_layers] == small.layers
    assert {"z3", "python3-dev", "iverilog"} <= lock.names_in(full.layers, "debian")
    assert "verilator" in {each.name for layer in full.layers for each in layer.packages}
    assert not any("://" in file.read_text() for file in ROOT.glob("images/locks/*"))


def written(tmp_path, *entries):
    checksums = layers.write(tmp_path / "layer.tar", entries, Layer("debian"), 0)
    return (tmp_path / "layer.tar").read_bytes(), checksums


def test_a_layer_does_not_depend_on_times_or_on_which_folders_are_listed(tmp_path):
    listed = written(tmp_path, Entry("a", EntryKind.FOLDER), file_entry("a/b", b"1", mtime=5))
    assert listed == written(tmp_path, file_entry("a/b", b"1", mtime=7))
    assert listed != written(tmp_path, file_entry("a/b", b"1", mode=0o755))


def test_a_layer_that_differs_names_its_files(tmp_path):
    same, old = file_entry("same", b"1"), file_entry("etc/id", b"1")
    _, recorded = written(tmp_path, same, old, file_entry("gone", b""))
    layer = Layer("debian", checksums=b"".join(recorded.values()))
    layers.compare(layer, recorded)
    with pytest.raises(ImageError, match=r"differ or are new: /etc/id\n  It lacks 1 file\."):
        layers.compare(layer, written(tmp_path, same, file_entry("etc/id", b"2"))[1])


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x"])
def test_a_path_that_leaves_the_image_is_refused(tmp_path, path):
    with pytest.raises(ImageError, match="unsafe path"):
        written(tmp_path, file_entry(path, b""))
