"""Which tasks of a DAG run have been heard in full, with all that they launched."""

from __future__ import annotations

from collections.abc import Iterator

from lineage_emitters.answers.query import Query
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Attempt

_UNANSWERED = "SELECT run, integration FROM json_each(:keys) CROSS JOIN d_launches ON run = value"
_INCOMPLETE = """SELECT launcher, o.id, source FROM json_each(:keys) CROSS JOIN d_outermost o
    ON launcher = value WHERE state IS NULL OR missing > 0"""


def arrived(scene: Scene, query: Query) -> Json:
    """`run` is given once for each time that the DAG run was cleared, as each has an id of its own."""
    records, ids = scene.records, [each.strip().lower() for each in query.all("run")]
    tries = sorted(records.children(ids), key=_order)
    last = {run.id: run for run in {run.lane: run for run in tries}.values()}
    jobs: dict[str, Json] = {run.job: {"job": run.job, "runs": 0, "pending": []} for run in last.values()}
    for run in last.values():
        jobs[run.job]["runs"] += 1
        jobs[run.job]["pending"] += ["its end"] * (run.state == "RUNNING")
    for run_id, what in _of_children(scene, list(last)):
        jobs[last[run_id].job]["pending"].append(what)
    return {"jobs": list(jobs.values())}


def _order(run: Attempt) -> tuple[int, float, str]:
    return run.attempt or 0, run.started, run.id


def _of_children(scene: Scene, runs: list[str]) -> Iterator[tuple[str, str]]:
    for run, child in scene.records.rows(_UNANSWERED, runs):
        yield run, f"the {child} run that it launched"
    incomplete = scene.records.rows(_INCOMPLETE, runs)
    children = scene.records.attempts([child for _, child, _ in incomplete])
    for run, child, source in incomplete:
        if child not in children or not children[child].is_streaming:
            yield run, f"some events of {source}"
