"""Follows one connection's statements and transactions, and records what is committed."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar, cast

from lineage_emitters import naming
from lineage_emitters.capture.postgres import commits, transaction, values
from lineage_emitters.capture.postgres.catalog import Catalog
from lineage_emitters.capture.postgres.loops import MAX_LOOPS, MIN_ROUNDS, Loop
from lineage_emitters.capture.postgres.names import UNSURE, Mark, Names
from lineage_emitters.capture.postgres.planner import Planner
from lineage_emitters.capture.postgres.plans import NOTHING, Plan, Plans
from lineage_emitters.capture.postgres.side import Side, Wire
from lineage_emitters.capture.postgres.texts import COMMIT, DIALECT, Control, Verb
from lineage_emitters.capture.postgres.transaction import Part, Transaction
from lineage_emitters.capture.postgres.values import Sent
from lineage_emitters.capture.recording import Recording, is_alone
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind

IDLE, ACTIVE, IN_TRANSACTION, ABORTED, LOST = range(5)  # libpq's transaction statuses.
STEP = "trace a Postgres statement"

_ENDS = (Verb.COMMIT, Verb.PREPARE, Verb.COMMIT_PREPARED)
_COMMIT = (Plan(NOTHING, "control", COMMIT),)
_UNBOUND = (TypeError, LookupError, ValueError)

Method = TypeVar("Method", bound=Callable[..., Any])


class Failure(Enum):
    REFUSED = auto()  # By the server.
    UNSENT = auto()
    UNKNOWN = auto()  # The answer did not come, or something interrupted the caller.
    PARTIAL = auto()  # It ran for any number of its sets of parameters.

    @classmethod
    def of(cls, error: BaseException, sqlstate: str | None, of_client: tuple[type, ...]) -> Failure:
        if sqlstate:
            return cls.REFUSED
        return cls.UNSENT if isinstance(error, (*_UNBOUND, *of_client)) else cls.UNKNOWN


_REASONS = {
    Failure.REFUSED: "a script or a procedure failed after it may have committed",
    Failure.UNKNOWN: "the server's answer did not arrive",
    Failure.PARTIAL: "executemany failed part of the way",
}


class Address(NamedTuple):
    pid: int  # Of its process on the server.
    new_wire: Callable[[], Wire]
    options: Callable[[], Mapping[str, str]]  # libpq's. Not a value, so that no traceback shows the password.


def guarded(method: Method) -> Method:
    """The shield, at no cost while nothing fails."""

    @functools.wraps(method)
    def wrapper(self: Connection, *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except Exception:
            with shielded(STEP, self.recording.gaps):
                raise
        return None

    return cast("Method", wrapper)


class Connection:
    def __init__(self, address: Address, recording: Recording, status: int, *, is_new: bool) -> None:
        self.lock = threading.RLock()
        self.is_closed = False
        self.in_block = status in (IN_TRANSACTION, ABORTED)  # Between BEGIN and its end.
        self._address = address
        options = address.options()
        namespace = naming.server("postgres", options["host"], options.get("port"))
        self.names = Names(self._catalog(recording), namespace, options["dbname"], is_new=is_new)
        self.names.unseen_session = address.pid if status == IN_TRANSACTION else None
        self._before: tuple[Plans, Mark] | None = None  # The last new plans, and the names before them.
        self._transaction = Transaction()
        self._prepared: dict[str, list[Part]] = {}
        self._rounds = 0
        self._is_aborted = False
        # Since the connection was last idle.
        self._has_committed = self._has_rolled_back = False
        self.work_for(recording)

    def work_for(self, recording: Recording) -> None:
        self.recording = recording
        self.loops: tuple[Loop, ...] = ()  # Whatever is not a plain repeat ends them.
        values.carry_into(recording)
        self.names.catalog = self._catalog(recording)
        self.planner = Planner(self.names, recording)

    @guarded
    def wants_settings(self) -> bool:
        """Whether the session should be asked for them. A server that only resembles Postgres never is."""
        return self.names.is_unsure and self.names.catalog.settings() is not None

    def plan(self, sql: str, sent: Sent, parameters: object, status: int) -> Plans:
        """Before a text is sent."""
        try:
            if status == ABORTED:
                self._is_aborted = True
            if (plans := self.planner.cached(sql, sent)) is not None:
                return plans
            self.loops, mark, self.names.is_aborted = (), self.names.mark(), status == ABORTED
            plans = self.planner.plans(sql, sent, parameters)
            self._before = (plans, mark) if self.names.state is not mark.state else None
            return plans
        except Exception:
            with shielded(STEP, self.recording.gaps):
                raise
        return ()

    @guarded
    def plan_control(self, control: Control, status: int) -> Plans | None:
        if status == ABORTED:
            self._is_aborted = True
        self.names.is_aborted = status == ABORTED
        emptied = self.names.control(control)
        return (
            _COMMIT if control is COMMIT and not emptied else (Plan(emptied or NOTHING, "control", control),)
        )

    def ran(self, plans: Plans, rows: int | None, status: int, text: tuple[str, Sent] | None = None) -> None:
        """The same as `succeeded`, by a short way for a statement that has run before."""
        if len(plans) == 1 and not (plan := plans[0]).body and not plan.control:
            counted, parts = rows if plan.is_counted else None, self._transaction.parts
            if parts:
                is_own = status != IDLE and parts[-1].recording is self.recording
                is_repeat = is_own and parts[-1].history.repeat(plan.statement, counted)
            else:
                is_read = status == IN_TRANSACTION and not plan.statement.may_write
                is_final = is_read if self.in_block else status == IDLE
                is_repeat = is_final and self.recording.repeat(plan.statement, counted)
            if is_repeat:
                self._rounds += 1
                if self._rounds > MIN_ROUNDS and text:
                    self._set_up_loop(plans, text, status)
                return
        self.succeeded(plans, (rows,), status)

    @guarded
    def _set_up_loop(self, plans: Plans, text: tuple[str, Sent], status: int) -> None:
        self._rounds, parts = 0, self._transaction.parts
        if is_alone():
            with suppress(KeyError):  # Another thread has recorded something since.
                pending = parts[-1].history if parts else None
                loop = Loop(plans, self.planner.pattern(*text, plans), status, self.recording, pending)
                self.loops = (loop, *self.loops)[:MAX_LOOPS]

    @guarded
    def succeeded(self, plans: Plans, counts: Sequence[int | None], status: int) -> None:
        """`counts`: the server's, for the last of the statements."""
        self.loops, self._rounds, first = (), 0, len(plans) - len(counts)
        if plans is _COMMIT and status == IDLE and self._commit_again():
            return
        for position, plan in enumerate(plans):
            for inner in plan.body:
                # In a block, a routine that had reached its COMMIT would have failed.
                if not (inner.control and (self.in_block or status == IN_TRANSACTION)):
                    self._take(inner, None)
            rows = counts[position - first] if position >= first >= 0 else plan.rows
            self._take(plan, rows if plan.is_counted else None)
        if status == IDLE:
            if self._transaction.parts or not (self._has_committed or self._has_rolled_back):
                self._commit()
            self._settle()
        elif status == IN_TRANSACTION:
            self.in_block = True

    @guarded
    def failed(self, plans: Plans, failure: Failure, status: int) -> None:
        self.loops = ()
        self.names.unprepare(sum(plan.verb == "prepare" and not plan.control for plan in plans))
        if failure is Failure.UNSENT:
            if self._before and self._before[0] is plans:
                self.names.restore(self._before[1])
                self._before = None
            return
        flat = [each for plan in plans for each in (*plan.body, plan)]
        if status == ABORTED:
            flat = [each for each in flat if each.verb or not each.control]  # No routine has committed.
        ends = _positions(flat, _ENDS)
        if status == LOST and failure is Failure.REFUSED:
            failure = Failure.UNKNOWN
        is_unanswered = failure is not Failure.REFUSED
        may_commit = (ends or not self.in_block) and status not in (IN_TRANSACTION, ABORTED)
        if (ends and ends[0] < len(flat) - 1) or (is_unanswered and may_commit):
            self._doubt_all(flat if is_unanswered else flat[: ends[-1]], _REASONS[failure])
        elif is_unanswered and status == IN_TRANSACTION:
            for plan in flat:
                self.recording.doubt(plan.statement, _REASONS[failure])
        elif status == ABORTED and (marks := _positions(flat, (Verb.SAVEPOINT,))):
            for plan in flat[: marks[-1] + 1]:  # If the user goes back to one, then it had come that far.
                self._take(plan, None)
        self._is_aborted = status == ABORTED
        self.in_block = status in (IN_TRANSACTION, ABORTED)
        if status in (IDLE, LOST):
            transaction.roll_back(self._transaction.end())
            self._settle()

    @guarded
    def closed(self) -> None:
        self.is_closed = True
        transaction.roll_back(self._transaction.end())
        self._settle()
        self.names.catalog.close()

    @guarded
    def left(self) -> None:
        """It goes on where we do not watch."""
        transaction.doubt(self._transaction.end(), "a transaction went on outside the run")

    def abandon(self, recording: Recording, /) -> None:
        for parts in (self._transaction.parts, *self._prepared.values()):
            own = [part for part in parts if part.recording is recording]
            parts[:] = [part for part in parts if part.recording is not recording]
            if parts is not self._transaction.parts:
                transaction.doubt(own, "a transaction was prepared, and not yet committed when the run ended")
            elif self.is_closed or self._is_aborted:
                transaction.roll_back(own)
            else:
                transaction.doubt(own, "a transaction was still open when the run ended")

    def _catalog(self, recording: Recording) -> Catalog:
        new_wire, options = self._address.new_wire, self._address.options()
        key = tuple(options.get(name) for name in ("host", "port", "dbname", "user", "options"))
        return recording.resource(key, lambda: Catalog(Side(new_wire, options), options["dbname"], recording))

    def _take(self, plan: Plan, rows: int | None) -> None:
        if (statement := plan.statement) is NOTHING:
            pass
        elif self._transaction.parts or statement.may_write:
            self._transaction.add(self.recording, statement, rows)
            self.recording.open_transactions.add(self)
        else:
            self.recording.add(statement, rows, dialect=DIALECT)
        if plan.control:
            self._control(plan.control)

    def _control(self, control: Control) -> None:
        verb, pending = control.verb, self._transaction
        if verb is Verb.BEGIN:
            self.in_block = True
        elif verb is Verb.SAVEPOINT:
            pending.savepoint(self.recording, control.name)
        elif verb is Verb.RELEASE:
            pending.release(control.name)
        elif verb is Verb.ROLLBACK_TO:
            self._is_aborted = False
            pending.rollback_to(self.recording, control.name)
        elif verb in (Verb.COMMIT_PREPARED, Verb.ROLLBACK_PREPARED):
            self._finish_prepared(control)
        else:
            if verb is Verb.ROLLBACK or self._is_aborted:
                self._has_rolled_back, self.names.unseen_session = True, None
                transaction.roll_back(pending.end())
            elif verb is Verb.PREPARE:
                self._prepared[control.name], self._has_committed = pending.end(), True
            else:
                self._commit()
            self.in_block, self._is_aborted = control.chains, False

    def _finish_prepared(self, control: Control) -> None:
        parts = self._prepared.pop(control.name, None)
        if control.verb is Verb.ROLLBACK_PREPARED:
            transaction.roll_back(parts or ())
        elif parts is None:
            self.recording.miss(GapKind.UNOBSERVED, "it committed a transaction that was prepared elsewhere")
        else:
            self.recording.version += 1
            commits.record(parts, self.names, self.planner.analysis)

    def _commit(self) -> None:
        self._has_committed = True
        if self.names.unseen_session:
            self.names.unseen_session = None
            self.recording.miss(GapKind.UNOBSERVED, "it committed a transaction from before the run")
        if self.names.state.has_defined:
            self.recording.version += 1
        if self._transaction.parts:
            commits.record(self._transaction.end(), self.names, self.planner.analysis)

    def _commit_again(self) -> bool:
        """The short way for a transaction of one statement, which the run has committed before."""
        parts, names = self._transaction.parts, self.names
        if len(parts) != 1 or self._is_aborted or names.unseen_session or names.state.has_defined:
            return False
        if not ((only := parts[0].history.only()) and parts[0].recording.repeat(only.statement, only.rows)):
            return False
        self._transaction.parts, self._has_committed = [], True
        self._settle()
        return True

    def _settle(self) -> None:
        """No transaction is open."""
        if not self._has_committed:
            self.names.undo()
        elif emptied := self.names.settle():
            self.recording.add(emptied, None, dialect=DIALECT)
        self.in_block = self._is_aborted = self._has_committed = self._has_rolled_back = False
        self.names.unseen_session = None
        if not self._prepared:
            self.recording.open_transactions.discard(self)

    def _doubt_all(self, plans: Sequence[Plan], reason: str) -> None:
        """Any of these may be committed, and with them all that waited."""
        parts = self._transaction.end()
        if self._is_aborted and len(plans) == 1:
            transaction.roll_back(parts)
        else:
            transaction.doubt(parts, reason)
        for plan in plans:
            self.recording.doubt(plan.statement, reason)
        self.recording.version += 1
        if any(plan.verb in ("set", "reset") for plan in plans):
            self.names.undo()
            self.names.learn(UNSURE, is_idle=True)


def _positions(plans: Sequence[Plan], verbs: Sequence[Verb]) -> list[int]:
    return [at for at, plan in enumerate(plans) if plan.control and plan.control.verb in verbs]
