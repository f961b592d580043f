"""The command line: parse arguments, call one workflow, print. Only here is anything printed."""

import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from repro import __version__
from repro.cli import (
    bisecting,
    completion,
    images,
    reading,
    recording,
    regression,
    replaying,
    searching,
    triaging,
    upkeep,
)
from repro.cli.console import tell
from repro.cli.options import INTERRUPTED, flag
from repro.errors import ReproError

COULD_NOT_RUN = 2
RECORD_COULD_NOT_RUN = 128  # `git bisect run` stops at it, where it would take 2 for "bad"

# In the order of the help.
COMMANDS = (
    recording.record, replaying.replay, replaying.shell,
    reading.show, reading.pack, reading.checkout,
    searching.diff, searching.shrink, bisecting.bisect,
    regression.sweep, regression.keep, regression.test,
    triaging.group, triaging.triage, triaging.report,
    upkeep.init, upkeep.doctor, upkeep.clean, images.image,
)  # fmt: skip
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="repro %(version)s", help="Show the version.")
@flag(
    "--install-completion",
    "Install completion for the current shell.",
    callback=completion.install,
    expose_value=False,
)
@flag(
    "--show-completion",
    "Print the script that --install-completion would write.",
    callback=completion.print_script,
    expose_value=False,
)
def app() -> None:
    """Record a failing RTL simulation, and replay it anywhere in the exact image."""


def main() -> NoReturn:
    """Handles every error, so that none of `repro`'s own exits with a verdict's status."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt  # so that results are saved and containers removed, as on Ctrl-C

    could_not_run = RECORD_COULD_NOT_RUN if sys.argv[1:2] == ["record"] else COULD_NOT_RUN
    status = INTERRUPTED
    try:
        for ending in _STOP_SIGNALS:
            if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
                signal.signal(ending, interrupt)
        _open_closed_streams()
        status = _run()
    except Exception as error:
        if not received:  # else the interrupt caused it: Ctrl-C also ends git
            status = COULD_NOT_RUN
            _explain(error)
    finally:
        # A signal while Python shuts down must not change the status. But after a second one,
        # threads may still be removing containers, and a third must be able to end the wait.
        for ending in _STOP_SIGNALS:
            signal.signal(ending, signal.SIG_DFL if len(received) > 1 else signal.SIG_IGN)
        interrupted = 128 + (received or [signal.SIGINT])[-1]
        sys.exit({COULD_NOT_RUN: could_not_run, INTERRUPTED: interrupted}.get(status, status))


def _run() -> int:
    """Click's own `main` would turn Ctrl-C and a broken pipe into status 1, which is a verdict."""
    if request := os.environ.get(completion.VARIABLE):
        from click.shell_completion import shell_complete

        return shell_complete(app, {}, "repro", completion.VARIABLE, request)
    try:
        with app.make_context("repro", sys.argv[1:]) as context:
            return app.invoke(context) or 0
    except click.exceptions.Exit as exit:
        return exit.exit_code
    except click.ClickException as error:
        error.show()
        return COULD_NOT_RUN


def _open_closed_streams() -> None:
    """After `>&-`, the next file to be opened would get what is meant for stdout."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _explain(error: Exception) -> None:
    if isinstance(error, ReproError):
        tell(f"error: {error}")
    elif isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        tell(f"error: {where}{error.strerror or error}")
    else:
        tell("".join(traceback.format_exception(error)) + "error: this is a bug in repro")
