"""Images from locks, on real engines, with the packages of this machine's mirrors."""

import base64
import os
import re
import shutil
import tomllib

import pytest
from msgspec.structs import replace

from repro.observer import Observer
from repro.packages import built_in, notes
from repro.packages.building import Builder
from repro.packages.shipped import shipped_lock
from repro.records import locks
from tests.support import FULL, ICARUS


@pytest.fixture
def locked(project, engine):
    """A project on the small image, with no saved image beside its records."""
    before = {name for image in engine.list_images() for name in image.names}

    def with_packages(lines):
        project.write("repro.toml", f'image = "{ICARUS}"\n[limits]\nimage = 0\n[packages]\n{lines}')
        return project

    yield with_packages
    for record in project.records():
        if (name := project.show(record)["image"]["name"]) not in before:
            engine.remove_image(name)


@pytest.mark.parametrize("name", [ICARUS, FULL])
def test_a_built_in_image_is_the_one_that_its_lock_was_written_for(engine, name):
    """If not, a step has changed what it writes, and no old record could rebuild its image."""
    image = engine.inspect_image(name)
    shipped = shipped_lock(name, image.platform)
    assert notes.is_locked(image)
    if tuple(layer.content for layer in notes.layers_of(engine, image)) != shipped.layers:
        pytest.skip("a locked package is gone: run `make locks`")
    assert image.identity == shipped.identity


@pytest.mark.xdist_group("private engines")
def test_a_pack_without_its_image_is_exact_on_an_empty_engine(locked, podman, tmp_path):
    project = locked('debian = ["bc"]\nconda = ["iverilog=13"]')
    record = project.record_shell("echo FAIL $(echo 6*7 | bc) $(vvp -V 2>&1 | head -1)")
    assert re.match(r"FAIL 42 Icarus .* 13\.0", project.show(record)["signature"])
    assert "://" not in (project / "repro.lock").read_text()
    assert "rebuilds it" in project.repro("pack", record, "--no-image", "-o", "bug.zip").out
    assert (project / "bug.zip").stat().st_size < 50_000

    podman.empty()
    elsewhere = {"REPRO_HOME": str(tmp_path / "home"), "TZ": "Asia/Tokyo", "USER": "another"}
    other = project.beside("other", **elsewhere, **podman.env)
    umask = os.umask(0o077)
    try:
        assert "Rebuilding" in other.assert_reproduces(project / "bug.zip").err
    finally:
        os.umask(umask)
    assert "Rebuilding" not in other.assert_reproduces(project / "bug.zip").err


def test_a_lock_holds_until_the_packages_change(locked, mirror, engine):
    def version():
        record = project.record_shell("echo FAIL $(sim)", CONDA_CHANNEL_ALIAS=mirror.url)
        engine.remove_image(project.show(record)["image"]["name"])
        return project.show(record)["signature"]

    def release(name, number):
        mirror.put_conda(name, number, {f"bin/{name}": b"#!/bin/sh\necho " + number.encode()})
        shutil.rmtree(f"{os.environ['REPRO_HOME']}/conda-index", ignore_errors=True)

    project = locked('conda = ["sim"]')
    release("sim", "1")
    assert version() == "FAIL 1"
    release("sim", "2")
    release("viewer", "1")
    assert version() == "FAIL 1"
    locked('conda = ["sim", "viewer"]')
    assert version() == "FAIL 1"
    assert "viewer-1-0" in (project / "repro.lock").read_text()
    project.repro("image", "build", "--relock", CONDA_CHANNEL_ALIAS=mirror.url)
    assert version() == "FAIL 2"

    project.edit("repro.lock", "format = 1", "<<<<<<< ours")
    project.assert_refused("image", "build", saying="repro image build --relock")


def test_a_rebuild_that_differs_names_the_file_and_gives_no_verdict(
    locked, mirror, engine, tmp_path
):
    mirror.put_conda("sim", "1", {"bin/sim": os.urandom(8).hex().encode()})
    project = locked('conda = ["sim"]')
    project.env |= {"CONDA_CHANNEL_ALIAS": mirror.url}
    image = project.repro("image", "build", "--json").json

    # As if the last file had come out differently on the machine that recorded it.
    file = locks.on_this_machine(image["identity"])
    text = file.read_text()
    checksums = tomllib.loads(text)["images"][0]["layers"][-1]["checksums"]
    other = base64.b64encode(base64.b64decode(checksums)[:-3] + b"abc").decode()
    file.write_text(text.replace(checksums, other))
    record = project.record_shell("echo FAIL")
    for name in next(each for each in engine.list_images() if each.id == image["digest"]).names:
        engine.remove_image(name)

    done = project.assert_refused("replay", record, saying="are new: /opt/conda-forge/bin/sim\n")
    assert not re.search("REPRODUCED|DIFFERENT", done.out + done.err)


def test_set_up_goes_on_with_the_current_package_when_a_locked_one_is_gone(engine, monkeypatch):
    shipped = shipped_lock(ICARUS, engine.platform())
    system, tools = shipped.layers
    *kept, last = tools.packages
    gone = replace(last, version="0.1", file="pool/main/m/make/make_0.1_all.deb", sha256="0" * 64)
    old = replace(shipped, layers=(system, replace(tools, packages=(*kept, gone))))
    monkeypatch.setattr(built_in, "shipped_lock", lambda *_: old)
    said = []
    observer = type("Noting", (Observer,), {"note": staticmethod(said.append)})()
    image = built_in.build(Builder(engine, engine.platform(), observer), ICARUS)
    assert f"No mirror has {gone} any more" in said[0]
    assert last.name in {each.name for each in notes.layers_of(engine, image)[-1].packages}


def test_replay_tries_another_version_of_a_tool(project):
    record = project.record_shell("iverilog -V | grep -q 'version 12' && echo FAIL || echo PASS")
    done = project.repro("replay", record, "--with", "icarus=13", status=1)
    assert re.search(r"(?s)icarus 12\.0.*icarus 13\.0", done.out)
    assert "The replay passed." in done.out
    worded = project.record_shell("echo FAIL got $(iverilog -V 2>&1 | grep -o '[0-9]*' | head -1)")
    done = project.repro("replay", worded, "--with", "icarus=13", status=1)
    assert "The same check fails in that image too" in done.out
    project.assert_refused("replay", record, "--with", "icarus=9", saying="It has 13_0, 12.0")
    project.assert_refused("replay", record, "--with", "icarus", saying="names no version")


def test_the_default_verilator_solves_constraints_and_is_where_makefiles_look(project):
    project.write(
        "t.sv",
        "class item; rand bit [7:0] a; constraint c { a == 201; } endclass\n"
        "module t; initial begin automatic item i = new;\n"
        '  void\'(i.randomize()); $display("a=%0d", i.a); $finish; end endmodule',
    )
    script = """
        root=$(verilator -V | grep VERILATOR_ROOT | head -1 | sed 's/.*= *//')
        cmp "$root/include/verilated.h" /usr/share/verilator/include/verilated.h &&
        verilator --binary t.sv >/dev/null && obj_dir/Vt
    """
    assert "a=201\n" in project.run_shell(script, "--image", FULL).out


def test_packages_go_on_a_projects_own_image_without_a_lock(locked, mirror):
    mirror.put_conda("sim", "1", {"bin/sim": b"#!/bin/sh\necho 6*7"})
    project = locked('debian = ["bc"]\nconda = ["sim"]')
    project.edit("repro.toml", f'image = "{ICARUS}"', 'dockerfile = "Dockerfile"')
    project.write("Dockerfile", f"FROM {ICARUS}\nENV OWN=1\n")
    record = project.record_shell("echo FAIL $OWN $(sim | bc)", CONDA_CHANNEL_ALIAS=mirror.url)
    assert project.show(record)["signature"] == "FAIL 1 42"
    assert not (project / "repro.lock").exists()
    said = project.repro("pack", record, "--no-image", "-o", "bug.zip").out
    assert "only this machine has it" in said
