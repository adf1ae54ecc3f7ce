"""Datasets that someone else's code has described in OpenLineage's terms, in our model, under our names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import attrs

from lineage_emitters import naming
from lineage_emitters.events.wire import Json, at, to_plain
from lineage_emitters.model import (
    KEEPS_HASHES,
    ColumnEdge,
    DatasetId,
    Field,
    Gap,
    GapKind,
    Lineage,
    Read,
    Schema,
    Transformation,
    Write,
)

MAX_DATASETS = 10_000

_SERVER = re.compile(r"(\w+)://(?:[^/]*@)?([^/:@]+)(?::(\d+))?/?")
_REMADE = ("schema", "columnLineage")


def dataset_named(namespace: str, name: str) -> DatasetId:
    if namespace in ("file", "file://", "file://localhost"):
        return naming.file(name)
    ours = namespace_named(namespace)
    if ours == naming.BIGQUERY:
        return naming.bigquery_table(name)
    if ours.startswith("arn:aws:glue:") and not name.startswith("table/") and name.count(".") == 1:
        return naming.table(ours, *name.split("."))
    if _is_store(namespace):
        return naming.file(f"{ours if ours.endswith('//') else namespace.rstrip('/')}/{name.lstrip('/')}")
    return DatasetId(ours, name)


def namespace_named(namespace: str) -> str:
    if namespace in ("file://", "file://localhost", "bigquery:", "bigquery://"):
        return naming.scheme_of(namespace)
    server = _SERVER.fullmatch(namespace)
    if _is_store(namespace):
        return naming.remote(namespace)[0] if server else naming.server(naming.scheme_of(namespace), "")
    if namespace.startswith("aws:glue:"):  # As older Spark listeners wrote it.
        return naming.escape(f"arn:{namespace}")
    return naming.service(*server.groups()) if server else naming.escape(namespace)


def _is_store(namespace: str) -> bool:
    """A whole one, and not a folder in it. A cluster's own HDFS or DBFS may come without a host."""
    is_hostless = re.fullmatch(r"(?:hdfs|dbfs)(?::/{0,2}|://:8020)?", namespace)
    return bool(
        is_hostless or (_SERVER.fullmatch(namespace) and naming.scheme_of(namespace) in naming.STORES)
    )


def lineage_of(described: Any) -> Lineage:
    """Of anything with `inputs`, `outputs`, `run_facets` and `job_facets`."""
    inputs, outputs = (
        [to_plain(each) for each in islice(side or (), MAX_DATASETS + 1)]
        for side in (described.inputs, described.outputs)
    )
    reads = {read.dataset: read for read in map(_read, inputs[:MAX_DATASETS])}
    writes = tuple(map(_write, outputs[:MAX_DATASETS]))
    for source in (edge.source for write in writes for edge in write.edges):
        reads.setdefault(source, Read(dataset=source))
    is_cut = max(len(inputs), len(outputs)) > MAX_DATASETS
    return Lineage(
        reads=tuple(reads.values()),
        writes=writes,
        gaps=(Gap(GapKind.LIMIT, f"only the first {MAX_DATASETS:,} described datasets are listed"),) * is_cut,
        run_facets=facets_in(described.run_facets),
        job_facets=facets_in(described.job_facets),
    )


def checked(write: Write, reads: Mapping[DatasetId, Read]) -> Write:
    """With a gap in place of each edge that names a column which its dataset does not have."""
    edges, doubted = [], dict[str | None, None]()
    for edge in write.edges:
        source = reads.get(edge.source)
        if source and _has(source.schema, edge.source_column) and _has(write.schema, edge.column):
            edges.append(edge)
        else:
            doubted[edge.column] = None
    message = "the lineage that was described names a column which its dataset does not have"
    gap = Gap(GapKind.UNTRACED_COLUMN, message, write.dataset, tuple(filter(None, doubted)))
    return attrs.evolve(write, edges=tuple(edges), gaps=(*write.gaps, gap)) if doubted else write


def facets_in(given: Mapping[str, Any] | None) -> Json:
    """A backend refuses a whole event for one facet that does not say what it is."""
    plain = to_plain(dict(given or {}))
    return {key: facet for key, facet in plain.items() if at(facet, "_producer") and at(facet, "_schemaURL")}


def _read(given: Json) -> Read:
    return Read(
        dataset=dataset_named(given["namespace"], given["name"]),
        schema=_schema(given),
        facets=_other_facets(given),
        input_facets=facets_in(given.get("inputFacets")),
    )


def _write(given: Json) -> Write:
    return Write(
        dataset=dataset_named(given["namespace"], given["name"]),
        schema=_schema(given),
        edges=tuple(_edges(at(given, "facets", "columnLineage"))),
        facets=_other_facets(given),
        output_facets=facets_in(given.get("outputFacets")),
    )


def _other_facets(given: Json) -> Json:
    return {key: facet for key, facet in facets_in(given.get("facets")).items() if key not in _REMADE}


def _schema(given: Json) -> Schema | None:
    return tuple(_fields(at(given, "facets", "schema", "fields") or (), "")) or None


def _fields(listed: Iterable[Json], prefix: str) -> Iterator[Field]:
    for each in listed:
        yield Field(prefix + each["name"], each.get("type"), each.get("description"))
        yield from _fields(each.get("fields") or (), f"{prefix}{each['name']}.")


def _has(schema: Schema | None, column: str | None) -> bool:
    return schema is None or column is None or any(field.name == column for field in schema)


def _edges(facet: Json | None) -> Iterator[ColumnEdge]:
    """An edge that does not say how its source is used is taken for the most general of its kind."""
    columns: list[tuple[str | None, Any]] = [
        (name, each.get("inputFields")) for name, each in (at(facet, "fields") or {}).items()
    ]
    for column, sources in [*columns, (None, at(facet, "dataset"))]:
        for source in sources or ():
            for way in source.get("transformations") or [{}]:
                steers = column is None or way.get("type") == "INDIRECT"
                general = Transformation.CONDITIONAL if column else Transformation.FILTER
                kind = Transformation.__members__.get(str(way.get("subtype")))
                yield ColumnEdge(
                    source=dataset_named(source["namespace"], source["name"]),
                    source_column=source["field"],
                    column=column,
                    kind=kind or (general if steers else Transformation.TRANSFORMATION),
                    masking=bool(way.get("masking")),
                    keeps_hashes=way.get("description") == KEEPS_HASHES,
                )
