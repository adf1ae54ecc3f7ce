"""Keeps events from going round in a circle of relays.

A relay's requests name it, and every relay that has lately sent to it. One that finds its own name there is
part of a circle, whatever proxies and aliases lie between.
"""

from __future__ import annotations

import ipaddress
import re
import secrets
import socket
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from lineage_emitters.config.openlineage import Transport
from lineage_emitters.transport.connection import NoAnswer, full_url, request_once
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.destinations.http import DEFAULT_ENDPOINT

VIA_HEADER = "Lineage-Emitters-Via"
MAX_NAMES = 32
REMEMBERED_SECONDS = 300.0  # So that a circle which has been opened is forgotten.
PROBE_SECONDS = 2.0

_NAME = re.compile(r"\b[0-9a-f]{16}\b")


class Trail:
    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        self._heard: dict[str, float] = {}  # Oldest first.
        self._lock = threading.Lock()

    def is_in(self, header: str) -> bool:
        return self.name in header

    def hear(self, header: str, now: float) -> None:
        with self._lock:
            for name in reversed(_NAME.findall(header)[:MAX_NAMES]):
                self._heard.pop(name, None)
                self._heard[name] = now
            for name in list(self._heard)[: -(MAX_NAMES - 1)]:
                del self._heard[name]

    def header(self, now: float) -> str:
        with self._lock:
            recent = sorted(name for name, time in self._heard.items() if now - time < REMEMBERED_SECONDS)
        return ",".join([self.name, *recent])


def with_header(config: Transport, via: str) -> Transport:
    return {**config, "custom_headers": {**(config.get("custom_headers") or {}), VIA_HEADER: via}}


def is_address_of(destination: Destination[Any], listener: socket.socket) -> bool:
    """Whether a connection to it would end at this socket, by its address alone."""
    if destination.config["type"] != "http":
        return False
    url, (own, port) = urlsplit(destination.name), listener.getsockname()[:2]
    if (url.port or {"http": 80, "https": 443}[url.scheme]) != port:
        return False
    found: list[Any] = []
    with suppress(OSError, UnicodeError):
        found = socket.getaddrinfo(url.hostname, port, listener.family, socket.SOCK_STREAM)
    is_open = ipaddress.ip_address(own).is_unspecified
    return any(_is_local(each[4][0], listener.family) if is_open else each[4][0] == own for each in found)


def _is_local(address: str, family: socket.AddressFamily) -> bool:
    with suppress(OSError), socket.socket(family) as trial:
        trial.bind((address, 0))
        return True
    return False


def probe(config: Transport, via: str) -> None:
    """Send a request that holds no event. What matters is where it arrives, and not the answer."""
    url = full_url(config["url"], str(config.get("endpoint") or DEFAULT_ENDPOINT))
    with suppress(NoAnswer):
        request_once(with_header(config, via), url, "GET", seconds=PROBE_SECONDS)
