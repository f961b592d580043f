"""Unpacking a stranger's image, in the store of the engines with no daemon."""

import gzip
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from repro.engine.daemonless.files import root_at
from repro.engine.daemonless.names import full_name
from repro.engine.daemonless.store import ImageStore
from repro.errors import ImageError
from tests.engine.layers import DEVICE, FOLDER, HARD_LINK, LINK, configuration_of, layer


@pytest.fixture
def store(tmp_path):
    return ImageStore(tmp_path / "store")


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("mine")
    yield tmp_path / "outside"
    assert [
        (f.name, f.read_text(), f.stat().st_nlink) for f in (tmp_path / "outside").iterdir()
    ] == [("file", "mine", 1)]
    assert sorted(os.listdir(tmp_path)) == ["outside", "store"]  # noqa: PTH208


def unpacked(store, *layers):
    image = store.add(configuration_of(layers), [[each] for each in layers], "image")
    with store.unpacked(image) as root:
        return root


def files_in(root):
    files = (file for file in root.rglob("*") if file.is_file() and not file.is_symlink())
    return {str(file.relative_to(root)): file.read_text() for file in files}


def test_later_layers_replace_and_hide_what_is_below(store):
    root = unpacked(
        store,
        layer(
            ("a/old", "1"), ("b/old", "2"), ("c/old", "3"), ("d", "4"), ("lib", LINK, "/usr/lib")
        ),
        layer(("a/+new", "5"), ("a/.wh..wh..opq", ""), (".wh.b", ""), ("c", "6"), ("d", FOLDER)),
        layer(("usr/lib", FOLDER), ("lib/x", "7"), ("y", HARD_LINK, "lib/x")),
    )
    assert files_in(root) == {"a/+new": "5", "c": "6", "usr/lib/x": "7", "y": "7"}


@pytest.mark.parametrize("way_out", ["{outside}", "../../../outside", "../../../../../..{outside}"])
def test_no_path_or_link_leads_out(store, outside, way_out):
    way_out = way_out.format(outside=outside)
    root = unpacked(
        store,
        layer((f"{way_out}/file", "1"), ("dir", LINK, way_out), ("to", LINK, f"{way_out}/file")),
        layer(("dir/file", "2"), ("dir/new", "3"), ("twin", HARD_LINK, "dir/file"), ("to", "4")),
        layer(("dir/.wh.file", ""), ("dir/.wh...", ""), (".wh..", ""), ("..", FOLDER)),
    )
    assert sorted(files_in(root).values()) == ["2", "3", "4"]


def test_a_hard_link_to_a_file_of_the_host_is_refused(store, outside):
    with pytest.raises(FileNotFoundError):
        unpacked(store, layer(("dir", LINK, str(outside)), ("mine", HARD_LINK, "dir/file")))


def test_links_are_read_as_in_the_container(store, outside):
    root = unpacked(store, layer(("dir", LINK, str(outside)), ("loop", LINK, "loop")))
    with root_at(root) as opened:
        assert opened.resolve("/dir/file") == "/dir/file"
        with pytest.raises(FileNotFoundError):
            list(opened.read("/dir/file"))
        with pytest.raises(OSError, match="Too many levels"):
            list(opened.read("/loop/file"))


def test_no_device_and_no_set_id_bit_is_made(store):
    root = unpacked(store, layer(("disk", DEVICE), ("su", "1"), ("dir", FOLDER), mode=0o6755))
    modes = {file.name: stat.S_IMODE(file.lstat().st_mode) for file in root.iterdir()}
    assert modes == {"su": 0o755, "dir": 0o755}


@pytest.mark.parametrize("packed", [gzip.compress, zstandard.compress, bytes])
def test_an_image_keeps_its_identity_through_save_and_load(store, tmp_path, packed):
    layers = [layer(("a", "1")), layer(), layer(("a", "1"))]
    image = store.add(configuration_of(layers), [[packed(each)] for each in layers])
    other = ImageStore(tmp_path / "other")
    other.load(store.save(image))
    assert other.describe(image) == store.describe(image)
    assert other.describe(image).size == sum(map(len, layers))


def test_a_layer_with_another_hash_is_refused(store):
    with pytest.raises(ImageError, match="no layer with the hash"):
        store.add(configuration_of([layer(("a", "1"))]), [[layer(("a", "2"))]], "image")
    assert (store.find("image"), list(store.folder.glob("*/*"))) == (None, [])


def test_a_layer_that_was_changed_in_the_store_is_not_unpacked(store):
    image = store.add(configuration_of([layer(("a", "1"))]), [[layer(("a", "1"))]])
    (file,) = (each for each in (store.folder / "layers").iterdir() if not each.suffix)
    file.write_bytes(zstandard.compress(layer(("a", "2"))))
    with pytest.raises(ImageError, match="is damaged"), store.unpacked(image):
        pass
    assert not list((store.folder / "roots").iterdir())


def test_many_may_fill_one_store_at_once(store):
    tar = layer(*((f"dir/{number}", "x") for number in range(200)))
    with ThreadPoolExecutor(8) as threads:
        seen = threads.map(lambda _: files_in(unpacked(ImageStore(store.folder), tar)), range(8))
        assert list(map(len, seen)) == [200] * 8
    assert not list(store.folder.rglob(".partial-*"))


def test_an_image_in_use_is_not_removed_and_a_shared_layer_stays(store):
    shared, own = layer(("a", "1")), layer(("b", "2"))
    kept = store.add(configuration_of([shared]), [[shared]])
    removed = store.add(configuration_of([shared, own]), [[own]])
    with store.unpacked(removed):
        assert not store.remove(removed)
    assert store.remove(removed)
    assert (store.find(kept), store.missing_layers(configuration_of([own]))) == (kept, [True])


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("debian", "docker.io/library/debian:latest"),
        ("team/sim:1", "docker.io/team/sim:1"),
        ("localhost/repro-full", "localhost/repro-full:latest"),
        ("host:5000/sim:1@sha256:ab", "host:5000/sim@sha256:ab"),
    ],
)
def test_a_name_is_completed_as_docker_does(reference, name):
    assert full_name(reference) == name
