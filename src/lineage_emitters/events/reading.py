"""What any emitter's OpenLineage event says about its run and its source."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any, NamedTuple

import attrs

from lineage_emitters.config.matching import Scope
from lineage_emitters.events.parsing import MAX_TEXT, Invalid, count_of, text_of, time_of
from lineage_emitters.events.wire import Json, at, parent_facet
from lineage_emitters.model import Receipt

ENDS = ("COMPLETE", "FAIL", "ABORT")

_TYPES = ("START", "RUNNING", *ENDS, "OTHER")
_OUTERMOST_KINDS = {"airflow": "DAG", "spark": "APPLICATION", "dbt": "JOB", "script": "SCRIPT"}
_MAX_LAUNCHED = 20
# Where each integration puts the id under which the host itself knows a run.
_HOST_KEYS = (
    ("lineageEmitters_host", "details", "dagRunId"),
    ("lineageEmitters_host", "details", "invocationId"),
    ("airflowDagRun", "dagRun", "run_id"),
    ("airflow", "dagRun", "run_id"),
    ("dbt_run", "invocation_id"),
)


class _Ref(NamedTuple):
    run: str
    job: str


@attrs.frozen(kw_only=True)
class RunFacts:
    """A source's *outermost* run is its DAG run, dbt command, Spark application or script."""

    time: datetime
    state: str | None
    run: str
    job: str
    source: str
    outermost: str  # It may be this run.
    launcher: str | None  # The outermost run's parent. Only its own events know it.
    scope: Scope
    key: str | None  # The host's own id for the outermost run.
    task: str | None  # Which of a DAG run's tasks it is a try of.
    is_ours: bool
    is_reconciled: bool  # Another process has made it, for a run that could not.
    has_datasets: bool
    receipt: Receipt | None
    launched: tuple[str, ...]  # Kinds, and sources.
    earlier_tries: tuple[str, ...]


def check(event: object) -> Json:
    """Refuse what no reader could place. Facets are not looked into: those we do not know are kept too."""
    if not isinstance(event, dict):
        raise Invalid("an event must be a JSON object")
    if time_of(event.get("eventTime")) is None:
        raise Invalid("eventTime must be an ISO 8601 time, such as 2025-03-01T02:00:00Z, from 1900 to 2999")
    if event.get("eventType") not in (*_TYPES, None):
        raise Invalid(f"eventType must be one of {', '.join(_TYPES)}")
    if event.get("run") is not None or event.get("eventType"):
        _check_part(event.get("run"), "run", "runId")
    subject = "dataset" if event.get("dataset") and not (event.get("job") or event.get("run")) else "job"
    _check_part(event.get(subject), subject, "namespace", "name")
    for side in ("inputs", "outputs"):
        if not isinstance(datasets := event.get(side), list | None):
            raise Invalid(f"{side} must be a list")
        for number, dataset in enumerate(datasets or ()):
            _check_part(dataset, f"{side}[{number}]", "namespace", "name")
    return event


def _check_part(part: object, where: str, *names: str) -> None:
    if not isinstance(part, dict):
        raise Invalid(f"{where} must be an object with {' and '.join(names)}")
    for name in names:
        if not isinstance(value := part.get(name), str) or not 0 < len(value) <= MAX_TEXT:
            raise Invalid(f"{where}.{name} must be text of 1 to {MAX_TEXT:,} characters")
    if not isinstance(part.get("facets"), dict | None):
        raise Invalid(f"{where}.facets must be an object")


def run_facts(event: Json) -> RunFacts | None:
    """Of an event that has passed `check`. None if it is about a job or a dataset, and no run."""
    own, time = _ref(event), time_of(event["eventTime"])
    if own is None or time is None:
        return None
    facets, parent = event["run"].get("facets"), _ref(parent_facet(event))
    named = text_of(at(event, "job", "facets", "lineageEmitters_source", "name"))
    host = named.partition("/")[0] if named else _integration(event)
    outermost = _outermost(event, host, own, parent)
    launcher = parent if outermost is own else None
    details, receipt = at(facets, "lineageEmitters_host", "details"), at(facets, "lineageEmitters_receipt")
    launched = at(facets, "lineageEmitters_launched")
    return RunFacts(
        time=time,
        state=event.get("eventType"),
        run=own.run,
        job=own.job,
        source=named
        or f"{host}/{outermost.job.removeprefix('dbt-run-') if host == 'dbt' else outermost.job}",
        outermost=outermost.run,
        launcher=launcher.run if launcher else None,
        scope=Scope(
            namespace=text_of(event["job"]["namespace"]),
            target=text_of(at(details, "target")),
            selector=text_of(at(details, "selector")),
            command=text_of(at(details, "command")),
            parent=launcher.job if launcher else None,
        ),
        key=next(filter(None, (text_of(at(facets, *path)) for path in _HOST_KEYS)), None),
        task=f"{own.job}[{count_of(at(details, 'mapIndex'))}]"
        if host == "airflow" and outermost is not own
        else None,
        is_ours=bool(named),
        is_reconciled=bool(at(facets, "lineageEmitters_reconciled")),
        has_datasets=bool(event.get("inputs") or event.get("outputs")),
        receipt=Receipt(runs=count_of(at(receipt, "runs")), events=count_of(at(receipt, "events")))
        if receipt
        else None,
        launched=_children(launched) if launched else (),
        earlier_tries=tuple(run.lower() for run in _texts(at(launched, "earlierTries"))),
    )


def _children(launched: Any) -> tuple[str, ...]:
    """A source stands for its kind."""
    sources = _texts(at(launched, "sources"))
    named = {source.partition("/")[0] for source in sources}
    return (*sources, *(kind for kind in _texts(at(launched, "integrations")) if kind not in named))


def _texts(listed: Any) -> list[str]:
    return list(filter(None, map(text_of, listed[:_MAX_LAUNCHED]))) if type(listed) is list else []


def _ref(holder: Any) -> _Ref | None:
    run, job = text_of(at(holder, "run", "runId")), text_of(at(holder, "job", "name"))
    return _Ref(run.lower(), job) if run and job else None


def _integration(event: Json) -> str:
    producer = text_of(event.get("producer")) or ""
    known = re.search(r"/integration/([\w-]+)|/apache/(airflow)/", producer)
    name = (
        text_of(at(event, "job", "facets", "jobType", "integration"))
        or text_of(at(event, "run", "facets", "processing_engine", "name"))
        or (known[1] or known[2] if known else "other")
    )
    return re.sub(r"[/\s]+", "_", name.lower())


def _outermost(event: Json, host: str, own: _Ref, parent: _Ref | None) -> _Ref:
    """The root job, but within one integration: a dbt run under an Airflow task is still dbt's."""
    kind = str(text_of(at(event, "job", "facets", "jobType", "jobType"))).upper()
    if parent is None or kind == _OUTERMOST_KINDS.get(host) or own.job.startswith("dbt-run-"):
        return own
    is_one_below = {
        "airflow": kind == "TASK",
        "dbt": parent.job.startswith("dbt-run-"),
        "spark": True,
    }
    return parent if is_one_below.get(host) else _ref(at(parent_facet(event), "root")) or parent
