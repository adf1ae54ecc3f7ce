"""What stands for several columns: `*` with its modifiers, `struct.*`, and COLUMNS(...)."""

from __future__ import annotations

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import takewhile

from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.shapes import Column, Rest, Shape
from lineage_emitters.sql.tracing import Tracing

_BY_PATTERN = "columns that are picked by this pattern are not traced"
_MAX_QUANTIFIERS = 3  # With more, or with one on a group, a user's pattern could take exponential time.


def expand(node: exp.Expr, tracer: Tracing) -> Shape | None:
    """The columns of an expression that is a star of some kind; None for any other."""
    if isinstance(node, exp.Star):
        return _modified(tracer.scope.row(), node, tracer)
    if isinstance(node, exp.Column):
        if not isinstance(node.this, exp.Star):
            return None
        path = [tracer.relations.dialect.table_part(part) for part in node.parts[:-1]]
        source = tracer.scope.source(path)
        is_value = source is None or (
            len(source.shape.columns) == 1 and any(r.unlikely for r in source.shape.rest)
        )
        shape = (
            fields(tracer.scope.resolve(path), tracer.relations) if is_value or not source else source.shape
        )
        return _modified(shape, node.this, tracer)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
        return _modified(fields(tracer.trace(node.this), tracer.relations), node.expression, tracer)
    inner = node.this if isinstance(node, exp.Not) else node
    if isinstance(inner, exp.Binary | exp.Apply) and (starred := _starred(inner.this, tracer)):
        if isinstance(inner, exp.Apply):
            return Shape.opaque("the columns of APPLY are not traced")
        return _matching(starred, _test(node))
    return None


def _starred(node: exp.Expr, tracer: Tracing) -> Shape | None:
    is_star = isinstance(node, exp.Star | exp.Apply) or (isinstance(node, exp.Column) and node.is_star)
    return expand(node, tracer) if is_star else None


def fields(value: Flow, relations: Relations) -> Shape:
    """The fields of a struct, as columns."""
    if names := relations.field_names(value):
        return Shape(Column(name, flow.field(value, name)) for name in names)
    return Shape(rest=[Rest("the fields of a struct are not known", value=value)])


def picked(pattern: exp.Expr, tracer: Tracing) -> Shape:
    """The columns of `COLUMNS(pattern)`."""
    if shape := expand(pattern, tracer):
        return shape
    row = tracer.scope.row()
    if isinstance(pattern, exp.Array) and all(each.is_string for each in pattern.expressions):
        wanted = {each.name.lower() for each in pattern.expressions}
        return _matching(row, lambda name: name.lower() in wanted)
    if isinstance(pattern, exp.Lambda):
        return _matching(row, _test(pattern.this))
    return _matching(row, _regular(pattern.name, re.search) if pattern.is_string else None)


def _matching(shape: Shape, test: Callable[[str], object] | None) -> Shape:
    if test is None or any(column.name is None for column in shape.columns):
        return Shape.opaque(_BY_PATTERN)
    kept = (column for column in shape.columns if test(column.name or ""))
    return Shape(kept, [Rest(rest.reason) for rest in shape.rest])


def _test(condition: exp.Expr) -> Callable[[str], object] | None:
    """What a LIKE or SIMILAR TO asks of a column's name."""
    if isinstance(condition, exp.Not):
        return _negated(_test(condition.this))
    pattern = condition.args.get("expression")
    if not isinstance(pattern, exp.Literal) or isinstance(condition.this, exp.Func | exp.Binary):
        return None
    if isinstance(condition, exp.SimilarTo):
        return _regular(pattern.name, re.fullmatch)
    if not isinstance(condition, exp.Like | exp.ILike):
        return None
    test = _like(pattern.name, any_case=isinstance(condition, exp.ILike))
    return _negated(test) if condition.args.get("negate") else test


def _negated(test: Callable[[str], object] | None) -> Callable[[str], object] | None:
    return (lambda name: not test(name)) if test else None


def _like(pattern: str, *, any_case: bool) -> Callable[[str], object]:
    glob = re.sub(r"[*?\[]", r"[\g<0>]", pattern).replace("%", "*").replace("_", "?")
    return lambda name: fnmatchcase(name.lower(), glob.lower()) if any_case else fnmatchcase(name, glob)


def _regular(pattern: str, match: Callable[[re.Pattern[str], str], object]) -> Callable[[str], object] | None:
    if re.search(r"\)[*+{]|\[\[|\[:", pattern) or len(re.findall(r"[*+{?(]", pattern)) > _MAX_QUANTIFIERS:
        return None
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError):
        return None
    return lambda name: match(compiled, name)


def _still_shared(row: Shape, excluded: exp.Expr, tracer: Tracing) -> Shape | None:
    """A USING column stays if only one side of it is excluded, and stands where the other side has it."""
    key, sources = excluded.name.lower(), tracer.scope.sources
    right = next((source for source in sources if key in source.shared), None)
    owner = tracer.scope.source([excluded.text("table")])
    siblings = excluded.parent.args["except_"] if excluded.parent else []
    sides = 1 + sum(key in source.shared for source in sources)
    if right is None or owner not in sources or not row.named(key):
        return None
    if sum(each.name.lower() == key for each in siblings) >= sides:
        return row.less([key])
    if row.rest or sources.index(owner) >= sources.index(right):
        return row
    own = takewhile(lambda column: (column.name or "").lower() != key, reversed(right.shape.columns))
    later = sum(len(each.shape.less(each.shared).columns) for each in sources[sources.index(right) + 1 :])
    columns = list(row.less([key]).columns)
    columns.insert(len(columns) - later - len(Shape(own).less(right.shared).columns), row.named(key)[0])
    return Shape(columns)


def _modified(shape: Shape, star: exp.Star, tracer: Tracing) -> Shape:
    """Apply ILIKE, EXCLUDE or EXCEPT, REPLACE and RENAME."""
    if like := star.args.get("ilike"):
        shape = _matching(shape, _like(like.name, any_case=True))
    excluded = star.args.get("except_") or []
    if bare := [each.name for each in excluded if not each.args.get("table")]:
        for name in bare:  # Engines refuse one that is not there, so it must be noted as missed.
            shape.get(name)
        shape = shape.less(bare)
    for column in (each for each in excluded if each.args.get("table")):  # `EXCLUDE (b.id)` keeps `a.id`.
        if not isinstance(star.parent, exp.Column) and (moved := _still_shared(shape, column, tracer)):
            shape = moved
            continue
        gone = (column.name.lower(), tracer.trace(column))
        shape = Shape((c for c in shape.columns if ((c.name or "").lower(), c.flow) != gone), shape.rest)
    changes: dict[str, Column] = {}
    for change in [*(star.args.get("replace") or []), *(star.args.get("rename") or [])]:
        old = (change.alias if change.arg_key == "replace" else change.this.name).lower()
        value = changes[old].flow if old in changes else tracer.trace(change.this)
        changes[old] = Column(tracer.relations.dialect.column(change.args["alias"]), value)
    if not changes:
        return shape
    rest = [each.less(changes) for each in shape.rest]
    columns = [changes.pop((column.name or "").lower(), column) for column in shape.columns]
    return Shape([*columns, *changes.values()], rest)
