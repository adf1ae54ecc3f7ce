"""Reads files of events into a store, in batches, and keeps count."""

from __future__ import annotations

import io
from collections.abc import Callable

from lineage_emitters.events import files
from lineage_emitters.events.files import Bad, Found
from lineage_emitters.events.wire import Json
from lineage_emitters.questions.archive import BATCH_BYTES, BATCH_EVENTS, Store

MAX_LISTED = 100


class Importer:
    def __init__(self, store: Store) -> None:
        self.new = self.duplicates = self.bad = 0
        self.listed: list[Json] = []  # The first bad lines, and those that ended a file.
        self._store, self._ends = store, 0
        self._batch: list[tuple[str, Found]] = []
        self._bytes = 0

    def read(self, name: str, file: io.BufferedIOBase, on_read: Callable[[int], None]) -> None:
        """Some may wait for `flush`, so that small files share a batch."""
        for entry in files.read(file, on_read):
            if isinstance(entry, Bad):
                self._note(name, entry)
                continue
            if len(self._batch) == BATCH_EVENTS or self._bytes + len(entry.text) > BATCH_BYTES:
                self.flush()
            self._batch.append((name, entry))
            self._bytes += len(entry.text)

    def flush(self) -> None:
        if not self._batch:
            return
        new, refused = self._store.put([found for _, found in self._batch])
        self.new += new
        self.duplicates += len(self._batch) - new - len(refused)
        for index, reason in refused.items():
            name, found = self._batch[index]
            self._note(name, Bad(found.place, reason))
        self._batch, self._bytes = [], 0

    def _note(self, name: str, bad: Bad) -> None:
        self.bad += 1
        self._ends += bad.is_last
        if len(self.listed) < MAX_LISTED or (bad.is_last and self._ends <= MAX_LISTED):
            self.listed.append({"file": name, **bad.place._asdict(), "reason": bad.reason})
