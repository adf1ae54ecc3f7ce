"""Statements that change where a bare name is looked for: USE, search_path and their like."""

from __future__ import annotations

import re

from lineage_emitters.model import GapKind
from lineage_emitters.sql import declarations
from lineage_emitters.sql.catalog import Place
from lineage_emitters.sql.cursor import Cursor, refuse_template
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.tables import LOST, UNKNOWN, Tables

CHANGES_PLACE = re.compile(
    r"use (?!warehouse |role |secondary )|database |reset all\b"
    r"|(?:set|reset|pragma) (?:session |local |current )?(?:search_path|schema|catalog)\b"
    r"|alter session set current_schema\b|set @ @ dataset_(?:project_)?id\b"
    r"|select (?:pg_catalog \. )?set_config \( 'search_path'"
)
_COMPUTED = "its name is computed"
_DATABASE_WORDS = {"catalog", "dataset_project_id"}
_SCHEMA_WORDS = {"schema", "search_path", "'search_path'", "current_schema", "dataset_id", "namespace"}
_OTHER_WORDS = (
    "use",
    "set",
    "reset",
    "pragma",
    "alter",
    "session",
    "local",
    "current",
    "@",
    "select",
    "pg_catalog",
    ".",
    "set_config",
    "(",
)


def search_path(cursor: Cursor, tables: Tables) -> tuple[Place, ...]:
    """The search path after the statement. Empty: that of a new connection."""
    words = cursor.skip(*_OTHER_WORDS)
    if cursor.word in (*_DATABASE_WORDS, *_SCHEMA_WORDS, "database") and (cursor.peek() or "reset" in words):
        words.add(cursor.advance())
    cursor.skip("=", "to", "(", ",")
    if "reset" in words or cursor.word == "default":
        return ()
    if words & {"select", "@"}:  # `set_config` and BigQuery's `@@dataset_id` take any expression.
        listed = cursor.string()
        cursor.take(":", ":", "text")
        if listed is None or cursor.word not in ("", ","):
            raise NotUnderstood(_COMPUTED, GapKind.DYNAMIC_SQL)
    else:
        listed = cursor.until(")")
    items = cursor.items(listed)
    names = [name for item in items for name in _names(item)]
    return tuple(_place(name, words, cursor, tables) for name in names if name != ["$user"])


def is_local(cursor: Cursor) -> bool:
    """Whether the change ends with the transaction."""
    is_set = cursor.word == "set"
    return cursor.peek() == "local" if is_set else cursor.word == "select" and cursor.has({"true"})


def after_creation(cursor: Cursor, tables: Tables) -> tuple[Place, ...] | None:
    """Snowflake moves into a schema or a database that it makes. None if the statement makes neither."""
    kind = declarations.head(cursor).kind
    if kind not in ("schema", "database") or cursor.word == "role":
        return None
    may_exist = cursor.take("if", "not", "exists")
    try:
        place = _place(cursor.name(), {kind}, cursor, tables)
    except NotUnderstood:
        return (LOST,)
    now = next(iter(tables.search_path()), LOST)
    if may_exist and place != now:
        return ((place[0], UNKNOWN),) if place[0] == now[0] else (LOST,)
    return (place,)


def _names(item: Cursor) -> list[list[str]]:
    if item.word.strip("'") in ("$user", ""):
        return []
    if (written := item.string()) is None:
        names = [item.name()]
    elif item.traits.family == "postgres":  # There a string is one name, in the case that it has.
        refuse_template(written)
        names = [[written]]
    else:
        names = [each.name() for each in item.items(written)]
    if item.word in ("|", "("):
        raise NotUnderstood(_COMPUTED, GapKind.DYNAMIC_SQL)
    return names


def _place(parts: list[str], words: set[str], cursor: Cursor, tables: Tables) -> Place:
    if len(parts) > 1:
        return parts[-2], parts[-1]
    name, traits = parts[0], cursor.traits
    database, schema = next(iter(tables.search_path()), (None, None))
    if own_schema := tables.catalog.default_schema(name):  # DuckDB takes a database wherever a schema may be.
        return name, own_schema
    if words & _DATABASE_WORDS:
        return name, schema if traits.family == "bigquery" else schema and "default"
    if words & _SCHEMA_WORDS or traits.uses_schemas or (traits.family == "duckdb" and database):
        return database, name
    return name, schema and (traits.default_schema or schema)
