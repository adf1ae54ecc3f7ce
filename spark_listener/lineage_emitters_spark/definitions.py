"""What DDL has done: create, drop, rename, alter and truncate."""

from __future__ import annotations

import attrs

from lineage_emitters import flow
from lineage_emitters.model import Change, DatasetId, Gap, GapKind, Read, Write
from lineage_emitters_spark import commands, datasets, partitions
from lineage_emitters_spark.inputs import Inputs
from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Query

_EVENTS = {"create": "CreateTableEvent", "drop": "DropTableEvent", "rename": "RenameTableEvent"}
_CHANGES = {
    "create": Change.CREATE,
    "drop": Change.DROP,
    "rename": Change.RENAME,
    "alter": Change.ALTER,
    "truncate": Change.TRUNCATE,
}


def place_of(command: Node, query: Query) -> Node:
    """Its target, before any rename."""
    place, found = commands.target(command), query.end.get("found", {})
    place = {"database": found.get("database"), **place} if "newName" in command else {**place, **found}
    if "catalog" in place:  # It may stand for a database's table, which its DDL leaves alone.
        place.pop("jdbc", None)
    return place


def enter(command: Node, query: Query, inputs: Inputs) -> None:
    verb, place = commands.verb(command) or "", place_of(command, query)
    if (happened := _has_happened(command, query, place)) is False:
        return
    name = datasets.in_catalog(place)
    known = None if verb == "create" else inputs.tables.find(name)
    # Without its location, its own name still joins it to the datasets that have that for a symlink.
    dataset = next(iter(datasets.names(place)), known.dataset if known else name)
    if dataset is None:
        inputs.ledger.gap(GapKind.UNKNOWN_DATASET, f"the table of {command['class']} could not be named")
        return
    if happened is None and not known:
        message = f"the catalog does not say whether the table existed, so it may have skipped the {verb}"
        inputs.ledger.gap(GapKind.UNKNOWN_OUTCOME, message, dataset)
        if verb == "create":
            return
    if copying := command.get("wraps"):
        inputs.ledger.gap(GapKind.UNSUPPORTED, f"where {copying} takes its rows from is not traced", dataset)
    commit = query.end.get("commit", {})
    schema = datasets.schema_of(commit.get("schema") or _columns(command, query, place))
    write = Write(
        dataset=dataset,
        schema=None if verb == "drop" else schema or (known.schema if known and verb != "alter" else None),
        table=None if name == dataset else name,
        version=commit.get("version"),
        change=_change(command, query),
    )
    if partition := command.get("staticPartition"):
        write = attrs.evolve(write, slices=(partitions.as_slice(partition),))
    inputs.tables.forget(name)
    if verb == "rename":
        write = _renamed(write, command, query, place, inputs)
    elif "query" in command and query.plan:
        write = _view(write, command, query, inputs)
    if verb != "drop":
        inputs.tables.note(write.table, write.dataset, write.schema)
    inputs.ledger.write(write)


def _has_happened(command: Node, query: Query, place: Node) -> bool | None:
    """IF EXISTS may have skipped it, and a rename may have been of a temporary view. None: we cannot tell."""
    verb, catalog = commands.verb(command) or "", place.get("catalog")
    if verb not in _EVENTS or not (
        verb == "rename" or command.get("ifExists") or command.get("ignoreIfExists")
    ):
        return True
    if catalog and not catalog.get("plugin"):
        table = place["table"].lower()
        return any(each["kind"] == _EVENTS[verb] and each["table"].lower() == table for each in query.catalog)
    if "created" in place:
        return bool(place["created"] >= query.start["time"]) or verb != "create"
    return verb == "rename" or None


def _change(command: Node, query: Query) -> Change | None:
    kind = command["class"]
    if kind.startswith("Truncate") and (command.get("staticPartition") or kind == "TruncatePartition"):
        return None  # Only some rows are gone.
    is_new = any(each["kind"] == "CreateTableEvent" for each in query.catalog)
    if kind in ("ReplaceTable", "AlterViewAsCommand") or (command.get("replace") and not is_new):
        return Change.OVERWRITE
    return _CHANGES[commands.verb(command) or ""]


def _columns(command: Node, query: Query, place: Node) -> list[list[str]] | None:
    if "query" in command:
        names = command.get("viewColumns") or [name for name, _ in command["columns"]]
        return [[name, kind] for name, (_, kind) in zip(names, command["columns"], strict=True)]
    # What the plan holds of a table is from before it was altered.
    is_stale = commands.verb(command) == "alter" and "Column" in command["class"]
    found: list[list[str]] | None = query.end.get("found", {}).get("schema")
    return found if is_stale else commands.target(command).get("schema") or found


def _view(write: Write, command: Node, query: Query, inputs: Inputs) -> Write:
    assert query.plan is not None
    result = inputs.resolver(query.plan).result(command["query"])
    names = [field.name for field in write.schema or ()]
    write = attrs.evolve(write, is_view=True)
    return flow.traced(write, dict(zip(names, result.flows, strict=False)), result.keys)


def _renamed(old: Write, command: Node, query: Query, before: Node, inputs: Inputs) -> Write:
    """A managed table moves with its name, and an external one stays where it is."""
    *database, table = command["newName"][-2:]
    found = query.end.get("found", {})
    after = {
        "catalog": before.get("catalog"),
        "database": next(iter(database), before.get("database")),
        "table": table,
    }
    if "jdbc" in before:
        after = {**after, "jdbc": {key: each for key, each in before["jdbc"].items() if key != "from"}}
    after = {key: each for key, each in (after | found).items() if each}
    name = datasets.in_catalog(after)
    dataset: DatasetId = next(iter(datasets.names(after)), name or old.dataset)
    has_moved = dataset != old.dataset
    new = attrs.evolve(old, dataset=dataset, table=None if name == dataset else name)
    if not has_moved:
        return attrs.evolve(new, previous=old.table)
    inputs.ledger.read(Read(dataset=old.dataset, schema=old.schema, table=old.table))
    columns = {field.name: flow.column(old.dataset, field.name) for field in old.schema or ()}
    gaps = (
        ()
        if columns
        else (Gap(GapKind.UNKNOWN_SCHEMA, "its columns before the rename are not known", dataset),)
    )
    return flow.traced(attrs.evolve(new, previous=old.dataset, gaps=gaps), columns)
