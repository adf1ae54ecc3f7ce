"""Nodes, runs and edges as JSON."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any

from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.addresses import has_paths
from lineage_emitters.events.wire import Json
from lineage_emitters.graph import partitions
from lineage_emitters.graph.changes import Change
from lineage_emitters.graph.model import Attempt, Basis, Link, Use
from lineage_emitters.graph.walks import Pair, Walk

MAX_OTHER_NAMES = 20
MAX_SQL_SHOWN = 16 * 2**20  # Characters in one answer. The nearest datasets get theirs.

_TABLE_KINDS = ("table", "view", "file", "topic")
_has_paths = lru_cache(maxsize=1_024)(has_paths)


@lru_cache(maxsize=4_096)
def time_text(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="microseconds")


def ref(scene: Scene, node: int) -> Json:
    dataset, address, _ = scene.nodes.entry(node)
    return {
        "namespace": dataset.namespace,
        "name": dataset.name,
        "address": address,
        "label": label(scene, node),
    }


def label(scene: Scene, node: int) -> str:
    """A table's name rather than its location, and only the end of a path."""
    nodes = scene.nodes
    if tables := nodes.directory.tables.intersection(nodes.directory.group(node)):
        return min(nodes.entry(each).dataset.name for each in tables)
    dataset = nodes.entry(node).dataset
    if "/" in dataset.name and _has_paths(dataset.namespace):
        return "/".join(dataset.name.strip("/").split("/")[-2:]) or dataset.name
    return dataset.name


def nodes_of(
    scene: Scene, nodes: Collection[int], last: Mapping[int, Sequence[Use]] | None = None
) -> dict[int, Json]:
    """`last` is each node's writes, the newest first, if they are at hand."""
    last = scene.recent(nodes, 1) if last is None else last
    told, declared = scene.records.about(scene.names(nodes)), scene.nodes.declared
    found = {}
    for node in nodes:
        names, about = scene.nodes.names(node), dict[str, Any]()
        for said in (told, declared.about) if told or declared.about else ():
            for name in sorted(said.keys() & names, key=lambda each: (each == node, each)):
                about |= said[name]
        use, entry = uses[0] if (uses := last.get(node)) else None, scene.nodes.entry(node)
        kind = "job" if entry.is_job else "view" if use and use.is_view else "table"
        found[node] = {
            "namespace": entry.dataset.namespace,
            "name": entry.dataset.name,
            "address": entry.address,
            "label": about.get("label") or label(scene, node),
            "kind": about.get("kind", kind),
            "names": _other_names(scene, node, names) if len(names) > 1 else [],
            "owners": about.get("owners") or (use and use.run.owners) or [],
            "url": about.get("url"),
            "declared": node in declared.entries,
            "dropped": use is not None and use.operation == "DROP",
        }
    return found


def is_consumer(scene: Scene, node: int, described: Json) -> bool:
    """It takes data, and is no dataset."""
    return scene.nodes.entry(node).is_job or (described["declared"] and described["kind"] not in _TABLE_KINDS)


def run_of(scene: Scene, run: Attempt, use: Use | None = None, sql: str | None = None) -> Json:
    attempt = run.attempt
    if attempt is None and run.parent:  # Each try of a task launches its children anew.
        attempt = next((each.attempt for each in scene.line(run) if each.attempt), None)
    has_partition = use and (use.slices or use.nominal or run.nominal)
    return {
        "id": run.id,
        "job": {"namespace": run.namespace, "name": run.job},
        "source": run.source,
        "state": run.state,
        "started": time_text(run.started),
        "time": time_text(run.time),
        "attempt": attempt,
        "commit": run.commit,
        "author": run.author,
        "subject": run.subject,
        "modified": run.modified,
        "path": run.path,
        "principal": run.principal,
        "sql": sql,
        "rows": use and use.rows,
        "partition": partitions.shown(use, scene.value(use.slices)) if use and has_partition else None,
        "operation": use and use.operation,
        "written": use.written if use else False,
        "error": run.error,
    }


def writes_of(scene: Scene, last: Mapping[int, Use], *, with_sql: bool) -> dict[int, Json]:
    scene.load_lines(use.run for use in last.values())
    scene.records.values(use.slices for use in last.values())
    texts = scene.records.texts(use.run.sql[0] for use in last.values() if use.run.sql and with_sql)
    found, left = {}, MAX_SQL_SHOWN
    for node, use in last.items():
        sql = texts.get(use.run.sql[0]) if use.run.sql else None
        left -= len(sql or "")
        found[node] = run_of(scene, use.run, use, "[cut]" if sql and left < 0 else sql)
    return found


def change_of(scene: Scene, node: int, change: Change) -> Json:
    run = change.run
    return {
        "kind": change.kind,
        "message": change.message,
        "dataset": ref(scene, node),
        "run": run and run.id,
        "job": run and run.job,
        "commit": run and run.commit,
        "author": run and run.author,
        "subject": run and run.subject,
        "time": time_text(run and run.time),
        "runs_ago": change.runs_ago,
        "minor": change.is_faint,
        "diff": change.diff,
    }


def edges_of(scene: Scene, walk: Walk) -> list[Json]:
    return in_order(edge_of(scene, links, walk.pairs.get(ends, ())) for ends, links in walk.followed.items())


def edge_of(scene: Scene, links: Sequence[Link], pairs: Collection[Pair]) -> Json:
    """All that join two nodes, as one."""
    link = strongest(links)
    return {
        "from": scene.nodes.entry(link.source).address,
        "to": scene.nodes.entry(link.target).address,
        "job": link.run and link.run.job,
        "declared": link.run is None,
        "assumed": link.basis == Basis.ASSUMED or not link.is_sure,
        "traced": link.basis == Basis.TRACED,
        "columns": sorted(pairs, key=lambda pair: (pair[0], pair[1] or "", pair[2])) if pairs else [],
    }


def in_order(edges: Iterable[Json]) -> list[Json]:
    """Without a table's edge to itself."""
    return sorted(
        (each for each in edges if each["from"] != each["to"]), key=lambda each: (each["from"], each["to"])
    )


def strongest(links: Sequence[Link]) -> Link:
    if len(links) == 1:
        return links[0]
    return max(
        links,
        key=lambda link: (
            link.is_sure and link.basis != Basis.ASSUMED,
            link.run is not None,
            link.run and (not link.run.is_static, link.run.time, link.run.id),
            -link.basis,
        ),
    )


def _other_names(scene: Scene, node: int, names: Iterable[int]) -> list[str]:
    entries = map(scene.nodes.entry, names)
    others = {entry.address for entry in entries if entry.is_used} - {scene.nodes.entry(node).address}
    return sorted(others)[:MAX_OTHER_NAMES]
