"""What stands on a dataset, whose it is, and how soon it is next due."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

from lineage_emitters.answers import gaps
from lineage_emitters.answers.describing import edges_of, is_consumer, nodes_of, strongest, time_text
from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Gap, Link, Use
from lineage_emitters.graph.walks import Walk, walk
from lineage_emitters.store.index.links import LinksSince


def impact(scene: Scene, query: Query) -> Json:
    start, since = scene.dataset(query.needed("dataset")), query.time("since")
    column, at = (
        scene.column(start, query.text("column")),
        scene.records.at if scene.records.is_past else None,
    )
    if since is not None and since > scene.records.at:
        raise Unanswerable("since must not be later than at")
    links = scene.links if since is None else LinksSince(scene.nodes, scene.records, since)
    walked = walk(links, start, column, up=False, since=since)
    runs = gaps.runs_on(walked)
    verdicts = gaps.Verdicts(scene, [run for _, run in runs])
    last = scene.recent(walked.depths, 1)
    datasets, consumers = affected(scene, walked, verdicts, last, is_timed=since is not None)
    missing = chain(
        gaps.of_sources(scene, runs, verdicts),
        gaps.of_runs(scene, runs, walked),
        _of_readers_left_out(scene, walked) if column and since is None else (),
        gaps.of_walk(scene, walked, is_cut=links.is_cut),
        gaps.of_replaced(scene, walked, last),
        gaps.of_store(scene, start, at if since is None else since),
    )
    return {
        "dataset": nodes_of(scene, [start], last)[start],
        "column": column,
        "at": time_text(at),
        "since": time_text(since),
        "datasets": datasets,
        "consumers": consumers,
        "edges": edges_of(scene, walked),
        "gaps": gaps.listed(
            scene, chain(missing, _of_unheard(scene, walked, is_timed=since is not None)), walked.depths
        ),
    }


def affected(
    scene: Scene,
    walked: Walk,
    verdicts: gaps.Verdicts,
    last: Mapping[int, Sequence[Use]],
    *,
    is_timed: bool = False,
    with_own: bool = False,
) -> tuple[list[Json], list[Json]]:
    """The datasets and the consumers, the nearest deadline first. `with_own`: those that it began at too."""
    starts = [node for node, depth in walked.depths.items() if with_own and not depth]
    into = {node: list(scene.links.links(starts, up=True)[node]) for node in starts}
    for (_, target), links in walked.followed.items():
        into.setdefault(target, []).extend(links)
    nodes = nodes_of(scene, [node for node, depth in walked.depths.items() if depth or with_own], last)
    datasets, consumers = list[Json](), list[Json]()
    for node, described in nodes.items():
        run = strongest(into[node]).run if into[node] else None
        described.update(
            depth=walked.depths[node],
            columns=walked.columns(node),
            via=walked.via(node),
            job=run and run.job,
            source=run and run.source,
            read=time_text(min(walked.marks[node].values())[0]) if is_timed else None,
        )
        add_duties(scene, described, into[node], verdicts)
        (consumers if is_consumer(scene, node, described) else datasets).append(described)
    for each in (datasets, consumers):
        each.sort(key=lambda it: (it["deadline"] is None, it["deadline"] or "", it["depth"], it["address"]))
    return datasets, consumers


def add_duties(scene: Scene, described: Json, links: Sequence[Link], verdicts: gaps.Verdicts) -> None:
    """Its owners, failing that its job's or its source's; and when its source will count as silent."""
    runs = sorted({link.run.id: link.run for link in links if link.run}.values(), key=lambda run: run.id)
    deadlines, owners = [], described["owners"]
    for run in runs:
        judged = verdicts.of(run)
        deadlines += [each.due + each.source.grace for each in judged if each.due][:1]
        owners = owners or run.owners or [each.source.owner for each in judged if each.source.owner][:1]
        owners = owners or next((each.owners for each in scene.line(run) if each.owners), [])
    described.update(owners=owners, deadline=time_text(min(deadlines).timestamp()) if deadlines else None)


def _left_out(scene: Scene, walked: Walk) -> list[Link]:
    links = scene.links.links(walked.depths, up=False)
    return [link for node in walked.depths for link in links[node] if link.target not in walked.depths]


def _of_readers_left_out(scene: Scene, walked: Walk) -> list[Gap]:
    """A run whose SQL was not all understood may use the column after all."""
    runs = [(link.target, link.run) for link in _left_out(scene, walked) if link.run and link.run.gaps]
    return [
        gap for gap in gaps.of_runs(scene, runs) if gap.kind in ("unparsed_sql", "dynamic_sql", "unsupported")
    ]


def _of_unheard(scene: Scene, walked: Walk, *, is_timed: bool) -> list[Gap]:
    """A reader that is silent may have read without saying so."""
    runs = [(link.target, link.run) for link in _left_out(scene, walked) if link.run] if is_timed else []
    return list(gaps.of_sources(scene, runs, gaps.Verdicts(scene, [run for _, run in runs]))) if runs else []
