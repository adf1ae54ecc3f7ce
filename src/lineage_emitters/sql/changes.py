"""UPDATE and DELETE."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from lineage_emitters.model import GapKind
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import assignments, slices
from lineage_emitters.sql.assignments import Assignment
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.queries import Queries
from lineage_emitters.sql.scopes import Scope, Source
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Step


def update(queries: Queries, node: exp.Expr, scope: Scope) -> Shape | None:
    clause = node.args.get("from_")
    own = open_target(queries, node.this, [clause.this] if clause else [], scope)
    changes = list(assignments.assigned(node.expressions, queries, scope))
    _choose_rows(queries, node, scope)
    by_target: dict[Relation, list[Column]] = {}
    for change in changes:
        source = _owner(change, own, node, scope)
        target, name = _behind(source, change.column.name, queries)
        by_target.setdefault(target, []).append(Column(name, change.column.flow))
    everywhere = _takes_every_row(node, scope, own) and not any(change.is_partial for change in changes)
    for target, columns in by_target.items():
        kept_to = slices.of_conditions([node.args.get("where")], target.dataset, queries.tracer(scope))
        if queries.dialect.name == "mysql":  # Not its family: only its own order of assignments is known.
            columns = list(assignments.in_turn(columns, target.dataset, is_certain=len(scope.sources) == 1))
        shape = Shape(columns, keys=frozenset(scope.keys))
        queries.relations.steps.append(
            Step(Action.ADD, target, shape, in_place=True, overwrites=everywhere, slices=kept_to)
        )
    return (
        assignments.returned(node.args.get("returning"), next(iter(by_target)), queries, scope)
        if by_target
        else None
    )


def delete(queries: Queries, node: exp.Expr, scope: Scope) -> Shape | None:
    listed, others = node.args.get("tables") or [], node.args.get("using") or []
    if listed and node.this:  # DELETE a, b FROM a JOIN b
        first, others = listed[0], [node.this, *others]
    else:
        first = node.this or listed[0]
    own = open_target(queries, first, others, scope, may_repeat=bool(listed))
    _choose_rows(queries, node, scope)
    named = [scope.source([part.name for part in each.parts]) for each in listed[1:]]
    targets = [table_behind(source, queries) for source in [own, *named]]
    returning = node.args.get("returning")
    for target in targets:
        if _takes_every_row(node, scope, own) and not returning:
            step = Step(Action.TRUNCATE, target)
        else:
            kept_to = slices.of_conditions([node.args.get("where")], target.dataset, queries.tracer(scope))
            step = Step(Action.DELETE, target, Shape(keys=frozenset(scope.keys)), slices=kept_to)
        queries.relations.steps.append(step)
    return assignments.returned(returning, targets[0], queries, scope)


def open_target(
    queries: Queries, table: exp.Expr, others: Sequence[exp.Expr], scope: Scope, *, may_repeat: bool = False
) -> Source:
    """Fill the scope of an UPDATE or DELETE, and return the item that it changes."""
    sources, relations = queries.sources(scope), queries.relations
    same = _listed_again(table, others, queries, by_table=may_repeat or queries.dialect.family == "tsql")
    is_cte = (
        queries.dialect.family == "tsql"
        and not table.args.get("db")
        and scope.cte(queries.dialect.local_name(table.this))
    )
    if same is None and (is_cte or not isinstance(table, exp.Table)):
        sources.add(table)
    elif same is None:
        scope.add(assignments.target_source(table, relations)[1])
        sources.add_joins(table)
    for other in others:
        sources.add(other)
    if (own := scope.source([same]) if same else scope.sources[0]) is None:
        raise NotUnderstood("its target is not a table", GapKind.UNSUPPORTED)
    return own


def _listed_again(
    table: exp.Expr, others: Sequence[exp.Expr], queries: Queries, *, by_table: bool
) -> str | None:
    """The name under which the FROM clause lists the target, as it may in T-SQL and MySQL."""
    if table.alias or not isinstance(table, exp.Table):
        return None
    nodes = (node for other in others for node in other.walk(prune=lambda node: isinstance(node, exp.Select)))
    items = [node for node in nodes if isinstance(node, exp.Table | exp.Subquery)]
    part = queries.dialect.table_part
    if not table.db and any(each.alias.lower() == table.name.lower() for each in items):
        return table.name
    wanted = [part(each) for each in table.parts]
    same = [
        each
        for each in items
        if isinstance(each, exp.Table) and _ends_alike(list(map(part, each.parts)), wanted, by_table)
    ]
    if any(not each.alias for each in same):
        return queries.relations.parts(table)[-1]
    return same[0].alias if by_table and len(same) == 1 else None


def _ends_alike(parts: Sequence[str], wanted: Sequence[str], loosely: bool) -> bool:
    return all(map(str.__eq__, reversed(parts), reversed(wanted))) and (loosely or len(parts) == len(wanted))


def _choose_rows(queries: Queries, node: exp.Expr, scope: Scope) -> None:
    tracer = queries.tracer(scope)
    tracer.key(node.args.get("where"), Kind.FILTER)
    tracer.key(node.args.get("order"), Kind.SORT)


def _takes_every_row(node: exp.Expr, scope: Scope, own: Source) -> bool:
    is_alone = len(scope.sources) == 1 and own.relation is not None
    in_part = node.this and node.this.args.get("partition")
    return is_alone and not (node.args.get("where") or node.args.get("limit") or in_part)


def _owner(change: Assignment, own: Source, node: exp.Expr, scope: Scope) -> Source:
    """MySQL's UPDATE can set the columns of any table that it joins."""
    if not node.this.args.get("joins"):
        return own
    if change.table:
        return change.table
    tables = [source for source in scope.sources if source.relation]
    name = change.column.name or ""
    having = [each for each in tables if each.shape.named(name)] or [
        each for each in tables if each.shape.rest
    ]
    if len(having) != 1:
        raise NotUnderstood(
            f"it is not known which of its tables has the column {name}", GapKind.UNKNOWN_SCHEMA
        )
    return having[0]


def table_behind(source: Source | None, queries: Queries) -> Relation:
    return _behind(source, None, queries)[0]


def _behind(source: Source | None, column: str | None, queries: Queries) -> tuple[Relation, str | None]:
    """The table, and its column, that a change to a table, a CTE or a subquery reaches."""
    if source and source.relation:
        return source.relation, column
    shape = source.shape if source else Shape()
    origins = [
        each for each in (shape.get(column) if column else shape.everything()) if each.kind is Kind.IDENTITY
    ]
    datasets = {each.dataset for each in origins} | {rest.dataset for rest in shape.rest if not column}
    datasets.discard(None)
    read = [each for each in queries.relations.uses.reads.values() if each.dataset in datasets]
    if len(read) != 1 or (column and len(origins) != 1):
        raise NotUnderstood("it is not known which table it changes", GapKind.UNKNOWN_DATASET)
    return read[0], origins[0].column if column else None
