"""The folder of facts that the shim writes for one application.

Format 2: `lineage-emitters-*/`, which holds

    1.jsonl, 2.jsonl, ...  the facts. A part that has been read gives way to the facts that still matter
    driver                 empty; the driver locks it while it lives
    alive                  in a copy, until its driver has ended: when that was last seen, in milliseconds
    python.zip             our code, if the jar carries it
    reader                 which part and byte has been turned into events, and by which `Reader`,
                           which locks it

Format 1: one file, `lineage-emitters-*.jsonl`.
"""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lineage_emitters.transport import disk
from lineage_emitters_spark.queries import Fact

FORMATS = (1, 2)
PATTERN = "lineage-emitters-*"
ALIVE_SECONDS = 300  # Ten of the shim's rounds of copying.
MAX_LINE = 2**27  # Bytes. The shim writes at most half as many.


class Unreadable(Exception):
    pass


class Position(NamedTuple):
    part: int = 0
    byte: int = 0


class Reader(NamedTuple):
    """Hashes of where its events go, and of where it runs."""

    destinations: str = ""
    machine: str = ""


class Spool:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader: int | None = None

    def parts(self) -> dict[int, Path]:
        if self.path.is_file():
            return {1: self.path}
        found = (each for each in self.path.glob("*.jsonl") if each.stem.isdecimal())
        return dict(sorted((int(each.stem), each) for each in found))

    def hello(self) -> Fact:
        first = next(iter(self.parts().values()), None)
        if first is None:
            raise Unreadable(f"{self.path} holds no facts")
        with first.open("rb") as file:
            fact = next(
                (parse(line) for line in iter(lambda: file.readline(MAX_LINE), b"") if _bare(line)), None
            )
        if not fact or fact["fact"] != "hello":
            raise Unreadable(f"{first} does not begin as the listener's facts do")
        if fact.get("format") not in FORMATS:
            raise Unreadable(
                f"{first} is of format {fact.get('format')}, which needs a newer lineage-emitters"
            )
        return fact

    def is_written(self) -> bool:
        """Whether its driver still lives."""
        with suppress(OSError, ValueError):
            if time.time() - int((self.path / "alive").read_text()) / 1000 < ALIVE_SECONDS:
                return True
        with suppress(OSError), (self.path / "driver").open("rb") as file:
            return not _lock(file.fileno(), fcntl.LOCK_SH)
        return False

    def claim(self) -> bool:
        """False if another process is reading it. One that cannot be written to can still be read."""
        with suppress(OSError):
            self._reader = os.open(self.path / "reader", os.O_RDWR | os.O_CREAT, 0o600)
            return _lock(self._reader, fcntl.LOCK_EX)
        return True

    def release(self) -> None:
        if self._reader is not None:
            os.close(self._reader)
            self._reader = None

    def progress(self) -> tuple[Position, Reader]:
        """How far it has been read, and by whom."""
        with suppress(OSError, ValueError):
            text = (
                (self.path / "reader").read_bytes()
                if self._reader is None
                else os.pread(self._reader, 200, 0)
            )
            part, byte, destinations, machine = text.decode().split()
            return Position(int(part), int(byte)), Reader(destinations, machine)
        return Position(), Reader()

    def mark(self, position: Position, reader: Reader) -> None:
        if self._reader is not None:
            with suppress(OSError):
                os.pwrite(
                    self._reader, f"{position.part:012} {position.byte:012} {' '.join(reader)}\n".encode(), 0
                )

    def lines(self, wait: Callable[[], bool]) -> Iterator[tuple[Position, bytes]]:
        """Whole lines, each with where it ends. At the end of what is there, `wait` says if more may come."""
        number, may_grow = min(self.parts(), default=None), True
        while number is not None:
            with self.parts()[number].open("rb") as file:
                partial, following = b"", None
                while True:
                    partial += _readline(file)
                    if partial.endswith(b"\n"):
                        yield Position(number, file.tell()), partial
                        partial = b""
                    elif following or not may_grow:
                        break
                    elif not (following := self._has_part(number + 1)):
                        may_grow = wait()
                if partial:  # Its last line break may be all that it lacks.
                    yield Position(number, file.tell()), partial
            number = next((each for each in self.parts() if each > number), None)

    def compact(self, before: int, facts: Iterable[Fact]) -> None:
        """Put these facts in the place of all parts before one."""
        with suppress(OSError):
            (fresh := self.path / "compacted").write_text("".join(json.dumps(each) + "\n" for each in facts))
            fresh.replace(self.path / "1.jsonl")
            for number, path in self.parts().items():
                if 1 < number < before:
                    path.unlink()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()

    def _has_part(self, number: int) -> bool:
        """After `compact`, the first part is followed by a later one than the second."""
        return max(self.parts()) >= number if number == 2 else (self.path / f"{number}.jsonl").exists()


def parse(line: bytes) -> Fact | None:
    """None for a line that a full disk or a kill has cut short."""
    with suppress(ValueError, RecursionError):
        fact = json.loads(_bare(line))
        if isinstance(fact, dict) and isinstance(fact.get("fact"), str):
            return fact
    return None


def is_blank(line: bytes) -> bool:
    return not _bare(line)


def _bare(line: bytes) -> bytes:
    return line.removeprefix(b"\xef\xbb\xbf").strip()


def _readline(file: BinaryIO) -> bytes:
    """Of a line that is too long, only its break."""
    line = file.readline(MAX_LINE)
    while len(line) == MAX_LINE and not line.endswith(b"\n"):
        line = file.readline(MAX_LINE)
    return line


def _lock(descriptor: int, kind: int) -> bool:
    """On a file system without locks, nobody holds one."""
    try:
        return disk.try_lock(descriptor, kind)
    except OSError:
        return True
