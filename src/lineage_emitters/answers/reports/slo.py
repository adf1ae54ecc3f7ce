"""How well each dataset has kept its `fresh_within` and `ready_by`, and what is left of the error budget."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from lineage_emitters.answers import gaps
from lineage_emitters.answers.deliveries import deliveries
from lineage_emitters.answers.describing import label, nodes_of, ref, time_text
from lineage_emitters.answers.query import Query, Unanswerable, Unknown
from lineage_emitters.answers.reports.scope import EVER, Scope
from lineage_emitters.answers.scene import Scene
from lineage_emitters.answers.selecting import nearest, selected
from lineage_emitters.config.rules import Deadline, Window
from lineage_emitters.config.values import format_duration
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.attainment import Attainment, of_deadlines, of_freshness
from lineage_emitters.graph.model import Gap
from lineage_emitters.store.database import recall
from lineage_emitters.store.index import periods
from lineage_emitters.store.pruning import PRUNED

MAX_PROMISES = 100_000
MAX_STEPS = 5_000_000  # Writes and days, over all promises.
STATES = ("missed", "unknown", "met")

_DAY = 86_400


class _Promise(NamedTuple):
    node: int
    terms: timedelta | Deadline
    objective: float
    owner: str | None


def slo(scene: Scene, query: Query) -> Json:
    scope = Scope(scene, query)
    scene, promises = scope.scene, _promises(scope)
    past = _Past(scope, promises)
    described, rows = nodes_of(scene, past.nodes, past.last), []
    for promise, is_named in promises.items():
        node, (start, end) = promise.node, past.span(promise, is_named=is_named)
        if is_named or max(past.seen.get(node, end), scope.since) < end:
            figures = _figures(promise, past.attainment(promise, start, end), start)
            owners = [promise.owner] if promise.owner else described[node]["owners"]
            rows.append({"dataset": ref(scene, node), "owners": owners, **figures})
    rows.sort(key=_worst_first)
    runs = [(node, uses[0].run) for node, uses in past.last.items()]
    return scope.answer(
        {
            "summary": {state: sum(each["state"] == state for each in rows) for state in STATES},
            "objectives": scope.listed(rows, "objectives"),
        },
        gaps.of_sources(scene, runs, gaps.Verdicts(scene, [run for _, run in runs])),
    )


class _Past:
    """When the promised datasets were first seen, and when they got data."""

    def __init__(self, scope: Scope, promises: Collection[_Promise]) -> None:
        scene, self._scope = scope.scene, scope
        self.nodes = nodes = {each.node for each in promises}
        self.seen, self.last = _first_seen(scene, nodes), scene.recent(nodes, 1)
        self._earliest = min(max(scope.since, min(self.seen.values(), default=scope.until)), scope.until)
        _check_size(scope, promises, nodes, self._earliest)
        self._times = deliveries(scene, nodes, scope.since)
        tried = scene.records.last_listed(scene.names(nodes - self.last.keys()))
        self._has_writer = {*self.last, *(scene.nodes.of(use.name) for use in tried)}
        # A write that was pruned would look like one that never came.
        self._pruned: float = recall(scene.records.db, PRUNED) or EVER
        self._windows = cache(self._windows_of)

    def span(self, promise: _Promise, *, is_named: bool) -> tuple[float, float]:
        """A dropped table owes nothing more, unless a rule names it."""
        scope, terms, last = self._scope, promise.terms, self.last.get(promise.node)
        whole = self._pruned + (0 if isinstance(terms, Deadline) else terms.total_seconds())
        start = max(scope.since, self.seen.get(promise.node, scope.until), whole)
        if last and last[0].operation == "DROP" and not is_named:
            return start, min(last[0].run.time, scope.until)
        return start, scope.until

    def attainment(self, promise: _Promise, start: float, end: float) -> Attainment:
        node, terms, scope = promise.node, promise.terms, self._scope
        if not ((times := self._times[node]) or node in self._has_writer):
            scope.gaps.append(
                Gap("no_writes", f"no event says when {label(scope.scene, node)} gets data", node)
            )
            return Attainment(0, 0, 0, None)
        if isinstance(terms, Deadline):
            kept = of_deadlines(times, self._windows(terms), start, end)
        else:
            kept = of_freshness(times, terms.total_seconds(), self.seen.get(node, end), start, end)
        if not kept.counted:
            said = f"nothing has fallen due for {label(scope.scene, node)} in the known part of the period"
            scope.gaps.append(Gap("not_yet_due", said, node))
        return kept

    def _windows_of(self, deadline: Deadline) -> list[Window]:
        return [
            each for each in deadline.windows(self._earliest, self._scope.until) if each.opens >= self._pruned
        ]


def _promises(scope: Scope) -> dict[_Promise, bool]:
    """Each with whether a rule names its dataset, and does not only match it."""
    scene, found = scope.scene, dict[_Promise, bool]()
    for number, rule in enumerate(scene.setting.declarations.rules, 1):
        terms = rule.fresh_within, rule.ready_by
        for pattern in rule.datasets if any(terms) else ():
            if not (nodes := selected(scene, pattern)):
                said = f"[[rules]] {number}: no dataset matches {pattern}{nearest(scene, pattern.text)}"
                if scope.nodes is None:
                    raise Unknown(said)
                scope.gaps.append(Gap("declaration", f"lineage.toml: {said}"))
            for node in nodes if scope.nodes is None else nodes & scope.nodes:
                for promise in (_Promise(node, each, rule.objective, rule.owner) for each in terms if each):
                    found[promise] = found.get(promise) or not pattern.is_wild
            if len(found) > MAX_PROMISES:
                raise Unanswerable(f"the rules make more than {MAX_PROMISES:,} objectives; give a dataset")
    if not found:
        about = f" for {scope.text[:200]}" if scope.text else ""
        raise Unanswerable(f"lineage.toml has no [[rules]] with fresh_within or ready_by{about}")
    return found


def _check_size(
    scope: Scope, promises: Collection[_Promise], nodes: Collection[int], earliest: float
) -> None:
    writes = periods.count_of_writes(scope.scene.records, scope.scene.names(nodes), earliest)
    deadlines = sum(isinstance(each.terms, Deadline) for each in promises)
    if writes * len(promises) / len(nodes) + deadlines * (scope.until - earliest) / _DAY > MAX_STEPS:
        raise Unanswerable(
            f"the objectives rest on more than {MAX_STEPS:,} writes and deadlines;"
            " give a dataset, or a shorter period"
        )


def _first_seen(scene: Scene, nodes: Collection[int]) -> Mapping[int, float]:
    found: dict[int, float] = {}
    for name, time in periods.first_seen(scene.records, scene.names(nodes)).items():
        node = scene.nodes.of(name)
        found[node] = min(found.get(node, time), time)
    return found


def _figures(promise: _Promise, kept: Attainment, start: float) -> Json:
    terms, allowed, bad = promise.terms, kept.allowed(promise.objective), round(kept.bad, 6)
    is_deadline = isinstance(terms, Deadline)
    figures = {
        "attainment": 1 - kept.bad / kept.counted if kept.counted else None,
        "counted": round(kept.counted, 3),
        "bad": round(bad, 3),
        "budget": round(allowed, 3),
        "budget_left": round(max(allowed - bad, 0), 3),
        "budget_used": round(bad / allowed, 6) if allowed else None if bad else 0.0,
        "misses": kept.misses,
        "last_miss": time_text(kept.last_miss),
        "counted_from": time_text(start),
    }
    return {
        "rule": "ready_by" if is_deadline else "fresh_within",
        "terms": str(terms) if isinstance(terms, Deadline) else format_duration(terms),
        "state": "unknown" if not kept.counted else "missed" if bad > allowed else "met",
        "objective": promise.objective,
        "unit": "deadlines" if is_deadline else "seconds",
        **(figures if kept.counted else dict.fromkeys(figures)),
    }


def _worst_first(row: Json) -> tuple[object, ...]:
    used = float("inf") if row["budget_used"] is None else row["budget_used"]
    return STATES.index(row["state"]), -used, row["dataset"]["address"], row["rule"], row["terms"]
