"""The slice of a table that a statement keeps to: its partition, or its range of dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from sqlglot import exp

from lineage_emitters.model import Bound, DatasetId, Slice
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import functions
from lineage_emitters.sql.cursor import Cursor, is_template
from lineage_emitters.sql.expressions import Tracer
from lineage_emitters.sql.limits import MAX_SLICES

_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?: ?(?:Z|UTC|[+-][\d:]+))?)?|(?:19|20)\d\d[01]\d[0-3]\d"
)
_OPERATORS: dict[type, str] = {exp.EQ: "=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MIRRORED = str.maketrans("<>", "><")
_MAKE_DATES = ("date", "datetime", "timestamp", "to_date", "to_timestamp", "todate", "todatetime")


def of_partition(listed: str | None, cursor: Cursor) -> tuple[Slice, ...]:
    """That of the text inside `PARTITION (...)`."""
    bounds = []
    for item in cursor.items(listed):
        if item.peek() == "=":
            column = item.column()
            item.skip("=", "date", "timestamp")
            is_number = item.kind == "number"
            value = item.advance() if is_number else item.string()
            if value is not None and not item.word and not is_template(value):
                bounds.append(Bound(column, "=", value))
    return (tuple(bounds),) if bounds else ()


def of_assignments(assignments: Iterable[exp.Expr], tracer: Tracer) -> tuple[Slice, ...]:
    """That of a parsed PARTITION clause."""
    values = ((each.this, _constant(each.expression)) for each in assignments if isinstance(each, exp.EQ))
    bounds = tuple(
        Bound(tracer.dialect.column(name), "=", value) for name, value in values if value is not None
    )
    return (bounds,) if bounds else ()


def of_conditions(
    conditions: Iterable[exp.Expr | None], target: DatasetId, tracer: Tracer
) -> tuple[Slice, ...]:
    """The dates that conditions set on the target's columns. Other values may be personal data."""
    return _dated(conditions, lambda node: _own_column(node, target, tracer))


def of_query(
    query: exp.Expr | None, given: Sequence[str | None], filled: Sequence[str | None]
) -> tuple[Slice, ...]:
    """The dates that a query's WHERE sets on columns which it copies. Its `given` ones go to the `filled`."""
    if not isinstance(query, exp.Select) or not query.args.get("where") or len(given) != len(filled):
        return ()
    if (group := query.args.get("group")) and (
        group.find(exp.Rollup, exp.Cube, exp.GroupingSets) or group.args.get("totals")
    ):
        return ()  # Their totals have no date.
    items, is_joined = query.expressions, bool(query.args.get("joins") or query.args.get("laterals"))
    if (
        len(items) == 1
        and isinstance(items[0], exp.Star)
        and not is_joined
        and not any(items[0].args.values())
    ):
        items = [exp.column(name or "") for name in given]
    if len(items) != len(filled) or any(each.is_star for each in items):
        return ()

    def key(node: exp.Expr) -> tuple[str, ...] | None:
        if not isinstance(node, exp.Column):
            return None
        return (
            tuple(part.name.lower() for part in node.parts) if is_joined or node.db else (node.name.lower(),)
        )

    copied = {key(item.unalias()): name for item, name in zip(items, filled, strict=True)}
    copied.pop(None, None)
    for item in items:  # Some engines would take the name for the alias.
        if item.alias and key(item.unalias()) != (item.alias.lower(),):
            copied.pop((item.alias.lower(),), None)
    return _dated([query.args["where"]], lambda node: copied.get(key(node)))


def _dated(
    conditions: Iterable[exp.Expr | None], name_of: Callable[[exp.Expr], str | None]
) -> tuple[Slice, ...]:
    bounds: list[Bound] = []
    choices: list[Bound] = []
    for term in (term for each in conditions if each for term in _terms(each)):
        for column, operator, value in _comparisons(term):
            if (date := _date(value)) and (name := name_of(column)):
                bounds.append(Bound(name, operator, date))
        if isinstance(term, exp.In) and not choices and (name := name_of(term.this)):
            dates = list(map(_date, term.expressions))
            if all(dates) and len(dates) <= MAX_SLICES:
                choices = [Bound(name, "=", each) for each in dates if each]
    if choices:
        return tuple((*bounds, choice) for choice in choices)
    return (tuple(dict.fromkeys(bounds)),) if bounds else ()


def _terms(condition: exp.Expr) -> Iterator[exp.Expr]:
    work = [condition]
    while work:
        node = work.pop()
        if isinstance(node, exp.Where | exp.Paren | exp.And):
            work += filter(None, [node.args.get("expression"), node.this])
        else:
            yield node


def _comparisons(term: exp.Expr) -> list[tuple[exp.Expr, str, exp.Expr]]:
    if isinstance(term, exp.Between) and not term.args.get("symmetric"):
        return [(term.this, ">=", term.args["low"]), (term.this, "<=", term.args["high"])]
    if operator := _OPERATORS.get(type(term)):
        return [
            (term.this, operator, term.expression),
            (term.expression, operator.translate(_MIRRORED), term.this),
        ]
    return []


def _own_column(node: exp.Expr, target: DatasetId, tracer: Tracer) -> str | None:
    origins = list(tracer.trace(node)) if isinstance(node, exp.Column) else []
    is_own = len(origins) == 1 and origins[0].dataset == target and origins[0].kind is Kind.IDENTITY
    return origins[0].column if is_own else None


def _date(node: exp.Expr) -> str | None:
    value = _constant(node)
    return value if value and _DATE.fullmatch(value) else None


def _constant(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Cast | exp.Paren | exp.DateStrToDate):
        return _constant(node.this)
    if functions.name_of(node) in _MAKE_DATES and (arguments := functions.arguments_of(node)):
        is_plain = len(arguments) == 1 or arguments[1].name.upper().startswith(("YYYY-MM-DD", "YYYYMMDD"))
        return _constant(arguments[0]) if is_plain else None
    return node.name if isinstance(node, exp.Literal | exp.National) and not is_template(node.name) else None
