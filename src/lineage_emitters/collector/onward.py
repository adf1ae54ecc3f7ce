"""Where a relay sends, and with which key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from lineage_emitters.config import PREFIX, Settings, openlineage
from lineage_emitters.config.openlineage import MAX_DESTINATIONS, Transport
from lineage_emitters.config.values import parse_url
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.destinations.choice import destinations_of
from lineage_emitters.transport.destinations.http import HttpDestination


class CannotForward(Exception):
    pass


def destinations(settings: Settings, given: Sequence[str | None]) -> list[Destination[Any]]:
    """None stands for the backends that the settings name, of whatever kind.

    Never `collector`, and never with `token`: a relay is the collector of those who send to it.
    """
    is_alone, transports = len(set(given)) == 1, list[Transport]()
    for each in given:
        transports += _as_set(settings) if each is None else [_of_url(settings, each, is_alone=is_alone)]
    found, _ = destinations_of(
        attrs.evolve(settings, transports=tuple(transports), collector=None, token=None, shadow=False)
    )
    if len(found) > MAX_DESTINATIONS:
        raise CannotForward(f"a relay can have {MAX_DESTINATIONS} destinations")
    return found


def is_key_withheld(settings: Settings, chosen: Sequence[Destination[Any]]) -> bool:
    return bool(settings.api_key) and not any(each.config.get("auth") for each in chosen)


def _as_set(settings: Settings) -> list[Transport]:
    if found := [each for each in settings.transports if each["type"] != "console"]:
        return found
    raise CannotForward(f"--forward needs a URL, or else a backend in {PREFIX}URL or openlineage.yml")


def _of_url(settings: Settings, given: str, *, is_alone: bool) -> Transport:
    """A key that is set beside another URL belongs to that one."""
    try:
        url = parse_url(given)
    except ValueError as error:
        raise CannotForward(f"--forward {error}") from None
    for known in settings.transports:
        if known["type"] == "http" and _name_of(url) in (_name_of(known["url"]), HttpDestination(known).name):
            return (
                {**known, "url": url} if "@" in url or "?" in url else known
            )  # With a credential of its own.
    if is_alone and not settings.url:
        return openlineage.http(url, settings.endpoint, settings.api_key)
    return openlineage.http(url)


def _name_of(url: str) -> str:
    return HttpDestination(openlineage.http(url)).name
