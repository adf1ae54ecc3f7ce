"""Rewrites SQL that the parser stumbles over into a form that has the same lineage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lineage_emitters.sql import text
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.traits import traits_of

Edit = tuple[int, int, str]

_MAY_BE_PARAMETER = re.compile(r"%[sbt(%]|:\d|\?\d|\$\w")
_PARAMETER = re.compile(r"%(?:\([^()\s]{1,200}\))?[sbt]\b|(?<![\w:\])]):\d+|\?\d+")
_BEFORE_A_VALUE = re.compile(
    "all|and|any|between|by|case|date|distinct|else|escape|first|from|having|i?like|in|interval|into|is|join"
    "|limit|next|not|offset|on|or|return|select|then|timestamp|to|top|update|values|when|where|zone"
)
_JINJA = re.compile(r"\{\{|\{%|\{#")
_NAME = r"""(?:[\w$#@]+|"[^"]*"|\[[^\]]*\]|`[^`]*`)"""
_LOCKS = "nolock|tablockx?|rowlock|holdlock|updlock|paglock|readpast|readuncommitted|noexpand|serializable"

# Each is tried only where a word starts, outside quotes and comments.
_REWRITES = [
    (r"replace(?:\s+(?:low_priority|delayed))?\s+into\b|upsert\s+into\b", "INSERT OR REPLACE INTO"),
    (r"(insert|update|delete)(?:\s+(?:low_priority|high_priority|delayed|quick|ignore)\b)+", r"\1"),
    (r"(update)\s+or\s+\w+", r"\1"),
    # sqlglot 28 takes SET for the alias of the last of several tables.
    (rf"(update\s(?:[^,()=]{{1,200}},){{1,60}}\s*(?:{_NAME}\.){{0,2}}({_NAME}))\s+(?=set\b)", r"\1 AS \2 "),
    (r"(insert|update|delete|merge)\s+top\s*\([^()]*\)(?:\s*percent\b)?", r"\1 "),
    (r"insert\s+overwrite\s+(all|first)\b", r"INSERT \1"),
    (r"(insert\s+into\s+[\w.`\"]+\s*(?:\([^()]*\))?)\s*format\s+\w+.*", r"\1 VALUES (?)"),
    (r"by\s+position\b(?=\s*(?:\(|select\b|from\b|with\b|values\b))", ""),
    (r"overriding\s+(?:system|user)\s+value\b", ""),
    (r"where\s+current\s+of\s+\w+", "WHERE ?"),
    (rf"with\s*\(\s*(?:{_LOCKS})\b[\w\s,]*\)", ""),
    (r"with\s+(?:no\s+schema\s+binding|read\s+only|(?:cascaded\s+|local\s+)?check\s+option)\b", ""),
    (
        r"with\s+(?:no\s+)?data\b(?!\s*(?:as\b|\())(?:(?:\s+and|\s+on\s+commit|\s+(?:no\s+|unique\s+)?primary)\b.*)?",
        "",
    ),
    (r"distributed\s+(?:by\s*\([^()]*\)|randomly\b)", ""),
    (r"log\s+errors\s+(?:into|reject)\b.*", ""),
    (
        r"(search\s+(?:depth|breadth)\s+first\s+by|cycle)\s+[\w\s,]{1,200}?\sset\s+\w+(?:\s+to\s+\S+\s+default\s+\S+)?(?:\s+using\s+\w+)?",
        "",
    ),
    (rf"(delete)\s+(?:from\s+)?((?:{_NAME}\.+){{0,3}}(?!from\b){_NAME})\s+(?=from\b)", r"\1 \2 "),
    (
        rf"(delete)\s+(?!from\b)((?:{_NAME}\.+){{0,3}}{_NAME}(?:\s+(?:as\s+)?(?!from\b)\w+)??)(?=\s+where\b|\s*\Z)",
        r"\1 FROM \2",
    ),
    (
        r"(\((?:\s*\w+\s*,){0,2000}\s*\w+\s*\))\s*(partition\s*\([^()]*\))(?=\s*(?:select|values|with)\b)",
        r"\2 \1",
    ),
]
_COMPILED = [(re.compile(pattern, re.IGNORECASE | re.DOTALL), new) for pattern, new in _REWRITES]
_FIRST_WORDS = {
    *("replace", "upsert", "insert", "update", "delete", "merge", "overriding", "where", "with"),
    *("by", "distributed", "log", "search", "cycle", "("),
}
_BY_FAMILY = {
    "oracle": (r"(?:sub)?partition\s*(?:for\s*)?\([^()]*\)", ""),
    "tsql": (rf"\(\s*(?:{_LOCKS})\s*\)", " "),
}
_MAY_NEED_REWRITING = re.compile(
    r"replace\s+(?:into|low|del)|up(?:sert|date)\s|delete\s|insert\s+(?!into)|overriding|merge\s|distributed\s"
    r"|errors\s|with\s*(?:\(|no\s|data\b|read\s|check\s|local\s|cascaded\s)|search\s|cycle\s"
    r"|partition\s*(?:\(|for\b)|nolock|by\s+position|format\s|insert[^(]{1,200}\(\s*\w+\."
)
_QUALIFIED_LIST = re.compile(
    r"insert[^(]{1,200}(\(\s*\w+\.[\w\s.,]*\))\s*(?:select|values|with)\b", re.IGNORECASE
)
_COMPOUND = re.compile(rf"((?:{_NAME}\.){{0,3}}{_NAME})\s*([-+*/%&|^])=(?!=)")


def repaired(sql: str, dialect: str | None) -> str:
    if "{" in sql:
        _refuse_templates(sql, dialect)
    if _MAY_BE_PARAMETER.search(sql):
        sql = _edited(sql, _parameters(sql, dialect))
    if _MAY_NEED_REWRITING.search(sql.lower()):
        for _ in range(2):  # One rewrite can uncover another, as in `DELETE TOP (1) t`.
            sql = _edited(sql, _rewrites(sql, dialect))
    return sql


def _refuse_templates(sql: str, dialect: str | None) -> None:
    if _JINJA.search(sql) and any(
        token[0] == "{" and _JINJA.match(sql, token.start()) for token in text.tokens(sql, dialect)
    ):
        raise NotUnderstood("it holds a Jinja template that was not rendered")


def _edited(sql: str, edits: Iterator[Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in edits:
        if start >= done:
            pieces += [sql[done:start], new]
            done = end
    return "".join([*pieces, sql[done:]])


def _parameters(sql: str, dialect: str | None) -> Iterator[Edit]:
    """Each DB-API style as `?`. After an operand, `%s` is the remainder by a column called s."""
    after_operand, done = False, 0
    for token in text.tokens(sql, dialect):
        if token.start() < done:
            continue
        match = _PARAMETER.match(sql, token.start()) if token[0][0] in "%:?" else None
        if token.lastgroup == "parameter" and dialect == "sqlite":
            yield token.start(), token.end(), "?"
        elif token[0] == "%" and sql.startswith("%%", token.start()):
            yield token.start(), (done := token.end() + 1), "% "
        elif match and (not after_operand or "(" in match[0] or token[0][0] == "?"):
            yield token.start(), (done := match.end()), "(?)" if _follows_values(sql, token) else " ? "
        if token.lastgroup == "word":
            after_operand = not _BEFORE_A_VALUE.fullmatch(token[0].lower())
        else:
            after_operand = token.lastgroup != "mark" or token[0] in ")]" or bool(match)


def _follows_values(sql: str, token: re.Match[str]) -> bool:
    return sql[max(token.start() - 100, 0) : token.start()].rstrip().lower().endswith("values")


def _rewrites(sql: str, dialect: str | None) -> Iterator[Edit]:
    family = traits_of(dialect).family
    own = [(re.compile(each[0], re.IGNORECASE), each[1]) for each in [_BY_FAMILY.get(family)] if each]
    cursor, assigning = Cursor(sql, dialect), False
    while cursor.word:
        rules = [*_COMPILED, *own] if cursor.word in _FIRST_WORDS or cursor.word.endswith("partition") else []
        for pattern, new in (
            rules
            if cursor.previous not in (".", "or", "then", "for", "on", "order", "group", "partition")
            else []
        ):
            if match := pattern.match(sql, cursor.start):
                yield cursor.start, match.end(), match.expand(new)
        if cursor.word == "insert" and (match := _QUALIFIED_LIST.match(sql, cursor.start)):
            yield match.start(1), match.end(1), re.sub(r"\w+\.", "", match[1])
        assigning |= cursor.word == "set" and family == "tsql"
        if assigning and cursor.previous in ("set", ",") and (match := _COMPOUND.match(sql, cursor.start)):
            yield cursor.start, match.end(), f"{match[1]} = {match[1]} {match[2]} "
        cursor.advance()
