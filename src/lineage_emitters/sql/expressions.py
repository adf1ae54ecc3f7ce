"""Which source columns an expression depends on, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.flow import Flow, Origin
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import aliases, calls, stars, structs
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.scopes import Scope
from lineage_emitters.sql.shapes import FROM_PROGRAM, Column, Shape
from lineage_emitters.sql.tracing import START, Outcome, Path, then

_TRANSPARENT = (exp.Paren, exp.Alias, exp.Ordered, exp.IgnoreNulls, exp.RespectNulls, exp.Where, exp.Having)
_COMMON_OPERATORS = (exp.And, exp.Or, exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Add, exp.Sub, exp.Mul)
_KEEP_FORM = (exp.Array, exp.Distinct, exp.Limit)
_CONSTANTS = (exp.Literal, exp.DataType, exp.Var, exp.Null, exp.Boolean, exp.JSONPath, exp.NextValueFor)
_CALLS = (
    exp.Anonymous,
    exp.AnonymousAggFunc,
    exp.ParameterizedAgg,
    exp.Unnest,
    exp.Explode,
    exp.Transform,
    exp.DecodeCase,
    exp.Map,
    exp.VarMap,
)
# The argument that chooses among values, and gives none itself.
_STEERING: dict[type, str] = {
    **dict.fromkeys((exp.Case, exp.If), "this"),
    **dict.fromkeys((exp.Filter, exp.HavingMax, exp.ArgMax, exp.ArgMin), "expression"),
}


class Tracer:
    """Traces the expressions of one SELECT. The keys of their subqueries go to its scope."""

    def __init__(
        self, relations: Relations, scope: Scope, subquery: Callable[[exp.Expr, Scope], Shape]
    ) -> None:
        self.scope = scope
        self.relations = relations
        self.dialect = relations.dialect
        self.windows: dict[str, exp.Expr] = {}
        self.pattern: Shape | None = None  # The columns that the last COLUMNS(...) picked.
        self.picked: Column | None = None  # The one of those that it stands for now.
        self.hidden: str | None = None
        self._subquery = subquery
        self._bound: dict[str, Flow] = {}  # Names of a lambda or a comprehension, which are no columns.

    def trace(self, expression: exp.Expr, kind: Kind = Kind.IDENTITY) -> Flow:
        outer, self.hidden = self.hidden, None
        found = self.walk(expression, then(START, kind))
        hidden, self.hidden = self.hidden, outer
        if hidden and kind.is_direct and not any(origin.kind.is_direct for origin in found):
            return found | flow.unknown(hidden)
        return found

    def key(self, expression: exp.Expr | None, kind: Kind) -> None:
        """Record that an expression decides which rows there are, or their order."""
        if expression:
            self.scope.keys.update(self.trace(expression, kind))

    def walk(self, expression: exp.Expr, start: Path = START) -> Flow:
        found: set[Origin] = set()
        work = [(expression, start)]  # No recursion: a sum of 5,000 terms is 5,000 levels deep.
        while work:
            node, path = work.pop()
            outcome = (_by_class.get(type(node)) or _handler(type(node)))(self, node, path)
            if not isinstance(outcome, frozenset):
                work += outcome
            elif outcome:
                found |= flow.through(outcome, path.kind, masking=path.masking, blurs=path.blurs)
        self.relations.spend(1 + len(found))
        return frozenset(found)

    def name(self, parts: Sequence[str]) -> Flow:
        if self._bound and parts[0].lower() in self._bound:
            return flow.field(self._bound[parts[0].lower()], *parts[1:])
        return self.scope.resolve(parts)

    def with_bound(self, names: Mapping[str, Flow], body: exp.Expr) -> Flow:
        outer = self._bound
        self._bound = {**outer, **{name.lower(): each for name, each in names.items()}}
        found = self.walk(body)
        self._bound = outer
        return found

    def _constant(self, node: exp.Expr, path: Path) -> Outcome:
        return flow.NOTHING

    def _transparent(self, node: exp.Expr, path: Path) -> Outcome:
        return [(node.this, path)]

    def _operator(self, node: exp.Expr, path: Path) -> Outcome:
        kind = Kind.AGGREGATION if isinstance(node, exp.AggFunc) else Kind.TRANSFORMATION
        steering = _STEERING.get(type(node))
        masking = flow.COUNTED if isinstance(node, exp.Count) else 0
        inner = then(path, kind, masking, not (steering or isinstance(node, _KEEP_FORM)))
        return [
            (child, then(path, Kind.CONDITIONAL) if steering and child.arg_key == steering else inner)
            for child in node.iter_expressions()
        ]

    def _binary(self, node: exp.Expr, path: Path) -> Outcome:
        inner, written = then(path, Kind.TRANSFORMATION, False, True), node.args
        return (written["this"], inner), (written["expression"], inner)

    def _column(self, node: exp.Column, path: Path) -> Outcome:
        written = node.args
        if type(written["this"]) is exp.Star:
            return self._star(node, path)
        if not (table := written.get("table")):
            name, scope = self.dialect.column(written["this"]), self.scope
            is_alias = scope.grouped and name.lower() in scope.aliases and name.lower() not in self._bound
            found = aliases.meaning(node, name, scope) if is_alias else None
            return self.name([name]) if found is None else found
        if table.args.get("temporary") or table.args.get("global_"):
            return self.name([self.dialect.table_part(table), self.dialect.column(written["this"])])
        if isinstance(written["this"], exp.Parameter) and self.dialect.family == "snowflake":
            return self._position(written["this"], path)
        if not written.get("db"):
            return self.name([self.dialect.column(table), self.dialect.column(written["this"])])
        parts = (each for key in ("catalog", "db", "table", "this") if (each := written.get(key)))
        return self.name(list(map(self.dialect.column, parts)))

    def _identifier(self, node: exp.Identifier, path: Path) -> Outcome:
        """Outside a column, only the name of a lambda's parameter is a value."""
        return self._bound.get(node.name.lower(), flow.NOTHING)

    def _parameter(self, node: exp.Expr, path: Path) -> Outcome:
        is_position = isinstance(node, exp.Parameter) and node.name.isdecimal()
        if is_position and self.dialect.family == "snowflake" and self.scope.sources:
            return self._position(node, path)
        if (found := self.relations.variable([node.name], sigil=True)) is None:
            self.hidden = FROM_PROGRAM
        return found or flow.NOTHING

    def _position(self, node: exp.Expr, path: Path) -> Outcome:
        row, number = self.scope.row(), int(node.name[:9])
        stage = row.rest[0].dataset if len(row.rest) == 1 else None
        if stage and (stage.name.startswith("@") or stage in self.relations.tables.staged):
            return flow.column(stage, f"${number}")  # The columns of a staged file have no other names.
        is_clear = not isinstance(node.parent, exp.Column) or len(self.scope.sources) == 1
        if row.rest or not is_clear or not 0 < number <= len(row.columns):
            return flow.unknown("a column is picked by its position, and the columns are not known")
        return row.columns[number - 1].flow

    def _star(self, node: exp.Expr, path: Path) -> Outcome:
        shape = stars.expand(node, self)
        return shape.as_struct() if shape else flow.NOTHING

    def _columns(self, node: exp.Columns, path: Path) -> Outcome:
        if self.picked and not node.args.get("unpack"):
            return self.picked.flow
        shape = stars.picked(node.this, self)
        if not node.args.get("unpack"):
            self.pattern = shape
        return shape.everything()

    def _inner_query(self, node: exp.Expr) -> Shape:
        scope = self.scope
        if self._bound:
            scope = scope.inner()
            scope.overrides = {name: each.copy for name, each in self._bound.items()}
        return self._subquery(node, scope)

    def _query(self, node: exp.Expr, path: Path) -> Outcome:
        shape = self._inner_query(node)
        self.scope.keys |= shape.keys
        kind = node.unnest().text("kind").upper()
        return (
            shape.as_struct() if kind == "STRUCT" or (kind and len(shape.columns) > 1) else shape.everything()
        )

    def _exists(self, node: exp.Exists, path: Path) -> Outcome:
        if not isinstance(node.this, exp.Query):
            return calls.call(self, node, path)
        keys = self._inner_query(node.this).keys
        return flow.through(keys, Kind.CONDITIONAL) if path.kind.is_direct else keys

    def _in(self, node: exp.In, path: Path) -> Outcome:
        """ClickHouse and SQLite allow a table's name after IN."""
        name = node.args.get("field")
        if (
            not isinstance(name, exp.Column)
            or self.dialect.family not in ("clickhouse", "sqlite")
            or self.scope.knows(name.name)
        ):
            return self._operator(node, path)
        table = exp.Table(this=name.this.copy(), db=name.args.get("table") and name.args["table"].copy())
        return [(each, then(path, Kind.TRANSFORMATION)) for each in (node.this, table)]

    def _dot(self, node: exp.Dot, path: Path) -> Outcome:
        return (calls.dotted_call if isinstance(node.expression, exp.Func) else structs.member)(
            self, node, path
        )

    def _window(self, node: exp.Window, path: Path) -> Iterator[tuple[exp.Expr, Path]]:
        yield node.this, then(path, Kind.TRANSFORMATION)
        window: exp.Expr | None = node
        for _ in range(len(self.windows) + 1):  # A named window can build on another.
            if window is None:
                break
            for key in [*(window.args.get("partition_by") or []), *map(window.args.get, ("order", "spec"))]:
                if key:
                    yield key, then(path, Kind.WINDOW)
            window = self.windows.get(window.text("alias").lower())


Handler = Callable[[Tracer, Any, Path], Outcome]

_HANDLERS: Sequence[tuple[Any, Handler]] = (
    (exp.Column, Tracer._column),
    (_COMMON_OPERATORS, Tracer._binary),
    (_CONSTANTS, Tracer._constant),
    (_TRANSPARENT, Tracer._transparent),
    (exp.Identifier, Tracer._identifier),
    ((exp.Placeholder, exp.Parameter, exp.SessionParameter), Tracer._parameter),
    (exp.PositionalColumn, Tracer._position),
    (exp.Star, Tracer._star),
    (exp.Columns, Tracer._columns),
    (exp.Exists, Tracer._exists),
    ((exp.Query, exp.Values, exp.Table), Tracer._query),
    (exp.In, Tracer._in),
    (exp.Dot, Tracer._dot),
    (exp.Window, Tracer._window),
    (exp.Bracket, structs.subscript),
    ((exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar), structs.extraction),
    ((exp.Struct, exp.Tuple, exp.JSONObject), structs.built),
    (exp.Cast, structs.cast),
    (_CALLS, calls.call),
    (exp.Lambda, calls.arrow),
    (exp.Comprehension, calls.comprehension),
    (exp.Order, calls.ordered),
    (exp.WithinGroup, calls.within_group),
)
_by_class: dict[type, Handler] = {}


def _handler(node: type) -> Handler:
    _by_class[node] = next((each for kinds, each in _HANDLERS if issubclass(node, kinds)), Tracer._operator)
    return _by_class[node]
