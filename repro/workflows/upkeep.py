"""`repro doctor` and `repro clean`."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from repro import config, machine, wording
from repro.engine import building, certificates, images
from repro.errors import ReproError
from repro.execution import unpacked
from repro.packages.shipped import is_current
from repro.recipes.capture import records_folder
from repro.records import saved_images
from repro.runner.compiler_cache import compiler_caches_size, trim_compiler_caches
from repro.runner.layers import cache_size, trim_cache
from repro.runner.tools import probe_tools
from repro.session import Session, workflow
from repro.tools.toolset import built_in_tools
from repro.workflows.results import Check, Cleaning
from repro.worktree import git

_OLDEST_GIT = (2, 25)
_MIN_FREE_SPACE = 2 * 10**9  # enough to build the default image and save it


@workflow
def clean(session: Session) -> Cleaning:
    """Remove what can be made again and is not in use. Images that records may need all stay."""
    cwd = session.cwd
    records = records_folder(session.config, cwd)
    saved = (records / saved_images.FOLDER, machine.data_folder(saved_images.FOLDER))
    # First, since an engine may not respond while these fill its disk.
    partial = sum(map(machine.remove_abandoned, (cwd, records, *saved)))
    partial += machine.remove_abandoned_scratch()
    compiled = sum(trim_compiler_caches(limit=0))
    containers = session.engine.remove_abandoned_containers()
    layer_sizes = trim_cache(session.engine, limit=0) + unpacked.remove_idle(session)
    stages = building.remove_pip_stages(session.engine)
    stages += certificates.remove_certificates(session.engine)
    return Cleaning(containers, len(layer_sizes), sum(layer_sizes), stages, partial, compiled)


@workflow
def doctor(session: Session) -> list[Check]:
    """Check the engine, the image, the settings, git and the disk."""
    cwd = session.cwd
    engine = _check("engine", lambda: _engine(session))
    return [
        engine,
        *(_engine_checks(session) if engine.ok else ()),
        _check("git", _git_version),
        _check("settings", lambda: _settings(session)),
        _check("disk", lambda: _disk(cwd)),
    ]


def _check(subject: str, inspect: Callable[[], str]) -> Check:
    try:
        return Check(subject, True, inspect())
    except (ReproError, OSError) as error:
        finding, _, remedy = str(error).partition("\n  ")
        return Check(subject, False, finding, remedy)


def _engine(session: Session) -> str:
    engine = session.engine
    why = f", chosen because {engine.chosen_because}" if engine.chosen_because else ""
    return f"{engine.version()} at {engine.address}{why}"


def _series(session: Session) -> str:
    if not (reason := unpacked.why_not_tried(session)):
        try:
            version = unpacked.open_engine(session).version()
        except ReproError as error:
            reason = "; ".join(str(error).split("\n  "))
        else:
            return f"sweep, test, shrink and bisect use {version} once that is quicker"
    return f"every run is on the engine, which is slower: {reason}"


def _engine_checks(session: Session) -> Iterator[Check]:
    if session.engine.has_daemon:
        yield _check("series", lambda: _series(session))
    names = list(building.BUILT_IN_IMAGES)
    if _check("settings", lambda: _settings(session)).ok and (chosen := session.config.image):
        names.append(building.built_in_name(chosen) or chosen)
    for name in dict.fromkeys(names):
        yield _check("image", lambda: _image(session, name))  # noqa: B023
    yield _check("cache", lambda: _cache(session))


def _image(session: Session, name: str) -> str:
    local, is_built_in = session.engine.inspect_image(name), name in building.BUILT_IN_IMAGES
    build = f"repro image build {name}"
    if local is None and name.startswith(images.LOCAL_PREFIX) and not is_built_in:
        raise ReproError(f"{name} is not on this engine", "Build or load it.")
    if local is None:
        when = f"built on first use, or by: {build}" if is_built_in else "pulled on first use"
        return f"{name} is not there yet; it is {when}"
    tools = wording.versions(probe_tools(session.engine, local, built_in_tools()))
    stale = is_built_in and not is_current(name, local)
    newer = f"; it is not the image of this version's lock, so run: {build}" if stale else ""
    return f"{name} runs ({tools}){newer}"


def _cache(session: Session) -> str:
    folder = machine.data_folder(saved_images.FOLDER)
    saved = sum(file.stat().st_size for file in folder.iterdir())
    cached = wording.size(cache_size(session.engine))
    compiled = wording.size(compiler_caches_size())
    return (
        f"{cached} cached on the engine; {compiled} of compiler caches; "
        f"{wording.size(saved)} of saved images in {folder}"
    )


def _git_version() -> str:
    if not shutil.which("git"):
        raise ReproError("git is not installed", "Install it to record in a repository.")
    version = git.version()
    text = ".".join(map(str, version))
    if version < _OLDEST_GIT:
        raise ReproError(
            f"git {text} is too old", "Install git {}.{} or later.".format(*_OLDEST_GIT)
        )
    return text


def _settings(session: Session) -> str:
    session.settings()  # raises if repro.toml is invalid
    return str(config.find(session.cwd) or f"no {config.FILE_NAME}; `repro init` writes one")


def _disk(cwd: Path) -> str:
    free = {
        folder: shutil.disk_usage(folder).free for folder in (cwd, machine.cache_folder("scratch"))
    }
    fullest = min(free, key=free.__getitem__)
    finding = f"{wording.size(free[fullest])} free at {fullest}"
    if free[fullest] < _MIN_FREE_SPACE:
        raise ReproError(
            f"only {finding}", "Run `repro clean`, or set REPRO_HOME to a larger disk."
        )
    return finding
