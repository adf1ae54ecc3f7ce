"""The destinations that the settings name."""

from __future__ import annotations

import importlib
from typing import Any

from lineage_emitters.config import Settings
from lineage_emitters.config.openlineage import Transport
from lineage_emitters.config.profiles import PLAIN, Profile
from lineage_emitters.transport.collector_client import collector_of
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.destinations.http import HttpDestination
from lineage_emitters.transport.destinations.kafka import KafkaDestination
from lineage_emitters.transport.destinations.trial import TrialDestination


def destinations_of(settings: Settings) -> tuple[list[Destination[Any]], list[Destination[Any]]]:
    """The backends, and the collector if it is not one of them. The console needs no outbox."""
    backends: dict[str, Destination[Any]] = {}
    ours = collector_of(settings)
    profile = Profile(settings.profile, settings.lowercase)
    collector = HttpDestination(ours, profile) if ours else None
    if collector and settings.collector:  # Otherwise it is only the first URL, which may be any backend's.
        collector.profile, collector.takes_shadows = Profile(PLAIN), True
    for position, config in enumerate(settings.transports):
        if config["type"] == "console" or config in settings.transports[:position]:
            continue
        made = _destination(config, profile)
        if collector and made.name == collector.name not in backends:
            made = collector  # With its token.
        if made.name in backends:  # One URL with two keys is two tenants.
            made.name += f"#{len(backends) + 1}"
        backends[made.name] = made
    if ours and settings.shadow and not settings.collector:
        collector = TrialDestination(ours)
    return list(backends.values()), [collector] if collector and collector.name not in backends else []


def destination_names(settings: Settings) -> list[str]:
    """Sorted, since records on disk are found by them."""
    return sorted(each.name for group in destinations_of(settings) for each in group)


def _destination(config: Transport, profile: Profile) -> Destination[Any]:
    """openlineage-python takes a fifth of a second to import, so only what needs it does."""
    if config["type"] == "kafka":
        return KafkaDestination(config)
    if config["type"] == "http":
        if config.get("auth"):  # Now, and not in the sender's thread, which a fork or the exit may cut short.
            importlib.import_module("openlineage.client.transport.http")
        return HttpDestination(config, profile)
    from lineage_emitters.transport.destinations.foreign import ForeignDestination

    return ForeignDestination(config)
