"""What an event says of a dataset's contents: its tags, and what was measured in it."""

from __future__ import annotations

from typing import NamedTuple

from lineage_emitters.events.parsing import text_of, time_of
from lineage_emitters.events.told.keys import mapping, mappings, number
from lineage_emitters.events.wire import Json, at

MAX_TAGS = 20_000  # Of a dataset and its columns.


class Profile(NamedTuple):
    rows: int | None  # In the whole dataset.
    updated: float | None  # The time of its newest row.
    fingerprint: str | None
    nulls: dict[str, int]  # By column.


def tags_in(facets: Json) -> list[tuple[str, str, str]]:
    """Each a key, a value, and a column, which is empty for the whole dataset."""
    found = {
        (key, text_of(each.get("value")) or "", text_of(each.get("field")) or "")
        for each in mappings(at(facets, "tags", "tags"))[:MAX_TAGS]
        if (key := text_of(each.get("key")))
    }
    return sorted(found)


def profile_in(facets: Json) -> Profile | None:
    if not (facet := mapping(facets.get("dataQualityMetrics"))):
        return None
    nulls = {
        name: count
        for column, metrics in mapping(facet.get("columnMetrics")).items()
        if (name := text_of(column)) and (count := number(mapping(metrics).get("nullCount"))) is not None
    }
    updated, checksum = (
        time_of(facet.get("lastUpdated")),
        at(facets, "lineageEmitters_fingerprint", "checksum"),
    )
    return Profile(
        number(facet.get("rowCount")), updated.timestamp() if updated else None, text_of(checksum), nulls
    )
