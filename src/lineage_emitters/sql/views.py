"""Leads a statement's edges through the views that it reads, to their tables. The views stay inputs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection

import attrs

from lineage_emitters import flow
from lineage_emitters.flow import Flow
from lineage_emitters.model import DatasetId, Gap, GapKind, Routine
from lineage_emitters.model import Transformation as Kind
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.limits import MAX_NESTED_VIEWS, MAX_VIEWS
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Statement, Step
from lineage_emitters.sql.tables import Tables

# The analysed query of a view. None for a table; a gap for a view whose definition cannot be had.
Definition = Callable[[Relation], Statement | Gap | None]


def digest(definition: str) -> str:
    return hashlib.sha256(definition.encode(errors="replace")).hexdigest()


def defined_by(view: Relation, sql: str, analysed: Statement) -> Statement:
    """`analysed` is the view's query, or the statement that creates it."""
    shape = analysed.steps[0].shape if analysed.steps else analysed.result
    routine = Routine(view.dataset, "view", digest(sql))
    return attrs.evolve(analysed, steps=(), result=shape, routines=(routine, *analysed.routines))


class Views:
    """For one statement."""

    def __init__(self, tables: Tables, definition: Definition) -> None:
        self._tables = tables
        self._definition = definition
        self._known: dict[DatasetId, Statement | None] = {}
        self._depth = 0

    def traced(self, statement: Statement, only: Collection[DatasetId] | None = None) -> Statement:
        if any(step.action is Action.VIEW and step.target.table for step in statement.steps):
            return statement  # It reads nothing yet, and its edges lead to what it names, as in dbt.
        changed = [
            step.target.dataset for step in statement.steps if step.in_place or step.action is Action.DELETE
        ]
        named = dict.fromkeys([*(read.dataset for read in statement.reads), *changed])
        views = {each: view for each in named if (only is None or each in only) and (view := self.of(each))}
        if not views:
            return statement
        shapes = {dataset: view.result for dataset, view in views.items() if view.result}
        keys = flow.merge(shape.keys for shape in shapes.values())
        reads = {each.dataset: each for view in (statement, *views.values()) for each in view.reads}
        return attrs.evolve(
            statement,
            reads=tuple(reads.values()),
            steps=tuple(
                attrs.evolve(step, shape=_through(step.shape, shapes, keys)) for step in statement.steps
            ),
            result=statement.result and _through(statement.result, shapes, keys),
            gaps=tuple({gap: None for each in (statement, *views.values()) for gap in each.gaps}),
            routines=tuple({one: None for each in (statement, *views.values()) for one in each.routines}),
        )

    def of(self, dataset: DatasetId) -> Statement | None:
        """A view's query, down to its tables and under the view's own column names."""
        if dataset not in self._known:
            self._known[dataset] = None
            if relation := self._tables.relation_of(dataset):
                self._known[dataset] = self._view(relation)
        return self._known[dataset]

    def written_through(self, step: Step) -> Step | None:
        """The same write, to the one table behind an updatable view. None if that cannot be told."""
        view = self.of(step.target.dataset)
        if view is None or view.result is None:
            return None
        copied = {
            name: origin
            for name, origins in view.result.columns
            for origin in origins
            if len(origins) == 1 and origin.kind is Kind.IDENTITY and origin.dataset
        }
        tables = {origin.dataset for origin in copied.values() if origin.dataset}
        if len(tables) != 1 or step.shape.rest or any(each.name not in copied for each in step.shape.columns):
            return None
        if (table := self._tables.relation_of(tables.pop())) is None:
            return None
        columns = (Column(copied[name].column, each) for name, each in step.shape.columns)
        action = Action.DELETE if step.action is Action.TRUNCATE else step.action
        keys = step.shape.keys | (view.result.keys if action is Action.DELETE else flow.NOTHING)
        return attrs.evolve(
            step, action=action, target=table, shape=Shape(columns, keys=keys), overwrites=False, slices=()
        )

    def _view(self, relation: Relation) -> Statement | None:
        found: Statement | Gap | None
        if made := relation.made_by:
            found = attrs.evolve(made, steps=(), result=made.steps[0].shape)
        else:
            found = self._definition(relation)
        if found is None or isinstance(found, Gap):
            return Statement(gaps=(found,)) if found else None
        if self._depth >= MAX_NESTED_VIEWS or sum(map(bool, self._known.values())) >= MAX_VIEWS:
            message = f"the view {relation.dataset.name} is not traced: there are too many views behind it"
            return Statement(gaps=(Gap(GapKind.LIMIT, message),))
        self._depth += 1
        found = self.traced(found)
        self._depth -= 1
        shape, names = found.result, [field.name for field in relation.schema or ()]
        if shape is None or shape.rest or len(shape.columns) != len(names):
            message = f"the columns of the view {relation.dataset.name} are not traced to its tables"
            return attrs.evolve(found, result=None, gaps=(*found.gaps, Gap(GapKind.UNSUPPORTED, message)))
        return attrs.evolve(found, result=shape.renamed(names))


def _through(shape: Shape, views: dict[DatasetId, Shape], keys: Flow) -> Shape:
    def behind(given: Flow) -> Flow:
        passed = [each for each in given if each.dataset in views]
        found = (flow.behind(each, views[each.dataset].get(each.column)) for each in passed if each.dataset)
        return given.difference(passed).union(*found)

    rest = (
        each._replace(value=each.value and behind(each.value), also=behind(each.also)) for each in shape.rest
    )
    return Shape(
        (Column(name, behind(each)) for name, each in shape.columns), rest, behind(shape.keys) | keys
    )
