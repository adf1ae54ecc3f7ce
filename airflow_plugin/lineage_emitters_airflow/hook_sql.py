"""The SQL that hooks ran on databases whose drivers we do not watch. Its commit is not seen."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import attrs

from lineage_emitters import naming
from lineage_emitters.capture import recording
from lineage_emitters.events.runs import MAX_LISTED
from lineage_emitters.model import DatasetId, Gap, GapKind, Lineage, Query, Schema
from lineage_emitters.sql import script, text
from lineage_emitters.sql.catalog import Place, TableName
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.given import Columns, GivenCatalog
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.limits import MAX_SCRIPT
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.statements import Statement
from lineage_emitters_airflow import compat, submissions

MAX_STATEMENTS = 5_000  # Different ones, for each connection.
MAX_CONNECTIONS = 100
MAX_MOVES = 100

# After one of these, a bare name may mean another table.
_MAY_MOVE = re.compile(
    r"(?:^|;|\*/)[ \t]*(?:use|database|alter\s+session|create\s+(?:\w+\s+){0,3}(?:schema|database)"
    r"|(?:re)?set\s+(?:session\s+)?(?:search_path|schema|catalog|current))\b",
    re.IGNORECASE | re.MULTILINE,
)

_WATCHED_HOOKS = {"PostgresHook", "DuckDBHook"}
_WATCHED_TYPES = ("postgres", "duckdb")
# A catalog query may wake a warehouse.
_BILLED = ("snowflake", "bigquery", "databricks", "redshift", "athena")
_DIALECTS = {
    "gcpbigquery": "bigquery",
    "google_cloud_platform": "bigquery",
    "hiveserver2": "hive",
    "odbc": None,
    "jdbc": None,
}


class _Ran(NamedTuple):
    moves: tuple[str, ...]  # The earlier statements on its connection that may have changed what names mean.
    sql: str

    def moves_after(self) -> tuple[str, ...]:
        is_move = _MAY_MOVE.search(self.sql) and self.moves[-1:] != (self.sql,)
        return (*self.moves, self.sql) if is_move else self.moves


@attrs.define
class _Database:
    """One Airflow connection, with each different statement and the rows of all the times that it ran."""

    hook: Any
    dialect: Dialect
    namespace: str
    place: Place
    is_named_well: bool
    statements: dict[_Ran, int | None] = attrs.field(factory=dict)
    repeated: set[_Ran] = attrs.field(factory=set)
    moves: dict[int, tuple[object, tuple[str, ...]]] = attrs.field(factory=dict)  # By a connection's `id`.
    size: int = 0
    is_cut: bool = False


class HookSql:
    def __init__(self) -> None:
        self._databases: dict[tuple[object, ...], _Database | None] = {}
        self._queries: list[Query] = []
        self._is_cut = False
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return self._is_cut or bool(self._queries) or any(self._databases.values())

    def add(self, hook: Any, job: Mapping[str, Any], connection: object = None) -> bool:
        """Say whether it is news. Bound values are in `job` too, and are never touched."""
        if _is_watched(hook, connection):
            return False
        conn_id = getattr(hook, getattr(hook, "conn_name_attr", ""), None)
        overrides = job.get("default_db") or getattr(hook, "database", None), job.get("default_schema")
        key = type(hook), conn_id, getattr(hook, "schema", None), *overrides
        if key not in self._databases:
            if len(self._databases) >= MAX_CONNECTIONS:
                is_news, self._is_cut = not self._is_cut, True
                return is_news
            self._databases[key] = _database(hook, conn_id, overrides)
        if (database := self._databases[key]) is None:
            return False
        with self._lock:
            if job.get("job_id"):
                self._queries[:] = [
                    *self._queries[-MAX_LISTED:],
                    Query(str(job["job_id"]), database.namespace),
                ]
            if isinstance(sql := job.get("sql"), str):
                ran = _placed(database, text.without_rows(sql, database.dialect.name), connection)
                if ran:
                    _count(database, ran, job.get("row_count"))
        return True

    def lineages(self, *, asks: bool) -> Iterator[Lineage]:
        """`asks`: read schemas from the databases, which takes a connection each and may be slow."""
        with self._lock:
            databases = [(each, dict(each.statements)) for each in list(self._databases.values()) if each]
        cut = Gap(GapKind.LIMIT, f"only the SQL of the first {MAX_CONNECTIONS} connections is traced")
        yield Lineage(queries=tuple(self._queries), gaps=(cut,) * self._is_cut)
        for database, statements in databases:
            with ExitStack() as stack:
                catalog = _Catalog(
                    database, stack if asks and database.dialect.family not in _BILLED else None
                )
                lineage = _traced(database, statements, catalog)
            yield lineage


def _is_watched(hook: Any, connection: object) -> bool:
    kinds = compat.class_names(hook)
    if "SnowflakeHook" in kinds:  # The hook of the SQL API is one too, and may use the connector or not.
        has_driver = connection is not None or "SnowflakeSqlApiHook" not in kinds
        return has_driver and any(each.saw_snowflake for each in recording.open_ones())
    driver = getattr(getattr(hook, "connector", None), "__name__", "")
    return bool(kinds & _WATCHED_HOOKS) or driver.startswith(("psycopg", "duckdb"))


def _placed(database: _Database, sql: str, connection: object) -> _Ran | None:
    """None once a connection has moved so often that we no longer know where it is."""
    identity = id(connection)
    moves = database.moves.get(identity, (None, ()))[1]
    if len(moves) > MAX_MOVES:
        database.is_cut = True
        return None
    ran = _Ran(moves, sql)
    if (after := ran.moves_after()) != moves:
        database.moves.pop(identity, None)
        database.moves[identity] = connection, after  # Held, so that no other gets its `id`.
        if len(database.moves) > MAX_CONNECTIONS:
            del database.moves[next(iter(database.moves))]
    return ran


def _count(database: _Database, ran: _Ran, rows: object) -> None:
    count = rows if isinstance(rows, int) and rows >= 0 else None
    size = database.size + sum(map(len, (*ran.moves, ran.sql)))
    if ran in database.statements:
        database.repeated.add(ran)
        before = database.statements[ran]
        database.statements[ran] = None if before is None or count is None else before + count
    elif len(database.statements) < MAX_STATEMENTS and size <= MAX_SCRIPT:
        database.statements[ran], database.size = count, size
    else:
        database.is_cut = True


def _database(hook: Any, conn_id: str | None, overrides: tuple[Any, Any]) -> _Database | None:
    connection = getattr(hook, "connection", None) if conn_id else None
    kind = str(getattr(connection, "conn_type", None) or getattr(hook, "conn_type", "unknown")).lower()
    if kind in _WATCHED_TYPES:
        return None
    info = None
    with suppress(ImportError, AttributeError):  # The hook's own answer needs the official provider.
        info = hook.get_openlineage_database_info(connection)
    try:
        dialect = Dialect(_DIALECTS.get(kind, kind))
    except ValueError:
        dialect = Dialect(None)
    host, default = (
        getattr(connection, "host", None),
        getattr(hook, "schema", None) or getattr(connection, "schema", None),
    )
    if kind == "sqlite" and (file := host or default):
        return _Database(
            hook, dialect, naming.escape(f"sqlite://{os.path.realpath(file)}"), (None, "main"), True
        )
    account = submissions.snowflake_namespace(hook) if "SnowflakeHook" in compat.class_names(hook) else None
    namespace = account or _namespace(kind, info, connection) or naming.escape(f"{kind}://{conn_id}")
    return _Database(hook, dialect, namespace, _place(dialect, info, default, overrides), info is not None)


def _namespace(kind: str, info: Any, connection: Any) -> str | None:
    if info and not info.authority:
        return naming.escape(info.scheme)
    if info:
        kind, (host, _, port) = info.scheme, info.authority.partition(":")
    elif address := getattr(connection, "host", None):
        host, port = address.rpartition("://")[2].rpartition("@")[2], connection.port
    else:
        return None
    return naming.service(kind, host, port)


def _place(dialect: Dialect, info: Any, default: str | None, overrides: tuple[Any, Any]) -> Place:
    """A connection's `schema` field holds a database in some engines, and a schema in others."""
    place: tuple[Any, Any]
    if dialect.family in ("mysql", "hive", "oracle", "teradata", "clickhouse"):
        place = None, overrides[1] or overrides[0] or default
    elif dialect.family in ("tsql", "redshift"):
        place = overrides[0] or default, overrides[1] or dialect.traits.default_schema
    else:
        place = (
            overrides[0] or (info and info.database),
            overrides[1] or default or dialect.traits.default_schema,
        )
    database, schema = (
        dialect.traits.tables.fold(part, False) if isinstance(part, str) and part else None for part in place
    )
    return database, schema


class _Catalog(GivenCatalog):
    def __init__(self, database: _Database, stack: ExitStack | None) -> None:
        """With a `stack`, it reads schemas through SQLAlchemy, on a connection that the stack closes."""
        super().__init__(database.dialect.traits, self._ask, database.place)
        self._database, self._stack = database, stack
        self._inspector: Any = None

    def dataset(self, table: TableName) -> DatasetId | None:
        return naming.table(self._database.namespace, *table)

    def _ask(self, table: TableName) -> Columns | None:
        if self._stack is None or table.database != self._database.place[0]:
            return None
        stack, self._stack = self._stack, None
        with suppress(Exception):  # Each driver refuses in its own way, and a missing schema is a gap.
            if self._inspector is None:
                import sqlalchemy

                engine = self._database.hook.get_sqlalchemy_engine()
                stack.callback(engine.dispose)
                self._inspector = sqlalchemy.inspect(stack.enter_context(engine.connect()))
            self._stack = stack
            fold = self._database.dialect.traits.columns.fold
            found = self._inspector.get_columns(table.name, table.schema)
            return {fold(each["name"], not each["name"].islower()): str(each["type"]) for each in found}
        return None


def _followed(
    statements: Iterable[_Ran], begin: Callable[[], Session]
) -> tuple[dict[_Ran, Sequence[Statement]], dict[DatasetId, Schema | None]]:
    """What each statement did, and the schemas that they left."""
    followed: dict[_Ran, Sequence[Statement]] = {}
    schemas: dict[DatasetId, Schema | None] = {}
    session, moves = begin(), tuple[str, ...]()
    for ran in statements:
        if ran.moves != moves:
            schemas |= session.tables.schemas()
            session = begin()
            for move in ran.moves:
                script.follow(session, move)
        followed[ran] = script.follow(session, ran.sql)
        moves = ran.moves_after()
    return followed, schemas | session.tables.schemas()


def _traced(database: _Database, statements: Mapping[_Ran, int | None], catalog: _Catalog) -> Lineage:
    followed, left = _followed(statements, lambda: Session(database.dialect, catalog, watched=False))
    # Rows are summed over all the times that a statement ran, which is wrong if a table was emptied between.
    is_counted = not database.is_cut and all(
        each.is_repeatable for ran in database.repeated & followed.keys() for each in followed[ran]
    )
    executed = [
        Executed(each, statements[ran] if is_counted and len(parts) == 1 else None)
        for ran, parts in followed.items()
        for each in parts
    ]
    steps = [step for each in executed for step in each.statement.steps]
    schemas = {step.target.dataset: step.target.current_schema(catalog) for step in steps}
    known = {dataset: schema for dataset, schema in schemas.items() if schema}
    lineage = summarise(executed, left | known, database.dialect.name)
    gaps = [
        Gap(
            GapKind.UNKNOWN_OUTCOME,
            f"the commit of the write to {each.dataset.name} was not seen",
            each.dataset,
        )
        for each in lineage.writes
    ]
    if database.is_cut:
        gaps.append(
            Gap(GapKind.LIMIT, f"only the first {MAX_STATEMENTS:,} different statements of a hook are traced")
        )
    if not database.is_named_well:
        message = (
            f"{type(database.hook).__name__} does not name its database, so other tools may name it otherwise"
        )
        gaps.append(Gap(GapKind.UNSUPPORTED, message))
    return lineage.with_gaps(*gaps)
