"""For each of many datasets: its last write, and what has changed about it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage_emitters.answers.describing import label, time_text
from lineage_emitters.answers.scene import Scene
from lineage_emitters.graph import changes
from lineage_emitters.graph.changes import WINDOW, Change
from lineage_emitters.graph.model import Attempt, Use
from lineage_emitters.store.index.schema import READ, WRITE


class Accounts(NamedTuple):
    writes: Mapping[int, Sequence[Use]]  # At least the last two, the newest first.
    changes: dict[int, list[Change]]

    def last(self) -> dict[int, Use]:
        return {node: uses[changes.last_filling(uses)] for node, uses in self.writes.items()}


def accounts_of(scene: Scene, nodes: Collection[int]) -> Accounts:
    """Most datasets' writes differ only in rows. For those, the last two and a list of counts will do."""
    writes, found = scene.recent(nodes, 2), {node: list[Change]() for node in nodes}
    plain = _with_one_written_name(scene, writes)
    habits = scene.records.habits(plain.values(), WINDOW + 1)
    steady = {
        node
        for node, name in plain.items()
        if habits[name].is_steady and writes[node][0].run.state != "RUNNING"
    }
    writes |= scene.recent(writes.keys() - steady, WINDOW + 1)
    writes = {node: writes[node] for node in nodes if node in writes}
    scene.load_lines(
        use.run for node, uses in writes.items() for use in (uses[:1] if node in steady else uses)
    )
    for node, uses in writes.items():
        counts = habits[plain[node]].counts if node in steady else None
        if counts and uses[0].rows is not None:
            counts.remove(uses[0].rows)
        found[node] += changes.recent(uses, counts, renames_of(scene, node), scene)
        if uses[0].operation == "DROP" and all(each.operation != "DROP" for each in uses[1:]):
            found[node].append(Change("dropped", "it was dropped", uses[0].run))
        if uses[0].previous or node not in steady:
            found[node] += renamings(scene, uses)[:1]
    for node, change in (
        *_of_sources(scene, [node for node in nodes if node not in writes]),
        *_of_tests(scene, nodes),
        *of_later_runs(scene, nodes, writes),
    ):
        found[node].append(change)
    return Accounts(writes, found)


def renames_of(scene: Scene, node: int) -> dict[str, str]:
    return {each.old: each.new for each in scene.nodes.column_renames(node)}


def renamings(scene: Scene, uses: Sequence[Use]) -> list[Change]:
    return [
        Change("renamed", f"renamed from {scene.nodes.entry(use.previous).dataset.name}", use.run, ago)
        for ago, use in enumerate(uses)
        if use.previous
    ]


def likeness(scene: Scene, node: int) -> list[Change]:
    """A dataset with the same sources and columns, which was last written just before this one was first."""
    uses = scene.recent([node], WINDOW + 1).get(node, [])
    if not 0 < len(uses) <= WINDOW or (first := uses[-1]).previous or not first.schema:
        return []
    records, sources = scene.records, {link.source for link in scene.links.links([node], up=True)[node]}
    fellows = {scene.nodes.of(name) for name in records.fed_beside(scene.names(sources), first.run.time)}
    for other, later in sorted(scene.recent(fellows - {node}, 2).items()):
        last = next((use for use in later if use.operation != "DROP"), None)
        if last and last.schema == first.schema and last.run.time < first.run.time:
            has_stopped = last.run.lane == first.run.lane or last is not later[0] or len(uses) > 2
            if has_stopped:
                said = f"possibly a rename of {label(scene, other)}: it has its columns and a source of it"
                return [
                    Change(
                        "possible_rename", f"{said}, and began when that stopped", first.run, len(uses) - 1
                    )
                ]
    return []


def _with_one_written_name(scene: Scene, writes: Mapping[int, Sequence[Use]]) -> dict[int, int]:
    plain = {node: uses[0].name for node, uses in writes.items()}
    others = [name for node, own in plain.items() for name in scene.nodes.names(node) if name != own]
    mixed = {scene.nodes.of(name) for name in scene.records.recent(others, 1)}
    return {node: name for node, name in plain.items() if node not in mixed}


def _of_sources(scene: Scene, nodes: Collection[int]) -> Iterator[tuple[int, Change]]:
    """Nothing reports who writes these, but their readers see their schema change."""
    habits = scene.records.habits(scene.names(nodes), WINDOW + 1, READ)
    varied = {scene.nodes.of(name) for name, habit in habits.items() if not habit.is_steady}
    for node, uses in scene.recent(varied, WINDOW + 1, READ).items():
        for ago in range(len(uses)):
            if change := changes.of_schema(uses[ago:], renames_of(scene, node), scene):
                yield node, change._replace(message=f"{change.message}, as a reader found", runs_ago=ago)
                break


def _of_tests(scene: Scene, nodes: Collection[int]) -> Iterator[tuple[int, Change]]:
    failing = scene.records.failing(scene.names(nodes))
    runs = scene.records.attempts([each.run for each in failing])
    for each in sorted(failing, key=lambda each: (each.test, each.column or "", each.run)):
        verb = "warns" if each.is_warning else "failed"
        said = f"the test {each.test} {verb}" + f" on {each.column}" * bool(each.column)
        said += f" (it found {each.actual})" * bool(each.actual)
        columns = [each.column] if each.column else None
        yield scene.nodes.of(each.name), Change("failed_test", said, runs.get(each.run), columns=columns)


def of_later_runs(
    scene: Scene, nodes: Collection[int], writes: Mapping[int, Sequence[Use]]
) -> Iterator[tuple[int, Change]]:
    """Those of its jobs that have failed since its last write, or have stopped writing it."""
    links, lanes = scene.links.links(nodes, up=True), dict[int, set[int]]()
    for node in nodes:
        lanes[node] = {link.run.lane for link in links[node] if link.run}
        if node in writes:
            lanes[node].add(writes[node][0].run.lane)
    standing = scene.links.standing({uses[0].run.lane for uses in writes.values()})
    unwritten = scene.names(node for node in nodes if node not in writes)
    for use in scene.records.last_listed(unwritten):
        lanes[scene.nodes.of(use.name)].add(use.run.lane)
    failed = scene.records.last_failed({lane for each in lanes.values() for lane in each})
    for node in nodes:
        last = writes[node][0].run if node in writes else None
        for lane in sorted(lanes[node] & failed.keys()) if failed else ():
            if last is None or failed[lane].time > last.time:
                yield node, _of_failure(scene, node, failed[lane])
        runs = standing[last.lane] if last else ()
        if last and runs and all(each.run.time > last.time for each in runs) and runs[-1].defines:
            said = f"{last.job} has run since without writing it. Its sources show at {time_text(last.time)}"
            yield node, Change("not_written", said, runs[-1].run)


def _of_failure(scene: Scene, node: int, run: Attempt) -> Change:
    how = "failed" if run.state == "FAIL" else "was stopped"
    error = f": {run.error.strip().partition(chr(10))[0]}" if run.error else ""
    where = f"u.side = {WRITE} AND u.time = :time AND u.run = :run AND u.written IS NULL"
    if scene.records.uses(scene.nodes.names(node), where, 1, time=run.time, run=run.id):
        said = f"possibly a partial write: a run {how}, and its emitter does not say what it wrote{error}"
        return Change("partial_write", said, run)
    return Change("failed_run", f"the latest run {how} and did not write it{error}", run)
