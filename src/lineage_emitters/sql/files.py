"""Files and stages that a query reads or a statement writes."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from sqlglot import exp

from lineage_emitters import flow, naming
from lineage_emitters.model import DatasetId, GapKind, Schema
from lineage_emitters.sql import functions
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.cursor import is_template
from lineage_emitters.sql.relations import Relations
from lineage_emitters.sql.scopes import Source
from lineage_emitters.sql.shapes import Column, Shape
from lineage_emitters.sql.tables import is_path
from lineage_emitters.sql.text import FILE_READER, quoted

COMPUTED = "a file is used whose path is computed, or left to a template"

_FILE_NAME = re.compile(
    r".*\.(?:parquet|csv|tsv|json|jsonl|ndjson|xlsx)(?:\.(?:gz|zst))?(?:\?.*)?", re.I | re.S
)
_CLICKHOUSE_READERS = ("file", "gcs", "hdfs", "s3", "url")


def source(table: exp.Table, relations: Relations) -> Source | None:
    """The file or stage that stands where a table would; None if it is a table."""
    family, name = relations.dialect.family, table.name
    if family == "duckdb":
        written = ".".join(part.name for part in table.parts)
        if not _FILE_NAME.fullmatch(written) or (
            (found := relations.tables.find(relations.parts(table))) and found.exists
        ):
            return None
        stem = written.rpartition("/")[2].partition(".")[0]  # DuckDB calls `FROM 'in/a.csv'` a.
        return Source([stem], read([written], quoted(written), relations))
    is_stage = family != "tsql" and name.startswith("@")
    in_format = "db" in table.args and is_path([table.db, name])
    if is_stage or in_format or isinstance(table.this, exp.Literal):
        return Source((), read([name], name, relations))
    return None


def read_by(name: str, call: exp.Expr, relations: Relations) -> Shape | None:
    """The columns of `read_parquet('x')` and its like; None for any other function."""
    in_clickhouse = relations.dialect.family == "clickhouse" and name in _CLICKHOUSE_READERS
    if not (in_clickhouse or FILE_READER.fullmatch(name)):
        return None
    first = next(iter(functions.arguments_of(call)), None)
    locations = [constant(each) for each in (first.expressions if isinstance(first, exp.Array) else [first])]
    if not locations or not all(locations):
        return relations.gap(GapKind.UNKNOWN_DATASET, COMPUTED)
    return read([each for each in locations if each], relations.dialect.render(call), relations)


def read(locations: Sequence[str], reader: str, relations: Relations) -> Shape:
    """`reader` is the SQL with which the engine would read them."""
    named = [dataset_at(location, relations) for location in locations]
    datasets = list(dict.fromkeys(filter(None, named)))
    if None in named:
        return relations.gap(GapKind.UNKNOWN_DATASET, COMPUTED)
    schema: Schema | None = relations.tables.catalog.file_columns(locations, reader)
    if schema is None and relations.watched and any(_is_missing(each, relations) for each in datasets):
        return relations.gap(GapKind.UNKNOWN_DATASET, "a file is read that is not where its path says")
    if len(datasets) > 1 and "union_by_name" in reader.lower():
        schema = None
    shapes = [relations.read(Relation(dataset, schema, reader=reader)).shape for dataset in datasets]
    if len(shapes) == 1:
        return shapes[0]
    if schema is None:
        return Shape.opaque("several datasets are read at once, and it is not known which has which column")
    return Shape(
        Column(field.name, flow.merge(shape.get(field.name) for shape in shapes)) for field in schema
    )


def dataset_at(location: str, relations: Relations) -> DatasetId | None:
    """The dataset that a path, a URI or a Snowflake stage stands for. None if it is not all there."""
    if not location or is_template(location) or "\0" in location:
        return None
    if not location.startswith("@"):
        return relations.tables.file(location)
    if relations.tables.locate_stage:
        dataset, gap = relations.tables.locate_stage(location)
        relations.uses.gaps.update({gap: None} if gap else {})
        relations.tables.staged.update([dataset] if dataset else [])
        return dataset
    name = location[1:].partition("/")[0]
    parts = [name] if name[:1] in "~%" or "%" in name else relations.dialect.cursor(name).name()
    stage = relations.tables.place(parts)
    return naming.stage(stage.dataset) if stage else None


def written(location: str, relations: Relations) -> Relation | None:
    """The target of a statement that writes there. If it cannot be named, there is a gap."""
    if (dataset := dataset_at(location, relations)) is None:
        relations.gap(GapKind.UNKNOWN_DATASET, COMPUTED)
        return None
    return Relation(dataset, location=location)


def _is_missing(file: DatasetId, relations: Relations) -> bool:
    """As with DuckDB's `file_search_path`. Other engines read the files of another machine."""
    is_local = file.namespace == "file" and relations.dialect.family == "duckdb"
    return is_local and file not in relations.tables.files and not os.path.lexists(file.name)


def constant(node: exp.Expr | None) -> str | None:
    """The text of a string, or of strings joined with `||`."""
    if isinstance(node, exp.DPipe):
        left, right = constant(node.this), constant(node.expression)
        return None if left is None or right is None else left + right
    is_text = (isinstance(node, exp.Literal) and node.is_string) or isinstance(node, exp.RawString)
    is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
    return node.name if node and (is_text or is_quoted) else None
