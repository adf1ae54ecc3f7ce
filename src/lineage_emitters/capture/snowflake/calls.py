"""One call of a cursor's method: what it is about to run, and what came of it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake import answers, texts
from lineage_emitters.capture.snowflake.answers import Answer
from lineage_emitters.capture.snowflake.connection import Connection
from lineage_emitters.capture.snowflake.texts import DIALECT, Kind
from lineage_emitters.sql import text
from lineage_emitters.sql.cursor import Cursor

MAX_WAITING = 1_000  # Asynchronous statements whose end has not been seen.

# Snowflake's own verdicts, and what is raised before anything is sent.
_REFUSALS = {
    *("ProgrammingError", "IntegrityError", "DataError", "NotSupportedError"),
    *("TypeError", "ValueError", "KeyError"),
}
_FAILED = ("FAILED_WITH_ERROR", "FAILED_WITH_INCIDENT", "ABORTED")
_UNSEEN = "it was started asynchronously, and its end was not seen"


class Call:
    def __init__(
        self,
        connection: Connection,
        cursor: Any,
        method: str,
        sql: str,
        parameters: object,
        options: Mapping[str, Any],
    ) -> None:
        self.connection, self._cursor = connection, cursor
        self._is_many = method == "executemany"
        self._is_async = method == "execute_async" or any(map(options.get, ("_exec_async", "_no_results")))
        self._last_error = _last_error(cursor)
        is_formatted = cursor.connection.is_pyformat and not options.get("_force_qmark_paramstyle")
        # The rows of `executemany` may each name another table.
        values = [None] if self._is_many else parameters
        bound = texts.with_names_bound(sql, values, is_formatted=is_formatted)
        self._planned = connection.plan(bound, sql, is_stream=options.get("file_stream") is not None)
        self._id_before = cursor.sfqid
        self._number = -1

    def returned(self) -> None:
        cursor, planned, connection = self._cursor, self._planned, self.connection
        if (error := _last_error(cursor)) and error is not self._last_error:  # The user's handler took it.
            self.raised(None)
            return
        if self._is_many and cursor.sfqid == self._id_before:  # It was given no rows.
            return
        ids = list(getattr(cursor, "multi_statement_savedIds", None) or ()) or [cursor.sfqid]
        connection.note_queries(planned, ids[-len(planned) :] if self._is_many else ids)
        if self._is_async:
            self._submit(str(cursor.sfqid))
            return
        # The cursor shows only the answer to a text's first statement.
        found = [Answer(None if self._is_many else text.row_count(each.sql, DIALECT)) for each in planned]
        try:
            if planned and planned[0].statement.steps and planned[0].kind in (Kind.DML, Kind.DDL):
                found[0] = self._answer(is_alone=len(ids) == 1)
        finally:
            connection.succeeded(planned, found)

    def raised(self, error: BaseException | None) -> None:
        is_refusal = error is None or any(kind.__name__ in _REFUSALS for kind in type(error).__mro__)
        is_batch = all(each.verb == "insert" for each in self._planned)  # Its rows go in one statement.
        self.connection.note_queries(self._planned, [getattr(error, "sfqid", None)])
        self.connection.failed(self._planned, is_certain=is_refusal and (is_batch or not self._is_many))

    def ended(self, status: str | None) -> None:
        """An asynchronous statement is over, or else we stop waiting for it."""
        connection, planned = self.connection, self._planned
        with connection.lock:
            if status in _FAILED:
                connection.failed(planned, is_certain=True)
            elif status == "SUCCESS" and self._number in (-1, connection.transaction.number):
                is_apart = self._number == -1 and connection.transaction.is_open
                with connection.transaction.set_aside() if is_apart else nullcontext():
                    connection.succeeded(planned, [Answer()] * len(planned))
            else:
                connection.doubt(planned, _UNSEEN if status is None else "its transaction ended while it ran")

    def _answer(self, *, is_alone: bool) -> Answer:
        first = self._planned[0]
        if not self._is_many:
            return answers.of(self._cursor, first.verb)
        deletes = Cursor(first.sql, DIALECT).has({"delete"})
        return answers.of_many(self._cursor, first.verb, deletes=deletes) if is_alone else Answer()

    def _submit(self, query_id: str) -> None:
        transaction = self.connection.transaction
        if not transaction.autocommit and any(each.kind is Kind.DML for each in self._planned):
            transaction.begin()
        self._number = transaction.number if transaction.is_open else -1
        waiting(self.connection.recording).add(query_id, self)


class Waiting:
    """A run's asynchronous statements. The user's code may ask after one on any connection."""

    def __init__(self, recording: Recording) -> None:
        self._calls: dict[str, Call] = {}
        recording.open_transactions.add(self)

    def add(self, query_id: str, call: Call) -> None:
        if len(self._calls) < MAX_WAITING:
            self._calls[query_id] = call
        else:
            call.ended(None)

    def hear(self, query_id: str, status: str) -> None:
        if status in ("SUCCESS", *_FAILED) and (call := self._calls.pop(query_id, None)):
            call.ended(status)

    def abandon(self, recording: Recording, /) -> None:
        while self._calls:
            self._calls.pop(next(iter(self._calls))).ended(None)

    def close(self) -> None:
        """The run may go on, and hear of them yet. `abandon` ends those that are left."""


def waiting(recording: Recording) -> Waiting:
    return recording.resource(Waiting, lambda: Waiting(recording))


def _last_error(cursor: Any) -> object:
    return next(reversed(getattr(cursor, "messages", None) or ()), None)
