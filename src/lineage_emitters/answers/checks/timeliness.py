"""`fresh_within` and `ready_by`, each with whose fault it is."""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Iterator, Sequence

from lineage_emitters.answers.checks.findings import UNWRITTEN, Finding, Targets, how_long, when
from lineage_emitters.answers.checks.troubles import UNHEARD, WARNING, Troubles, listed
from lineage_emitters.answers.deliveries import deliveries
from lineage_emitters.answers.describing import label
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.rules import Deadline
from lineage_emitters.graph import freshness
from lineage_emitters.graph.model import FAILED, Attempt
from lineage_emitters.graph.upstream import Cause, inherited, is_awaited
from lineage_emitters.store.index import measures


def timeliness(troubles: Troubles, fresh: Targets, ready: Targets) -> Iterator[Finding]:
    found = [*_stale(troubles, fresh), *_missed(troubles, ready)]
    blamed = _blamed(troubles, {each.node for each in found if not each.is_over})
    for finding in found:
        causes = _late_runs(troubles, finding) if finding.is_over else blamed.get(finding.node, [])
        said = finding.message + f". To blame: {listed(causes)}" * bool(causes)
        yield finding._replace(message=said, causes=causes)


def _stale(troubles: Troubles, targets: Targets) -> Iterator[Finding]:
    now = troubles.now
    for node, times, note in _delivered(troubles, targets, now):
        for rule in targets[node]:
            within = rule.fresh_within.total_seconds() if rule.fresh_within else 0
            if freshness.is_stale(times, within, now):
                said = f"it was last written {how_long(now - times[-1])} ago" if times else UNWRITTEN
                said += f", and must be within {how_long(within)}"
                yield Finding("fresh_within", node, rule, said + note)


def _missed(troubles: Troubles, targets: Targets) -> Iterator[Finding]:
    now = troubles.now
    deadlines = {rule.ready_by for rules in targets.values() for rule in rules if rule.ready_by}
    windows = {deadline: freshness.windows_around(deadline, now) for deadline in deadlines}
    since = min((last.opens for last, _ in windows.values()), default=now)
    for node, times, note in _delivered(troubles, targets, since):
        for rule in targets[node]:
            if rule.ready_by and (miss := freshness.last_miss(times, *windows[rule.ready_by])):
                said = _about(miss, rule.ready_by) + note
                yield Finding("ready_by", node, rule, said, is_over=miss.came is not None)


def _delivered(
    troubles: Troubles, targets: Targets, since: float
) -> Iterator[tuple[int, Sequence[float], str]]:
    """Each node with the times that count, and the end of a message if others do not."""
    for node, found in deliveries(troubles.scene, targets, since).items():
        times, future = freshness.parted(found, troubles.now)
        note = f". A write at {when(future[0])} is in the future, and does not count" if future else ""
        yield node, times, note


def _about(miss: freshness.Miss, deadline: Deadline) -> str:
    said = f"it was not ready by {deadline} on {deadline.day_of(miss.window)}"
    if miss.came is not None:
        return f"{said}: it came {how_long(miss.came - miss.window.due)} late"
    return f"{said}: " + (UNWRITTEN if miss.last is None else f"it was last written at {when(miss.last)}")


def _blamed(troubles: Troubles, nodes: Collection[int]) -> dict[int, list[Cause]]:
    """What has gone wrong on the way by which data last came, else the first job on it that has not run."""
    troubles.look_above(nodes)
    scene, wrong = troubles.scene, troubles.of_kinds([WARNING, UNHEARD])
    above = _above(troubles, nodes)
    times = {node: list[float]() for node in above}
    for name, time in measures.last_deliveries(scene.records, scene.names(above)):
        insort(times[scene.nodes.of(name)], time)
    written = {node for node in above if troubles.writers(node)}
    views = {node for node in above if any(use.is_view for use in troubles.writes.get(node, ()))}
    awaited = {
        node: {
            source
            for source in troubles.sources[node] & written
            if node in views or source in views or is_awaited(times[source], times[node])
        }
        for node in above
    }
    awaited = {
        node: {each for each in own if each not in views or awaited[each]} for node, own in awaited.items()
    }
    ways = {node: own | (troubles.sources[node] & wrong.keys()) for node, own in awaited.items()}
    faults = inherited(ways, {node: wrong[node] for node in above & wrong.keys()})
    firsts = [node for node in above & written if not awaited[node] or node in nodes]
    idle = {node: [cause] for node, cause in _idle(troubles, firsts)}
    stalled = inherited(awaited, {node: cause for node, cause in idle.items() if not awaited[node]})
    return {node: faults.get(node) or stalled.get(node) or idle.get(node, []) for node in nodes}


def _above(troubles: Troubles, nodes: Collection[int]) -> set[int]:
    found, frontier = set(nodes), set(nodes)
    while frontier := {source for node in frontier for source in troubles.sources[node]} - found:
        found |= frontier
    return found


def _idle(troubles: Troubles, nodes: Sequence[int]) -> Iterator[tuple[int, Cause]]:
    writers = {node: troubles.writers(node)[0] for node in nodes}
    latest = {run.lane: run for run in troubles.scene.records.latest({it.lane for it in writers.values()}, 1)}
    halts = _halts(troubles.scene, [latest.get(run.lane, run) for run in writers.values()])
    for node, run in writers.items():
        last, name = latest.get(run.lane, run), label(troubles.scene, node)
        if last.state == "RUNNING":
            kind, said = (
                "running",
                f"{_job(run)} has been running since {when(last.started)}, to write {name}",
            )
        elif (halt := halts.get(last.id)) and halt.time > last.time:
            said = f"{halt.job} failed at {when(halt.time)}, and {_job(run)} has not run to write {name}"
            yield node, Cause("failed_run", halt.job, said, node, halt.id)
            continue
        elif last.id != run.id:
            kind, said = "idle", f"{_job(run)} ran at {when(last.time)} without writing {name}"
        else:
            kind, said = "idle", f"{_job(run)} has not run since it wrote {name} at {when(run.time)}"
        yield node, Cause(kind, run.job, said, node, last.id)


def _halts(scene: Scene, runs: Collection[Attempt]) -> dict[str, Attempt]:
    """For each run whose DAG has failed in another run, the task that did: a sensor, say, on no edge."""
    scene.load_lines(runs)
    failed = scene.records.last_failed({each.lane for run in runs for each in scene.line(run)})
    tries = sorted(
        scene.records.children(each.id for each in failed.values()), key=lambda it: (it.time, it.id)
    )
    last_tries = {(each.parent, each.lane): each for each in tries}.values()
    tasks = {each.parent: each for each in last_tries if each.state in FAILED}
    found = {}
    for run in runs:
        others = (it for each in scene.line(run) if (it := failed.get(each.lane)) and it.id != each.id)
        if parent := next(others, None):
            found[run.id] = tasks.get(parent.id, parent)
    return found


def _late_runs(troubles: Troubles, finding: Finding) -> list[Cause]:
    """The first run, on the way by which the data came, that itself ended after the deadline."""
    assert finding.rule.ready_by is not None
    due = freshness.windows_around(finding.rule.ready_by, troubles.now)[0].due
    troubles.look_above([finding.node])
    node, seen = finding.node, {finding.node}

    def ended(node: int) -> float:
        return max((use.run.time for use in troubles.writes.get(node, ())), default=0.0)

    while late := [each for each in troubles.sources[node] - seen if due < ended(each) <= ended(node)]:
        seen.add(node := max(late, key=lambda each: (ended(each), each)))
    return [
        Cause("late", run.job, f"{_job(run)} ran from {when(run.started)} to {when(run.time)}", node, run.id)
        for run in troubles.writers(node)[:1]
    ]


def _job(run: Attempt) -> str:
    return run.job + f" (of {run.source})" * bool(run.source)
