"""The rules for groups and events that a project can write in `repro.toml`."""

from repro.model import Frozen


class GroupRule(Frozen, frozen=True):
    match: str


class EventRule(Frozen, frozen=True):
    event_type: str
