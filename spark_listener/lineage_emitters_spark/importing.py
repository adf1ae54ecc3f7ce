"""Events from the facts of applications whose driver had no Python to make them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lineage_emitters import guard
from lineage_emitters.emitter import Emitter
from lineage_emitters.events import remarks
from lineage_emitters.transport.imported import Imported
from lineage_emitters_spark.application import Application
from lineage_emitters_spark.replay import ALL, reader_of, replay
from lineage_emitters_spark.reporter import Reporter
from lineage_emitters_spark.spool import PATTERN, Position, Spool, Unreadable

MAX_DEPTH = 3  # Folders below the one that is given.


class Outcome(NamedTuple):
    path: str
    outcome: str  # imported, imported_before, running or unreadable
    source: str | None = None
    runs: int = 0
    reason: str | None = None


def spools_in(path: Path) -> Iterator[Spool]:
    """The folder of one application, a file in that, or a folder above several."""
    if path.is_file():
        yield Spool(path.parent if path.stem.isdecimal() else path)
    elif (path / "1.jsonl").is_file():
        yield Spool(path)
    else:
        for depth in range(MAX_DEPTH):
            for found in sorted(path.glob("*/" * depth + PATTERN)):
                if found.suffix == ".jsonl" or (found / "1.jsonl").is_file():
                    yield Spool(found)


def send(spool: Spool, emitter: Emitter, *, again: bool) -> Outcome:
    try:
        if spool.is_written() or not spool.claim():
            return Outcome(str(spool.path), "running")
        return _send(spool, emitter, again=again)
    except (Unreadable, OSError) as error:
        return Outcome(str(spool.path), "unreadable", reason=str(error))
    finally:
        spool.release()


def _send(spool: Spool, emitter: Emitter, *, again: bool) -> Outcome:
    key, record = f"spark {spool.hello().get('id') or spool.path.name}", Imported(emitter.settings)
    (done, before), reader = spool.progress(), reader_of(emitter.settings)
    if again or before.destinations != reader.destinations:
        done = Position()
    if done == ALL or (record.has(key) and not again):
        return Outcome(str(spool.path), "imported_before")
    reporter = Reporter(emitter, remarks.rebuilt([spool.path.name]))
    application = Application(reporter, is_live=False)
    replay(spool, application, emitter, done=done)
    if application.run is None:
        raise Unreadable(f"{spool.path} does not show that its application started")
    application.close()
    if guard.problems["disk"]:  # Events may be lost, and a second try must send them.
        spool.mark(done, reader)
    else:
        spool.mark(ALL, reader)
        record.add(key)
    return Outcome(str(spool.path), "imported", application.run.job.source, reporter.runs)
