"""What a statement would do on one Snowflake session, as it stands before the statement runs."""

from __future__ import annotations

import re
from collections.abc import Iterable

import attrs

from lineage_emitters.capture.recording import MAX_CACHED_TEXT, Recording
from lineage_emitters.capture.snowflake import copies, texts
from lineage_emitters.capture.snowflake.catalog import SnowflakeCatalog, Stages, description
from lineage_emitters.capture.snowflake.texts import DIALECT, Kind
from lineage_emitters.model import DatasetId, Gap, GapKind, Schema
from lineage_emitters.sql import text
from lineage_emitters.sql.catalog import Place
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Action, Statement
from lineage_emitters.sql.tables import LOST, UNKNOWN

_CONTROL = (Kind.BEGIN, Kind.COMMIT, Kind.ROLLBACK, Kind.SETTING)
# What the connector runs for `write_pandas`, or to fetch a result, and what only tidies a stage.
_ERRAND = re.compile(
    r"select (?:column_name, type from table\(infer_schema|\* from table\(result_scan)\([^()]*\)\)\s*\Z"
    r"|put\s.*(?:SNOWPARK_TEMP_STAGE|__WRITE_PANDAS)_|(?:remove|rm)\s",
    re.IGNORECASE,
)
_IF_MISSING = re.compile(
    r"if not exists(?= identifier\('[^']*(?:SNOWPARK_TEMP|__WRITE_PANDAS)_)", re.IGNORECASE
)
_BLOCK = Gap(GapKind.UNOBSERVED, "what a block of Snowflake Scripting does is not known")


@attrs.frozen
class Planned:
    kind: Kind
    sql: str  # With the names that were bound.
    statement: Statement = attrs.field(factory=Statement)
    # By the folder that it turned out to read.
    variants: dict[DatasetId, Statement] = attrs.field(factory=dict)

    @property
    def verb(self) -> str:
        return text.opening(self.sql, DIALECT, 1)


class Analysis:
    def __init__(self, catalog: SnowflakeCatalog) -> None:
        self.may_hide_tables = False  # The session may have temporary tables that we do not know of.
        self._catalog = catalog
        self._session = Session(Dialect(DIALECT), catalog)
        self._stages = Stages(catalog, self.place)
        self._session.tables.locate_stage = self._stages.locate
        self._mark = self._session.tables.savepoint()
        self._reported: Place | None = None
        self._plans: dict[tuple[str, Place, bool], Planned] = {}
        self._as_of: tuple[Recording, int] | None = None

    def place(self) -> Place:
        return next(iter(self._session.tables.path), LOST)

    def hear(self, database: str | None, schema: str | None) -> None:
        """The connector knows where the session is, but not after every kind of move."""
        if (database, schema) != self._reported or (database and schema and UNKNOWN in self.place()):
            own = self.place()
            self._session.tables.path = (
                (database or UNKNOWN, schema or (own[1] if own[0] == database else UNKNOWN)),
            )
        self._reported = database, schema

    def plan(self, sql: str, template: str, recording: Recording, *, is_stream: bool) -> Planned:
        """`template` is the text before names were bound, and is the one that is reported."""
        if (kind := texts.kind_of(sql)) in _CONTROL or _ERRAND.match(sql):
            return Planned(kind, sql)
        if self._as_of != (recording, recording.version):
            self._as_of, self._plans = (recording, recording.version), {}
        key = text.without_rows(sql, DIALECT), self.place(), is_stream
        if planned := self._plans.get(key):
            return attrs.evolve(planned, sql=sql)
        if not recording.admits(writes=kind is not Kind.OTHER):
            return Planned(kind, sql)
        statement = self._analysed(kind, _IF_MISSING.sub("", sql), is_stream=is_stream)
        if statement.sql is not None:
            statement = attrs.evolve(statement, sql=recording.kept(template))
        planned = Planned(kind, sql, statement)
        if statement.is_repeatable and len(key[0]) <= MAX_CACHED_TEXT:
            self._plans[key] = attrs.evolve(planned, sql=key[0])
        return planned

    def apply(self, planned: Planned) -> None:
        """Let later statements see what this one makes."""
        self._session.apply(planned.statement)
        if planned.kind is Kind.DDL:
            self._stages.note(planned.sql)
        if planned.kind is Kind.DDL or not planned.statement.is_repeatable:
            self._plans.clear()

    def settle(self, ran: Iterable[Planned], recording: Recording) -> None:
        """These have run, or may have, so what the catalog said before them is out of date."""
        for planned in ran:
            self.may_hide_tables |= planned.kind is Kind.CODE
            if planned.kind in (Kind.DDL, Kind.CODE):
                side, steps = self._catalog.side(), planned.statement.steps
                tables = [each.table for step in steps for each in (step.target, step.previous) if each]
                is_exact = side.version == recording.version and not planned.statement.gaps
                recording.version += planned.kind is Kind.DDL
                side.forget(*(description(table) for table in tables if table and is_exact))
        if self._catalog.side().works:
            self._session.tables.commit()

    def lose_place(self) -> None:
        self._session.tables.path, self._reported = (LOST,), None

    def undo(self) -> None:
        """Forget what was applied since the last `mark`."""
        self._session.tables.rollback(self._mark)
        self._plans.clear()

    def mark(self) -> None:
        self._mark = self._session.tables.savepoint()

    def schemas(self, statement: Statement) -> dict[DatasetId, Schema | None]:
        """Of the tables that it has written, as they are now."""
        found: dict[DatasetId, Schema | None] = {}
        for step in statement.steps:
            if step.target.table and step.action is not Action.DROP:
                known = self._session.tables.as_changed(step.target.dataset) or step.target
                own = known.schema if known is not step.target or not step.action.replaces else None
                found[known.dataset] = self._catalog.columns(step.target.table) or own
            elif step.target.location and not step.shape.rest:
                found[step.target.dataset] = step.shape.schema()
        return found

    def _analysed(self, kind: Kind, sql: str, *, is_stream: bool) -> Statement:
        if kind is Kind.TRANSFER:
            return copies.transfer(sql, self._stages, is_stream=is_stream)
        if kind is Kind.CODE and text.opening(sql, DIALECT, 1) not in ("call", "execute"):
            return Statement(sql=sql, gaps=(_BLOCK,))
        statement = self._session.analyse(sql)
        if _misses_a_table(statement):
            statement = self._with_public(sql) or self._on_trust(kind, sql) or statement
        return copies.adjusted(statement, sql)

    def _with_public(self, sql: str) -> Statement | None:
        """A query looks for a bare name in the schema PUBLIC too."""
        tables, (database, schema) = self._session.tables, self.place()
        if schema in ("PUBLIC", UNKNOWN) or self.may_hide_tables or text.opening(sql, DIALECT, 1) == "drop":
            return None
        path, tables.path = tables.path, ((database, schema), (database, "PUBLIC"))
        try:
            statement = self._session.analyse(sql)
        finally:
            tables.path = path
        return None if _misses_a_table(statement) else statement

    def _on_trust(self, kind: Kind, sql: str) -> Statement | None:
        """A role may be allowed to write a table and not to describe it."""
        if self.may_hide_tables or kind is not Kind.DML:
            return None
        self._catalog.is_strict = False
        try:
            return self._session.analyse(sql)
        finally:
            self._catalog.is_strict = True


def _misses_a_table(statement: Statement) -> bool:
    return any(gap.kind is GapKind.UNKNOWN_DATASET and not gap.dataset for gap in statement.gaps)
