"""What each of dbt's materializations does with a node's query."""

from __future__ import annotations

import csv
import os
import re
from pathlib import Path

import attrs

from dbt_lineage_emitters import adapters
from dbt_lineage_emitters.about import Spelling
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.manifest import BUILT, Node, mapping, text, texts
from dbt_lineage_emitters.results import Result
from dbt_lineage_emitters.transcript import Role
from lineage_emitters import flow, naming
from lineage_emitters.model import DatasetId, Field, Gap, GapKind, Read, Schema
from lineage_emitters.sql import text as sql_text
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.ledger import Executed
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.statements import Action, Statement, Step

_ACTIONS = {
    "table": Action.BUILD,
    "seed": Action.BUILD,
    "external": Action.BUILD,
    "view": Action.VIEW,
    "materialized_view": Action.VIEW,  # The engine fills these three, at times of its own.
    "dynamic_table": Action.VIEW,
    "streaming_table": Action.VIEW,
    "incremental": Action.ADD,
    "snapshot": Action.ADD,
}
_CREATE_VIEW = re.compile(r"\bcreate\s+(?:or\s+replace\s+)?view\s", re.IGNORECASE)
_MERGE_THAT_DELETES = re.compile(r"\bthen\s+delete\b", re.IGNORECASE)


def is_custom(node: Node) -> bool:
    return node.kind in BUILT and node.materialized not in _ACTIONS


def action_of(node: Node, result: Result) -> Action | None:
    """None: the node writes no relation, or does so in a way of its own."""
    if node.kind == "test":
        stored_as = node.setting("store_failures_as")
        return None if not node.relation else Action.VIEW if stored_as == "view" else Action.BUILD
    if result.is_clone:  # A view, or a copy without rows of its own.
        return Action.VIEW
    action = _ACTIONS.get(node.materialized or "")
    return Action.BUILD if action is Action.ADD and (result.rebuilds or result.existed is False) else action


def seed(node: Node, root: Path) -> Statement:
    relative = node.text("original_file_path") or ""
    paths = [Path(node.text("root_path") or root) / relative, root / relative]
    # An imported run may have been another user's, in whose home `Path.is_file` raises.
    path = next(filter(os.path.isfile, paths), None)
    dataset, schema = DatasetId("file", os.path.realpath(path or paths[0])), None
    if path:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header = next(csv.reader(file, delimiter=node.setting("delimiter") or ","), [])
        schema = tuple(Field(name.strip()) for name in header)
    return Statement(reads=(Read(dataset=dataset, schema=schema),), result=Shape.of(dataset, schema))


def snapshot_query(node: Node, query: str) -> str:
    """With the columns that dbt adds, made from what its two strategies make them from."""
    if node.setting("strategy") not in ("timestamp", "check"):
        return query
    changed = node.setting("updated_at") or "current_timestamp"
    added = {
        "dbt_scd_id": f"md5(concat({', '.join([*texts(node.config('unique_key')), changed])}))",
        "dbt_updated_at": changed,
        "dbt_valid_from": changed,
        "dbt_valid_to": f"coalesce({changed}, null)",
    }
    if node.setting("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = "'False'"
    names = node.config("snapshot_meta_column_names")
    listed = ", ".join(f"{value} as {text(names, name) or name}" for name, value in added.items())
    return f"select *, {listed} from (\n{query}\n) snapshotted"


def written(
    node: Node, result: Result, query: Statement, target: Relation, session: Session, tables: Tables
) -> list[Executed]:
    """`target` has the schema that the node has left it with."""
    target = attrs.evolve(target, exists=result.existed)
    action, shape = action_of(node, result), query.result or Shape.opaque("it has no SQL")
    if action is None:
        return [Executed(unknown_write(node, query, target), _rows(node, result, Action.ADD, tables))]
    if node.materialized == "external" and not result.is_clone:
        return _external(node, query, target, session, tables)
    rows = None if action is Action.VIEW else _rows(node, result, action, tables)
    if rows is None and action is Action.BUILD and not _may_have_changed_since(node, result):
        rows = tables.count(target)
    if node.has_hooks:
        shape = _spelled_as(shape, target.schema)
    if node.kind == "snapshot":
        extra = [field.name for field in target.schema or () if not shape.named(field.name)]
        unknown = flow.unknown("dbt fills the column itself, or the query no longer gives it")
        shape = Shape([*shape.columns, *(Column(name, unknown) for name in extra)], shape.rest, shape.keys)
    step = Step(action, target, shape, is_view=_is_plain_view(node, result))
    return [Executed(attrs.evolve(query, steps=(step,)), rows)]


def _is_plain_view(node: Node, result: Result) -> bool:
    if result.is_clone:
        return any(each.role is Role.MAIN and _CREATE_VIEW.search(each.sql) for each in result.sent)
    return (node.setting("store_failures_as") if node.kind == "test" else node.materialized) == "view"


def _spelled_as(shape: Shape, schema: Schema | None) -> Shape:
    """For post-hooks that read the table. DuckDB names a column as its source does, and not as the query."""
    spelling = Spelling(schema)
    columns = (Column(name and (spelling.of(name) or name), each) for name, each in shape.columns)
    return Shape(columns, shape.rest, shape.keys)


def unknown_write(node: Node, query: Statement, target: Relation | None) -> Statement:
    kind = node.materialized or node.kind
    if target is None or target.schema is None or naming.is_scratch(target.dataset):
        gap = Gap(GapKind.UNKNOWN_DATASET, f"it is not known where this {kind} model was written")
        return attrs.evolve(query, gaps=(*query.gaps, gap))
    shape = Shape.opaque(f"what the {kind} materialization does with the query is not traced")
    return attrs.evolve(query, steps=(Step(Action.ADD, target, shape),))


def _rows(node: Node, result: Result, action: Action, tables: Tables) -> int | None:
    if node.kind == "test":  # The adapter counts the one row of the verdict.
        return None
    main = [each.sql for each in result.sent if each.role is Role.MAIN]
    adapter = tables.target.adapter
    replaces = node.setting("incremental_strategy") in ("insert_overwrite", "microbatch")
    if action is Action.ADD and (
        any(map(_MERGE_THAT_DELETES.search, main)) if main else replaces and adapter == "bigquery"
    ):
        return None  # Its figure includes the rows that it deleted.
    from_query = action is Action.BUILD and node.kind != "seed"
    return adapters.rows_written(adapter, result.response, is_built_from_query=from_query)


def _may_have_changed_since(node: Node, result: Result) -> bool:
    """Whether a post-hook may have made the table's size another figure than the rows written."""
    if not any(each.role is Role.MAIN for each in result.sent):
        return bool(node.config("post_hook"))
    name = (node.text("alias") or node.name).lower()
    later = (each.sql.lower() for each in result.sent if each.role is Role.USER and each.is_after_main)
    return any(name in sql or "call" in sql for sql in later)


def _external(
    node: Node, query: Statement, view: Relation, session: Session, tables: Tables
) -> list[Executed]:
    """dbt-duckdb writes a file, and then a view on it, whose definition says where the file is."""
    on_file = session.analyse(tables.view_definition(view) or _configured_read(node, tables.external_root))
    if len(on_file.reads) != 1 or query.result is None:
        return [Executed(unknown_write(node, query, view), None)]
    dataset = on_file.reads[0].dataset
    file = Relation(dataset, on_file.reads[0].schema or view.schema)
    # With these, older files stay in the folder, so its size is not the rows written.
    adds = {"append", "overwrite_or_ignore"} & {str(key).lower() for key in mapping(node.config("options"))}
    built = attrs.evolve(query, steps=(Step(Action.ADD if adds else Action.BUILD, file, query.result),))
    viewed = Statement(
        reads=(Read(dataset=dataset, schema=file.schema),),
        steps=(Step(Action.VIEW, view, Shape.of(dataset, file.schema), is_view=True),),
    )
    return [Executed(built, None if adds else tables.count(view)), Executed(viewed, None)]


def _configured_read(node: Node, root: str | None) -> str:
    """For when there is no database to ask. Only the location counts, and not the reader."""
    options = {str(key).lower(): value for key, value in mapping(node.config("options")).items()}
    ending = (
        "" if "partition_by" in options else f".{node.setting('format') or options.get('format', 'parquet')}"
    )
    location = node.setting("location") or (root and f"{root}/{node.text('alias')}{ending}")
    return f"select * from read_csv({sql_text.quoted(location)})" if location and "{" not in location else ""
