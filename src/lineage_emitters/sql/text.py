"""What can be told from SQL's tokens alone. Nothing here raises on bad SQL, or loads the parser."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from lineage_emitters.sql.traits import traits_of

FILE_READER = re.compile(
    r"read_(?:parquet|csv|n?d?json|xlsx|avro|text|blob)(?:_objects)?(?:_auto)?|(?:parquet|delta|iceberg)_scan"
    r"|read_files",
    re.IGNORECASE,
)
_BACKSLASH_ESCAPES = {"bigquery", "clickhouse", "hive", "mysql", "redshift", "snowflake", "spark"}
DOUBLE_QUOTED_STRINGS = {"bigquery", "hive", "mysql", "spark"}
_DOLLAR_STRINGS = {"clickhouse", "duckdb", "generic", "postgres", "redshift", "snowflake", "spark", "trino"}
_NESTED_COMMENTS = {"clickhouse", "duckdb", "postgres", "spark", "tsql"}
_LINE_COMMENTS = {
    "bigquery": "--|\\#",
    "clickhouse": "--|\\#",
    "mysql": "--(?!\\S)|\\#",
    "snowflake": "--|(?<!:)//",
}
_BATCH = 1000  # Repeats in one match. The regular expression engine keeps some memory for each.


class Syntax(NamedTuple):
    """Patterns for the tokens that can hold any character. Each also ends where the text does."""

    comment: str
    string: str
    quoted: str


def _delimited(quote: str, *, escapes: bool = False) -> str:
    if escapes:
        return rf"{quote}[^{quote}\\]*(?:(?:\\.?|{quote}{quote})[^{quote}\\]*)*(?:{quote}|\Z)"
    return rf"{quote}[^{quote}]*(?:{quote}{quote}[^{quote}]*)*(?:{quote}|\Z)"


@cache
def syntax(dialect: str | None) -> Syntax:
    family = traits_of(dialect).family
    block = r"/\*.*?(?:\*/|\Z)"
    for _ in range(3 if family in _NESTED_COMMENTS else 0):
        block = rf"/\*(?:[^*/]+|{block}|\*(?!/)|/)*(?:\*/|\Z)"
    escapes = family in _BACKSLASH_ESCAPES
    strings, quoted = [_delimited("'", escapes=escapes)], [_delimited("`")]
    if family in DOUBLE_QUOTED_STRINGS:
        strings.append(_delimited('"', escapes=escapes))
    else:
        quoted.append(_delimited('"'))
    if family == "bigquery":
        strings[:0] = [
            rf"{each * 3}(?:[^{each}\\]+|\\.?|{each}(?!{each * 2}))*(?:{each * 3}|\Z)" for each in "'\""
        ]
    if family == "spark":
        strings[:0] = [r"\b[rR]" + _delimited(each) for each in "'\""]
    if family == "oracle":
        pairs = r"\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<fence>[^\s\[{(<]).*?(?P=fence)"
        strings[:0] = [rf"\b[nN]?[qQ]'(?:(?:{pairs})'|.*)"]
    if family in ("duckdb", "postgres"):
        strings[:0] = [r"\b[eE]" + _delimited("'", escapes=True)]
    if family in _DOLLAR_STRINGS:
        strings.append(r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)")
    if family in ("sqlite", "tsql"):
        quoted.append(r"\[[^\]]*(?:\]\][^\]]*)*(?:\]|\Z)")
    line = _LINE_COMMENTS.get(family, "--")
    return Syntax(rf"(?:{line})[^\n\r]*|{block}", "|".join(strings), "|".join(quoted))


@cache
def _lexer(dialect: str | None) -> re.Pattern[str]:
    comment, string, quoted = syntax(dialect)
    family = traits_of(dialect).family
    sigils = "[#@]{0,2}" if family in ("mysql", "redshift", "tsql") else ""
    dollar = r"\$(?!\d)" if family == "tsql" else r"\$"  # There `$12` is an amount of money.
    return re.compile(
        rf"(?P<comment>{comment})|(?P<string>{string})|(?P<quoted>{quoted})|(?P<parameter>\?\d*|{dollar}\w+)"
        r"|(?P<number>0[xX][\da-fA-F_]+|0[bBoO][\d_]+|\d[\d_]*(?:\.(?!\.)\d*)?(?:[eE][+-]?\d+)?)"
        rf"|(?P<word>{sigils}\w[\w$]*)|(?P<mark>[^\s\ufeff])",
        re.DOTALL,
    )


@cache
def _within_statement(dialect: str | None) -> re.Pattern[str]:
    comment, string, quoted = syntax(dialect)
    plain = r"""[^\w;'"`$/#\[-]+"""
    return re.compile(rf"(?:{plain}|{string}|\w[\w$]*|{comment}|{quoted}|[^;]){{1,{_BATCH}}}", re.DOTALL)


@cache
def _rows(dialect: str | None) -> re.Pattern[str]:
    """Rows without a subquery. No text can match in two ways, so a failure takes linear time."""
    family = traits_of(dialect).family
    string, escaped = "'[^']*'", r"'[^'\\]*(?:\\.[^'\\]*)*'"
    if family in _BACKSLASH_ESCAPES:
        string = escaped
    elif family in ("duckdb", "postgres"):
        string = rf"(?<=\W[eE]){escaped}|(?<!\W[eE]){string}"
    special = rf"""{string}|"[^"\\]*"|--[^\n]*\n|-(?!-)|/(?![*/])|\$(?=\d)"""
    plain, row = r"""[^()'"`;$/#-]*""", "(?!)"
    for _ in range(4):
        row = rf"\((?!\s*(?i:select|with|from|table)\b|\s*--){plain}(?:(?:{special}|{row}){plain})*\)"
    return re.compile(rf"(?:\s*(?:,\s*)?{row}){{1,{_BATCH}}}", re.DOTALL)


def tokens(sql: str, dialect: str | None, start: int = 0) -> Iterator[re.Match[str]]:
    """Each token but the comments. Its `lastgroup` is its kind."""
    return (token for token in _lexer(dialect).finditer(sql, start) if token.lastgroup != "comment")


def statement_end(sql: str, dialect: str | None, start: int) -> int:
    """Where the next semicolon outside quotes and comments is, or else the end of the text."""
    return _past(_within_statement(dialect), sql, start) if sql.find(";", start) >= 0 else len(sql)


def rows_end(sql: str, dialect: str | None, start: int) -> int:
    """Where the plain rows that follow VALUES end."""
    return _past(_rows(dialect), sql, start)


def _past(pattern: re.Pattern[str], sql: str, position: int) -> int:
    while match := pattern.match(sql, position):
        position = match.end()
    return position


def split(sql: str, dialect: str | None) -> list[str]:
    """The statements of a script, without the semicolons and comments between them."""
    statements: list[str] = []
    position = 0
    while first := next(tokens(sql, dialect, position), None):
        end = statement_end(sql, dialect, first.start())
        if end > first.start():
            statements.append(trimmed(sql[first.start() : end], dialect))
        position = end + 1
    return statements


def trimmed(sql: str, dialect: str | None) -> str:
    """Without the space and the comments at its end."""
    sql = sql.rstrip()
    last_line = sql[sql.rfind("\n") + 1 :]
    if not sql.endswith("*/") and not any(mark in last_line for mark in ("--", "#", "//")):
        return sql
    end = 0
    for token in tokens(sql, dialect, _rows_of(sql, dialect)[1]):
        end = token.end()
    return sql[: end or _rows_of(sql, dialect)[1]]


def opening(sql: str, dialect: str | None, count: int = 6) -> str:
    """The first tokens, in lower case and one space apart."""
    return " ".join(token[0].lower() for token in islice(tokens(sql, dialect), count))


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unquoted(token: str, dialect: str | None) -> str:
    """The text of a string token. Of the escapes, only quotes, backslashes and white space are read."""
    if token[0] == "$":
        tag = token[: token.index("$", 1) + 1]
        return token[len(tag) :].removesuffix(tag)
    prefix, literal = re.split(r"""(?=['"])""", token, maxsplit=1)
    if "q" in prefix.lower():
        return literal[2:-2]
    family = traits_of(dialect).family
    fence = literal[0] * (3 if family == "bigquery" and literal.startswith(literal[0] * 3) else 1)
    body = literal[len(fence) :].removesuffix(fence)
    if prefix.lower() == "e" or (family in _BACKSLASH_ESCAPES and not prefix):
        spaces = {"n": "\n", "r": "\r", "t": "\t"}
        return re.sub(
            rf"\\(.)|{fence}({fence})", lambda m: spaces.get(m[1], m[1] or m[2]), body, flags=re.DOTALL
        )
    return body.replace(fence * 2, fence)


def mask_literals(sql: str, dialect: str | None) -> str:
    """Replace strings and numbers with `?`, and leave out comments."""
    replacements = {"string": "?", "number": "?", "comment": " "}
    return _lexer(dialect).sub(lambda token: replacements.get(token.lastgroup or "", token[0]), sql)


def without_rows(sql: str, dialect: str | None) -> str:
    """Cut the plain rows out of an INSERT, so that it is cheap to parse at any size."""
    start, end = _rows_of(sql, dialect)
    following = next(tokens(sql, dialect, end), None)
    if end == start or (following and following[0] in (",", "(")):
        return sql
    return f"{sql[:start]} (?){sql[end:]}"


def row_count(sql: str, dialect: str | None) -> int | None:
    """The rows of an INSERT that ends with plain ones."""
    start, end = _rows_of(sql, dialect)
    if end == start or end < len(sql):
        return None
    depth = count = 0
    for mark in re.findall("[()]", mask_literals(sql[start:end], dialect)):
        depth += 1 if mark == "(" else -1
        count += not depth
    return count


def _rows_of(sql: str, dialect: str | None) -> tuple[int, int]:
    if opening(sql, dialect, 1) in ("insert", "replace"):
        for token in tokens(sql, dialect):
            if (word := token[0].lower()) == "values":
                return token.end(), rows_end(sql, dialect, token.end())
            if word in ("select", "from", "all", "first"):
                break
    return 0, 0


def with_paths_bound(sql: str, parameters: object, dialect: str | None) -> str:
    """Write in the bound values that name files, as in `read_parquet(?)` and `COPY t TO ?`, and no others."""
    if not isinstance(parameters, Mapping | Sequence) or not re.search(r"(?i)read_|_scan|\bcopy\b", sql):
        return sql
    pieces: list[str] = []
    copying = opening(sql, dialect, 1) == "copy"
    position, done, depth, before = 0, 0, 0, ("", "")
    for token in tokens(sql, dialect):
        if token.lastgroup == "parameter":
            position += token[0] == "?"
            key = token[0][1:] or str(position)
            is_read = before[1] == "(" and FILE_READER.fullmatch(before[0])
            is_copied = copying and depth == 0 and before[1] in ("to", "from")
            if (is_read or is_copied) and (literal := _path_literal(_bound(parameters, key))):
                pieces += [sql[done : token.start()], literal]
                done = token.end()
        depth += (token[0] == "(") - (token[0] == ")")
        before = (before[1], token[0].lower())
    return "".join([*pieces, sql[done:]])


def _bound(parameters: Mapping[str, object] | Sequence[object], key: str) -> object:
    if isinstance(parameters, Mapping):
        return parameters.get(key)
    return parameters[int(key) - 1] if key.isdecimal() and 0 < int(key) <= len(parameters) else None


def _path_literal(value: object) -> str | None:
    if isinstance(value, str | os.PathLike):
        return quoted(os.fsdecode(value))
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return "[" + ", ".join(_path_literal(each) or "" for each in value) + "]"
    return None
