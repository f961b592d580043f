"""Tab completion: the script for the user's shell, and putting it where that shell reads it."""

import os
import shlex
from pathlib import Path

import click

from repro.cli.console import show, write_file
from repro.errors import UsageError

VARIABLE = "_REPRO_COMPLETE"  # set when the shell asks for completions

# For each shell: the script's place in the home folder, and the file and command that load it.
_PLACES = {
    "bash": (".bash_completions/repro.sh", ".bashrc", "source"),
    "zsh": (".zfunc/_repro", ".zshrc", "autoload -Uz compinit; compinit; source"),
    "fish": (".config/fish/completions/repro.fish", None, None),
}


def print_script(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        show(_script(context, _shell()))
        context.exit()


def install(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        shell = _shell()
        place, start_up, loader = _PLACES[shell]
        write_file(script := Path.home() / place, _script(context, shell).encode())
        if start_up:
            _add_line(Path.home() / start_up, f"{loader} {shlex.quote(str(script))}")
        show(f"Wrote {script}. Tab completes `repro` in each new {shell}.")
        context.exit()


def _shell() -> str:
    """The one that started `repro`, or else the login shell."""
    import shellingham

    try:
        shell: str = shellingham.detect_shell()[0]
    except shellingham.ShellDetectionFailure:
        shell = Path(os.environ.get("SHELL", "sh")).name
    if shell not in _PLACES:
        raise UsageError(f"there is no completion for {shell}", "Run this in bash, zsh or fish.")
    return shell


def _script(context: click.Context, shell: str) -> str:
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell)
    assert completion
    return completion(context.command, {}, "repro", VARIABLE).source()


def _add_line(file: Path, line: str) -> None:
    with file.open("a+", errors="surrogateescape") as opened:
        opened.seek(0)
        if line not in opened.read():
            opened.write(f"\n{line}\n")
