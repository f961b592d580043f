"""What `repro` keeps on this machine, and how it survives being killed."""

from repro.machine.folders import (
    cache_folder,
    data_folder,
    forget,
    key_of,
    latest_first,
    remember,
    remove_abandoned_scratch,
    scratch_folder,
)
from repro.machine.interrupts import uninterrupted
from repro.machine.owners import has_gone, owner
from repro.machine.whole import (
    is_partial,
    link_or_copy,
    partial_folder,
    remove_abandoned,
    written_whole,
)

__all__ = [
    "cache_folder",
    "data_folder",
    "forget",
    "has_gone",
    "is_partial",
    "key_of",
    "latest_first",
    "link_or_copy",
    "owner",
    "partial_folder",
    "remember",
    "remove_abandoned",
    "remove_abandoned_scratch",
    "scratch_folder",
    "uninterrupted",
    "written_whole",
]
