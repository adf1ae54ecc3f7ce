"""What one run has put into one dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import Change, DatasetId, Schema, Slice
from lineage_emitters.sql.limits import MAX_SLICES
from lineage_emitters.sql.shapes import Column, Rest, candidates, from_rest
from lineage_emitters.sql.statements import Action, Statement, Step

Schemas = dict[DatasetId, Schema | None]
Layer = tuple[Rest, ...]  # The columns of one write that could not be listed.

_UNNAMED = "the engine makes up the name of a column that has no alias"


@attrs.define
class Contents:
    existed: bool | None
    change: Change | None = None
    made: bool = False  # This run created it, at some point.
    former: DatasetId | None = None  # Its name before this run, which has renamed it.
    is_view: bool = False
    is_from_query: bool = False  # One query gave all of its columns.
    whole: bool = False  # Nothing in it is older than this run.
    columns: dict[str | int, Column] = attrs.field(factory=dict)  # By lower-case name, else by position.
    layers: list[Layer] = attrs.field(factory=list)
    assumed: dict[str, Flow] | None = None  # Under guessed names.
    keys: Flow = flow.NOTHING
    counts: list[int | None] = attrs.field(factory=list)
    reads: Schemas = attrs.field(factory=dict)
    generated: list[Column] = attrs.field(factory=list)  # They outlast a TRUNCATE.
    view: Statement | None = None  # Of a scratch view, which shows its tables as they are when it is read.
    slices: list[Slice] | None = attrs.field(factory=list)  # None: a write kept to no slice.
    is_cleared: bool = False  # A slice was deleted, to make way for a load.
    possible: bool = False  # Only branches have written it.
    branched: bool = False  # Some branch has.

    def copy(self) -> Contents:
        return attrs.evolve(
            self,
            columns=dict(self.columns),
            layers=list(self.layers),
            assumed=self.assumed and dict(self.assumed),
            counts=list(self.counts),
            reads=dict(self.reads),
            slices=self.slices and list(self.slices),
        )

    def key_of(self, name: str) -> str:
        """Letter case counts only between columns that differ in nothing else."""
        return f'"{name}' if f'"{name}' in self.columns else name.lower()

    def get(self, name: str) -> Flow:
        found = [self._written(name)]
        if self.assumed is not None:
            found.append(flow.unknown("it passed through a table whose columns are not known"))
        if self.key_of(name) not in self.columns and any(isinstance(key, int) for key in self.columns):
            found.append(flow.unknown("a column without an alias passed through a temporary table"))
        return flow.merge(found)

    def fill(self, columns: Sequence[Column], layers: Iterable[Layer], *, fresh: bool) -> None:
        """`fresh`: these columns make the table, so the engine renames any that come twice."""
        for position, column in enumerate(columns):
            key: str | int = position if column.name is None else self.key_of(column.name)
            if fresh and (first := self.columns.get(key)):
                key = position if first.name == column.name else f'"{column.name}'
            before = self.columns.get(key)
            self.columns[key] = Column(before.name, before.flow | column.flow) if before else column
        names = [column.name for column in columns if column.name is not None]
        for layer in layers:
            if (layer := tuple(rest.less(names) for rest in layer)) and layer not in self.layers:
                self.layers.append(layer)

    def assume(self, columns: Iterable[Column]) -> None:
        self.assumed = self.assumed or {}
        for name, traced in columns:
            if name is not None:
                self.assumed[name] = self.assumed.get(name, flow.NOTHING) | traced

    def forget(self, name: str) -> None:
        self.columns.pop(self.key_of(name), None)
        self.layers = [tuple(rest.less([name]) for rest in layer) for layer in self.layers]

    def keep_to(self, step: Step) -> None:
        """Follow the slices: those of a step, or else, for a load, those that were cleared for it."""
        if self.slices is None or step.action not in (Action.ADD, Action.DELETE):
            return
        if step.slices:
            self.slices += [each for each in step.slices if each not in self.slices]
            is_purge = all(bound.operator in ("<", "<=") for each in step.slices for bound in each)
            self.is_cleared |= step.action is Action.DELETE and not is_purge
            self.slices = self.slices if len(self.slices) <= MAX_SLICES else None
        elif step.action is Action.DELETE or step.in_place or not self.is_cleared:
            self.slices = None

    def or_as_before(self, before: Contents | None) -> Contents:
        """What is there after a branch that wrote this, and may not have been taken."""
        if before is None:
            return attrs.evolve(
                self, possible=True, branched=True, whole=self.whole and self.existed is False
            )
        if self.change is Change.DROP or before.change is Change.DROP:
            kept = before if self.change is Change.DROP else attrs.evolve(self, possible=before.possible)
            return attrs.evolve(kept, branched=True)
        both = self.copy()
        for key, column in before.columns.items():
            both.columns[key] = Column(column.name, column.flow | both.columns.get(key, column).flow)
        both.layers += [layer for layer in before.layers if layer not in both.layers]
        if before.assumed is not None:
            both.assume(map(Column._make, before.assumed.items()))
        note(both.reads, before.reads)
        return attrs.evolve(
            both,
            change=before.change,
            whole=self.whole and before.whole,
            keys=self.keys | before.keys,
            counts=[None],
            is_view=self.is_view and before.is_view,
            is_from_query=False,
            possible=before.possible,
            branched=True,
        )

    def named(self, schema: Schema | None) -> dict[str, Flow]:
        """The written columns, under the names that the dataset really has."""
        if schema is None:
            return {
                each.name: self._written(each.name)
                for key, each in self.columns.items()
                if isinstance(key, str) and each.name
            }
        others = [field.name for field in schema if self.key_of(field.name) not in self.columns]
        unnamed = [
            each.flow
            for key, each in self.columns.items()
            if isinstance(key, int) or self._is_twin(key, schema)
        ]
        if (unnamed and self.layers) or (
            self.is_from_query and not self.layers and len(others) != len(unnamed)
        ):
            found = dict.fromkeys(others, flow.unknown("it is not known which expression gave the column"))
        elif self.layers:
            found = {
                name: self._written(name)
                for name in others
                if any(candidates(each, name) for each in self.layers)
            }
        else:  # With none unnamed, the others were left to their defaults.
            found = dict(zip(others, unnamed, strict=False))
        listed = {
            field.name: self._written(field.name)
            for field in schema
            if self.key_of(field.name) in self.columns
        }
        return {
            field.name: each
            for field in schema
            if (each := found.get(field.name, listed.get(field.name))) is not None
        }

    def unlisted(self) -> list[str]:
        """Why some written columns cannot be named without the dataset's schema."""
        reasons = [rest.reason for layer in self.layers for rest in layer]
        return list(dict.fromkeys(reasons + [_UNNAMED] * any(isinstance(key, int) for key in self.columns)))

    def _written(self, name: str) -> Flow:
        listed = self.columns.get(self.key_of(name))
        unlisted = (from_rest(layer, name) for layer in self.layers if candidates(layer, name))
        return (listed.flow if listed else flow.NOTHING).union(*unlisted)

    def _is_twin(self, key: str | int, schema: Schema) -> bool:
        """Whether it differs from another column only in case, and the engine has renamed it for that."""
        return isinstance(key, str) and key[:1] == '"' and all(field.name != key[1:] for field in schema)


def note(known: Schemas, more: Mapping[DatasetId, Schema | None]) -> None:
    """Add schemas. A dataset that was read in two forms has the columns of both."""
    for dataset, schema in more.items():
        before = known.setdefault(dataset, schema)
        if before is None or schema is None:
            known[dataset] = None
        elif before is not schema:
            names = {field.name for field in before}
            known[dataset] = (*before, *(field for field in schema if field.name not in names))
