"""Checks whether the outbox would vanish with a pod."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from lineage_emitters.cli.doctor.machine import Check
from lineage_emitters.config import Settings
from lineage_emitters.config.settings import POD_MARKER
from lineage_emitters.config.values import format_duration
from lineage_emitters.events.wire import at
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError
from lineage_emitters.transport.destinations.choice import destinations_of
from lineage_emitters.transport.pods import CURES


def of_disk(settings: Settings) -> Iterator[Check]:
    if not settings.disk_vanishes:
        return
    fact = f"this is a pod ({POD_MARKER} is set), and {settings.home} is not declared lasting"
    patience = format_duration(settings.flush_patience)
    if _sends_to_a_relay_alone(settings):
        message = f"{fact}, but events go to a relay. They are lost only if that is away for {patience}."
        yield Check("disk", "ok", message)
    else:
        message = f"{fact}. In an outage a process keeps trying for {patience}, and then its events are lost."
        yield Check("disk", "note", f"{message} {CURES}")


def _sends_to_a_relay_alone(settings: Settings) -> bool:
    backends, collector = destinations_of(settings)
    every = [*backends, *collector]
    if len(every) == 1 and every[0].config["type"] == "http":
        with suppress(CollectorError):
            return at(CollectorClient(every[0].config).ask("GET", "health"), "relay") is not None
    return False
