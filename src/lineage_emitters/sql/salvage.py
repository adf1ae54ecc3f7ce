"""The tables of a statement that could not be followed, as far as its words alone show them."""

from __future__ import annotations

import re
from contextlib import suppress

from lineage_emitters.sql import declarations
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.limits import MAX_READ_ROWS
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Step

_VERBS = ("insert", "replace", "merge", "update", "delete")
_NO_TABLE = {
    *(
        "select",
        "from",
        "where",
        "lateral",
        "unnest",
        "values",
        "table",
        "set",
        "join",
        "on",
        "group",
        "order",
    ),
    *("as", "with", "directory", "local", "function", "all", "first", "when", "using", "union", "limit"),
}
_ENDS_FROM = {
    "where",
    "group",
    "order",
    "having",
    "select",
    "union",
    "limit",
    "window",
    "qualify",
    "when",
    "set",
    "lateral",
}
_PIPED = re.compile(r"[^()|]{1,500}\|>")
_NAMED_QUERY = re.compile(
    r"\b(\w+)[\"`\]]?\s*(?:\([^()]*\)\s*)?\bas\s*(?:(?:not\s+)?materialized\s*)?\(", re.IGNORECASE
)


def salvage(sql: str, reason: str, relations: Relations) -> None:
    """Record its target, with columns that are unknown for this reason, and what it reads."""
    sql = sql[:MAX_READ_ROWS] if len(sql) > MAX_READ_ROWS else sql + " "
    cursor = relations.dialect.cursor(sql)
    if cursor.word not in (*_VERBS, "create", "select", "with", "from", "("):
        return
    with suppress(NotUnderstood):
        _target(cursor, Shape.opaque(reason), relations)
    if "{%" not in sql:  # A template's branch may leave any table out.
        _reads(cursor, relations)


def _target(cursor: Cursor, shape: Shape, relations: Relations) -> None:
    if cursor.word == "with":
        cursor = cursor.over(cursor.sql)
        cursor.until("select", *_VERBS)
    if cursor.word == "create":
        head = declarations.head(cursor)
        if head.kind in ("table", "view") and not (cursor.take("if", "not", "exists") and relations.watched):
            target = relations.new(cursor.name(), temporary=head.is_temporary)
            action = Action.VIEW if head.kind == "view" else Action.BUILD
            relations.steps.append(Step(action, target, shape, is_view=head.is_plain_view))
    elif cursor.word in _VERBS:
        verb = cursor.advance()
        words = cursor.skip("or", "replace", "ignore", "into", "overwrite", "table", "from", "only")
        if (parts := _table(cursor, may_list_columns=True)) is None:
            return
        # The name may be an alias that a FROM clause defines, or one of several targets.
        joins = cursor.over(cursor.sql).has({"from", "join"}) and relations.dialect.family in (
            "mysql",
            "tsql",
        )
        if verb in ("update", "delete") and "from" not in words and joins:
            return
        step = (
            Step(Action.DELETE, relations.target(parts))
            if verb == "delete"
            else Step(Action.ADD, relations.target(parts), shape)
        )
        relations.steps.append(step)


def _reads(cursor: Cursor, relations: Relations) -> None:
    ctes = {match[1].lower() for match in _NAMED_QUERY.finditer(cursor.sql)}
    is_change = cursor.over(cursor.sql).word in ("update", "delete", "merge")
    levels = ["query" if is_change else ""]  # What each parenthesis holds, and where in it we are.
    while cursor.word:
        distinct, starts = cursor.previous == "distinct", cursor.previous in ("", "(", ")", "as")
        word = cursor.advance()
        if word == "(":
            levels.append("")
        elif word == ")" and len(levels) > 1:
            levels.pop()
        elif word in _ENDS_FROM and (levels[-1] or word == "select"):
            levels[-1] = "query"
        elif (
            (word == "using" and len(levels) == 1 and cursor.word != "(" and is_change)
            or (
                word == "from"
                and (levels[-1] or (starts and _may_start_query(cursor, levels)))
                and not distinct
            )
            or (word in ("join", ",") and levels[-1] == "from")
        ):
            levels[-1] = "from"
            _read(cursor, ctes, relations)


def _may_start_query(cursor: Cursor, levels: list[str]) -> bool:
    """As FROM does in pipe syntax, and not in `substring(f(a) FROM b)` or `trim(FROM a)`."""
    return len(levels) == 1 or bool(_PIPED.match(cursor.sql, cursor.start))


def _read(cursor: Cursor, ctes: set[str], relations: Relations) -> None:
    with suppress(NotUnderstood):
        parts = _table(cursor)
        if parts and not (len(parts) == 1 and parts[0].lower() in ctes) and not _may_be_column(cursor, parts):
            relations.read_name(parts)


def _may_be_column(cursor: Cursor, parts: list[str]) -> bool:
    """In some engines `FROM t, t.items` names a column."""
    may_be_path = len(parts) > 1 and cursor.traits.family in ("bigquery", "redshift")
    is_word = may_be_path and re.search(
        rf"(?<![\w.`]){re.escape(parts[0])}(?![\w.`-])", cursor.sql, re.IGNORECASE
    )
    return bool(is_word)


def _table(cursor: Cursor, *, may_list_columns: bool = False) -> list[str] | None:
    if cursor.kind not in ("word", "quoted") or cursor.word in _NO_TABLE:
        return None
    parts = cursor.name()
    was_cut = not cursor.word and not cursor.sql.endswith(" ")
    return None if was_cut or (cursor.word == "(" and not may_list_columns) else parts
