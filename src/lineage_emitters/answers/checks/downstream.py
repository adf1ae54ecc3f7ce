"""What stands on something that has gone wrong, and whose it is."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lineage_emitters.answers import gaps
from lineage_emitters.answers.impact import affected
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.walks import walk_from
from lineage_emitters.store.index.records import MAX_ANCESTORS

MAX_LISTED = 50
RUNS_OF_A_SOURCE = 3  # Its last ones, among whose children its writers are looked for.

_KEPT = ("namespace", "name", "address", "label", "kind", "owners", "url", "depth", "columns")


def affected_by(
    scene: Scene, nodes: Collection[int], columns: Sequence[str], *, with_own: bool = False
) -> Json:
    """With no `columns`, by the whole of each. The consumers come first, then the nearest."""
    walked = walk_from(scene.links, {node: columns or [None] for node in nodes}, up=False)
    verdicts = gaps.Verdicts(scene, [run for _, run in gaps.runs_on(walked)])
    datasets, consumers = affected(scene, walked, verdicts, scene.recent(walked.depths, 1), with_own=with_own)
    assets = [*consumers, *sorted(datasets, key=lambda each: (each["depth"], each["address"]))]
    assets = [each for each in assets if not each["dropped"]]
    return {
        "count": len(assets),
        "owners": sorted({owner for each in assets for owner in each["owners"]}),
        "assets": [{key: each[key] for key in _KEPT} for each in assets[:MAX_LISTED]],
    }


def written_by(scene: Scene, source: str) -> set[int]:
    """By the jobs of a source, and by those that its runs have launched."""
    records = scene.records
    lanes = {lane for (lane,) in records.db.execute("SELECT lane FROM d_lanes WHERE source = ?", (source,))}
    runs = records.latest(lanes, RUNS_OF_A_SOURCE)
    for _ in range(MAX_ANCESTORS):
        runs = records.children({run.id for run in runs})
        lanes.update(run.lane for run in runs)
    standing = scene.links.standing(lanes)
    return {scene.nodes.of(it.name) for lane in lanes for each in standing[lane] for it in each.plan.outputs}
