"""The rules for groups and events that a project can write in `repro.toml`: see docs/triage.md."""

from typing import Annotated, Literal

from msgspec import Meta

from repro.model import Frozen

Text = Annotated[str, Meta(min_length=1)]
Value = str | bool | int
Conditions = dict[Text, Value | tuple[Value, ...]]


class GroupRule(Frozen, frozen=True):
    """What becomes of the failures whose signature matches. The first rule that matches holds."""

    match: Text
    name: Text | None = None  # failures that get one name are one group
    split: Text | None = None  # failures in which this finds different text are different groups


class EventRule(Frozen, frozen=True):
    """Which events of a ledger are signals. The first rule that matches holds."""

    event_type: Text | tuple[Text, ...]
    severity: Literal[0, 1, 2] = 2
    when: Conditions = {}  # all of these fields have one of their values
    unless: Conditions = {}  # and none of these
    message: str = "{event_type}"
    pointers: tuple[Text, ...] = ()  # fields that name files of the run
    ignore: bool = False
