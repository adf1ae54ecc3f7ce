"""Puts a graph's nodes in layers from left to right, each in an order with few crossings.

The browser turns that into positions, since only it knows which nodes have their columns open.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec

from lineage_emitters.events.wire import Json

MAX_ROUTED_EDGES = 400  # Past it, long edges get no lanes of their own: they would take seconds to order.

_Link = tuple[int, int]
_Layers = list[list[int | _Link]]


def layers(nodes: Sequence[Json], edges: Sequence[Json]) -> list[list[str | list[str]]]:
    """A layer holds nodes' addresses, and `[from, to]` for each edge that passes through it."""
    ordered = sorted((node["depth"], node["address"]) for node in nodes)
    names = [address for _, address in ordered]
    numbers = {address: number for number, address in enumerate(names)}
    links = _without_cycles(sorted({(numbers[edge["from"]], numbers[edge["to"]]) for edge in edges}))
    if links and find_spec("fast_sugiyama"):  # It needs Python 3.11.
        found = _by_sugiyama(len(names), links)
    else:
        found = _by_depth([depth for depth, _ in ordered], links)
    return [
        [names[slot] if isinstance(slot, int) else [names[end] for end in slot] for slot in layer]
        for layer in found
    ]


def _without_cycles(links: Sequence[_Link]) -> tuple[_Link, ...]:
    """Leaves out each edge that leads back, on a walk that starts furthest upstream."""
    targets: dict[int, list[int]] = defaultdict(list)
    for source, target in links:
        targets[source].append(target)
    seen, backward = set[int](), set[_Link]()

    def visit(node: int, path: frozenset[int]) -> None:
        seen.add(node)
        for target in targets[node]:
            if target in path:
                backward.add((node, target))
            elif target not in seen:
                visit(target, path | {target})

    for source, _ in links:
        if source not in seen:
            visit(source, frozenset([source]))
    return tuple(link for link in links if link not in backward)


# The library breaks ties at random, and a graph must not jump about each time that it is refreshed.
@lru_cache(maxsize=256)
def _by_sugiyama(count: int, links: tuple[_Link, ...]) -> _Layers:
    from fast_sugiyama import from_edges

    is_routed = len(links) <= MAX_ROUTED_EDGES
    found: _Layers = []
    # One part at a time: fast-sugiyama 0.5 can give a point that it adds the name of another part's node.
    for part in _connected_parts(links):
        # Nodes go in as text, so that they differ from the numbers of the points that it adds to long edges.
        named = [(str(source), str(target)) for source, target in part]
        [(positions, _, _, steps)] = from_edges(named, dummy_vertices=is_routed, transpose=is_routed)
        onward = {source: target for source, target in steps or () if isinstance(source, int)}
        slots: dict[int | str, int | _Link] = {key: int(key) for key, _ in positions if isinstance(key, str)}
        for source, target in steps or ():
            passed = []
            while isinstance(source, str) and isinstance(target, int):
                passed.append(target)
                target = onward[target]
            slots.update(dict.fromkeys(passed, (int(source), int(target))))
        levels = sorted({y for _, (_, y) in positions}, reverse=True)
        found += [[] for _ in levels[len(found) :]]
        for key, (_, y) in sorted(positions, key=lambda each: each[1][0]):
            found[levels.index(y)].append(slots[key])
    found[0] += sorted(set(range(count)).difference(*links))
    return found


def _connected_parts(links: Sequence[_Link]) -> list[list[_Link]]:
    members: dict[int, set[int]] = {}
    for link in links:
        joined = set(link).union(*(members.get(end, ()) for end in link))
        members.update(dict.fromkeys(joined, joined))
    parts: dict[int, list[_Link]] = defaultdict(list)
    for link in links:
        parts[min(members[link[0]])].append(link)
    return list(parts.values())


def _by_depth(depths: Sequence[int], links: Sequence[_Link]) -> _Layers:
    """Outward from the dataset asked about, each node beside its neighbours that are already placed."""
    neighbours: dict[int, list[int]] = defaultdict(list)
    for source, target in links:
        neighbours[source].append(target)
        neighbours[target].append(source)
    places: dict[int, int] = {}

    def pull(node: int) -> float:
        near = [places[each] for each in neighbours[node] if each in places]
        return sum(near) / len(near) if near else 0

    found = {}
    for depth in sorted(set(depths), key=abs):
        found[depth] = sorted((node for node, own in enumerate(depths) if own == depth), key=pull)
        places.update({node: place for place, node in enumerate(found[depth])})
    return [list(found[depth]) for depth in sorted(found)]
