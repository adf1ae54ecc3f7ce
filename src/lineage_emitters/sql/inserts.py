"""INSERT, into one table or into several."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.model import GapKind
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import assignments, slices, transfers
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.scopes import Scope, Source
from lineage_emitters.sql.shapes import Column, Rest, Shape
from lineage_emitters.sql.statements import Action, Step

_REACH_OTHER_ROWS = ("overwrite", "conflict", "alternative", "where")


def insert(queries: Queries, node: exp.Expr, scope: Scope, rows: Shape | None = None) -> Shape | None:
    """`rows` are those of a statement that has no query of its own."""
    relations = queries.relations
    table, listed = assignments.table_and_columns(node.this, relations)
    if not isinstance(table, exp.Table) or node.args.get("is_function"):
        raise NotUnderstood("its target is not a table", GapKind.UNSUPPORTED)
    target, own = assignments.target_source(table, relations)
    shape = rows or _rows(queries, node, scope)
    clause = table.args.get("partition") or node.args.get("partition")
    partition = clause.expressions if clause and queries.dialect.family != "mysql" else []
    if shape is None:  # DEFAULT VALUES
        step = Step(Action.ADD, target)
    elif node.args.get("by_name"):
        step = Step(Action.ADD, target, assignments.by_name(shape))
    else:
        step = _by_position(queries, shape, listed, target, partition)
    scope.add(own)
    if shape and not (step.assumed or clause or any(map(node.args.get, _REACH_OTHER_ROWS))):
        given, filled = ([column.name for column in each.columns] for each in (shape, step.shape))
        step = attrs.evolve(step, slices=slices.of_query(node.expression, given, filled))
    step = _sliced(step, node, partition, queries, scope)
    if node.args.get("overwrite") and not clause:
        step = attrs.evolve(step, action=Action.REFILL)
    relations.steps += _with_upsert(step, node, queries, scope)
    return assignments.returned(node.args.get("returning"), target, queries, scope)


def _rows(queries: Queries, node: exp.Expr, scope: Scope) -> Shape | None:
    query = node.expression or node.args.get("source")
    if not query:
        return None
    if isinstance(query, exp.Values) and not query.find(exp.Query):
        cells = query.expressions[0].expressions
        marker = query.find(exp.Placeholder) if len(cells) == 1 else None  # As `text.without_rows` leaves.
        is_cut = marker is not None and isinstance(marker.parent, exp.Tuple) and marker.name in ("", "?")
        # A program that builds its SQL may have read the values anywhere.
        if is_cut or (queries.relations.watched and not queries.relations.variables.declared):
            return assignments.from_program()
    return queries.shape(query, scope)


def _by_position(
    queries: Queries, shape: Shape, listed: Sequence[str], target: Relation, partition: Sequence[exp.Expr]
) -> Step:
    name = queries.dialect.column
    fixed = [name(each.this).lower() for each in partition if isinstance(each, exp.EQ)]
    dynamic = [name(each) for each in partition if isinstance(each, exp.Column)]
    # Hive takes dynamic partition columns last, wherever a schema has them.
    if dynamic and not listed and queries.dialect.family == "hive":
        schema, named = queries.relations.tables.described(target).schema, {*fixed, *map(str.lower, dynamic)}
        listed = [field.name for field in schema or () if field.name.lower() not in named]
    if listed:
        known = {each.lower() for each in listed}
        listed = [*listed, *(each for each in dynamic if each.lower() not in known)]
    step = assignments.loading(shape, listed, target, queries.relations, fixed)
    if step.assumed and dynamic and not shape.rest and len(dynamic) <= len(shape.columns):
        last = [
            Column(each, column.flow)
            for each, column in zip(dynamic, shape.columns[-len(dynamic) :], strict=True)
        ]
        return attrs.evolve(step, shape=Shape([*shape.columns[: -len(dynamic)], *last], keys=shape.keys))
    return step


def _sliced(
    step: Step, node: exp.Expr, partition: Sequence[exp.Expr], queries: Queries, scope: Scope
) -> Step:
    """With its PARTITION clause, or with the REPLACE WHERE of Delta tables."""
    tracer = queries.tracer(scope)
    fixed = [
        Column(queries.dialect.column(each.this), tracer.trace(each.expression))
        for each in partition
        if isinstance(each, exp.EQ)
    ]
    kept_to = slices.of_assignments(partition, tracer) or slices.of_conditions(
        [node.args.get("where")], step.target.dataset, tracer
    )
    shape = Shape([*step.shape.columns, *fixed], step.shape.rest, step.shape.keys)
    return attrs.evolve(step, shape=shape, slices=kept_to or step.slices)


def _with_upsert(step: Step, node: exp.Expr, queries: Queries, scope: Scope) -> list[Step]:
    conflict = node.args.get("conflict")
    if not conflict or not conflict.expressions:
        return [step]
    unnamed = Shape.opaque(f"the columns of {step.target.dataset.name} are not known")
    defaults = step.shape.rest or [Rest("it is left to its default", value=flow.NOTHING)]
    proposed = unnamed if step.assumed else Shape(step.shape.columns, defaults, step.shape.keys)
    alias = node.expression.alias if isinstance(node.expression, exp.Values) else ""
    for name in filter(None, ("excluded", alias)):
        scope.add(incoming := Source([name], proposed))
        incoming.only_qualified = True
    # ON DUPLICATE KEY UPDATE also sees the tables of the SELECT.
    if conflict.args.get("duplicate") and isinstance(select := node.expression, exp.Select):
        (scope := queries.scope_of(select, scope)).add(queries.relations.source(step.target, ()))
        queries.sources(scope).add_from(select)
    updated = [each.column for each in assignments.assigned(conflict.expressions, queries, scope)]
    if queries.dialect.name == "mysql":
        updated = list(assignments.in_turn(updated, step.target.dataset))
    queries.tracer(scope).key(conflict.args.get("where"), Kind.FILTER)
    if step.assumed:
        return [step, Step(Action.ADD, step.target, Shape(updated, keys=frozenset(scope.keys)))]
    shape = Shape([*step.shape.columns, *updated], step.shape.rest, step.shape.keys | scope.keys)
    return [attrs.evolve(step, shape=shape)]


def insert_all(queries: Queries, node: exp.Expr, *, overwrite: bool) -> None:
    """Oracle's and Snowflake's INSERT ALL and INSERT FIRST."""
    rows = queries.shape(node.args["source"])
    tested = current = flow.NOTHING
    for branch in node.expressions:
        scope = queries.root()
        scope.add(Source((), rows))
        if branch.expression:
            condition = queries.tracer(scope).trace(branch.expression, Kind.FILTER) | scope.keys
            tested |= condition
            current = tested if node.text("kind").upper() == "FIRST" else condition
        elif branch.args.get("else_"):
            current = tested
        into = branch.this
        into.set("overwrite", overwrite)
        shape = queries.shape(into.expression, scope) if into.expression else rows
        insert(queries, into, scope.beside(), shape.with_keys(rows.keys | current))


def insert_from(queries: Queries, head: str, inserts: Sequence[str]) -> None:
    """Hive's `FROM t INSERT ... SELECT ... INSERT ... SELECT ...`. `head` selects from that t."""
    source = queries.dialect.parse(head)

    def selected(select: exp.Expr | None) -> Shape:
        if not isinstance(select, exp.Select):
            raise NotUnderstood("a part of it is no INSERT ... SELECT")
        scope = queries.scope_of(source)
        queries.sources(scope).add_from(source)
        return queries.select(select, scope)

    for sql in inserts:
        cursor = queries.dialect.cursor(sql)
        if not transfers.to_directory(queries, cursor, lambda query: selected(queries.dialect.parse(query))):
            node = queries.dialect.parse(sql)
            insert(queries, node, queries.root(), selected(node.expression))
