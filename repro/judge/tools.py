"""What the `[tool]` tables of the rule files say, all together."""

from functools import cache
from typing import Literal

from msgspec.structs import replace

from repro.judge.patterns import PatternSet
from repro.judge.rule_files import Tool, rule_files

_List = Literal["switches", "build_folders", "build_marks", "build_files", "result_files"]


@cache
def tools() -> list[Tool]:
    """Simulators first, so that each has the index of its pattern in `_names`."""
    named = (replace(file.tool, name=file.tool.name or name) for name, file in rule_files().items())
    return sorted(named, key=lambda tool: not tool.named_by)


@cache
def of_all_tools(key: _List) -> tuple[str, ...]:
    """One of the lists of `Tool`, joined."""
    return tuple(each for tool in tools() for each in getattr(tool, key))


def version_commands() -> dict[str, str]:
    return {tool.name: tool.version for tool in tools() if tool.version}


def simulators_named_in(text: bytes) -> list[str]:
    return [tools()[index].name for index in _names().matching(text)]


@cache
def _names() -> PatternSet:
    return PatternSet(f"(?i){tool.named_by}" for tool in tools() if tool.named_by)
