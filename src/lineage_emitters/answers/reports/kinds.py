"""Which report is asked for."""

from __future__ import annotations

from collections.abc import Callable

from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.reports.audit import audit
from lineage_emitters.answers.reports.cost import cost
from lineage_emitters.answers.reports.coverage import coverage
from lineage_emitters.answers.reports.slo import slo
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.values import did_you_mean
from lineage_emitters.events.wire import Json
from lineage_emitters.store.patience import OutOfTime, at_most

MAX_SECONDS = 60

_SHARED = ("kind", "dataset", "since", "until", "limit")
PARAMETERS = (*_SHARED, "tag", "column")

_KINDS: dict[str, tuple[Callable[[Scene, Query], Json], tuple[str, ...]]] = {
    "slo": (slo, _SHARED),
    "cost": (cost, _SHARED),
    "coverage": (coverage, _SHARED),
    "audit": (audit, PARAMETERS),
}


def report(scene: Scene, query: Query) -> Json:
    if (kind := (query.text("kind") or "").strip().lower()) not in _KINDS:
        raise Unanswerable(f"kind must be one of {', '.join(_KINDS)}{did_you_mean(kind, _KINDS)}")
    make, parameters = _KINDS[kind]
    query.allow(parameters)
    try:
        with at_most(scene.records.db, MAX_SECONDS):
            return {"report": kind, **make(scene, query)}
    except OutOfTime:
        said = f"the report was stopped after {MAX_SECONDS} s; give fewer datasets, or a shorter period"
        raise Unanswerable(said) from None
