"""A connection of psycopg 3, where the answer to a statement can come long after it is sent."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from lineage_emitters.capture.postgres import texts, values
from lineage_emitters.capture.postgres.connection import (
    ABORTED,
    ACTIVE,
    IDLE,
    IN_TRANSACTION,
    LOST,
    Address,
    Connection,
    Failure,
    guarded,
)
from lineage_emitters.capture.postgres.plans import Plans
from lineage_emitters.capture.postgres.texts import COMMIT, Control, Verb
from lineage_emitters.capture.postgres.values import Sent
from lineage_emitters.capture.postgres.wires import PsycopgWire, psycopg_options
from lineage_emitters.capture.recording import Recording

Steps = Generator[Any, Any, Any]

_TUPLES, _FATAL_ERROR, _SYNC, _SKIPPED = 2, 7, 10, 11  # libpq's statuses of a result.
_SQLSTATE = ord("C")
_RAW_CURSORS = ("RawCursor", "AsyncRawCursor", "RawServerCursor", "AsyncRawServerCursor")
_USUAL = {each.verb.name.encode(): each for each in (Control(Verb.BEGIN), COMMIT, Control(Verb.ROLLBACK))}


class Flights(Connection):
    """A statement is in flight from when it is sent until its answer lands."""

    def __init__(self, module: ModuleType, native: Any, recording: Recording, *, is_new: bool) -> None:
        self.module = module
        self._native: Callable[[], Any] = weakref.ref(native)  # It must close when the user drops it.
        self._raw_cursors = tuple(getattr(module, name) for name in _RAW_CURSORS if hasattr(module, name))
        pgconn = native.pgconn
        options = psycopg_options(pgconn)
        address = Address(pgconn.backend_pid, lambda: PsycopgWire(module), lambda: options)
        super().__init__(address, recording, pgconn.transaction_status, is_new=is_new)
        self._next: tuple[str, Sent, object] | None = None
        self._flying: Plans | None = None  # Sent, and not answered.
        # The same in a pipeline, by the number of its result.
        self._queue: deque[tuple[int, Plans]] = deque()
        self._arrived = 0
        self._text: tuple[str, Sent] | None = None  # The last one sent.
        self.looping: Plans | None = None  # Sent by the shortest way, and not answered.

    @classmethod
    def of(cls, module: ModuleType, native: Any, recording: Recording, is_new: bool) -> Flights | None:
        return None if native.closed else cls(module, native, recording, is_new=is_new)

    @property
    def _pgconn(self) -> Any:
        return self._native().pgconn

    def announce(self, cursor: Any, query: Any, parameters: object) -> None:
        """The cursor is about to send this, once or more."""
        if self.looping:
            self.leave_loop()
        sent = values.SENT[parameters is not None and not isinstance(cursor, self._raw_cursors)]
        if type(query) is str:
            self._next = query, sent[self.recording.may_inline_values], parameters
        else:
            self._next = self._composed(cursor._conn, query, sent, parameters)

    @guarded
    def _composed(
        self, native: Any, query: Any, sent: Sequence[Sent], parameters: object
    ) -> tuple[str, Sent, object] | None:
        has_literal = not isinstance(query, str | bytes) and values.has_literal(query)
        sql = self._decoded(query, native)
        return (
            None if sql is None else (sql, sent[has_literal or self.recording.may_inline_values], parameters)
        )

    @guarded
    def get_ready(self) -> None:
        """Outside a pipeline, before anything is sent."""
        if self._flying is not None or self._queue:
            self._give_up()
        status = self._pgconn.transaction_status
        if self.names.is_unsure and status in (IDLE, IN_TRANSACTION) and self.wants_settings():
            # SHOW takes no lock and no snapshot.
            results = {name: self._pgconn.exec_(f"SHOW {name}".encode()) for name in ("search_path", "role")}
            if all(each.status == _TUPLES for each in results.values()):
                encoding = self._native().info.encoding
                found = {name: each.get_value(0, 0).decode(encoding) for name, each in results.items()}
                self.names.learn(found, is_idle=status == IDLE)

    def leave_loop(self) -> None:
        """With its last round unanswered."""
        self._flying, self.looping, self.loops = self.looping, None, ()

    def while_running(self, steps: Steps) -> Steps:
        """For the steps of a statement that has been planned, but that the driver's BEGIN may yet precede."""
        plans, self._flying = self._flying, None
        try:
            return (yield from steps)
        finally:
            self._flying = self._flying or plans

    def send(self, native: Any) -> None:
        if self._next and self._flying is None and (native._pipeline or not self._queue):
            self._flying = self.planner.cached(self._next[0], self._next[1])
            if self._flying is None:
                self._send_anew(native)
        else:
            self._send_anew(native)
        self._text = self._next and self._next[:2]
        if self._next and self._next[2] is not True:  # Not `executemany`: let go of its values.
            self._next = None

    @guarded
    def _send_anew(self, native: Any) -> None:
        if not native._pipeline and (self._flying is not None or self._queue or self.names.is_unsure):
            self.get_ready()
        self._flying = self._next and self.plan(*self._next, native.pgconn.transaction_status)

    @guarded
    def send_command(self, native: Any, command: Any) -> bool:
        """Whether we wait for its answer."""
        control = _USUAL.get(command) if type(command) is bytes else None
        if (control := control or texts.control(self._decoded(command, native) or "")) is None:
            return False
        if self.looping and control.verb is not Verb.BEGIN:
            self.leave_loop()
        if not native._pipeline and (self._flying is not None or self._queue or control.verb is Verb.BEGIN):
            self.get_ready()
        if control.verb is Verb.BEGIN and not native._pipeline:  # If it fails, the next status shows that.
            self.loops, self.in_block = (), True
            return False
        self._flying = self.plan_control(control, native.pgconn.transaction_status)
        return True

    def answered(self, results: Sequence[Any], status: int) -> None:
        """With a result for each statement, up to the one that failed."""
        plans, self._flying = self._flying, None
        if plans and len(plans) == len(results) == 1 and results[0].status != _FATAL_ERROR:
            self.ran(plans, results[0].command_tuples, status, self._text)
        elif plans is not None and results:
            self._answered(plans, results, status)

    @guarded
    def _answered(self, plans: Plans, results: Sequence[Any], status: int) -> None:
        if results[-1].status != _FATAL_ERROR:
            counts = [each.command_tuples for each in results] if len(results) == len(plans) else ()
            self.succeeded(plans, counts, status)
            return
        done = min(len(results), len(plans)) - 1 if status != LOST else 0
        if done > 0:
            self.succeeded(plans[:done], [each.command_tuples for each in results[:done]], ACTIVE)
            plans = plans[done : done + 1]
        self.failed(plans, _failure(results[-1]), status)

    @guarded
    def landed(self, rows: int | None) -> None:
        plans, self._flying = self._flying, None
        if plans is not None:
            self.succeeded(plans, (rows,), self._pgconn.transaction_status)

    @guarded
    def raised(self, error: BaseException) -> None:
        of_client = (self.module.ProgrammingError, self.module.InterfaceError, self.module.DataError)
        self.crashed(Failure.of(error, getattr(error, "sqlstate", None), of_client))

    @guarded
    def crashed(self, failure: Failure) -> None:
        plans, self._flying = self._flying, None
        if plans is not None:
            status = self._pgconn.transaction_status
            self.failed(plans, failure, self._expected(plans) if status == ACTIVE else status)

    @guarded
    def stream_raised(self, error: Exception, is_first: bool) -> None:
        if isinstance(error, self.module.ProgrammingError) and not error.sqlstate:
            self.landed(None)  # It ran, but has no rows to give.
            return
        if self._flying and not is_first:  # The rows that came have been read.
            self.succeeded(tuple(plan for plan in self._flying if not plan.statement.steps), (), ACTIVE)
        self.raised(error)

    @guarded
    def queued(self, pipeline: Any) -> None:
        plans, self._flying = self._flying, None
        if plans is not None:
            self._queue.append((self._arrived + len(pipeline.result_queue), plans))

    @guarded
    def arrived(self, results: Sequence[Any]) -> None:
        """A pipeline's next result. Outside a block, all between two syncs is one transaction."""
        self._arrived += 1
        plans = self._queue.popleft()[1] if self._queue and self._queue[0][0] == self._arrived else ()
        for result in results:
            if (status := result.status) == _FATAL_ERROR:
                self.failed(plans, _failure(result), self._expected(plans))
            elif status == _SYNC and not self.in_block:
                self.succeeded((), (), IDLE)
            elif plans and status != _SKIPPED:
                self.ran(plans, result.command_tuples, ACTIVE)

    def closed(self) -> None:
        self._give_up()
        super().closed()

    def abandon(self, recording: Recording) -> None:
        if recording is self.recording:
            self._give_up()
        super().abandon(recording)

    @guarded
    def _give_up(self) -> None:
        """On the answers that have not come."""
        plans = (*(plan for _, each in self._queue for plan in each), *(self._flying or self.looping or ()))
        self._flying = self.looping = None
        self._queue.clear()
        if plans:
            native = self._native()
            status = native.pgconn.transaction_status if native else LOST
            self.failed(plans, Failure.UNKNOWN, self._expected(plans) if status == ACTIVE else status)

    def _expected(self, plans: Plans) -> int:
        """The status after these have failed, while the driver cannot yet say."""
        ends = any(plan.control and plan.control.verb in (Verb.COMMIT, Verb.PREPARE) for plan in plans)
        return ABORTED if self.in_block and not ends else IDLE

    def _decoded(self, query: Any, native: Any) -> str | None:
        if isinstance(query, bytes):
            return query.decode(native.info.encoding, "replace")
        if isinstance(query, str):
            return str.__str__(query)
        # The driver raises it again.
        with suppress(self.module.Error, AttributeError, TypeError, ValueError):
            sql = self.module.sql
            return str(
                query.as_string(native) if hasattr(query, "as_string") else sql.as_string(query, native)
            )
        return None


def _failure(result: Any) -> Failure:
    return Failure.REFUSED if result.error_field(_SQLSTATE) else Failure.UNKNOWN
