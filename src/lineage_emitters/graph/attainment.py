"""How well a dataset has kept a promise over a period. `times` are those of its writes, in order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lineage_emitters.config.rules import Window
from lineage_emitters.graph.freshness import miss_in


class Attainment(NamedTuple):
    """In seconds, or in deadlines."""

    counted: float
    bad: float
    misses: int  # Spells of stale data, or deadlines.
    last_miss: float | None  # When the last one began.

    def allowed(self, objective: float) -> float:
        """The error budget. It is rounded, or one miss in ten would fail an objective of 90%."""
        return round(self.counted * (1 - objective), 6)


def of_freshness(times: Sequence[float], within: float, seen: float, start: float, end: float) -> Attainment:
    """A dataset that had no write when it was first `seen` is known to be stale only `within` later."""
    known = [each for each in times if each <= end]
    if not known or known[0] > seen:
        known.insert(0, seen)
    bad, misses, last = 0.0, 0, None
    for written, following in zip(known, [*known[1:], end], strict=True):
        if (stale := following - max(written + within, start)) > 0:
            bad, misses, last = bad + stale, misses + 1, written + within
    return Attainment(max(end - start, 0), bad, misses, last)


def of_deadlines(times: Sequence[float], windows: Iterable[Window], start: float, end: float) -> Attainment:
    counted = [window for window in windows if start < window.due <= end]
    missed = [window.due for window in counted if miss_in(times, window)]
    return Attainment(len(counted), len(missed), len(missed), max(missed, default=None))
