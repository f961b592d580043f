"""Short steps that Ctrl-C must not cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off an interrupt until a short step is over. A second one is not put off."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {int(n): handler for n in _INTERRUPTS if callable(handler := signal.getsignal(n))}
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        if held:
            handlers[held.pop()](number, None)
        held.append(number)

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            handlers[held[0]](held[0], None)
