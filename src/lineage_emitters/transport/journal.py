"""A bounded record of the events made on this machine, whether or not any backend is set.

Format 1: `journal/v1/<8-digit number>.jsonl`, one event a line, oldest file first.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from lineage_emitters.transport import disk


@attrs.frozen
class Journal:
    home: Path
    segment_bytes: int = 16 * 2**20
    segments: int = 16

    @property
    def folder(self) -> Path:
        return self.home / "journal" / "v1"

    def append(self, event: bytes) -> None:
        """Add a line. It takes no lock: the kernel keeps each append to a local file in one piece."""
        numbers = self._numbers()
        newest = numbers[-1] if numbers else 1
        if numbers and self._path(newest).stat().st_size >= self.segment_bytes:
            newest += 1
            for number in numbers:
                if number <= newest - self.segments:
                    self._path(number).unlink(missing_ok=True)
        descriptor = disk.open_private(self._path(newest), os.O_RDWR | os.O_APPEND)
        try:
            size = os.fstat(descriptor).st_size
            torn = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
            line = b"\n" * torn + event + b"\n"
            if os.write(descriptor, line) < len(line):
                raise OSError("the disk took only a part of the event")
        finally:
            os.close(descriptor)

    def events(self, newest_files: int | None = None) -> Iterator[dict[str, Any]]:
        """Oldest first, passing over a line that a crash or a full disk cut short."""
        for line in self.lines_after({}, newest_files):
            with suppress(ValueError):
                yield json.loads(line)

    def lines_after(self, read: dict[str, int], newest_files: int | None = None) -> Iterator[bytes]:
        """The whole lines that `read` does not cover yet. It is kept up to date, to be passed again."""
        before = read.copy()
        read.clear()
        for number in self._numbers()[-(newest_files or 0) :]:
            with suppress(FileNotFoundError), self._path(number).open("rb") as file:
                # With its first line, since a journal that was deleted starts at 1 again.
                key = f"{number} {zlib.crc32(file.readline())}"
                read[key] = file.seek(before.get(key, 0))
                for line in file:
                    if line.endswith(b"\n"):
                        read[key] += len(line)
                        yield line[:-1]

    def _numbers(self) -> list[int]:
        stems = (name.removesuffix(".jsonl") for name in disk.names_in(self.folder, ".jsonl"))
        return [int(stem) for stem in stems if stem.isdecimal()]

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:08d}.jsonl"
