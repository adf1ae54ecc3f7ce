"""Sums up the statements that took effect as the lineage of one run.

Temporary tables, in-memory tables, variables, and tables that the run both wrote and then dropped or
renamed, fold away: edges lead through them, from real datasets to real datasets.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from lineage_emitters import flow, naming
from lineage_emitters.flow import Flow, Origin
from lineage_emitters.model import Change, DatasetId, Field, GapKind, Lineage, Read, Schema, Write
from lineage_emitters.sql import reports
from lineage_emitters.sql.contents import Contents, Layer, Schemas, note
from lineage_emitters.sql.shapes import Column, Rest, Shape
from lineage_emitters.sql.statements import Action, Statement, Step
from lineage_emitters.sql.traits import traits_of

__all__ = ["Executed", "summarise"]

_MAY_WRITE_ANYTHING = (GapKind.DYNAMIC_SQL, GapKind.UNOBSERVED)


@attrs.define
class Executed:
    statement: Statement
    rows: int | None  # Of all the times that it ran.


def summarise(
    executed: Sequence[Executed],
    schemas: Mapping[DatasetId, Schema | None],
    dialect: str | None,
    scratch: dict[DatasetId, Contents] | None = None,
) -> Lineage:
    """`schemas` are those of the written datasets at the end. `scratch` carries tables from run to run."""
    ledger = _Ledger(_passing(executed), {} if scratch is None else scratch)
    for each in executed:
        ledger.add(each.statement, each.rows)
    ledger.enter(())  # Leaves the branches that are still open.
    writes = tuple(reports.writes(ledger.real, schemas, ignore_case=traits_of(dialect).ignores_column_case))
    gaps = dict.fromkeys(gap for each in executed for gap in each.statement.gaps)
    sql = dict.fromkeys(each.statement.sql for each in executed if each.statement.sql)
    reads = tuple(ledger.reads(writes, schemas))
    routines = dict.fromkeys(routine for each in executed for routine in each.statement.routines)
    return Lineage(
        reads=reads,
        writes=tuple(reports.with_row_sources(each, ledger.real[each.dataset], reads) for each in writes),
        gaps=tuple(gaps),
        sql=tuple(sql),
        dialect=dialect,
        routines=tuple(routines),
    )


def _passing(executed: Iterable[Executed]) -> set[Step]:
    """The steps that wrote a table which a later step removed."""
    written: dict[DatasetId, list[Step]] = {}
    passing: set[Step] = set()
    for step in (step for each in executed for step in each.statement.steps):
        if removed := step.previous or (step.target if step.action is Action.DROP else None):
            passing.update(written.pop(removed.dataset, ()))
        if step.action is not Action.DROP:
            written.setdefault(step.target.dataset, []).append(step)
    return passing


class _Ledger:
    def __init__(self, passing: set[Step], scratch: dict[DatasetId, Contents]) -> None:
        self.real: dict[DatasetId, Contents] = {}
        self._passing = passing
        self._scratch = scratch
        self._hidden: set[DatasetId] = set()  # Real tables that are, for now, only on the way to others.
        self._read: Schemas = {}
        self._seen: Schemas = {}  # Every schema that an edge may start from.
        self._empty: set[DatasetId] = set()
        self._fresh_views: set[DatasetId] = set()  # Scratch views under which nothing has changed since.
        self._branches: list[tuple[int, dict[DatasetId, Contents | None]]] = []  # With what each overwrote.

    def add(self, statement: Statement, rows: int | None) -> None:
        if unseen := next((gap for gap in statement.gaps if gap.kind in _MAY_WRITE_ANYTHING), None):
            self._doubt_empty_tables(unseen.message)
        if not statement.steps and not statement.reads:
            return
        self.enter(statement.branch)
        self._refresh_views(statement)
        reads, keys = self._sources(statement)
        if not any(map(_is_scratch_view, statement.steps)):  # That reads nothing until it is read itself.
            note(self._read, reads)
        for step in statement.steps:
            counted = len(statement.steps) == 1 and not step.uncounted
            is_new = self._contents(step.target.dataset) is None
            if self._is_hidden(step.target.dataset) and not is_new:
                self._fresh_views.clear()
            self._step(step, rows if counted else None, reads, keys)
            if _is_scratch_view(step):
                self._scratch[step.target.dataset].view = statement
                self._fresh_views.add(step.target.dataset)

    def enter(self, branch: Sequence[int]) -> None:
        """Leave the branches that are over. Each may not have been taken, so what it overwrote returns."""
        while [number for number, _ in self._branches] != list(branch[: len(self._branches)]):
            _, overwritten = self._branches.pop()
            for dataset, before in overwritten.items():
                if self._branches:
                    self._branches[-1][1].setdefault(dataset, before)
                if now := self._contents(dataset):
                    self._store(dataset)[dataset] = now.or_as_before(before)
        self._branches += [(number, {}) for number in branch[len(self._branches) :]]

    def reads(self, writes: Iterable[Write], schemas: Mapping[DatasetId, Schema | None]) -> Iterator[Read]:
        sources = dict.fromkeys(edge.source for write in writes for edge in (*write.edges, *write.assumed))
        note(self._read, {dataset: self._seen[dataset] for dataset in sources if dataset in self._seen})
        for dataset, schema in self._read.items():
            # A table that was read before its commit had no types yet.
            types = {field.name: field.type for field in schemas.get(dataset) or ()}
            if types and schema:
                schema = tuple(Field(field.name, field.type or types.get(field.name)) for field in schema)
            yield Read(dataset=dataset, schema=schema)

    def _sources(self, statement: Statement) -> tuple[Schemas, Flow]:
        """The real datasets behind what a statement reads, and the keys on the way to them."""
        reads: Schemas = {}
        keys = flow.NOTHING
        for read in statement.reads:
            contents = self._contents(read.dataset) if self._is_hidden(read.dataset) else None
            if not naming.is_scratch(read.dataset) and not (contents and contents.whole):
                note(reads, {read.dataset: read.schema})
            if contents:
                note(reads, contents.reads)
                keys |= contents.keys
        return reads, keys

    def _doubt_empty_tables(self, reason: str) -> None:
        """A table that was made and not yet filled was probably made for the SQL that we cannot see."""
        while self._empty:
            if (
                (contents := self._contents(dataset := self._empty.pop()))
                and self._is_hidden(dataset)
                and not contents.counts
            ):
                contents.layers.append((Rest(reason),))

    def _refresh_views(self, statement: Statement) -> None:
        """Work out again the scratch views that it reads, the innermost first. Chains of them can be long."""
        work = [(read.dataset, False) for read in statement.reads]
        while work:
            dataset, is_ready = work.pop()
            view = self._scratch[dataset].view if dataset in self._scratch else None
            if view and is_ready:
                self._step(view.steps[0], None, *self._sources(view))
                self._scratch[dataset].view = view
            elif view and dataset not in self._fresh_views:
                self._fresh_views.add(dataset)
                work += [(dataset, True), *((read.dataset, False) for read in view.reads)]

    def _is_hidden(self, dataset: DatasetId) -> bool:
        return naming.is_scratch(dataset) or dataset in self._hidden

    def _store(self, dataset: DatasetId) -> dict[DatasetId, Contents]:
        return self._scratch if naming.is_scratch(dataset) else self.real

    def _contents(self, dataset: DatasetId) -> Contents | None:
        return self._store(dataset).get(dataset)

    def _to_change(self, dataset: DatasetId, existed: bool | None) -> Contents:
        contents = self._contents(dataset)
        if self._branches and dataset not in self._branches[-1][1]:
            self._branches[-1][1][dataset] = contents and contents.copy()
        return contents or Contents(existed=existed)

    def _step(self, step: Step, rows: int | None, reads: Schemas, keys: Flow) -> None:
        dataset, action = step.target.dataset, step.action
        old = self._to_change(dataset, step.target.exists)
        # A table that is rebuilt from itself leads back to what it was built from.
        rewrites = action.replaces or action in (Action.REFILL, Action.ALTER)
        also_hidden = dataset if rewrites and old.whole else None
        columns, layers = self._resolve_shape(step.shape, also_hidden)
        keys |= self._resolve(step.shape.keys, also_hidden) | (
            old.keys if also_hidden in reads else flow.NOTHING
        )
        new = self._emptied(old, step) if action.empties else old
        if action is Action.DEFINE:
            new.generated = columns
            self._empty.add(dataset)
        elif action is Action.ALTER:
            self._alter(new, step)
        if step.previous:
            keys |= self._move(step.previous.dataset, step, new)
        if action is Action.ALTER or (
            step.overwrites and (self._is_hidden(dataset) or not _reads_itself(columns, dataset))
        ):
            for column in columns:
                new.forget(column.name or "")
        if step.assumed:
            new.assume(columns)
        else:
            new.fill(columns, layers, fresh=action.replaces)
        self._account(new, step, rows, reads, keys)

    def _emptied(self, old: Contents, step: Step) -> Contents:
        action = step.action
        new = Contents(existed=old.existed, change=_change(action, old), whole=not step.external)
        new.made = old.made or (action.replaces and not step.external)
        new.is_from_query = action in (Action.BUILD, Action.VIEW)
        if action in (Action.TRUNCATE, Action.REFILL):
            new.generated, new.former, new.is_view = old.generated, old.former, old.is_view
            new.fill(old.generated, (), fresh=True)
        new.slices = None
        return new

    def _account(self, new: Contents, step: Step, rows: int | None, reads: Schemas, keys: Flow) -> None:
        dataset = step.target.dataset
        if step.action.writes_rows:
            new.counts.append(rows)
            new.change = Change.OVERWRITE if new.change is Change.TRUNCATE else new.change
        new.keys |= keys
        new.is_view |= step.is_view
        new.possible = False
        new.keep_to(step)
        note(new.reads, reads)
        if not step.action.replaces:
            note(self._seen, {dataset: step.target.schema})
        self._store(dataset)[dataset] = new
        if step in self._passing:
            self._hidden.add(dataset)
        elif step.action is Action.DROP:
            self._hidden.discard(dataset)

    def _alter(self, contents: Contents, step: Step) -> None:
        contents.change = contents.change or Change.ALTER
        contents.is_from_query &= any(isinstance(key, int) for key in contents.columns)
        for before, after in step.renamed:
            is_written = contents.key_of(before) in contents.columns or contents.layers
            traced = contents.get(before) if is_written else flow.NOTHING
            if not contents.whole and not is_written:
                traced = flow.column(step.target.dataset, before)
            contents.forget(before)
            if after and (traced or is_written):
                contents.forget(after)
                contents.fill([Column(after, traced)], (), fresh=False)

    def _move(self, dataset: DatasetId, step: Step, new: Contents) -> Flow:
        """Finish the rename of a dataset, and return the keys that come with it."""
        assert step.previous is not None
        old = self._to_change(dataset, step.previous.exists)
        is_older = not (old.made or old.existed is False or naming.is_scratch(dataset))
        new.former, new.is_view = dataset if is_older else old.former, old.is_view
        keys = flow.NOTHING
        if self._is_hidden(dataset):
            new.counts, new.reads, new.assumed, keys = old.counts, old.reads, old.assumed, old.keys
            new.branched = old.branched
        if not naming.is_scratch(dataset) and not (old.whole and self._is_hidden(dataset)):
            note(self._seen, {dataset: step.previous.schema})
            note(new.reads, {dataset: step.previous.schema})
        if not self._is_hidden(step.target.dataset) and step not in self._passing:
            note(self._read, new.reads)
        self._hidden.discard(dataset)
        self._store(dataset)[dataset] = Contents(
            existed=old.existed, change=Change.DROP, whole=True, made=old.made
        )
        return keys

    def _resolve(self, given: Flow, also_hidden: DatasetId | None) -> Flow:
        passed = [
            each
            for each in given
            if each.dataset and (self._is_hidden(each.dataset) or each.dataset == also_hidden)
        ]
        return given.difference(passed).union(*map(self._behind, passed)) if passed else given

    def _behind(self, origin: Origin) -> Flow:
        """What was put into the column of a hidden table that this comes from."""
        assert origin.dataset is not None
        contents = self._contents(origin.dataset)
        found = flow.behind(origin, contents.get(origin.column)) if contents else flow.NOTHING
        if contents and contents.whole:
            return found
        return found | (
            flow.unknown(_outside(origin.dataset)) if naming.is_scratch(origin.dataset) else {origin}
        )

    def _resolve_shape(self, shape: Shape, also_hidden: DatasetId | None) -> tuple[list[Column], list[Layer]]:
        columns = [Column(name, self._resolve(each, also_hidden)) for name, each in shape.columns]
        layers: list[Layer] = []
        for rest in shape.rest:
            value = None if rest.value is None else self._resolve(rest.value, also_hidden)
            rest = rest._replace(value=value, also=self._resolve(rest.also, also_hidden))
            if rest.dataset and (self._is_hidden(rest.dataset) or rest.dataset == also_hidden):
                more, behind = self._spread(rest, rest.dataset)
                columns += more
                layers += behind
            else:
                layers.append((rest,))
        # Of the tables in one query, only one gives each column.
        return columns, [tuple(rest for layer in layers for rest in layer)] if len(shape.rest) > 1 else layers

    def _spread(self, rest: Rest, dataset: DatasetId) -> tuple[list[Column], list[Layer]]:
        """The unlisted columns of a hidden table, as far as we know what was put into them."""
        contents = self._contents(dataset) or Contents(existed=None)
        columns = [
            Column(
                each.name,
                (each.flow if isinstance(key, int) else self._behind(Origin(dataset, each.name or "")))
                | rest.also,
            )
            for key, each in contents.columns.items()
            if key not in rest.without
        ]
        layers = [
            tuple(each.less(rest.without)._replace(also=each.also | rest.also) for each in layer)
            for layer in contents.layers
        ]
        if not contents.whole:
            layers.append((Rest(_outside(dataset)) if naming.is_scratch(dataset) else rest,))
        elif contents.assumed is not None:
            layers.append((Rest(rest.reason),))
        return columns, layers


def _is_scratch_view(step: Step) -> bool:
    return step.action is Action.VIEW and naming.is_scratch(step.target.dataset)


def _reads_itself(columns: Iterable[Column], dataset: DatasetId) -> bool:
    return any(origin.dataset == dataset for column in columns for origin in column.flow)


def _outside(dataset: DatasetId) -> str:
    return (
        f"{dataset.name.rpartition('.')[2]} is temporary or in memory, and was filled where we could not see"
    )


def _change(action: Action, old: Contents) -> Change:
    if action is Action.DROP:
        return Change.DROP
    if action in (Action.TRUNCATE, Action.REFILL):
        return old.change if old.change in (Change.CREATE, Change.OVERWRITE) else Change.TRUNCATE
    return Change.CREATE if old.existed is False else Change.OVERWRITE
