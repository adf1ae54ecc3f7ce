"""Counts and lists, as messages give them."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice

MAX_NAMED = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Collection[str], most: int = MAX_NAMED) -> str:
    listed = ", ".join(islice(names, most))
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed
