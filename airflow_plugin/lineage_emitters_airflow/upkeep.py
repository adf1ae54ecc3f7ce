"""What a long-lived process does for the short-lived ones on its machine."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.emitter import Emitter
from lineage_emitters.guard import shielded
from lineage_emitters.model import About, DatasetId, Engine, Event, Job, Lineage, Read, Run, State, Write
from lineage_emitters.transport.forks import NoFork
from lineage_emitters_airflow.doorbell import doorbell

EVERY_SECONDS = 3.0

unforked = NoFork()


def preload() -> None:
    """Once, before any task is forked, so that no task pays for imports or for the parser's set-up."""
    from lineage_emitters.capture import drivers

    # `requests` imports the last two only when it first sends.
    for name in ("lineage_emitters_airflow.reporter", "netrc", "encodings.idna"):
        importlib.import_module(name)
    drivers.warm_up()
    with shielded("rehearse an event"):
        _rehearse()


def _rehearse() -> None:
    """Describe a run and send nothing. It compiles patterns and fills caches, which forks inherit."""
    from lineage_emitters.context.principal import find_principal
    from lineage_emitters.context.runs import repeatable_run_id
    from lineage_emitters.events.runs import run_event
    from lineage_emitters.events.wire import to_bytes, to_plain
    from lineage_emitters_airflow import source

    now, dataset = datetime.now(timezone.utc), DatasetId("file", "/a")
    text = source.code_of(SimpleNamespace(python_callable=preload))
    job = Job(namespace="a", name="a", kind="TASK", source="airflow/a", text=text, about=About(owners=("a",)))
    run = Run(id=repeatable_run_id(now), job=job, engine=Engine("Airflow", "3"), nominal=(now, now))
    run = attrs.evolve(run, parent=run.as_parent(), principal=find_principal())
    lineage = Lineage(reads=(Read(dataset=dataset),), writes=(Write(dataset=dataset, rows=0),))
    event = Event(run=run, state=State.COMPLETE, time=now, lineage=lineage)
    to_bytes(to_plain(run_event(event, Settings(home=Path()))))


def keep_up(emitter: Emitter, also: Callable[[], None] | None = None) -> None:
    """For a thread of its own: see to the runs of dead processes, and send what tasks have left behind."""
    due = time.monotonic() + EVERY_SECONDS
    while True:
        doorbell.wait(max(due - time.monotonic(), 0.001))
        if time.monotonic() >= due:
            with unforked.held():
                if also:
                    with shielded("look for runs that Airflow has ended"):
                        also()
                emitter.sweep()
            due = time.monotonic() + EVERY_SECONDS
        emitter.nudge()
