"""Deliver the events that wait in the outbox, now, and end the runs of processes that have died."""

from __future__ import annotations

import argparse
import json
import signal
import sys
from typing import TYPE_CHECKING

import attrs

from lineage_emitters.cli.errors import CommandError, checked_settings
from lineage_emitters.config import Settings

if TYPE_CHECKING:  # It is slow to load, so commands import it late.
    from lineage_emitters.transport.drain import Result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--follow", action="store_true", help="go on as a service, until SIGTERM or Ctrl-C")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> int:
    settings = checked_settings()
    if not (settings.collector or any(each["type"] != "console" for each in settings.transports)):
        raise CommandError("no backend is set. Set LINEAGE_EMITTERS_URL to the one that the jobs use.")
    results = _follow(settings) if options.follow else _drain(settings)
    if options.json:
        print(json.dumps({"destinations": [attrs.asdict(result) for result in results]}))
    else:
        for result in results:
            rejected = f", {result.rejected} rejected" if result.rejected else ""
            error = f" ({result.error})" if result.error else ""
            print(f"{result.destination}: {result.sent} sent{rejected}, {result.waiting} waiting{error}")
    return int(not options.follow and any(result.waiting for result in results))


def _drain(settings: Settings) -> list[Result]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from lineage_emitters.emitter import Emitter
    from lineage_emitters.transport.drain import drain

    Emitter(settings).sweep()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Sending", total=None)
        return drain(settings, lambda done, total: bar.update(task, completed=done, total=max(done, total)))


def _follow(settings: Settings) -> list[Result]:
    from lineage_emitters.emitter import Emitter
    from lineage_emitters.health.witnesses import beats_of_service
    from lineage_emitters.transport.drain import follow
    from lineage_emitters.transport.heartbeat import Heartbeat

    Heartbeat(settings, beats_of_service(settings)).start()
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _frame: received.append(caught))
    return follow(settings, should_stop=lambda: bool(received), meanwhile=Emitter(settings).sweep)
