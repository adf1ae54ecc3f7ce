"""DuckDB's catalog. Airflow and dbt both name DuckDB's tables here, so they cannot disagree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lineage_emitters import naming
from lineage_emitters.capture.quoting import identifier
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql.catalog import Relation, TableName
from lineage_emitters.sql.text import quoted

# Runs a query away from the user's transaction and result. None: DuckDB refused it.
Ask = Callable[[str], list[tuple[Any, ...]] | None]


class _Database(NamedTuple):
    file: str | None
    in_memory: bool  # With neither, it is attached through an extension and is not ours to name.


class DuckDbCatalog:
    sees_every_table = True

    def __init__(self, ask: Ask, instance: str) -> None:
        """`instance` tells this DuckDB's in-memory tables from those of another in the same process."""
        self._ask = ask
        self._instance = instance
        self._databases: dict[str, _Database] | None = None
        self._default: str | None = None
        self._columns: dict[TableName, Schema] = {}
        self._views: dict[TableName, str] | None = None

    def forget(self) -> None:
        self._databases = self._views = None
        self._columns.clear()

    def search_path(self) -> Sequence[tuple[str | None, str | None]]:
        self._attached()
        return [(self._default, "main")]

    def default_schema(self, database: str) -> str | None:
        return "main" if database in self._attached() else None

    def dataset(self, table: TableName) -> DatasetId | None:
        database = self._attached().get(table.database or "")
        if database and database.file:
            return naming.duckdb_table(database.file, table.schema or "main", table.name)
        if database and database.in_memory:
            return naming.scratch(f"{self._instance}.{table.database}.{table.schema}.{table.name}")
        return None

    def file_of(self, table: TableName) -> str | None:
        database = self._attached().get(table.database or "")
        return str(Path(database.file).resolve()) if database and database.file else None

    def columns(self, table: TableName) -> Schema | None:
        if table not in self._columns and (schema := self._describe(identifier(*table))) is not None:
            self._columns[table] = schema
        return self._columns.get(table)

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        if not all(_may_look_at(location, reader) for location in locations):
            return None
        return self._describe(f"SELECT * FROM {reader}")

    def count(self, relation: Relation) -> int | None:
        """The rows of a table or of Parquet files, both of which DuckDB knows without a scan."""
        source = identifier(*relation.table) if relation.table else relation.reader or ""
        cheap = relation.table or source.startswith("read_parquet")
        rows = self._ask(f"SELECT count(*) FROM {source}") if cheap else None
        return int(rows[0][0]) if rows else None

    def view_definition(self, view: Relation) -> str | None:
        name = quoted(".".join(part or "" for part in view.table or ()))
        where = f"lower(database_name || '.' || schema_name || '.' || view_name) = {name}"
        rows = self._ask(f"SELECT sql FROM duckdb_views() WHERE {where}")
        return str(rows[0][0]).rstrip("; \n") if rows else None

    def known_view(self, table: TableName) -> str | None:
        """Its definition, from one listing of all views that lasts until `forget`."""
        if self._views is None:
            rows = self._ask(
                "SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal"
            )
            self._views = {TableName(*map(str.lower, row[:3])): row[3].rstrip("; \n") for row in rows or ()}
        return self._views.get(table)

    def _describe(self, what: str) -> Schema | None:
        rows = self._ask(f"DESCRIBE {what}")
        return None if rows is None else tuple(Field(name, kind) for name, kind, *_ in rows)

    def _attached(self) -> dict[str, _Database]:
        if self._databases is None:
            rows = self._ask("SELECT database_name, path, type, current_database() FROM duckdb_databases()")
            self._databases = {name.lower(): _database(path, kind) for name, path, kind, _ in rows or ()}
            self._default = rows[0][3].lower() if rows else None
        return self._databases


def _database(path: str | None, kind: str) -> _Database:
    if kind != "duckdb":
        return _Database(None, in_memory=False)
    if not path or path.startswith(":memory:"):
        return _Database(None, in_memory=True)
    file = naming.local_path(path)
    return _Database(file if file and Path(file).exists() else None, in_memory=False)


def _may_look_at(location: str, reader: str) -> bool:
    """Looking must not drain a pipe, download a file a second time, or use up a one-time URL."""
    if (path := naming.local_path(location)) is None:
        return "parquet" in reader.lower() and not location.lower().startswith("http")
    return not (Path(path).is_fifo() or Path(path).is_char_device() or path.startswith("/dev/std"))
