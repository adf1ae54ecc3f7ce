"""Turns a spool into events, from where the last process that read it left off."""

from __future__ import annotations

import socket
from collections.abc import Callable

from lineage_emitters.config import Settings
from lineage_emitters.emitter import Emitter
from lineage_emitters.guard import shielded
from lineage_emitters.model import GapKind
from lineage_emitters.transport import disk
from lineage_emitters.transport.destinations.choice import destination_names
from lineage_emitters_spark.application import Application
from lineage_emitters_spark.spool import Position, Reader, Spool, is_blank, parse

ALL = Position(10**11, 0)  # Every run has been ended too.


def reader_of(settings: Settings) -> Reader:
    """With no destination, events go only to this machine's journal, so the machine stands for them."""
    machine = f"{socket.gethostname()} {settings.home}"
    return Reader(disk.key_of(" ".join(destination_names(settings)) or machine), disk.key_of(machine))


def replay(
    spool: Spool,
    application: Application,
    emitter: Emitter,
    *,
    done: Position,
    wait: Callable[[], bool] = lambda: False,
    compacts: bool = False,
) -> None:
    """What is `done` is gone through again without sending, to know which runs are open."""
    reader, part = reader_of(emitter.settings), 1
    try:
        for position, line in spool.lines(wait):
            emitter.is_muted = position <= done
            if compacts and position.part != part:
                spool.compact(position.part, application.open_facts())
            if position.part > part + 1:
                application.take({"fact": "missed"})
            part = position.part
            _take(line, application)
            if not emitter.is_muted:
                spool.mark(ALL if application.is_over else position, reader)
    finally:
        emitter.is_muted = False


def _take(line: bytes, application: Application) -> None:
    if fact := parse(line):
        with shielded("follow a Spark application", application.ledger.gaps):
            application.take(fact)
    elif not is_blank(line):
        application.ledger.gap(GapKind.INTERNAL_ERROR, "one of the listener's facts is cut short or damaged")
