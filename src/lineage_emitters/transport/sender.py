"""Drains one backlog on a background thread. No caller ever waits on the network."""

from __future__ import annotations

import random
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

from lineage_emitters.guard import shielded, warn
from lineage_emitters.phrases import counted
from lineage_emitters.transport import retry
from lineage_emitters.transport.backlog import Backlog
from lineage_emitters.transport.destinations.base import Destination
from lineage_emitters.transport.lanes import Lanes
from lineage_emitters.transport.retry import Answer, Verdict
from lineage_emitters.transport.shift import Shift

LEASE_POLL_SECONDS = 0.02
LINGER_SECONDS = 0.5  # An idle thread ends, so that a host which forks is rarely multi-threaded by us.
NUDGE_SECONDS = 5.0  # A new event cuts the back-off short, but not to less than this.
REST_SECONDS = 1.0  # For the process to exit in. If it lives on, so does the sending.
TIDY_SECONDS = 600.0
MARK_SECONDS = 0.05  # Between the marks that show our progress to other processes.
BURST_SECONDS = 0.01  # Two events within this time are back to back.
GIVE_WAY_SECONDS = 0.05
WARN_AFTER_FAILURES = 9  # For a process that does not end, and so never reports what it left behind.
MAX_COUNTED = 10_000  # For a warning. Counting a week's backlog would keep a job waiting.


class Sender:
    def __init__(self, backlog: Backlog, destination: Destination[Any], lanes: int) -> None:
        self.backlog = backlog
        self.destination = destination
        self.delivered = 0
        self.buried = 0
        self.failed_requests = 0
        self.failed_shifts = 0  # In a row.
        self.failed_before: set[str] = set()
        self.on_shift_since: float | None = None
        self.gather_seconds = 0.0  # The pause between shifts, until somebody hurries us.
        self.outlook = "the next run or `lineage-emitters flush` sends them"  # For events that wait.
        self._lanes = lanes
        self._lock = threading.Lock()
        self._running = False
        self._more = threading.Event()
        self._hurry = threading.Event()
        self._hurry.set()  # A new process looks for itself whether an outage is over.
        self._urgent: set[str] = set()
        self._rest_until = 0.0
        self._tidied: float | None = None
        self._marked = 0.0
        self._wakes = (0.0, 0.0)  # The last two.

    def wake(self) -> None:
        """Say that there is something to send."""
        self._wakes = (self._wakes[1], time.monotonic())
        self._more.set()
        self.resume()

    def hurry(self) -> None:
        """Try once now, in spite of our own back-off, though not of a Retry-After."""
        self.gather_seconds = 0.0
        self._hurry.set()
        self.wake()

    def put_first(self, runs: set[str]) -> None:
        with self._lock:
            self._urgent |= runs

    def resume(self) -> bool:
        """End any rest. False if no thread can be had, as in Python 3.12 once the interpreter exits."""
        self._rest_until = 0.0
        with self._lock, suppress(RuntimeError):
            if not self._running:
                threading.Thread(target=self._run, name="lineage-emitters-sender", daemon=True).start()
                self._running = True
        return self._running

    def rest(self, timeout: float) -> None:
        """Pause, since the process may exit: one in mid-request makes the next sender repeat the event."""
        deadline = time.monotonic() + timeout
        self._rest_until = deadline + REST_SECONDS
        while self.on_shift_since and self._rest_until and time.monotonic() < deadline:
            time.sleep(0.002)

    def may_go_on(self) -> bool:
        """Give way to a job that emits back to back: it and our threads share one interpreter lock."""
        if time.monotonic() - self._wakes[0] < BURST_SECONDS:
            self._hurry.wait(GIVE_WAY_SECONDS)
        return time.monotonic() >= self._rest_until

    def take_urgent_runs(self) -> set[str]:
        with self._lock:
            urgent, self._urgent = self._urgent, set()
        return urgent

    def note(self, verdict: Verdict) -> None:
        if verdict not in (Verdict.DELIVERED, Verdict.REJECTED):
            self.failed_requests += 1
            return
        self.delivered += verdict is Verdict.DELIVERED
        self.buried += verdict is Verdict.REJECTED
        self.failed_shifts = 0
        if time.monotonic() - self._marked > MARK_SECONDS:
            self._marked = time.monotonic()
            self.backlog.outbox.note_progress()

    def warn_of_outage(self, reason: str) -> None:
        count = self.backlog.count(MAX_COUNTED)
        waiting = f"{'At least ' * (count >= MAX_COUNTED)}{counted(count, 'event')} wait{'s' * (count == 1)}"
        fate = "they are lost if this pod ends first" if self.backlog.outbox.vanishes else self.outlook
        warn(
            f"deliver to {self.destination.name}",
            f"cannot deliver to {self.destination.name} ({reason}). {waiting} in "
            f"{self.backlog.outbox.folder}; {fate}.",
        )

    def _run(self) -> None:
        lanes = Lanes(self.backlog, lambda: self.destination)
        while True:
            with shielded("send events"):
                self._drain(lanes)
            if not self._more.wait(LINGER_SECONDS):
                with self._lock:
                    if not self._more.is_set():
                        self._running = False
                        break
            self._hurry.wait(self.gather_seconds)
        lanes.close()

    def _drain(self, lanes: Lanes) -> None:
        while True:
            self._back_off()
            self._more.clear()
            self.backlog.save()
            with ExitStack() as stack:
                try:
                    held = on_disk = stack.enter_context(self.backlog.outbox.lease())
                except OSError:  # The folder is closed to us. What is in memory needs no lease.
                    held, on_disk = True, False
                if held and self._work(lanes, on_disk=on_disk):
                    return
            if not held:
                if not self.backlog.count(limit=1):
                    return
                time.sleep(LEASE_POLL_SECONDS)

    def _work(self, lanes: Lanes, *, on_disk: bool) -> bool:
        """Do one shift, and say whether it has sent everything."""
        self._hurry.clear()
        self.on_shift_since, self.backlog.is_being_sent = time.monotonic(), True
        try:
            with suppress(OSError):
                self.backlog.outbox.set_up()  # Again, in case the folder was cleaned out under us.
                if self._tidied is None or time.monotonic() - self._tidied > TIDY_SECONDS:
                    self._tidied = time.monotonic()
                    self.backlog.outbox.tidy()
            shift = Shift(self, lanes, width=min(self._lanes, self.destination.max_lanes), on_disk=on_disk)
            if failure := shift.run():
                self._failed(failure)
            return shift.is_complete
        finally:
            self.on_shift_since, self.backlog.is_being_sent = None, False

    def _back_off(self) -> None:
        """Wait without the lease, so that a `flush`, or a process with a newer key, can try meanwhile."""
        while time.monotonic() < self._rest_until:
            time.sleep(LEASE_POLL_SECONDS)
        while (outage := self.backlog.outage()) and not outage.is_over(now := time.time()):
            nudged = self._more.is_set() and now - outage.last_try > NUDGE_SECONDS
            if (nudged or self._hurry.is_set()) and not outage.asked_to_wait:
                break
            self._hurry.clear()
            self._hurry.wait(min(outage.last_try + outage.delay - now, 1.0))

    def _failed(self, failure: Answer) -> None:
        outage = retry.after_failure(self.backlog.outage(), failure, now=time.time(), chance=random.random())
        self.backlog.set_outage(outage)
        self.failed_shifts += 1
        if self.failed_shifts == WARN_AFTER_FAILURES and not self.backlog.has_memory():
            self.warn_of_outage(outage.reason)
