"""FROM clauses: tables, files, subqueries, table functions, and the joins between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.model import GapKind
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql import files, functions, generators, pivots
from lineage_emitters.sql.expressions import Tracer
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.scopes import UNKNOWN_KEYS, Scope, Source
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.tables import is_system

_JOIN_WORDS = ("on", "using", "kind", "side", "method")
_UNNESTS_PATHS = ("bigquery", "redshift")  # `FROM t, t.items` unnests a column.


class Sources:
    """Fills one scope with the items of a FROM clause."""

    def __init__(
        self, relations: Relations, scope: Scope, subquery: Callable[[exp.Expr, Scope], Shape]
    ) -> None:
        self._relations = relations
        self._dialect = relations.dialect
        self._scope = scope
        self._subquery = subquery
        self._tracer = Tracer(relations, scope, subquery)

    def add_from(self, select: exp.Expr) -> None:
        if clause := select.args.get("from_"):
            self.add(clause.this)
        self.add_joins(select)
        self._reshape_all([*(select.args.get("pivots") or []), *filter(None, [select.args.get("match")])])

    def add_joins(self, holder: exp.Expr) -> None:
        for join in holder.args.get("joins") or []:
            if join.text("kind").upper() == "ARRAY":
                self._array_join([join.this, *join.expressions])
            else:
                self.add(join.this, join)
        for lateral in holder.args.get("laterals") or []:
            self.add(lateral)

    def add(self, item: exp.Expr, join: exp.Expr | None = None) -> None:
        """Add an item, then any that the parser hung on it."""
        scope = self._scope
        item = item.this if item.key in ("final", "stream") else item
        item = _streamed(item) or item
        source, members = self._group(item) if _is_join_group(item) else (self._source(item, join), [])
        scope.keys |= source.glance.keys
        if join:
            source.after_comma = not any(map(join.args.get, _JOIN_WORDS))
            source.shared = self._shared(source, join)
            if source.shared and self._dialect.family == "mysql":
                source.leads = join.text("side").upper() == "RIGHT"
        for each in (source, *members):
            scope.add(each)
        if join:
            self._tracer.key(join.args.get("on"), Kind.JOIN)
            self._tracer.key(join.args.get("match_condition"), Kind.JOIN)
            if join.text("kind").upper() in ("SEMI", "ANTI") and self._dialect.family != "clickhouse":
                scope.keep_one_side(source, right=join.text("side").upper() == "RIGHT")
            self._reshape_all(join.args.get("pivots") or [])
        if not isinstance(item, exp.Select | exp.SetOperation):
            self.add_joins(item)

    def _group(self, item: exp.Expr) -> tuple[Source, list[Source]]:
        """Joins in parentheses: their row, and the items that can still be named from outside."""
        inner = self._scope.inner()
        Sources(self._relations, inner, self._subquery).add(item.this)
        whole = self._finished(item, Source((), inner.row().with_keys(inner.keys)))
        for member in inner.sources:
            member.only_qualified, member.shared, member.after_comma = True, {}, False
        return whole, [] if whole.path else inner.sources

    def _shared(self, right: Source, join: exp.Expr) -> dict[str, Column]:
        names = [self._dialect.column(each) for each in join.args.get("using") or []]
        if join.text("method").upper() == "NATURAL":
            left = self._scope.row()
            names = [column.name for column in left.columns if column.name and right.shape.named(column.name)]
            if left.rest or right.shape.rest:
                self._scope.keys |= flow.unknown(UNKNOWN_KEYS)
                right.merges_unknown = True
        shared = {}
        for name in names:
            ours, theirs = self._scope.joined(name), right.glance.get(name)
            self._scope.keys |= flow.through(ours.flow | theirs, Kind.JOIN)
            merged = {"RIGHT": theirs, "FULL": ours.flow | theirs}.get(join.text("side").upper(), ours.flow)
            shared[name.lower()] = Column(ours.name, merged)
        return shared

    def _array_join(self, arrays: Sequence[exp.Expr]) -> None:
        """ClickHouse's. Without an alias, the element takes the place of the array."""
        for array in arrays:
            element = self._tracer.trace(array, Kind.TRANSFORMATION)
            self._scope.keys |= flow.through(element, Kind.JOIN)
            name = self._dialect.column(array.args.get("alias") or array)
            self._scope.overrides[self._scope.key(name)] = element.copy
            if array.alias:
                self._scope.add(Source((), Shape([Column(name, element)])))

    def _reshape_all(self, clauses: Sequence[exp.Expr]) -> None:
        """A PIVOT after a join takes all that is joined so far."""
        for clause in clauses:
            source = self._reshaped(clause, self._scope.sources)
            self._scope.clear()
            self._scope.add(source)

    def _reshaped(self, clause: exp.Expr, sources: Sequence[Source]) -> Source:
        inner = self._scope.beside()
        for source in sources:
            inner.add(source)
        reshape = pivots.reshaped if isinstance(clause, exp.Pivot) else pivots.recognised
        shape = reshape(clause, Tracer(self._relations, inner, self._subquery))
        self._scope.keys.update(inner.keys, *(source.glance.keys for source in sources))
        return self._aliased(clause, Source(sources[-1].path if sources else (), shape))

    def _aliased(self, item: exp.Expr, source: Source) -> Source:
        alias = item.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return source
        if alias.columns:
            source = Source(source.path, source.shape.renamed(self._relations.column_names(alias)))
        if isinstance(alias.this, exp.Expression):
            source.path = (self._dialect.table_part(alias.this),)
        return source

    def _finished(self, item: exp.Expr, source: Source) -> Source:
        return self._pivoted(item, self._aliased(item, source))

    def _pivoted(self, item: exp.Expr, source: Source) -> Source:
        for pivot in item.args.get("pivots") or []:
            source = self._reshaped(pivot, [source])
        return source

    def _source(self, item: exp.Expr, join: exp.Expr | None = None) -> Source:
        item = _as_written(item) if type(item) is exp.Unnest else item
        if isinstance(item, exp.Pivot | exp.MatchRecognize):
            return self._reshaped(item, [self._source(item.this)])
        if isinstance(item, exp.Table) and not item.args.get("rows_from") and not _is_call(item.this):
            return self._finished(item, self._table(item, join))
        inner = item.this if isinstance(item, exp.Lateral) else item
        if isinstance(inner, exp.Query | exp.Values | exp.Summarize):
            body = inner.this if isinstance(inner, exp.Subquery) and inner.args.get("pivots") else inner
            source = Source((), self._subquery(body, self._visible_to(inner)))
            return self._finished(item, source if inner is item else self._finished(inner, source))
        if isinstance(item, exp.Alias | exp.Column) or item.key == "atindex":
            return self._path_in_redshift(item)
        return self._pivoted(item, self._called(item))

    def _table(self, table: exp.Table, join: exp.Expr | None) -> Source:
        parts = table.parts
        if len(parts) == 1 and (cte := self._scope.cte(self._dialect.local_name(parts[0]))):
            return Source([self._dialect.table_part(parts[0])], cte)
        if len(parts) > 1 and self._dialect.family in _UNNESTS_PATHS and self._is_path(table, join):
            return self._element([self._dialect.column(part) for part in parts], table.alias or table.name)
        return files.source(table, self._relations) or self._relations.read_table(table)

    def _is_path(self, table: exp.Table, join: exp.Expr | None) -> bool:
        """Whether `a.b` is a column of an earlier item, and not a table in a schema of that item's name."""
        owner, column = (part.name for part in table.parts[:2])
        if (left := self._scope.source([owner])) is None:
            return False
        if left.shape.named(column):
            return True
        tables = self._relations.tables
        found = tables.find(list(map(self._dialect.table_part, table.parts)))
        if not left.shape.rest or (found and tables.described(found).exists):
            return False
        named = left.relation.table if left.relation else None
        is_alias = left.is_value or (named and named.name.lower() != owner.lower())
        return bool(is_alias) or not (join and _matches_rows(join, table.alias_or_name))

    def _path_in_redshift(self, item: exp.Expr) -> Source:
        indexed = item.key == "atindex"
        path = item.this if indexed else item
        column = path.this if path.alias else path
        parts = column.parts if isinstance(column, exp.Column) else [column]
        source = self._element([self._dialect.column(part) for part in parts], path.alias_or_name)
        if indexed:
            position = Column(self._dialect.column(item.expression), source.shape.columns[0].flow)
            return Source(source.path, Shape([*source.shape.columns, position], source.shape.rest))
        return source

    def _element(self, path: Sequence[str], name: str) -> Source:
        value = flow.through(self._scope.resolve(path), Kind.TRANSFORMATION)
        self._scope.keys |= flow.through(value, Kind.JOIN)
        source = Source([name], generators.element(value, name, self._tracer))
        source.is_value = True
        return source

    def _called(self, item: exp.Expr) -> Source:
        """A table function, in any of the wrappers that dialects put around one."""
        call = item.this if isinstance(item, exp.Table | exp.Lateral | exp.TableFromRows) else item
        while call and functions.name_of(call) == "table" and len(call.expressions) == 1:
            call = call.expressions[0]
        alias = item.args.get("alias") or (call.args.get("alias") if call else None)
        names = self._relations.column_names(alias)
        own = self._dialect.column(alias.this) if alias and alias.this else ""
        if call is None:  # ROWS FROM (f(), g())
            shapes = [self._called(each).shape for each in item.args.get("rows_from") or []]
            shape = Shape(
                (c for s in shapes for c in s.columns), (r for s in shapes for r in s.rest)
            ).renamed(names)
        elif generators.is_generator(call) or item.args.get("view") or isinstance(call, exp.Column):
            numbered = bool(item.args.get("ordinality"))
            shape = generators.generated(call, names, own, self._tracer, numbered=numbered)
        else:
            shape = self._read_by(call).renamed(names)
        in_bigquery = names[:1] if self._dialect.family == "bigquery" else []
        source = Source([own] if own else in_bigquery or [functions.name_of(call or item)], shape)
        is_scalar = self._dialect.family == "postgres" and len(shape.columns) == 1 and not shape.rest
        source.is_value = is_scalar or bool(in_bigquery)
        return source

    def _read_by(self, call: exp.Expr) -> Shape:
        name, arguments = functions.name_of(call), functions.arguments_of(call)
        if call.is_string or name in ("identifier", "query_table") or call.key == "dynamicidentifier":
            return self._relations.read_named(call if call.is_string else arguments[0]).shape
        if name == "table_changes" and arguments:
            return self._relations.read_named(arguments[0]).glance
        if isinstance(call, exp.SemanticView):
            return self._relations.read_table(call.this).glance
        if (shape := files.read_by(name, call, self._relations)) is not None:
            return shape
        if (is_system([name]) and not name.startswith("pg_")) or name.startswith("pragma_"):
            return Shape.opaque(f"{name} describes the database and is no dataset")
        for argument in arguments:
            is_model = argument.arg_key == "this" and isinstance(argument, exp.Table)
            self._tracer.key(None if is_model else argument, Kind.JOIN)
        if name in self._relations.tables.followed:
            return Shape.opaque(f"the result of the function {name} is not traced")
        return self._relations.gap(GapKind.UNSUPPORTED, f"what the table function {name} reads is not known")

    def _visible_to(self, node: exp.Expr) -> Scope:
        """A subquery sees the items to its left only if it is lateral, as every one can be in DuckDB."""
        lateral = isinstance(node.parent, exp.Lateral) or self._dialect.family == "duckdb"
        return self._scope if lateral else self._scope.beside()


def _streamed(item: exp.Expr) -> exp.Expr | None:
    """The table of Databricks' `STREAM(t)`, which the parser takes for a column in a call."""
    call = item.this if isinstance(item, exp.Table) else None
    column = (
        call.expressions[0] if call and functions.name_of(call) == "stream" and call.expressions else None
    )
    if not isinstance(column, exp.Column):
        return None
    parts = dict(zip(("this", "db", "catalog"), reversed(column.parts), strict=False))
    return exp.Table(**parts, alias=item.args.get("alias"))


def _as_written(unnest: exp.Expr) -> exp.Expr:
    """The parser makes an UNNEST of any `a.b` that follows an item named `a`. Only those lack an offset."""
    path = unnest.expressions[0] if unnest.expressions and "offset" not in unnest.args else None
    if not isinstance(path, exp.Column) or not 1 < len(path.parts) < 4:
        return unnest
    parts = zip(("this", "db", "catalog"), reversed(path.copy().parts), strict=False)
    names = unnest.args["alias"].columns if unnest.args.get("alias") else []
    return exp.Table(**dict(parts), alias=exp.TableAlias(this=names[0].copy()) if names else None)


def _matches_rows(join: exp.Expr, name: str) -> bool:
    """Whether the condition of a join looks beyond the item of this name."""
    on = join.args.get("on")
    others = (each for each in (on.find_all(exp.Column) if on else ()) if each.table.lower() != name.lower())
    return bool(join.args.get("using") or next(others, None))


def _is_call(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Dot):
        return _is_call(node.expression)
    return not isinstance(node, exp.Identifier | exp.Parameter | exp.Placeholder | exp.Var | exp.Literal)


def _is_join_group(node: exp.Expr) -> bool:
    """Whether parentheses hold FROM items, as in `(a JOIN b ON ...)`, and not a query."""
    if not isinstance(node, exp.Subquery):
        return False
    inner = node.this
    while isinstance(inner, exp.Subquery):
        if inner.args.get("joins") or inner.alias:
            return True
        inner = inner.this
    return isinstance(inner, exp.Table)
