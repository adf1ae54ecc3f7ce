"""What names mean on one connection: the catalog, overlaid with what its session has set and made.

It follows statements as they are sent, since the next may be analysed before this one has run.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import attrs

from lineage_emitters import naming
from lineage_emitters.capture.postgres import texts
from lineage_emitters.capture.postgres.catalog import Catalog, Table, Tie
from lineage_emitters.capture.postgres.routines import Stored
from lineage_emitters.capture.postgres.texts import Control, Verb
from lineage_emitters.capture.postgres.transaction import MAX_SAVEPOINTS
from lineage_emitters.model import DatasetId, Schema
from lineage_emitters.sql import dynamic
from lineage_emitters.sql.catalog import Place, Relation, TableName
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Action, Statement, Step
from lineage_emitters.sql.tables import UNKNOWN

MAX_PREPARED = 1_000  # Statements that PREPARE has kept. EXECUTE of an older one is a gap.

# `search_path` and `role`, as SHOW gives them. Absent: as on a new connection. None: we cannot tell.
Settings = Mapping[str, str | None]
UNSURE: Settings = {"search_path": None, "role": None}


@attrs.frozen(eq=False)
class State:
    """Never changed in place, so that it can be put back."""

    settings: Settings = attrs.field(factory=dict)
    lasting: Settings = attrs.field(factory=dict)  # Without what SET LOCAL did.
    schemas: Mapping[str, bool] = attrs.field(factory=dict)  # Made (True) or dropped, and not committed.
    routines: tuple[Stored, ...] = ()  # The same.
    ties: tuple[tuple[str, Tie], ...] = ()  # The same, each with the bare name of its table.
    has_defined: bool = False


class Mark(NamedTuple):
    state: State
    tables: dict[DatasetId, Relation]


class Names:
    def __init__(self, catalog: Catalog, namespace: str, database: str, *, is_new: bool) -> None:
        """`is_new`: we have seen all that the connection has done."""
        self.catalog = catalog
        self.database = database
        self.session = Session(Dialect(texts.DIALECT), self)
        self.state = State() if is_new else State(UNSURE, UNSURE)
        self.changes = 0  # Rises whenever a name may have come to mean something else.
        self.fleeting: dict[DatasetId, None] = {}  # Written tables that a commit drops or empties.
        self.unseen_session: int | None = None  # Its process, while in a transaction from before we watched.
        self.is_aborted = False  # Its transaction is, so that a COMMIT would roll back.
        self._namespace = namespace
        self._is_new = is_new
        self._own_temporary: set[str] = set()
        self.session.tables.is_hidden = None if is_new else self._may_be_temporary
        self._prepared: dict[str, str] = {}
        self._savepoints: list[tuple[str, Mark]] = []
        self._settled = self._begun = self.mark()

    @property
    def sees_every_table(self) -> bool:
        return self.catalog.sees_every_table

    @property
    def is_unsure(self) -> bool:
        return None in self.state.settings.values()

    def search_path(self) -> Sequence[Place]:
        return [(self.database, schema) for schema in self.schemas() or [UNKNOWN]]

    def default_schema(self, database: str) -> str | None:
        return None

    def dataset(self, table: TableName) -> DatasetId | None:
        return None if table.schema == UNKNOWN else self.named(table.schema, table.name)

    def columns(self, table: TableName) -> Schema | None:
        found = self.table(table)
        return found.schema if found else None

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        return None  # The files are the server's.

    def named(self, schema: str | None, name: str) -> DatasetId:
        return naming.table(self._namespace, self.database, schema, name)

    def table(self, name: TableName | None) -> Table | None:
        """As it is committed."""
        if name is None or name.schema is None or name.schema in self.state.schemas:
            return None
        return self.catalog.table(name.schema, name.name)

    def schemas(self) -> list[str] | None:
        """Those in which a bare name is looked for. None if we cannot tell."""
        if self.unseen_session and self._has_unseen_tables:
            return None
        settings = {**UNSURE, **(self.catalog.settings() or {}), **self.state.settings}
        path, role = settings["search_path"], settings["role"]
        role = settings.get("user") if role == "none" else role
        if path is None or (role is None and "$user" in path):
            return None
        role = role or ""
        listed = [role if each == "$user" else each for each in _listed(path)]
        listed = [each for each in listed if each not in ("pg_catalog", "pg_temp")]
        usable = self.catalog.usable(listed, role)
        return [each for each in dict.fromkeys(listed) if self.state.schemas.get(each, each in usable)]

    def has_changed(self, relation: Relation) -> bool:
        return self.session.tables.has_changed(relation)

    def may_be_routine(self, name: str) -> bool:
        return any(each.name == name for each in self.state.routines) or self.catalog.may_be_routine(name)

    def routines(self, schema: str | None, name: str) -> list[Stored]:
        """Those that a call can mean. Of several with the same parameters, the first on the path wins."""
        path = [schema] if schema else ["pg_catalog", *(self.schemas() or ())]
        committed = map(
            Stored.of_row, self.catalog.routines([s for s in path if s not in self.state.schemas], name)
        )
        found = [
            each for each in (*committed, *self.state.routines) if each.name == name and each.schema in path
        ]
        found.sort(key=lambda each: -path.index(each.schema))
        return list({each.signature: each for each in found}.values())

    def unwrapped(self, sql: str) -> str | None:
        """The statement that an EXPLAIN, an EXECUTE or a DECLARE runs. None if nothing runs."""
        words = texts.cursor(sql)
        if words.take("explain"):
            inner = dynamic.explained(words)
            return inner and self.unwrapped(inner)
        if prepared := dynamic.prepared(words):
            self._prepared.pop(prepared[0], None)
            self._prepared = dict([*self._prepared.items(), prepared][-MAX_PREPARED:])
            self.changes += 1
            return None
        if words.take("execute"):
            return self._prepared.get(words.word, sql)
        if words.take("declare"):
            words.until("for")
            return words.rest()[len("for") :].lstrip()
        return sql

    def unprepare(self, count: int) -> None:
        """The last PREPAREs may have failed, and their names may stand for other statements."""
        if count:
            self._prepared = dict([*self._prepared.items()][:-count])
            self.changes += 1

    @contextmanager
    def under(self, settings: Settings) -> Iterator[None]:
        """For the body of a routine that has settings of its own."""
        before = self.state
        inside = self.state = (
            attrs.evolve(before, settings={**before.settings, **settings}) if settings else before
        )
        try:
            yield
        finally:
            if self.state is inside:
                self.state = before
            elif settings:
                self.state = attrs.evolve(self.state, settings=before.settings)

    def define(self, routine: Stored | None = None, ties: Iterable[tuple[str, Tie]] = ()) -> None:
        """Something was made, changed or dropped, which the catalog will show only after the commit."""
        routines = (*self.state.routines, *filter(None, [routine]))
        self.become(
            attrs.evolve(self.state, routines=routines, ties=(*self.state.ties, *ties), has_defined=True)
        )

    def sharing_key(self) -> Hashable | None:
        """Equal for the connections on which every text means the same. None: this one is like no other."""
        if self.state.has_defined or self.unseen_session or self._prepared or self.session.tables.savepoint():
            return None
        return self._is_new, *sorted(self.state.settings.items())

    def become(self, state: State) -> None:
        self.state = state
        self.changes += 1

    def set(self, name: str, value: str | None, *, is_local: bool = False) -> None:
        lasting = self.state.lasting if is_local else {**self.state.lasting, name: value}
        self.become(attrs.evolve(self.state, settings={**self.state.settings, name: value}, lasting=lasting))

    def reset(self, name: str, *, is_local: bool = False) -> None:
        self.set(name, (self.catalog.settings() or UNSURE)[name], is_local=is_local)

    def learn(self, settings: Settings, *, is_idle: bool) -> None:
        """The session has said what they are. In a transaction, they may end with it."""
        self.become(
            attrs.evolve(self.state, settings=settings, lasting=settings if is_idle else self.state.lasting)
        )
        if is_idle:
            self._settled = self._begun = self.mark()

    def apply(self, statement: Statement) -> None:
        if not statement.is_repeatable:
            self.define()
        self.session.apply(statement)
        for step in statement.steps:
            if step.action.replaces and not step.target.table and not statement.is_repeatable:
                self._own_temporary.add(step.target.dataset.name.partition(".")[2])
            if step.layout.on_commit or step.target.layout.on_commit:
                self.fleeting[step.target.dataset] = None
                self.changes += 1

    def control(self, control: Control) -> Statement | None:
        """Follow it, and return what it does to temporary tables."""
        verb = control.verb
        if self.is_aborted and verb in (Verb.COMMIT, Verb.PREPARE):
            verb = Verb.ROLLBACK
        self.is_aborted &= verb not in (Verb.ROLLBACK, Verb.ROLLBACK_TO)
        if verb is Verb.SAVEPOINT:
            self._savepoints.append((control.name, self.mark()))
            del self._savepoints[:-MAX_SAVEPOINTS]
        elif verb in (Verb.RELEASE, Verb.ROLLBACK_TO):
            while self._savepoints and self._savepoints[-1][0] != control.name:
                self._savepoints.pop()
            if self._savepoints and verb is Verb.RELEASE:
                self._savepoints.pop()
            elif self._savepoints:
                self.restore(self._savepoints[-1][1])
        elif verb is Verb.ROLLBACK:
            self._savepoints.clear()
            self.restore(self._begun)
        elif verb in (Verb.COMMIT, Verb.PREPARE):
            return self._commit()
        return None

    def settle(self) -> Statement | None:
        """The transaction is committed, so the catalog shows all but the temporary tables."""
        if self.state is self._settled.state and not self.fleeting and not self._savepoints:
            return None
        emptied = self._commit()
        self.session.tables.commit()
        self.become(State(self.state.lasting, self.state.lasting))
        self._settled = self._begun = self.mark()
        return emptied

    def undo(self) -> None:
        """Nothing since `settle` has been committed."""
        self._savepoints.clear()
        self._begun = self._settled
        self.restore(self._settled)

    def mark(self) -> Mark:
        return Mark(self.state, self.session.tables.savepoint())

    def restore(self, mark: Mark) -> None:
        if mark.state is not self.state:
            self.session.tables.rollback(mark.tables)
            self.become(mark.state)

    @cached_property
    def _has_unseen_tables(self) -> bool:
        """Asked once, before the transaction makes any in our sight."""
        return self.catalog.has_made_tables(self.unseen_session or 0)

    def _may_be_temporary(self, name: str) -> bool:
        """We cannot tell whose a temporary table is, so any may be this session's from before we watched."""
        return name not in self._own_temporary and name in self.catalog.temporary_names()

    def _commit(self) -> Statement | None:
        self._savepoints.clear()
        emptied = None
        if self.fleeting:
            steps = tuple(
                Step(Action.DROP if each.layout.on_commit == "drop" else Action.TRUNCATE, each)
                for each in map(self.session.tables.as_changed, self.fleeting)
                if each and each.layout.on_commit
            )
            self.apply(emptied := Statement(steps=steps))
            self.fleeting.clear()
        if self.state.settings != self.state.lasting:
            self.become(attrs.evolve(self.state, settings=self.state.lasting))
        if self.state is not self._begun.state:
            self._begun = self.mark()
        return emptied


def _listed(path: str) -> list[str]:
    """The names in a value of `search_path`."""
    names = (item.sql.strip() for item in texts.cursor("").items(path))
    return [name[1:-1].replace('""', '"') if name[0] == '"' else name.lower() for name in names if name]
