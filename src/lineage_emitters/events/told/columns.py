"""An output's column lineage, from the `columnLineage` facet or the `lineage` one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lineage_emitters.events.parsing import text_of
from lineage_emitters.events.told.edge_text import Edge, packed
from lineage_emitters.events.told.keys import Pool, mapping, mappings
from lineage_emitters.events.told.runs import ToldGap
from lineage_emitters.events.wire import Json
from lineage_emitters.model import KEEPS_HASHES, GapKind, Transformation

UNTYPED = "UNKNOWN"  # The emitter does not say how the source is used.
DECLARED = "DECLARED"  # No event has it, but lineage.toml.
HASHED_AGGREGATION = "HASHED_AGGREGATION"

# The official Spark listener lists these under each column.
_KEYS = {each.value for each in (Transformation.JOIN, Transformation.FILTER, Transformation.GROUP_BY)}
_HIDING = {
    each.value
    for each in (GapKind.UNPARSED_SQL, GapKind.UNSUPPORTED, GapKind.DYNAMIC_SQL, GapKind.UNKNOWN_SCHEMA)
}
_HAS_KEYS = re.compile(r"\b(?:where|join|having|group\s+by)\b", re.IGNORECASE)


class Context(NamedTuple):
    """What the rest of the event says."""

    is_ours: bool
    gaps: Sequence[ToldGap]
    sql: str | None
    stands_for: Mapping[int, int]  # From an input's symlink to the input.


def slot_of_columns(
    facets: Json, dataset: int, schema: Sequence[str], context: Context, pool: Pool
) -> list[Any] | None:
    """The key of the whole, as `graph.model.Trace` reads it; its sources; whether it is complete, and
    whether some column comes from no other."""
    facet, listed_as = mapping(facets.get("columnLineage")), ("inputFields", "dataset")
    if not facet:
        facet, listed_as = mapping(facets.get("lineage")), ("inputs", "inputs")
    edges = _Edges(context, pool)
    traced, constant = set[str](), False
    for given, entry in mapping(facet.get("fields")).items():
        if (column := text_of(given)) and type(sources := mapping(entry).get(listed_as[0])) is list:
            constant |= not sources
            if edges.add(sources, column, entry) or not sources:
                traced.add(column)
    edges.add(facet.get(listed_as[1]), None, {})
    if not (traced or edges.found):
        return None
    untraced, is_open = _untraced(dataset, schema, traced, context)
    starred = {column for each in edges.found.values() for field, column, _, _ in each if field == "*"}
    if starred:  # Any of a source's columns.
        untraced, is_open = sorted({*untraced, *starred} - {""}), is_open or "" in starred
    listed = [] if schema or context.is_ours else [sorted(traced)]
    lacks_keys = bool(not (context.is_ours or edges.has_keys) and _HAS_KEYS.search(context.sql or ""))
    sources = sorted(edges.found)
    by_source = {source: packed(edges.found[source]) for source in sources}
    whole = pool.value([by_source, untraced, is_open, lacks_keys, *listed])
    return [whole, sources, not (untraced or is_open), constant]


def left_out(columns: Iterable[str], traced: Collection[str]) -> list[str]:
    """Whatever their case. A struct counts as traced if a field of it is."""
    missing = [name for name in columns if name not in traced]
    roots = {name.lower().partition(".")[0] for name in traced} if missing else set()
    return [name for name in missing if name.lower().partition(".")[0] not in roots]


def renames_in(facets: Json, dataset: int, schema: Sequence[str], pool: Pool) -> list[tuple[str, str]]:
    """Of an ALTER: each column that is a copy of one of the same table, which that no longer has."""
    renames = []
    for column, entry in mapping(mapping(facets.get("columnLineage")).get("fields")).items():
        sources = mappings(mapping(entry).get("inputFields"))
        if len(sources) == 1 and pool.name(sources[0]) == dataset:
            old, new = text_of(sources[0].get("field")), text_of(column)
            ways = {each.get("subtype") == "IDENTITY" for each in mappings(sources[0].get("transformations"))}
            if old and new and old != new and old not in schema and False not in ways:
                renames.append((old, new))
    return renames


class _Edges:
    def __init__(self, context: Context, pool: Pool) -> None:
        self.found: dict[int, set[Edge]] = {}
        self.has_keys = False
        self._pool, self._stands_for = pool, context.stands_for
        self._last: tuple[object, object, int | None] = None, None, None

    def add(self, sources: object, column: str | None, entry: Json) -> bool:
        """Whether any of them names a column."""
        is_named = False
        for source in mappings(sources):
            if not ((field := text_of(source.get("field"))) and (dataset := self._dataset(source))):
                continue
            edges, is_named = self.found.setdefault(dataset, set()), True
            for way in mappings(source.get("transformations")) or [_in_older_form(entry)]:
                how = text_of(way.get("subtype") or way.get("type")) or UNTYPED
                how = HASHED_AGGREGATION if way.get("description") == KEEPS_HASHES else how
                is_key = column is None or how in _KEYS
                self.has_keys |= is_key
                edges.add((field, "" if is_key else column or "", how, way.get("masking") is True))
        return is_named

    def _dataset(self, source: Json) -> int | None:
        namespace, name = source.get("namespace"), source.get("name")
        if name != self._last[1] or namespace != self._last[0]:
            key = self._pool.name(source) if source.get("type") != "JOB" else None
            self._last = namespace, name, key and self._stands_for.get(key, key)
        return self._last[2]


def _in_older_form(entry: Json) -> Json:
    kind = entry.get("transformationType")
    return {"subtype": "TRANSFORMATION" if kind == "MASKED" else kind, "masking": kind == "MASKED"}


def _untraced(
    dataset: int, schema: Sequence[str], traced: set[str], context: Context
) -> tuple[list[str], bool]:
    """The columns whose sources are incomplete, and whether those of any may be.

    We name ours in gaps. Other emitters leave out what they could not trace.
    """
    if not context.is_ours:
        return left_out(schema, traced), not (schema or traced)
    gaps = [gap for gap in context.gaps if gap.dataset == dataset]
    named = [gap for gap in gaps if gap.kind == GapKind.UNTRACED_COLUMN.value]
    # A schema that could not be read afterwards takes nothing from the edges.
    is_hidden = any(gap.kind in _HIDING and not gap.message.endswith("could not be read") for gap in gaps)
    columns = sorted({column for gap in named for column in gap.columns})
    return columns, is_hidden or any(not gap.columns for gap in named)
