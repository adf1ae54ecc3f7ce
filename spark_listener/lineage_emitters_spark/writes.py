"""What a command that writes rows has done to its target."""

from __future__ import annotations

import re
from collections.abc import Sequence

import attrs

from lineage_emitters import flow
from lineage_emitters.events import remarks
from lineage_emitters.flow import Flow
from lineage_emitters.model import Change, DatasetId, Gap, GapKind, Schema, Write
from lineage_emitters_spark import changes, commands, counts, datasets, partitions
from lineage_emitters_spark.columns import Resolver
from lineage_emitters_spark.plans import TOO_LARGE, Node
from lineage_emitters_spark.steps import Step

_KAFKA_COLUMNS = ("key", "value", "headers", "partition")  # A writer ignores any other.
_BY_NAME = re.compile(
    r"SaveIntoDataSourceCommand|WriteToMicroBatchDataSource(V1)?|\w+AsSelect(Command)?|Save\w+"
)


def write_of(step: Step, dataset: DatasetId, resolver: Resolver) -> Write:
    command, target, commit, mode = step.command, step.target, step.commit, step.mode
    counted = counts.written(step)
    columns: list[str] = next(
        filter(None, (each.get("partitionColumns") for each in (command, target, commit))), []
    )
    change = Change.CREATE if step.creates and step.is_whole else None
    write = Write(
        dataset=dataset,
        schema=_schema(step, resolver),
        table=None if (name := datasets.in_catalog(target)) == dataset else name,
        version=commit.get("version"),
        change=Change.OVERWRITE if mode == "overwrite" else change,
        rows=counted.rows,
        size=counted.size,
        files=counted.files,
        slices=() if changes.operation(command) else partitions.written(step, columns, counted.partitions),
        output_facets=remarks.write(
            mode,
            partition_columns=columns,
            partitions=counted.partitions,
            rows=counted.changed,
            counts_copies=counted.has_copies,
        ),
    )
    return _traced(write, step, resolver)


def _traced(write: Write, step: Step, resolver: Resolver) -> Write:
    command = step.command
    if changes.operation(command) and command["class"] != "InsertOnlyMerge":
        columns, keys = changes.assigned(command, resolver, write.dataset)
    elif "query" in command:
        _, flows, keys = resolver.result(command["query"])
        names = _names(command)
        if len(flows) != len(names):
            flows = [flow.unknown(TOO_LARGE)] * len(names)
        columns = dict.fromkeys(command.get("staticPartition", ()), flow.NOTHING)
        columns.update(zip(names, flows, strict=True))
    else:
        gap = Gap(GapKind.UNTRACED_COLUMN, f"{command['class']} shows no columns", write.dataset)
        return attrs.evolve(write, gaps=(gap,))
    return flow.traced(write, _spelled_as(write.schema, columns), keys)


def _spelled_as(schema: Schema | None, columns: dict[str, Flow]) -> dict[str, Flow]:
    """Spark matches names in any letter case. What the table does not have, it does not store."""
    exact = {field.name: field.name for field in schema or ()}
    spelling = {name.lower(): name for name in exact} | exact
    named = ((spelling.get(name) or spelling.get(name.lower()), each) for name, each in columns.items())
    return {name: each for name, each in named if name}


def _names(command: Node) -> Sequence[str]:
    """Where each column of the query goes."""
    if names := command.get("outputColumnNames"):
        return list(names)
    declared = commands.target(command).get("schema") or ()
    by_name = command.get("isByName") or _BY_NAME.fullmatch(command["class"])
    return [
        name
        for name, _ in (
            command["columns"] if by_name or len(declared) != len(command["columns"]) else declared
        )
    ]


def _schema(step: Step, resolver: Resolver) -> Schema | None:
    command = step.command
    given = command.get("columns", ())
    given = list(zip(_names(command), (kind for _, kind in given), strict=True)) if given else []
    if "kafka" in step.target:
        return datasets.schema_of([each for each in given if each[0].lower() in _KAFKA_COLUMNS])
    declared = step.commit.get("schema") or step.target.get("schema")
    declared = declared or changes.table_columns(command, resolver.plan) or ()
    if declared and (changes.operation(command) or not command.get("mergeSchema")):
        return datasets.schema_of(declared)
    known = {name.lower() for name, _ in declared}
    return datasets.schema_of([*declared, *(each for each in given if each[0].lower() not in known)]) or None
