"""Statements that make and remove tables and views."""

from __future__ import annotations

import re

import attrs
from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.model import Field, GapKind
from lineage_emitters.sql import declarations, effects, files, sets, slices
from lineage_emitters.sql.catalog import Layout, Relation
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.declarations import Head
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.repairs import repaired
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Step, is_variable

_STARTS_QUERY = ("select", "sel", "with", "(", "values", "table", "from", "pivot", "unpivot", "summarize")
_KEPT_ELSEWHERE = {"external", "foreign", "virtual"}
_BEFORE_COLUMNS = ("grants", "journal", "fallback", "mergeblockratio", "log")
_KEEP_ORDER = re.compile("delta|iceberg|paimon")
_PARTITIONS_LAST = ("avro", "csv", "hive", "hudi", "json", "orc", "parquet", "text", "xml")
_NO_DATA = re.compile(r"\bwith\s+no\s+data\s*\Z", re.IGNORECASE)
_CTE = re.compile(r"with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\)\s*)?as\s*\(", re.IGNORECASE)


def shape_of(queries: Queries, sql: str) -> Shape:
    """The shape of a query that is a part of a larger statement."""
    cursor = queries.dialect.cursor(sql)
    if cursor.take("table"):
        sql = f"SELECT * FROM {cursor.rest()}"
    return queries.shape(queries.dialect.parse(repaired(sql, queries.dialect.name)))


def query(queries: Queries, tree: exp.Expr) -> Shape | None:
    """The shape of a query, unless SELECT INTO makes a table of it."""
    first = tree
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = next(sets.arms(first))[0]
    shape, relations = queries.shape(tree), queries.relations
    effects.note_calls(tree, relations)
    if not isinstance(first, exp.Select) or not (into := first.args.get("into")):
        return shape
    if not into.this:
        raise NotUnderstood("the variables that it sets are not declared", GapKind.UNSUPPORTED)
    parts = relations.parts(into.this)
    target = relations.new(parts, temporary=bool(into.args.get("temporary")))
    relations.steps.append(Step(Action.BUILD, attrs.evolve(target, exists=False), shape))
    return None


@attrs.define
class _Definition:
    """What follows the name in CREATE TABLE or CREATE VIEW."""

    fields: list[Field] = attrs.field(factory=list)
    generated: list[str] = attrs.field(factory=list)
    unfilled: list[str] = attrs.field(factory=list)
    partitions: list[str] = attrs.field(factory=list)
    format: str | None = None
    on_commit: str | None = None
    lists_all: bool = True
    query: str | None = None
    cloned: Shape | None = None
    location: str | None = None
    destination: list[str] | None = None  # The table that a materialized view of ClickHouse fills.


def create(queries: Queries, cursor: Cursor, head: Head) -> None:
    relations = queries.relations
    if_missing = cursor.take("if", "not", "exists")
    parts = cursor.name()
    target = relations.new(parts, temporary=head.is_temporary)
    if if_missing:
        # A list of schemas may be from after the script ran, so only a live catalog can rule it out.
        target = relations.tables.described(target) if relations.watched else target
        if target.exists and (relations.watched or relations.tables.has_changed(target)):
            return
    elif not head.modifiers & {"replace", "alter", "refresh", "overwrite"}:
        target = attrs.evolve(target, exists=False)
    definition = _read(cursor, relations)
    if definition.query and "recursive" in head.modifiers:
        names = ", ".join(f'"{field.name}"' for field in definition.fields)
        definition.query = (
            f'WITH RECURSIVE "{parts[-1]}" ({names}) AS ({definition.query}\n) SELECT * FROM "{parts[-1]}"'
        )
    step = _laid_out(_step(queries, target, definition, head), definition, queries.dialect, len(parts) > 2)
    if if_missing and target.exists is not False:
        if relations.watched or step.action is not Action.DEFINE:
            relations.gap(GapKind.UNKNOWN_OUTCOME, f"{target.dataset.name} may have existed already")
        new = attrs.evolve(step.target, exists=False)
        step = attrs.evolve(step, target=new, external=step.action is Action.DEFINE)
    relations.steps.append(attrs.evolve(step, is_view=True) if head.is_plain_view else step)


def _step(queries: Queries, target: Relation, definition: _Definition, head: Head) -> Step:
    action = Action.VIEW if head.kind == "view" else Action.BUILD
    if definition.query is not None:
        shape = _under_declared_names(
            shape_of(queries, definition.query), definition, head, queries.dialect.family
        )
        if definition.destination:
            return Step(Action.ADD, queries.relations.target(definition.destination), shape)
        if head.kind == "table" and _NO_DATA.search(definition.query[-100:]):
            return Step(Action.DEFINE, target, schema=shape.schema())
        return Step(action, target, shape)
    if definition.cloned is not None:
        return Step(action, target, definition.cloned, uncounted=True)
    if head.kind == "view":
        if definition.location is None:
            raise NotUnderstood("its query was not found")
        return Step(action, target, files.read([definition.location], definition.location, queries.relations))
    shape = Shape(
        Column(name, flow.unknown("generated columns are not traced")) for name in definition.generated
    )
    schema = tuple(definition.fields) if definition.lists_all and definition.fields else None
    external = bool(head.modifiers & _KEPT_ELSEWHERE or definition.location)
    return Step(Action.DEFINE, target, shape, schema=schema, external=external)


def _laid_out(step: Step, definition: _Definition, dialect: Dialect, names_catalog: bool) -> Step:
    """Hive's tables and Spark's own have their partition columns last. Delta and Iceberg keep the order."""
    layout = Layout(unfilled=tuple(definition.unfilled), on_commit=definition.on_commit)
    usual = "delta" if dialect.name == "databricks" else "" if names_catalog else "hive"
    kind, last = definition.format or usual, tuple(definition.partitions)
    if not last or _KEEP_ORDER.search(kind):
        return attrs.evolve(step, layout=layout)

    def place(each: Field | Column) -> int:
        name = (each.name or "").lower()
        return last.index(name) if name in last else -1

    schema = step.schema and tuple(sorted(step.schema, key=place))
    columns = tuple(sorted(step.shape.columns, key=place))
    is_known = kind in _PARTITIONS_LAST or (schema, columns) == (step.schema, step.shape.columns)
    shape = Shape(columns, step.shape.rest, step.shape.keys)
    return attrs.evolve(
        step, schema=schema, shape=shape, layout=layout._replace(last=last, is_ordered=is_known)
    )


def _under_declared_names(shape: Shape, definition: _Definition, head: Head, family: str) -> Shape:
    names = [field.name for field in definition.fields]
    if family == "clickhouse" and any(field.type for field in definition.fields):
        return shape
    if family == "mysql" and head.kind == "table":  # It matches by name, and puts the others first.
        only_declared = (
            Column(name, flow.NOTHING) for name in names if not shape.named(name) and not shape.rest
        )
        return Shape([*only_declared, *shape.columns], shape.rest, shape.keys)
    renamed = shape.renamed(names)
    return (
        Shape(renamed.columns, keys=shape.keys)
        if names and shape.rest and family not in ("duckdb", "postgres")
        else renamed
    )


def _read(cursor: Cursor, relations: Relations) -> _Definition:
    definition, after_name = _Definition(), True
    while cursor.word:
        if _at_query(cursor):
            definition.query = cursor.rest()
        elif cursor.word == "(":
            is_list = after_name or cursor.previous in _BEFORE_COLUMNS
            options = cursor.previous in ("options", "with")
            for item in cursor.items(cursor.group()):
                if is_list:
                    _declare(item, definition, relations)
                elif options and item.skip(
                    "path", "'path'", '"path"', "external_location", "location", "uris", "=", "["
                ):
                    definition.location = item.string()
            after_name = False
        else:
            after_name = _option(cursor, definition, relations)
    return definition


def _at_query(cursor: Cursor) -> bool:
    if cursor.word == "as" and cursor.previous != "stored" and cursor.peek() in _STARTS_QUERY:
        cursor.advance()
        return True
    in_parentheses = cursor.word == "(" and cursor.peek() in ("select", "with")
    return cursor.word == "select" or in_parentheses or bool(_CTE.match(cursor.sql, cursor.start))


def _option(cursor: Cursor, definition: _Definition, relations: Relations) -> bool:
    """Reads one option. True if the list of columns may follow it."""
    family, stored = cursor.traits.family, cursor.previous == "stored"
    word = cursor.advance()
    if word == "like" or (word == "as" and family in ("clickhouse", "teradata") and not stored):
        _like(cursor, definition, relations)
    elif word == "clone" or (word == "copy" and cursor.word not in ("grants", "tags")):
        definition.cloned = relations.read_name(cursor.name()).shape
    elif word == "partitioned" and cursor.take("by"):
        _partitions(cursor, definition)
    elif word == "using" or (stored and word == "by"):
        definition.format = cursor.word.strip("`")
    elif stored and word == "as":
        definition.format = definition.format or ("iceberg" if cursor.word == "iceberg" else "hive")
    elif word == "on" and cursor.take("commit") and cursor.word in ("drop", "delete"):
        definition.on_commit = cursor.advance()
    elif word == "location":
        cursor.take("=")
        definition.location = cursor.string() or "?"
    elif word == "to" and family == "clickhouse" and cursor.word not in ("disk", "volume"):
        definition.destination = cursor.name()
        return True
    elif word == "inherits" or (word == "partition" and cursor.word == "of"):
        parent = relations.tables.find(cursor.name()) if relations.watched and cursor.take("of") else None
        definition.fields += (parent and parent.schema) or ()
        definition.lists_all = bool(definition.fields and parent)
    elif word == "as" and cursor.word == "execute":
        raise NotUnderstood("its query is prepared elsewhere", GapKind.DYNAMIC_SQL)
    elif word in ("insert", "create", "merge", "{") and cursor.word != "=":
        raise NotUnderstood(f"the parser stops at {word.upper()}")
    return word == "cluster" and family == "clickhouse" and bool(cursor.advance())


def _partitions(cursor: Cursor, definition: _Definition) -> None:
    fields = [declarations.field(item) for item in cursor.items(cursor.group()) if item.peek() != "("]
    moves = cursor.traits.family in ("hive", "spark")
    definition.partitions += [each.name.lower() for each in fields if each.type or moves]
    definition.fields += [each for each in fields if each.type and definition.fields]


def _like(cursor: Cursor, definition: _Definition, relations: Relations) -> None:
    source = relations.read_name(cursor.name())
    shape = source.shape
    if source.relation:
        definition.partitions += source.relation.layout.last
        definition.unfilled += source.relation.layout.unfilled
    if cursor.take("with", "data"):
        definition.cloned = shape
    definition.fields += shape.schema() or ()
    definition.lists_all &= not shape.rest


def _declare(item: Cursor, definition: _Definition, relations: Relations) -> None:
    if item.take("like"):
        _like(item, definition, relations)
    elif item.word and not declarations.is_constraint(item):
        is_unfilled = declarations.is_unfilled(item)
        definition.fields.append(field := declarations.field(item))
        definition.unfilled += [field.name.lower()] * is_unfilled
        definition.generated += [field.name] * declarations.is_generated(item)


def cache(queries: Queries, cursor: Cursor) -> None:
    """Spark's `CACHE TABLE name AS query` makes a temporary view."""
    cursor.skip("cache", "lazy", "table")
    name = cursor.name() if cursor.word != "select" else []
    if name and (sql := _read(cursor, queries.relations).query):
        target = queries.relations.new(name, temporary=True)
        queries.relations.steps.append(Step(Action.BUILD, target, shape_of(queries, sql)))


def refresh(queries: Queries, cursor: Cursor) -> None:
    """REFRESH MATERIALIZED VIEW runs a query that the statement does not show."""
    cursor.skip("refresh", "materialized", "view", "concurrently")
    target = queries.relations.target(cursor.name())
    if not queries.relations.tables.has_changed(target):
        shape = queries.relations.gap(
            GapKind.UNOBSERVED, f"the query behind {target.dataset.name} is not known"
        )
        queries.relations.steps.append(Step(Action.REFILL, target, shape))


def drop(queries: Queries, cursor: Cursor) -> None:
    found = _existing(cursor, queries.relations)
    cursor.finish()
    queries.relations.steps += [Step(Action.DROP, each) for each in found if each.exists is not False]


def discard(queries: Queries, cursor: Cursor) -> None:
    """Postgres's DISCARD TEMP and DISCARD ALL."""
    found = queries.relations.tables.temporary()
    queries.relations.steps += [Step(Action.DROP, each) for each in found if not is_variable(each.dataset)]


def truncate(queries: Queries, cursor: Cursor) -> None:
    cursor.take("truncate")
    if cursor.peek() not in ("", ","):
        cursor.take("table")
    found = _existing(cursor, queries.relations)
    in_part = cursor.take("partition") or cursor.word == "with"
    kept_to = slices.of_partition(cursor.group(), cursor)
    cursor.finish()
    queries.relations.steps += [
        Step(Action.DELETE if in_part else Action.TRUNCATE, each, slices=kept_to) for each in found
    ]


def _existing(cursor: Cursor, relations: Relations) -> list[Relation]:
    cursor.take("if", "exists")
    found = []
    while True:
        cursor.take("only")
        found.append(relations.target_if_any(cursor.name()))
        cursor.take("*")
        if not cursor.take(","):
            return [each for each in found if each]
