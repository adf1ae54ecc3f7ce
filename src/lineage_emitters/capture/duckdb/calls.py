"""Watches calls into DuckDB's driver. Each still gives the result, or the error, that it would without us."""

from __future__ import annotations

import secrets
import threading
import weakref
from collections.abc import Callable, Sequence, Sized
from contextlib import AbstractContextManager
from functools import partial
from types import ModuleType
from typing import Any

from lineage_emitters.capture.duckdb.catalog import DuckDbCatalog
from lineage_emitters.capture.duckdb.connection import (
    COMMIT,
    DIALECT,
    ROLLBACK,
    Connection,
    Planned,
    is_query,
)
from lineage_emitters.capture.profiling import duckdb_files
from lineage_emitters.capture.recording import Recording
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind
from lineage_emitters.sql import text
from lineage_emitters.sql.statements import Statement

Counter = Callable[[Any], int | None]  # From what the driver returned to the rows that it wrote.

STEP = "trace a DuckDB statement"

_TRANSACTION = "SELECT txid_current()"
_TEMPORARY = """
SELECT table_name FROM duckdb_tables() WHERE temporary
UNION ALL SELECT view_name FROM duckdb_views() WHERE temporary AND NOT internal"""


class Driver:
    """The driver's own methods, and what we know of each of its connections."""

    def __init__(self, duckdb: ModuleType) -> None:
        self.module = duckdb
        # The driver calls its own methods, and a Python UDF may call it back.
        self.inside = threading.local()
        self.connect = duckdb.connect
        self.error: type[Exception] = duckdb.Error
        self.execute = duckdb.DuckDBPyConnection.execute
        self.sql = duckdb.DuckDBPyConnection.sql
        self.has_rowcount = int(duckdb.__version__.partition(".")[0]) >= 2  # It is DuckDB 2 or later.
        self._cursor = duckdb.DuckDBPyConnection.cursor
        # Weak, or a connection that the user drops would keep its file locked.
        self._connections: weakref.WeakKeyDictionary[Any, Connection] = weakref.WeakKeyDictionary()
        self._instances: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    def instance(self, native: Any) -> str:
        return self._instances.setdefault(native, secrets.token_hex(4))

    def share_instance(self, native: Any, cursor: Any) -> None:
        self._instances[cursor] = self.instance(native)

    def connection(self, native: Any, recording: Recording, *, is_new: bool = False) -> Connection:
        if native not in self._connections:
            reference = weakref.ref(native)
            catalog = DuckDbCatalog(lambda sql: self.ask_aside(reference(), sql), self.instance(native))
            scan = partial(duckdb_files.scan, self)
            self._connections[native] = Connection(
                catalog, recording, lambda: self._is_open(reference()), scan, is_new=is_new
            )
        connection = self._connections[native]
        connection.work_for(recording)
        return connection

    def natives(self) -> list[Any]:
        """The user's connections, closed ones too."""
        return [native for each in self._connections.keyrefs() if (native := each()) is not None]

    def _is_open(self, native: Any) -> bool:
        return native is not None and self.ask_aside(native, "SELECT 1") is not None

    def ask_aside(self, native: Any, sql: str) -> list[tuple[Any, ...]] | None:
        """On a cursor, which in DuckDB is a connection of its own: the user's is left as it is."""
        try:
            with self._cursor(native) as cursor:
                return list(self.execute(cursor, sql).fetchall())
        except self.error:
            return None


class Call:
    """One call by the user. Only the user's own statements run outside the shield."""

    def __init__(self, driver: Driver, native: Any, recording: Recording) -> None:
        self._driver = driver
        self._native = native
        self._recording = recording
        self.connection = driver.connection(native, recording)
        recording.saw_a_driver = True

    def shield(self) -> AbstractContextManager[None]:
        return shielded(STEP, self._recording.gaps)

    def script(
        self,
        query: Any,
        parameters: object,
        run: Callable[[Any], Any],
        as_user: Callable[..., Any],
        count: Counter,
    ) -> Any:
        """Run a text of any number of statements.

        DuckDB commits them one by one, but counts only the last one's rows and does not say which one
        failed. So, where its parser and ours agree on the pieces, we hand it those in turn.
        """
        pieces: list[str] = []
        parsed = None
        with self.shield():
            pieces = _pieces(query)
            parsed = self._parse(query, pieces) if len(pieces) > 1 else None
            pieces[-1:] = [text.with_paths_bound(each, parameters, DIALECT) for each in pieces[-1:]]
        if len(pieces) <= 1:
            return self.statement("".join(pieces), lambda: run(query), count)
        if parsed is None:
            return self._whole(pieces, lambda: run(query), count)
        for sql, statement in zip(pieces[:-1], parsed, strict=False):
            self.statement(sql, partial(self._to_its_end, as_user, statement), self.count_of_execute)
        return self.statement(pieces[-1], lambda: run(parsed[-1]), count)

    def batch(self, query: Any, parameter_sets: Any, run: Callable[[], Any]) -> Any:
        """Run `executemany`."""
        pieces: list[str] = []
        with self.shield():
            pieces = _pieces(query)
        # DuckDB 1 counts only the last set's rows.
        counted = self._driver.has_rowcount or (
            isinstance(parameter_sets, Sized) and len(parameter_sets) == 1
        )
        count: Counter = self.count_of_execute if counted else lambda _: None
        if len(pieces) > 1:
            return self._whole(pieces, run, count)
        return self.statement("".join(pieces), run, count, batched=True)

    def share_instance(self, cursor: Any) -> None:
        self._driver.share_instance(self._native, cursor)
        self._driver.connection(cursor, self._recording, is_new=True)

    def get_ready(self, *, is_execute: bool, query: Any) -> None:
        """Ask a connection what it was left with, where that does no more to a result than the call will."""
        driver = self._driver
        if not (is_execute or driver.has_rowcount) and isinstance(query, str) and is_query(query):
            return  # DuckDB 1 would cut short a result that is being read.
        ask = driver.execute if is_execute else driver.sql
        # An attached database can make the listing fail, and that would abort the user's transaction.
        may_list = driver.ask_aside(self._native, _TEMPORARY) is not None
        try:
            ((first, path),) = ask(self._native, f"{_TRANSACTION}, current_setting('search_path')").fetchall()
            ((second,),) = ask(self._native, _TRANSACTION).fetchall()
            temporary = [name for (name,) in ask(self._native, _TEMPORARY).fetchall()] if may_list else []
        except driver.error:  # It is closed, busy or aborted, and so the call can write nothing.
            return
        self.connection.learn(path, temporary, in_transaction=first == second)

    def statement(
        self, sql: str, run: Callable[[], Any], count: Counter | None = None, *, batched: bool = False
    ) -> Any:
        """`batched`: a failure can leave the rows before it written."""
        planned = Planned(Statement())
        with self.shield():
            planned = self._unless_doomed(self.connection.plan(sql))
        try:
            result = run()
        except BaseException:
            with self.shield():
                if planned.control == COMMIT:
                    self.connection.roll_back()
                elif batched and planned.statement.steps and not self.connection.in_transaction:
                    self._partly_run("executemany")
            raise
        with self.shield():
            self.connection.succeeded(planned, count(result) if count and planned.counts_rows else None)
        return result

    def count_of_execute(self, _result: Any) -> int | None:
        native = self._native
        if self._driver.has_rowcount:
            return int(native.rowcount) if native.rowcount >= 0 else None
        if [column[0] for column in native.description or ()] != ["Count"]:
            return None
        # DuckDB 1 gives the count only as the result. Take it, and put an equal result in its place.
        rows = native.fetchall()
        count = int(rows[0][0]) if rows else None
        self._driver.execute(native, f'SELECT {count or 0}::BIGINT AS "Count" LIMIT {len(rows)}')
        return count

    def count_of_sql(self, relation: Any) -> int | None:
        """DuckDB 2 returns the count as a relation, which can be read any number of times; 1 drops it."""
        counted = self._driver.has_rowcount and relation is not None and relation.columns == ["Count"]
        rows = relation.fetchall() if counted else None
        return int(rows[0][0]) if rows else None

    def _parse(self, script: str, pieces: Sequence[str]) -> list[Any] | None:
        if not self._driver.has_rowcount and any(map(is_query, pieces[:-1])):
            return None  # DuckDB 1 cannot run a query to its end without handing us the rows.
        if any(text.opening(piece, DIALECT, 1) in ("pragma", "import") for piece in pieces):
            return None  # Its parser acts on these.
        try:
            parsed = list(self._native.extract_statements(script))
        except self._driver.error:
            return None
        agreed = [text.split(statement.query, DIALECT) for statement in parsed] == [
            [piece] for piece in pieces
        ]
        bound = any(
            token.lastgroup == "parameter" for piece in pieces[:-1] for token in text.tokens(piece, DIALECT)
        )
        return parsed if agreed and not bound else None

    def _to_its_end(self, as_user: Callable[..., Any], statement: Any) -> None:
        as_user(self._driver.execute, self._native, statement)
        if self._driver.has_rowcount:
            self._native.complete()

    def _whole(self, pieces: Sequence[str], run: Callable[[], Any], count: Counter) -> Any:
        """Run a script in one go. Only its last statement has a row count."""
        plans: list[Planned] = []
        with self.shield():
            for sql in pieces:
                plans.append(
                    self.connection.plan(sql) if plans else self._unless_doomed(self.connection.plan(sql))
                )
                self.connection.assume(plans[-1])
        try:
            result = run()
        except BaseException:
            with self.shield():
                self._after_unknown_failure(plans)
            raise
        with self.shield():
            rows = count(result) if len(plans) == len(pieces) and plans[-1].counts_rows else None
            for planned in plans:
                is_last = planned is plans[-1]
                self.connection.succeeded(planned, rows if is_last else None, is_latest=is_last)
        return result

    def _after_unknown_failure(self, plans: Sequence[Planned]) -> None:
        if any(planned.statement.steps or planned.control for planned in plans):
            self._partly_run("a script")
            self.connection.roll_back()
            first, second = self._transaction_id(), self._transaction_id()
            if first == second:
                self.connection.begin()

    def _partly_run(self, what: str) -> None:
        message = f"{what} failed part of the way, and it is not known what it had committed by then"
        self._recording.miss(GapKind.UNKNOWN_OUTCOME, message, rows=True)

    def _unless_doomed(self, planned: Planned) -> Planned:
        """After an error, COMMIT returns as if it had worked, but rolls back."""
        if planned.control == COMMIT and self.connection.in_transaction and self._transaction_id() is None:
            return Planned(planned.statement, ROLLBACK)
        return planned

    def _transaction_id(self) -> int | None:
        """None in an aborted transaction. Ask only where the user's last result is being discarded anyway."""
        try:
            return int(self._driver.execute(self._native, _TRANSACTION).fetchall()[0][0])
        except self._driver.error:
            return None


def _pieces(query: Any) -> list[str]:
    """The statements in a text, or in one of DuckDB's `Statement` objects."""
    sql = query if isinstance(query, str) else getattr(query, "query", None)
    return text.split(sql, DIALECT) if isinstance(sql, str) else []
