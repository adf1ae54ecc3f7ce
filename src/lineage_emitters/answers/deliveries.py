"""When datasets got data."""

from __future__ import annotations

from collections.abc import Collection

from lineage_emitters.answers.scene import Scene
from lineage_emitters.store.index import measures


def deliveries(scene: Scene, nodes: Collection[int], since: float) -> dict[int, list[float]]:
    """In order: each after `since`, and at least the last before.

    A view holds no data, so it has those of the tables beneath it, unless nothing reports any.
    """
    beneath = tables_beneath(scene, nodes)
    everything = {*nodes, *(table for tables in beneath.values() for table in tables)}
    own = {node: list[float]() for node in everything}
    for name, times in measures.deliveries(scene.records, scene.names(everything), since).items():
        own[scene.nodes.of(name)] += times
    return {
        node: sorted({time for table in beneath.get(node, ()) for time in own[table]} or set(own[node]))
        for node in nodes
    }


def tables_beneath(scene: Scene, nodes: Collection[int]) -> dict[int, set[int]]:
    """For those that are views."""
    sources, frontier, seen = dict[int, set[int]](), set(nodes), set(nodes)
    while frontier:
        views = {scene.nodes.of(name) for name in measures.views(scene.records, scene.names(frontier))}
        links = scene.links.links(views, up=True)
        sources.update((view, {link.source for link in links[view]}) for view in views)
        frontier = {node for view in views for node in sources[view]} - seen
        seen |= frontier
    found = {}
    for view in sources.keys() & nodes:
        reached, left = {view}, [view]
        while left:
            left += (more := sources.get(left.pop(), set()) - reached)
            reached |= more
        found[view] = reached - sources.keys()
    return found
