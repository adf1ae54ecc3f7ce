"""The part of the graph around a dataset that is small enough to draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain

from lineage_emitters.answers import gaps
from lineage_emitters.answers.accounts import accounts_of
from lineage_emitters.answers.describing import edge_of, in_order, nodes_of, time_text, writes_of
from lineage_emitters.answers.query import Query
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.changes import KINDS
from lineage_emitters.graph.model import Link
from lineage_emitters.graph.walks import Walk, walk

MAX_SHOWN = 150
NEIGHBOURS = 25  # On one side of a node, and as many more each time that it is expanded.
MAX_DEPTH = 50


def graph(scene: Scene, query: Query) -> Json:
    start = scene.dataset(query.needed("dataset"))
    column = scene.column(start, query.text("column"))
    walks = [walk(scene.links, start, column, up=up) for up in (True, False) if column]
    depths = _chosen(scene, start, query, {node for each in walks for node in each.depths})
    around = {up: scene.links.links(depths, up=up) for up in (True, False)}
    between: dict[tuple[int, int], list[Link]] = {}
    for link in (link for node in depths for link in around[True][node] if link.source in depths):
        between.setdefault((link.source, link.target), []).append(link)
    accounts, schemas = accounts_of(scene, depths), scene.links.schemas(depths)
    last = accounts.last()
    nodes, writes = nodes_of(scene, depths, accounts.writes), writes_of(scene, last, with_sql=False)
    runs = [(node, link.run) for node in depths for link in around[True][node] if link.run]
    runs += [(node, use.run) for node, use in last.items()]
    at = scene.records.at if scene.records.is_past else None
    verdicts = gaps.Verdicts(scene, [run for _, run in runs])
    missing = chain(
        *(
            gaps.of_sources(scene, [each], verdicts)
            for each in {(n, run.id): (n, run) for n, run in runs}.values()
        ),
        gaps.of_runs(scene, runs, among=depths),
        gaps.of_links(scene, between.values()),
        (gap for each in walks for gap in gaps.of_walk(scene, each, is_cut=False) if gap.node in depths),
        gaps.of_store(scene, start, at),
    )
    listed = gaps.listed(scene, missing, depths)
    for node, described in nodes.items():
        kinds = {change.kind for change in accounts.changes[node] if not change.is_faint}
        described.update(
            depth=depths[node],
            schema=[{"name": name, "type": kind} for name, kind in schemas[node]],
            lit=_lit(node, walks),
            more_up=len({link.source for link in around[True][node]} - depths.keys()),
            more_down=len({link.target for link in around[False][node]} - depths.keys()),
            run=writes.get(node),
            changes=sorted(kinds, key=KINDS.index),
            gaps=[
                gap for gap in listed if gap["dataset"] and gap["dataset"]["address"] == described["address"]
            ],
        )
    edges = (
        edge_of(scene, links, {pair for each in walks for pair in each.pairs.get(ends, ())})
        | {"lit": any(ends in each.followed for each in walks)}
        for ends, links in between.items()
    )
    return {
        "dataset": nodes[start],
        "column": column,
        "at": time_text(at),
        "nodes": list(nodes.values()),
        "edges": in_order(edges),
        "gaps": list({(gap["kind"], gap["message"]): gap for gap in reversed(listed)}.values())[::-1],
    }


def _chosen(scene: Scene, start: int, query: Query, lit: Collection[int]) -> dict[int, int]:
    """Each with its depth. What was expanded comes before the depths that are asked for are filled."""
    reach = {up: query.count(name, 2, MAX_DEPTH, 0) for up, name in ((True, "up"), (False, "down"))}
    expanded = Counter(
        scene.nodes.of(key)
        for text in query.all("expand")
        for key in (scene.nodes.directory.meant_by(text) or scene.nodes.declared.meant_by(text))[:1]
    )
    depths, frontier = {start: 0}, [start]
    while frontier:
        fresh, kept = list[int](), NEIGHBOURS * min(sum(expanded.values()), 3)
        for node in sorted(frontier, key=lambda each: each not in expanded):
            for up in (True, False):
                depth = depths[node] + (-1 if up else 1)
                is_due = abs(depth) <= reach[up] and abs(depth) > abs(depths[node])
                count = NEIGHBOURS * (is_due + expanded[node])
                room = MAX_SHOWN - len(depths) - kept * (node not in expanded)
                new = (
                    _neighbours(scene, node, lit, depths, up=up)[: min(count, room)]
                    if count and room > 0
                    else []
                )
                depths.update(dict.fromkeys(new, depth))
                fresh += new
        frontier = fresh
    return depths


def _neighbours(
    scene: Scene, node: int, lit: Collection[int], shown: Mapping[int, int], *, up: bool
) -> list[int]:
    found = {link.source if up else link.target for link in scene.links.links([node], up=up)[node]}
    return sorted(found - shown.keys(), key=lambda each: (each not in lit, scene.nodes.entry(each).address))


def _lit(node: int, walks: Collection[Walk]) -> str | list[str] | None:
    found = [each.columns(node) for each in walks if node in each.marks]
    if not found:
        return None
    return "all" if None in found else sorted({column for columns in found for column in columns or ()})
