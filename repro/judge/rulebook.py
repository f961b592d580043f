"""The rules of all tools, put in order and compiled."""

from functools import cache, cached_property

import msgspec

from repro.judge.logtext import Line
from repro.judge.patterns import PatternSet, any_of, built_in
from repro.judge.rule_files import Kind, Rule, RuleFile, rule_files


class Rulebook:
    """The rules of all tools. Of those that match a line, the first one holds."""

    def __init__(self, files: dict[str, RuleFile]) -> None:
        self.files = tuple(files.values())
        rules = [
            msgspec.structs.replace(rule, tool=tool)
            for tool, file in files.items()
            for rule in file.rule
        ]
        self.rules = sorted(rules, key=_rank)
        self._set = PatternSet(rule.match for rule in self.rules)
        self._innocent = any_of(source for file in self.files for source in file.innocent)
        self._noise = [noise for file in self.files for noise in file.noise]

    def matching(self, text: bytes) -> list[Rule]:
        """The rules that match any line of a text."""
        return [self.rules[index] for index in self._set.matching(text)]

    def classify(self, line: Line) -> Rule | None:
        """The one rule that holds for a line."""
        rule = next((rule for rule in self.matching(line.text) if _in_place(rule, line)), None)
        if rule and rule.generic:
            rest = built_in(self._innocent).sub(b"_,", line.text)
            return next((rule for rule in self.matching(rest) if rule.generic), None)
        return rule

    def without_noise(self, line: bytes) -> bytes:
        """A line less what differs from host to host, or from one minute to the next."""
        for index in self._noise_set.matching(line):
            noise = self._noise[index]
            line = built_in(noise.match).sub(noise.to.encode(), line)
        return line.rstrip()

    @cached_property
    def _noise_set(self) -> PatternSet:
        return PatternSet(noise.match for noise in self._noise)


@cache
def load_rules() -> Rulebook:
    return Rulebook(rule_files())


def _in_place(rule: Rule, line: Line) -> bool:
    if not rule.under:
        return True
    others = (above for above in line.preceding() if not built_in(rule.match).search(above.text))
    head = next(others, None)
    return head is not None and built_in(rule.under).search(head.text) is not None


def _rank(rule: Rule) -> tuple[bool, bool]:
    return rule.generic, rule.kind in (Kind.HARMLESS, Kind.FILLER)
