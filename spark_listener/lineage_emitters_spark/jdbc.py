"""JDBC tables under the names that the other hosts give them, and the lineage of JDBC queries."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import attrs

from lineage_emitters import flow, naming
from lineage_emitters.flow import Flow, Origin
from lineage_emitters.model import DatasetId, Gap, GapKind, Write
from lineage_emitters_spark.plans import Node

_URL = re.compile(
    r"jdbc:(?P<driver>[\w-]+):(?:[\w-]+:)*?(?:@?//|@)(?P<host>\[[^\]]*\]|[^:/,\\]*)(?P<instance>\\\w+)?"
    r"(?::(?P<port>\d+))?(?:,[^/]*)?(?:[:/](?P<path>.*))?"
)
_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^\W\d][\w$#]*'
_NAME = re.compile(rf"\s*(?:{_PART})(?:\s*\.\s*(?:{_PART})){{0,2}}\s*")


class _Engine(NamedTuple):
    scheme: str
    dialect: str | None  # sqlglot's name for it.
    case: str = ""  # What it folds a name without quotes to: lower or upper.
    schema: str | None = None  # The usual one.
    has_schemas: bool = True


_MYSQL = _Engine("mysql", "mysql", has_schemas=False)
_MSSQL = _Engine("mssql", "tsql", schema="dbo")
_ENGINES = {
    "postgresql": _Engine("postgres", "postgres", "lower", "public"),
    "redshift": _Engine("redshift", "redshift", "lower", "public"),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlserver": _MSSQL,
    "jtds": _MSSQL,
    "oracle": _Engine("oracle", "oracle", "upper"),
    "snowflake": _Engine("snowflake", "snowflake", "upper", "PUBLIC"),
    "db2": _Engine("db2", None, "upper"),
    "trino": _Engine("trino", "trino", "lower"),
    "teradata": _Engine("teradata", "teradata", has_schemas=False),
    "clickhouse": _Engine("clickhouse", "clickhouse", has_schemas=False),
}


class Server(NamedTuple):
    engine: _Engine
    namespace: str
    database: str | None
    schema: str | None

    def table(self, parts: Sequence[str]) -> DatasetId:
        place = [self.database, self.schema] if self.engine.has_schemas else [self.database]
        return naming.table(self.namespace, *place[: len(place) + 1 - len(parts)], *parts)


class Traced(NamedTuple):
    tables: tuple[DatasetId, ...]
    flows: tuple[Flow, ...]
    keys: Flow
    gaps: tuple[Gap, ...]


def server(source: Node) -> Server | None:
    if not (url := _URL.fullmatch(source.get("url", ""))):
        return _embedded(source.get("url", ""))
    driver = url["driver"].lower()
    engine = _ENGINES.get(driver, _Engine(driver, None))
    host, port = (
        url["host"] or source.get("serverName") or "localhost",
        url["port"] or source.get("portNumber"),
    )
    database, _, schema = unquote(url["path"] or "").partition("/")
    database = next((source[key] for key in ("databaseName", "database", "db") if key in source), database)
    # With a search path of several, a new table goes to the first.
    given = unquote(source.get("currentSchema") or source.get("schema") or schema).split(",")[0].strip()
    if driver == "snowflake":
        database = _folded(database, engine)
    instance = url["instance"] or ("\\" + source["instanceName"] if "instanceName" in source else "")
    namespace = naming.service(engine.scheme, host + instance, port)
    return Server(engine, namespace, database or None, _folded(given, engine) or engine.schema)


def _embedded(url: str) -> Server | None:
    """A database in a file, such as Derby's or SQLite's. One in memory has no name."""
    driver, _, path = url.removeprefix("jdbc:").partition(":")
    if driver == "postgresql" and re.fullmatch(r"\w+", path):
        return server({"url": f"jdbc:postgresql://localhost/{path}"})
    if not (path := path.removeprefix("file:")).startswith("/"):
        return None
    real, case = Path(path).resolve(), "upper" if driver in ("derby", "h2") else "lower"
    dialect, schema = (driver, "main") if driver in ("duckdb", "sqlite") else (None, None)
    database = real.stem if driver == "duckdb" else None
    return Server(_Engine(driver, dialect, case), naming.escape(f"{driver}://{real}"), database, schema)


def table(place: Node) -> DatasetId | None:
    """None for a query."""
    source = place["jdbc"]
    if not (found := server(source)):
        return None
    if "from" not in source:  # Spark's JDBC catalog puts each part in quotes.
        parts = [part for part in (place.get("database"), place.get("table")) if part]
        return found.table(parts) if parts and "catalog" not in place else None
    if not _NAME.fullmatch(source["from"]) or "with" in source:
        return None
    return found.table([_folded(part, found.engine) for part in re.findall(_PART, source["from"])])


def doubts(place: Node) -> list[Gap]:
    source = place.get("jdbc", {})
    is_qualified = _NAME.fullmatch(name := source.get("from", "a.b")) and "." in name
    if is_qualified or "," not in unquote(source.get("currentSchema", "")):
        return []
    message = "the connection searches several schemas, and a table without one is taken to be in the first"
    return [Gap(GapKind.UNKNOWN_DATASET, message, table(place))]


def query(source: Node, columns: Sequence[str]) -> Traced | None:
    found = server(source)
    if not found or "from" not in source:
        return None
    return _trace(found, f"{source.get('with', '')} SELECT {{}} FROM {source['from']}", tuple(columns))


@lru_cache(maxsize=64)
def _trace(found: Server, template: str, columns: tuple[str, ...]) -> Traced:
    from lineage_emitters.sql.script import trace  # Late: sqlglot takes a while to import.

    engine = found.engine
    quote = "`" if engine.dialect == "mysql" else '"'
    names = (quote + name.replace(quote, quote * 2) + quote for name in columns)
    sql = template.replace("SELECT {} FROM", f"SELECT {', '.join(names)} FROM", 1)
    place = (found.database, found.schema) if engine.has_schemas else (None, found.database)
    traced = trace(sql, engine.dialect, database=_quoted(place[0], quote), schema=_quoted(place[1], quote))

    def renamed(dataset: DatasetId) -> DatasetId:
        return DatasetId(found.namespace, dataset.name)

    result = traced.results[-1] if traced.results else None
    flows = tuple(_flow(result, name, renamed) for name in columns)
    gaps = tuple(
        attrs.evolve(gap, dataset=None)
        for gap in traced.lineage.gaps
        if gap.kind is not GapKind.UNKNOWN_SCHEMA
    )
    tables = tuple(renamed(read.dataset) for read in traced.lineage.reads)
    return Traced(tables, flows, _flow(result, None, renamed), gaps)


def _flow(result: Write | None, column: str | None, renamed: Callable[[DatasetId], DatasetId]) -> Flow:
    if result is None:
        return flow.unknown("the JDBC query could not be read")

    def is_it(name: str | None) -> bool:
        return name == column or (name is not None and column is not None and name.lower() == column.lower())

    found = frozenset(
        Origin(renamed(edge.source), edge.source_column, edge.kind, flow.masking_of(edge))
        for edge in result.edges
        if is_it(edge.column)
    )
    untraced = [gap.message for gap in result.gaps if any(map(is_it, gap.columns or [None]))]
    if not found and column is not None and not any(map(is_it, result.sourceless)):
        untraced = untraced or ["its source in the JDBC query was not found"]
    return flow.merge([found, *map(flow.unknown, untraced)])


def _quoted(name: str | None, quote: str) -> str | None:
    return name and quote + name + quote


def _folded(part: str, engine: _Engine) -> str:
    if part[:1] in ('"', "`", "["):
        return part[1:-1].replace('""', '"')
    return {"lower": part.lower(), "upper": part.upper()}.get(engine.case, part)
