"""What a text that is handed to the connector holds, going by its words."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from lineage_emitters.sql import declarations, text
from lineage_emitters.sql.cursor import Cursor

DIALECT = "snowflake"

_FORMATTED = re.compile(r"%%|%(?:\((?P<key>[^)]*)\))?[sd]")
_NUMBERED = re.compile(r"\?|:(?P<key>\d+)")
_NAMING = re.compile(r"\b(?:identifier|table)\s*\(\s*\Z", re.IGNORECASE)
_LOCATING = re.compile(r"\b(?:from|into)\s+\Z|\A\s*(?:put|get)\s+(?:\S+\s+)?\Z", re.IGNORECASE)
_IN_PATH = re.compile(r"(?:@|://)[^\s']*/[^\s']*\Z")
_LOCATION = re.compile(r"@|\w+://")
_LOOK_BACK = 1024  # Characters before a parameter that say what it is for.
_BEGIN = re.compile(r"(?:begin|start transaction)(?: (?:work|transaction))?(?: name \S+)?(?: ;)*")
_DDL = ("create", "alter", "drop", "undrop", "comment", "grant", "revoke")
_DML = ("insert", "update", "delete", "merge", "truncate", "copy")


class Kind(Enum):
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SETTING = auto()  # ALTER SESSION.
    DDL = auto()  # It commits the open transaction, and then itself.
    DML = auto()
    TRANSFER = auto()  # PUT and GET.
    CODE = auto()  # It runs statements that we do not see.
    OTHER = auto()


def kind_of(sql: str) -> Kind:
    opening = text.opening(sql, DIALECT)
    first = opening.partition(" ")[0]
    if _BEGIN.fullmatch(opening):
        return Kind.BEGIN
    if first in ("commit", "rollback"):
        return Kind[first.upper()]
    if opening.startswith("alter session "):
        return Kind.SETTING
    if first in ("call", "execute", "begin", "declare") or re.match(r"with \S+ as procedure\b", opening):
        return Kind.CODE
    if first in ("put", "get"):
        return Kind.TRANSFER
    return Kind.DDL if first in _DDL else Kind.DML if first in _DML else Kind.OTHER


def statements(sql: str) -> list[str]:
    """A block of Snowflake Scripting has semicolons of its own, so it takes the rest of the text."""
    found: list[str] = []
    position = 0
    while first := next(text.tokens(sql, DIALECT, position), None):
        if first[0].lower() in ("put", "get"):  # Its path would be read as a comment. It always comes alone.
            return [*found, sql[first.start() :].rstrip("; \t\r\n")]
        end = text.statement_end(sql, DIALECT, first.start())
        if end < len(sql) and _opens_a_block(sql[first.start() : end]):
            end = len(sql)
        if end > first.start():
            found.append(text.trimmed(sql[first.start() : end], DIALECT))
        position = end + 1
    return found


def _opens_a_block(sql: str) -> bool:
    cursor = Cursor(sql, DIALECT)
    if cursor.word in ("begin", "declare"):
        return kind_of(sql) is Kind.CODE
    is_routine = cursor.word == "create" and declarations.head(cursor).kind in declarations.ROUTINES
    return is_routine and cursor.has({"begin", "declare"})


def settings(sql: str) -> dict[str, bool | None]:
    """The switches that an ALTER SESSION sets, by their names in upper case. None: it is unset."""
    cursor, found = Cursor(sql, DIALECT), dict[str, bool | None]()
    cursor.take("alter", "session")
    is_unset = cursor.advance() == "unset"
    while name := cursor.advance().upper():
        if is_unset:
            found[name] = None
        elif cursor.take("="):
            found[name] = {"true": True, "false": False}.get(cursor.advance().strip("'"))
    return found


def with_names_bound(sql: str, parameters: object, *, is_formatted: bool) -> str:
    """Write in the bound values that name a table, a stage or a location, and no others.

    `is_formatted`: the connector fills in the text with Python's `%`, even inside quotes.
    """
    if not isinstance(parameters, Mapping | Sequence) or isinstance(parameters, str) or not parameters:
        return sql
    pieces, done, position = list[str](), 0, 0
    for marker in _FORMATTED.finditer(sql) if is_formatted else _markers(sql):
        written: str | None = "%"
        if marker[0] != "%%":
            position += 1
            before = sql[max(marker.start() - _LOOK_BACK, 0) : marker.start()]
            written = _written(before, _value(parameters, marker["key"] or str(position)))
        if written is not None:
            pieces += [sql[done : marker.start()], written]
            done = marker.end()
    return "".join([*pieces, sql[done:]])


def _markers(sql: str) -> list[re.Match[str]]:
    starts = (token.start() for token in text.tokens(sql, DIALECT) if token[0] in ("?", ":"))
    return [marker for start in starts if (marker := _NUMBERED.match(sql, start))]


def _value(parameters: Mapping[str, object] | Sequence[object], key: str) -> object:
    if isinstance(parameters, Mapping):
        return parameters.get(key)
    return parameters[int(key) - 1] if key.isdecimal() and 0 < int(key) <= len(parameters) else None


def _written(before: str, value: object) -> str | None:
    if before.rstrip().endswith((",", "=")) and "/" not in before:  # Most are so, in texts of any size.
        return None
    if isinstance(value, str) and (
        _NAMING.search(before) or (_LOCATION.match(value) and _LOCATING.search(before))
    ):
        return text.quoted(value.replace("\\", "\\\\"))
    return "*" if _IN_PATH.search(before) else None  # A part of a path: the dataset is the folder above it.
