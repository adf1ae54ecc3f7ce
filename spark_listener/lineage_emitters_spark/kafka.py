"""Kafka's topics and offsets."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from lineage_emitters import naming
from lineage_emitters.model import DatasetId
from lineage_emitters_spark.plans import Node

Offsets = dict[str, int]  # By partition.


def topics(source: Node) -> list[DatasetId]:
    """Named after the first broker that the job gives."""
    first = source.get("servers", "").split(",")[0].strip().rpartition("://")[2]
    host, _, port = first.rpartition(":")
    listed = [
        *(source.get("topic") or source.get("subscribe", "")).split(","),
        *_by_topic(source.get("end") or source.get("assign")),
        *(topic for topic, *_ in source.get("ranges", ())),
    ]
    names = dict.fromkeys(filter(None, map(str.strip, listed)))
    return [DatasetId(naming.server("kafka", host, port), name) for name in names] if host else []


def learn_topics(leaves: Iterable[Node], scans: Iterable[Node]) -> None:
    """Only its scan knows which topics a pattern has matched."""

    def asked(node: Node) -> tuple[str | None, ...]:
        return tuple(node.get("kafka", {}).get(key) for key in ("subscribePattern", "servers"))

    if patterns := {asked(scan): scan["kafka"].get("ranges", ()) for scan in scans if asked(scan)[0]}:
        for leaf in (each for each in leaves if asked(each) in patterns):
            leaf["kafka"]["ranges"] = patterns[asked(leaf)]


def offsets(source: Node, topic: str) -> tuple[Offsets | None, Offsets | None]:
    """Where a read began and ended. A batch query leaves `earliest` and `latest` to its tasks."""
    start, end = (_by_topic(source.get(key)).get(topic, {}) for key in ("start", "end"))
    for name, partition, first, last in source.get("ranges", ()):
        key = str(partition)
        if name == topic and first >= 0:
            start[key] = min(first, start.get(key, first))
        if name == topic and last >= 0:
            end[key] = max(last, end.get(key, last))
    return start or None, end or None


def _by_topic(text: str | None) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text or ""), dict):
            return parsed
    return {}
