"""Statements that rename, swap and reshape tables and their columns."""

from __future__ import annotations

from typing import Any

import attrs

from lineage_emitters import flow
from lineage_emitters.model import DatasetId, Field, GapKind
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import assignments, commands, declarations, definitions, slices
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Step

_RENAME_INTO_CURRENT_SCHEMA = ("clickhouse", "hive", "mysql", "snowflake")
_NO_COLUMN = (
    "constraint",
    "index",
    "key",
    "primary",
    "foreign",
    "check",
    "default",
    "row",
    "search",
    "clustering",
)
# What may follow the name in `ALTER COLUMN name` and is no type.
_NO_TYPE = ("add", "drop", "modify", "remove", "rename", "reset", "restart", "set", "sync", "unset", "with")
_AFTER_ONE_NAME = ("type", "comment", "set", "drop", "first", "after")  # In Spark's CHANGE.
_RETYPING = ("alter", "modify")
_MOVES = ("swap", "append", "exchange", "switch", "attach", "move", "replace")
_TAKE_ROWS_AWAY = ("append", "exchange", "switch", "move")
_CONTINUED = ("add", "drop")  # As in `ADD a INT, b INT`.
_VERBS = (
    *_CONTINUED,
    "rename",
    "alter",
    "modify",
    "change",
    "set",
    "reset",
    "owner",
    "algorithm",
    "lock",
    "engine",
)


class Renames:
    """Within one statement, each rename sees those before it."""

    def __init__(self, relations: Relations) -> None:
        self._relations = relations
        self._now: dict[DatasetId, Relation] = {}

    def rename(self, old: Relation, parts: list[str]) -> None:
        tables = self._relations.tables
        stays = len(parts) == 1 and self._relations.dialect.family not in _RENAME_INTO_CURRENT_SCHEMA
        new = tables.sibling(old, parts[-1]) if stays or not old.table else tables.place(parts)
        if new is None:
            raise NotUnderstood("its new name cannot be placed", GapKind.UNKNOWN_DATASET)
        self.move(old, new)

    def move(self, old: Relation, new: Relation) -> None:
        old = self._now.get(old.dataset) or self._relations.tables.described(old)
        shape = Shape.of(old.dataset, old.schema)
        self._relations.steps.append(
            Step(Action.RENAME, attrs.evolve(new, exists=False), shape, previous=old, layout=old.layout)
        )
        self._now[new.dataset] = attrs.evolve(
            new, schema=old.schema, exists=True, asked=True, layout=old.layout
        )

    def swap(self, one: Relation, other: Relation) -> None:
        spare = self._relations.tables.scratch("<swap>")
        for old, new in ((one, spare), (other, one), (spare, other)):
            self.move(old, new)


def rename(queries: Queries, cursor: Cursor) -> None:
    """`RENAME TABLE a TO b, c TO d`, and ClickHouse's `EXCHANGE TABLES a AND b`."""
    relations, renames = queries.relations, Renames(queries.relations)
    swaps = cursor.advance() == "exchange"
    cursor.skip("table", "tables", "view")
    for item in cursor.items(cursor.rest()):
        old = relations.target(item.name())
        if not item.skip("to", "and", "as"):
            raise NotUnderstood("this kind of RENAME is not traced", GapKind.UNSUPPORTED)
        if swaps:
            renames.swap(old, relations.target(item.name()))
        else:
            renames.rename(old, item.name())


def sp_rename(queries: Queries, cursor: Cursor) -> None:
    """The arguments of T-SQL's `sp_rename`."""
    given = {}
    for position, item in zip(
        ("@objname", "@newname", "@objtype"), cursor.items(cursor.rest()), strict=False
    ):
        key = item.advance() if item.peek() == "=" else position
        item.take("=")
        given[key] = item.string() or ("" if item.word.startswith("@") else item.rest().strip())
    old, new, kind = given.get("@objname"), given.get("@newname"), given.get("@objtype", "object").lower()
    if not old or not new:
        raise NotUnderstood("the names in it are computed", GapKind.DYNAMIC_SQL)
    parts, relations = cursor.over(old).name(), queries.relations
    if kind == "column" and len(parts) > 1:
        table = _Table(queries, relations.target(parts[:-1]))
        table.rename_column(cursor.over(old).column(), new)
        table.finish()
    elif kind == "object":
        Renames(relations).rename(relations.target(parts), [relations.dialect.traits.tables.fold(new, True)])


def alter(queries: Queries, cursor: Cursor, head: declarations.Head) -> None:
    relations, start = queries.relations, cursor.start
    cursor.take("if", "exists")
    cursor.take("only")
    name_start, parts = cursor.start, cursor.name()
    name = cursor.sql[name_start : cursor.start]
    if cursor.take("on", "cluster"):
        cursor.advance()
    if cursor.word in ("update", "delete") and relations.dialect.family == "clickhouse":
        verb = f"UPDATE {name} SET" if cursor.advance() == "update" else f"DELETE FROM {name}"
        commands.follow(queries, cursor.over(f"{verb} {cursor.rest()}"))
        return
    actions = cursor.rest()
    if head.kind == "view" and _has_query(cursor.over(actions)):
        definitions.create(queries, cursor.over(cursor.sql[start:]), head)
        return
    target = relations.target_if_any(parts)
    if target is not None and target.exists is not False:
        table = _Table(queries, target)
        for item in cursor.items(actions):
            table.follow(item)
        table.finish()
        if head.is_plain_view:
            relations.steps[:] = [attrs.evolve(step, is_view=True) for step in relations.steps]


def _has_query(cursor: Cursor) -> bool:
    cursor.until("as", "select", "rename")
    return cursor.word in ("as", "select")


class _Table:
    """The actions of one ALTER TABLE."""

    def __init__(self, queries: Queries, target: Relation) -> None:
        self._queries = queries
        self._relations = queries.relations
        self._target = self._relations.tables.described(target)
        self._fields = None if self._target.schema is None else list(self._target.schema)
        self._layout = self._target.layout
        self._renamed: list[tuple[str, str | None]] = []
        self._rewritten: list[Column] = []
        self._new_name: list[str] | None = None
        self._is_altered = False
        self._verb = ""

    def follow(self, item: Cursor) -> None:
        goes_on = self._verb in _CONTINUED or (self._verb in _RETYPING and item.traits.family == "snowflake")
        if item.word in _VERBS or not goes_on:
            self._verb = item.advance()
        verb = self._verb
        if verb in _MOVES and item.word != "columns" and self._moved(verb, item):
            return
        if verb == "rename":
            self._rename(item)
        elif verb == "set" and item.take("schema") and self._target.table:
            self._new_name = [
                *filter(None, [self._target.table.database]),
                *item.name(),
                self._target.table.name,
            ]
        elif verb in ("drop", "truncate") and (
            item.take("if", "exists", "partition") or item.take("partition")
        ):
            self._step(Action.DELETE, self._target, slices=slices.of_partition(item.group(), item))
        else:
            self._is_altered = True
            self._columns(verb, item)
        item.finish()

    def finish(self) -> None:
        schema = None if self._fields is None else tuple(self._fields)
        if self._is_altered or not (self._new_name or self._relations.steps):
            self._step(
                Action.ALTER,
                self._target,
                Shape(self._rewritten),
                schema=schema,
                layout=self._layout,
                renamed=tuple(self._renamed),
            )
        if self._new_name:
            Renames(self._relations).rename(
                attrs.evolve(self._target, schema=schema, layout=self._layout), self._new_name
            )

    def rename_column(self, old: str, new: str) -> None:
        self._is_altered = True
        self._renamed.append((old, new))
        self._layout = self._layout.renamed(old, new)
        if self._fields:
            self._fields = [
                Field(new, each.type) if each.name.lower() == old.lower() else each for each in self._fields
            ]

    def _step(self, action: Action, target: Relation, shape: Shape | None = None, **more: Any) -> None:
        self._relations.steps.append(Step(action, target, shape or Shape(), **more))

    def _rename(self, item: Cursor) -> None:
        if item.take("to") or item.take("as") or not item.has({"to"}):
            self._new_name = item.name()
        elif item.word not in (*_NO_COLUMN, "partition") or item.peek() == "to":
            item.take("column")
            item.take("if", "exists")
            if self._in_struct(item):
                return
            old = item.column()
            item.take("to")
            self.rename_column(old, item.column())

    def _columns(self, verb: str, item: Cursor) -> None:
        explicit = item.skip("column", "columns")
        if item.word == "if":
            item.skip("if", "not", "exists")
        if not explicit and (item.word in (*_NO_COLUMN, "partition") or declarations.is_constraint(item)):
            self._verb = ""
            return
        is_list = item.word == "(" and verb in (*_CONTINUED, *_RETYPING, "replace")
        listed = item.items(item.group()) if is_list else [item]
        if verb == "replace" and explicit:
            self._fields = [*map(declarations.field, listed), *self._partitions()]
        actions = {"add": self._add, "drop": self._drop, "change": self._change}
        if action := self._alter if verb in _RETYPING else actions.get(verb):
            for each in listed:
                if not self._in_struct(each):
                    action(each)

    def _in_struct(self, item: Cursor) -> bool:
        """Follow a change to a struct's field, after which its column's type is not known."""
        if item.kind not in ("word", "quoted") or item.peek() != ".":
            return False
        self._is_altered = True
        self._set_type(item.name()[0], None)
        item.rest()
        return True

    def _set_type(self, name: str, declared: str | None) -> None:
        self._fields = self._fields and [
            Field(each.name, declared) if each.name.lower() == name.lower() else each for each in self._fields
        ]

    def _alter(self, item: Cursor) -> None:
        item.take("column")
        if item.kind in ("word", "quoted"):
            self._retype(item.column(), item)

    def _partitions(self) -> list[Field]:
        return [each for each in self._fields or () if each.name.lower() in self._layout.last]

    def _add(self, item: Cursor) -> None:
        is_unfilled, field = declarations.is_unfilled(item), declarations.field(item)
        if is_unfilled:
            self._layout = self._layout._replace(unfilled=(*self._layout.unfilled, field.name.lower()))
        if self._fields is not None and all(each.name.lower() != field.name.lower() for each in self._fields):
            self._fields.insert(len(self._fields) - len(self._partitions()), field)
            self._place(field.name, item)

    def _drop(self, item: Cursor) -> None:
        name = item.column()
        self._renamed.append((name, None))
        self._layout = self._layout.renamed(name, None)
        if self._fields:
            self._fields = [each for each in self._fields if each.name.lower() != name.lower()]

    def _place(self, name: str, item: Cursor) -> None:
        """Follow FIRST and AFTER."""
        item.until("first", "after")
        if not item.word or not self._fields:
            return
        after = item.column().lower() if item.advance() == "after" else None
        moved = [each for each in self._fields if each.name.lower() == name.lower()]
        others = [each for each in self._fields if each not in moved]
        position = next((at + 1 for at, each in enumerate(others) if each.name.lower() == after), 0)
        self._fields = [*others[:position], *moved, *others[position:]]

    def _change(self, item: Cursor) -> None:
        """MySQL's and Hive's names the column twice. In Spark it may also stand for ALTER."""
        old = item.column()
        is_alter = item.traits.family != "mysql" and item.word in _AFTER_ONE_NAME and old.lower() != item.word
        new = old if is_alter else item.column()
        if new != old:
            self.rename_column(old, new)
        self._retype(new, item)

    def _retype(self, name: str, item: Cursor) -> None:
        is_bare = item.word not in _NO_TYPE  # As in T-SQL's and MySQL's, which have no word TYPE.
        retypes = "type" in item.skip("set", "data", "type")
        if (retypes or is_bare) and (declared := declarations.type_of(item)):
            self._set_type(name, declared)
        item.until("using", "first", "after")
        if retypes and item.take("using"):
            scope = self._queries.root()
            scope.add(self._relations.source(self._target, ()))
            value = self._queries.tracer(scope).trace(
                self._queries.dialect.parse(f"SELECT {item.rest()}").expressions[0]
            )
            self._rewritten.append(Column(name, flow.through(value, Kind.TRANSFORMATION)))
        self._place(name, item)

    def _moved(self, verb: str, item: Cursor) -> bool:
        """Follow an action that moves rows between two tables. False if it is none."""
        relations, target = self._relations, self._target
        in_part = item.take("partition")
        kept_to = slices.of_partition(item.group(), item)
        if verb != "attach" or relations.dialect.family != "postgres":
            item.until("with", "from", "to")
            if not item.skip("with", "from", "to", "table") or item.word in ("disk", "volume"):
                return False
        other = relations.target(item.name())
        if verb == "swap":
            Renames(relations).swap(target, other)
            return True
        pairs = [(target, other)] if verb in ("switch", "move") else [(other, target)]
        if verb == "exchange" and relations.dialect.family in ("mysql", "oracle"):
            pairs.append((target, other))
        for source, destination in pairs:
            self._step(
                Action.ADD,
                destination,
                assignments.by_name(relations.read(source).shape),
                slices=kept_to,
                uncounted=True,
            )
        if verb in _TAKE_ROWS_AWAY and len(pairs) == 1:
            is_whole = verb in ("append", "switch") and not in_part
            self._step(Action.TRUNCATE if is_whole else Action.DELETE, pairs[0][0], slices=kept_to)
        return True
