"""Arguments and options that several commands share."""

import math
import os
from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from repro.errors import UsageError
from repro.model import SOURCE_ROOT, Grants, Mount

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

INTERRUPTED = 130


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(seconds := super().convert(value, param, ctx)):  # which is in every range
            self.fail(f"{value!r} is not a number.", param, ctx)
        return seconds


PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)
SECONDS = _Seconds(min=0)


def option(names: str, value: str, help: str, **more: Any) -> Decorator:
    """Of the `names`, one without a dash is the function's parameter."""
    return click.option(*names.split(), metavar=value, help=help, **more)


def flag(names: str, help: str, **more: Any) -> Decorator:
    return click.option(*names.split(), is_flag=True, help=help, **more)


def argument(name: str, value: str, help: str, **more: Any) -> Decorator:
    return click.argument(name, metavar=value, help=help, **more)


def path_argument(name: str, value: str, help: str, **more: Any) -> Decorator:
    return argument(name, value, help, **{"type": PATH, "required": True} | more)


def together(*decorators: Decorator) -> Decorator:
    return lambda function: reduce(lambda inner, each: each(inner), decorators[::-1], function)


record = path_argument("path", "RECORD", "A record, a folder of records, or a zip.")
markdown = flag("--markdown", "Print a block to paste into a ticket.")
json = flag("--json as_json", "Print the result as JSON, and nothing else.")
other_image = option("--image", "REF", "Run in this image, not in the recorded one.")
design = option("--design", "GLOB", "Which files are the design, such as 'rtl/*'.", multiple=True)
lines = option("--lines", "FILE", "A stimulus file with one step on each line.", multiple=True)
match = option("--match", "RE", "Count a failure only if a log line matches RE.")
budget = together(
    option("--max-runs", "N", "Stop after N runs in all.", type=COUNT),
    option("--max-time", "S", "Stop after S seconds.", type=SECONDS),
)
executor = together(
    option("--jobs -j", "N", "How many runs at a time [one for each core].", type=COUNT),
    option("--cluster", "ADDRESS", "Run on this Dask scheduler's workers."),
)

# These take the place of keys of repro.toml, or add to them.
image = option("--image", "REF", "The container image to run in [localhost/repro-full].")
inputs = together(
    option(
        "--input", "PATH", "Include a path that git ignores, or that is outside.", multiple=True
    ),
    option("--root", "DIR", "Snapshot this folder above the repository."),
)
timeout = option("--timeout", "S", "Stop the command after S seconds.", type=float)
settings = together(
    image,
    option("--to", "DIR", "Where records go [failures]."),
    option("--output", "DIR", "Copy the files that the run wrote into DIR."),
    option("--env", "NAME[=VALUE]", "Pass an environment variable, and store it.", multiple=True),
    inputs,
    option("--build", "CMD", "A shell command to run first, whose result is cached."),
    option("--fail", "RE", "A line that matches means failure.", multiple=True),
    option("--pass require", "RE", "The run passes only if a line matches.", multiple=True),
    option("--ignore", "RE", "A line that matches never means failure.", multiple=True),
    timeout,
    option("--memory", "SIZE", "Limit its memory, for example to 4GB."),
    flag("--always", "Store a record even if the run passes.", default=None),
    flag("--verify", "Replay the new record to check that it reproduces.", default=None),
)

# What follows the first word of the user's command is that command's.
TAKES_A_COMMAND = {"allow_interspersed_args": False}


def command(*, required: bool) -> Decorator:
    help = "What you would run without repro."
    return argument("command", "-- COMMAND...", help, nargs=-1, required=required)


def grants(function: Function) -> Function:
    """The options that let a run out of its sandbox. The function gets them as one `grants`."""

    @option(
        "--secret", "NAME", "Pass this variable, but mask it and never store it.", multiple=True
    )
    @flag("--network", "Let the run use the host's network.")
    @option(
        "--mount",
        "PATH[:AT][:rw]",
        "Mount a path of the engine's host, read-only unless :rw.",
        multiple=True,
    )
    @wraps(function)
    def with_grants(secret: list[str], network: bool, mount: list[str], **others: Any) -> Any:
        granted = Grants(network, tuple(map(_mount, mount)))
        if secret:
            from repro.recipes.variables import with_secrets

            granted = with_secrets(granted, secret)
        return function(grants=granted, **others)

    return with_grants


def _mount(text: str) -> Mount:
    source, *rest = text.removesuffix(":ro").removesuffix(":rw").split(":")
    source = os.path.abspath(source)  # noqa: PTH100
    target = os.path.normpath(rest[0]) if rest else source
    ours = target == "/" or any(map(Path(target).is_relative_to, (SOURCE_ROOT, "/repro")))
    if len(rest) > 1 or not target.startswith("/") or ours:
        raise UsageError(
            f"--mount {text}: write PATH, PATH:/AT or PATH:/AT:rw, with /AT outside {SOURCE_ROOT}",
            "For files that belong in the record, use --input.",
        )
    return Mount(source, target, text.endswith(":rw"))
