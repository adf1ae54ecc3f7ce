"""How written values find their columns: by position, by SET, and on through RETURNING."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import attrs
from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import DatasetId
from lineage_emitters.sql import functions
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.projections import project
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.scopes import Scope, Source
from lineage_emitters.sql.shapes import FROM_PROGRAM, Column, Rest, Shape
from lineage_emitters.sql.statements import Action, Step

_MAY_LEAVE_OUT_COLUMNS = ("postgres", "redshift")
_UNORDERED = "an UPDATE of several tables sets its columns in no fixed order"


@attrs.frozen
class Assignment:
    table: Source | None  # The one that SET names before the column.
    column: Column
    is_partial: bool  # It sets one field or element, and keeps the others.


def loading(
    shape: Shape, listed: Sequence[str], target: Relation, relations: Relations, skipped: Sequence[str] = ()
) -> Step:
    """The step that adds a query's rows, its columns going by position to the listed ones or else to all."""
    if not listed:
        target = relations.tables.described(target)
        skipped = (*skipped, *target.layout.unfilled)
        fields = [field for field in target.schema or () if field.name.lower() not in skipped]
        if relations.dialect.family == "tsql":  # It fills an IDENTITY column by itself.
            given = [field for field in fields if "identity" not in (field.type or "").lower()]
            fields = given if len(given) == len(shape.columns) else fields
        listed = [field.name for field in fields]
        if listed and relations.dialect.family in _MAY_LEAVE_OUT_COLUMNS and not shape.rest:
            listed = listed[: len(shape.columns)]
    if not listed:
        return Step(Action.ADD, target, shape, assumed=True)
    if shape.rest and (len(shape.columns) != len(listed) or not all(rest.unlikely for rest in shape.rest)):
        reason = shape.why_unordered()
    elif len(shape.columns) != len(listed):
        reason = "the query and its target seem to differ in width"
    else:
        return Step(Action.ADD, target, shape.renamed(listed))
    return Step(
        Action.ADD, target, Shape((Column(name, flow.unknown(reason)) for name in listed), keys=shape.keys)
    )


def by_name(shape: Shape) -> Shape:
    """For a target that may have columns which the query lacks."""
    return Shape(shape.columns, (Rest(rest.reason) for rest in shape.rest), shape.keys)


def from_program() -> Shape:
    return Shape.opaque(FROM_PROGRAM)


def assigned(assignments: Iterable[exp.Expr], queries: Queries, scope: Scope) -> Iterator[Assignment]:
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        targets = left.expressions if isinstance(left, exp.Tuple) else [left.unnest()]
        for target, value in zip(targets, _values(right, len(targets), queries, scope), strict=False):
            if isinstance(target, exp.Parameter):  # T-SQL can set a variable on the way.
                continue
            column = target if isinstance(target, exp.Column) else target.find(exp.Column)
            parts = list(map(queries.dialect.column, column.parts if column else [target]))
            table, name, fields = _split(parts, scope)
            value = flow.placed(value, tuple(each.lower() for each in fields))
            yield Assignment(table, Column(name, value), is_partial=bool(fields) or column is not target)


def in_turn(columns: Iterable[Column], target: DatasetId, *, is_certain: bool = True) -> Iterator[Column]:
    """In MySQL an assignment sees those before it. With several tables, it may or may not."""
    earlier: dict[str, Flow] = {}
    for name, value in columns:
        seen = [each for each in value if each.dataset == target and each.column.lower() in earlier]
        values = (
            flow.behind(each, earlier[each.column.lower()] if is_certain else flow.unknown(_UNORDERED))
            for each in seen
        )
        earlier[(name or "").lower()] = value = value.difference(seen).union(*values)
        yield Column(name, value)


def _values(right: exp.Expr, count: int, queries: Queries, scope: Scope) -> list[Flow]:
    tracer = queries.tracer(scope)
    if count == 1:
        return [tracer.trace(right)]
    if isinstance(right, exp.Tuple) or functions.name_of(right) == "row":
        row = project(right.expressions, tracer)
    elif isinstance(right, exp.Query):
        row = queries.shape(right, scope)
        scope.keys |= row.keys
    else:
        row = Shape.opaque("several columns are set from one value")
    return [column.flow for column in row.renamed(["_"] * count).columns]


def _split(parts: list[str], scope: Scope) -> tuple[Source | None, str, list[str]]:
    """The table, the column and the fields in the left side of an assignment."""
    if scope.traits.family != "postgres" or scope.source(parts[:1]):
        for length in range(len(parts) - 1, 0, -1):
            if table := scope.source(parts[:length]):
                return table, parts[length], parts[length + 1 :]
    has_fields = scope.traits.dotted_fields or scope.traits.family == "postgres"
    return (None, parts[0], parts[1:]) if has_fields else (None, parts[-1], [])


def returned(clause: exp.Expr | None, target: Relation, queries: Queries, scope: Scope) -> Shape | None:
    """The shape of RETURNING or OUTPUT. With INTO, its rows go to a table instead."""
    if clause is None:
        return None
    relations = queries.relations
    for name in ("inserted", "deleted", "new", "old"):
        if not scope.source([name]):
            scope.add(source := relations.source(target, [name]))
            source.only_qualified = True
    shape = project(clause.expressions, queries.tracer(scope)).with_keys(scope.keys)
    if not (into := clause.args.get("into")):
        return shape
    table, listed = table_and_columns(into, relations)
    relations.steps.append(loading(shape, listed, relations.target(relations.parts(table)), relations))
    return None


def table_and_columns(node: exp.Expr, relations: Relations) -> tuple[exp.Expr, list[str]]:
    if isinstance(node, exp.Schema):
        return node.this, list(map(relations.dialect.column, node.expressions))
    return node, relations.column_names(node.args.get("alias"))


def target_source(table: exp.Expr, relations: Relations) -> tuple[Relation, Source]:
    parts = relations.parts(table)
    target = relations.target(parts)
    return target, relations.source(
        target, [table.alias] if table.alias else [part for part in parts if part]
    )
