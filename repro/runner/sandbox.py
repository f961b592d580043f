"""Our end of the conversation with `wrapper.sh` in one running container."""

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence

from repro.engine.containers import HOST_NAME, STDOUT, Container, Stream
from repro.errors import EngineError
from repro.model import SOURCE_ROOT, Ending
from repro.runner.kit import in_container
from repro.runner.masking import unfinished

Sink = Callable[[bytes], object]

FIXED_ENVIRONMENT = {
    "HOME": "/root",
    "HOSTNAME": HOST_NAME,
    "LANG": "C.UTF-8",
    "LOGNAME": "root",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "TZ": "UTC",
    "USER": "root",
}
_SECONDS_TO_FLUSH = 3
_LONGEST_ANSWER = 64 * 2**20
_KILLED = 128 + 9


class _WrapperGone(Exception):
    """The container's output ended before the wrapper had answered."""


class Sandbox:
    def __init__(self, container: Container, stream: Stream, *, network: bool) -> None:
        self.container = container
        self.alive = True
        self._stream = stream
        self._unread = b""
        self._complaint = b""  # the runtime's, when it cannot start the wrapper
        token = os.urandom(12).hex()
        self._marker = b"\0" + token.encode()
        hosts = f"echo 127.0.0.1 localhost {HOST_NAME} {'>>' if network else '>'}/etc/hosts"
        stream.send(f"repro_marker={token}; {hosts}\n".encode())

    def run(
        self,
        command: Sequence[str],
        folder: str,
        env: Mapping[str, str],
        timeout: float | None,
        sink: Sink,
    ) -> Ending:
        """Run one command to its end, and pass on all that it prints."""
        assignments = [f"{name}={value}" for name, value in {**FIXED_ENVIRONMENT, **env}.items()]
        self._say("repro_run", in_container(folder), *assignments, "--", *command)
        try:
            self._read(sink, None if timeout is None else time.monotonic() + timeout)
            status, stopped, oom_kills = map(int, self._answer().split())
        except (_WrapperGone, ValueError):
            self.alive = False
            if self.container.ran_out_of_memory():
                return Ending(_KILLED, out_of_memory=True)
            raise self._fault() from None
        return Ending(status, timed_out=bool(stopped), out_of_memory=bool(oom_kills))

    def forget_written(self) -> None:
        """Count what has been written so far as part of the worktree."""
        self._say("repro_stamp")
        self.written("/repro/stamp")  # its answer says that the stamp is made

    def written(self, folder: str = SOURCE_ROOT) -> list[str]:
        """The files that were written in the worktree, programs aside."""
        if not self.alive:
            return []
        self._say("repro_written", folder)
        try:
            paths = os.fsdecode(self._answer()).split("\0")
        except _WrapperGone:
            raise self._fault() from None
        return sorted({path.removeprefix(f"{SOURCE_ROOT}/") for path in paths if path})

    def _say(self, *words: str) -> None:
        line = shlex.join(words).replace("\n", "'\"$repro_newline\"'")
        self._stream.send(os.fsencode(line) + b"\n")

    def _answer(self) -> bytes:
        answer = bytearray()

        def add(data: bytes) -> None:
            answer.extend(data)
            if len(answer) > _LONGEST_ANSWER:
                raise EngineError("the run wrote too many files to list")

        self._read(add)
        return bytes(answer)

    def _read(self, sink: Sink, stop_at: float | None = None) -> None:
        """Pass on the output up to the next marker. At `stop_at`, tell the job to stop."""
        while (end := self._unread.find(self._marker)) < 0:
            self._pass_on(sink, unfinished(self._unread, [self._marker]))
            if stop_at is not None and time.monotonic() >= stop_at:
                self._stream.send(b"\n")
                stop_at = time.monotonic() + _SECONDS_TO_FLUSH
            self._receive(None if stop_at is None else max(stop_at - time.monotonic(), 0.001))
        self._pass_on(sink, end)
        self._unread = self._unread[len(self._marker) :]

    def _pass_on(self, sink: Sink, size: int) -> None:
        data, self._unread = self._unread[:size], self._unread[size:]
        if data:
            sink(data)

    def _receive(self, timeout: float | None) -> None:
        pieces = self._stream.receive(timeout)
        if pieces is None:
            raise _WrapperGone
        self._unread += b"".join(data for channel, data in pieces if channel == STDOUT)
        errors = b"".join(data for channel, data in pieces if channel != STDOUT)
        self._complaint = (self._complaint + errors)[-500:]

    def _fault(self) -> EngineError:
        if complaint := self._complaint.decode(errors="replace").strip():
            return EngineError(f"the container could not start: {complaint}")
        return EngineError(
            "the container stopped before the run ended, so there is no verdict",
            "Something killed it, or the engine went down.",
        )
