"""The variables, plusargs and defines of one run: each can be dropped, or its number lowered."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from math import inf
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from repro.analysis.times import times_in
from repro.model import Difference, Job, Outcome, Recipe
from repro.reducer.parts.base import Parts, PartSearch
from repro.reducer.sameness import Likeness, log_tail

SETTING = "setting"
_BUILD = -1
_FAR_LONGER_RATIO = 2
_LOG_TAIL_BYTES = 2**12

_PLAIN = r"[\w.+/,:@%'=-]*"
_FLAG = rf"\+[A-Za-z_]{_PLAIN}|-[DGP][A-Za-z_]{_PLAIN}|-g\w+={_PLAIN}"
_ASSIGNMENT = r"[A-Za-z_]\w*="
_IN_TEXT = re.compile(rf"(?<![^\s\"])(?:{_FLAG}|-D {_PLAIN}|{_ASSIGNMENT}{_PLAIN})(?![^\s;\"])")
_NUMBER = re.compile(r"(?P<name>.*=)(?P<value>\d{1,77})")


def is_seed(setting: str) -> bool:
    return "seed" in setting.partition("=")[0].lower()


def selected_file(setting: str, stimulus: Collection[str]) -> str | None:
    """The stimulus file that a setting's value names, by its name, its stem or its folder."""
    words = {
        PurePosixPath(word).name for word in re.findall(r"[\w./-]+", setting.partition("=")[2])
    }
    for path in map(PurePosixPath, stimulus):
        if words & {path.name, path.stem, path.parent.name} - {""}:
            return str(path)
    return None


class _Setting(NamedTuple):
    slot: int | str  # an argument's index, _BUILD, or a variable's name
    span: tuple[int, int] | None  # of the slot's text; None for all of it
    text: str
    arguments: int = 1  # `-D NAME` is two


class SettingsState(NamedTuple):
    kept: tuple[int, ...]
    lowered: tuple[tuple[int, int], ...] = ()  # a setting's index and its number


class Settings(Parts[SettingsState]):
    """The seed is never one of them, and one that selects a `stimulus` file always stays.

    With `only_lower`, only those names' numbers are lowered. A number is lowered but not dropped if
    its default makes the run far longer than `recorded`. A lower number may only change the time of
    the failure, as it may be illegal, unless the numbers are known to be `free_to_lower`.
    """

    def __init__(
        self,
        job: Job,
        recorded: Outcome,
        stimulus: Collection[str] = (),
        only_lower: Collection[str] = (),
        free_to_lower: bool = False,
    ) -> None:
        self.likeness = Likeness.FINGERPRINT if free_to_lower else Likeness.VALUES
        self._settings = [each for each in _settings_of(job) if not is_seed(each.text)]
        texts = [each.text for each in self._settings]
        self._selectors = {n for n, text in enumerate(texts) if selected_file(text, stimulus)}
        self._numbers = {n for n, text in enumerate(texts) if _number_in(text)}
        self._recorded_length = _simulated_time(recorded)
        self._only_lower = {name.partition("=")[0].lstrip("+") for name in only_lower}
        self.start = SettingsState(tuple(range(len(self._settings))))

    def unknown_names(self) -> set[str]:
        return self._only_lower - {_name(each.text) for each in self._settings}

    def size(self, state: SettingsState) -> int:
        return len(state.kept)

    def units(self, state: SettingsState) -> Sequence[int]:
        return [index for index in state.kept if index not in self._selectors]

    def with_units(self, state: SettingsState, units: Sequence[int]) -> SettingsState:
        kept = tuple(sorted({*units, *self._selectors}))
        return SettingsState(kept, tuple(pair for pair in state.lowered if pair[0] in kept))

    def lacking(self, state: SettingsState, of: SettingsState) -> Iterator[Hashable]:
        yield from super().lacking(state, of)
        theirs = dict(of.lowered)
        for index, number in state.lowered:
            if index in of.kept and number < theirs.get(index, inf):
                yield index, "number"

    def changes_stimulus(self, state: SettingsState) -> bool:
        return bool(state.lowered)

    def refine(self, search: PartSearch[SettingsState]) -> None:
        for index in self.units(search.state):
            text = self._text(index, search.state)
            wanted = not self._only_lower or _name(text) in self._only_lower
            if wanted and (amount := _number_in(text)):
                self._lower(search, index, amount)

    def accepts(self, state: SettingsState, outcome: Outcome) -> bool:
        if self._numbers.issubset(state.kept) or not self._recorded_length:
            return True
        return _simulated_time(outcome) <= _FAR_LONGER_RATIO * self._recorded_length

    def describe(self, state: SettingsState) -> Iterator[Difference]:
        for index in state.kept:
            was, now = self._settings[index].text, self._text(index, state)
            yield Difference(
                SETTING, now if now == was else f"{now}  down from {was.rpartition('=')[2]}"
            )

    def apply(self, recipe: Recipe, state: SettingsState) -> Recipe:
        texts: dict[int | str, str] = {
            _BUILD: recipe.build or "",
            **dict(enumerate(recipe.command)),
        }
        texts.update(recipe.env.items())
        changes = defaultdict(list)
        for index, setting in enumerate(self._settings):
            new = self._text(index, state) if index in state.kept else None
            if new != setting.text:
                changes[setting.slot].append((setting, new))
        for slot, changed in changes.items():
            for setting, new in reversed(changed):  # from the back, so that the spans hold
                _rewrite(texts, slot, setting, new)
        return replace(
            recipe,
            command=tuple(texts[n] for n in range(len(recipe.command)) if n in texts),
            build=texts[_BUILD] or None,
            env={name: texts[name] for name in recipe.env if name in texts},
        )

    def _lower(self, search: PartSearch[SettingsState], index: int, value: int) -> None:
        before = search.state

        def at(number: int) -> SettingsState:
            if number == value:
                return before
            return SettingsState(
                before.kept, tuple(sorted({**dict(before.lowered), index: number}.items()))
            )

        search.lower(value, at)

    def _text(self, index: int, state: SettingsState) -> str:
        text, number = self._settings[index].text, dict(state.lowered).get(index)
        return text if number is None else f"{text.rpartition('=')[0]}={number}"


def _number_in(setting: str) -> int | None:
    """A 0 or a 1 is a switch, which is only tried unset."""
    number = _NUMBER.fullmatch(setting)
    return int(number["value"]) if number and int(number["value"]) > 1 else None


def _simulated_time(outcome: Outcome) -> float:
    """The last time in the log, or 0. Wall-clock time would depend on the machine's load."""
    tail = log_tail(outcome, _LOG_TAIL_BYTES).decode(errors="replace")
    times = [time.value for time in times_in(f"{outcome.signature}\n{tail}")]
    return times[-1] if times else 0


def _rewrite(
    texts: dict[int | str, str], slot: int | str, setting: _Setting, new: str | None
) -> None:
    if setting.span:
        start, stop = setting.span
        texts[slot] = texts[slot][:start] + (new or "") + texts[slot][stop:]
    elif isinstance(slot, str):
        if new is None:
            del texts[slot]
        else:
            texts[slot] = new.partition("=")[2]
    else:
        words = new.split(" ", setting.arguments - 1) if new else []
        for offset in range(setting.arguments):
            del texts[slot + offset]
        texts.update(enumerate(words, slot))


def _settings_of(job: Job) -> Iterator[_Setting]:
    """A setting that contains others, such as a variable full of plusargs, comes before them."""
    for name, value in job.env.items():
        yield _Setting(name, None, f"{name}={value}")
        yield from _settings_inside(name, value) if " " in value else ()
    yield from _settings_inside(_BUILD, job.build or "")
    for index, word in enumerate(job.command[1:], 1):
        before = job.command[index - 1]
        if before == "-D":
            yield _Setting(index - 1, None, f"-D {word}", arguments=2)
        elif re.fullmatch(r"-[a-z]*c", before) and " " in word:  # a shell's script
            yield from _settings_inside(index, word)
        elif assignment := re.match(_ASSIGNMENT, word):
            yield _Setting(index, None, word)
            yield from _settings_inside(index, word, assignment.end()) if " " in word else ()
        elif re.fullmatch(_FLAG, word):
            yield _Setting(index, None, word)
        elif " " in word:
            yield from _settings_inside(index, word)


def _settings_inside(slot: int | str, text: str, start: int = 0) -> Iterator[_Setting]:
    for match in _IN_TEXT.finditer(text[start:]):
        if match[0].count("'") % 2 == 0:
            yield _Setting(slot, (start + match.start(), start + match.end()), match[0])


def _name(setting: str) -> str:
    return re.sub(r"^(\+define\+|\+|-[DGPg] ?)", "", setting.partition("=")[0])
