"""A status report in Prometheus's format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lineage_emitters.config.rules import CHECKS
from lineage_emitters.events.wire import Json
from lineage_emitters.health.report import outboxes_in
from lineage_emitters.health.verdicts import State

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Samples = Iterable[tuple[tuple[str, ...], float]]


def exposition(report: Json, checked: Json, responses: Mapping[int, int]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Report(report, checked, responses))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Report(Collector):
    def __init__(self, report: Json, checked: Json, responses: Mapping[int, int]) -> None:
        self._report, self._checked, self._responses = report, checked, responses

    def collect(self) -> Iterator[Metric]:
        yield from self._of_sources(self._report["sources"])
        yield from self._of_outboxes(outboxes_in(self._report))
        yield from self._of_rules(self._checked)
        own, share = self._report["collector"], self._report["coverage"]["share"]
        if "forwarding" in own:
            yield from self._of_relay(own["forwarding"])
        yield _family(
            "coverage_ratio", "The share of expected sources that emit.", [((), share)] * (share is not None)
        )
        yield _family(
            "problems",
            "What keeps the collector from judging or alerting.",
            [((), len(self._report["problems"]))],
        )
        yield _family("backlog_events", "Events that wait for the collector's disk.", [((), own["backlog"])])
        yield _family(
            "backlog_seconds", "How long the oldest of them has waited.", [((), own["backlog_seconds"])]
        )
        yield _family("events_stored_total", "New events.", [((), own["stored"])])
        yield _family("events_duplicate_total", "Events that were stored before.", [((), own["duplicates"])])
        yield _family(
            "alerts_dropped_total",
            "Alerts that were refused, or grew too old.",
            [((), own["alerts_dropped"])],
        )
        answered = (((str(status),), count) for status, count in sorted(self._responses.items()))
        yield _family("responses_total", "Requests, by the status of their answer.", answered, "status")

    def _of_sources(self, sources: list[Json]) -> Iterator[Metric]:
        states = Counter(source["state"] for source in sources)
        yield _family(
            "sources",
            "Sources in each state.",
            (((each.value,), states[each.value]) for each in State),
            "state",
        )
        now = (((source["name"], source["state"]), 1) for source in sources)
        yield _family("source_state", "1 for the state that a source is in.", now, "source", "state")
        found = Counter((source["name"], each["kind"]) for source in sources for each in source["findings"])
        yield _family("source_findings", "A source's findings.", found.items(), "source", "kind")
        seen = (((each["name"],), _seconds(each["last_seen"])) for each in sources if each["last_seen"])
        yield _family("source_last_event_timestamp_seconds", "The time of its newest event.", seen, "source")

    def _of_rules(self, checked: Json) -> Iterator[Metric]:
        for name, meaning in (
            ("violations", "Violations of each kind of rule."),
            ("undecided", "Checks that could not tell."),
        ):
            counts = Counter(each["rule"] for each in checked[name])
            yield _family(f"rule_{name}", meaning, (((key,), counts[key]) for key in CHECKS), "rule")
        found = Counter((each["rule"], each["namespace"], each["dataset"]) for each in checked["violations"])
        yield _family(
            "dataset_violations", "A dataset's violations.", found.items(), "rule", "namespace", "dataset"
        )
        tests = Counter((each["namespace"], each["dataset"]) for each in checked["failed_tests"])
        yield _family(
            "dataset_failed_tests", "A dataset's failed tests.", tests.items(), "namespace", "dataset"
        )
        yield _family("rule_errors", "Rules and tags that match nothing.", [((), len(checked["errors"]))])

    def _of_relay(self, exits: list[Json]) -> Iterator[Metric]:
        for name, key, meaning in (
            ("forward_waiting_events", "waiting", "Events that wait in the relay."),
            ("forward_waiting_seconds", "waiting_seconds", "How long the oldest of them has waited."),
            ("forward_delivered_total", "delivered", "Events that the destination has confirmed."),
            ("forward_dead_letters", "dead_letters", "Events that the destination has refused."),
            ("forward_full", "full", "1 while the relay refuses events for lack of room."),
        ):
            samples = (((each["destination"],), float(each[key])) for each in exits)
            yield _family(name, meaning, samples, "destination")

    def _of_outboxes(self, outboxes: dict[tuple[str, str], Json]) -> Iterator[Metric]:
        for name, meaning, measure in (
            (
                "outbox_waiting_events",
                "Events that wait on an emitter's machine.",
                lambda box: box["waiting"],
            ),
            (
                "outbox_dead_letters",
                "Events that a destination has refused.",
                lambda box: box["dead_letters"],
            ),
            (
                "outbox_lost_events",
                "Events that an outbox has dropped.",
                lambda box: sum(box["losses"].values()),
            ),
        ):
            yield _family(
                name,
                meaning,
                zip(outboxes, map(measure, outboxes.values()), strict=True),
                "host",
                "destination",
            )


def _family(name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"lineage_emitters_{name}", meaning, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
