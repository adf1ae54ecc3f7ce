"""A run's lineage under other names. Datasets that then have one name become one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import attrs

from lineage_emitters.events.facets import standard
from lineage_emitters.events.wire import Json, at, to_plain
from lineage_emitters.model import About, Change, DatasetId, Facets, Gap, Lineage, Read, Schema, Write

Rename = Callable[[DatasetId], DatasetId]
Use = TypeVar("Use", Read, Write)

_DISCARDS = (Change.OVERWRITE, Change.TRUNCATE, Change.DROP)
_NAMING_FACETS = ("symlinks", "lifecycleStateChange", "columnLineage")


def renamed(lineage: Lineage, rename: Rename) -> Lineage:
    routines = (attrs.evolve(each, name=rename(each.name)) for each in lineage.routines)
    return attrs.evolve(
        lineage,
        reads=_joined((_use(each, rename) for each in lineage.reads), _both_reads),
        writes=_joined((_write(each, rename) for each in lineage.writes), _both_writes),
        gaps=tuple(_gap(each, rename) for each in lineage.gaps),
        routines=tuple(dict.fromkeys(routines)),
    )


def _use(use: Use, rename: Rename) -> Use:
    dataset, table = rename(use.dataset), use.table and rename(use.table)
    given = {key: facet for key, facet in use.facets.items() if key in _NAMING_FACETS}
    facets = {**use.facets, **_in_json(to_plain(given), rename)} if given else use.facets
    return attrs.evolve(use, dataset=dataset, table=None if table == dataset else table, facets=facets)


def _in_json(value: Any, rename: Rename) -> Any:
    """For the finished facets that someone else's code has given."""
    if isinstance(value, list):
        return [_in_json(each, rename) for each in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("namespace"), str) and isinstance(value.get("name"), str):
        return {**value, **attrs.asdict(rename(DatasetId(value["namespace"], value["name"])))}
    return {key: _in_json(each, rename) for key, each in value.items()}


def _write(write: Write, rename: Rename) -> Write:
    edges = (
        edge if (source := rename(edge.source)) == edge.source else attrs.evolve(edge, source=source)
        for edge in write.edges
    )
    write = attrs.evolve(
        _use(write, rename),
        previous=write.previous and rename(write.previous),
        edges=tuple(dict.fromkeys(edges)),
        row_sources=write.row_sources and tuple(dict.fromkeys(map(rename, write.row_sources))),
        gaps=tuple(_gap(each, rename) for each in write.gaps),
    )
    if write.previous == write.dataset:  # From one of its names to another.
        return attrs.evolve(
            write, previous=None, change=None if write.change is Change.RENAME else write.change
        )
    return write


def _gap(gap: Gap, rename: Rename) -> Gap:
    if not gap.dataset or (dataset := rename(gap.dataset)) == gap.dataset:
        return gap
    old = gap.dataset.name
    is_no_word = len(old) > 1 and ("." in old or "/" in old)
    return attrs.evolve(
        gap, dataset=dataset, message=gap.message.replace(old, dataset.name) if is_no_word else gap.message
    )


def _joined(uses: Iterable[Use], join: Callable[[Use, Use], Use]) -> tuple[Use, ...]:
    found: dict[DatasetId, Use] = {}
    for use in uses:
        found[use.dataset] = join(found[use.dataset], use) if use.dataset in found else use
    return tuple(found.values())


def _both(first: Use, second: Use, *, adds_up: bool) -> Use:
    """A count or a version that is not known of both would be false of the whole."""

    def total(one: int | None, other: int | None) -> int | None:
        return one + other if adds_up and one is not None and other is not None else None

    return attrs.evolve(
        first,
        schema=_both_schemas(first.schema, second.schema),
        table=None,
        version=first.version if first.version == second.version else None,
        rows=total(first.rows, second.rows),
        size=total(first.size, second.size),
        files=total(first.files, second.files),
        about=second.about if first.about == About() else first.about,
        facets={**second.facets, **first.facets, **_symlinks(first, second)},
    )


def _both_reads(first: Read, second: Read) -> Read:
    facets = {**second.input_facets, **first.input_facets}
    if first.input_facets and second.input_facets:
        facets.pop("inputStatistics", None)
    return attrs.evolve(_both(first, second, adds_up=True), input_facets=facets)


def _both_writes(first: Write, second: Write) -> Write:
    """Their order is not known, so neither is what is left where one of them discards rows."""
    changes = {first.change, second.change}
    stated = changes if Change.DROP in changes else changes - {None}
    change = next(iter(stated)) if len(stated) == 1 else None
    edges = tuple(dict.fromkeys([*first.edges, *second.edges]))
    traced = {edge.column for edge in edges}
    return attrs.evolve(
        _both(first, second, adds_up=changes.isdisjoint(_DISCARDS)),
        change=change,
        previous=(first.previous or second.previous) if change else None,
        is_view=first.is_view and second.is_view,
        edges=edges,
        sourceless=tuple(
            each for each in dict.fromkeys([*first.sourceless, *second.sourceless]) if each not in traced
        ),
        gaps=(*first.gaps, *second.gaps),
        slices=tuple(dict.fromkeys([*first.slices, *second.slices]))
        if first.slices and second.slices
        else (),
        possible=first.possible and second.possible,
        nominal=first.nominal or second.nominal,
        # Two names for one table give equal profiles. Else neither is that of the whole.
        profile=first.profile if first.profile == second.profile else None,
        output_facets={
            key: facet
            for key, facet in first.output_facets.items()
            if second.output_facets.get(key) == facet
            and key not in ("outputStatistics", "lineageEmitters_write")
        },
    )


def _both_schemas(first: Schema | None, second: Schema | None) -> Schema | None:
    if first is None or second is None:
        return second if first is None else first
    known = {field.name for field in first}
    return (*first, *(field for field in second if field.name not in known))


def _symlinks(*uses: Read | Write) -> Facets:
    links: list[Json] = []
    for use in uses:
        own = [{**attrs.asdict(use.table), "type": "TABLE"}] if use.table else []
        links += [
            each for each in own or at(dict(use.facets), "symlinks", "identifiers") or () if each not in links
        ]
    return {"symlinks": standard("SymlinksDatasetFacet", "1-0-1", identifiers=links)} if links else {}
