"""Enters in a run's ledger what a query, with those inside it, has done."""

from __future__ import annotations

import attrs

from lineage_emitters.guard import shielded
from lineage_emitters.model import DatasetId, GapKind, Write
from lineage_emitters_spark import commands, counts, datasets, definitions, jdbc
from lineage_emitters_spark.inputs import Inputs, infers_a_schema
from lineage_emitters_spark.queries import Query
from lineage_emitters_spark.steps import Step, steps
from lineage_emitters_spark.writes import write_of


def enter_reading(query: Query, inputs: Inputs) -> None:
    """Of one query that changes nothing, without those inside it."""
    if (
        query.plan is None
        or infers_a_schema(query)
        or (query.plan.commands() and "query" not in query.plan.root)
    ):
        return
    with shielded("work out what a Spark query reads", inputs.ledger.gaps):
        if query.end.get("name") in ("checkpoint", "localCheckpoint") and query.has_succeeded:
            inputs.seals.add(inputs.seal(query.plan, 0), query.end.get("rdd"))
        elif not query.plan.commands() or commands.writes_nowhere(query.plan.root):
            inputs.resolver(query.plan)


def enter_command(query: Query, inputs: Inputs) -> None:
    with shielded("work out a Spark query's lineage", inputs.ledger.gaps):
        for step in steps(query):
            _enter(step, inputs)


def _enter(step: Step, inputs: Inputs) -> None:
    command, query, ledger = step.command, step.query, inputs.ledger
    assert query.plan is not None
    if commands.is_definition(command):
        if query.has_succeeded:
            definitions.enter(command, query, inputs)
        return
    resolver = inputs.resolver(query.plan)
    if commands.verb(command) != "write":
        ledger.gap(GapKind.UNSUPPORTED, f"what {command['class']} changes is not traced")
        return
    target, name = step.target, datasets.in_catalog(step.target)
    known = inputs.tables.find(name)
    dataset = next(iter(datasets.names(target)), known.dataset if known else name)
    if dataset is None:
        what = command.get("sink") or target.get("format") or command["class"]
        ledger.gap(GapKind.UNKNOWN_DATASET, f"the query writes to a {what}, which could not be named")
    elif not all(each.has_succeeded for each in (*step.around, query)):
        _enter_failed(step, dataset, inputs)
    else:
        if "loads" in target:
            inputs.read_paths([target["loads"]])
        write = write_of(step, dataset, resolver)
        ledger.add_gaps(jdbc.doubts(target))
        if step.commit.get("aside"):
            ledger.gap(
                GapKind.UNSUPPORTED, "the rows went to a branch, so the table itself lacks them", dataset
            )
        if _was_skipped(step, write):
            ledger.gap(
                GapKind.UNKNOWN_OUTCOME, "the write was skipped, as its target exists, or it had no rows"
            )
        else:
            inputs.tables.note(None if "jdbc" in target else write.table, dataset, write.schema)
            ledger.write(write)


def _was_skipped(step: Step, write: Write) -> bool:
    """A command that hands the writing on has not, if it is left as the step."""
    command = step.command
    if commands.delegates(command):
        return command.get("mode") == "Ignore" or bool(command.get("ignoreIfExists"))
    return command.get("mode") == "Ignore" and not write.rows


def _enter_failed(step: Step, dataset: DatasetId, inputs: Inputs) -> None:
    """Only some sinks undo a write that fails."""
    target, ledger = step.target, inputs.ledger
    if "jdbc" in target and (rows := counts.by_tasks(step).rows):  # Each task commits for itself.
        assert step.query.plan is not None
        write = write_of(step, dataset, inputs.resolver(step.query.plan))
        ledger.write(attrs.evolve(write, rows=rows))
    is_cleared = step.mode.startswith("overwrite") and target.get("provider") not in ("delta", "iceberg")
    if is_cleared or "jdbc" in target or "kafka" in target:
        ledger.gap(GapKind.UNKNOWN_OUTCOME, "the write did not finish, and may be partly done", dataset)
