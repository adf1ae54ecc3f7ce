"""How much of the estate is seen: the sources that emit, the columns that are traced, and gaps by reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import attrs

from lineage_emitters.answers.describing import label, ref, time_text
from lineage_emitters.answers.query import Query
from lineage_emitters.answers.reports.scope import Scope
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Use
from lineage_emitters.graph.tracing import is_plain_ddl, tracing
from lineage_emitters.health.report import is_emitting, is_expected
from lineage_emitters.health.verdicts import Verdict
from lineage_emitters.store.index import periods
from lineage_emitters.store.index.periods import Tally

WRITES_SEARCHED = 20  # For one that is not plain DDL.
MAX_COLUMNS_LISTED = 100
UNDECLARED = "undeclared"

_MARKS = {
    "rebuilt": "its lineage was rebuilt afterwards from files",
    "reconciled": "the run could not report its own end",
}


@attrs.define
class _Reason:
    example: str
    runs: int | None = None  # None: it is not one that a run admits.
    jobs: set[str] = attrs.field(factory=set)
    datasets: set[int] = attrs.field(factory=set)
    sources: set[str | None] = attrs.field(factory=set)


def coverage(scene: Scene, query: Query) -> Json:
    scope = Scope(scene, query)
    scope.shorten()
    scene, reasons = scope.scene, dict[str, _Reason]()
    names = None if scope.nodes is None else scene.names(scope.nodes)
    tallies = periods.tallies(scene.records.db, scope.since, scope.until, names)
    _admitted(scope, tallies, reasons)
    datasets = sorted(_datasets(scope, reasons), key=_least_traced_first)
    verdicts = scene.setting.judge(None if scope.nodes is None else _sources_of(scope, tallies))
    _unheard(verdicts, reasons)
    expected = list(filter(is_expected, verdicts))
    emitting, sources = sum(map(is_emitting, expected)), _sources(verdicts, tallies, datasets)
    columns, traced = (sum(each[key] or 0 for each in datasets) for key in ("columns", "traced"))
    listed = [_of_reason(kind, reason) for kind, reason in reasons.items()]
    listed.sort(key=lambda each: (-(each["runs"] or 0), -each["datasets"], each["reason"]))
    summary = {
        "sources_expected": len(expected),
        "sources_emitting": emitting,
        "sources_share": emitting / len(expected) if expected else None,
        "sources_undeclared": sum(each["state"] == UNDECLARED for each in sources),
        "datasets": len(datasets),
        "datasets_without_schema": sum(each["columns"] is None for each in datasets),
        "columns": columns,
        "columns_traced": traced,
        "columns_share": traced / columns if columns else None,
        "runs": sum(each.runs for each in tallies),
        "runs_with_gaps": sum(each.runs for each in tallies if any(_gaps_of(scope, each))),
    }
    return scope.answer(
        {
            "summary": summary,
            "sources": scope.listed(sources, "sources"),
            "datasets": scope.listed(datasets, "datasets"),
            "reasons": scope.listed(listed, "reasons"),
        }
    )


def _sources_of(scope: Scope, tallies: Sequence[Tally]) -> set[str]:
    """Of the datasets that are asked about. One that has been silent all through the period counts too."""
    last = scope.scene.recent(scope.nodes or (), 1).values()
    return set(filter(None, (*(each.source for each in tallies), *(uses[0].run.source for uses in last))))


def _sources(verdicts: Sequence[Verdict], tallies: Sequence[Tally], datasets: Sequence[Json]) -> list[Json]:
    sums = {key: Counter[str | None]() for key in ("runs", "columns", "traced")}
    last: dict[str | None, float] = {}
    for tally in tallies:
        sums["runs"][tally.source] += tally.runs
        last[tally.source] = max(last.get(tally.source, tally.last), tally.last)
    for dataset in datasets:
        for key in ("columns", "traced"):
            sums[key][dataset["source"]] += dataset[key] or 0

    def row(name: str, emits_as: str, state: str, emits: bool, owner: str | None) -> Json:
        told = {"name": name, "state": state, "emits": emits, "owner": owner}
        return {
            **told,
            **{key: sums[key][emits_as] for key in sums},
            "last_run": time_text(last.get(emits_as)),
        }

    rows = [
        row(each.source.name, each.source.emits_as, each.state.value, is_emitting(each), each.source.owner)
        for each in verdicts
    ]
    others = last.keys() - {each.source.emits_as for each in verdicts}
    rows += (row(name, name, UNDECLARED, True, None) for name in others if name)
    return sorted(rows, key=lambda each: (each["emits"], each["name"]))


def _datasets(scope: Scope, reasons: dict[str, _Reason]) -> Iterator[Json]:
    scene = scope.scene
    last = _last_writes(scope)
    traces = scene.links.traces({use.trace for use in last.values() if use.trace})
    schemas = scene.records.values(use.schema for use in last.values())
    others = scene.links.schemas([node for node, use in last.items() if not use.schema])
    for node, use in sorted(last.items(), key=lambda each: scene.nodes.entry(each[0]).address):
        found = tracing(schemas[use.schema] if use.schema else others[node], traces.get(use.trace or 0))
        if found is None:
            _note(reasons, "no_schema", f"no event lists the columns of {label(scene, node)}", node, use)
        if not use.trace or (found and found.untraced and not use.run.gaps):
            lacking = f"{found.untraced[0]} of " if use.trace and found else ""
            said = f"it gives no column lineage for {lacking}{label(scene, node)}"
            _note(reasons, "no_column_lineage", said, node, use)
        yield {
            "dataset": ref(scene, node),
            "job": use.run.job,
            "source": use.run.source,
            "columns": found and found.columns,
            "traced": found and found.columns - len(found.untraced),
            "untraced": found and found.untraced[:MAX_COLUMNS_LISTED],
        }


def _last_writes(scope: Scope) -> Mapping[int, Use]:
    """Of each dataset that got data in the period, and is not dropped."""
    scene = scope.scene
    nodes: Collection[int] = scope.nodes or set(map(scene.nodes.of, scene.nodes.directory.entries))
    last = {node: uses[0] for node, uses in scene.recent(nodes, 1).items() if uses[0].operation != "DROP"}
    for node, uses in scene.recent(
        [node for node in last if is_plain_ddl(last[node])], WRITES_SEARCHED
    ).items():
        last[node] = next((use for use in uses if not is_plain_ddl(use)), uses[0])
    return {node: use for node, use in last.items() if use.run.time > scope.since and not is_plain_ddl(use)}


def _note(reasons: dict[str, _Reason], kind: str, said: str, node: int, use: Use) -> None:
    reason = reasons.setdefault(kind, _Reason(f"{use.run.job}: {said}"))
    reason.jobs.add(use.run.job)
    reason.datasets.add(node)
    reason.sources.add(use.run.source)


def _admitted(scope: Scope, tallies: Sequence[Tally], reasons: dict[str, _Reason]) -> None:
    """What runs say of themselves. The newest gives the example."""
    scope.scene.records.values(each.gaps for each in tallies)
    for tally in sorted(tallies, key=lambda each: (each.last, each.job), reverse=True):
        found = list(_gaps_of(scope, tally))
        for kind, message, node in found:
            reason = reasons.setdefault(kind, _Reason(f"{tally.job}: {message}"))
            reason.jobs.add(tally.job)
            reason.sources.add(tally.source)
            reason.datasets.update([node] if node else ())
        for kind in {kind for kind, _, _ in found}:
            reasons[kind].runs = (reasons[kind].runs or 0) + tally.runs


def _gaps_of(scope: Scope, tally: Tally) -> Iterator[tuple[str, str, int | None]]:
    for kind, message, name, _ in scope.scene.value(tally.gaps) if tally.gaps else ():
        node = name and scope.scene.nodes.of(name)
        if node is None or scope.nodes is None or node in scope.nodes:
            yield kind, message, node
    for (kind, said), holds in zip(_MARKS.items(), (tally.is_rebuilt, tally.is_reconciled), strict=True):
        if holds:
            yield kind, said, None


def _unheard(verdicts: Sequence[Verdict], reasons: dict[str, _Reason]) -> None:
    for verdict in verdicts:
        found = [(verdict.state.value, verdict.summary)] * verdict.state.is_failing
        found += ((each.kind.value, each.message) for each in verdict.findings if not each.kind.is_advice)
        for kind, said in found:
            reasons.setdefault(kind, _Reason(f"{verdict.source.name}: {said}")).sources.add(
                verdict.source.name
            )


def _of_reason(kind: str, reason: _Reason) -> Json:
    return {
        "reason": kind,
        "runs": reason.runs,
        "jobs": len(reason.jobs),
        "datasets": len(reason.datasets),
        "sources": len(reason.sources - {None}),
        "example": reason.example,
    }


def _least_traced_first(row: Json) -> tuple[float, str]:
    return row["traced"] / row["columns"] if row["columns"] else 0.0, row["dataset"]["address"]
