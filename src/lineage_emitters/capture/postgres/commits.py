"""Hands a committed transaction to its runs, with the schemas that it left."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lineage_emitters.capture.postgres.analysis import Analysis
from lineage_emitters.capture.postgres.names import Names
from lineage_emitters.capture.postgres.texts import DIALECT
from lineage_emitters.capture.postgres.transaction import Part
from lineage_emitters.capture.profiling import postgres_scan
from lineage_emitters.model import DatasetId, Schema
from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.statements import Action, Step


def record(parts: Sequence[Part], names: Names, analysis: Analysis) -> None:
    for recording in {part.recording: None for part in parts}:
        executed: list[Executed] = []
        schemas: dict[DatasetId, Schema | None] = {}
        for each in (each for part in parts if part.recording is recording for each in part.history):
            if each.statement.gaps:
                each.statement = analysis.completed(each.statement)
            executed.append(each)
            for step in each.statement.steps:
                if step.action is not Action.DROP and (step.target.table or step.target.location):
                    schemas[step.target.dataset] = _schema(step, names)
                if recording.scanners is not None and (table := step.target.table):
                    role, new_side = names.state.settings.get("role"), names.catalog.side.spare
                    recording.scanners[step.target.dataset] = partial(
                        postgres_scan.scan, new_side, role, table
                    )
        recording.add_all(executed, schemas, dialect=DIALECT)


def _schema(step: Step, names: Names) -> Schema | None:
    target = step.target
    if target.table is None:
        return step.shape.schema()
    if target.schema and not names.state.has_defined:
        return target.schema
    names.catalog.refresh()
    if found := names.catalog.table(target.table.schema or "", target.table.name):
        return found.schema
    return (names.session.tables.as_changed(target.dataset) or target).schema
