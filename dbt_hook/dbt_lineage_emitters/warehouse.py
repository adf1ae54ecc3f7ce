"""Live schemas and row counts, with the connection settings of dbt's own adapter.

Never on a connection that dbt is using: one failing query of ours would abort its transaction, and fail
the user's model.
"""

from __future__ import annotations

import contextvars
import importlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from dbt.adapters.contracts.connection import Connection, ConnectionState
from dbt_common.exceptions import DbtRuntimeError

from dbt_lineage_emitters.adapters import target_of
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.manifest import Manifest
from lineage_emitters import naming
from lineage_emitters.capture.duckdb.catalog import DuckDbCatalog
from lineage_emitters.capture.profiling.duckdb_scan import Scanning
from lineage_emitters.capture.profiling.scans import NoScan, Scanner
from lineage_emitters.capture.quoting import identifier
from lineage_emitters.guard import shielded
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql.catalog import Place, Relation, TableName

if TYPE_CHECKING:
    from lineage_emitters.capture.postgres.side import Side

QUERY_SECONDS = 5  # On Postgres.
IDLE_SECONDS = 30.0  # After this, a firewall may have dropped our connection without a word.
PAUSE_SECONDS = 30.0  # After a failure to connect, which may have been slow.
ASIDE_SECONDS = 30.0

_NAME = "lineage_emitters"
_POSTGRES_COLUMNS = """
    SELECT attname, pg_catalog.format_type(atttypid, atttypmod)
    FROM pg_catalog.pg_attribute
    JOIN pg_catalog.pg_class ON pg_class.oid = attrelid
    JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname = %s AND relname = %s AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
"""
_T = TypeVar("_T")
_Rows = list[tuple[Any, ...]]


def tables_of(adapter: Any, manifest: Manifest, *, count_rows: bool | None, main: threading.Thread) -> Tables:
    """`count_rows`: whether `count(*)` may be run. None: only where nobody bills for it."""
    if (kind := adapter.config.credentials.type) == "duckdb":
        return _DuckDb(adapter, may_count=count_rows is not False)
    if kind == "postgres":
        return _Postgres(adapter, may_count=count_rows is not False)
    return _AnyAdapter(adapter, manifest, main, may_count=bool(count_rows))


def _as_set_role(role: str) -> str:
    """dbt-postgres puts the profile's text into SET ROLE as it stands."""
    quote = role[0]
    return role[1:-1].replace(quote * 2, quote) if quote in "\"'" else role.lower()


class _Live(Tables):
    def __init__(self, adapter: Any, *, may_count: bool) -> None:
        self._credentials = adapter.config.credentials
        super().__init__(target_of(self._credentials.type, self._credentials))
        self._adapter = adapter
        self._may_count = may_count

    def _connect(self) -> Any:
        """The driver's own handle. dbt does not know of it, so its queries stay out of dbt's log."""
        connection = Connection(
            type=self.target.adapter,
            name=_NAME,
            state=ConnectionState.INIT,
            credentials=self._credentials,
        )
        return self._adapter.connections.open(connection).handle


class _DuckDb(_Live):
    sees_every_table = True
    _listed: DuckDbCatalog | None = None

    def ask(self, table: TableName) -> Schema | None:
        """Binding a query costs a fraction of running DESCRIBE. A remote DuckDB can only run."""
        if getattr(self._credentials, "remote", None):
            return DuckDbCatalog(self._query, instance="dbt").columns(table)

        def bound(cursor: Any) -> Schema:
            query = cursor.sql(f"SELECT * FROM {identifier(*table)}")
            return tuple(map(Field, query.columns, map(str, query.types)))

        return self._with_cursor(bound)

    def name(self, table: TableName) -> DatasetId | None:
        dataset = self._catalog.dataset(table)
        if dataset is None and getattr(self._credentials, "is_motherduck", False) and table.database:
            dataset = naming.motherduck_table(table.database, *table[1:])
        return dataset and self.target.concealed(dataset)

    def search_path(self) -> Sequence[Place]:
        return self._catalog.search_path()

    def default_schema(self, database: str) -> str | None:
        return self._catalog.default_schema(database)

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        return self._catalog.file_columns(locations, reader)

    def count(self, relation: Relation) -> int | None:
        return self._catalog.count(relation) if self._may_count else None

    def view_definition(self, view: Relation) -> str | None:
        return self._catalog.view_definition(view)

    def scanner(self, dataset: DatasetId) -> Scanner | None:
        """Only of local files: MotherDuck bills for a scan, and a remote one cannot be interrupted."""
        import duckdb

        table = self.named.get(dataset)
        if getattr(self._credentials, "remote", None) or not (table and self._catalog.file_of(table)):
            return None

        @contextmanager
        def opener() -> Iterator[tuple[Any, TableName]]:
            try:
                handle = self._connect()
            except DbtRuntimeError:
                raise NoScan("dbt could not open its DuckDB file") from None
            with closing(handle):
                yield handle.cursor(), table

        return lambda deadline: Scanning(duckdb, opener).result(deadline)

    def forget(self) -> None:
        super().forget()
        self._listed = None

    @property
    def _catalog(self) -> DuckDbCatalog:
        """Other threads get it only once it has listed the databases."""
        catalog = self._listed or DuckDbCatalog(self._query, instance="dbt")
        if catalog.search_path()[0][0]:
            self._listed = catalog
        return catalog

    def _query(self, sql: str) -> _Rows | None:
        return self._with_cursor(lambda cursor: list(cursor.execute(sql).fetchall()))

    def _with_cursor(self, work: Callable[[Any], _T]) -> _T | None:
        """No handle is kept: with `keep_open: false` it would hold the lock on the file."""
        import duckdb

        with suppress(duckdb.Error, DbtRuntimeError), closing(self._connect()) as handle:
            return work(handle.cursor())
        return None


class _Postgres(_Live):
    sees_every_table = True

    def __init__(self, adapter: Any, *, may_count: bool) -> None:
        super().__init__(adapter, may_count=may_count)
        self._lock = threading.Lock()
        self._handle: Any = None
        self._used = self._pause_until = 0.0
        self._path: Sequence[Place] | None = None

    def ask(self, table: TableName) -> Schema | None:
        rows = self._query(_POSTGRES_COLUMNS, (table.schema, table.name))
        return tuple(Field(*row) for row in rows) or None

    def search_path(self) -> Sequence[Place]:
        if self._path is None and (rows := self._query("SELECT pg_catalog.current_schemas(false)::text[]")):
            self._path = [(self.target.database, schema) for schema in rows[0][0]]
        return self._path or super().search_path()

    def count(self, relation: Relation) -> int | None:
        if not (self._may_count and relation.table):
            return None
        return next(
            (int(row[0]) for row in self._query(f"SELECT count(*) FROM {identifier(*relation.table[1:])}")),
            None,
        )

    def view_definition(self, view: Relation) -> str | None:
        name = identifier(*view.table[1:]) if view.table else None
        rows = self._query("SELECT pg_catalog.pg_get_viewdef(pg_catalog.to_regclass(%s))", (name,))
        return rows[0][0] if rows else None

    def scanner(self, dataset: DatasetId) -> Scanner | None:
        from lineage_emitters.capture.profiling import postgres_scan

        table, role = self.named.get(dataset), getattr(self._credentials, "role", None)
        return table and partial(postgres_scan.scan, self._side, role and _as_set_role(role), table)

    def _side(self) -> Side:
        """A connection for one scan, so that other nodes' questions do not wait behind it."""
        from lineage_emitters.capture.postgres.side import Side
        from lineage_emitters.capture.postgres.wires import Psycopg2Wire, psycopg2_options

        with self._lock:
            if (handle := self._open()) is None:
                raise NoScan("a second connection to Postgres was refused, or lost")
            options = psycopg2_options(handle)
        psycopg2 = importlib.import_module("psycopg2")
        cursor, connection = psycopg2.extensions.cursor, psycopg2.extensions.connection
        return Side(
            lambda: Psycopg2Wire(psycopg2, cursor.execute, connection.close), options, gives_way=False
        )

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            handle.close()

    def _query(self, sql: str, parameters: Sequence[object] | None = None) -> _Rows:
        """A hook may have ended our session, so a connection that turns out dead is replaced once."""
        with self._lock:
            for _ in range(2):
                if (handle := self._open()) is None:
                    break
                with suppress(handle.Error), handle.cursor() as cursor:
                    # LOCAL, since a pooler hands the session on to others.
                    cursor.execute(f"SET LOCAL statement_timeout = '{QUERY_SECONDS}s'; {sql}", parameters)
                    return list(cursor.fetchall())
                if not handle.closed:
                    break
        return []

    def _open(self) -> Any:
        now = time.monotonic()
        if self._handle and (self._handle.closed or now - self._used > IDLE_SECONDS):
            self.close()
        if self._handle is None and now >= self._pause_until:
            with shielded("connect to Postgres for the columns of tables"):
                handle = self._connect()
                handle.commit()  # It keeps the profile's `role`.
                handle.autocommit = True
                self._handle = handle
            self._pause_until = 0.0 if self._handle else time.monotonic() + PAUSE_SECONDS
        self._used = now
        return self._handle


class _AnyAdapter(_Live):
    """Through the methods that every adapter has."""

    def __init__(self, adapter: Any, manifest: Manifest, main: threading.Thread, *, may_count: bool) -> None:
        super().__init__(adapter, may_count=may_count)
        self._manifest = manifest
        self._main = main

    def ask(self, table: TableName) -> Schema | None:
        columns = self._connected(lambda: self._adapter.get_columns_in_relation(self._relation(table)))
        # Elsewhere `data_type` makes up a length for text; on BigQuery only it has a struct's fields.
        key = "data_type" if self.target.adapter == "bigquery" else "dtype"
        return tuple(Field(each.name, str(getattr(each, key)) or None) for each in columns or ()) or None

    def count(self, relation: Relation) -> int | None:
        if not (self._may_count and relation.table):
            return None
        sql = f"select count(*) from {self._relation(relation.table)}"
        return self._connected(lambda: int(self._adapter.execute(sql, fetch=True)[1].rows[0][0]))

    def _relation(self, table: TableName) -> Any:
        if raw := self._declared.get(table):
            return self._adapter.Relation.create_from(self._adapter.config, raw)
        quoting = dict.fromkeys(("database", "schema", "identifier"), True)
        return self._adapter.Relation.create(*table, quote_policy=quoting)

    @cached_property
    def _declared(self) -> dict[TableName, Any]:
        """The project's own spelling, for engines that mind a case which lineage folds away."""
        if self.target.dialect.family != "tsql":
            return {}
        found = {}
        for node in self._manifest.all_of("nodes", "sources"):
            parts = node.text("database"), node.text("schema"), node.text("identifier") or node.text("alias")
            if node.relation:
                database, schema, name = ((part or "").lower() for part in parts)
                found[TableName(database, schema, name)] = node.raw
        return found

    def _connected(self, work: Callable[[], _T]) -> _T | None:
        """dbt has a connection for each thread. A worker's is free between nodes; a hook's is not."""
        answers: list[_T] = []

        def attempt() -> None:
            with (
                shielded("ask the warehouse about a table"),
                suppress(DbtRuntimeError),  # A table that is gone, or denied to us, becomes a gap.
                self._adapter.connection_named(_NAME),
            ):
                answers.append(work())

        held = self._adapter.connections.get_if_exists()
        is_taken = held and held.name != _NAME and held.state != ConnectionState.CLOSED
        if is_taken and threading.current_thread() is self._main:
            aside = threading.Thread(target=contextvars.copy_context().run, args=(attempt,), daemon=True)
            aside.start()
            aside.join(ASIDE_SECONDS)
        else:
            attempt()
        return answers[0] if answers else None
