"""What each side has that the other lacks, as JSON."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lineage_emitters.comparison.matching import pairs_of
from lineage_emitters.comparison.names import Names
from lineage_emitters.comparison.sides import Flow, SeenRun, Side
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.files import Unreadable, events_in
from lineage_emitters.events.wire import Json, time_text
from lineage_emitters.model import DatasetId
from lineage_emitters.redaction import Redactor

_Use = tuple[str, str, DatasetId]  # A job, `read` or `write`, and a dataset.


def compare(first: Path, second: Path, aliases: Aliases | None) -> Json:
    """Names are as the side that has them gives them, in our spelling and without credentials."""
    names = Names(aliases)
    one, other = _side(first, names), _side(second, names)
    pairs = pairs_of(one, other, names)
    one.fold_statements(pairs)
    other.fold_statements(set(pairs.values()))
    only_first = _only_in(one, other, pairs, names)
    only_second = _only_in(other, one, {partner: run for run, partner in pairs.items()}, names)
    outcomes = [
        {"a": _run(run), "b": _run(pairs[run])} for run in _in_order(pairs) if run.state != pairs[run].state
    ]
    result = {
        "same": not (outcomes or any(only_first.values()) or any(only_second.values())),
        "a": _totals(first, one, names),
        "b": _totals(second, other, names),
        "matched_runs": len(pairs),
        "only_in_a": only_first,
        "only_in_b": only_second,
        "outcomes": outcomes,
    }
    return dict(_redacted(result, Redactor()))


def _redacted(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each, redactor) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, redactor) for each in value]
    return redactor.name(value) if isinstance(value, str) else value


def _side(path: Path, names: Names) -> Side:
    side = Side(events_in(path), names)
    if not side.events:
        raise Unreadable(f"{path} holds no events")
    return side


def _totals(path: Path, side: Side, names: Names) -> Json:
    datasets = len(set(map(names.key, side.datasets)))
    counts = {"events": side.events, "runs": len(side.runs), "datasets": datasets}
    return {"path": str(path), **counts, "folded_runs": side.folded}


def _only_in(side: Side, other: Side, pairs: dict[SeenRun, SeenRun], names: Names) -> dict[str, list[Json]]:
    theirs = set(map(names.key, other.datasets))
    datasets = {names.key(each): each for each in sorted(side.datasets, reverse=True)}
    return {
        "runs": [_run(run) for run in _in_order(side.runs.values()) if run not in pairs],
        "datasets": [_dataset(each) for each in sorted(datasets.values()) if names.key(each) not in theirs],
        "edges": [*_job_edges(side, other, pairs, names), *_column_edges(side, other, names)],
    }


def _job_edges(side: Side, other: Side, pairs: dict[SeenRun, SeenRun], names: Names) -> list[Json]:
    """A run is held to its partner. One without any is held to all runs of its job."""

    def uses(run: SeenRun, job: str) -> dict[_Use, DatasetId]:
        both = (("read", run.reads), ("write", run.writes))
        return {
            (job, kind, names.key(each)): each for kind, used in both for each in sorted(used, reverse=True)
        }

    their_jobs = {partner.job: run.job for run, partner in pairs.items()}
    anywhere = {
        use
        for run in other.runs.values()
        for job in {run.job, their_jobs.get(run.job, run.job)}
        for use in uses(run, job)
    }
    missing: dict[_Use, DatasetId] = {}
    for run in _in_order(side.runs.values()):
        theirs = set(uses(pairs[run], run.job)) if run in pairs else anywhere
        missing.update({use: each for use, each in uses(run, run.job).items() if use not in theirs})
    return [
        {"kind": kind, "job": job, "dataset": _dataset(dataset)}
        for job, kind, dataset in sorted((job, kind, each) for (job, kind, _), each in missing.items())
    ]


def _column_edges(side: Side, other: Side, names: Names) -> list[Json]:
    def key(flow: Flow) -> Flow:
        return flow._replace(source=names.key(flow.source), target=names.key(flow.target))

    def order(flow: Flow) -> tuple[object, ...]:
        return flow.target, flow.column or "", flow.source, flow.source_column

    seen, edges = set(map(key, other.flows)), []
    for flow in sorted(side.flows, key=order):
        if key(flow) not in seen:
            seen.add(key(flow))
            source = {**_dataset(flow.source), "field": flow.source_column}
            target = {**_dataset(flow.target), "field": flow.column}
            edges.append({"kind": "column", "from": source, "to": target})
    return edges


def _in_order(runs: Iterable[SeenRun]) -> list[SeenRun]:
    return sorted(runs, key=lambda run: (run.time, run.job, run.id))


def _run(run: SeenRun) -> Json:
    named = {"namespace": run.namespace, "job": run.job, "id": run.id}
    return {**named, "time": time_text(run.time), "state": run.state}


def _dataset(dataset: DatasetId) -> Json:
    return {"namespace": dataset.namespace, "name": dataset.name}
