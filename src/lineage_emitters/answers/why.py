"""What a dataset was made from, by which runs, and what is new about them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from lineage_emitters.answers import gaps
from lineage_emitters.answers.accounts import Accounts, accounts_of, likeness
from lineage_emitters.answers.describing import change_of, edges_of, nodes_of, time_text, writes_of
from lineage_emitters.answers.query import Query
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.changes import KINDS, Change
from lineage_emitters.graph.walks import Walk, overlap, walk


def why(scene: Scene, query: Query) -> Json:
    start = scene.dataset(query.needed("dataset"))
    column = scene.column(start, query.text("column"))
    walked = walk(scene.links, start, column, up=True)
    order = sorted(walked.depths, key=lambda node: (walked.depths[node], scene.nodes.entry(node).address))
    accounts = accounts_of(scene, order)
    accounts.changes[start] += likeness(scene, start)
    last = accounts.last()
    nodes, writes = nodes_of(scene, order, accounts.writes), writes_of(scene, last, with_sql=True)
    for node, described in nodes.items():
        described.update(
            depth=walked.depths[node],
            columns=walked.columns(node),
            via=walked.via(node),
            run=writes.get(node),
        )
    runs = [*gaps.runs_on(walked), *((node, use.run) for node, use in last.items())]
    at = scene.records.at if scene.records.is_past else None
    missing = chain(
        gaps.of_sources(scene, runs, gaps.Verdicts(scene, [run for _, run in runs])),
        gaps.of_runs(scene, runs, walked),
        gaps.of_walk(scene, walked, is_cut=scene.links.is_cut),
        gaps.of_replaced(scene, walked, accounts.writes),
        gaps.of_store(scene, start, at),
    )
    return {
        "dataset": nodes.pop(start),
        "column": column,
        "at": time_text(at),
        "changes": list(_most_telling_first(scene, walked, accounts)),
        "datasets": list(nodes.values()),
        "edges": edges_of(scene, walked),
        "gaps": gaps.listed(scene, missing, walked.depths),
    }


def _most_telling_first(scene: Scene, walked: Walk, accounts: Accounts) -> Iterator[Json]:
    """First what is new since the dataset's write before last; of equals, the one furthest upstream."""
    writes = accounts.writes.get(walked.start, ())
    before = next((use.run.time for use in writes[1:] if use.run.lane == writes[0].run.lane), float("-inf"))
    found = []
    for node, changes in accounts.changes.items():
        for change in changes:
            time = change.run.time if change.run else 0.0
            is_old = time <= before
            if change.columns:
                change = _for_columns(change, walked.columns(node))
            weight = change.is_faint, is_old, -time * is_old, KINDS.index(change.kind), -walked.depths[node]
            found.append((weight, {**change_of(scene, node, change), "new": not is_old}))
    found.sort(key=lambda each: (each[0], each[1]["dataset"]["address"], each[1]["message"]))
    return (described for _, described in found)


def _for_columns(change: Change, wanted: list[str] | None) -> Change:
    if wanted and not any(overlap(one, other) for one in wanted for other in change.columns or ()):
        return change._replace(is_faint=True)
    return change
