"""Runs the collector until it is told to stop."""

from __future__ import annotations

import gc
import signal
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import uvicorn

from lineage_emitters.collector import loops, onward
from lineage_emitters.collector.access import is_loopback
from lineage_emitters.collector.relay import Relay, points_at_itself
from lineage_emitters.collector.routes import Collector
from lineage_emitters.collector.watch import Watch
from lineage_emitters.config import PREFIX, Settings
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.config.sources import SourceError
from lineage_emitters.guard import warn
from lineage_emitters.store import log
from lineage_emitters.store.database import StoreError, opened
from lineage_emitters.store.following import Follower
from lineage_emitters.transport.journal import Journal
from lineage_emitters.transport.pods import LASTING_CURE

MAX_CONNECTIONS = 2_000
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_SECONDS = 10
START_POLL_SECONDS = 0.01
YOUNG_OBJECTS = 100_000  # Between garbage collections. One answer makes tens of thousands, and no cycles.


class CannotServe(Exception):
    pass


ERRORS = (CannotServe, onward.CannotForward, DeclarationError, SourceError, StoreError)


def serve(
    settings: Settings,
    host: str,
    port: int,
    names: Sequence[str],
    say: Callable[[str], None],
    *,
    rebuild: bool,
    forward: Sequence[str | None] = (),
    journal: bool = False,
) -> None:
    """`names` are those that it may be called by, beside loopback's. `forward` makes it a relay."""
    is_local = is_loopback(host)
    if not settings.token and not (is_local and all(map(is_loopback, names))):
        raise CannotServe(
            f"anyone who can reach it could read and write its lineage. Set {PREFIX}TOKEN to a secret."
        )
    destinations = onward.destinations(settings, forward) if forward else []
    path = settings.home / "store" / "collector.db"
    with opened(path, wait=False) as database, closing(_bound(host, port)) as listener:
        for destination in destinations:
            if loops.is_address_of(destination, listener):
                raise points_at_itself(destination.name)
        relay = Relay(settings, destinations) if destinations else None
        with database.writing() as db:
            if rebuild or not log.is_derived(db):
                log.derive(db)
        watch = Watch(settings, database, Follower(settings.home, database) if journal else None)
        server = uvicorn.Server(
            uvicorn.Config(
                Collector(settings, database, watch, names if names or is_local else None, relay),
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                limit_concurrency=MAX_CONNECTIONS,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            )
        )
        # uvicorn raises the signal again when it has finished.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        watch.start()
        listener.listen()
        shown = f"[{host}]" if ":" in host else host

        def announce() -> None:
            say(f"Listening on http://{shown}:{listener.getsockname()[1]}, storing in {path}")
            say(
                f"It follows the sources in {settings.file}"
                if settings.file
                else "It has found no lineage.toml"
            )
            if journal:
                is_off = ", which the settings switch off" * (not settings.journal)
                say(f"It follows the journal in {Journal(settings.home).folder}{is_off}")

        def begin_to_forward(relay: Relay) -> None:
            relay.check_for_itself()
            relay.start(database)
            _warn_of_set_up(settings, is_key_withheld=onward.is_key_withheld(settings, destinations))
            announce()
            say(f"It forwards to {', '.join(each.name for each in destinations)}")

        try:
            if relay:
                _run_beside(server, listener, lambda: begin_to_forward(relay))
                relay.stop()
            else:
                announce()
                server.run([listener])
        finally:
            watch.stop()


def _run_beside(server: uvicorn.Server, listener: socket.socket, begin: Callable[[], None]) -> None:
    """`begin` needs the server to answer. If it fails, the server stops, and its error is raised."""

    def once_started() -> None:
        while not (server.started or server.should_exit):
            time.sleep(START_POLL_SECONDS)
        try:
            begin()
        except BaseException:
            server.should_exit = True
            raise

    with ThreadPoolExecutor(1, "start") as starter:
        begun = starter.submit(once_started)
        try:
            server.run([listener])
        finally:
            server.should_exit = True
    begun.result()


def _warn_of_set_up(settings: Settings, *, is_key_withheld: bool) -> None:
    if settings.disk_vanishes:
        warn(
            "relay's disk",
            f"this relay is in a pod, and what waits in it is lost with that. To keep it, {LASTING_CURE}.",
        )
    if is_key_withheld:
        warn(
            "relay's key",
            f"{settings.origins['api_key']} is not sent on, as it may be another backend's. "
            f"Set {PREFIX}URL to the --forward URL that it is for.",
        )


def _bound(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        # With its protocol, or asyncio leaves Nagle's delay on.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise CannotServe(
            f"cannot listen on {host} port {port}: {getattr(error, 'strerror', None) or error}"
        ) from None
    return listener
