"""The built-in images: what they have, and building them."""

from collections.abc import Collection

from msgspec.structs import replace

from repro import wording
from repro.config import Packages
from repro.engine.building import BUILT_IN_IMAGES, debian_base
from repro.engine.protocol import LocalImage
from repro.errors import ImageError
from repro.packages import conda, debian, solving
from repro.packages.building import Builder
from repro.packages.downloads import GoneError
from repro.packages.lock import Lock, Package
from repro.packages.shipped import shipped_lock

ICARUS, FULL = BUILT_IN_IMAGES

_WANTED = {
    ICARUS: Packages(debian=("iverilog", "make")),
    FULL: Packages(
        debian=(
            *("ccache", "g++", "ghdl", "git", "perl"),
            *("liblz4-dev", "zlib1g-dev"),  # for Verilator's FST files
            "z3",  # for its randomize()
            *("libpython3.13", "python3-dev", "python3-venv"),  # cocotb has no wheel for arm64
        ),
        python=("cocotb==1.9.2", "pytest"),  # benches for cocotb 1 do not all run under 2
        conda=("verilator",),
    ),
}


def build(builder: Builder, name: str) -> LocalImage:
    """From its lock. Where a locked package is gone, the current one takes its place."""
    shipped = shipped_lock(name, builder.platform)
    if shipped is None:
        raise ImageError(
            f"{name} can be built for x86-64 and aarch64, and this engine is {builder.platform}",
            "Name an image of your own with `image` or `dockerfile` in repro.toml.",
        )
    try:
        image = builder.build(shipped)
    except GoneError as error:
        builder.observer.note(
            f"No mirror has {wording.some_of(map(str, error.packages))} any more.\n"
            f"  {name} gets the current packages, and so is not the image that other machines have."
        )
        return solve(builder, name, shipped, error.packages)[1]
    if image.identity != shipped.identity:
        builder.observer.note(f"{name} came out differently here than on other machines.")
    return image


def solve(
    builder: Builder, name: str, earlier: Lock | None = None, gone: Collection[Package] = ()
) -> tuple[Lock, LocalImage]:
    """Choose its packages anew, except for the layers of an earlier lock that lack none."""
    wanted = earlier.wanted if earlier else _WANTED[name]
    if name == FULL:
        base = build(builder, ICARUS)
        if wanted.conda and not conda.releases("verilator", builder.platform):
            builder.observer.note(f"conda-forge has no Verilator for {builder.platform}.")
            wanted = replace(wanted, debian=(*wanted.debian, "verilator"), conda=())
    elif earlier and set(gone).isdisjoint(earlier.layers[0].packages):
        base = builder.add(None, earlier.layers[0])
    else:
        engine, observer = builder.engine, builder.observer
        with_apt = debian_base(engine, observer)
        with observer.step("Choosing Debian's base system"):
            system = debian.solve(engine, with_apt, debian.BASE_SYSTEM, builder.platform, observer)
        base = builder.add(None, system)
    if earlier:
        beneath, own = earlier.layers[: earlier.base_layers], earlier.layers[earlier.base_layers :]
        whole = (layer for layer in own if set(gone).isdisjoint(layer.downloads))
        earlier = replace(earlier, layers=(*beneath, *whole))
    return solving.extend(builder, base, wanted, earlier)
