"""`[prices]`: what a unit of work costs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from lineage_emitters.config import values as read
from lineage_emitters.config.entries import MAX_LISTED, DeclarationError, parse_name, read_keys
from lineage_emitters.config.patterns import Pattern, matches_whole

MAX_PRICE = 10**12
MAX_CURRENCY = 20  # Characters.

# Each key's measure, and how many of that measure's units it is the price of.
UNITS = {
    "per_hour": ("seconds", 3_600),
    "per_million_rows": ("rows", 10**6),
    "per_gb_written": ("bytes", 10**9),
    "per_gb_read": ("bytes_read", 10**9),
    "per_tib_billed": ("bytes_billed", 2**40),
    "per_slot_hour": ("slot_seconds", 3_600),
}

Rates = tuple[tuple[str, float], ...]  # Each measure with the price of one unit.


@attrs.frozen(kw_only=True)
class Prices:
    currency: str | None = None
    rates: Rates = ()
    by_source: tuple[tuple[str, Rates], ...] = ()  # Each after a pattern of sources.

    def of(self, source: str | None) -> dict[str, float]:
        """The first pattern that matches the source comes before the general rates, key by key."""
        own = next((rates for pattern, rates in self.by_source if matches_whole(pattern, source or "")), ())
        return dict(self.rates + own)


def parse_prices(table: object) -> Prices:
    if not isinstance(table, dict):
        raise DeclarationError("prices must be [prices], in single brackets, with lines like per_hour = 2.5")
    try:
        values = read_keys(
            read.folded_keys(table), {**_PARSERS, "currency": _currency, "sources": _sources}, ()
        )
    except ValueError as error:
        raise DeclarationError(f"[prices] {error}") from None
    prices = Prices(
        currency=values.get("currency"), rates=_rates(values), by_source=values.get("sources", ())
    )
    if not (prices.rates or prices.by_source):
        raise DeclarationError(f"[prices] has no price; give it one of {', '.join(UNITS)}")
    return prices


def _rates(values: Mapping[str, Any]) -> Rates:
    return tuple((measure, values[key] / size) for key, (measure, size) in UNITS.items() if key in values)


def _price(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_PRICE:
        raise ValueError(f"must be a number from 0 to {MAX_PRICE:,}, with no quotes and no currency")
    return float(value)


def _currency(value: object) -> str:
    if len(text := parse_name(value)) > MAX_CURRENCY:
        raise ValueError('must be a short name, such as "USD"')
    return text


def _sources(value: object) -> tuple[tuple[str, Rates], ...]:
    if not isinstance(value, dict) or not all(each and isinstance(each, dict) for each in value.values()):
        raise ValueError('must be tables such as [prices.sources."spark/*"], each with a price')
    if len(value) > MAX_LISTED:
        raise ValueError(f"has more than {MAX_LISTED:,} tables")
    found = []
    for name, table in value.items():
        try:
            rates = _rates(read_keys(read.folded_keys(table), _PARSERS, ()))
            found.append((Pattern(parse_name(name)).text, rates))
        except ValueError as error:
            raise ValueError(f"{name[:100]!r}: {error}") from None
    return tuple(found)


_PARSERS: dict[str, Callable[[object], Any]] = dict.fromkeys(UNITS, _price)
