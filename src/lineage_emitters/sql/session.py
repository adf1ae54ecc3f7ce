"""Analyses the statements of one connection, in order, and follows what they do to its names."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

import attrs

from lineage_emitters.model import Gap, GapKind
from lineage_emitters.sql import (
    alterations,
    commands,
    conversions,
    declarations,
    definitions,
    dynamic,
    effects,
    places,
    text,
    transfers,
)
from lineage_emitters.sql.catalog import Catalog, Relation
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.limits import MAX_KEPT_TEXT, MAX_READ_ROWS, MAX_STATEMENT
from lineage_emitters.sql.pieces import DISCARDED, Piece
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.salvage import salvage
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Statement
from lineage_emitters.sql.tables import LOST, Tables
from lineage_emitters.sql.variables import Variables

_HOUSEKEEPING = re.compile(
    r"(?:set|unset|reset|use|pragma|install|force|attach|detach|checkpoint|describe|desc|show|vacuum|analyze|comment"
    r"|grant|revoke|deny|prepare|deallocate|declare|fetch|close|begin|start|commit|end|rollback|abort|savepoint|save"
    r"|release|lock(?!ing)|unlock|reindex|cluster|listen|unlisten|notify|optimize|msck|repair|uncache|clear"
    r"|add|list|ls|flush|collect|compute|invalidate|dbcc|system|update statistics|refresh(?! materialized)"
    r"|load(?! (?:data|xml))|discard(?! (?:temp|all)))\b(?!\S)"
)
_PREFIX = re.compile(
    r"explain\s*(?:\([^()]*\)|analy[sz]e(?:\s+verbose)?)|(?:locking\s+(?:\S+\s+){1,2}for\s+\w+\s*)+",
    re.IGNORECASE,
)
_MACRO = re.compile(r"create (?:or replace )?(?:temp\w* )?(?:macro|function) ")
_QUERIES = ("select", "sel", "with", "from", "values", "(", "pivot", "unpivot", "summarize")
_CHANGES = ("insert", "replace", "upsert", "update", "delete", "merge")
# Beside limits, these are what an unforeseen tree from the parser causes.
_SURPRISES = (AttributeError, LookupError, TypeError, ValueError)

Handler = Callable[[Queries, Cursor], Shape | None]


class Session:
    def __init__(
        self, dialect: Dialect, catalog: Catalog, *, watched: bool = True, lazy: bool = False
    ) -> None:
        """`watched`: the statements are those that a program runs, and not those of a file.

        `lazy`: ask the catalog only for the schemas that names cannot be resolved without, and not for
        those of all inputs and outputs.
        """
        self.dialect = dialect
        self.tables = Tables(catalog, dialect.traits, lazy=lazy)
        self.watched = watched
        self._variables = Variables()

    def analyse(self, sql: str) -> Statement:
        """What one statement would do to the database as it stands now. Bad SQL gives a gap."""
        return self.analyse_piece(Piece(sql=sql, variables=self._variables))

    def analyse_piece(self, piece: Piece, *, follows_path: bool = True) -> Statement:
        """The same, for one of the pieces into which `blocks` cuts a script or a routine.

        Without `follows_path`, the catalog keeps its own `search_path` up to date.
        """
        if piece.defines:
            return self._function(piece.defines, self.dialect.cursor(piece.sql))
        opening = text.opening(piece.sql, self.dialect.name)
        if follows_path and places.CHANGES_PLACE.match(opening):
            return self._change_of_place(piece.sql)
        if _MACRO.match(opening) and self.dialect.family == "duckdb":
            return self._macro(self.dialect.cursor(piece.sql))
        statement = self._about_data(piece, opening)
        if follows_path and opening == "discard all":
            return attrs.evolve(statement, search_path=())
        if self.dialect.family == "snowflake" and opening.startswith("create"):
            path = places.after_creation(self.dialect.cursor(piece.sql), self.tables)
            return attrs.evolve(statement, search_path=path)
        return statement

    def _about_data(self, piece: Piece, opening: str) -> Statement:
        if not opening or _HOUSEKEEPING.match(opening) or _is_about_no_data(self.dialect.cursor(piece.sql)):
            return Statement()
        relations = self._relations(piece)
        try:
            result = self._follow(piece, relations)
        except (NotUnderstood, RecursionError, *_SURPRISES) as error:
            relations = self._relations(piece)
            result = _salvaged(piece.sql, opening, _as_reason(error), relations)
        if any(self.tables.functions.values()) and piece.into != (DISCARDED,):
            for name in effects.readers_called(self.dialect.cursor(piece.sql), self.tables.functions):
                relations.gap(
                    GapKind.UNSUPPORTED,
                    f"the function {name} reads a table, and is not followed into it",
                )
        if piece.into:
            value = result or Shape.opaque("the statement that sets it returns nothing that we can follow")
            relations.steps += piece.variables.assignments(
                piece.into, value, self.tables, possible=bool(piece.branch)
            )
        steps = tuple(
            conversions.converted(step, self.dialect)
            if self.tables.has_changed(step.target)
            else attrs.evolve(step, target=self.tables.as_known(step.target))
            for step in relations.steps
        )
        return Statement(
            sql=piece.sql[:MAX_KEPT_TEXT],
            reads=relations.reads(),
            steps=steps,
            gaps=tuple(relations.uses.gaps),
            result=None if piece.into else result,
            branch=piece.branch,
        )

    def locate(self, name: str) -> Relation | None:
        """The table that a name means, written as it would be in SQL."""
        with suppress(NotUnderstood):
            return self.tables.find(self.dialect.cursor(name).name())
        return None

    def apply(self, statement: Statement) -> None:
        """Take note that a statement ran, so that later ones see what it made."""
        if statement.search_path is not None:
            self.tables.path = statement.search_path
        if statement.function:  # Of several with one name, any may be the one that is called.
            name, reads = statement.function
            self.tables.functions[name] = reads or self.tables.functions.get(name, False)
        self.tables.keep_spellings()
        for step in statement.steps:
            if step.previous:
                self.tables.drop(step.previous)
                self.tables.define(step.target, step.previous.schema, step.layout)
            elif step.action is Action.DROP and not statement.branch:
                self.tables.drop(step.target)
            elif step.action in (Action.DEFINE, Action.ALTER):
                self.tables.define(step.target, step.schema, step.layout)
            elif step.action.replaces:
                is_view = step.action is Action.VIEW and step.target.table
                self.tables.define(
                    step.target, step.shape.schema(), step.layout, statement if is_view else None
                )

    def _relations(self, piece: Piece) -> Relations:
        relations = Relations(self.dialect, self.tables, piece.variables, watched=self.watched)
        relations.is_discarded = piece.into == (DISCARDED,)
        return relations

    def _function(self, name: str, body: Cursor) -> Statement:
        reads = effects.reads_tables(body, self.tables.functions)
        return Statement(function=(name.rpartition(".")[2].lower(), reads))

    def _macro(self, cursor: Cursor) -> Statement:
        declarations.head(cursor)
        cursor.take("if", "not", "exists")
        with suppress(NotUnderstood):
            return self._function(cursor.name()[-1], cursor.over(cursor.rest()))
        return Statement()

    def _change_of_place(self, sql: str) -> Statement:
        is_local = places.is_local(self.dialect.cursor(sql))
        try:
            path = places.search_path(self.dialect.cursor(sql), self.tables)
        except NotUnderstood as error:
            gap = Gap(error.kind, f"the default schema is not known: {error}")
            return Statement(search_path=(LOST,), is_local=is_local, gaps=(gap,))
        return Statement(search_path=path, is_local=is_local)

    def _follow(self, piece: Piece, relations: Relations) -> Shape | None:
        sql = piece.sql
        if len(sql) > MAX_READ_ROWS or (self.watched and not piece.variables.declared):
            sql = text.without_rows(sql, self.dialect.name)
        if len(sql) > MAX_STATEMENT:
            raise NotUnderstood(f"it is longer than {MAX_STATEMENT:,} characters", GapKind.LIMIT)
        cursor = self.dialect.cursor(sql)
        if prefix := _PREFIX.match(sql, cursor.start):
            cursor.seek(prefix.end())
        if cursor.word not in _HANDLERS:
            raise NotUnderstood("the parser does not know this kind of statement")
        return _HANDLERS[cursor.word](Queries(relations, commands.write), cursor)


def _is_about_no_data(cursor: Cursor) -> bool:
    """Whether it only shows a plan, or defines something that holds no rows, such as an index or a role."""
    if cursor.take("explain"):
        return dynamic.explained(cursor) is None
    if cursor.word not in ("create", "alter", "drop"):
        return False
    head = declarations.head(cursor)
    if head.kind in ("schema", "database") and cursor.has({"cascade", "clone", "swap", "rename"}):
        return False
    return head.kind in declarations.NOT_DATA | declarations.ROUTINES


def _definition(queries: Queries, cursor: Cursor) -> Shape | None:
    if cursor.word == "replace" and cursor.peek() not in ("table", "view"):
        return commands.follow(queries, cursor)
    verb, head = cursor.word, declarations.head(cursor)
    if head.kind not in ("table", "view"):
        raise NotUnderstood("it is about no table or view", GapKind.UNSUPPORTED)
    if verb == "drop":
        definitions.drop(queries, cursor)
    else:
        (alterations.alter if verb == "alter" else definitions.create)(queries, cursor, head)
    return None


def _call(queries: Queries, cursor: Cursor) -> None:
    verb = cursor.advance()
    if cursor.peek() == "=":
        cursor.skip(cursor.word, "=")
    is_named = (
        cursor.kind in ("word", "quoted") and not cursor.word.startswith("@") and cursor.word != "immediate"
    )
    name = ".".join(cursor.name()) if is_named else ""
    if name.rpartition(".")[2] == "sp_rename":
        alterations.sp_rename(queries, cursor)
    elif verb == "call" and name.rpartition(".")[2].lower() in queries.relations.tables.followed:
        return
    elif verb == "call" or (
        name and cursor.traits.family in ("oracle", "teradata", "tsql") and not name.endswith("sp_executesql")
    ):
        queries.relations.gap(GapKind.UNOBSERVED, f"what the procedure {name} does is not known")
    else:
        queries.relations.gap(GapKind.DYNAMIC_SQL, "it runs SQL that is built or prepared elsewhere")


def _table_query(queries: Queries, cursor: Cursor) -> Shape:
    return definitions.shape_of(queries, cursor.rest())


_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*_QUERIES, *_CHANGES), commands.follow),
    **dict.fromkeys(("create", "alter", "drop", "replace"), _definition),
    **dict.fromkeys(("call", "exec", "execute"), _call),
    **dict.fromkeys(("rename", "exchange"), alterations.rename),
    **dict.fromkeys(("load", "bulk"), transfers.load),
    "cache": definitions.cache,
    "copy": transfers.copy,
    "discard": definitions.discard,
    "export": transfers.export,
    "refresh": definitions.refresh,
    "table": _table_query,
    "truncate": definitions.truncate,
    "unload": transfers.unload,
}


def _as_reason(error: Exception) -> NotUnderstood:
    if isinstance(error, NotUnderstood):
        return error
    if isinstance(error, RecursionError):
        return NotUnderstood("it is nested too deeply", GapKind.LIMIT)
    return NotUnderstood(
        f"a part of it has a form that is not traced ({type(error).__name__})", GapKind.UNSUPPORTED
    )


def _salvaged(sql: str, opening: str, error: NotUnderstood, relations: Relations) -> Shape | None:
    keyword = opening.partition(" ")[0]
    named = (
        f"a statement that starts with {keyword.upper()}"
        if re.fullmatch("[a-z]{1,16}", keyword)
        else "a statement"
    )
    shape = relations.gap(error.kind, f"{named} was not understood: {error}")
    salvage(sql, shape.why_unordered(), relations)
    return shape if keyword in _QUERIES and not relations.steps else None
