"""The tables and variables that one statement names, and the record of what it reads and writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
from sqlglot import exp

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import DatasetId, Gap, GapKind, Read, Schema
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.cursor import refuse_template
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.limits import MAX_STEPS
from lineage_emitters.sql.scopes import Source
from lineage_emitters.sql.shapes import FROM_PROGRAM, Shape
from lineage_emitters.sql.statements import Step
from lineage_emitters.sql.tables import Tables, is_system
from lineage_emitters.sql.variables import WHOLE, Variables

_COMPUTED = "the name of a table is computed, or left to a template"


@attrs.define
class Uses:
    """What a statement, or a part of one, reads and fails to read."""

    reads: dict[tuple[DatasetId, str | None], Relation] = attrs.field(factory=dict)
    gaps: dict[Gap, None] = attrs.field(factory=dict)


class Relations:
    def __init__(self, dialect: Dialect, tables: Tables, variables: Variables, *, watched: bool) -> None:
        self.dialect = dialect
        self.tables = tables
        self.variables = variables
        self.watched = watched
        self.is_discarded = False  # The statement's result is thrown away.
        self.steps: list[Step] = []
        self.uses = Uses()
        self._shapes: dict[tuple[DatasetId, str | None], Shape] = {}
        self._schemas: dict[DatasetId, Schema | None] = {}
        self._spent = 0

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > MAX_STEPS:
            raise NotUnderstood(f"it takes more than {MAX_STEPS:,} steps to resolve", GapKind.LIMIT)

    def reads(self) -> tuple[Read, ...]:
        known = map(self.tables.as_known, self.uses.reads.values())
        return tuple(Read(dataset=each.dataset, schema=each.schema) for each in known)

    @contextmanager
    def apart(self) -> Iterator[Uses]:
        """Keep what is read inside the block off the record, until it is passed to `use`."""
        outer, self.uses = self.uses, Uses()
        try:
            yield self.uses
        finally:
            self.uses = outer

    def use(self, uses: Uses) -> None:
        self.uses.reads.update(uses.reads)
        self.uses.gaps.update(uses.gaps)

    def gap(self, kind: GapKind, reason: str) -> Shape:
        """Record something that was read and cannot be followed, and return its shape."""
        self.uses.gaps[Gap(kind, reason)] = None
        return Shape.opaque(reason)

    def parts(self, table: exp.Expr) -> list[str]:
        """The folded parts of a table's name."""
        name = table.this
        if isinstance(name, exp.Parameter) and self.dialect.family == "tsql":
            return [f"@{name.name.lower()}"]
        if isinstance(name, exp.Func) and (
            name.name.lower() == "identifier" or name.key == "dynamicidentifier"
        ):
            return self._spelled(name.expressions[0] if name.expressions else name.this)
        written = table.parts if isinstance(table, exp.Table) else [table]
        if not all(isinstance(part, exp.Identifier) for part in written):
            raise NotUnderstood(_COMPUTED, GapKind.DYNAMIC_SQL)
        parts = list(map(self.dialect.table_part, written))
        refuse_template("".join(parts))
        if table.args.get("catalog") and not table.text("db"):
            parts.insert(1, "")
        return parts

    def _spelled(self, name: exp.Expr) -> list[str]:
        if not name.is_string:
            raise NotUnderstood(_COMPUTED, GapKind.DYNAMIC_SQL)
        return self.dialect.cursor(name.name).name()

    def column_names(self, alias: object) -> list[str]:
        """The names in `t(a, b)`."""
        return list(map(self.dialect.column, alias.columns)) if isinstance(alias, exp.TableAlias) else []

    def target(self, parts: Sequence[str]) -> Relation:
        """The existing table that a statement changes."""
        if (found := self.tables.find(parts)) is None:
            raise NotUnderstood(self._not_found(parts), GapKind.UNKNOWN_DATASET)
        return found

    def target_if_any(self, parts: Sequence[str]) -> Relation | None:
        """The same, for a statement that may say IF EXISTS. None only if the catalog rules it out."""
        return self.tables.find(parts) if self.tables.catalog.sees_every_table else self.target(parts)

    def new(self, parts: Sequence[str], *, temporary: bool = False) -> Relation:
        if (target := self.tables.place(parts, temporary=temporary)) is None:
            raise NotUnderstood(
                f"it is not known in which database {parts[-1]} is made", GapKind.UNKNOWN_DATASET
            )
        return target

    def source(self, relation: Relation, path: Sequence[str]) -> Source:
        """A table whose columns can be named. It becomes an input only if an edge comes from it."""
        if relation.asked:
            source = Source(path, self._shape(relation))
        else:
            source = Source(
                path, Shape.of(relation.dataset, None), lambda: self._shape(self.tables.described(relation))
            )
        source.relation = relation
        return source

    def read(self, relation: Relation, path: Sequence[str] = ()) -> Source:
        self.uses.reads[relation.dataset, relation.reader] = relation
        return self.source(relation, path)

    def read_table(self, table: exp.Expr) -> Source:
        try:
            return self.read_name(self.parts(table))
        except NotUnderstood as error:
            return Source([table.name], self.gap(error.kind, str(error)))

    def read_named(self, name: exp.Expr) -> Source:
        """A table whose name is given as a string."""
        try:
            return self.read_name(self._spelled(name))
        except NotUnderstood as error:
            return Source((), self.gap(error.kind, str(error)))

    def read_name(self, parts: Sequence[str]) -> Source:
        relation, written = self.tables.find(parts), ".".join(parts)
        if written.lower() in ("dual", "sys.dual") and not (relation and relation.exists):
            return Source(parts, Shape())
        if (
            self.watched
            and is_system(parts)
            and (
                len(parts) > 1
                or not relation
                or (self.dialect.family == "duckdb" and not written.startswith("pg_"))
            )
        ):
            return Source(parts, Shape.opaque(f"{written} describes the database and is no dataset"))
        if written in self.variables.rows:
            return Source(parts, self.gap(GapKind.UNKNOWN_DATASET, f"the rows of {written} are not traced"))
        if relation is None:
            return Source(parts, self.gap(GapKind.UNKNOWN_DATASET, self._not_found(parts)))
        return self.read(relation, [part for part in parts if part])

    def _not_found(self, parts: Sequence[str]) -> str:
        name = ".".join(parts)
        if self.tables.catalog.sees_every_table:
            return f"{name} is no table that the catalog knows; it may be a DataFrame or another object"
        return f"it is not known which schema on the search path holds {name}"

    def _shape(self, relation: Relation) -> Shape:
        key = relation.dataset, relation.reader
        if key not in self._shapes:
            self._schemas[relation.dataset] = relation.schema
            self._shapes[key] = Shape.of(relation.dataset, relation.schema)
        return self._shapes[key]

    def variable(self, parts: Sequence[str], *, sigil: bool = False) -> Flow | None:
        """The flow of a variable, or of a field of one. None if no statement has declared or set it."""
        name = parts[0].lower()
        if not sigil and name not in self.variables.declared:
            return None
        holder = self.tables.scratch(self.variables.key(name))
        if not holder.exists:
            return None if sigil else flow.unknown(FROM_PROGRAM)
        self.read(holder)
        return flow.field(flow.column(holder.dataset, parts[1] if parts[1:] else WHOLE), *parts[2:])

    def field_names(self, value: Flow) -> Sequence[str] | None:
        """The fields of a struct, or of the structs in an array. Empty if it has none; None if unknown."""
        direct = [origin for origin in value if origin.kind.is_direct]
        if len(direct) != 1 or direct[0].lands or direct[0].dataset is None:
            return flow.field_names(value)
        schema = self._schemas.get(direct[0].dataset) or ()
        written = next((field.type for field in schema if field.name == direct[0].column), None)
        kind = self.dialect.parse_type(written) if written else None
        for name in direct[0].picks:
            kind = {each.name.lower(): each.kind for each in members_of(kind) or ()}.get(name)
        members = members_of(kind)
        return None if members is None else [each.name for each in members]


def members_of(kind: exp.DataType | None) -> list[exp.ColumnDef] | None:
    is_array = False
    while kind and kind.is_type("array") and kind.expressions:
        kind, is_array = kind.expressions[0], True
    if kind is None:
        return None
    members = [each for each in kind.expressions if isinstance(each, exp.ColumnDef)]
    is_plain = is_array and not kind.is_type("struct", "array", "map")
    return members or ([] if is_plain else None)
