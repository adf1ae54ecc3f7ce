"""The tables of a finished run, as catalog.json has them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from dbt_lineage_emitters.adapters import Target, count
from dbt_lineage_emitters.artifacts import Artifact
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.manifest import get, mapping, text
from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql.catalog import Place, TableName

_Key = tuple[str, ...]


class RecordedTables(Tables):
    def __init__(self, target: Target, catalog: Artifact | None, outdated: Collection[str]) -> None:
        """`outdated`: the nodes that were built after the catalog was made."""
        super().__init__(target)
        self._listed: dict[_Key, Schema | None] = {}
        self._inferred: dict[TableName, Schema | None] = {}
        content = catalog.content if catalog else {}
        entries = {**mapping(content.get("sources")), **mapping(content.get("nodes"))}
        for unique_id, entry in entries.items():
            key = _key([text(entry, "metadata", part) for part in ("database", "schema", "name")])
            self._listed[key] = None if unique_id in outdated else _schema(entry)

    def ask(self, table: TableName) -> Schema | None:
        listed = self._listed.get(_key(table)) or self._listed.get(_key([None, *table[1:]]))
        return listed or self._inferred.get(table)

    def remember(self, table: TableName, schema: Schema | None) -> None:
        """There is no database to ask again, so it is kept for good."""
        super().remember(table, schema)
        self._inferred[table] = schema


class RecordedDuckDb(RecordedTables):
    """The working folder must be that of the run, since dbt-duckdb's paths are relative to it."""

    def __init__(
        self, target: Target, catalog: Artifact | None, outdated: Collection[str], output: Mapping[str, Any]
    ) -> None:
        super().__init__(target, catalog, outdated)
        self.external_root = text(output, "external_root") or "."
        self.path = path = text(output, "path") or ":memory:"
        self._default = (text(output, "database") or _alias_of(path)).lower()
        self._paths = {self._default: path}
        for each in attached if isinstance(attached := output.get("attach"), list) else ():
            if (path := text(each, "path") or "") and text(each, "type") in (None, "duckdb"):
                self._paths[(text(each, "alias") or _alias_of(path)).lower()] = path

    def name(self, table: TableName) -> DatasetId | None:
        if (path := self._paths.get(table.database or "")) == ":memory:":
            return naming.scratch(".".join(filter(None, table)))
        if self._paths[self._default].startswith(("md:", "motherduck:")):
            return self.target.concealed(naming.motherduck_table(table.database or self._default, *table[1:]))
        if path is None or ":" in path:  # It is attached through an extension, and is not ours to name.
            return None
        return self.target.concealed(naming.duckdb_table(path, table.schema or "main", table.name))

    def search_path(self) -> Sequence[Place]:
        return [(self._default, "main")]


def _alias_of(path: str) -> str:
    return "memory" if path == ":memory:" else Path(path.partition("?")[0].rpartition(":")[2]).stem


def _key(parts: Sequence[str | None]) -> _Key:
    return tuple((part or "").lower() for part in parts)


def _schema(entry: Any) -> Schema | None:
    """BigQuery's catalog also lists each field of a struct, as `column.field`."""
    columns = mapping(get(entry, "columns"))
    ordered = sorted(columns.items(), key=lambda each: count(get(each[1], "index")) or 0)
    fields = [Field(text(column, "name") or key, text(column, "type")) for key, column in ordered]
    structs = tuple(f"{each.name}." for each in fields if "STRUCT<" in (each.type or ""))
    return tuple(each for each in fields if not each.name.startswith(structs)) or None
