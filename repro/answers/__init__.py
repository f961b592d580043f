"""Tap a bench's random draws, so that they can be logged and fed back. Bytes in, bytes out."""

from repro.answers.drawn import drawn_sites, read_drawn
from repro.answers.feeds import feed, read_feed
from repro.answers.grouping import transactions
from repro.answers.model import Answer, Taps, show
from repro.answers.shipped.places import DRAWN, FEED, FOLDER
from repro.answers.tapping import is_tappable, tap
from repro.model import Site

__all__ = [
    "DRAWN",
    "FEED",
    "FOLDER",
    "Answer",
    "Site",
    "Taps",
    "drawn_sites",
    "feed",
    "is_tappable",
    "read_drawn",
    "read_feed",
    "show",
    "tap",
    "transactions",
]
