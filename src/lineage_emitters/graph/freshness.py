"""Whether data came in time. `times` are those of a dataset's writes, in order."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from lineage_emitters.config.rules import Deadline, Window

MAX_AHEAD = 300.0  # An emitter's clock may be so far ahead of ours.
_REACH = 8 * 86_400.0  # Any deadline falls due within it.


class Miss(NamedTuple):
    window: Window
    last: float | None  # The last write before it opened.
    came: float | None  # The first write after it was due.


def parted(times: Sequence[float], now: float) -> tuple[Sequence[float], Sequence[float]]:
    """Those that count, and those in the future, which would hide all lateness until their time."""
    at = bisect_right(times, now + MAX_AHEAD)
    return times[:at], times[at:]


def is_stale(times: Sequence[float], within: float, now: float) -> bool:
    return not times or now - times[-1] > within


def miss_in(times: Sequence[float], window: Window) -> Miss | None:
    first = bisect_left(times, window.opens)
    if first < len(times) and times[first] <= window.due:
        return None
    return Miss(window, times[first - 1] if first else None, times[first] if first < len(times) else None)


def windows_around(deadline: Deadline, now: float) -> tuple[Window, Window]:
    """The last that has fallen due, and the next."""
    *_, last = deadline.windows(now - _REACH, now)
    return last, next(deadline.windows(now, now + _REACH))


def last_miss(times: Sequence[float], last: Window, coming: Window) -> Miss | None:
    """Of the last window, unless the coming one has been met already."""
    return None if times and times[-1] >= coming.opens else miss_in(times, last)
