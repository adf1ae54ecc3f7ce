"""The end of a process: it waits for its own events while there is progress, and says what stays behind."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Mapping

from lineage_emitters.guard import warn
from lineage_emitters.phrases import counted
from lineage_emitters.transport import pods
from lineage_emitters.transport.entries import Entry
from lineage_emitters.transport.retry import after_giving_up
from lineage_emitters.transport.sender import Sender

POLL_SECONDS = 0.004
PROBE_SECONDS = 0.25  # A backend that fails within this time costs a job nothing to ask.
TURN_SECONDS = 1.0  # For so long we help with older events. Then our own go first.
SETTLE_SECONDS = 0.5  # For requests in flight, once our own events have left.
INSIST_SECONDS = 1.0  # Between tries, when nobody will come after us.


class _Watch:
    def __init__(self, sender: Sender, names: Iterable[str], patience: float, *, is_last: bool) -> None:
        self._sender, self._backlog = sender, sender.backlog
        self._names = deque(names)
        self._patience = patience
        self._is_last = is_last
        self._began = self._hurried = time.monotonic()
        self._mark, self._failures = self._progress(), sender.failed_requests
        self._fails_fast = False
        self._has_pushed_in = False
        self._give_up = self._began + patience
        outage, now = self._backlog.outage(), time.time()
        self._is_known_down = bool(outage and outage.was_given_up(now)) and not is_last
        if outage and outage.keeps_us_away_at(now + patience):
            self._is_known_down, self._give_up = True, self._began
        elif outage and self._is_known_down and not outage.fails_fast:
            self._give_up = (sender.on_shift_since or self._began) + PROBE_SECONDS

    def is_done(self) -> bool:
        while self._names and not self._backlog.holds(self._names[0]):
            self._names.popleft()
        return not self._names

    def is_worth_waiting(self) -> bool:
        now, sender = time.monotonic(), self._sender
        if (mark := self._progress()) != self._mark:
            self._mark, self._is_known_down, self._give_up = mark, False, now + self._patience
        if sender.failed_requests != self._failures:
            self._fails_fast |= now - self._began < PROBE_SECONDS
            if self._is_known_down:  # And it still is.
                self._give_up = min(self._give_up, now)
        if self.is_done() or now >= self._give_up or not sender.resume():
            return False
        if self._is_last and now - self._hurried > INSIST_SECONDS:  # The back-off could outlast us.
            self._hurried = now
            sender.hurry()
        if now - self._began > TURN_SECONDS and not self._has_pushed_in:
            self._has_pushed_in = True
            sender.put_first({Entry.from_name(name).run for name in self._names})
        return True

    def conclude(self, deadline: float) -> bool:
        sender, backlog, done, now = self._sender, self._backlog, self.is_done(), time.monotonic()
        outage = backlog.outage()
        if done:
            sender.rest(min(SETTLE_SECONDS, max(deadline - now, 0)))
        elif now >= self._give_up >= self._began + self._patience:  # Spare the next process this wait.
            outage = after_giving_up(outage, now=time.time(), fails_fast=self._fails_fast)
            backlog.set_outage(outage)
        reason = outage.reason if outage else "the time to wait ran out"
        if lost := backlog.write_off():
            name, events = sender.destination.name, counted(lost, "event")
            warn(f"lose for {name}", f"{events} for {name} could be neither stored nor sent ({reason}).")
        if not done:
            reason = reason if sender.resume() else "Python starts no thread while it exits"
            if self._is_last:
                pods.warn_of_loss(backlog.outbox, reason)
            elif not lost:
                sender.warn_of_outage(reason)
        return done and not lost

    def _progress(self) -> tuple[int, int]:
        return self._backlog.outbox.progress(), self._sender.delivered + self._sender.buried


def see_off(
    own: Mapping[Sender, Iterable[str]], *, patience: float, timeout: float, is_last: bool = False
) -> bool:
    """Whether all of these events have left. Destinations are waited for side by side.

    `is_last`: the disk may go with this process, so it tries for itself even if another has given up.
    """
    deadline = time.monotonic() + timeout
    watches = [_Watch(sender, names, patience, is_last=is_last) for sender, names in own.items()]
    for sender, watch in zip(own, watches, strict=True):
        if not watch.is_done():
            sender.hurry()
    while [watch for watch in watches if watch.is_worth_waiting()] and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    concluded = [watch.conclude(deadline) for watch in watches]
    return all(concluded)
