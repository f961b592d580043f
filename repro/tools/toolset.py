"""Questions about tools, answered from all the rule files together."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache

from repro.config import Packages
from repro.model import Rules
from repro.tools.patterns import PatternSet
from repro.tools.project_files import own_rule_files
from repro.tools.rule_files import RuleFile, Tool, rule_files


class Tools:
    """The built-in rule files, and after them a project's own."""

    def __init__(self, own: Mapping[str, RuleFile]) -> None:
        self._built_in, self._own = _named(rule_files()), _named(own)
        self._all = self._built_in + self._own
        self.files = [file for _, file in self._all]
        self.build_folders = self._joined(lambda tool: tool.build_folders)
        self.build_marks = self._joined(lambda tool: tool.build_marks)
        self.build_files = self._joined(lambda tool: tool.build_files)
        self.timestamped_files = self._joined(lambda tool: tool.timestamped_files)
        self.scope_prefixes = self._joined(lambda tool: tool.scope_prefixes)
        self.wave_files = self._joined(lambda tool: tool.wave_files)
        self.result_files = self._joined(lambda tool: tool.result_files) + self.wave_files
        self.requirement_files = self._joined(lambda tool: tool.requirement_files)
        self.real_clock = self._joined(lambda tool: tool.real_clock)
        self.version_commands = {
            name: command
            for own, file in self._all
            for name, command in ({own: file.tool.version} | file.tool.other_versions).items()
            if command
        }
        # For each tool, the patterns for its name and for the number of a release.
        self.release_patterns = {
            name: ("|".join(filter(None, (name, file.tool.conda))), file.tool.release)
            for name, file in self._built_in
            if file.tool.release
        }
        self._interpreters = self._joined(lambda tool: tool.interpreters)
        self._simulators = [(name, file.tool) for name, file in self._all if file.tool.named_by]

    def reads(self, variable: str) -> bool:
        """Whether a tool reads this variable by itself, without any script mentioning it."""
        return self._switches.fullmatch(variable) is not None

    def is_compiled_script(self, start: bytes) -> bool:
        """Whether a file with these first bytes is a simulation that an interpreter runs."""
        shebang = re.match(rb"#!.*/([\w.-]+)", start)
        return shebang is not None and shebang[1].decode() in self._interpreters

    def simulators_named_in(self, text: bytes) -> list[str]:
        return [self._simulators[index][0] for index in self._simulator_patterns.matching(text)]

    def packages_for(self, versions: Mapping[str, str]) -> Packages:
        """What installs these versions of these tools. Any other name is a conda package's."""
        known = {name: file.tool for name, file in self._all}
        tools = [(known.get(name, Tool(conda=name)), name, each) for name, each in versions.items()]
        return Packages(
            python=tuple(f"{tool.pypi}=={version}" for tool, _, version in tools if tool.pypi),
            conda=tuple(f"{t.conda or name}={version}" for t, name, version in tools if not t.pypi),
        )

    def has_a_package(self, name: str) -> bool:
        return any(file.tool.conda or file.tool.pypi for each, file in self._all if each == name)

    def wave_wrappers(self, installed: Collection[str]) -> dict[str, str]:
        """For each program of these tools, the shell code that turns dumping on."""
        files = (file for _, file in self._in_use(installed))
        return {program: code for file in files for program, code in file.waves.wrappers.items()}

    def seed_variables(self, named: Iterable[str], versions: Mapping[str, str]) -> Iterator[str]:
        """The variables that seed the tools which scripts name, at their installed versions."""
        for name, file in self._in_use(versions.keys() & named):
            version = f"{versions.get(name, '')}."
            for preset in file.preset_seed:
                if not preset.version or version.startswith(f"{preset.version}."):
                    yield from preset.env
                    break

    def _in_use(self, names: Collection[str]) -> list[tuple[str, RuleFile]]:
        """A project's own tools always count: they may be mounted, and so have no known version."""
        return [(name, file) for name, file in self._built_in if name in names] + self._own

    def _joined(self, values_of: Callable[[Tool], Iterable[str]]) -> tuple[str, ...]:
        return tuple(each for file in self.files for each in values_of(file.tool) if each)

    @cached_property
    def _switches(self) -> re.Pattern[str]:
        globs = map(re.escape, self._joined(lambda tool: tool.switches))
        return re.compile("|".join(globs).replace(r"\*", ".*"))

    @cached_property
    def _simulator_patterns(self) -> PatternSet:
        return PatternSet(f"(?i){tool.named_by}" for _, tool in self._simulators)


def _named(files: Mapping[str, RuleFile]) -> list[tuple[str, RuleFile]]:
    return [(file.tool.name or name.removesuffix(".toml"), file) for name, file in files.items()]


@cache
def built_in_tools() -> Tools:
    """Use these for anything that runs on the host: a project's files may be a stranger's."""
    return Tools({})


def tools_of(rules: Rules) -> Tools:
    """The built-in tools, and those that the project's own rule files add."""
    return _with_own(tuple(rules.files.items())) if rules.files else built_in_tools()


@lru_cache(16)
def _with_own(files: tuple[tuple[str, str], ...]) -> Tools:
    return Tools(own_rule_files(files))
