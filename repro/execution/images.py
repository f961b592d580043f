"""Choosing, building, keeping and finding images."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from repro import machine, wording
from repro.config import Config, Packages
from repro.config import find as find_settings
from repro.engine import building, dockerfiles, images, transfer
from repro.engine.building import DEFAULT_IMAGE
from repro.engine.protocol import LocalImage
from repro.errors import ImageError, RecordError, UsageError
from repro.execution.results import describe_image
from repro.model import Image, Rules
from repro.observer import counted
from repro.packages import lock, notes, project, warming
from repro.packages.shipped import is_current
from repro.records import saved_images
from repro.records.locations import Location
from repro.records.manifest import IMAGE_LOCK, READINGS, readings_from_json
from repro.records.stored import StoredRecord
from repro.runner.tools import image_tools
from repro.session import Session
from repro.tools.toolset import built_in_tools, tools_of

if TYPE_CHECKING:
    from repro.packages.building import Builder


def project_image(
    session: Session,
    config: Config,
    *,
    update: bool = False,
    rebuild: bool = False,
    relock: bool = False,
) -> tuple[Image, LocalImage]:
    """The image that the settings ask for, built or pulled if the engine does not have it.

    `update` also builds one whose Dockerfile may have changed; `rebuild` reuses no cached step;
    `relock` chooses the project's packages anew.
    """
    if config.dockerfile and config.image:
        raise UsageError("give either `image` or `dockerfile`, not both")
    engine, observer, packages = session.engine, session.observer, config.packages
    built_in = None if config.dockerfile else _built_in(session, config.image or DEFAULT_IMAGE)
    if built_in and packages != Packages() and project.can_lock(packages):
        file = _lock_file(session, config)
        name, local = project.locked_image(
            engine, observer, built_in, packages, file, rebuild=rebuild, relock=relock
        )
    else:
        if built_in:
            name, local = built_in, _built_in_image(session, built_in, update, rebuild)
        else:
            name, local = _own_image(session, config, update, rebuild)
        if packages != Packages():
            name = _project_name(local.identity, packages)
            local = _with_unlocked_packages(session, local, packages, name, rebuild or relock)
    image = _described(session, local, name, config.rules)
    is_built_here = name != config.image or built_in
    if is_built_here and "verilator" in image.tools:
        warming.warm_up(engine, local, observer)
    return image, local


def _built_in(session: Session, name: str) -> str | None:
    """A short name, such as `full`, yields to an image of the user's that has it."""
    built_in = building.built_in_name(name)
    is_ours = built_in and (name.startswith(built_in) or not session.engine.inspect_image(name))
    return built_in if is_ours else None


def _built_in_image(session: Session, name: str, update: bool, rebuild: bool) -> LocalImage:
    engine = session.engine
    local = None if rebuild else engine.inspect_image(name)
    if local and (not update or is_current(name, local)):
        return local

    from repro.packages import built_in

    local = built_in.build(_builder(session, engine.platform(), rebuild), name)
    engine.tag_image(local, f"{name}:latest")
    return local


def _own_image(
    session: Session, config: Config, update: bool, rebuild: bool
) -> tuple[str, LocalImage]:
    engine, observer = session.engine, session.observer
    name = config.image or ""
    if config.dockerfile:
        dockerfile = Path(config.dockerfile).absolute()
        name = _project_name(bytes(dockerfile), dockerfile.read_bytes())
        if update or not engine.inspect_image(name):
            dockerfiles.build_dockerfile(engine, name, dockerfile, observer, rebuild)
    return name, engine.inspect_image(name) or images.pull(engine, name, None, observer)


def _lock_file(session: Session, config: Config) -> Path:
    """Packages that only a Python program asked for are locked on this machine."""
    settings = find_settings(session.cwd)
    if settings and (session.config.image, session.config.packages) == (
        config.image,
        config.packages,
    ):
        return settings.with_name(project.FILE_NAME)
    return machine.cache_folder("project-locks") / machine.key_of(config.image, config.packages)


def _with_unlocked_packages(
    session: Session, local: LocalImage, packages: Packages, name: str, rebuild: bool
) -> LocalImage:
    engine = session.engine
    if not rebuild and (built := engine.inspect_image(name)):
        return built
    session.observer.note(
        f"These packages get no {project.FILE_NAME}, so each machine may build another image.\n"
        "  A lock needs a built-in image, and Python packages that are named without a URL."
    )
    if packages.conda:
        local = _with_packages(session, local, Packages(conda=packages.conda))
    if not (packages.debian or packages.python):
        engine.tag_image(local, name)
        return local
    building.build_with_packages(engine, name, local.id, packages, session.observer, rebuild)
    return engine.inspect_image(name) or images.pull(engine, name)


def _with_packages(session: Session, local: LocalImage, packages: Packages) -> LocalImage:
    from repro.packages import solving

    return solving.with_packages(_builder(session, local.platform), local, packages)


def _builder(session: Session, platform: str, rebuild: bool = False) -> "Builder":
    from repro.packages.building import Builder  # its libraries are slow to import

    return Builder(session.engine, platform, session.observer, rebuild)


def _described(session: Session, local: LocalImage, name: str, rules: Rules) -> Image:
    notes.lock_file(session.engine, local)  # for the records that will be made in it
    return replace(local.named(name), tools=image_tools(session.engine, local, tools_of(rules)))


def tool_releases(tool: str, platform: str) -> list[str]:
    """The versions of a tool that `with_tools` can put into an image, oldest first."""
    from repro.packages import conda

    if not (specs := built_in_tools().packages_for({tool: "*"}).conda):
        raise UsageError(f"repro can list only the releases of conda-forge, and {tool} is Python's")
    return conda.releases(conda.name_of(specs[0]), platform)


def with_tools(
    session: Session, base: LocalImage, versions: Mapping[str, str], rules: Rules
) -> tuple[Image, LocalImage]:
    """That image with other versions of some tools, such as {"verilator": "5.020"}."""
    local = _with_packages(session, base, built_in_tools().packages_for(versions))
    name = _project_name(local.identity)
    session.engine.tag_image(local, name)
    return _described(session, local, name, rules), local


def exact_image(session: Session, image: Image, stored: StoredRecord | None) -> LocalImage:
    """Exactly that image: from the engine, a saved file, a registry or its lock.

    Its tag is never trusted.
    """
    if (local := images.find(session.engine, image)) is None:
        local = _obtain(session, image, stored)
        _expect_builds(session, local, stored)
    notes.lock_file(session.engine, local)  # for the records that will be made in it
    return local


def _expect_builds(session: Session, local: LocalImage, stored: StoredRecord | None) -> None:
    """Count only the record's own builds: an engine that lost the image may well lose it again."""
    warming.reset_count(session.engine, local)
    if stored and (file := stored.files().get(READINGS)):
        readings = readings_from_json(b"".join(stored.read(READINGS, file)), stored.path)
        for step in (readings.build, readings.command):
            warming.count_build(session.engine, local, step)


def _obtain(session: Session, image: Image, stored: StoredRecord | None) -> LocalImage:
    engine, observer = session.engine, session.observer
    problems = []
    for saved in saved_images.find(image, stored.place if stored else None):
        try:
            with observer.step(f"Loading the image from {saved.path}", saved.size()) as advance:
                return transfer.load(engine, image, saved_images.read(saved, advance))
        except (ImageError, RecordError) as error:
            problems.append(f"{saved.path}: {error}")
    for reference in image.pull:
        try:
            pulled = images.pull(engine, reference, image.platform, observer)
            if pulled.identity == image.identity:
                return pulled
            problems.append(f"{reference} is a different image.")
        except ImageError as error:
            problems.append(str(error))
    if stored and (file := stored.files().get(IMAGE_LOCK)):
        try:
            return _rebuilt(session, image, b"".join(stored.read(IMAGE_LOCK, file)))
        except ImageError as error:
            problems.append(f"It could not be rebuilt from the record's lock: {error}")
    if image.name[:1].isalnum() and engine.inspect_image(image.name):
        problems.append(f"This engine's {image.name} is another image of that name.")
    record = stored.path if stored else "RECORD"
    raise ImageError(
        f"this record needs the image {image.name} ({image.digest[:19]}, {image.platform}), "
        "which is not on this engine, beside the record or in a registry",
        *problems,
        "On the machine that recorded it:  repro pack RECORD --with-image -o bug.zip",
        f"Or try another image, knowing it differs:  repro replay {record} --image {image.name}",
    )


def _rebuilt(session: Session, image: Image, text: bytes) -> LocalImage:
    locked = lock.read(text, IMAGE_LOCK).get(image.platform)
    if locked is None or locked.identity != image.identity:
        raise ImageError("that is the lock of another image")
    session.observer.note(f"Rebuilding the image {image.name} from the record's lock.")
    local = _builder(session, image.platform).build(locked)
    if local.identity != image.identity:
        raise ImageError("its files seem the same, but its identity is not")
    return local


def pull_references(session: Session, local: LocalImage) -> tuple[str, ...]:
    """Where others can pull the image by digest. The registries are asked once."""
    key = machine.key_of(local.identity, local.claimed_digests)
    return machine.cached(
        key, tuple[str, ...], lambda: images.pullable_digests(session.engine, local)
    )


def find_pull_references(session: Session, image: Image) -> tuple[str, ...] | None:
    """Like `pull_references`, but never cached. None if the image is not on this engine."""
    local = images.find(session.engine, image)
    if local is None:
        return None
    claimed = tuple(sorted({*local.claimed_digests, *image.pull}))
    return images.pullable_digests(session.engine, replace(local, claimed_digests=claimed))


def keep_image(session: Session, image: Image, local: LocalImage, folder: Path) -> None:
    """Save the image beside the records in this folder, unless a registry has it."""
    if image.pull or (folder / saved_images.file_name(image)).exists():
        return
    if local.size > session.limits.image and not saved_images.on_this_machine(image).exists():
        session.observer.note(
            f"The image {image.name} ({wording.size(local.size)}) is only on this engine, and is "
            f"over the {wording.size(session.limits.image)} that repro saves automatically.\n"
            "  Publish it:  repro image push REGISTRY/NAME:TAG\n"
            "  Or pack it:  repro pack RECORD -o bug.zip"
        )
        return
    _save_image(session, image, local)
    saved_images.link_beside_records(image, folder)


def _save_image(session: Session, image: Image, local: LocalImage) -> None:
    def archive() -> Iterator[bytes]:
        doing = f"Saving {image.name}, once on this machine"
        with session.observer.step(doing, local.size) as advance:
            yield from counted(session.engine.save_image(local), advance)

    saved_images.save_once(image, archive)


def image_file(session: Session, image: Image, stored: StoredRecord | None) -> Location:
    """A saved copy of exactly that image. It is saved now if there is none."""
    place = stored.place if stored else None
    if not saved_images.find(image, place):
        _save_image(session, image, exact_image(session, image, stored))
    return saved_images.find(image, place)[0]


def push_image(session: Session, local: LocalImage, name: str) -> str:
    """Publish the image, and return the reference by which records will pull it."""
    reference = images.push(session.engine, local, name, session.observer)
    pushed = session.engine.inspect_image(local.id, local.platform) or local
    machine.uncache(machine.key_of(pushed.identity, pushed.claimed_digests))
    return reference


def _project_name(*inputs: object) -> str:
    return f"{project.REPOSITORY}:{machine.key_of(*inputs)[:16]}"


class ImageChooser:
    """Chooses the image for a kept test.

    That is the project's own if it sets one, else the recorded one if the engine has it, else the
    built-in image of the recorded name, else the default.
    """

    def __init__(self, session: Session, config: Config) -> None:
        self._session, self._config = session, config
        self._chosen: dict[str, Image] = {}

    def for_test(self, recorded: Image) -> Image:
        if recorded.identity not in self._chosen:
            image = self._chosen[recorded.identity] = self._choose(recorded)
            if image.identity != recorded.identity:
                self._session.observer.note(
                    f"Running in {describe_image(image)}\n"
                    f"  which is not the recorded {describe_image(recorded)}"
                )
        return self._chosen[recorded.identity]

    def _choose(self, recorded: Image) -> Image:
        config = self._config
        if not (config.image or config.dockerfile or config.packages != Packages()):
            if images.find(self._session.engine, recorded):
                return recorded
            config = replace(config, image=building.built_in_name(recorded.name))
        return project_image(self._session, config)[0]
