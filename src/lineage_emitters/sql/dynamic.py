"""SQL that runs other SQL. Only text that is written out in full can be followed."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from contextlib import suppress

from lineage_emitters.sql import text
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood

_BARE_CALL = re.compile(
    r"(?!(?:commit|rollback|null|exit|return|raise|continue|values|select)\b)[\w$#.]+\s*(?:\(.*\))?",
    re.I | re.S,
)
_CALL = re.compile(r'[\w"]\s*\(')
_QUALIFIED_CALL = re.compile(r"\w\.\w+\s*\(")
_WRITES_NO_TABLE = re.compile(
    r"(?:dbms_(?:output|lock|stats|application_info)\.|raise_application_error)", re.IGNORECASE
)


def prepared(cursor: Cursor) -> tuple[str, str] | None:
    """The name and the text of a statement that PREPARE keeps. The text is empty if it is computed."""
    if not cursor.take("prepare"):
        return None
    name = cursor.advance()
    cursor.group()
    if cursor.take("as"):
        return name, cursor.rest()
    cursor.take("from")
    return name, _written_out(cursor) or ""


def constant(cursor: Cursor, kept: Mapping[str, str]) -> str | None:
    """The text that an EXECUTE runs, if it is not computed."""
    if not cursor.skip("exec", "execute"):
        return None
    if kept.get(cursor.word):
        return kept[cursor.word]
    cursor.skip("immediate", "sys", "dbo", ".", "sp_executesql", "@stmt", "@statement", "=")
    if cursor.word == "(":
        inside = cursor.over(cursor.group() or "")
        return None if cursor.word == "at" else _written_out(inside)
    return _written_out(cursor)


def _written_out(cursor: Cursor) -> str | None:
    """Strings, perhaps joined, and nothing else."""
    parts = [cursor.string()]
    while cursor.skip("|", "+"):
        parts.append(cursor.string())
    if None in parts or cursor.word not in ("", ",", "using", "into"):
        return None
    return "".join(filter(None, parts))


def called(cursor: Cursor, routines: Container[str]) -> str | None:
    """Which of these routines it calls, if any. Empty for one of Oracle's that touches no table."""
    if not cursor.skip("call", "exec", "execute"):
        return None
    if _WRITES_NO_TABLE.match(cursor.sql, cursor.start):
        return ""
    with suppress(NotUnderstood):
        if (name := ".".join(cursor.name()).lower()) in routines:
            return name
    return None


def may_touch_tables(cursor: Cursor, *, every_call: bool = False) -> bool:
    """Whether an expression holds a query, or calls a function of some schema or package."""
    pattern = _CALL if every_call else _QUALIFIED_CALL
    is_call = pattern.search(text.mask_literals(cursor.sql[cursor.start :], cursor.dialect))
    return bool(is_call) or cursor.has({"select"})


def as_call(sql: str, cursor: Cursor) -> str:
    """PL/SQL calls a procedure by its name alone."""
    return f"CALL {sql}" if cursor.traits.family == "oracle" and _BARE_CALL.fullmatch(sql) else sql


def explained(words: Cursor) -> str | None:
    """The statement after EXPLAIN and its options, if they make it run."""
    runs = bool(words.skip("analyze", "analyse", "verbose") - {"verbose"})
    if words.word == "(" and not runs:
        for option in words.items(words.group()):
            if option.advance().strip('"') in ("analyze", "analyse"):
                runs = option.word.strip("'\"") not in ("false", "off", "0")
    return words.rest() if runs else None
