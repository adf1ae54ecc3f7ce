"""The events that wait on disk for one destination, and what its senders share.

Format 1, in `outbox/v1/<hash of the destination>/`:

    pending/       a `shelf` of events, named as `entries` says; each file is a request's body
    dead/          a `shelf` of `dead_letters`
    losses/        see `losses`
    destination    its name, which holds no credential; touched whenever an event leaves
    outage.json    the back-off, while sending fails
    lease          locked by the one process that sends
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.guard import warn
from lineage_emitters.transport import disk, losses
from lineage_emitters.transport.dead_letters import DeadLetters
from lineage_emitters.transport.entries import label_in
from lineage_emitters.transport.losses import Loss
from lineage_emitters.transport.retry import Outage
from lineage_emitters.transport.shelf import Shelf

UNADDRESSED = "unaddressed"  # Holds events while the setting that names their backend is unusable.
PARTIAL_AGE_SECONDS = 3600  # A younger one may belong to a writer that is only slow.
DEAD_SHARE = 8  # Dead letters may take this fraction of the outbox's size, on top of it.

_ADVICE = {
    Loss.OUTBOX_FULL: "the outbox is full, so its oldest events are dropped (outbox_max_size)",
    Loss.TOO_OLD: "events that waited too long were dropped (outbox_max_age)",
    Loss.DEAD_LETTERS_FULL: "there are too many dead letters, so the oldest are dropped",
}

# Closing any descriptor of a file drops the process's lock on it, so one thread at a time may open a lease.
_leases: dict[Path, object] = {}
os.register_at_fork(after_in_child=_leases.clear)


class Outbox:
    def __init__(
        self, settings: Settings, destination: str, key: str | None = None, *, drops_oldest: bool = True
    ) -> None:
        key = key or disk.key_of(destination)
        self.destination = destination
        self.folder = _root(settings) / key
        self.vanishes = settings.disk_vanishes
        self._max_age = settings.outbox_max_age.total_seconds()
        size, sync = settings.outbox_max_size, settings.fsync
        on_overflow = partial(self.lose, Loss.OUTBOX_FULL) if drops_oldest else None
        self.pending = Shelf(self.folder / "pending", size, on_overflow, sync=sync)
        dead = Shelf(
            self.folder / "dead", size // DEAD_SHARE, partial(self.lose, Loss.DEAD_LETTERS_FULL), sync=sync
        )
        self.dead = DeadLetters(dead, key[:4])
        self._is_set_up = False

    @classmethod
    def all_of(cls, settings: Settings) -> Iterator[Outbox]:
        for name in disk.names_in(_root(settings)):
            if (folder := _root(settings) / name).is_dir():
                yield cls(settings, _label(folder) or f"unknown-{name}", name)

    def append(self, label: str, event: bytes) -> str:
        """Store an event, and return its name."""
        if not self._is_set_up:
            self.set_up()
        return self.pending.put(label, event)

    def set_up(self) -> None:
        disk.make_private(self.folder / "losses")  # Now, while the disk has room for it.
        if _label(self.folder) is None and disk.key_of(self.destination) == self.folder.name:
            disk.write_whole(self.folder / "destination", self.destination.encode(errors="replace"))
        self._is_set_up = True

    def hand_over(self, heirs: list[Outbox], limit: int | None = None) -> int:
        """Move the waiting events to other outboxes, in their order, and say how many."""
        if not self.count(limit=1):
            return 0
        moved = 0
        with self.lease() as held:
            for name in islice(self.pending.names(), limit) if held else ():
                event = self.pending.read(name)
                for heir in heirs:
                    heir.append(label_in(name), event)
                moved += self.pending.remove(name)
        return moved

    def count(self, limit: int | None = None) -> int:
        return sum(1 for _ in islice(self.pending.names(), limit))

    def oldest(self) -> float | None:
        """When the first of the waiting events was stored."""
        for name in self.pending.names():
            with suppress(FileNotFoundError):
                return self.pending.path(name).stat().st_mtime
        return None

    def tidy(self) -> None:
        """Drop what is too old, and what killed writers left half-written."""
        now = time.time()
        disk.remove_partials(self.folder, older_than=now - PARTIAL_AGE_SECONDS)
        for shelf in (self.pending, self.dead.shelf):
            shelf.remove_partials(now - PARTIAL_AGE_SECONDS)
            if expired := shelf.expire(now - self._max_age):
                self.lose(Loss.TOO_OLD, expired)

    def lose(self, reason: Loss, count: int) -> None:
        if reason in _ADVICE:
            warn(
                reason.value, f"{self.destination}: {_ADVICE[reason]}. `lineage-emitters outbox` counts them."
            )
        losses.add(self.folder / "losses", reason, count)

    def losses(self) -> dict[str, int]:
        return losses.read(self.folder / "losses")

    def note_progress(self) -> None:
        with suppress(OSError):
            os.utime(self.folder / "destination", ns=(now := time.time_ns(), now))

    def progress(self) -> int:
        """A mark that changes whenever events leave, whichever process sends them."""
        try:
            return (self.folder / "destination").stat().st_mtime_ns
        except OSError:
            return 0

    def outage(self) -> Outage | None:
        try:
            return Outage(**json.loads((self.folder / "outage.json").read_bytes()))
        except (OSError, ValueError, TypeError, OverflowError, RecursionError):
            return None

    def set_outage(self, outage: Outage | None) -> bool:
        """It may fail: on a full disk, sending is what frees space, and must not stop for this."""
        try:
            if outage:
                disk.write_whole(self.folder / "outage.json", json.dumps(attrs.asdict(outage)).encode())
            else:
                (self.folder / "outage.json").unlink(missing_ok=True)
        except OSError:
            return False
        return True

    @contextmanager
    def lease(self) -> Iterator[bool]:
        """Try to become the one sender. `lockf`, since a forked child would inherit and keep an `flock`."""
        if _leases.setdefault(self.folder, mine := object()) is not mine:
            yield False
            return
        with ExitStack() as stack:
            stack.callback(_leases.pop, self.folder, None)
            descriptor = disk.open_private(self.folder / "lease", os.O_RDWR)
            stack.callback(os.close, descriptor)
            yield disk.try_lock(descriptor)


def _label(folder: Path) -> str | None:
    """The name of an outbox's destination, if its file is there and whole."""
    with suppress(OSError, ValueError):
        name = (folder / "destination").read_text("utf-8")
        return name if disk.key_of(name) == folder.name else None
    return None


def _root(settings: Settings) -> Path:
    return Path(os.path.realpath(settings.home), "outbox", "v1")
