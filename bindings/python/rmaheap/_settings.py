"""Flags and sizes, spelt as in docs/api.md."""

import enum
import re

from . import _core

Size = int | str


class Flag(enum.IntFlag):
    """The flags of a heap."""

    NO_CACHE = _core.NO_CACHE
    IGNORE_ENV = _core.IGNORE_ENV
    RECYCLE_POOLS = _core.RECYCLE_POOLS
    FIXED = _core.FIXED
    NO_MEMBARRIER = _core.NO_MEMBARRIER
    CHECKED = _core.CHECKED
    TRACK = _core.TRACK
    NO_UCX = _core.NO_UCX
    HOST_FALLBACK = _core.HOST_FALLBACK


class Placement(enum.IntFlag):
    """Where pools lie."""

    PREFAULT = _core.PLACE_PREFAULT
    NUMA = _core.PLACE_NUMA
    TRANSPARENT_HUGE = _core.PLACE_TRANSPARENT_HUGE
    HUGE = _core.PLACE_HUGE
    LAZY = _core.PLACE_LAZY
    NIC = _core.PLACE_NIC
    EXPANDABLE = _core.PLACE_EXPANDABLE
    NO_DUMP = _core.PLACE_NO_DUMP
    GROUP = _core.PLACE_GROUP
    STRICT = _core.PLACE_STRICT


def to_bytes(size: Size) -> int:
    """Reads a size such as "1.5G". Every unit is a power of 1024."""
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"(\d+)(?:\.(\d+))? *(?:([kmgt])(?:i?b)?|b?)", size.strip().lower())
    if not match:
        raise _core.InvalidError(f"{size!r} is not a size; write one such as 4096, 64K or 1.5GiB")
    whole, fraction, unit = match.groups("")
    shift = 10 * ("kmgt".index(unit) + 1) if unit else 0
    return (int(whole + fraction) << shift) // int("1" + "0" * len(fraction))
