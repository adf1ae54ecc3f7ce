"""The columns that a query or a table offers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from lineage_emitters import flow
from lineage_emitters.flow import NOTHING, Flow
from lineage_emitters.model import DatasetId, Field, Schema
from lineage_emitters.sql.misses import missed

FROM_PROGRAM = "its value comes from the program: a parameter, a variable, or rows written into the SQL"


class Column(NamedTuple):
    name: str | None  # None: the engine makes one up.
    flow: Flow


class Rest(NamedTuple):
    """Columns that we cannot list, though we may know where one comes from once it is named."""

    reason: str
    dataset: DatasetId | None = None  # Each is that dataset's column of the same name,
    value: Flow | None = None  # or this value's field of the same name.
    also: Flow = NOTHING  # What else feeds each of them.
    without: frozenset[str] = frozenset()  # Names, in lower case, that are not among them.
    unlikely: bool = False  # There may be none, so a name belongs here only if it can belong nowhere else.
    expected: tuple[str, ...] = ()  # Names, in lower case, that belong here rather than in any other rest.

    def get(self, name: str) -> Flow:
        if self.dataset:
            return flow.column(self.dataset, name) | self.also
        return flow.unknown(self.reason) if self.value is None else flow.field(self.value, name) | self.also

    def less(self, names: Iterable[str]) -> Rest:
        return self._replace(without=self.without | {name.lower() for name in names})


class Shape:
    """Columns in order. If there is any `rest`, positions are unknown and only names can be followed."""

    def __init__(
        self, columns: Iterable[Column] = (), rest: Iterable[Rest] = (), keys: Flow = NOTHING
    ) -> None:
        self.columns = tuple(columns)
        self.rest = tuple(dict.fromkeys(rest))
        self.keys = keys  # What decided which rows there are, and their order.

    @classmethod
    def of(cls, dataset: DatasetId, schema: Schema | None) -> Shape:
        if schema is None:
            # Scratch tables and results have a namespace in angle brackets, and a prefix that is ours.
            name = dataset.name.rpartition(".")[2] if dataset.namespace[0] == "<" else dataset.name
            return cls(rest=[Rest(f"the columns of {name} are not known", dataset)])
        return _TableShape(dataset, schema)

    @classmethod
    def opaque(cls, reason: str, keys: Flow = NOTHING) -> Shape:
        return cls(rest=[Rest(reason)], keys=keys)

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns:
            if column.name is not None:
                index.setdefault(column.name.lower(), []).append(column)
        return index

    def named(self, name: str) -> Sequence[Column]:
        """Letter case is only a tie-breaker: the engine accepted the statement, so the name does match."""
        found = self._by_name.get(name.lower(), ())
        return [column for column in found if column.name == name] or found if len(found) > 1 else found

    def get(self, name: str) -> Flow:
        """The flow of a column that must be in this shape."""
        found = self.named(name)
        return found[0].flow if found else from_rest(self.rest, name)

    def with_keys(self, keys: Iterable[flow.Origin]) -> Shape:
        return Shape(self.columns, self.rest, self.keys.union(keys))

    def less(self, names: Iterable[str]) -> Shape:
        gone = {name.lower() for name in names}
        kept = (column for column in self.columns if (column.name or "").lower() not in gone)
        return Shape(kept, (rest.less(gone) for rest in self.rest), self.keys)

    def renamed(self, names: Sequence[str]) -> Shape:
        """With new names for the leading columns, as in `t(a, b)`."""
        if not names:
            return self
        if self.rest and not (len(names) == len(self.columns) and all(rest.unlikely for rest in self.rest)):
            reason = self.why_unordered()
            return Shape((Column(name, flow.unknown(reason)) for name in names), [Rest(reason)], self.keys)
        renamed = [Column(name, column.flow) for name, column in zip(names, self.columns, strict=False)]
        missing = flow.unknown("there are more names than columns")
        renamed += [Column(name, missing) for name in names[len(renamed) :]]
        return Shape([*renamed, *self.columns[len(names) :]], keys=self.keys)

    def schema(self) -> Schema | None:
        """The columns of a table made from this, if the engine has no names to make up."""
        names = [column.name for column in self.columns if column.name is not None]
        complete = not self.rest and len({name.lower() for name in names}) == len(self.columns)
        return tuple(map(Field, names)) if complete else None

    def why_unordered(self) -> str:
        return self.rest[0].reason

    def everything(self) -> Flow:
        listed = flow.merge(column.flow for column in self.columns)
        return listed.union(
            *(flow.unknown(rest.reason) if rest.value is None else rest.value for rest in self.rest)
        )

    def as_struct(self) -> Flow:
        """A whole row as one value."""
        return flow.struct(self.columns) | Shape(rest=self.rest).everything()


class _TableShape(Shape):
    """Most queries name few of a table's columns, so each is made when it is first named."""

    def __init__(self, dataset: DatasetId, schema: Schema) -> None:
        self.rest, self.keys = (), NOTHING
        self._dataset = dataset
        self._names = [field.name for field in schema]
        self._spellings = dict(zip(map(str.lower, self._names), self._names, strict=True))
        self._made: dict[str, Sequence[Column]] = {}

    @cached_property
    def columns(self) -> tuple[Column, ...]:  # type: ignore[override]
        return tuple(Column(name, flow.column(self._dataset, name)) for name in self._names)

    def named(self, name: str) -> Sequence[Column]:
        if (spelling := self._spellings.get(name.lower())) is None:
            return ()
        if len(self._spellings) < len(self._names):
            return super().named(name)
        if spelling not in self._made:
            self._made[spelling] = [Column(spelling, flow.column(self._dataset, spelling))]
        return self._made[spelling]


def from_rest(rests: Sequence[Rest], name: str) -> Flow:
    possible = candidates(rests, name)
    if not possible:
        return missed(name, f"column {name}")
    if any(rest[:4] != possible[0][:4] for rest in possible):  # The fields that `Rest.get` uses.
        return flow.unknown(
            f"column {name} is ambiguous: it could be in several tables whose columns are not known"
        )
    return possible[0].get(name)


def candidates(rests: Sequence[Rest], name: str) -> list[Rest]:
    possible = [rest for rest in rests if name.lower() not in rest.without]
    if len(possible) > 1 and (expected := [rest for rest in possible if name.lower() in rest.expected]):
        return expected
    return [rest for rest in possible if not rest.unlikely] or possible
