"""Changes to events that are already JSON, for runs that more than one process has a hand in."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import Any

from lineage_emitters.events.facets import own, standard
from lineage_emitters.events.wire import Json, at, time_text, to_bytes
from lineage_emitters.model import GapKind, State

_REPLACES = ("CREATE", "OVERWRITE", "TRUNCATE", "DROP")


def add_gap(event: Json, kind: GapKind, message: str) -> None:
    _add_gaps(event, [{"kind": kind.value, "message": message}])


def _add_gaps(event: Json, gaps: Iterable[Json]) -> None:
    owner: Json = next(
        (event[key] for key in ("run", "job", "dataset") if isinstance(event.get(key), dict)), {}
    )
    facets = owner.setdefault("facets", {})
    for gap in gaps:
        listed = facets.setdefault("lineageEmitters_gaps", own("GapsRunFacet")).setdefault("gaps", [])
        if gap in listed:
            continue
        listed.append(gap)
        if "run" in event:
            empty = standard("ExtractionErrorRunFacet", "1-1-2")
            errors = facets.setdefault("extractionError", empty)
            errors.setdefault("errors", []).append({"errorMessage": gap["message"]})
            errors.update({count: errors.get(count, 0) + 1 for count in ("totalTasks", "failedTasks")})


def has_datasets(event: Json) -> bool:
    return bool(event.get("inputs") or event.get("outputs"))


def restated(event: Json, state: State, time: datetime, facets: Json) -> Json:
    """The same run and lineage, in another state and with these run facets too."""
    run = {**event["run"], "facets": {**event["run"].get("facets", {}), **facets}}
    return {**event, "eventType": state.value, "eventTime": time_text(time), "run": run}


def carry_over(earlier: Json, later: Json) -> None:
    """Add to the event of a run that was resumed what it had done before it paused."""
    if not has_datasets(earlier):
        return
    later["inputs"] = _united(
        [*earlier.get("inputs", ()), *later.get("inputs", ())], _name, lambda _, new: new
    )
    later["outputs"] = _united(
        [*earlier.get("outputs", ()), *later.get("outputs", ())], _name, _written_twice
    )
    described = {
        _name(each) for each in (*later["inputs"], *later["outputs"]) if at(each, "facets", "schema")
    }
    _add_gaps(
        later,
        (
            gap
            for gap in at(earlier, "run", "facets", "lineageEmitters_gaps", "gaps") or ()
            if not (_is_of_a_schema(gap) and _name(gap["dataset"]) in described)
        ),
    )
    before, now = at(earlier, "job", "facets") or {}, later["job"].setdefault("facets", {})
    if "sql" in before and "sql" in now and before["sql"]["query"] not in now["sql"]["query"]:
        now["sql"]["query"] = f"{before['sql']['query']};\n{now['sql']['query']}"
    now.update({**before, **now})


def _is_of_a_schema(gap: Json) -> bool:
    return gap["kind"] == GapKind.UNKNOWN_SCHEMA.value and bool(gap.get("dataset"))


def _united(
    parts: Iterable[Any], key: Callable[[Any], Hashable], unite: Callable[[Any, Any], Any]
) -> list[Any]:
    found: dict[Hashable, Any] = {}
    for part in parts:
        found[key(part)] = unite(found[key(part)], part) if key(part) in found else part
    return list(found.values())


def _name(part: Json) -> Hashable:
    return part["namespace"], part["name"], part.get("field")


def _written_twice(old: Json, new: Json) -> Json:
    if at(new, "facets", "lifecycleStateChange", "lifecycleStateChange") in _REPLACES:
        return new
    facets = {**old.get("facets", {}), **new.get("facets", {})}
    if all(lineages := [at(each, "facets", "columnLineage") for each in (old, new)]):
        facets["columnLineage"] = _both_lineages(*lineages)
    if (schema := at(facets, "schema", "fields")) and (lineage := facets.get("columnLineage")):
        kept = {field["name"] for field in schema}
        fields = {name: each for name, each in lineage["fields"].items() if name in kept}
        facets["columnLineage"] = {**lineage, "fields": fields}
    # A count or a slice that only one part has would be false of the whole.
    before, now = old.get("outputFacets", {}), new.get("outputFacets", {})
    written = {
        key: facet for key, facet in now.items() if before.get(key) == facet and key != "outputStatistics"
    }
    counts = [at(each, "outputStatistics", "rowCount") for each in (before, now)]
    if None not in counts:
        written["outputStatistics"] = {**now["outputStatistics"], "rowCount": sum(counts)}
    return {**new, "facets": facets, "outputFacets": written}


def _both_lineages(old: Json, new: Json) -> Json:
    def sources(*lists: Any) -> list[Json]:
        return _united([source for each in lists for source in each or ()], _name, _used_twice)

    fields = {
        name: {"inputFields": sources(*(at(each, "fields", name, "inputFields") for each in (old, new)))}
        for name in {**old["fields"], **new["fields"]}
    }
    return {**new, "fields": fields, "dataset": sources(old.get("dataset"), new.get("dataset"))}


def _used_twice(old: Json, new: Json) -> Json:
    ways = [*old.get("transformations", ()), *new.get("transformations", ())]
    return {**new, "transformations": _united(ways, to_bytes, lambda _, way: way)}
