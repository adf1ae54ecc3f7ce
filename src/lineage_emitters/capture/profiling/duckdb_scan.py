"""Scans a DuckDB table on a cursor of its own, which sees only what is committed."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from types import ModuleType
from typing import Any

from lineage_emitters.capture.profiling.scans import GONE, LATE, MAX_COUNTED, NoScan, Scan
from lineage_emitters.capture.quoting import identifier
from lineage_emitters.guard import shielded
from lineage_emitters.sql.catalog import TableName

MAX_STOP_SECONDS = 2.0  # For a query to notice that it is interrupted.
_NUDGE_SECONDS = 0.02

# Gives a new cursor and the table's name there, and closes whatever it has opened.
Opener = Callable[[], AbstractContextManager[tuple[Any, TableName]]]


class Scanning:
    """On a thread, since DuckDB has no time limit, and a query can only be interrupted from outside."""

    def __init__(self, duckdb: ModuleType, opener: Opener) -> None:
        self._duckdb, self._opener = duckdb, opener
        self._done = threading.Event()  # After Ctrl-C in `join`, Python 3.11 takes a live thread for ended.
        self._cursor: Any = None
        self._lock = threading.Lock()  # So that no cursor is interrupted while it is being closed.
        self._found: Scan | None = None
        self._why_not: str | None = None
        self._why_stopped: str | None = None

    def result(self, deadline: float) -> Scan | None:
        threading.Thread(target=self._work, name="lineage-emitters-profile", daemon=True).start()
        try:
            self._done.wait(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        finally:  # Also for Ctrl-C.
            self.stop(LATE)
        if self._found is None and (reason := self._why_stopped or self._why_not):
            raise NoScan(reason)
        return self._found

    def stop(self, reason: str) -> None:
        """Again and again, since an interrupt between two queries is lost."""
        deadline = time.monotonic() + MAX_STOP_SECONDS
        while not self._done.is_set() and time.monotonic() < deadline:
            self._why_stopped = self._why_stopped or reason
            with self._lock, suppress(self._duckdb.Error):
                if self._cursor is not None:
                    self._cursor.interrupt()
            self._done.wait(_NUDGE_SECONDS)

    def _work(self) -> None:
        with shielded("take a column profile"):
            try:
                with self._opener() as (self._cursor, table):
                    try:
                        self._found = self._scan(self._cursor, identifier(*_as_spelt(self._cursor, table)))
                    finally:
                        with self._lock:
                            self._cursor = None
            except NoScan as reason:
                self._why_not = str(reason)
            except self._duckdb.CatalogException:
                self._why_not = GONE
            except self._duckdb.Error as error:
                self._why_not = f"DuckDB raised {type(error).__name__}"
        self._done.set()

    def _scan(self, cursor: Any, table: str) -> Scan | None:
        # A cursor is a session of its own. The user may have locked the configuration, or lack time zones.
        with suppress(self._duckdb.Error):
            cursor.execute("SET SESSION enable_progress_bar = false")
        described = cursor.execute(f"DESCRIBE {table}").fetchall()
        try:
            cursor.execute(f"DESCRIBE SELECT rowid FROM {table}").fetchall()
        except self._duckdb.BinderException:  # A view. Listing the views would ask every attached database.
            return None
        if any("WITH TIME ZONE" in kind for _, kind, *_ in described):
            with suppress(self._duckdb.Error):
                cursor.execute("SET SESSION TimeZone = 'UTC'")
        if self._why_stopped:
            return None
        names = [name for name, *_ in described]
        found = {place: figures for place, *figures in cursor.execute(_query(table, names)).fetchall()}
        places = range(min(len(names), MAX_COUNTED) + 1)
        (rows, _, total), *columns = (found.get(place, (0, 0, 0)) for place in places)
        return Scan.of(names, [rows, total, *(count for each in columns for count in each[:2])])


def _as_spelt(cursor: Any, table: TableName) -> TableName:
    """Our names are in lower case, and DuckDB disregards only that of ASCII letters."""
    if "".join(filter(None, table)).isascii():
        return table
    listed = cursor.execute("SELECT database_name, schema_name, table_name FROM duckdb_tables()").fetchall()
    folded = identifier(*table).lower()
    alike = [TableName(*each) for each in listed if identifier(*each).lower() == folded]
    if len(alike) > 1:
        raise NoScan("several tables differ only by the case of their names")
    return alike[0] if alike else table


def _query(table: str, names: list[str]) -> str:
    """For the whole row, and then for each column: its values, its distinct values and their hashes' sum.

    All go into one hash table, which can spill. A `count(DISTINCT)` for each of 200 columns needs gigabytes.
    Values are hashed as text, since `hash` takes `[]` for NULL; and rows by MD5, which no version changes.
    """
    texts = [f"t.{identifier(name)}::VARCHAR" for name in names]
    row = ", ".join(f"strlen({each}), ':', {each}, ','" for each in texts)  # `concat` passes over a NULL.
    cells = (f"CASE WHEN {each} IS NOT NULL THEN hash({each}) END" for each in texts[:MAX_COUNTED])
    hashes = [f"md5_number_lower(concat({row}))", *cells]
    return f"""
        SELECT place, sum(times), count(*), sum(digest::HUGEINT * times) FROM (
          SELECT place, digest, count(*) AS times FROM (
            SELECT unnest(range({len(hashes)})) AS place, unnest([{", ".join(hashes)}]) AS digest
            FROM {table} t)
          WHERE digest IS NOT NULL GROUP BY place, digest)
        GROUP BY place"""
