"""What the page lists: datasets by name, runs, and one run in full."""

from __future__ import annotations

from collections.abc import Iterable

from lineage_emitters.answers import gaps
from lineage_emitters.answers.describing import change_of, label, nodes_of, ref, run_of, time_text
from lineage_emitters.answers.history import changes_of_write
from lineage_emitters.answers.query import Query, Unknown
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.changes import WINDOW
from lineage_emitters.graph.model import Attempt, Gap, Use
from lineage_emitters.store.database import recall
from lineage_emitters.store.index import browsing
from lineage_emitters.store.index.directory import GENERATION
from lineage_emitters.store.index.schema import WRITE

MAX_LIMIT = 500
MAX_WORDS = 8
MAX_COMPARED = 50  # Of a run's outputs, with their earlier writes.


def revision(scene: Scene, _query: Query) -> Json:
    first, last, position = browsing.span(scene.records.db)
    marks = (
        position,
        recall(scene.records.db, GENERATION),
        hash((scene.setting.declarations, scene.setting.aliases)),
    )
    return {"revision": "-".join(map(str, marks)), "first": time_text(first), "last": time_text(last)}


def search(scene: Scene, query: Query) -> Json:
    text, limit = (query.text("q") or "").strip().lower(), query.count("limit", 50, MAX_LIMIT)
    columns: dict[int, list[str]] = {}
    if not text:
        found = list(dict.fromkeys(map(scene.nodes.of, browsing.latest_written(scene.records, 10 * limit))))
    elif not (found := _named(scene, text)) and (table := text.rpartition(".")[0]):
        schemas, word = (
            scene.links.schemas(tables := _named(scene, table)[:MAX_LIMIT]),
            text.rpartition(".")[2],
        )
        columns = {node: [name for name, _ in schemas[node] if word in name.lower()] for node in tables}
        found = [node for node in tables if columns[node]]
    nodes = nodes_of(scene, found[:limit])
    return {
        "datasets": [{**each, "columns": columns.get(node, [])} for node, each in nodes.items()],
        "total": len(found),
    }


def runs(scene: Scene, query: Query) -> Json:
    found = browsing.latest_runs(scene.records, query.text("source"), query.count("limit", 50, MAX_LIMIT))
    return {"runs": _described(scene, found)}


def run(scene: Scene, query: Query) -> Json:
    wanted = query.needed("id").strip().lower()
    if (found := scene.records.attempts([wanted]).get(wanted)) is None:
        raise Unknown(f"no run has the id {wanted[:100]}")
    deeds = browsing.deeds(scene.records, found)
    nodes = nodes_of(scene, {scene.nodes.of(use.name) for use in (*deeds.inputs, *deeds.outputs)})

    def used(uses: Iterable[Use], *keys: str) -> list[Json]:
        told = ((nodes[scene.nodes.of(use.name)], run_of(scene, found, use)) for use in uses)
        return sorted(
            ({**node, **{key: use[key] for key in keys}} for node, use in told), key=lambda it: it["address"]
        )

    written = [use for use in deeds.outputs if use.written and not found.is_static]
    missing = [
        Gap(kind, said, name and scene.nodes.of(name))
        for kind, said, name, _ in scene.value(found.gaps) or ()
    ]
    missing += [each._replace(node=None) for each in gaps.of_runs(scene, [(0, found._replace(gaps=None))])]
    missing += [Gap("limit", f"only {browsing.MAX_LISTED:,} inputs and outputs are listed")] * deeds.is_cut
    return {
        "run": {**run_of(scene, found, sql=scene.text(found.sql[0]) if found.sql else None), "written": None},
        "parents": _described(scene, scene.line(found)),
        "children": _described(scene, browsing.children(scene.records, found)),
        "details": scene.value(found.details) or {},
        "inputs": used(deeds.inputs, "rows"),
        "outputs": used(deeds.outputs, "rows", "partition", "operation", "written"),
        "changes": [change for use in written[:MAX_COMPARED] for change in _changes(scene, use)],
        "tests": [
            {
                "name": name,
                "column": column,
                "success": bool(success),
                "dataset": ref(scene, scene.nodes.of(key)),
            }
            for key, name, column, success, *_ in deeds.results
        ],
        "gaps": gaps.listed(scene, missing, {}),
    }


def _named(scene: Scene, text: str) -> list[int]:
    """Those whose own name holds it come first, and the shortest of them."""
    nodes, words = scene.nodes, text.split()[:MAX_WORDS]
    declared = [
        key for key, entry in nodes.declared.entries.items() if all(w in entry.address.lower() for w in words)
    ]

    def rank(node: int) -> tuple[bool, bool, bool, int, str]:
        name, entry = label(scene, node).lower(), nodes.entry(node)
        return entry.is_job, not name.endswith(words[-1]), words[-1] not in name, len(name), entry.address

    return sorted({nodes.of(key) for key in (*nodes.directory.holding(words), *declared)}, key=rank)


def _described(scene: Scene, found: Iterable[Attempt]) -> list[Json]:
    scene.load_lines(listed := list(found))
    return [{**run_of(scene, each), "written": None} for each in listed]


def _changes(scene: Scene, use: Use) -> list[Json]:
    node, where = (
        scene.nodes.of(use.name),
        f"u.side = {WRITE} AND u.written AND (u.time, u.run) < (:time, :run)",
    )
    earlier = scene.records.uses(scene.nodes.names(node), where, WINDOW, time=use.run.time, run=use.run.id)
    return [change_of(scene, node, each) for each in changes_of_write(scene, node, [use, *earlier])]
