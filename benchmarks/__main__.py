"""`python -m benchmarks [NAME...]` prints one table of ratios."""

import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.harness import Row


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def line(row: Row) -> str:
    target = ""
    if row.at_most is not None:
        target = f"{row.at_most:.3g}" + ("" if row.ratio <= row.at_most else " **missed**")
    ours, theirs = (f"{_rounded(value)} {row.unit}".strip() for value in (row.ours, row.theirs))
    return f"| {row.what} | {ours} | {row.against} | {theirs} | {_rounded(row.ratio)} | {target} |"


def main(wanted: list[str]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    names = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name[0] != "_"]
    print("| What | repro | Against | Theirs | Ratio | At most |\n|---|---|---|---|---|---|")
    for name in wanted or names:
        if measure := getattr(importlib.import_module(f"benchmarks.{name}"), "measure", None):
            with tempfile.TemporaryDirectory(prefix="repro-benchmark-") as scratch:
                for row in measure(Path(scratch)):
                    print(line(row), flush=True)


main(sys.argv[1:])
