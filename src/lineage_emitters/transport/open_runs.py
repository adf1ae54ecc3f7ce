"""The runs that this machine has started and not ended, kept on disk so that they outlive their process.

Format 1, in `open/v1/<hash of the destinations>/`:

    live/<run>.<owner>  a `Record` of a run that a process has in hand, or had when it died
    left/<run>          a `Record` of a run that has no process, and that its host will resume or end
    verdicts/<run>      how the host says that a run ended, while its process is still there
    closed/<run>        when the host ended a run that no process had in hand; one may have been starting
    ended/<day>.<xx>    the ids of the runs that a host might end again, a line each; xx begins their hash
    ended/<day>         empty; that day's tidying has been done
    locks               empty; a living owner locks the byte of its number, and a claim that of its run
"""

from __future__ import annotations

import fcntl
import json
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lineage_emitters.events.wire import Json, to_bytes
from lineage_emitters.transport import disk

ENDED_DAYS = 7
CLAIM_SECONDS = 1.0  # Its holder only reads and writes a few files.

_OWNERS = 2**60  # Bytes below this are the owners', and those from it on the runs'.
_DAY = 86_400


class Record(NamedTuple):
    event: Json  # The run, with all that it has committed.
    host_ends_it: bool  # Else whoever finds its process dead does.


class _Process:
    """Closing any descriptor of a file drops all of a process's locks on it, so none is ever closed."""

    def __init__(self) -> None:
        self.number = secrets.randbelow(_OWNERS)
        self.lock = threading.RLock()
        self.files: dict[tuple[int, int], int] = {}


_process = _Process()


def _after_fork() -> None:
    global _process
    _process = _Process()


os.register_at_fork(after_in_child=_after_fork)


class OpenRuns:
    def __init__(self, home: Path, destinations: str, *, sync: bool = False) -> None:
        """Only a process that sends to the same `destinations` may end a run."""
        self._folder = home / "open" / "v1" / disk.key_of(destinations)
        self._sync = sync

    def hold(self, run: str, record: Record) -> None:
        """Take a run in hand, or bring its record up to date."""
        self._locks()
        self._write(f"live/{run}.{_process.number}", record._asdict())

    def release(self, run: str, *, owner: int | None = None) -> None:
        self._remove(f"live/{run}.{_process.number if owner is None else owner}")

    def owners(self) -> Iterator[tuple[str, int]]:
        """Each run that is or was in a process's hand, with that process's number."""
        for name in disk.names_in(self._folder / "live"):
            run, _, owner = name.partition(".")
            if owner.isdecimal():
                yield run, int(owner)

    def is_alive(self, owner: int) -> bool:
        if owner == _process.number:
            return True
        with _process.lock:
            locks = self._locks()
            if not disk.try_lock(locks, fcntl.LOCK_SH, owner):
                return True
            fcntl.lockf(locks, fcntl.LOCK_UN, 1, owner)
        return False

    def held(self, run: str, owner: int) -> Record | None:
        return _record(self._read(f"live/{run}.{owner}"))

    def leave(self, run: str, record: Record) -> None:
        self._write(f"left/{run}", record._asdict())

    def left(self, run: str) -> Record | None:
        return _record(self._read(f"left/{run}"))

    def left_runs(self) -> list[str]:
        return [name for name in disk.names_in(self._folder / "left") if "." not in name]

    def unleave(self, run: str) -> None:
        self._remove(f"left/{run}")

    def pass_verdict(self, run: str, verdict: Json) -> None:
        self._write(f"verdicts/{run}", verdict)

    def verdict(self, run: str) -> Json | None:
        return self._read(f"verdicts/{run}")

    def drop_verdict(self, run: str) -> None:
        self._remove(f"verdicts/{run}")

    def note_closed(self, run: str, at: datetime) -> None:
        self._write(f"closed/{run}", {"time": at.isoformat()})

    def closed_at(self, run: str) -> datetime | None:
        content = self._read(f"closed/{run}")
        return datetime.fromisoformat(content["time"]) if content else None

    def note_end(self, run: str) -> None:
        descriptor = disk.open_private(self._list_of_ends(run, 0), os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, f"{run}\n".encode())
        finally:
            os.close(descriptor)

    def has_ended(self, run: str) -> bool:
        for days_ago in range(ENDED_DAYS + 1):
            with suppress(FileNotFoundError, NotADirectoryError):
                if run.encode() in self._list_of_ends(run, days_ago).read_bytes():
                    return True
        return False

    @contextmanager
    def claim(self, run: str) -> Iterator[None]:
        """Keep other processes and threads from deciding about this run meanwhile."""
        byte, deadline = _OWNERS + int(disk.key_of(run), 16) % _OWNERS, time.monotonic() + CLAIM_SECONDS
        with _process.lock:
            locks = self._locks()
            while not disk.try_lock(locks, fcntl.LOCK_EX, byte) and time.monotonic() < deadline:
                time.sleep(0.005)
            try:
                yield
            finally:
                fcntl.lockf(locks, fcntl.LOCK_UN, 1, byte)

    def tidy(self, max_age: float) -> None:
        """Once a day on a machine, remove what nobody has come back for within `max_age` seconds."""
        now = time.time()
        today = self._folder / "ended" / str(int(now // _DAY))
        if not self._folder.is_dir() or today.exists():
            return
        os.close(disk.open_private(today, os.O_WRONLY))
        disk.remove_partials(self._folder / "live", older_than=now - _DAY)
        ages = {"left": max_age, "verdicts": max_age, "closed": _DAY, "ended": ENDED_DAYS * _DAY}
        for part, age in ages.items():
            for name in disk.names_in(self._folder / part):
                with suppress(FileNotFoundError):
                    if (self._folder / part / name).stat().st_mtime < now - age:
                        self._remove(f"{part}/{name}")

    def _list_of_ends(self, run: str, days_ago: int) -> Path:
        """There are many, so that a scheduler's loop never reads a large one."""
        return self._folder / "ended" / f"{int(time.time() // _DAY) - days_ago}.{disk.key_of(run)[:2]}"

    def _locks(self) -> int:
        """With this process's own byte locked, also if the file was removed and is made anew."""
        path = self._folder / "locks"
        with _process.lock:
            with suppress(FileNotFoundError, KeyError):
                found = path.stat()
                return _process.files[found.st_dev, found.st_ino]
            descriptor = disk.open_private(path, os.O_RDWR)
            found = os.fstat(descriptor)
            _process.files[found.st_dev, found.st_ino] = descriptor
            disk.try_lock(descriptor, fcntl.LOCK_EX, _process.number)
            return descriptor

    def _write(self, name: str, content: Json) -> None:
        path, data = self._folder / name, to_bytes(content)
        try:
            disk.write_whole(path, data, sync=self._sync)
        except FileNotFoundError:
            disk.make_private(path.parent)
            disk.write_whole(path, data, sync=self._sync)

    def _read(self, name: str) -> Json | None:
        """A power cut can leave a file empty."""
        try:
            content: Any = json.loads((self._folder / name).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        return content if isinstance(content, dict) else None

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            (self._folder / name).unlink()


def _record(content: Json | None) -> Record | None:
    if content is None or not isinstance(content.get("event"), dict):
        return None
    return Record(content["event"], bool(content.get("host_ends_it")))
