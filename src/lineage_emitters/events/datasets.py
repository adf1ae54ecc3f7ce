"""Reads and writes as OpenLineage datasets, with their schema, column lineage and row count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.facets import own, standard
from lineage_emitters.events.renaming import renamed
from lineage_emitters.events.wire import Json, Ready, clipped, time_text
from lineage_emitters.model import KEEPS_HASHES, About, Bound, Lineage, Profile, Read, Schema, Slice, Write

MAX_DESCRIPTION = 8_000  # Characters.

Condition = dict[str, object]

_COMPARISONS = {
    "=": "EQUAL",
    "<": "LESS_THAN",
    "<=": "LESS_EQUAL_THAN",
    ">": "GREATER_THAN",
    ">=": "GREATER_EQUAL_THAN",
}


def input_dataset(read: Read, aliases: Mapping[str, str] | None = None) -> Json:
    """`aliases`, of namespaces, are for a dataset on its own. An event's are renamed together, beforehand."""
    if aliases:
        (read,) = renamed(Lineage(reads=(read,)), Aliases(aliases, {}, {}).of).reads
    namespace, facets = read.dataset.namespace, _described(read)
    scanned = dict(read.input_facets)
    if counts := _counts(read):
        scanned["inputStatistics"] = standard("InputStatisticsInputDatasetFacet", "1-0-0", **counts)
    return {"namespace": namespace, "name": read.dataset.name, "facets": facets, "inputFacets": scanned}


def output_dataset(write: Write, aliases: Mapping[str, str] | None = None) -> Json:
    if aliases:
        (write,) = renamed(Lineage(writes=(write,)), Aliases(aliases, {}, {}).of).writes
    facets = _described(write)
    if write.edges or write.sourceless:
        facets["columnLineage"] = _column_lineage(write)
    if write.is_view:
        facets["datasetType"] = standard("DatasetTypeDatasetFacet", "1-0-1", datasetType="VIEW")
    if write.profile:
        facets |= _profiled(write.profile)
    if write.change:
        facets["lifecycleStateChange"] = change = standard(
            "LifecycleStateChangeDatasetFacet", "1-0-1", lifecycleStateChange=write.change.value
        )
        if before := write.previous:
            change["previousIdentifier"] = {"namespace": before.namespace, "name": before.name}
    written = dict(write.output_facets)
    if counts := _counts(write):
        written["outputStatistics"] = standard("OutputStatisticsOutputDatasetFacet", "1-0-2", **counts)
    if write.row_sources is not None:
        listed = [{"namespace": each.namespace, "name": each.name} for each in write.row_sources]
        written["lineageEmitters_rowSources"] = own("RowSourcesOutputDatasetFacet", datasets=listed)
    if write.slices:
        written["subset"] = standard(
            "OutputSubsetOutputDatasetFacet",
            "1-0-0/BaseSubsetDatasetFacet",
            outputCondition=_any_of(write.slices),
        )
    elif write.nominal:
        start, end = write.nominal
        written["lineageEmitters_slice"] = own(
            "SliceOutputDatasetFacet", nominal=True, start=time_text(start), end=end and time_text(end)
        )
    namespace = write.dataset.namespace
    return {"namespace": namespace, "name": write.dataset.name, "facets": facets, "outputFacets": written}


def _counts(use: Read | Write) -> dict[str, int]:
    counts = {"rowCount": use.rows, "size": use.size, "fileCount": use.files}
    return {name: count for name, count in counts.items() if count is not None}


def _profiled(profile: Profile) -> Json:
    columns = {
        each.column: {"nullCount": each.nulls, "distinctCount": each.distinct} for each in profile.columns
    }
    facets = {
        "dataQualityMetrics": standard(
            "DataQualityMetricsDatasetFacet",
            "1-0-0",
            rowCount=profile.rows,
            columnMetrics=Ready(columns, set(columns)),
        )
    }
    if profile.checksum:
        facets["lineageEmitters_fingerprint"] = own("FingerprintDatasetFacet", checksum=profile.checksum)
    return facets


def _any_of(slices: Sequence[Slice]) -> Condition:
    return _joined([_joined(list(map(_comparison, bounds)), "AND") for bounds in slices], "OR")


def _joined(conditions: Sequence[Condition], operator: str) -> Condition:
    """As a balanced tree, since the spec joins only two at a time and an event's depth is limited."""
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    left, right = _joined(conditions[:half], operator), _joined(conditions[half:], operator)
    return {"type": "binary", "operator": operator, "left": left, "right": right}


def _comparison(bound: Bound) -> Condition:
    return {
        "type": "compare",
        "comparison": _COMPARISONS[bound.operator],
        "left": {"type": "field", "field": bound.column},
        "right": {"type": "literal", "value": bound.value},
    }


def _described(use: Read | Write) -> dict[str, Any]:
    facets = {**use.facets, **_about(use.about)}
    if use.schema is not None:
        facets["schema"] = _schema(use.schema)
    if use.table:
        table = {"namespace": use.table.namespace, "name": use.table.name, "type": "TABLE"}
        facets["symlinks"] = standard("SymlinksDatasetFacet", "1-0-1", identifiers=[table])
    if use.version is not None:
        facets["version"] = standard("DatasetVersionDatasetFacet", "1-0-1", datasetVersion=use.version)
    return facets


def _about(about: About) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if about.description:
        text = clipped(about.description, MAX_DESCRIPTION)
        facets["documentation"] = standard("DocumentationDatasetFacet", "1-1-0", description=text)
    if about.owners:
        owners = [{"name": name} for name in about.owners]
        facets["ownership"] = standard("OwnershipDatasetFacet", "1-0-1", owners=owners)
    if about.tags:
        tags = [
            {"key": tag.key, "value": tag.value, "source": tag.source, "field": tag.column}
            for tag in about.tags
        ]
        facets["tags"] = standard("TagsDatasetFacet", "1-0-0", tags=tags)
    return facets


def _schema(schema: Schema) -> Json:
    """This and column lineage are most of an event, so only their names are looked at for secrets."""
    fields = []
    for field in schema:
        listed = {"name": field.name}
        if field.type is not None:
            listed["type"] = field.type
        if field.description is not None:
            listed["description"] = clipped(field.description, MAX_DESCRIPTION)
        fields.append(listed)
    ready = Ready(fields, {text for each in fields for text in each.values()})
    return standard("SchemaDatasetFacet", "1-2-0", fields=ready)


def _column_lineage(write: Write) -> Json:
    """One entry for each source of a column, listing every way in which it is used."""
    uses: dict[str | None, dict[tuple[str, str, str], Json]] = {}
    names = set(write.sourceless)
    for edge in write.edges:
        namespace, name, field = source = edge.source.namespace, edge.source.name, edge.source_column
        names.update(source)
        if source not in (sources := uses.setdefault(edge.column, {})):
            sources[source] = {"namespace": namespace, "name": name, "field": field, "transformations": []}
        directness = "DIRECT" if edge.kind.is_direct else "INDIRECT"
        way = {"type": directness, "subtype": edge.kind.value, "masking": edge.masking}
        if edge.keeps_hashes:
            way["description"] = KEEPS_HASHES
        sources[source]["transformations"].append(way)
    fields = {column: {"inputFields": list(each.values())} for column, each in uses.items() if column}
    fields.update({column: {"inputFields": []} for column in write.sourceless})
    names.update(fields)
    keys = Ready(list(uses.get(None, {}).values()), names)
    return standard("ColumnLineageDatasetFacet", "1-2-0", fields=Ready(fields, names), dataset=keys)
