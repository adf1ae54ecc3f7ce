"""Whether data came in time. `times` are those of a dataset's writes, in order."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from lineage_emitters.config.rules import Deadline, Window

WEEK = 7 * 86_400.0
LOOKED_BACK = WEEK + 2 * 86_400  # It holds the last window of any deadline.


class Miss(NamedTuple):
    window: Window
    last: float | None  # The last write before it opened.
    came: float | None  # The first write after it was due.


def is_stale(times: Sequence[float], within: float, now: float) -> bool:
    return not times or now - times[-1] > within


def miss_in(times: Sequence[float], window: Window) -> Miss | None:
    first = bisect_left(times, window.opens)
    if first < len(times) and times[first] <= window.due:
        return None
    return Miss(window, times[first - 1] if first else None, times[first] if first < len(times) else None)


def last_miss(times: Sequence[float], deadline: Deadline, now: float) -> Miss | None:
    """Of the last deadline that has passed, unless the next has been met already."""
    *_, last = deadline.windows(now - LOOKED_BACK, now)
    coming = next(deadline.windows(now, now + LOOKED_BACK))
    return None if bisect_right(times, coming.opens) < len(times) else miss_in(times, last)
