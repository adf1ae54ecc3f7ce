"""Finds the procedures and functions that a statement calls, and picks among their overloads."""

from __future__ import annotations

import datetime
import decimal
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lineage_emitters.capture.postgres import texts
from lineage_emitters.capture.quoting import quoted_name
from lineage_emitters.sql import declarations, routines
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood

_BEFORE_NO_CALL = {"into", "table", "view", "copy", "exists", "as", "with", "recursive", ":"}
_NO_CALL = {
    *("values", "in", "as", "on", "using", "and", "or", "not", "exists", "select", "from", "join", "where"),
    *("over", "filter", "conflict", "cast", "coalesce", "any", "all", "by", "set", "then", "else", "when"),
}
# Those that probes call. Asking about them would open our connection for nothing.
_BUILT_IN = re.compile(r"to_reg\w+|version|current_(?:schema|database|setting)|count|varchar|format_type")
_MODES = {"in": "i", "out": "o", "inout": "b", "variadic": "v"}
_SPELLINGS = {
    **dict.fromkeys(("int", "int4"), "integer"),
    **dict.fromkeys(("float", "float8"), "double precision"),
    "bool": "boolean",
    "char": "character",
    "decimal": "numeric",
    "float4": "real",
    "int2": "smallint",
    "int8": "bigint",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "varchar": "character varying",
}
_CATEGORIES = {
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric", "real", "double precision"), "number"),
    **dict.fromkeys(("text", "character varying", "character", "name"), "string"),
    **dict.fromkeys(("date", "timestamp without time zone", "timestamp with time zone"), "time"),
    **{each: each for each in ("boolean", "json", "jsonb", "uuid", "interval", "number", "time")},
}
_UNTYPED = "unknown"  # A quoted literal or NULL, which can be read as anything.
_OF_VALUES: dict[type, str] = {
    **dict.fromkeys((int, float, decimal.Decimal), "number"),  # The drivers differ in the exact type.
    **dict.fromkeys((str, type(None)), _UNTYPED),
    bool: "boolean",
    datetime.date: "date",
    datetime.datetime: "time",
}


class Parameter(NamedTuple):
    name: str | None
    mode: str  # As in `proargmodes`.
    type: str


class Stored(NamedTuple):
    oid: int
    schema: str
    name: str
    kind: str  # procedure or function
    is_sql: bool  # Or PL/pgSQL.
    body: str
    parameters: tuple[Parameter, ...]
    defaults: int
    settings: Mapping[str, str | None]  # Those under which it runs.

    @classmethod
    def of_row(cls, row: Sequence[Any]) -> Stored:
        oid, schema, name, kind, language, body, parameters, defaults, config, definer = row
        paths = [each.partition("=")[2] for each in config or () if each.startswith("search_path=")]
        settings = ({"search_path": paths[0]} if paths else {}) | ({"role": definer} if definer else {})
        listed = tuple(Parameter(*each) for each in parameters or ())
        kind = "procedure" if kind == "p" else "function"
        return cls(oid, schema, name, kind, language in ("sql", "plpgsql"), body, listed, defaults, settings)

    @property
    def given(self) -> list[Parameter]:
        """The parameters that a call lists."""
        return [
            each for each in self.parameters if each.mode in ("ibvo" if self.kind == "procedure" else "ibv")
        ]

    @property
    def signature(self) -> tuple[str, ...]:
        return tuple(each.type for each in self.parameters if each.mode in "ibv")


class Call(NamedTuple):
    schema: str | None
    name: str
    arguments: tuple[tuple[str | None, str], ...]  # The name, if it has one, and the expression.

    def bound(self, routine: Stored) -> list[tuple[Parameter, str]] | None:
        """Each argument with its parameter. None if the routine cannot take these."""
        given, pairs = routine.given, []
        for position, (name, expression) in enumerate(self.arguments):
            if name:
                found = next((each for each in given if each.name == name), None)
            else:
                found = given[position] if position < len(given) else None
                found = found or (given[-1] if given and given[-1].mode == "v" else None)
            if found is None:
                return None
            pairs.append((found, expression))
        return pairs if len(pairs) >= len(given) - routine.defaults else None


def may_call(sql: str, is_routine: Callable[[str], bool]) -> bool:
    """A quick test, which errs only towards yes."""
    names = texts.called_names(sql) - _NO_CALL
    return any(is_routine(name) for name in names if not _BUILT_IN.fullmatch(name))


def calls(sql: str) -> Iterator[tuple[list[str], int]]:
    """Each name that may be called, with where its arguments start."""
    words = texts.cursor(sql)
    while words.word:
        if words.kind not in ("word", "quoted") or words.word in _NO_CALL:
            words.advance()
            continue
        before, start = words.previous, words.start
        with suppress(NotUnderstood):
            parts = words.name()
            is_built_in = parts[0] == "pg_catalog" or _BUILT_IN.fullmatch(".".join(parts))
            if words.word == "(" and before not in _BEFORE_NO_CALL and not is_built_in:
                yield parts, words.start
        if words.start == start:
            words.advance()


def call_at(sql: str, parts: Sequence[str], start: int) -> Call:
    words, arguments = Cursor(sql, texts.DIALECT, start), []
    for item in words.items(words.group()):
        name = None
        if (item.peek(), item.peek(2)) in (("=", ">"), (":", "=")):
            name = item.column()
            item.advance(), item.advance()
        arguments.append((name, item.rest().strip()))
    return Call(parts[-2] if len(parts) > 1 else None, parts[-1], tuple(arguments))


def overloads(call: Call, candidates: Sequence[Stored], types: Mapping[str, str]) -> list[Stored]:
    """Those that the server may have picked. `types` are those of variables and parameters, by name."""
    fitting = {
        routine.oid or -position: (routine, [(one.type, _type_of(value, types)) for one, value in pairs])
        for position, routine in enumerate(candidates)
        if (pairs := call.bound(routine)) is not None
    }.values()
    if exact := [routine for routine, pairs in fitting if all(wanted == found for wanted, found in pairs)]:
        return exact
    viable = [(routine, pairs) for routine, pairs in fitting if all(_may_take(*pair) for pair in pairs)]
    typed = {tuple(wanted for wanted, found in pairs if found != _UNTYPED) for _, pairs in viable}
    if len(typed) == 1:  # They differ only where a literal can be anything, and there a string is preferred.
        for preferred in (("text",), ("character varying", "character", "name", "text")):
            if chosen := [
                routine
                for routine, pairs in viable
                if all(wanted in preferred for wanted, found in pairs if found == _UNTYPED)
            ]:
                return chosen
    return [routine for routine, _ in viable or fitting]


def types_of_values(parameters: object) -> dict[str, str]:
    """For the placeholders `$1` and so on."""
    values = parameters if isinstance(parameters, list | tuple) else ()
    return {f"${at}": kind for at, each in enumerate(values, 1) if (kind := _OF_VALUES.get(type(each)))}


def defined(sql: str, path: Sequence[str]) -> Stored | None:
    """The routine that a CREATE statement defines."""
    words = texts.cursor(sql)
    if (kind := declarations.head(words).kind) not in ("function", "procedure"):
        return None
    with suppress(NotUnderstood, IndexError):
        routine = routines.read(rest := Cursor(sql, texts.DIALECT, words.start), kind)
        schema, name = [*path[:1], *words.name()][-2:] if path else words.name()[-2:]
        items = words.items(words.group())
        defaults = sum(item.has({"default", "="}) for item in items)
        body = routine.text if routine.body is routines.Body.TEXT else rest.rest()
        is_sql = routine.body in (routines.Body.TEXT, routines.Body.STATEMENT)
        return Stored(
            0, schema, name, kind, is_sql, body, tuple(map(_parameter, items)), defaults, _settings(words)
        )
    return None


def _settings(words: Cursor) -> dict[str, str | None]:
    words.until("search_path")
    if not words.take("search_path") or not words.skip("to", "="):
        return {}
    names: list[str] = []
    while not names or words.take(","):
        name = words.column() if words.kind in ("word", "quoted") else words.string()
        names.append(quoted_name(name or ""))
    return {"search_path": ", ".join(names)}


def _parameter(item: Cursor) -> Parameter:
    mode = _MODES[item.advance()] if item.word in _MODES else "i"
    whole = _spelled(item.over(item.sql[item.start :]).until("default", "="))
    if whole in _CATEGORIES or " " not in whole:
        return Parameter(None, mode, whole)
    name = item.column()
    mode = _MODES[item.advance()] if item.word in _MODES else mode
    return Parameter(name, mode, _spelled(item.until("default", "=")))


def _spelled(written: str) -> str:
    """A type's name as the catalog gives it."""
    name = " ".join(re.sub(r"\([^()]*\)", " ", written).lower().split())
    return _SPELLINGS.get(name, name)


def _type_of(expression: str, types: Mapping[str, str]) -> str | None:
    lowered = expression.lower()
    value = r"(?:'(?:[^']|'')*'|[\w$.]+)"
    if cast := re.fullmatch(rf"{value}\s*::([\w\s]+(?:\([\d,\s]*\))?)|(\w+)\s+'[^']*'", lowered):
        return name if (name := _spelled(cast[1] or cast[2])) in _CATEGORIES else None
    if re.fullmatch(r"e?'(?:[^']|'')*'|null", lowered):
        return _UNTYPED
    if re.fullmatch(r"-?[\d.]+", lowered):
        return "numeric" if "." in lowered else "integer" if len(lowered) < 10 else "number"
    return {"true": "boolean", "false": "boolean", "current_date": "date"}.get(lowered) or types.get(lowered)


def _may_take(wanted: str, found: str | None) -> bool:
    if found == "numeric" and wanted in ("smallint", "integer", "bigint"):
        return False
    return wanted not in _CATEGORIES or found not in _CATEGORIES or _CATEGORIES[wanted] == _CATEGORIES[found]
