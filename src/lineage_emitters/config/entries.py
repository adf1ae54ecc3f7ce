"""Reads the entries of lineage.toml's tables, and names the one that is wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from lineage_emitters.config import values as read

MAX_ENTRIES = 10_000  # Of each kind.
MAX_LISTED = 1_000  # Datasets or columns in one entry.
MAX_NAME = 4_096

_Entry = TypeVar("_Entry")

_OTHER_WORDS = {
    **dict.fromkeys(("source", "upstream", "input", "inputs", "old"), "from"),
    **dict.fromkeys(("target", "downstream", "output", "outputs", "new"), "to"),
    "type": "kind",
    "table": "dataset",
    **dict.fromkeys(("freshness", "max_age"), "fresh_within"),
    **dict.fromkeys(("row_count", "volume", "drift"), "rows"),
    **dict.fromkeys(("tz", "zone"), "timezone"),
}


class DeclarationError(ValueError):
    """Its text names the entry that is wrong, and the likely fix."""


def entries(
    tables: Mapping[str, object], key: str, parse_entry: Callable[[dict[str, Any]], _Entry]
) -> tuple[_Entry, ...]:
    given = tables.get(key, [])
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        raise DeclarationError(f"each of the {key} must start with [[{key}]], in double brackets")
    if len(given) > MAX_ENTRIES:
        raise DeclarationError(f"there are more than {MAX_ENTRIES:,} [[{key}]]")
    found = []
    for number, entry in enumerate(given, 1):
        try:
            found.append(parse_entry(read.folded_keys(entry)))
        except ValueError as error:
            raise DeclarationError(f"[[{key}]] {number}: {error}") from None
    return tuple(found)


def read_keys(
    entry: Mapping[str, object], parsers: Mapping[str, Callable[[object], Any]], needed: tuple[str, ...]
) -> dict[str, Any]:
    values = {}
    for key, given in entry.items():
        if key not in parsers:
            fix = read.did_you_mean(_OTHER_WORDS.get(key, key), parsers)
            raise ValueError(f"unknown key {key[:100]!r}{fix or '; the keys are ' + ', '.join(parsers)}")
        try:
            values[key] = parsers[key](given)
        except ValueError as error:
            raise ValueError(f"{key} {error}") from None
    if missing := [key for key in needed if key not in values]:
        raise ValueError(f"it needs {' and '.join(missing)}")
    return values


def parse_name(value: object) -> str:
    if len(text := read.parse_text(value)) > MAX_NAME:
        raise ValueError(f"is longer than {MAX_NAME:,} characters")
    return text.encode(errors="replace").decode()


def listed(value: object) -> list[object]:
    """One value stands for a list of it."""
    if not isinstance(value, list):
        return [value]
    if not 0 < len(value) <= MAX_LISTED:
        raise ValueError(f"must list 1 to {MAX_LISTED:,} names")
    return value
