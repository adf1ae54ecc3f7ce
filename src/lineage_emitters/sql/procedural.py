"""The statements that procedural languages add, each as the query that has its lineage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from lineage_emitters.sql import dynamic
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.pieces import DISCARDED
from lineage_emitters.sql.variables import Variables

_TARGET = r"[@:]?(\w+(?:\.\w+)?)"
_ASSIGNMENT = re.compile(rf"{_TARGET}\b\s*(?:(\[[^\]]*\]|\([^()]*\))\s*)?([-+*/:]?)=", re.DOTALL)
_QUERY = ("select", "with", "values", "table")
_ONLY_VARIABLES_AFTER_INTO = ("mysql", "oracle", "snowflake", "teradata")
_SILENT = {
    *(
        "null",
        "raise",
        "raiserror",
        "throw",
        "signal",
        "resignal",
        "print",
        "assert",
        "exit",
        "continue",
        "leave",
    ),
    *("break", "iterate", "waitfor", "goto", "return", "perform", "move", "pipe"),
}


class Plain(NamedTuple):
    sql: str
    into: tuple[str, ...] = ()


class Translator:
    """For one routine, or for the top of a script."""

    def __init__(self, variables: Variables, *, every_call: bool = False) -> None:
        self._every_call = every_call
        self.variables = variables
        self.cursors: dict[str, str] = {}  # The queries of cursors.

    def statement(self, cursor: Cursor) -> Iterator[Plain]:
        """The cursor is over one statement that holds no others."""
        word = cursor.word
        if assignment := self._assignment(cursor, declared_only=True):
            yield assignment
        elif word in ("declare", "let"):
            cursor.skip("declare", "let", "or", "replace", "variable", "var")
            yield from self.declaration(cursor)
        elif word == "set":
            yield from self._set(cursor)
        elif word in ("open", "fetch", "get"):
            yield from self._cursor_statement(cursor)
        elif word in _SILENT:
            yield from self._silent(cursor)
        else:
            yield self._with_targets(cursor)

    def declaration(self, cursor: Cursor) -> Iterator[Plain]:
        if cursor.word in ("type", "subtype", "pragma") and cursor.peek() not in (":", "default"):
            return
        if cursor.take("cursor"):  # Oracle puts the name second.
            yield from self._cursor_query(cursor.advance(), cursor)
        elif cursor.word.startswith("@"):
            for item in cursor.items(cursor.rest()) if not cursor.has({"cursor"}) else [cursor]:
                yield from self._declared([item.advance()], item)
        else:
            names = [cursor.advance().strip('"`')]
            while cursor.take(","):
                names.append(cursor.advance())
            yield from self._declared(names, cursor)

    def _declared(self, names: list[str], cursor: Cursor) -> Iterator[Plain]:
        cursor.take("as")
        if cursor.take("table") and names[0].startswith("@"):
            yield Plain(f"CREATE TABLE {names[0]} {cursor.rest()}")
            return
        if cursor.skip("no", "scroll", "insensitive", "binary", "cursor") & {"cursor"}:
            yield from self._cursor_query(names[0], cursor)
            return
        self.variables.declared.update(name for name in names if not name.startswith("@"))
        cursor.until("=", "default", "for")
        if cursor.advance():
            value = cursor.rest()
            yield from (self.value(value, (name.lstrip("@"),)) for name in names)

    def _cursor_query(self, name: str, cursor: Cursor) -> Iterator[Plain]:
        self.variables.declared.update(item.word for item in cursor.items(cursor.group()))
        cursor.until("for", "is")
        if cursor.advance():
            self.cursors[name.lstrip("@")] = query = self.query(cursor.rest(), cursor)
            yield Plain(query, (DISCARDED,))

    def query(self, written: str, like: Cursor) -> str:
        """The query that a loop or a cursor runs: written out, kept under a name, or a range of numbers."""
        cursor = like.over(written)
        name = cursor.word.lstrip("@")
        if name in self.cursors:
            return self.cursors[name]
        if cursor.word in (*_QUERY, "execute", "insert", "update", "delete") or cursor.peek() in _QUERY:
            return written
        is_range = ".." in written or cursor.has({"to"})
        return f"SELECT {_bounds(cursor)}" if is_range else f"SELECT {written}"

    def value(self, expression: str, into: tuple[str, ...]) -> Plain:
        """An expression's value, or the row of a query in parentheses, for these variables."""
        stripped = expression.strip()
        inner = stripped[1:].lstrip().lower()
        if stripped[:1] == "(" and inner.startswith(
            ("insert", "update", "delete", "merge", "create", "execute", "call")
        ):
            return Plain(stripped[1:-1], into)
        if re.fullmatch(r"\(\s*(?:select|with)\b[^()]*\)", stripped, re.IGNORECASE):
            return Plain(stripped[1:-1], into)
        if len(into) > 1 and stripped[:1] == "(":
            return Plain(stripped if inner.startswith(_QUERY) else f"SELECT {stripped[1:-1]}", into)
        return Plain(f"SELECT {expression}", into)

    def _assignment(self, cursor: Cursor, *, declared_only: bool) -> Plain | None:
        match = _ASSIGNMENT.match(cursor.sql, cursor.start)
        if match is None:
            return None
        name, index, operator = match[1].lower(), match[2], match[3]
        if declared_only and operator != ":" and name.partition(".")[0] not in self.variables.declared:
            return None
        value = cursor.sql[match.end() :]
        if index or operator not in ("", ":"):  # It keeps a part of what it had.
            value = f"{cursor.sql[cursor.start : match.end(1)]} + ({value}\n)"
        return self.value(value, (name,))

    def _set(self, cursor: Cursor) -> Iterator[Plain]:
        cursor.skip("set", "var", "variable")
        if cursor.word == "(":
            names = tuple(item.word for item in cursor.items(cursor.group()))
            cursor.take("=")
            yield self.value(cursor.rest(), names)
            return
        is_variable = (
            re.match(r"@\w", cursor.sql[cursor.start :][:2]) or cursor.word in self.variables.declared
        )
        if (
            not is_variable
            and not (cursor.traits.family == "snowflake" and cursor.peek() == "=")
            and not cursor.has({"select"})
        ):
            yield Plain(cursor.sql)
            return
        for item in cursor.items(cursor.rest()):
            if item.peek(2) == "cursor":
                yield from self._cursor_query(item.advance(), item)
            elif assignment := self._assignment(item, declared_only=False):
                yield assignment

    def _cursor_statement(self, cursor: Cursor) -> Iterator[Plain]:
        verb = cursor.advance()
        if verb == "open":
            yield from self._cursor_query(cursor.advance(), cursor)
        elif verb == "get":  # GET DIAGNOSTICS
            cursor.skip("current", "stacked", "diagnostics")
            items = cursor.items(cursor.rest())
            yield from (
                Plain("SELECT ?", (item.word.lstrip("@"),)) for item in items if item.peek() in ("=", ":")
            )
        else:
            name = cursor.until("into", "bulk").split()[-1:] or [""]
            cursor.skip("bulk", "collect", "into")
            if into := _names(cursor):
                yield Plain(self.cursors.get(name[0].lower().lstrip("@"), "SELECT ?"), into)

    def _silent(self, cursor: Cursor) -> Iterator[Plain]:
        """These write nothing, though a query in one reads."""
        verb = cursor.advance()
        if verb == "perform":
            yield Plain(f"SELECT {cursor.rest()}", (DISCARDED,))
        elif verb == "return" and (cursor.take("query") or cursor.word in _QUERY[:2]):
            yield Plain(cursor.rest())
        elif (
            dynamic.may_touch_tables(cursor, every_call=self._every_call)
            if verb == "return" or self._every_call
            else cursor.has({"select"})
        ):
            cursor.skip("next", "when")
            if self._every_call and verb == "raise":  # Only what follows its message is computed.
                cursor.until(",", "=")
                cursor.advance()
            yield Plain(f"SELECT {cursor.until('as', *['using'] * self._every_call)}", (DISCARDED,))

    def _with_targets(self, cursor: Cursor) -> Plain:
        """Take out the variables that a query or a RETURNING sets."""
        sql, family, verb = cursor.sql, cursor.traits.family, cursor.word
        if verb == "select" and family in ("mysql", "tsql") and (found := _select_assignments(cursor)):
            return found
        if not (self.variables.declared or family in _ONLY_VARIABLES_AFTER_INTO) or "into" not in sql.lower():
            return Plain(sql)
        if verb == "with":
            cursor.until("select", "insert", "update", "delete", "merge")
        if cursor.word not in ("select", "execute"):
            if "returning" not in sql.lower():
                return Plain(sql)
            cursor.until("returning")
        cursor.until("into", "bulk")
        start = cursor.start
        cursor.skip("bulk", "collect", "into", "strict")
        into = _names(cursor) if cursor.word not in ("outfile", "dumpfile") else ()
        if into and (
            family in _ONLY_VARIABLES_AFTER_INTO or into[0].partition(".")[0] in self.variables.declared
        ):
            return Plain(f"{sql[:start]} {cursor.rest()}", into)
        return Plain(sql)


def _names(cursor: Cursor) -> tuple[str, ...]:
    names = []
    while match := re.compile(_TARGET).match(cursor.sql, cursor.start):
        names.append(match[1].lower())
        cursor.seek(match.end())
        if not cursor.take(","):
            break
    return tuple(names)


def _select_assignments(cursor: Cursor) -> Plain | None:
    """T-SQL's `SELECT @a = x, @b = y FROM t`, and the same with MySQL's `:=`."""
    cursor = cursor.over(cursor.sql)
    cursor.skip("select", "distinct")
    if cursor.take("top") and cursor.group() is None:
        cursor.advance()
    head, names, values = cursor.sql[: cursor.start], [], []
    if not cursor.word.startswith("@"):
        return None
    for item in cursor.items(cursor.until("from", "where")):
        match = _ASSIGNMENT.match(item.sql, item.start)
        if not match or (cursor.traits.family == "mysql" and match[3] != ":"):
            return None
        names.append(match[1].lower())
        values.append(f"@{match[1]} + " * (match[3] not in ("", ":")) + f"({item.sql[match.end() :]}\n)")
    return Plain(f"{head} {', '.join(values)} {cursor.rest()}", tuple(names))


def _bounds(cursor: Cursor) -> str:
    cursor.take("reverse")
    return re.sub(r"\.\.|\b(?:to|by)\b", " + ", cursor.rest(), flags=re.IGNORECASE)
