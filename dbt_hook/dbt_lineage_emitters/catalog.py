"""The tables of one dbt command, each asked about once however many nodes read it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, cast

from dbt_lineage_emitters.adapters import Target
from lineage_emitters.capture.profiling.scans import Scanner
from lineage_emitters.model import DatasetId, Schema
from lineage_emitters.sql.catalog import Catalog, Place, Relation, TableName
from lineage_emitters.sql.tables import is_system

KEPT_SECONDS = 300.0  # Someone else may change a source while a long command runs.


class Tables:
    """A `sql.catalog.Catalog` that dbt's threads share. A subclass says where the answers come from."""

    sees_every_table = False
    external_root: str | None = None  # Where dbt-duckdb puts files, if there is no view to say so.

    def __init__(self, target: Target) -> None:
        self.target = target
        self._schemas: dict[TableName, tuple[float, Schema]] = {}
        self._datasets: dict[TableName, DatasetId] = {}
        self.named: dict[DatasetId, TableName] = {}  # Never forgotten, since a node may be about to scan one.

    def ask(self, table: TableName) -> Schema | None:
        raise NotImplementedError

    def name(self, table: TableName) -> DatasetId | None:
        return self.target.dataset(table)

    def search_path(self) -> Sequence[Place]:
        return [(self.target.database, self.target.schema)]

    def default_schema(self, database: str) -> str | None:
        return None

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        return None

    def count(self, relation: Relation) -> int | None:
        """A table's size."""
        return None

    def view_definition(self, view: Relation) -> str | None:
        return None

    def scanner(self, dataset: DatasetId) -> Scanner | None:
        """For a column profile."""
        return None

    def close(self) -> None:
        """Give back any connection."""

    def dataset(self, table: TableName) -> DatasetId | None:
        if (known := self._datasets.get(table)) is None and (known := self.name(table)):
            self._datasets[table], self.named[known] = known, table
        return known

    def columns(self, table: TableName) -> Schema | None:
        if is_system([part for part in table[1:] if part]):
            return None
        before = self._schemas.get(table)
        if before and time.monotonic() - before[0] < KEPT_SECONDS:
            return before[1]
        schema = self.ask(table)
        if self._schemas.get(table) is before:  # Else the thread that rebuilt it has a newer answer.
            self.remember(table, schema)
        return schema

    def refresh(self, table: TableName) -> Schema | None:
        """For a table that has just been written."""
        self.remember(table, schema := self.ask(table))
        return schema

    def remember(self, table: TableName, schema: Schema | None) -> None:
        if schema is None:
            self._schemas.pop(table, None)
        else:
            self._schemas[table] = time.monotonic(), schema

    def forget(self) -> None:
        """After work that may have changed any table."""
        self._schemas, self._datasets = {}, {}


def unsure(tables: Tables) -> Catalog:
    """The same catalog, but a table that it lacks may have been there a moment ago."""
    return cast(Catalog, _Unsure(tables))


class _Unsure:
    sees_every_table = False

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tables, name)
