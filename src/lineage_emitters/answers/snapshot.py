"""The whole graph as the text of a snapshot."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage_emitters.answers.describing import nodes_of
from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.told.columns import left_out
from lineage_emitters.events.told.edge_text import unpacked
from lineage_emitters.events.told.keys import JOB_PREFIX
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Attempt, Basis, Trace, Use
from lineage_emitters.graph.snapshots import names, text
from lineage_emitters.graph.snapshots.model import DECLARED, Dataset, Edge, Feed, Input, Job, Snapshot
from lineage_emitters.store.index import browsing
from lineage_emitters.store.index.links import MAX_LINKS
from lineage_emitters.store.index.schema import READ

PARAMETERS = ("at", "since", "target")
USES_COMPARED = 8  # For the engines that have lately seen a dataset.

_HIDING = ("unparsed_sql", "dynamic_sql")  # After these, a run may use any column of its inputs.


class _Made(NamedTuple):
    """An output of a standing run, or the target of a declared edge."""

    node: int
    run: Attempt | None
    trace: int | None
    sources: Mapping[int, int]  # Names, each with its `Basis`.


def snapshot(scene: Scene, query: Query) -> Json:
    since, target = query.time("since"), query.text("target")
    made = list(_standing(scene))
    targets = sorted({each.run.target for each in made if each.run and each.run.target})
    if target and targets and target not in targets:
        raise Unanswerable(f"no dbt run had the target {target[:100]}", targets)
    made = [each for each in made if each.run is None or _is_wanted(each.run, since, target)]
    addresses = _addresses(scene, made)
    found = _snapshot(scene, _latest(made, addresses), addresses)
    if len(written := text.written(found)) > text.MAX_BYTES:
        raise Unanswerable(f"a snapshot holds at most {text.MAX_BYTES // 2**20} MiB")
    return {"text": written, "targets": targets, "problems": list(scene.nodes.declared.problems)}


def _is_wanted(run: Attempt, since: float | None, target: str | None) -> bool:
    return (since is None or run.time >= since) and (not target or run.target in (None, target))


def _standing(scene: Scene) -> Iterator[_Made]:
    count, standing = 0, scene.links.standing(browsing.tracks(scene.records))
    for runs in standing.values():
        for run, plan, _ in runs:
            for output in plan.outputs:
                sources = plan.sources_of(output)
                if (count := count + len(sources)) > MAX_LINKS:
                    raise Unanswerable(f"a snapshot holds at most {MAX_LINKS:,} edges between datasets")
                yield _Made(scene.nodes.of(output.name), run, output.trace, sources)
    for run, plan, _ in browsing.loaders(scene.records):
        for output in () if standing.get(run.lane) else plan.outputs:
            if output.is_sure and (output.rest or output.trace):  # Not plain DDL.
                yield _Made(scene.nodes.of(output.name), run, output.trace, {})
    for edges in scene.nodes.declared.by_target.values():
        for source, target, trace in edges:
            yield _Made(scene.nodes.of(target), None, trace, {source: Basis.TRACED if trace else Basis.TABLE})


def _latest(made: Sequence[_Made], addresses: Mapping[int, str]) -> list[_Made]:
    """Of jobs whose names differ only by a date, the one that ran last."""
    last: dict[tuple[Job, str], Attempt] = {}
    keys = [(_job(each.run), addresses[each.node]) for each in made]
    for key, (_, run, _, _) in zip(keys, made, strict=True):
        if run and (key not in last or (run.time, run.id) > (last[key].time, last[key].id)):
            last[key] = run
    return [
        each
        for key, each in zip(keys, made, strict=True)
        if each.run is None or (each.run.job, each.run.target) == (last[key].job, last[key].target)
    ]


def _snapshot(scene: Scene, made: Sequence[_Made], addresses: Mapping[int, str]) -> Snapshot:
    read = {scene.nodes.of(name) for each in made for name in each.sources}
    nodes = read | {each.node for each in made}
    writes = scene.recent(nodes, USES_COMPARED)
    reads = scene.recent(nodes - writes.keys(), USES_COMPARED, READ)
    described, found = nodes_of(scene, nodes, writes), Snapshot()
    uses = reads | writes
    scene.links.schemas(nodes)
    scene.records.values(use.schema for each in uses.values() for use in each)
    # Of datasets whose names differ only by a date, the one that was used last.
    for node in sorted(nodes, key=lambda it: (uses[it][0].run.time if it in uses else 0, it)):
        if node in read or not described[node]["dropped"]:
            address = addresses[node]
            found.datasets[address] = _dataset(scene, node, address, described[node], uses.get(node, ()))
    traces = scene.links.traces({each.trace for each in made if each.trace})
    scene.load_lines(each.run for each in made if each.run)
    for each in made:
        if each.node in read or not described[each.node]["dropped"]:
            dataset = found.datasets[addresses[each.node]]
            feed = _feed(scene, each, traces.get(each.trace or 0), dataset.columns, addresses)
            dataset.feeds.setdefault(_job(each.run), Feed()).merge(feed)
            if each.run and not described[each.node]["owners"]:
                line = (each.run, *scene.line(each.run))
                dataset.owners.update(next((run.owners for run in line if run.owners), ()))
    found.drop_unused()
    return found


def _job(run: Attempt | None) -> Job:
    if run is None:
        return Job(DECLARED)
    job = Job(run.job, run.source or "")
    return job if job.is_dbt else Job(*map(names.undated, job))


def _addresses(scene: Scene, made: Sequence[_Made]) -> dict[int, str]:
    """A job's namespace is left out, since each environment has its own."""
    writers = {each.node: job for each in made if (job := _job(each.run)).is_dbt}
    nodes = {each.node for each in made} | {scene.nodes.of(name) for each in made for name in each.sources}
    entries = ((node, scene.nodes.entry(node)) for node in nodes)
    return {
        node: names.lasting(JOB_PREFIX + it.dataset.name if it.is_job else it.address, writers.get(node))
        for node, it in entries
    }


def _dataset(scene: Scene, node: int, address: str, described: Json, uses: Sequence[Use]) -> Dataset:
    label = names.undated(described["label"])
    has_table = not scene.nodes.directory.tables.isdisjoint(scene.nodes.names(node))
    is_labelled = (has_table or scene.nodes.entry(node).is_job) and label != names.undated(
        names.short(address)
    )
    return Dataset(
        kind=None if described["kind"] in ("table", "job") else described["kind"],
        label=label if is_labelled else None,
        owners=set(described["owners"]),
        columns=_columns(scene, node, uses),
    )


def _columns(scene: Scene, node: int, uses: Sequence[Use]) -> dict[str, str | None]:
    """Engines spell types differently. Of those that agree on the names, the same one always speaks."""
    last = scene.links.schemas([node])[node]
    wanted, told = {name.lower() for name, _ in last}, {}
    for use in reversed(uses):
        if use.schema:
            told[(use.run.source or "").partition("/")[0]] = scene.value(use.schema)
    alike = [told[engine] for engine in sorted(told) if {name.lower() for name, _ in told[engine]} == wanted]
    best = min(alike, key=lambda schema: sum(not kind for _, kind in schema), default=last)
    return {name: kind or None for name, kind in best}


def _feed(
    scene: Scene, made: _Made, trace: Trace | None, columns: Collection[str], addresses: Mapping[int, str]
) -> Feed:
    gaps = scene.value(made.run.gaps) if made.run and made.run.gaps else ()
    feed = Feed(is_open=any(kind in _HIDING and name is None for kind, _, name, _ in gaps))
    if trace:
        feed.untraced = {*trace.untraced, *(left_out(columns, set(trace.listed)) if trace.listed else ())}
        feed.is_open, feed.lacks_keys = feed.is_open or trace.is_open, trace.lacks_keys
    for name, basis in made.sources.items():
        source = scene.nodes.of(name)
        listed = unpacked(trace.edges[str(name)]) if trace and basis == Basis.TRACED else ()
        edges = {Edge(old, new, how.lower()) for old, new, how, _ in listed}
        if source != made.node or edges:
            feed.add(addresses[source], Input(Basis(basis).name.lower(), edges))
    return feed
