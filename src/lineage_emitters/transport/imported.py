"""The runs that this machine has imported, so that importing one again sends nothing.

Format 1: `imported/v1/<hash of the destinations and the host's id for the run>`, an empty file.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from lineage_emitters.config import Settings
from lineage_emitters.transport import disk
from lineage_emitters.transport.destinations.choice import destination_names
from lineage_emitters.transport.journal import Journal

MAX_KEPT = 10_000


class Imported:
    def __init__(self, settings: Settings) -> None:
        self._home = settings.home
        self._folder = settings.home / "imported" / "v1"
        self._destinations = destination_names(settings)

    def has(self, key: str) -> bool:
        return (self._folder / self._name(key)).exists()

    def add(self, key: str) -> None:
        os.close(disk.open_private(self._folder / self._name(key), os.O_WRONLY))
        if len(names := disk.names_in(self._folder)) > MAX_KEPT:
            with suppress(FileNotFoundError):
                min((self._folder / name for name in names), key=lambda path: path.stat().st_mtime).unlink()

    def was_watched(self, key: str) -> bool:
        """Whether the journal has events of this run from its own process, which have other run ids."""
        mark = json.dumps(key).encode()
        lines = Journal(self._home).lines_after({})
        return any(mark in line and b'"lineageEmitters_rebuilt"' not in line for line in lines)

    def _name(self, key: str) -> str:
        return disk.key_of(" ".join([*self._destinations, key]))
