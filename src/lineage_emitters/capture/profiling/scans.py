"""What a scan gives, whatever the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lineage_emitters.model import ColumnCounts

MAX_COUNTED = 200  # Columns with counts, from the first. The checksum covers all.

GONE = "the table is no longer there"
LATE = "`column_profiles_timeout` has passed"


class NoScan(Exception):
    """The reason holds nothing that the engine said, since that can quote a value."""


class Scan(NamedTuple):
    rows: int
    total: int  # The sum of the rows' hashes: their order does not count, and duplicates do not cancel.
    columns: tuple[ColumnCounts, ...]

    @classmethod
    def of(cls, names: Sequence[str], figures: Sequence[int]) -> Scan:
        """`figures` are the rows, the total, and then each column's values and distinct values."""
        rows, total, *counts = map(int, figures)
        columns = zip(names[:MAX_COUNTED], counts[::2], counts[1::2], strict=True)
        return cls(
            rows, total, tuple(ColumnCounts(name, rows - held, unlike) for name, held, unlike in columns)
        )


# Scans one table by a deadline in monotonic time, or raises `NoScan`. None: it is a view, or the like.
Scanner = Callable[[float], Scan | None]
