"""Whether a write took in a partition that someone asks about."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal, InvalidOperation
from typing import Any

from lineage_emitters.events.parsing import time_of
from lineage_emitters.graph.model import REPLACING, Slices, Use

MAX_SHOWN = 5  # Of a write's partitions.
DAY = 86_400

Asked = Sequence[tuple[str | None, str]]  # Each a column, or None for any, and its value.

_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def parse(text: str) -> Asked:
    """`day=2025-03-01`, `day=2025-03-01/country=DE` (or with commas), or a bare value."""
    parts = re.split(r"\s*(?:[/,]|\sand\s)\s*(?=[^/,=]+=)", text.strip().strip("/"), flags=re.IGNORECASE)
    asked = [
        (column.strip().lower() or None, value.strip().strip("'\""))
        for column, _, value in (part.rpartition("=") for part in parts)
    ]
    if not all(value for _, value in asked) or any(column and column[-1] in "<>!" for column, _ in asked):
        raise ValueError("must be one partition, such as day=2025-03-01 or day=2025-03-01/country=DE")
    return asked


def shown(use: Use, slices: Slices | None) -> str | None:
    if slices:
        listed = [" and ".join(map(_bound, each)) for each in slices[:MAX_SHOWN]]
        return "; ".join(listed) + f"; and {len(slices) - MAX_SHOWN:,} more" * (len(slices) > MAX_SHOWN)
    period = use.nominal or use.run.nominal
    return f"{shown_period(period)} (nominal)" if period and not (use.replaces or use.run.is_static) else None


def shown_period(period: Sequence[float]) -> str:
    """By its own clock."""
    zone = timezone(timedelta(seconds=sum(period[2:])))
    start, end = (datetime.fromtimestamp(each, zone).isoformat(" ", "seconds")[:19] for each in period[:2])
    if start.endswith(" 00:00:00") and end.endswith(" 00:00:00"):
        start, end = start[:10], end[:10]
    elif period[2:]:
        return f"{start} to {end} {zone}"
    return start if start == end else f"{start} to {end}"


def covers(use: Use, slices: Slices | None, asked: Asked) -> str | None:
    """`exact`, `nominal` (the run was meant for that time), `whole`, `no`, or None if it does not say."""
    if slices:
        verdicts = {_holds(each, asked) for each in slices}
        return "exact" if True in verdicts else None if None in verdicts else "no"
    period, spans = use.nominal or use.run.nominal, [span for _, value in asked if (span := _span(value))]
    is_meant = period and spans and all(_meets(span, period) for span in spans)
    if use.operation in REPLACING:
        return "whole"
    return "nominal" if is_meant else "no" if (period and spans) or use.rows == 0 else None


def _bound(bound: Sequence[str]) -> str:
    return "=".join(bound[::2]) if bound[1] == "=" else " ".join(bound)


def _holds(bounds: Sequence[Sequence[str]], asked: Asked) -> bool | None:
    """None if they do not speak of any column that is asked about."""
    by_column: dict[str, list[Sequence[str]]] = {}
    for bound in bounds:
        by_column.setdefault(bound[0].lower(), []).append(bound)
    verdicts = [
        _within(value, by_column[column])
        if column
        else any(_within(value, each) and _is_alike(value, each) for each in by_column.values())
        for column, value in asked
        if column is None or column in by_column
    ]
    return all(verdicts) if verdicts else None


def _within(value: str, bounds: Sequence[Sequence[str]]) -> bool:
    return all(_satisfies(value, sign, limit) for _, sign, limit in bounds)


def _is_alike(value: str, bounds: Sequence[Sequence[str]]) -> bool:
    """A bare date is not held against a range of names."""
    return all(
        (_span(value) is None, _number(value) is None) == (_span(limit) is None, _number(limit) is None)
        for _, _, limit in bounds
    )


def _satisfies(value: str, sign: str, limit: str) -> bool:
    """A date stands for its whole day: it is enough that a moment of it does."""
    if (span := _span(value)) and (other := _span(limit)):
        if sign == "=":
            return span[0] <= other[1] and other[0] <= span[1]
        is_both_dates = span[0] != span[1] and other[0] != other[1]
        return _COMPARE[sign](span[0] if "<" in sign or is_both_dates else span[1], other[0])
    if (number := _number(value)) is not None and (against := _number(limit)) is not None:
        return _COMPARE[sign](number, against)
    return _COMPARE[sign](value, limit)


def _meets(span: tuple[float, float], period: Sequence[float]) -> bool:
    """A date is one of the period's own zone."""
    start, end = (each + sum(period[2:]) * (span[0] != span[1]) for each in period[:2])
    return start <= span[1] and (span[0] < end or span[0] <= start)


def _span(value: str) -> tuple[float, float] | None:
    """Its first and its last moment."""
    is_date = bool(_DATE.fullmatch(value))
    time = time_of(f"{value}T00:00" if is_date else value)
    return (time.timestamp(), time.timestamp() + (DAY - 1e-3) * is_date) if time else None


def _number(value: str) -> Decimal | None:
    with suppress(InvalidOperation):
        return number if (number := Decimal(value)).is_finite() else None
    return None
