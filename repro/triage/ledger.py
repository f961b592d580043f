"""Reading a ledger of JSON Lines, at a speed that suits millions of events.

Each line is checked, but only skimmed for the fields that rules look at. Lines that agree in those
are alike, so only the first of them in a block is read in full.
"""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from repro.triage.events import HOLDERS, TYPE, Events
from repro.triage.signals import Event, Facts, Severity, Signal, line_pointer, one_line

_BLOCK_SIZE = 1 << 18
_LONGEST_LINE = 1 << 23
_MOST_POINTERS = 20
_SHOWN_BYTES = 200
_Plain = str | int | float | bool | None


class LedgerReader:
    def __init__(self, name: str, events: Events, most_in_timeline: int) -> None:
        self._name = name
        self._events = events
        self._last: deque[tuple[int, bytes]] = deque(maxlen=most_in_timeline)
        self._broken: list[tuple[int, bytes]] = []
        self._broken_count = 0
        self._has_events = False
        fields = events.telling_fields()
        skim = _skim_type({*fields, *(f"{top}.{name}" for top in HOLDERS for name in fields)})
        self._skim = msgspec.json.Decoder(skim).decode
        self._type_of = attrgetter(_attribute(TYPE.partition("|")[0]))
        self._odd = skim()

    def read(self, ledger: Path) -> None:
        number = 1
        for lines in _blocks(ledger):
            self._read_block(lines, number)
            numbered = zip(count(number + len(lines) - 1, -1), reversed(lines))
            said = (each for each in numbered if each[1].strip())
            self._last.extend(list(islice(said, self._last.maxlen))[::-1])
            number += len(lines)

    def faults(self) -> list[Signal]:
        if not self._broken:
            return []
        line, text = self._broken[0]
        message = f"line {line} of {self._name} is broken or cut off"
        return [
            Signal(
                Severity.WARN,
                one_line(message, self._broken_count),
                line,
                "broken_line" if self._has_events else "broken_file",
                pointers=tuple(line_pointer(self._name, number) for number, _ in self._broken),
                actual={"text": text.decode(errors="replace")},
            )
        ]

    def timeline(self) -> list[Event]:
        return [self._event(number, line) for number, line in self._last]

    def _read_block(self, lines: list[bytes], first_number: int) -> None:
        skims = _skimmed(lines, self._skim, self._odd)
        self._has_events = self._has_events or any(_parsed(line) for line in lines)
        types = list(map(self._type_of, skims))
        wanted = {name for name in set(types) if not name or self._events.rules_for(str(name))}
        alike: dict[Any, list[int]] = {}
        for index in compress(count(), map(wanted.__contains__, types)) if wanted else ():
            skim = skims[index]
            alike.setdefault(index if skim is self._odd else skim, []).append(index)
        for indices in alike.values():
            first = _parsed(lines[indices[0]]) if len(indices) > 1 else None
            if first and self._events.stands_for_its_like(first):
                self._read_line(lines[indices[0]], first_number + indices[0], len(indices))
            else:
                for index in indices:
                    self._read_line(lines[index], first_number + index)

    def _read_line(self, line: bytes, number: int, times: int = 1) -> None:
        if (event := _parsed(line)) is not None:
            self._events.add(event, self._name, line_pointer(self._name, number), number, times)
        elif line.decode("utf-8-sig", errors="replace").strip():
            self._broken_count += 1
            if len(self._broken) < _MOST_POINTERS:
                self._broken.append((number, line.strip()[:_SHOWN_BYTES]))

    def _event(self, number: int, line: bytes) -> Event:
        pointer = line_pointer(self._name, number)
        if (event := _parsed(line)) is not None:
            return self._events.for_timeline(event, pointer, number)
        return Event(
            event_index=number,
            severity=Severity.WARN,
            message="broken or cut off",
            pointer=pointer,
            event_type="broken_line",
        )


def parse_json(data: bytes) -> Any:
    """Python's own harnesses write NaN, which is no JSON, so it is kept as text."""
    try:
        return json.loads(data.decode("utf-8-sig", errors="replace"), parse_constant=str)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parsed(line: bytes) -> Facts | None:
    try:
        event = parse_json(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


def _blocks(ledger: Path) -> Iterator[list[bytes]]:
    with ledger.open("rb") as file:
        while block := file.read(_BLOCK_SIZE):
            block += (rest := file.readline(_LONGEST_LINE))
            while rest and not rest.endswith(b"\n"):  # what is skipped leaves the line broken
                rest = file.readline(_LONGEST_LINE)
            yield block.removesuffix(b"\n").split(b"\n")


def _skimmed(lines: list[bytes], skim: Callable[[bytes], Any], odd: object) -> list[Any]:
    """`odd` stands for each line that is broken, or has an object where a plain value is usual."""
    skims: list[Any] = []
    unread = iter(lines)
    while True:
        try:
            skims.extend(map(skim, unread))
        except (ValueError, RecursionError):
            skims.append(odd)
        else:
            return skims


def _skim_type(paths: Iterable[str]) -> type[msgspec.Struct]:
    """A struct with those fields, of which `a.b` is one in the object `a`."""
    inner: dict[str, list[str]] = {}
    for name, _, rest in (path.partition(".") for path in sorted(paths)):
        inner.setdefault(name, []).extend(filter(None, [rest]))
    fields: list[Any] = [
        (_attribute(name), _Plain | _skim_type(below) if below else _Plain, None)
        for name, below in inner.items()
    ]
    names = {_attribute(name): name for name in inner}
    return msgspec.defstruct("Skim", fields, rename=names, frozen=True, gc=False)


def _attribute(name: str) -> str:
    return f"field_{name.encode().hex()}"
