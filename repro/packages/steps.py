"""Running one of the scripts in `images/steps` in a container."""

from collections import deque
from collections.abc import Generator, Iterable, Mapping
from itertools import chain

from repro.archive import Entry, file_entry
from repro.engine import dockerfiles
from repro.engine.building import sources
from repro.engine.certificates import host_certificates
from repro.engine.protocol import STDOUT, ContainerSpec, Engine, LocalImage
from repro.errors import ImageError
from repro.model import Grants
from repro.observer import Observer

# The script gets no variable but its own, since engines add some. Closing stdin ends it.
_ENTRYPOINT = """
exec 3<&0; read -r _; (read -r _ <&3; kill -s KILL -- -1) &
env -i /bin/sh -eu -c '. /repro/steps/common.sh; . "/repro/steps/$0.sh"' "$0" </dev/null 3<&- &&
  echo "$1" >&2
"""
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_DONE = "The step is done."


def run(
    engine: Engine,
    image: LocalImage,
    script: str,
    observer: Observer,
    *,
    failure: str,
    files: Iterable[Entry] = (),
    variables: Mapping[str, str] = {},
    network: bool = False,
    installs: bool = True,
    commit_as: str | None = None,
) -> Generator[bytes, None, None]:
    """Yield the script's output, and then raise if it failed. It finds its files in /repro.

    With `network`, it also gets this host's proxies and certificates.
    """
    scripts = (file_entry(*each) for each in sources().items() if each[0].startswith("steps/"))
    given = list(scripts)
    if network:
        given.append(file_entry("host-ca.pem", host_certificates()))
        variables = {**dockerfiles.variables(*_PROXIES, *map(str.upper, _PROXIES)), **variables}
    given += (file_entry(f"variables/{name}", text.encode()) for name, text in variables.items())
    entrypoint = ["/bin/sh", "-c", _ENTRYPOINT, script, _DONE]
    spec = ContainerSpec(
        image.id, image.platform, entrypoint, grants=Grants(network), installs=installs
    )
    last_lines: deque[str] = deque(maxlen=15)
    unfinished = b""
    with engine.container(spec) as container:
        placed = (each._replace(path=f"repro/{each.path}") for each in chain(given, files))
        container.copy_in(placed)
        container.send(b"\n")
        while (pieces := container.receive(None)) is not None:
            for channel, data in pieces:
                if channel == STDOUT:
                    yield data
                    continue
                said, _, unfinished = (unfinished + data[-(2**16) :]).rpartition(b"\n")
                for line in dockerfiles.plain_lines(said.decode(errors="replace")):
                    last_lines.append(line)
                    observer.detail(line)
        if not (last_lines and last_lines[-1].endswith(_DONE)):
            raise ImageError(f"{failure}:", *last_lines)
        if commit_as:
            container.commit(commit_as, f"repro.step={script}", is_last_use=True)
