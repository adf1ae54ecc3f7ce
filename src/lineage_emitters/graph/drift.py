"""Whether a job's latest figure is unlike its earlier ones. On logarithms, half is as far as twice.

Each earlier week gives an estimate: its figure at the same time of week, scaled by how the last few runs
compare with that week's. Their median allows for a weekly rhythm and for growth, and bears a bad run or two.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime, timezone, tzinfo
from itertools import pairwise
from statistics import median
from typing import NamedTuple

DAY = 86_400.0
WEEK = 7 * DAY
WEEKS = 6  # That are looked back over.
RECENT = 7  # Runs that give the present level.
MIN_RUNS = 5  # Before the one that is judged.
DEVIATIONS = 3.4
MAX_SLACK = 12 * 3600.0  # Between two runs that count as at the same time of week.
MIN_SLACK = 600.0

_MAD = 1.4826  # A normal distribution's deviation, in median deviations.
_ENOUGH_PAIRS = 6
_AT_ODDS = math.log(1.5)
_RARE = 0.2  # A job that strays so far in more of its runs is just like that.

Point = tuple[float, float]  # A time and a figure.


class Scale(NamedTuple):
    least: float  # The least change that counts, as a share of the smaller figure,
    floor: float  # and in the figure's own unit.
    offset: float  # Added to each figure, so that 0 has a logarithm.


class Drift(NamedTuple):
    usual: float
    is_weekly: bool  # `usual` is for this time of week.


class TooShort(NamedTuple):
    reason: str


def judge(points: Sequence[Point], scale: Scale, zone: tzinfo = timezone.utc) -> Drift | TooShort | None:
    """Of the last of `points`, which are in order."""
    if (earlier := len(points) - 1) < MIN_RUNS:
        return TooShort(f"its history is too short: {earlier} of the {MIN_RUNS} earlier runs that it takes")
    times = [time if zone is timezone.utc else _on_the_clock(time, zone) for time, _ in points]
    logs = [math.log(value + scale.offset) for _, value in points]
    gap = median(after - before for before, after in pairwise(times[-RECENT - 1 :]))
    series = _Series(times, logs, min(max(gap / 2, MIN_SLACK), MAX_SLACK), WEEK)
    if not (estimates := series.estimates()) and gap <= MAX_SLACK:
        series = series._replace(period=DAY)
        estimates = series.estimates()
    expected = median(estimates or logs[-RECENT - 1 : -1])
    if len(estimates) == 2 and abs(estimates[0] - estimates[1]) > _AT_ODDS:  # Either may be the odd one.
        expected = min(estimates, key=lambda each: abs(each - logs[-1]))
    value, usual, away = points[-1][1], max(math.exp(expected) - scale.offset, 0), abs(logs[-1] - expected)
    has_vanished = value == 0 and usual > 0.99 * scale.offset
    if away < math.log1p(scale.least) or (abs(value - usual) < scale.floor and not has_vanished):
        return None
    span, is_weekly = times[-1] - times[0], bool(estimates) and series.period == WEEK
    if not series.is_far(away, len(estimates)):
        said = "it differs, but its history is too short to know how much it varies"
        return TooShort(said) if span < 3 * WEEK else None
    if not is_weekly and DAY < span < WEEK and times[-1] // DAY != times[-1 - RECENT // 2] // DAY:
        return TooShort("it differs, but its history is too short to have a run on this day of the week")
    return Drift(usual, is_weekly)


def _on_the_clock(time: float, zone: tzinfo) -> float:
    return datetime.fromtimestamp(time, zone).replace(tzinfo=timezone.utc).timestamp()


class _Series(NamedTuple):
    times: Sequence[float]
    logs: Sequence[float]
    slack: float
    period: float  # A week, or a day for a job that runs often and has no earlier week.

    def estimates(self) -> list[float]:
        last, found = len(self.logs) - 1, list[float]()
        for weeks in range(1, WEEKS + 1):
            if (then := self._twin(last, weeks)) is not None:
                shifts = self._shifts(range(max(last - RECENT, 0), last), weeks)
                if len(shifts) > RECENT // 2 or not found:
                    found.append(self.logs[then] + (median(shifts) if len(shifts) > 2 else 0))
        return found

    def is_far(self, away: float, estimates: int) -> bool:
        """By how much runs differ from a week before, or failing that, from the run before."""
        shifts = self._shifts(range(len(self.logs) - 1), 1) if estimates else []
        has_steps = bool(estimates) and len(shifts) < _ENOUGH_PAIRS  # Into the weekend and out of it.
        if len(shifts) < _ENOUGH_PAIRS:
            shifts = [after - before for before, after in pairwise(self.logs[:-1])]
        middle = median(shifts)
        sizes = [abs(each - middle) for each in shifts]
        rough = _MAD * median(sizes)
        kept = [each for each in sizes if each <= 3 * rough]
        deviation = math.sqrt(sum(each**2 for each in kept) / len(kept) / 2)
        # An estimate has an error of its own, and a deviation from few runs may be too small.
        error = deviation * math.sqrt(1.25 + 1.25 / (estimates or RECENT))
        strays = 0 if has_steps else sum(each > max(away * 0.7, 3 * rough) for each in sizes)
        return away > (DEVIATIONS + 6 / len(sizes)) * error and strays <= max(_RARE * len(sizes), 2)

    def _shifts(self, places: range, weeks: int) -> list[float]:
        twins = ((at, self._twin(at, weeks)) for at in places)
        return [self.logs[at] - self.logs[then] for at, then in twins if then is not None]

    def _twin(self, at: int, weeks: int) -> int | None:
        """The run at the same time of week, so many weeks before."""
        times, wanted = self.times, self.times[at] - weeks * self.period
        after = bisect_left(times, wanted, 0, at)
        nearest = after - 1 if after and wanted - times[after - 1] < times[after] - wanted else after
        return nearest if abs(times[nearest] - wanted) <= self.slack else None
