"""The command line: parse arguments, call one workflow, print. Only here is anything printed.

Each command imports its workflow when it runs, so that no command waits for another's libraries.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from repro import __version__
from repro.cli import images, reading, recording, regression, replaying, searching, triaging, upkeep
from repro.cli.options import INTERRUPTED
from repro.errors import ReproError

COULD_NOT = 2
RECORD_COULD_NOT = 128  # `git bisect run` stops at it, where it would take 2 for "bad"

app = typer.Typer(
    help="Record a failing RTL simulation, and replay it anywhere in the exact image.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(context_settings={"allow_interspersed_args": False})(recording.record)
app.command()(replaying.replay)
app.command()(reading.show)
app.command()(reading.pack)
app.command()(replaying.shell)
app.command()(reading.checkout)
app.command()(searching.diff)
app.command()(searching.shrink)
app.command()(searching.bisect)
app.command(context_settings={"allow_interspersed_args": False})(regression.sweep)
app.command()(regression.keep)
app.command()(regression.test)
app.add_typer(triaging.app)
app.command()(upkeep.init)
app.add_typer(images.app, name="image")
app.command()(upkeep.doctor)
app.command()(upkeep.clean)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"repro {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> NoReturn:
    """The one handler. No fault of `repro`'s own may end in a status that reads as a verdict."""
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    received = [int(signal.SIGINT)]

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt  # so that all is kept and tidied as on Ctrl-C

    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, interrupt)
    could_not = RECORD_COULD_NOT if sys.argv[1:2] == ["record"] else COULD_NOT
    status = COULD_NOT
    try:
        app(prog_name="repro")
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else 0
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        _explain(error)
    _leave({COULD_NOT: could_not, INTERRUPTED: 128 + received[-1]}.get(status, status))


def _leave(status: int) -> NoReturn:
    """All is closed by now, and the interpreter would take 20 ms more to unload its modules."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _explain(error: Exception) -> None:
    import traceback

    from repro.cli.console import tell

    if isinstance(error, ReproError):
        tell(f"error: {error}")
    elif isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        tell(f"error: {where}{error.strerror or error}")
    else:
        tell("".join(traceback.format_exception(error)) + "error: this is a bug in repro")
