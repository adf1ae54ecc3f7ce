"""What CREATE, ALTER and DROP declare: the kind of object, and a table's columns."""

from __future__ import annotations

from typing import NamedTuple

from lineage_emitters.model import Field
from lineage_emitters.sql.cursor import Cursor

ROUTINES = {"event", "function", "package", "pipe", "proc", "procedure", "task", "trigger"}
NOT_DATA = {
    *(
        "aggregate",
        "catalog",
        "collation",
        "comment",
        "connection",
        "constraint",
        "database",
        "default",
        "domain",
    ),
    *(
        "extension",
        "format",
        "group",
        "index",
        "integration",
        "language",
        "login",
        "macro",
        "operator",
        "owned",
    ),
    *("policy", "publication", "role", "schema", "secret", "sequence", "server", "session", "share", "stage"),
    *(
        "statistics",
        "system",
        "tablespace",
        "tag",
        "type",
        "user",
        "volume",
        "warehouse",
        "log",
        "authorization",
    ),
}
_OTHER_DATA = {"dictionary", "model", "rule", "stream", "subscription", "synonym"}
_KINDS = {"table", "view", *ROUTINES, *NOT_DATA, *_OTHER_DATA}
_MAX_MODIFIERS = 24
_CONSTRAINTS = ("constraint", "primary", "foreign", "unique", "fulltext", "spatial", "projection")
_AFTER_TYPE = (
    *("not", "null", "default", "primary", "references", "unique", "check", "constraint", "generated", "as"),
    *(
        "comment",
        "collate",
        "auto_increment",
        "encode",
        "options",
        "first",
        "after",
        "materialized",
        "alias",
        "invisible",
    ),
    *("codec", "ttl", "encrypt", "decrypt", "masking", "visible", "using"),
)
_UNFILLED = {
    **dict.fromkeys(("duckdb", "sqlite", "tsql"), ("as",)),
    **dict.fromkeys(("mysql", "oracle"), ("invisible",)),
    "clickhouse": ("materialized", "alias", "ephemeral"),
}


class Head(NamedTuple):
    kind: str  # Empty if it is none that we know.
    modifiers: set[str]

    @property
    def is_plain_view(self) -> bool:
        return self.kind == "view" and self.modifiers.isdisjoint(("materialized", "window"))

    @property
    def is_temporary(self) -> bool:
        return not self.modifiers.isdisjoint(("temp", "temporary", "volatile"))


def head(cursor: Cursor) -> Head:
    """Reads from the verb to the kind of object, as in `CREATE OR REPLACE TEMP VIEW`."""
    modifiers = {cursor.advance()}
    for _ in range(_MAX_MODIFIERS):
        is_value = cursor.previous in ("=", "@")  # As in MySQL's `DEFINER = user`.
        word = cursor.advance()
        if word in _KINDS and not is_value and not (word == "constraint" and cursor.word == "trigger"):
            is_other = (word, cursor.word) in (("table", "function"), ("view", "log"))
            return Head(
                cursor.advance() if is_other and cursor.peek() not in ("(", "as") else word, modifiers
            )
        modifiers.add(word)
    return Head("", modifiers)


def is_constraint(item: Cursor) -> bool:
    """Whether an item of a table's definition is no column."""
    if item.word in _CONSTRAINTS or (item.word in ("period", "watermark") and item.peek() == "for"):
        return item.peek() not in ("", "string", "text", "varchar", "int")
    if item.word in ("check", "exclude"):
        return item.peek() in ("(", "using")
    if item.word == "index" and item.traits.family in ("clickhouse", "mysql", "tsql"):
        return True
    sized = item.peek(3).isdigit() or item.peek(3) == "max"  # `key VARCHAR(10)` is a column.
    return item.word in ("key", "index") and (item.peek() == "(" or (item.peek(2) == "(" and not sized))


def field(item: Cursor) -> Field:
    """Reads a column's name and its type."""
    return Field(item.column(), type_of(item))


def type_of(item: Cursor) -> str | None:
    return " ".join(item.until(*_AFTER_TYPE).split()) or None


def is_unfilled(item: Cursor) -> bool:
    """Whether the column that is defined next gets no value from an INSERT by position."""
    ahead = Cursor(item.sql, item.dialect, item.end)
    if not (words := _UNFILLED.get(item.traits.family)):
        return False
    ahead.until(*words)
    return ahead.word in words and ahead.peek() != "identity"


def is_generated(item: Cursor) -> bool:
    """Whether the rest of a column's definition computes it from others."""
    item.until("as", "materialized", "alias")
    return bool(item.advance()) and item.word not in ("identity", "row")
