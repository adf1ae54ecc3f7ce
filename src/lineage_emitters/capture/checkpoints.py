"""Keeps the on-disk record of a run up with its commits, at a bounded cost.

A record that falls behind says so first, and gives up its row counts: a killed run never reports too few.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs

from lineage_emitters.capture.recording import Recording
from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap, GapKind, Lineage

ALLOWANCE_SECONDS = 0.1  # That checkpoints may take in a burst.
SHARE = 0.01  # Of the run's time, after that.
MIN_PAUSE_SECONDS = 0.5

_BEHIND = Gap(
    GapKind.LIMIT, "it committed faster than could be recorded, so counts and later writes are missing"
)


class _Checkpoints:
    def __init__(self, recording: Recording, save: Callable[[Lineage], None]) -> None:
        self._recording, self._save = recording, save
        self._lock = threading.RLock()
        self._credit, self._as_of = ALLOWANCE_SECONDS, time.monotonic()
        self._timer: threading.Timer | None = None  # Set while the record is behind.
        self._missed = 0  # Commits since then.
        self._cost = 0.0  # Of the last checkpoint.
        self._process: int | None = os.getpid()

    def written(self) -> None:
        if self._timer is None:
            with shielded("record what a run has committed"):
                self._take()
        else:
            self._missed += 1

    def stop(self) -> None:
        if self._process == os.getpid():
            with self._lock:
                self._process = None
                if self._timer:
                    self._timer.cancel()

    def _catch_up(self) -> None:
        self._timer = None  # Before the reading, so that no write falls between the two.
        self.written()

    def _take(self) -> None:
        if self._process != os.getpid():
            return
        with self._lock:
            if self._timer or not self._process:
                return
            now, began = time.monotonic(), time.thread_time()
            self._credit = min(self._credit + (now - self._as_of) * SHARE, ALLOWANCE_SECONDS)
            lineage, self._as_of = self._recording.so_far(), now
            # While commits keep coming that fast, catching up would only use up the credit again.
            is_behind, self._missed = self._credit < self._missed * self._cost, 0
            if is_behind:
                writes = tuple(attrs.evolve(each, rows=None, slices=()) for each in lineage.writes)
                lineage = attrs.evolve(lineage, writes=writes).with_gaps(_BEHIND)
            self._save(lineage)
            self._cost = time.thread_time() - began
            self._credit -= self._cost
            if is_behind:
                self._timer = threading.Timer(max(-self._credit / SHARE, MIN_PAUSE_SECONDS), self._catch_up)
                self._timer.name, self._timer.daemon = "lineage-emitters-checkpoint", True
                self._timer.start()


@contextmanager
def checkpointed(recording: Recording, save: Callable[[Lineage], None]) -> Iterator[None]:
    checkpoints = _Checkpoints(recording, save)
    recording.on_write = checkpoints.written
    try:
        yield
    finally:
        recording.on_write = None
        checkpoints.stop()
