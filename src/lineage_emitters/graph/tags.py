"""Where a tag's values have gone. It follows values, and not the columns that only pick rows."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage_emitters.events.told.columns import DECLARED, HASHED_AGGREGATION, left_out
from lineage_emitters.events.told.edge_text import Edge, is_searchable, search, unpacked
from lineage_emitters.graph.model import Basis, Link, Trace
from lineage_emitters.graph.walks import Graph, overlap
from lineage_emitters.model import Transformation

_STEERING = {"INDIRECT", *(each.value for each in Transformation if not each.is_direct)}
_NO = ("false", "no", "none", "null", "off", "0")

Place = tuple[int, str | None]  # A node and a column. None: all of them or, where it is not proven, any.


class Step(NamedTuple):
    """How a tag came to a place."""

    is_proven: bool  # False: a run read it, and has no column lineage to say where it went.
    is_hashed: bool
    link: Link | None = None  # None: it is tagged itself.
    column: str | None = None  # The source's.


Reach = dict[int, dict[str | None, Step]]


def names_of(key: str, value: str) -> set[str]:
    """The tags that an emitter's key and value stand for: `pii: true` and `class: pii` are both `pii`."""
    key, value = key.strip().lower(), value.strip().lower()
    if value in _NO or value == "[]":
        return set()
    values = [value]
    if value.startswith('["'):
        try:
            values = [str(each) for each in json.loads(value)]
        except (ValueError, RecursionError):
            values = [value]
    return {key, *(name for each in values if each not in ("", "true") for name in (each, f"{key}={each}"))}


def spread(
    graph: Graph,
    tagged: Mapping[int, Collection[str | None]],
    *,
    through_hashes: bool,
    stops: Callable[[Link, str | None], bool] | None = None,
) -> Reach:
    """Each place with its surest way there, and of those the shortest.

    A count stops a tag, and so does a link into a column of which `stops` says so.
    """
    reach: Reach = {node: dict.fromkeys(columns, Step(True, False)) for node, columns in tagged.items()}
    frontier: Reach = {node: dict(steps) for node, steps in reach.items()}
    while frontier:
        links, fresh = graph.links(frontier, up=False), Reach()
        traces = graph.traces({link.trace for node in frontier for link in links[node] if link.trace})
        for node, steps in frontier.items():
            former = graph.former_names(node)
            named = {name: own for own in steps if own for name in former.get(own, (own,))}
            for link in links[node]:
                for column, step in _across(graph, link, steps, named, traces.get(link.trace or 0)):
                    if stops and stops(link, column):
                        continue
                    known = reach.get(link.target, {}).get(column)
                    if (through_hashes or not step.is_hashed) and (not known or _rank(step) < _rank(known)):
                        reach.setdefault(link.target, {})[column] = step
                        fresh.setdefault(link.target, {})[column] = step
        frontier = fresh
    return reach


def surest(steps: Mapping[str | None, Step]) -> list[str | None]:
    """A node's columns, the surest first."""
    return sorted(steps, key=lambda column: (_rank(steps[column]), column or ""))


def path(reach: Reach, node: int, column: str | None) -> list[Place]:
    """From the tagged place to this one."""
    places: dict[Place, None] = {}
    while (node, column) not in places:
        places[node, column] = None
        if (step := reach[node][column]).link is None:
            break
        node, column = step.link.source, step.column
    return list(places)[::-1]


def _rank(step: Step) -> tuple[bool, bool]:
    return not step.is_proven, step.is_hashed


def _across(
    graph: Graph, link: Link, steps: Mapping[str | None, Step], named: Mapping[str, str], trace: Trace | None
) -> Iterator[tuple[str | None, Step]]:
    if link.basis == Basis.SAME:
        for column, step in steps.items():
            yield column, step._replace(link=link, column=column)
        return
    if link.basis == Basis.ROWS:
        return
    if link.basis == Basis.TRACED and trace:
        for own, (_, target, how, masks) in _edges(graph, link, steps, named, trace):
            is_count = masks and how == Transformation.AGGREGATION.value
            if how == DECLARED or (target and how not in _STEERING and not is_count):
                is_hashed = steps[own].is_hashed or masks or how == HASHED_AGGREGATION
                yield target or None, Step(steps[own].is_proven and link.is_sure, is_hashed, link, own)
    if unknown := _untraced(graph, link, trace):
        own = min(steps, key=lambda column: (steps[column].is_hashed, _rank(steps[column]), column or ""))
        for column in unknown:
            yield column, Step(False, steps[own].is_hashed, link, own)


def _edges(
    graph: Graph, link: Link, steps: Mapping[str | None, Step], named: Mapping[str, str], trace: Trace
) -> Iterator[tuple[str | None, Edge]]:
    """Those that leave a tagged column, each after that column."""
    text = trace.edges[str(link.name)]
    if None not in steps and is_searchable(text, named):
        for name, own in named.items():
            yield from ((own, edge) for edge in search(text, name, is_target=False))
        return
    roots: dict[str, list[str]] = {}
    for name in named:
        roots.setdefault(name.lower().partition(".")[0], []).append(name)
    for edge in unpacked(text):
        if None in steps:
            yield None, edge
        for name in roots.get(edge[0].lower().partition(".")[0], ()):
            if name == edge[0] or (
                overlap(name, edge[0]) and not graph.tells_apart(link.source, name, edge[0])
            ):
                yield named[name], edge


def _untraced(graph: Graph, link: Link, trace: Trace | None) -> Sequence[str | None]:
    """The target's columns that may hold what the source does, for all that is known."""
    if trace is None or trace.is_open:
        return [None]
    columns = list(trace.untraced)
    if trace.listed:
        columns += left_out([name for name, _ in graph.schemas([link.target])[link.target]], trace.listed)
    return columns if columns or link.basis == Basis.TRACED else [None]
