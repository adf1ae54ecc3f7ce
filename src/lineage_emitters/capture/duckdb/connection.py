"""Follows one DuckDB connection's statements and transactions, and records what is committed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

import attrs

from lineage_emitters.capture.duckdb.catalog import DuckDbCatalog
from lineage_emitters.capture.history import History
from lineage_emitters.capture.profiling.scans import Scan
from lineage_emitters.capture.recording import MAX_CACHED_TEXT, Recording
from lineage_emitters.model import DatasetId, GapKind, Schema
from lineage_emitters.sql import text
from lineage_emitters.sql.catalog import Place, Relation, TableName
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Action, Statement, Step
from lineage_emitters.sql.tables import LOST
from lineage_emitters.sql.views import Views, defined_by

DIALECT = "duckdb"

BEGIN, COMMIT, ROLLBACK = "begin", "commit", "rollback"
_CONTROL = {
    "begin": BEGIN,
    "start": BEGIN,
    "commit": COMMIT,
    "end": COMMIT,
    "rollback": ROLLBACK,
    "abort": ROLLBACK,
}
_QUERY = re.compile(r"select|from|values|\(|table|pivot|unpivot|summarize")
_MAY_WRITE = re.compile(r"\b(?:insert|update|delete|merge)\b", re.IGNORECASE)


@attrs.frozen
class Planned:
    """A statement that is about to run."""

    statement: Statement
    control: str | None = None
    returns_rows: bool = False  # Then what it returns is not a count.

    @property
    def counts_rows(self) -> bool:
        return not self.returns_rows and any(step.action.writes_rows for step in self.statement.steps)


def is_query(sql: str) -> bool:
    first = text.opening(sql, DIALECT, 1)
    return bool(_QUERY.fullmatch(first)) or (first == "with" and not _MAY_WRITE.search(sql))


def _places(path: str, database: str | None) -> tuple[Place, ...]:
    """From the `search_path` setting, which quotes only the names that hold a comma or a dot."""
    if '"' in path:
        return (LOST,)
    entries = (each.rpartition(".") for each in path.lower().split(",") if each)
    return tuple((own or database, schema) for own, _, schema in entries)


class Connection:
    def __init__(
        self,
        catalog: DuckDbCatalog,
        recording: Recording,
        is_open: Callable[[], bool],
        scan: Callable[[str, TableName, float], Scan | None],
        *,
        is_new: bool,
    ) -> None:
        """`is_new`: we have seen all that the connection has done."""
        self.recording = recording
        self.is_unsure = not is_new  # Of its search path, its temporary tables and its transaction.
        self._is_open, self._scan = is_open, scan
        self._began_unseen = False
        self._catalog = catalog
        self._session = Session(Dialect(DIALECT), catalog)
        self._pending: History | None = None  # None: no transaction is open.
        self._plans: dict[str, Planned] = {}
        self._as_of = (recording, recording.version)

    @property
    def in_transaction(self) -> bool:
        return self._pending is not None

    def work_for(self, recording: Recording) -> None:
        self.is_unsure |= recording is not self.recording and not self.in_transaction
        self.recording = recording

    def learn(self, path: str, temporary: Iterable[str], *, in_transaction: bool) -> None:
        """The connection has said what it was left with, outside the run."""
        self._refresh()
        tables, names = self._session.tables, {name.lower() for name in temporary}
        tables.path = _places(path, self._catalog.search_path()[0][0])
        tables.objects &= names
        known = {each.dataset: each for each in tables.temporary()}
        for relation in map(tables.scratch, names - tables.objects):
            if not known.pop(relation.dataset, None):
                tables.define(relation, None)
        for relation in known.values():
            tables.drop(relation)
        tables.commit()
        self._plans.clear()
        self.is_unsure = False
        if in_transaction:
            self.begin(is_unseen=True)

    def plan(self, sql: str) -> Planned:
        """Analyse a statement before it runs, while its inputs are still as it will find them."""
        self._refresh()
        key = text.without_rows(sql, DIALECT)
        if key != sql and "returning" in sql.lower():  # The short form has lost that clause.
            key = sql
        if planned := self._plans.get(key):
            return planned
        first = text.opening(sql, DIALECT, 1)
        if first in _CONTROL:
            return Planned(Statement(), _CONTROL[first])
        if first in ("attach", "detach"):
            return Planned(Statement(), first)
        if not self.recording.admits(writes=not is_query(sql)):
            return Planned(Statement())
        statement = Views(self._session.tables, self._view).traced(self._session.analyse(sql))
        returning = "returning" in sql.lower() and any(
            t[0].lower() == "returning" for t in text.tokens(sql, DIALECT)
        )
        planned = Planned(statement, returns_rows=returning)
        if statement.is_repeatable and len(key) <= MAX_CACHED_TEXT:
            self._plans[key] = planned
        return planned

    def assume(self, planned: Planned) -> None:
        """Let the next `plan` see what a statement makes, though it has not run yet."""
        self._session.apply(planned.statement)
        self._plans.clear()

    def succeeded(self, planned: Planned, rows: int | None, *, is_latest: bool = True) -> None:
        """`is_latest`: nothing has run since, so the database shows what this statement did."""
        statement = planned.statement
        if planned.control == BEGIN:
            self.begin()
        elif planned.control == COMMIT:
            self.commit()
        elif planned.control == ROLLBACK:
            self.roll_back()
        elif planned.control or not statement.is_repeatable:
            self._session.apply(statement)
            self.recording.version += 1
        if statement.sql is None:
            return
        for step in statement.steps:
            visible = step.target.location or (step.target.table and not self.in_transaction)
            if rows is None and step.action is Action.BUILD and visible and is_latest:
                rows = self._catalog.count(step.target)
            if step.target.location:  # Now, since the file is written whatever becomes of the transaction.
                self._describe_file(step)
        if self._pending is None:
            self._record([Executed(statement, rows)])
            self._session.tables.commit()
        else:
            self._pending.add(statement, rows)

    def begin(self, *, is_unseen: bool = False) -> None:
        if self._pending is None:
            self._pending, self._began_unseen = History(), is_unseen
            self.recording.open_transactions.add(self)

    def commit(self) -> None:
        if self.in_transaction and self._began_unseen:
            self.recording.miss(GapKind.UNOBSERVED, "it committed a transaction from before the run")
            self.recording.version += 1
        self._record(list(self._end()))
        self._session.tables.commit()

    def abandon(self, recording: Recording, /) -> None:
        if self._pending and self._is_open():
            for executed in self._pending:
                if not all(step.target.location for step in executed.statement.steps):
                    recording.doubt(executed.statement, "a transaction was still open when the run ended")
        self.roll_back()
        self.is_unsure = True

    def roll_back(self) -> None:
        self.recording.add_undone(self._end(), dialect=DIALECT)
        self._session.tables.rollback()
        self._plans.clear()

    def shadow(self, name: str, *, present: bool) -> None:
        """A DataFrame was registered, and hides any table of its name; or was unregistered."""
        tables, name = self._session.tables, name.lower()
        if (learnt := tables.scratch(name)).exists and learnt.schema is None:  # Registered outside the run.
            tables.drop(learnt)
            if not self.in_transaction:
                tables.commit()
        (tables.objects.add if present else tables.objects.discard)(name)
        self._plans.clear()

    def _view(self, view: Relation) -> Statement | None:
        tables, name = self._session.tables, view.table
        if name is None or tables.has_changed(view) or (sql := self._catalog.known_view(name)) is None:
            return None
        # DuckDB looks for a view's tables beside the view first.
        path, tables.path = tables.path, ((name.database, name.schema), *tables.search_path())
        try:
            return defined_by(view, sql, self._session.analyse(sql))
        finally:
            tables.path = path

    def _describe_file(self, step: Step) -> None:
        """Its types are read back from it, unless it cannot be read, or reads as other columns."""
        found, written = step.target.current_schema(self._catalog), step.shape.schema()
        if written and not {field.name for field in written} <= {field.name for field in found or ()}:
            found = written
        if step.action is Action.ADD and found:  # Another file in a folder that this run has written to.
            before = self.recording.schemas.get(step.target.dataset) or ()
            found = tuple({field.name: field for field in (*before, *found)}.values())
        self.recording.schemas[step.target.dataset] = found

    def _end(self) -> History:
        pending, self._pending = self._pending or History(), None
        self.recording.open_transactions.discard(self)
        if any(not executed.statement.is_repeatable for executed in pending):
            self.recording.version += 1
        return pending

    def _refresh(self) -> None:
        if self._as_of != (self.recording, self.recording.version):
            self._as_of = (self.recording, self.recording.version)
            self._plans.clear()
            self._catalog.forget()

    def _record(self, executed: list[Executed]) -> None:
        self._refresh()
        schemas: dict[DatasetId, Schema | None] = {
            step.target.dataset: step.target.current_schema(self._catalog)
            for each in executed
            for step in each.statement.steps
            if step.target.table and step.action is not Action.DROP
        }
        if (scanners := self.recording.scanners) is not None:
            for target in (step.target for each in executed for step in each.statement.steps):
                if (
                    target.table
                    and target.dataset not in scanners
                    and (file := self._catalog.file_of(target.table))
                ):
                    scanners[target.dataset] = partial(self._scan, file, target.table)
        self.recording.add_all(executed, schemas, dialect=DIALECT)
