"""Scans a DuckDB table on a cursor of its own, which sees only what is committed."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from types import ModuleType
from typing import Any

from lineage_emitters.capture.profiling.scans import GONE, LATE, MAX_COUNTED, NoScan, Scan, identifier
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
        self._thread = threading.Thread(target=self._work, name="lineage-emitters-profile", daemon=True)
        self._cursor: Any = None
        self._lock = threading.Lock()  # So that no cursor is interrupted while it is being closed.
        self._found: Scan | None = None
        self._why_not: str | None = None
        self._why_stopped: str | None = None

    def result(self, deadline: float) -> Scan | None:
        self._thread.start()
        try:
            self._thread.join(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        finally:  # Also for Ctrl-C.
            self.stop(LATE)
        if self._found is None and (reason := self._why_stopped or self._why_not):
            raise NoScan(reason)
        return self._found

    def stop(self, reason: str) -> None:
        """Again and again, since an interrupt between two queries is lost."""
        deadline = time.monotonic() + MAX_STOP_SECONDS
        while self._thread.is_alive() and time.monotonic() < deadline:
            self._why_stopped = self._why_stopped or reason
            with self._lock, suppress(self._duckdb.Error):
                if self._cursor is not None:
                    self._cursor.interrupt()
            self._thread.join(_NUDGE_SECONDS)

    def _work(self) -> None:
        with shielded("take a column profile"):
            try:
                with self._opener() as (self._cursor, table):
                    try:
                        self._found = self._scan(self._cursor, identifier(*table))
                    finally:
                        with self._lock:
                            self._cursor = None
            except NoScan as reason:
                self._why_not = str(reason)
            except self._duckdb.CatalogException:
                self._why_not = GONE
            except self._duckdb.Error as error:
                self._why_not = f"DuckDB raised {type(error).__name__}"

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
        return Scan.of(names, cursor.execute(_query(table, names)).fetchall()[0])


def _query(table: str, names: list[str]) -> str:
    """A row is hashed as text, since `hash` changes between versions, and takes `[]` for NULL."""
    columns = [f"t.{identifier(name)}" for name in names]
    texts = (f"{each}::VARCHAR" for each in columns)
    row = ", ".join(f"strlen({each}), ':', {each}, ','" for each in texts)  # `concat` passes over a NULL.
    counts = "".join(f", count({each}), count(DISTINCT {each})" for each in columns[:MAX_COUNTED])
    return (
        f"SELECT count(*), coalesce(sum(md5_number_lower(concat({row}))::HUGEINT), 0){counts} FROM {table} t"
    )
