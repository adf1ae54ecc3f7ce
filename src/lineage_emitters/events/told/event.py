"""One event as slots, which the store merges with those of the run's other events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import attrs

from lineage_emitters.events.parsing import text_of, time_of
from lineage_emitters.events.quick_json import dumps, loads
from lineage_emitters.events.reading import ENDS, RunFacts
from lineage_emitters.events.told import columns, measures, runs, subsets
from lineage_emitters.events.told.keys import Pool, compact, key_of, mapping, mappings, number, owners_in
from lineage_emitters.events.wire import Json, at
from lineage_emitters.model import Change

RUN = ""  # The group of the run's own slots. A dataset's is `i` or `o`, and its key.
MAX_COLUMNS = 20_000  # In a schema, nested ones included.
MAX_REMEMBERED_BYTES = 32 * 2**10  # Of a schema.

_OPERATIONS = {each.value for each in Change}
_PLAIN_KINDS = ("table", "file", "topic", "stream", "job_output")


class Result(NamedTuple):
    """Of a data test."""

    dataset: int
    name: str
    column: str | None
    success: bool
    severity: str | None
    actual: str | None


@attrs.define(kw_only=True)
class Told:
    run: str  # A job or dataset event is a run of its own, which ends as it begins.
    time: float
    state: str | None
    pool: Pool = attrs.field(factory=Pool)
    slots: dict[str, dict[str, Any]] = attrs.field(factory=dict)
    symlinks: list[tuple[int, int]] = attrs.field(factory=list)
    column_renames: list[tuple[int, str, str]] = attrs.field(factory=list)
    results: list[Result] = attrs.field(factory=list)
    profiles: list[tuple[int, measures.Profile]] = attrs.field(factory=list)
    about: list[tuple[int, str, object]] = attrs.field(factory=list)  # A dataset, a field and its value.


def told(event: Json, facts: RunFacts | None, digest: bytes) -> Told:
    """Of an event that has passed `reading.check`."""
    time = facts.time if facts else time_of(event["eventTime"])
    assert time is not None
    found = Told(
        run=facts.run if facts else run_of_static(digest),
        time=time.timestamp(),
        state=facts.state if facts else "COMPLETE",
    )
    own = found.slots[RUN] = _own_slots(event, facts, found.time, found.pool)
    gaps = runs.gaps_in(event, found.pool)
    if gaps or (facts and facts.is_ours and facts.state in ENDS and not facts.is_reconciled):
        own["gaps"] = found.pool.value(gaps) if gaps else None
    inputs, outputs = _sides(event)
    for dataset in inputs:
        _use(found, "i", dataset)
    context = columns.Context(
        is_ours=bool(facts and facts.is_ours),
        gaps=gaps,
        sql=found.pool.texts[own["sql"][0]] if "sql" in own else None,
        stands_for={link: key for key, link in found.symlinks if f"i{link}" not in found.slots},
    )
    for dataset in outputs:
        _write(found, dataset, context)
    if found.results:
        own["is_test"] = True
    return found


def run_of_static(digest: bytes) -> str:
    return f"static-{digest.hex()}"


def _own_slots(event: Json, facts: RunFacts | None, time: float, pool: Pool) -> dict[str, Any]:
    subject = mapping(event.get("job")) or event["dataset"]
    slots = runs.slots_of_run(event, time, pool)
    slots["job"] = [text_of(subject["namespace"]), text_of(subject["name"])]
    if facts is None:
        return {**slots, "is_static": True}
    marks = {"is_ours": facts.is_ours, "is_reconciled": facts.is_reconciled}
    return {**slots, "source": facts.source, **{mark: True for mark, holds in marks.items() if holds}}


def _sides(event: Json) -> tuple[list[Json], list[Json]]:
    """Entries of the job's `lineage` facet are outputs too."""
    inputs, outputs = mappings(event.get("inputs")), mappings(event.get("outputs"))
    if not event.get("job"):
        outputs = [event["dataset"]]
    for entry in mappings(at(event, "job", "facets", "lineage", "entries")):
        if entry.get("type") == "DATASET":
            named = {key: entry.get(key) for key in ("namespace", "name")}
            outputs.append({**named, "facets": {"lineage": entry}})
    return inputs, outputs


def _use(found: Told, side: str, dataset: Json) -> tuple[int, Json, dict[str, Any], Sequence[str]] | None:
    """Its key, all of its facets, its slots, and the names of its columns."""
    if (key := found.pool.name(dataset)) is None:
        return None
    own = mapping(dataset.get("inputFacets" if side == "i" else "outputFacets"))
    facets = {**mapping(dataset.get("facets")), **own}
    slots = found.slots.setdefault(f"{side}{key}", {})
    slots["listed"] = found.state or "OTHER"
    schema, names = _schema(mapping(facets.get("schema")))
    if names:
        slots["schema"] = found.pool.text(schema)
    counts = mapping(facets.get("inputStatistics" if side == "i" else "outputStatistics"))
    for slot, name in (("rows", "rowCount"), ("size", "size")) if counts else ():
        if (count := number(counts.get(name))) is not None:
            slots[slot] = count
    if not facets.keys() <= {"schema", "columnLineage", "outputStatistics"}:
        _remarks(found, key, facets, slots)
    return key, facets, slots, names


def _remarks(found: Told, key: int, facets: Json, slots: dict[str, Any]) -> None:
    for identifier in mappings(at(facets, "symlinks", "identifiers")):
        if (link := found.pool.name(identifier)) not in (None, key):
            is_location = identifier.get("type") == "LOCATION"
            found.symlinks.append((link or 0, key) if is_location else (key, link or 0))
    if owners := owners_in(facets):
        found.about.append((key, "owners", owners))
    if "tags" in facets:
        found.about.append((key, "tags", measures.tags_in(facets)))
    if profile := measures.profile_in(facets):
        found.profiles.append((key, profile))
    kind = (text_of(at(facets, "datasetType", "datasetType")) or "").lower()
    if kind == "view" and "MATERIALIZED" not in str(at(facets, "datasetType", "subType")).upper():
        slots["is_view"] = True
    elif kind and kind not in (*_PLAIN_KINDS, "view"):
        found.about.append((key, "kind", kind))
    found.results += _results(key, facets, found.slots[RUN]["job"][1])


def _write(found: Told, dataset: Json, context: columns.Context) -> None:
    if (use := _use(found, "o", dataset)) is None:
        return
    (key, facets, slots, names), pool = use, found.pool
    if traced := columns.slot_of_columns(facets, key, names, context, pool):
        slots["columns"] = traced
    if type(named := at(facets, "lineage", "inputs")) is list:
        sources = (pool.name(each) for each in mappings(named) if each.get("type") != "JOB")
        slots["sources"] = sorted(set(filter(None, sources)))
    if type(named := at(facets, "lineageEmitters_rowSources", "datasets")) is list:
        slots["row_sources"] = sorted({each for each in map(pool.name, named) if f"i{each}" in found.slots})
    if any(gap.dataset in (key, None) for gap in context.gaps):
        slots["has_gap"] = True
    change = mapping(facets.get("lifecycleStateChange"))
    if (operation := text_of(change.get("lifecycleStateChange"))) in _OPERATIONS:
        slots["operation"] = operation
    if operation == "ALTER":
        found.column_renames += [(key, *each) for each in columns.renames_in(facets, key, names, pool)]
    if (previous := pool.name(change.get("previousIdentifier"))) not in (None, key):
        slots["previous"] = previous
    slices = subsets.slices_of(at(facets, "subset", "outputCondition"))
    if not slices and "=" in (name := pool.names[key].given.name) and name != pool.names[key].ours.name:
        slices = list(filter(None, [subsets.bounds_in_path(name)]))
    if slices:
        slots["slices"] = pool.value(slices)
    nominal = mapping(facets.get("lineageEmitters_slice"))
    if nominal and (period := runs.interval(nominal.get("start"), nominal.get("end"))):
        slots["nominal"] = period


def _schema(facet: Json) -> tuple[str, Sequence[str]]:
    """As it is stored, and its names. Most come again and again."""
    text = dumps(facet)
    return _remembered(text) if len(text) <= MAX_REMEMBERED_BYTES else _read_schema(facet)


@lru_cache(maxsize=256)
def _remembered(text: bytes) -> tuple[str, Sequence[str]]:
    return _read_schema(loads(text.decode()))


def _read_schema(facet: Json) -> tuple[str, Sequence[str]]:
    fields = list(_fields(facet, ""))[:MAX_COLUMNS]
    return compact(fields), tuple(name for name, _ in fields)


def _fields(holder: Json, prefix: str) -> Iterator[tuple[str, str | None]]:
    for field in mappings(holder.get("fields")):
        if name := text_of(field.get("name")):
            yield prefix + name, text_of(field.get("type"))
            if field.get("fields") and len(prefix) < 1_000:
                yield from _fields(field, f"{prefix}{name}.")


def _results(dataset: int, facets: Json, job: str) -> Iterator[Result]:
    for each in mappings(at(facets, "dataQualityAssertions", "assertions")):
        if type(success := each.get("success")) is bool:
            column = text_of(each.get("column"))
            name = text_of(each.get("name")) or text_of(each.get("assertion")) or job
            yield Result(
                dataset, name, column, success, text_of(each.get("severity")), text_of(each.get("actual"))
            )


def key_of_test(result: Result) -> int:
    return key_of(f"{result.dataset}\0{result.name}\0{result.column}")
