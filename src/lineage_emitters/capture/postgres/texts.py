"""What the text of a Postgres statement shows without the parser or the catalog."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import NamedTuple

from lineage_emitters.sql import text
from lineage_emitters.sql.cursor import Cursor

DIALECT = "postgres"

# Splitting by it leaves what a text is apart from its literals. What can hide a quote is kept whole.
LITERALS = re.compile(
    r"""(?=["'\d$/-])(?:("[^"]*"|--.*|/\*[\s\S]*?\*/|\$[\s\S]*)|'[^']*'|(?<![\w.])[\d.]+)"""
)

_ATOMIC = re.compile(r"create (?:or replace )?(?:function|procedure) .* begin atomic\b", re.DOTALL)
_PLACEHOLDER = re.compile(r"(?i)(\b(?:in|values)\s+)?%(?:\([^()]*\))?[sbt]|%%")
_DRIVERS_OWN = re.compile(
    r"select (?:(?:pg_catalog \. )?(?:version|current_schema|current_database) \( \)"
    r"|cast \( 'test (?:plain|unicode) returns' as varchar \( 60 \) \) as anon_1)"
)
_STRING = re.compile("'[^']*'")
_HIDES_QUOTES = re.compile(r"""[\\"]|--|/\*|\$\D""")
_NAME = re.compile(r"(?i)(?<![:\w.])(?!(?:null|true|false|array)\b)[a-z_\"]")
_CALLED = re.compile(r'(?:"([^"]*)"|\b(\w[\w$]*))\s*\(')
_SYSTEM = ("pg_catalog", "information_schema")
_SYSTEM_TABLE = re.compile(  # A user's own table may start with `pg_` too.
    r"pg_(?:am|attr\w+|auth\w+|class|collation|constraint|cursors|database|depend|description|enum|extension"
    r"|index(?:es)?|inherits|locks|matviews|namespace|opclass|prepared_\w+|proc|range|roles|sequences?|settings"
    r"|stat(?:io)?_\w+|stats|tables|tablespace|timezone_\w+|trigger|type|user|views)"
)
_ENDS_FROM = {
    "where",
    "group",
    "order",
    "having",
    "select",
    "union",
    "intersect",
    "except",
    "limit",
    "window",
}


class Verb(Enum):
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SAVEPOINT = auto()
    RELEASE = auto()
    ROLLBACK_TO = auto()
    PREPARE = auto()
    COMMIT_PREPARED = auto()
    ROLLBACK_PREPARED = auto()


class Control(NamedTuple):
    verb: Verb
    name: str = ""  # Of a savepoint, or of a prepared transaction.
    chains: bool = False


COMMIT = Control(Verb.COMMIT)

_VERBS = {
    **dict.fromkeys(("begin", "start"), Verb.BEGIN),
    **dict.fromkeys(("commit", "end"), Verb.COMMIT),
    **dict.fromkeys(("rollback", "abort"), Verb.ROLLBACK),
    "savepoint": Verb.SAVEPOINT,
    "release": Verb.RELEASE,
}


def cursor(sql: str) -> Cursor:
    return Cursor(sql, DIALECT)


def control(sql: str) -> Control | None:
    """What it does to the transaction, if that is what it is about."""
    words = cursor(sql)
    if words.take("prepare", "transaction"):
        return Control(Verb.PREPARE, words.string() or "")
    if (verb := _VERBS.get(words.advance())) is None:
        return None
    if verb in (Verb.COMMIT, Verb.ROLLBACK):
        if words.take("prepared"):
            return Control(Verb[f"{verb.name}_PREPARED"], words.string() or "")
        words.skip("work", "transaction")
        if not words.take("to"):
            return Control(verb, chains=words.take("and", "chain"))
        verb = Verb.ROLLBACK_TO
    if words.peek():
        words.take("savepoint")
    return Control(
        verb, words.column() if words.kind in ("word", "quoted") and verb is not Verb.BEGIN else ""
    )


def split(sql: str) -> list[str]:
    """As the server does: the semicolons in a rule's actions and in `BEGIN ATOMIC` end no statement."""
    statements: list[str] = []
    is_open = False
    for piece in text.split(sql, DIALECT):
        if is_open:
            statements[-1] += f";\n{piece}"
        else:
            statements.append(piece)
        is_open = statements[-1][:6].lower() == "create" and _is_unfinished(statements[-1])
    return statements


def _is_unfinished(sql: str) -> bool:
    if not re.search(r"(?i)\b(?:atomic|rule)\b", sql):
        return False
    words = [token[0].lower() for token in text.tokens(sql, DIALECT)]
    if _ATOMIC.match(" ".join(words)):
        return words[-2:] not in ([";", "end"], ["atomic", "end"])
    return words.count("(") > words.count(")")


def numbered(sql: str) -> str:
    """With `$1` and so on for the driver's placeholders. psycopg2 fills `IN %s` with a whole list."""
    number = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal number
        if match[0] == "%%":
            return "%"
        number += 1
        return f"{match[1]}(${number})" if match[1] else f"${number}"

    return _PLACEHOLDER.sub(replace, sql)


def without_values(sql: str) -> str:
    """With one row of parameters for the first list of constant rows, as `execute_values` writes one."""
    words = cursor(sql)
    while words.word and not (words.previous == "values" and words.word == "("):
        words.advance()
    start, end = words.start, text.rows_end(sql, DIALECT, words.start)
    if end == start or _NAME.search(without_literals(sql[start:end])):
        return sql
    return f"{sql[:start]}({', '.join(['$1'] * len(words.items(words.group())))}){sql[end:]}"


def without_literals(sql: str) -> str:
    """Much faster than `text.mask_literals`, which it needs only for the rarer kinds of quoting."""
    return _STRING.sub("?", sql) if not _HIDES_QUOTES.search(sql) else text.mask_literals(sql, DIALECT)


def called_names(sql: str) -> set[str]:
    """Every name that stands before a parenthesis."""
    return {quoted or bare.lower() for quoted, bare in _CALLED.findall(without_literals(sql))}


def is_probe(sql: str) -> bool:
    """Whether it is a query that only asks about the database, as drivers, SQLAlchemy and pandas do."""
    if _DRIVERS_OWN.fullmatch(text.opening(sql, DIALECT, 14)):
        return True
    if not re.search(r"(?i)pg_|information_schema", sql):
        return False
    words, found = cursor(sql), False
    levels = [""]  # For each parenthesis: whether it holds a query, and whether we are in its FROM.
    while words.word:
        before, word = words.previous, words.advance()
        if word in ("into", "insert", "update", "delete", "merge"):
            return False
        if word == "(":
            levels.append("from" if levels[-1] == "from" and before in ("from", "join", "(") else "")
        elif word == ")" and len(levels) > 1:
            levels.pop()
        elif word == "select" or (word in _ENDS_FROM and levels[-1]):
            levels[-1] = "query"
        elif word == "from" and levels[-1] and before != "distinct":
            levels[-1] = "from"
        if levels[-1] == "from" and word in ("from", "join", ",", "(") and words.word not in ("(", "select"):
            if not _is_system_name(words):
                return False
            found = True
    return found


def _is_system_name(words: Cursor) -> bool:
    name = words.word.strip('"')
    return name in _SYSTEM if words.peek() == "." else bool(_SYSTEM_TABLE.fullmatch(name))
