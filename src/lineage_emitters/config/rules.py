"""`[[rules]]` and `[tags]`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

import attrs

from lineage_emitters.config import values as read
from lineage_emitters.config.entries import MAX_ENTRIES, DeclarationError, listed, parse_name, read_keys
from lineage_emitters.config.patterns import Pattern
from lineage_emitters.config.schedules import parse_zone

# The keys that ask for something, in the order in which violations are listed.
CHECKS = (
    *("never_receives", "fresh_within", "ready_by", "upstream_healthy"),
    *("rows", "nulls", "duration", "schema"),
)
DEFAULT_OBJECTIVE = 0.99
LEAST_CHANGE = {"rows": 0.3, "duration": 0.5}  # What `true` stands for.

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GOES_WITH = {
    "allow_hashed": ("never_receives",),
    **dict.fromkeys(("ready_after", "days"), ("ready_by",)),
    "timezone": ("ready_by", "rows", "nulls", "duration"),
    "objective": ("fresh_within", "ready_by"),
}


class Window(NamedTuple):
    """A write is in time if it ends within it. In seconds since the epoch."""

    opens: float
    due: float


@attrs.frozen(kw_only=True)
class Deadline:
    at: time
    after: time = time()
    zone: tzinfo = timezone.utc
    days: frozenset[int] = frozenset(range(7))  # Monday is 0.

    def windows(self, start: float, end: float) -> Iterator[Window]:
        """Those that fall due after `start`, up to and with `end`, in order."""
        first, last = (datetime.fromtimestamp(each, self.zone).toordinal() for each in (start, end))
        for day in map(date.fromordinal, range(first, last + 1)):
            due = datetime.combine(day, self.at, self.zone).timestamp()
            if day.weekday() in self.days and start < due <= end:
                eve = day - timedelta(days=self.after >= self.at)
                yield Window(datetime.combine(eve, self.after, self.zone).timestamp(), due)

    def day_of(self, window: Window) -> date:
        return datetime.fromtimestamp(window.due, self.zone).date()

    def __str__(self) -> str:
        return f"{self.at:%H:%M} {self.zone}"


@attrs.frozen(kw_only=True, cache_hash=True)
class Rule:
    datasets: tuple[Pattern, ...]
    never_receives: tuple[str, ...] = ()
    allow_hashed: bool = False
    fresh_within: timedelta | None = None
    ready_by: Deadline | None = None
    upstream_healthy: str | None = None  # `errors`, or `strict` to count tests that only warn.
    rows: float | None = None  # The least change that counts, as a share of the smaller figure.
    duration: float | None = None
    nulls: tuple[str, ...] = ()  # Patterns of columns.
    schema: str | None = None  # `any` or `breaking`.
    zone: tzinfo = timezone.utc
    objective: float = DEFAULT_OBJECTIVE
    owner: str | None = None


class Tagged(NamedTuple):
    tag: str  # In lower case.
    text: str  # `dataset.column`, or a dataset.
    column: str | None = None  # If it is given apart, `text` is the dataset.


def parse_rule(entry: dict[str, Any]) -> Rule:
    values = read_keys(entry, _PARSERS, ("dataset",))
    if not values.keys() & set(CHECKS):
        raise ValueError(f"it checks nothing; give it one of {', '.join(CHECKS)}")
    for key, needed in _GOES_WITH.items():
        if key in values and not values.keys() & set(needed):
            raise ValueError(f"{key} means nothing without {' or '.join(needed)}")
    zone = values.pop("timezone", timezone.utc)
    if "ready_by" in values:
        given = {name: values.pop(key) for name, key in _OF_DEADLINE.items() if key in values}
        values["ready_by"] = Deadline(zone=zone, **given)
    return Rule(datasets=values.pop("dataset"), zone=zone, **values)


def parse_tags(table: object) -> tuple[Tagged, ...]:
    if not isinstance(table, dict):
        raise DeclarationError(
            'tags must be [tags], in single brackets, with lines like pii = ["users.email"]'
        )
    found: list[Tagged] = []
    for tag, given in table.items():
        try:
            places = given if isinstance(given, list) else [given]
            if not places or len(found) + len(places) > MAX_ENTRIES:
                raise ValueError(f"must list a column, and all tags together at most {MAX_ENTRIES:,}")
            found += (_tagged(parse_name(tag).lower(), each) for each in places)
        except ValueError as error:
            raise DeclarationError(f"[tags] {tag[:100]} {error}") from None
    return tuple(dict.fromkeys(found))


def _tagged(tag: str, value: object) -> Tagged:
    if isinstance(value, dict) and (parts := read.folded_keys(value)).keys() == {"dataset", "column"}:
        return Tagged(tag, _pattern(parts["dataset"]).text, _pattern(parts["column"]).text)
    if not isinstance(value, str):
        raise ValueError('must list "dataset.column", or {dataset = "...", column = "..."}')
    return Tagged(tag, _pattern(value).text)


def _pattern(value: object) -> Pattern:
    return Pattern(parse_name(value))


def _clock(value: object) -> time:
    """TOML has times of its own, which may come here as their text."""
    if match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", str(value).strip(), re.ASCII):
        return time(*(int(each or 0) for each in match.groups()))  # type: ignore[arg-type]
    raise ValueError('must be a time of day such as "09:00"; its zone goes in `timezone`')


def _days(value: object) -> frozenset[int]:
    found = set[int]()
    for part in ",".join(map(parse_name, listed(value))).lower().split(","):
        words = [word.strip() for word in part.split("-")]
        ends = [at for word in words for at, day in enumerate(_DAYS) if word[2:] and day.startswith(word)]
        if len(ends) != len(words) or len(ends) > 2:
            raise ValueError('must be days such as "mon-fri" or ["sat", "sun"]')
        found.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return frozenset(found)


def _percent(value: object) -> float | None:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?) ?%", str(value).strip(), re.ASCII)
    return float(match[1]) / 100 if match else None


def _least_change(key: str) -> Callable[[object], float | None]:
    def parse(value: object) -> float | None:
        if isinstance(value, bool):
            return LEAST_CHANGE[key] if value else None
        if not (share := _percent(value)):
            raise ValueError('must be true, or the least change that counts, such as "50%"')
        return share

    return parse


def _objective(value: object) -> float:
    share = _percent(value) if isinstance(value, str) else value
    if not isinstance(share, int | float) or isinstance(share, bool) or not 0 < share <= 1:
        raise ValueError('must be a share such as "99.5%"')
    return float(share)


def _nulls(value: object) -> tuple[str, ...]:
    if isinstance(value, bool):
        return ("*",) * value
    if not isinstance(value, str | list):
        raise ValueError("must be true, or a list of columns")
    return tuple(_pattern(each).text for each in listed(value))


def _switch_or(on: str, word: str, meaning: str) -> Callable[[object], str | None]:
    def parse(value: object) -> str | None:
        if str(value).strip().lower() == word:
            return word
        try:
            return on if read.parse_switch(value) else None
        except ValueError:
            raise ValueError(f'must be true, or "{word}" {meaning}') from None

    return parse


_OF_DEADLINE = {"at": "ready_by", "after": "ready_after", "days": "days"}
_PARSERS: dict[str, Callable[[object], Any]] = {
    "dataset": lambda value: tuple(map(_pattern, listed(value))),
    "never_receives": lambda value: tuple(dict.fromkeys(parse_name(each).lower() for each in listed(value))),
    "allow_hashed": read.parse_switch,
    "fresh_within": read.parse_duration,
    "ready_by": _clock,
    "ready_after": _clock,
    "days": _days,
    "timezone": parse_zone,
    "upstream_healthy": _switch_or("errors", "strict", "to count warnings too"),
    "rows": _least_change("rows"),
    "nulls": _nulls,
    "duration": _least_change("duration"),
    "schema": _switch_or("any", "breaking", "to allow new columns"),
    "objective": _objective,
    "owner": parse_name,
}
