"""Keeps a collector's store up with this machine's journal, its beats, and what was imported here."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from lineage_emitters.events.parsing import parse_json
from lineage_emitters.store import archive, local, log
from lineage_emitters.store.database import Connection, Database, opened, recall, remember
from lineage_emitters.transport.heartbeat import kept_beats


class Follower:
    def __init__(self, home: Path, database: Database) -> None:
        self._home, self._database = home, database
        self._seen: list[tuple[int, int, int]] = []

    def take_journal(self, now: datetime) -> None:
        with self._database.writing() as db:
            local.take_journal(db, self._home, now)

    def take_beats(self) -> None:
        kept = list(kept_beats(self._home))
        with self._database.writing() as db:
            local.take_beats(db, kept)

    def take_imported(self, now: datetime) -> None:
        """It holds the local store only while it reads a page, since questions wait for that."""
        if (marks := self._marks()) != self._seen:
            while marks and self._take_page(now):
                pass
            self._seen = marks

    def _take_page(self, now: datetime) -> bool:
        """Return whether there are more."""
        with self._database.reading() as db:
            followed, position = recall(db, "followed store"), recall(db, "followed imports")
        with opened(local.path_of(self._home), wait=True) as database, database.reading() as db:
            identity = recall(db, "identity")  # A store that was deleted counts from 1 again.
            page = archive.imported(db, position if identity == followed else 0)
        if page.events:
            arrivals = [archive.arrival(parse_json(text), text, now) for text in page.events]
            with self._database.writing() as db:
                log.append(db, arrivals)
                remember(db, "followed store", identity)
                remember(db, "followed imports", page.next)
        return page.next < page.last

    def _marks(self) -> list[tuple[int, int, int]]:
        """They change whenever the local store does."""
        path, marks = local.path_of(self._home), []
        for each in (path, path.with_name(f"{path.name}-wal")):
            with suppress(FileNotFoundError):
                marks.append(((stat := each.stat()).st_ino, stat.st_mtime_ns, stat.st_size))
        return marks


def bridge_break(db: Connection, now: datetime) -> None:
    """The journal went on while the collector did not, so that time excuses no source."""
    db.execute(
        "UPDATE uptime SET ended = max(ended, ?) WHERE rowid = (SELECT max(rowid) FROM uptime)",
        (now.timestamp(),),
    )
