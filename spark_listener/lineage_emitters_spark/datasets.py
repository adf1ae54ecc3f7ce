"""One name for each place that the shim describes, whether the job reaches it by its path or as a table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters_spark import jdbc, kafka
from lineage_emitters_spark.plans import Node

MAX_TABLES = 10_000

_THRIFT = re.compile(r"thrift://([^:,/]+)(?::(\d+))?", re.IGNORECASE)


def schema_of(columns: Sequence[Sequence[str | None]] | None) -> Schema | None:
    """Without the columns that a source adds on request, which have no type."""
    return None if columns is None else tuple(Field(str(name), kind) for name, kind in columns if kind)


def table_name(place: Node) -> str | None:
    """As Spark's session catalog folds it. Other catalogs may tell letter case apart."""
    name = ".".join(part for part in (place.get("database"), place.get("table")) if part)
    return (name if "name" in place.get("catalog", ()) else name.lower()) or None


def in_catalog(place: Node) -> DatasetId | None:
    """A table's own name, in the namespace of its metastore or, without one, of its warehouse folder."""
    catalog, name = place.get("catalog", {}), table_name(place)
    if not name or not catalog:
        return None
    if (glue := catalog.get("glue", {})).keys() >= {"region", "account"}:
        parts = (place.get("database") or "default", place["table"])
        return naming.table(naming.glue(glue["region"], glue["account"]), *map(str.lower, parts))
    if thrift := _THRIFT.match(uri := catalog.get("uri", "")):
        return DatasetId(naming.server("hive", thrift[1], thrift[2]), name)
    if uri or "warehouse" not in catalog:
        return DatasetId(naming.escape(uri.rstrip("/") or f"spark-catalog://{catalog.get('name')}"), name)
    folder = naming.file(catalog["warehouse"])
    store = "file:" if folder.namespace == "file" else folder.namespace
    return DatasetId(store + naming.escape("/" + folder.name.lstrip("/")), name)


def names(place: Node, streamed: Sequence[str] = ()) -> list[DatasetId]:
    """Empty if it cannot be named. `streamed` are the folders or globs that a streaming query watches."""
    if "jdbc" in place:
        return [table] if (table := jdbc.table(place)) else []
    if "kafka" in place:
        return kafka.topics(place["kafka"])
    if location := place.get("location"):
        return [naming.file(location)]
    paths, given, base = place.get("paths", []), place.get("given") or "", place.get("base")
    if base and all(path.startswith(base) for path in paths):
        return [naming.file(base)]
    if "paths" not in place:  # A catalog's own kind of table, which has nothing but its name.
        is_table = place.get("format") not in (None, "MetadataTable")
        return [name] if is_table and (name := in_catalog(place)) else []
    if place.get("streaming") and paths:  # These are the files of one batch.
        watched = [each for each in ([given] if given else streamed) if _may_match(each, paths[0])]
        return [naming.file(max(watched, key=len))] if watched else []
    # Spark has expanded any glob. Climb back to the folder that the glob stands for; `{a,b}` is a list.
    is_literal = any(path.endswith(given.rstrip("/")) for path in paths)
    depth = 0 if is_literal else naming.glob_depth(re.sub("[{}]", "", given))
    return list(dict.fromkeys(naming.file(path.rsplit("/", depth)[0]) for path in paths))


def _may_match(glob: str, path: str) -> bool:
    return path.replace(":///", ":/").startswith(re.split(r"[*?\[{]", glob.replace(":///", ":/"))[0])


class Table(NamedTuple):
    dataset: DatasetId
    schema: Schema | None


class Tables:
    """Where the application has seen each table, since a DROP or a RENAME has only the name."""

    def __init__(self) -> None:
        self._seen: dict[DatasetId, Table] = {}

    def find(self, name: DatasetId | None) -> Table | None:
        return self._seen.get(name) if name else None

    def note(self, name: DatasetId | None, dataset: DatasetId, schema: Schema | None) -> None:
        if name:
            before = self._seen.pop(name, None)
            self._seen[name] = Table(dataset, schema or (before.schema if before else None))
        if len(self._seen) > MAX_TABLES:
            del self._seen[next(iter(self._seen))]

    def forget(self, name: DatasetId | None) -> None:
        if name:
            self._seen.pop(name, None)
