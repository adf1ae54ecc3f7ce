"""How values move from source columns to results: the arithmetic that SQL and Spark lineage share.

Not knowing travels like any other source, so it becomes a gap exactly where it reaches an output.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from lineage_emitters.model import DIRECT, ColumnEdge, DatasetId, Gap, GapKind, Transformation, Write

MAX_NESTING = 6  # Levels of a struct that are told apart.

_SLOT = ""  # Stands for a field of a struct, so that one without sources is known too.
_BLURRED = ("",)  # It is somewhere in the value, but a function may have moved it.
_ENTRY = ["#key", "#value"]  # The fields of a map, which no key of it can be taken for.
_MIXED = "it is one part of a value that was built from several columns"

HASHED, COUNTED = 1, 2  # Bits: the ways in which a step can mask a value.


class Origin(NamedTuple):
    dataset: DatasetId | None  # None: unknown, and `column` holds the reason.
    column: str
    kind: Transformation = Transformation.IDENTITY
    masking: int = 0  # HASHED and COUNTED.
    lands: tuple[str, ...] = ()  # The field of the result that it feeds, in lower case; else all of it.
    picks: tuple[str, ...] = ()  # The field of the source that is used. For a slot: its position and name.


Flow = frozenset[Origin]
NOTHING: Flow = frozenset()


def column(dataset: DatasetId, name: str) -> Flow:
    return frozenset({Origin(dataset, name)})


def unknown(reason: str) -> Flow:
    return frozenset({Origin(None, reason)})


def merge(flows: Iterable[Flow]) -> Flow:
    return NOTHING.union(*flows)


def through(flow: Flow, kind: Transformation, *, masking: int = 0, blurs: bool = False) -> Flow:
    """The same sources, after one more step of this kind. One that `blurs` need not keep a struct's form."""
    if kind is Transformation.IDENTITY and not masking and not blurs:
        return flow
    kept = () if kind not in DIRECT else _BLURRED if blurs else None
    return frozenset(
        Origin(
            dataset,
            name,
            compose(first, kind),
            masked | masking,
            lands and (lands if kept is None else kept),
            picks,
        )
        for dataset, name, first, masked, lands, picks in flow
        if kept is None or dataset is not None or name != _SLOT
    )


def compose(first: Transformation, then: Transformation) -> Transformation:
    """The kind of two steps in a row. Once a value only steers, it never flows again."""
    if then not in DIRECT or first is Transformation.IDENTITY:
        return then
    return then if first is Transformation.TRANSFORMATION and then is Transformation.AGGREGATION else first


def struct(fields: Iterable[tuple[str | None, Flow]]) -> Flow:
    """A value made of these fields, which `field` can take apart again."""
    origins: set[Origin] = set()
    for position, (given, flow) in enumerate(fields):
        name = given or f"#{position + 1}"
        origins.add(Origin(None, _SLOT, lands=(name.lower(),), picks=(f"{position:06}", name)))
        origins |= placed(through(flow, Transformation.TRANSFORMATION), (name.lower(),))
    return frozenset(origins)


def mapping(keys: Flow, values: Flow) -> Flow:
    return struct(zip(_ENTRY, (keys, values), strict=True))


def entries(whole: Flow) -> list[Flow] | None:
    """The keys and the values of a map, if `mapping` made it."""
    return [_part(whole, name) for name in _ENTRY] if field_names(whole) == _ENTRY else None


def mixed(flow: Flow) -> Flow:
    """A value whose fields come from these sources, though we cannot tell which from which."""
    flow = through(flow, Transformation.TRANSFORMATION, blurs=True)
    if len({origin[:2] for origin in flow if origin.kind in DIRECT}) < 2:
        return flow
    return frozenset(each._replace(lands=_BLURRED) if each.kind in DIRECT else each for each in flow)


def placed(flow: Flow, lands: tuple[str, ...]) -> Flow:
    """The same sources, as they feed one field of a larger value."""
    if not lands:
        return flow
    if any(len(lands) + len(origin.lands) > MAX_NESTING for origin in flow):
        flow = through(flow, Transformation.IDENTITY, blurs=True)
    return frozenset(origin._replace(lands=(*lands, *origin.lands)) for origin in flow)


def field(whole: Flow, *path: str) -> Flow:
    """One field of a struct, or of the structs in an array."""
    for name in path:
        whole = _field(whole, name.lower())
    return whole


def behind(origin: Origin, value: Flow) -> Flow:
    """The sources that take an origin's place, if `value` is what its column holds."""
    return placed(through(field(value, *origin.picks), origin.kind, masking=origin.masking), origin.lands)


def _field(whole: Flow, name: str) -> Flow:
    slots = _slots(whole)
    if name.isdecimal():  # ClickHouse's `t.1`.
        name = next((each for position, each in slots if str(position + 1) == name), name)
    positions = {position for position, each in slots if each == name}
    # Where structs with different fields meet, some engines match them by position and others by name.
    rivals = {each for position, each in slots if each != name and position in positions}
    unnamed = {each for each in rivals if each[1:].isdecimal() and each[0] == "#"}
    if rivals - unnamed and len(positions) > 1:
        return unknown(_MIXED)
    found = merge(_part(whole, each) for each in (name, *unnamed))
    return found | unknown(_MIXED) if slots and (not positions or rivals - unnamed) else found


def _part(whole: Flow, name: str) -> Flow:
    found: set[Origin] = set()
    for origin in through(whole, Transformation.TRANSFORMATION):
        if not origin.lands:
            picks = (*origin.picks, name)[:MAX_NESTING] if origin.kind in DIRECT else origin.picks
            found.add(origin._replace(picks=picks))
        elif origin.lands == _BLURRED:
            found.add(Origin(None, _MIXED))
        elif origin.lands[0] == name and not (_is_slot(origin) and len(origin.lands) == 1):
            found.add(origin._replace(lands=origin.lands[1:]))
    return frozenset(found)


def field_names(whole: Flow) -> Sequence[str] | None:
    """The fields of a value in order, if `struct` made all of it."""
    slots = sorted(origin.picks for origin in whole if _is_slot(origin) and len(origin.lands) == 1)
    foreign = any(origin.lands in ((), _BLURRED) and origin.kind in DIRECT for origin in whole)
    if not slots or foreign or len({position for position, _ in slots}) != len(slots):
        return None
    return [name for _, name in slots]


def spread(whole: Flow, count: int) -> list[Flow]:
    """A value as so many columns: the fields of a struct by position, or the key and the value of a map."""
    if not any(origin.lands for origin in whole):
        return [whole] * count
    slots = set(_slots(whole))
    if len({name for _, name in slots}) != len(slots) or {at for at, _ in slots} != set(range(count)):
        return [unknown(_MIXED)] * count
    return [merge(_part(whole, name) for at, name in slots if at == position) for position in range(count)]


def member(whole: Flow) -> Flow:
    """One field of a value whose making was not followed. If several columns went into it, it is unknown."""
    built_from = {origin[:2] for origin in whole if origin.kind in DIRECT[1:] and origin.dataset}
    if len({name for _, name in built_from}) > 1:
        return unknown(_MIXED)
    return through(whole, Transformation.TRANSFORMATION)


def is_sourceless(flow: Flow) -> bool:
    return all(map(_is_slot, flow))


def traced(write: Write, columns: Mapping[str, Flow], keys: Flow = NOTHING) -> Write:
    """Give a write the edges of its columns and of its row-selecting keys, and a gap for each unknown."""
    edges: list[ColumnEdge] = []
    untraced: dict[str, dict[str | None, None]] = {}
    targets: list[tuple[str | None, Flow]] = [*columns.items(), (None, keys)]
    for name, flow in targets:
        ways = {(each[0], each[1], each[2], _masks(each) if each[3] else 0) for each in flow}
        for dataset, source, kind, masks in sorted(ways, key=_order):
            if dataset is not None:
                edge = ColumnEdge(
                    source=dataset,
                    source_column=source,
                    column=name,
                    kind=kind,
                    masking=masks > 0,
                    keeps_hashes=masks > 1,
                )
                edges.append(edge)
            elif source != _SLOT:
                untraced.setdefault(source, {})[name] = None
    gaps = [
        Gap(GapKind.UNTRACED_COLUMN, reason, write.dataset, tuple(name for name in names if name is not None))
        for reason, names in untraced.items()
    ]
    sourceless = tuple(name for name, flow in columns.items() if is_sourceless(flow))
    return attrs.evolve(write, edges=tuple(edges), sourceless=sourceless, gaps=(*write.gaps, *gaps))


def _is_slot(origin: Origin) -> bool:
    return origin.dataset is None and origin.column == _SLOT


def _slots(whole: Flow) -> list[tuple[int, str]]:
    """The position and the name, in lower case, of each of a value's own fields."""
    return [(int(each.picks[0]), each.lands[0]) for each in whole if _is_slot(each) and len(each.lands) == 1]


def masking_of(edge: ColumnEdge) -> int:
    """The `masking` of the origin that an edge was made from."""
    is_count = edge.kind is Transformation.AGGREGATION and not edge.keeps_hashes
    return (COUNTED if is_count else HASHED) * edge.masking


def _masks(origin: Origin) -> int:
    """For a masked origin: 2 if its edge `keeps_hashes`, else 1. These are not the bits of `masking`."""
    return 1 + (origin.kind is Transformation.AGGREGATION and origin.masking == HASHED)


def _order(origin: tuple[DatasetId | None, str, Transformation, int]) -> tuple[str, str, str, str, int]:
    dataset, name, kind, masking = origin
    return (dataset.namespace if dataset else "", dataset.name if dataset else "", name, kind, masking)
