"""Moments as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone

from lineage_emitters.config.values import parse_duration

# A `+` that has gone through a URL unescaped arrives as a space.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
    r"(?: ?(?:z|utc)|(?: ?([+-])| )(\d\d):?(\d\d)?)?)?"
)


def parse_time(text: str, now: datetime) -> datetime:
    """ISO 8601, a date, `2h ago` or `now`. With no zone it is in UTC, and a date is its first moment."""
    words = " ".join(text[:100].lower().split())
    if words == "now":
        return now
    with suppress(ValueError):
        if words.endswith("ago"):
            return now - parse_duration(words.removesuffix("ago"))
        if match := _ISO.fullmatch(words):
            day, hour, minute, second, fraction, sign, hours, minutes = match.groups("")
            clock = f"{hour:0>2}:{minute:0>2}:{second:0>2}.{fraction:0<6.6}"
            time = datetime.fromisoformat(f"{day}T{clock}{sign or '+'}{hours:0>2}:{minutes:0>2}")
            if 1900 <= time.year < 3000:
                return time.astimezone(timezone.utc)
    raise ValueError('must be a time such as 2025-03-01T02:00:00Z, 2025-03-01 or "2h ago"')
