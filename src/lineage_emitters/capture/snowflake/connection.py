"""Follows one Snowflake session's statements, and records those that are committed."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake import copies, logins, texts
from lineage_emitters.capture.snowflake.analysis import Analysis, Planned
from lineage_emitters.capture.snowflake.answers import Answer
from lineage_emitters.capture.snowflake.catalog import SnowflakeCatalog
from lineage_emitters.capture.snowflake.logins import Login
from lineage_emitters.capture.snowflake.side import Side
from lineage_emitters.capture.snowflake.texts import DIALECT, Kind
from lineage_emitters.capture.snowflake.transaction import Transaction
from lineage_emitters.model import GapKind, Query
from lineage_emitters.sql.ledger import Executed

MAX_FOLDERS = 100  # That one statement is seen to read behind a prefix.

_ABORTS = "TRANSACTION_ABORT_ON_ERROR"
_MAY_END = (Kind.DDL, Kind.CODE)


class Connection:
    def __init__(self, native: Any, login: Login | None, recording: Recording) -> None:
        given = login.arguments if login else {}
        account = given.get("account") or native.account or ""
        self.namespace = logins.namespace(account, given.get("region"), native.host)
        self.recording = recording
        self.lock = threading.RLock()
        self.transaction = Transaction(recording, self._record, self._is_open)
        self._native, self._login = weakref.ref(native), login
        self._user, self._role = (native.host, native.port, native.user), native.role
        self._analysis = Analysis(SnowflakeCatalog(self.namespace, self._side))
        self._switches: dict[str, bool | None] = {}
        self._read_settings()

    def work_for(self, recording: Recording, *, was_unseen: bool) -> None:
        """`was_unseen`: since we last looked, the session may have run statements that we did not follow."""
        if recording is not self.recording and self.transaction.is_open:
            self.transaction.recording.open_transactions.discard(self.transaction)
            recording.open_transactions.add(self.transaction)
        self.recording = self.transaction.recording = recording
        recording.saw_a_driver = recording.saw_snowflake = True
        if was_unseen:
            self._analysis.may_hide_tables = True
            self._analysis.lose_place()
            self._switches.clear()
            self._read_settings()
            self.transaction.lose_track()

    def plan(self, sql: str, template: str, *, is_stream: bool = False) -> list[Planned]:
        """Each statement of a text. Each is analysed as if those before it had run."""
        if native := self._native():
            self._role = native.role
            self._analysis.hear(native.database, native.schema)
        statements = texts.statements(sql)
        templates = statements if template == sql else texts.statements(template)
        planned: list[Planned] = []
        self._analysis.mark()
        for each, own in zip(statements, templates, strict=True):
            if planned:
                self._analysis.apply(planned[-1])
            planned.append(self._analysis.plan(each, own, self.recording, is_stream=is_stream))
        return planned

    def succeeded(self, planned: Sequence[Planned], answers: Sequence[Answer]) -> None:
        for each in planned[-1:]:
            self._analysis.apply(each)
        self._analysis.settle(planned, self.recording)
        for each, answer in zip(planned, answers, strict=True):
            self._took_effect(each, answer)

    def failed(self, planned: Sequence[Planned], *, is_certain: bool) -> None:
        """`is_certain`: Snowflake refused it, and it ran once. Else a part of it, or all, may have run."""
        transaction, kinds = self.transaction, {each.kind for each in planned}
        if len(planned) > 1:
            self._analysis.undo()
        if is_certain and len(planned) == 1 and not kinds & {Kind.CODE, Kind.COMMIT}:
            # DDL commits before it runs, but not before it is compiled.
            transaction.may_have_ended |= transaction.is_open and Kind.DDL in kinds
            transaction.is_aborted |= Kind.DML in kinds and transaction.has_writes and self._aborts()
            return
        self.doubt(planned, "its text failed, or was cut off, and it is not known how far it came")

    def doubt(self, planned: Sequence[Planned], reason: str) -> None:
        kinds = {each.kind for each in planned}
        for each in planned:
            self.recording.doubt(each.statement, reason)
        self._analysis.settle(planned, self.recording)
        if any(each.statement.search_path is not None for each in planned):
            self._analysis.lose_place()
        if kinds & {Kind.COMMIT, Kind.ROLLBACK, Kind.SETTING}:
            self.transaction.doubt(reason)
        if Kind.BEGIN in kinds:
            self.transaction.lose_track()
        self.transaction.may_have_ended |= self.transaction.is_open and bool(kinds & set(_MAY_END))

    def note_queries(self, planned: Sequence[Planned], ids: Sequence[str | None]) -> None:
        """Not those of COMMIT and the like, so that the last one is of a statement about data."""
        if len(ids) == len(planned):
            ids = [each for each, own in zip(ids, planned, strict=True) if own.statement.sql]
        elif len(ids) > 1:
            message = "a text held other statements than we found in it, so some are not traced"
            self.recording.miss(GapKind.UNPARSED_SQL, message, rows=True)
        self.recording.queries.extend(Query(str(each), self.namespace) for each in ids if each)

    def _took_effect(self, planned: Planned, answer: Answer) -> None:
        transaction, kind, statement = self.transaction, planned.kind, planned.statement
        if kind is Kind.BEGIN:
            transaction.begin()
        elif kind is Kind.ROLLBACK:
            transaction.roll_back()
        elif kind in (Kind.COMMIT, Kind.DDL):
            transaction.commit(is_explicit=kind is Kind.COMMIT)
        elif kind is Kind.SETTING:
            self._switch(texts.settings(planned.sql))
        elif kind is Kind.CODE:
            transaction.may_have_ended |= transaction.is_open
        if statement.sql is None and not statement.gaps:
            return
        folder = copies.folder_behind_prefix(statement, answer.files)
        if folder and len(planned.variants) < MAX_FOLDERS:
            statement = planned.variants.setdefault(folder, copies.read_from(statement, folder))
        if statement.steps and all(step.target.location for step in statement.steps):
            if not transaction.has_writes:  # Files are not transactional, but may hold what is pending.
                self._record([Executed(statement, answer.rows)])
                return
            self.recording.schemas.update(self._analysis.schemas(statement))
        transaction.add(statement, answer.rows, is_dml=kind is Kind.DML)

    def _switch(self, switches: dict[str, bool | None]) -> None:
        if "AUTOCOMMIT" in switches:  # Even if its value stays the same.
            self.transaction.commit()
        self._switches.update((name, switches[name]) for name in ("AUTOCOMMIT", _ABORTS) if name in switches)
        self._read_settings()

    def _read_settings(self) -> None:
        self.transaction.autocommit = self._setting("AUTOCOMMIT") is not False

    def _setting(self, name: str) -> bool | None:
        if (own := self._switches.get(name)) is not None:
            return own
        parameters = getattr(self._native(), "_session_parameters", None)
        value = None if parameters is None else parameters.get(name)
        return None if value is None else str(value).lower() == "true"

    def _aborts(self) -> bool:
        """Whether an error undoes the whole transaction, and not only its statement."""
        if (known := self._setting(_ABORTS)) is not None:
            return known
        rows = self._side().ask(f"SHOW PARAMETERS LIKE '{_ABORTS}'")
        return any(str(row.get("value")).lower() == "true" for row in rows or ())

    def _record(self, executed: list[Executed]) -> None:
        schemas = {
            key: each for own in executed for key, each in self._analysis.schemas(own.statement).items()
        }
        self.recording.add_all(executed, schemas, dialect=DIALECT)

    def _is_open(self) -> bool:
        return (native := self._native()) is not None and not native.is_closed()

    def _side(self) -> Side:
        key = Side, self.namespace, self._user, self._role, self._login is None
        return self.recording.resource(key, lambda: Side(self._login, self._role, self.recording))
