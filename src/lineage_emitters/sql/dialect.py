"""Parsing, and folding names, as one engine does."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from lineage_emitters.model import GapKind
from lineage_emitters.sql import nesting, shortcut, text
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.limits import MAX_BACKTRACKING, MAX_DEPTH, MAX_PIVOTED
from lineage_emitters.sql.traits import traits_of

_OTHER_NAMES = {
    "cockroachdb": "postgres",
    "generic": None,
    "glue": "spark",
    "greenplum": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "postgresql": "postgres",
    "sparksql": "spark",
    "sqlserver": "tsql",
    "synapse": "tsql",
}
# Grammars to try after the engine's own. Each reads double quotes as the engine does.
_SECOND_OPINIONS = {
    "bigquery": (),
    "hive": ("spark",),
    "mysql": (),
    "spark": ("databricks",),
    "generic": ("postgres", "snowflake", "duckdb", "sqlite", "tsql", "databricks"),
}
_USUAL_OPINIONS = ("", "snowflake", "sqlite")
_MAX_SECOND_OPINION = 50_000  # Characters.
_SPECIAL_SYNTAX = {"ARRAY", "COLUMNS", "STRUCT"}
_CONTEXTUAL = {
    "CAST",
    "CONVERT",
    "TOP",
    "MINUS",
    "PASTE",
    "DIRECTED",
    "HASH",
    "LOOP",
    "REMOTE",
    "STREAM",
    "NEXT",
    "NULLS",
}
_COMMON_NAMES = {"YEAR", "DATE", "TEXT", "NAME", "KEY", "COMMENT", "RETURNS", "RANK"}
_COMMON_CALLS = {
    "SUBSTRING",
    "SUBSTR",
    "TRIM",
    "LEFT",
    "RIGHT",
    "REPLACE",
    "YEAR",
    "FLOOR",
    "CEIL",
    "IF",
    "GROUPING",
    "MIN",
    "MAX",
}
# Beside its own errors, sqlglot lets these escape on input that it did not foresee.
_PARSER_ERRORS = (
    SqlglotError,
    ValueError,
    LookupError,
    AttributeError,
    TypeError,
    AssertionError,
    NameError,
    ArithmeticError,
)

_OPENS, _CLOSES = (sqlglot.Tokenizer.SINGLE_TOKENS[each] for each in "()")
_PIVOT = sqlglot.Tokenizer.KEYWORDS["PIVOT"]

_busy = threading.local()

# sqlglot logs the SQL that it does not understand. That must not reach the host's output when it is
# we who asked, and must still do so when the user's own code did.
logging.getLogger("sqlglot").addFilter(lambda _record: not getattr(_busy, "quiet", False))


class Dialect:
    def __init__(self, name: str | None) -> None:
        """Raises ValueError if there is no dialect of this name."""
        self.name = _OTHER_NAMES.get(name.lower(), name.lower()) if name else None
        self.traits = traits_of(self.name)
        self.family = self.traits.family
        self._sqlglot = sqlglot.Dialect.get_or_raise(self.name)

    @classmethod
    def nearest(cls, name: str | None) -> Dialect:
        """The dialect of this name, else generic SQL."""
        try:
            return cls(name)
        except ValueError:
            return cls(None)

    def cursor(self, sql: str) -> Cursor:
        return Cursor(sql, self.name)

    def parse(self, statement: str) -> exp.Expr:
        return shortcut.parse(statement, _core(self.name)) or self.parse_fully(statement)

    def parse_fully(self, statement: str) -> exp.Expr:
        """With what the shortcut leaves out because lineage has no use for it, such as a cast's type."""
        try:
            return self._parse_flat(statement)
        except RecursionError:
            with suppress(NotUnderstood):
                return nesting.parse(statement, self.name, self._parse_flat)
            raise

    def _parse_flat(self, statement: str) -> exp.Expr:
        try:
            return _parse(self._sqlglot, statement)
        except NotUnderstood as error:
            if error.kind is GapKind.UNPARSED_SQL and len(statement) <= _MAX_SECOND_OPINION:
                for other in _SECOND_OPINIONS.get(self.family, _USUAL_OPINIONS):
                    with suppress(NotUnderstood):
                        return _parse(sqlglot.Dialect.get_or_raise(other), statement)
            raise

    def parse_type(self, written: str) -> exp.DataType | None:
        with suppress(*_PARSER_ERRORS), _quietly():
            return exp.DataType.build(written, dialect=self._sqlglot)
        return None

    def render(self, node: exp.Expr) -> str:
        with _quietly():
            return node.sql(self._sqlglot, comments=False)

    def is_built_in(self, function: str) -> bool:
        return function.upper() in self._sqlglot.parser_class.FUNCTIONS

    def column(self, identifier: exp.Expr) -> str:
        """A column's name as the engine would store it."""
        if type(identifier) is exp.Identifier:
            written = identifier.args
            return self.traits.columns.fold(written["this"], written.get("quoted", False))
        if isinstance(identifier, exp.Column | exp.ColumnDef):
            return self.column(identifier.this)
        return f"${identifier.name}" if isinstance(identifier, exp.Parameter) else identifier.name

    def table_part(self, identifier: exp.Expr) -> str:
        """A table's, schema's or database's name in the one spelling that lineage uses."""
        written = identifier.args
        prefix = "##" if written.get("global_") else "#" if written.get("temporary") else ""
        name = written["this"] if type(identifier) is exp.Identifier else identifier.name
        return prefix + self.traits.tables.fold(name, bool(written.get("quoted")))

    def local_name(self, identifier: exp.Expr) -> str:
        """The name of a CTE, in a form that is equal wherever the engine takes it for the same."""
        return identifier.name.lower() if self.family == "bigquery" else self.table_part(identifier)


@cache
def _core(name: str | None) -> shortcut.Grammar:
    grammar = sqlglot.Dialect.get_or_raise(name)
    parser: Any = grammar.parser_class
    keywords = {phrase.split()[0] for phrase in grammar.tokenizer_class.KEYWORDS}
    reserved = {*keywords, *parser.NO_PAREN_FUNCTION_PARSERS, *parser.OPERATION_MODIFIERS, *_CONTEXTUAL}
    special = {*reserved, *parser.FUNCTION_PARSERS, *_SPECIAL_SYNTAX}
    return shortcut.Grammar(
        reserved=frozenset(reserved - _COMMON_NAMES),
        special_calls=frozenset(special - _COMMON_CALLS),
        quote="`" if traits_of(name).family in text.DOUBLE_QUOTED_STRINGS else '"',
        comma_is_cross_join=parser.JOINS_HAVE_EQUAL_PRECEDENCE,
    )


def _parse(grammar: sqlglot.Dialect, statement: str) -> exp.Expr:
    try:
        with _quietly():
            tokens = grammar.tokenize(statement)
            _prepare(tokens, grammar.parser_class.FUNCTIONS)
            _refuse_huge_pivots(tokens)
            _busy.patience = MAX_BACKTRACKING * (len(tokens) + 200)
            trees = _patient(grammar.parser_class)(dialect=grammar).parse(tokens, statement)
    except ParseError as error:
        if isinstance(error.__context__, RecursionError):  # Newer versions of sqlglot catch that.
            raise error.__context__ from None
        word = error.errors[0].get("highlight") or "" if error.errors else ""
        where = f"stops at {word}" if re.fullmatch(r"[A-Za-z_]{1,30}|[(),=]", word) else "cannot read it"
        raise NotUnderstood(f"the parser {where}") from None
    except _PARSER_ERRORS:
        raise NotUnderstood("the parser cannot read it") from None
    found: list[exp.Expr] = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(found) != 1 or isinstance(found[0], exp.Command):
        raise NotUnderstood("the parser does not know this kind of statement")
    return found[0]


def _prepare(tokens: Sequence[Any], built_in: Any) -> None:
    """Check the depth, and have calls parsed as they are written.

    sqlglot otherwise rebuilds each call that it knows, differently from version to version, and drops
    or rejects arguments that it does not expect.
    """
    calls: list[bool] = []
    before = ""
    for token in tokens:
        if token.comments:
            token.comments = []
        if token.token_type is _OPENS:
            name = before.upper()
            calls.append(name in built_in and name not in _SPECIAL_SYNTAX)
            if len(calls) > MAX_DEPTH:
                raise NotUnderstood(f"it is nested more than {MAX_DEPTH} deep", GapKind.LIMIT)
        elif token.token_type is _CLOSES and calls and calls.pop():
            token.comments = ["sqlglot.anonymous"]
        before = token.text


def _refuse_huge_pivots(tokens: Sequence[Any]) -> None:
    """The parser lists every combination of a PIVOT's values."""
    for start in (at for at, token in enumerate(tokens) if token.token_type is _PIVOT):
        depth, columns, listed = 0, 1, 1
        for token in islice(tokens, start + 1, None):
            depth += (token.token_type is _OPENS) - (token.token_type is _CLOSES)
            if depth == 1:
                columns, listed = columns * listed, 1
            listed += depth == 2 and token.text == ","
            if depth < 1:
                break
        if columns > MAX_PIVOTED:
            raise NotUnderstood(f"its PIVOT has more than {MAX_PIVOTED:,} columns", GapKind.LIMIT)


@cache
def _patient(parser: Any) -> Any:
    """A parser that gives up where its backtracking would take exponential time."""

    def retreat(self: Any, index: int) -> None:
        if distance := self._index - index:
            _busy.patience -= abs(distance)
            if _busy.patience < 0:
                raise NotUnderstood("the parser takes too many steps over it", GapKind.LIMIT)
            self._advance(-distance)

    try:
        subclass = type(parser)(parser.__name__, (parser,), {"_retreat": retreat})
        subclass()
    except TypeError:  # The compiled parser of sqlglotc refuses subclasses, but can count its nodes.
        if hasattr(parser, "max_nodes"):
            return lambda dialect: parser(dialect=dialect, max_nodes=_busy.patience)
        return parser
    return subclass


@contextmanager
def _quietly() -> Iterator[None]:
    _busy.quiet = True
    try:
        yield
    finally:
        _busy.quiet = False
