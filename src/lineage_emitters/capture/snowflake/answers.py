"""What Snowflake said of a statement, read without moving the user's cursor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from lineage_emitters.capture.snowflake.side import MAX_ROWS, Rows

_WRITTEN = ("number of rows inserted", "number of rows updated", "rows_loaded", "rows_unloaded", "row_count")
_COUNTS = (*_WRITTEN, "number of rows deleted")


@attrs.frozen
class Answer:
    rows: int | None = None  # Inserted, updated, loaded or unloaded.
    files: tuple[str, ...] = ()  # Those that were loaded.


def of(cursor: Any, verb: str) -> Answer:
    """`rowcount` will not do: it counts COPY's files, CREATE's message and the rows that MERGE deleted."""
    names = [column[0].lower() for column in cursor.description or ()]
    if verb == "copy" and names == ["status"]:  # It found no file to load.
        return Answer(0)
    if any(name.startswith(_COUNTS) for name in names) and (rows := _result(cursor, names)) is not None:
        counts = (value for row in rows for name, value in row.items() if name.startswith(_WRITTEN))
        files = tuple(str(row["file"]) for row in rows if "file" in row)
        return Answer(sum(int(each or 0) for each in counts), files)
    stats = getattr(cursor, "stats", None)  # In later versions of the connector.
    known = [getattr(stats, f"num_rows_{what}", None) for what in ("inserted", "updated")]
    return Answer(sum(each or 0 for each in known) if known != [None, None] else None)


def of_many(cursor: Any, verb: str, *, deletes: bool) -> Answer:
    """After `executemany`, only `rowcount` speaks of all the executions."""
    count = cursor.rowcount
    is_sound = verb in ("insert", "update", "merge") and not deletes
    return Answer(count if is_sound and isinstance(count, int) and count >= 0 else None)


def _result(cursor: Any, names: list[str]) -> Rows | None:
    """Only if all of it came with the answer: a batch that has a size would have to be downloaded."""
    batches = cursor.get_result_batches()
    if not batches or any(each.compressed_size for each in batches):
        return None
    if sum(each.rowcount for each in batches) > MAX_ROWS:
        return None
    rows = [row for batch in batches for row in batch]
    if any(isinstance(row, Exception) for row in rows):
        return None
    return [dict(zip(names, row.values() if isinstance(row, Mapping) else row, strict=False)) for row in rows]
