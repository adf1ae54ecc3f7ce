"""Which column a name means inside one SELECT."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.misses import missed
from lineage_emitters.sql.shapes import Column, Rest, Shape, candidates, from_rest
from lineage_emitters.sql.traits import Aliases, Traits

# Functions that SQL calls without parentheses, and that the parser may take for columns.
_NILADIC = {
    *(
        "current_catalog",
        "current_date",
        "current_role",
        "current_schema",
        "current_time",
        "current_timestamp",
    ),
    *("current_user", "default", "localtime", "localtimestamp", "session_user", "sysdate", "system_user"),
    "systimestamp",
}
_OF_A_ROW = {
    fold(name) for name in ("rowid", "_rowid_", "ora_rowscn", "ctid") for fold in (str.lower, str.upper)
}
_COLUMNS_HIDE_VARIABLES = ("bigquery", "oracle", "spark")
_LABELS_NAME_VARIABLES = ("oracle", "postgres")  # As in `routine.parameter`.
_MARKED_AS_VARIABLE = re.compile(r"(?:[vplg]|in|out|var)?_", re.IGNORECASE)
UNKNOWN_KEYS = "the columns that a NATURAL JOIN merges are not known without both schemas"


class Context(Protocol):
    def variable(self, parts: Sequence[str]) -> Flow | None: ...

    def spend(self, steps: int) -> None: ...


class Source:
    """One item of a FROM clause."""

    def __init__(
        self, path: Sequence[str], shape: Shape, describe: Callable[[], Shape] | None = None
    ) -> None:
        self.path = tuple(path)  # Its alias, or else the parts of its name.
        self.glance = shape  # Enough for a name that can be in no other table.
        self.shared: dict[str, Column] = {}  # What USING merged as it was joined, by lower-case name.
        self.merges_unknown = False  # NATURAL JOIN brought it in, and we cannot tell on which columns.
        self.after_comma = False  # USING does not reach back past it.
        self.only_qualified = False
        self.leads = False  # In `*`, its columns come before those that it was joined to.
        self.is_value = False  # Its alias stands for its first column, and not for a row.
        self.seen: set[str] = set()  # Unlisted columns that the query has shown it to have.
        self.relation: Relation | None = None  # The table that it is, if it is one.
        self._describe = describe

    @property
    def shape(self) -> Shape:
        if self._describe:
            self.glance, self._describe = self._describe(), None
        return self.glance

    def get(self, name: str) -> Flow | None:
        if found := self.glance.named(name):
            return found[0].flow
        if not candidates(self.glance.rest, name):
            return None
        self.seen.add(name.lower())
        return from_rest(self.glance.rest, name)


class Scope:
    def __init__(self, traits: Traits, context: Context, outer: Scope | None = None) -> None:
        self.traits = traits
        self._context = context
        self.outer = outer
        self.key: Callable[[str], str] = str if traits.family == "clickhouse" else str.lower  # Of an alias.
        self._chain: tuple[Scope, ...] = (self, *outer._chain) if outer else (self,)
        self.ctes: dict[str, Callable[[], Shape | None]] = {}
        self.sources: list[Source] = []
        self.aliases: dict[str, Flow] = {}
        self.overrides: dict[str, Callable[[], Flow | None]] = {}  # Names that come before any column.
        self.keys: set[flow.Origin] = set()
        self.projecting = False  # The SELECT list is being read.
        self.grouped = False  # WHERE is past, so every engine knows the aliases.
        self._listed: dict[str, Flow] = {}  # Bare names that have been found among these sources.
        self._by_name: dict[str, list[Source]] = {}

    def inner(self) -> Scope:
        return Scope(self.traits, self._context, self)

    def beside(self) -> Scope:
        """A scope that sees all that this one does, but for its own FROM items."""
        scope = Scope(self.traits, self._context, self.outer)
        scope.ctes, scope.overrides = self.ctes, self.overrides
        return scope

    def add(self, source: Source) -> None:
        self.sources.append(source)
        self._listed.clear()
        if source.path:
            self._by_name.setdefault(source.path[-1].lower(), []).append(source)

    def clear(self) -> None:
        self.sources, self._by_name, self._listed = [], {}, {}

    def keep_one_side(self, joined: Source, *, right: bool) -> None:
        """The other side of a semi or anti join only picks rows."""
        joined.shared = {}
        self._listed.clear()
        for source in self.sources:
            source.only_qualified |= (source is joined) != right

    def cte(self, name: str) -> Shape | None:
        return next(
            (shape for scope in self._chain if name in scope.ctes and (shape := scope.ctes[name]())), None
        )

    def source(self, path: Sequence[str]) -> Source | None:
        """The FROM item that `t`, `schema.t` or `database.schema.t` means."""
        for scope in self._chain:
            found = [each for each in scope._by_name.get(path[-1].lower(), ()) if _matches(each.path, path)]
            if found:
                return max(found, key=lambda each: (each.path[-1] == path[-1], len(each.path) == len(path)))
        return None

    def row(self) -> Shape:
        """What `*` gives: the sources joined, with USING columns merged."""
        visible = [source for source in self.sources if not source.only_qualified]
        if len(visible) == 1:
            return visible[0].shape
        if any(source.merges_unknown for source in visible):
            return Shape.opaque(UNKNOWN_KEYS)
        columns: list[Column] = []
        rest: list[Rest] = []
        first = 0
        for source in visible:
            first = len(columns) if source.after_comma else first
            shape = source.shape
            if source.shared:
                columns[first:] = self._merged(columns[first:], source.shared, in_order=not rest)
                rest, shape = [each.less(source.shared) for each in rest], shape.less(source.shared)
            self._context.spend(1 + len(shape.columns) + len(columns) * bool(source.shared))
            at = first + len(source.shared) if source.leads else len(columns)
            columns[at:at] = shape.columns
            rest += shape.rest
        return Shape(columns, rest)

    def _merged(self, left: list[Column], shared: dict[str, Column], *, in_order: bool) -> list[Column]:
        if self.traits.using_in_place and in_order:
            return [shared.get((column.name or "").lower(), column) for column in left]
        return [*shared.values(), *(column for column in left if (column.name or "").lower() not in shared)]

    def resolve(self, parts: Sequence[str]) -> Flow:
        """The flow of a dotted name: a column, perhaps after its table, perhaps before struct fields."""
        if len(parts) == 1:
            return self._bare(parts[0])
        if (
            parts[-1] in _OF_A_ROW
            and parts[-1].lower() in self.traits.pseudo_columns
            and not self.lists(parts[-1])
        ):
            return flow.NOTHING
        names_a_table = False
        for length in range(min(len(parts) - 1, 4), 0, -1):
            if source := self.source(parts[:length]):
                if (found := source.get(parts[length])) is not None:
                    return flow.field(found, *parts[length + 1 :])
                names_a_table = True
        if parts[-1].lower() in ("nextval", "currval"):
            return flow.NOTHING
        # Postgres wants parentheses round a column whose field is read.
        is_column = self.traits.family != "postgres" and self.lists(parts[0])
        if not is_column and (variable := self._context.variable(parts)) is not None:
            return variable
        is_label = self.traits.family in _LABELS_NAME_VARIABLES and not (is_column or names_a_table)
        if is_label and (variable := self._context.variable(parts[1:])) is not None:
            return variable
        if is_column or (self.traits.dotted_fields and not names_a_table):
            return flow.field(self._bare(parts[0]), *parts[1:])
        return missed(parts[-1], ".".join(parts))

    def lists(self, name: str) -> bool:
        """Whether a column of this name is known to be within reach."""
        return any(source.shape.named(name) for scope in self._chain for source in scope.sources)

    def knows(self, name: str) -> bool:
        """Whether it is known as a column or as an alias."""
        return self.lists(name) or any(self.key(name) in scope.overrides for scope in self._chain)

    def may_hide(self, name: str) -> bool:
        """Whether it could be among the unknown columns of a table within reach."""
        rests = [rest for scope in self._chain for source in scope.sources for rest in source.shape.rest]
        return any(not rest.unlikely for rest in candidates(rests, name))

    def past_alias(self, name: str) -> Flow | None:
        """What a name means where the alias of that name is out of sight. None if it can be no column."""
        if not self.lists(name) and not self.may_hide(name):
            return None
        alias = self.aliases.pop(self.key(name))
        found = self._bare(name)
        self.aliases[self.key(name)] = alias
        return found

    def _bare(self, name: str) -> Flow:
        key = self.key(name)
        for scope in self._chain:
            if key in scope.overrides and (override := scope.overrides[key]()) is not None:
                return override
        if name in self._listed:
            return self._listed[name]
        if (other := self._no_column(name)) is not None:
            return other
        scopes = [scope for scope in self._chain if scope.sources or scope.aliases]
        if len(scopes) == 1 and len(scopes[0].sources) == 1 and key not in scopes[0].aliases:
            found = scopes[0].sources[0].get(name)
            return from_rest((), name) if found is None else found
        return self._search(name, scopes)

    def _no_column(self, name: str) -> Flow | None:
        """What a name means if it is no column; None if it is one."""
        key = name.lower()
        if key in _NILADIC or key in self.traits.pseudo_columns:
            return None if self.lists(name) else flow.NOTHING
        if self.traits.whole_rows and (source := self.source([name])):
            if source.is_value and (self.traits.family == "bigquery" or not self.lists(name)):
                return source.shape.columns[0].flow
            return None if self.lists(name) else source.shape.as_struct()
        variable = self._context.variable([name])
        return None if variable is None else self._unless_hidden(name, variable)

    def _unless_hidden(self, name: str, variable: Flow) -> Flow | None:
        """A variable against a column of its name. Postgres refuses to choose between them."""
        family = self.traits.family
        if family == "mysql":
            return variable
        if self.lists(name) or (family == "snowflake" and self.may_hide(name)):
            return None
        if family in _COLUMNS_HIDE_VARIABLES and not _MARKED_AS_VARIABLE.match(name) and self.may_hide(name):
            return flow.unknown(f"{name} is ambiguous: it is a variable, and may be a column too")
        return variable

    def _search(self, name: str, scopes: Sequence[Scope]) -> Flow:
        key = self.key(name)
        nearest: list[Rest] = []
        for scope in scopes:
            found, rests = scope.offers(name)
            if found and all(rest.unlikely for rest in nearest):
                nearest = []
            if nearest:  # An inner table may have it. Does an outer one?
                is_own = self.projecting and not (rests and nearest[0].unlikely and not rests[0].unlikely)
                if found or (rests and not is_own and rests != nearest):
                    return flow.unknown(f"column {name} is ambiguous: {nearest[0].reason}")
            elif len(found) == 1 and scope is self:
                return self._listed.setdefault(name, found[0])
            elif found:
                return found[0] if len(set(found)) == 1 else flow.unknown(f"column {name} is ambiguous")
            elif key in scope.aliases and (alias := scope._alias(name, rests)) is not None:
                return alias
            else:
                nearest = rests
        last_resort = next((scope.aliases[key] for scope in scopes if key in scope.aliases), None)
        return last_resort if last_resort is not None and not nearest else from_rest(nearest, name)

    def _alias(self, name: str, rests: Sequence[Rest]) -> Flow | None:
        """What a name means that is an alias, and no column that we know of."""
        if not self.grouped and self.traits.aliases is Aliases.NEVER:
            return None
        if self.grouped or all(rest.unlikely for rest in rests):
            return self.aliases[self.key(name)]
        return flow.unknown(f"{name} is ambiguous: it is an alias, and {rests[0].reason}")

    def joined(self, name: str) -> Column:
        """The left side of `USING (name)`."""
        if len(self.sources) == 1:
            shape = self.sources[0].glance
            return next(iter(shape.named(name)), Column(name, shape.get(name)))
        found, rests = self.offers(name, since_comma=True)
        if not found and not rests:
            found, rests = self.offers(name)
        if len(set(found)) > 1:
            return Column(name, flow.unknown(f"column {name} is ambiguous"))
        return Column(name, found[0] if found else from_rest(rests, name))

    def offers(self, name: str, *, since_comma: bool = False) -> tuple[list[Flow], list[Rest]]:
        """The columns of this name in the FROM clause, and failing those, where else one could be."""
        key = name.lower()
        self._context.spend(len(self.sources) // 2)
        found: list[Column] = []
        rests: list[Rest] = []
        first = 0
        for source in self.sources:
            if source.merges_unknown:
                return [flow.unknown(UNKNOWN_KEYS)], []
            if source.after_comma:
                first = len(found)
                if since_comma:
                    found, rests, first = [], [], 0
            if key in source.shared:
                found[first:] = [source.shared[key]]
            elif not source.only_qualified:
                shape = source.shape
                if listed := shape.named(name):
                    found.append(listed[0])
                elif shape.rest:
                    found += [Column(name, shape.get(name))] if key in source.seen else []
                    rests += shape.rest
        if len(found) > 1 and not self.traits.ignores_column_case:
            found = [column for column in found if column.name == name] or found
        return [column.flow for column in found], [] if found else candidates(rests, name)


def _matches(path: Sequence[str], wanted: Sequence[str]) -> bool:
    return all(a.lower() == b.lower() for a, b in zip(reversed(path), reversed(wanted), strict=False))
