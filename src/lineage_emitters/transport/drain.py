"""Sends a home's whole backlog on demand, for the `flush` command and for the gate."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import islice

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.transport.collector_client import collector_of
from lineage_emitters.transport.delivery import MAX_WATCHED, Delivery
from lineage_emitters.transport.destinations.http import HttpDestination
from lineage_emitters.transport.farewell import see_off
from lineage_emitters.transport.outbox import Outbox
from lineage_emitters.transport.retry import NO_ANSWER
from lineage_emitters.transport.sender import Sender

POLL_SECONDS = 0.05
FOLLOW_SECONDS = 0.25
PATIENCE_SECONDS = 15.0  # Without any progress.
MAX_FAILURES = 5  # In a row.


@attrs.frozen(kw_only=True)
class Result:
    destination: str
    configured: bool = True  # False: it is not set now, so its events are not sent from here.
    sent: int = 0
    rejected: int = 0
    waiting: int = 0
    error: str | None = None


class _Flush:
    """One destination's part. Another process may hold the lease and do the sending."""

    def __init__(self, sender: Sender) -> None:
        self.sender, self._outbox = sender, sender.backlog.outbox
        self._outbox.set_up()
        with self._outbox.lease():  # So that a folder which we may not write is an error here and now.
            self.total = self._outbox.count()
        self._outbox.set_outage(None)
        self._reset(self._outbox.progress())
        sender.wake()

    def is_worth_waiting(self) -> bool:
        if (mark := self._outbox.progress()) != self._mark:
            self._reset(mark)
        stalled = self.sender.failed_shifts >= MAX_FAILURES or time.monotonic() > self._give_up
        outage = self._outbox.outage()
        told_to_stay_away = outage is not None and outage.keeps_us_away_at(time.time() + PATIENCE_SECONDS)
        return self._outbox.count(limit=1) > 0 and not stalled and not told_to_stay_away

    def result(self) -> Result:
        self.sender.rest(POLL_SECONDS)
        waiting, outage, rejected = self._outbox.count(), self._outbox.outage(), self.sender.buried
        error = (outage.reason if outage else NO_ANSWER) if waiting else None
        return Result(
            destination=self._outbox.destination,
            sent=self.sender.delivered,
            rejected=rejected,
            waiting=waiting,
            error=error,
        )

    def _reset(self, mark: int) -> None:
        self._mark = mark
        self._give_up = time.monotonic() + PATIENCE_SECONDS


def drain(settings: Settings, on_progress: Callable[[int, int], None]) -> list[Result]:
    """Send until nothing waits or gets through. `on_progress` gets how many have left, of how many."""
    flushes = [_Flush(sender) for sender in Delivery(settings).senders(adopt=None)]
    while [flush for flush in flushes if flush.is_worth_waiting()]:
        on_progress(
            sum(each.sender.delivered + each.sender.buried for each in flushes),
            sum(each.total for each in flushes),
        )
        time.sleep(POLL_SECONDS)
    return _results(settings, flushes)


def see_to_collector(settings: Settings, seconds: float) -> int:
    """Send what waits here for the collector, whoever stored it. Return how many events are left."""
    if not (config := collector_of(settings)):
        return 0
    name, left = HttpDestination(config).name, 0
    for sender in (each for each in Delivery(settings).senders() if each.destination.name == name):
        names = list(islice(sender.backlog.outbox.pending.names(newest_first=True), MAX_WATCHED))
        see_off({sender: names[::-1]}, patience=min(seconds, PATIENCE_SECONDS), timeout=seconds)
        left += sum(map(sender.backlog.holds, names))
    return left


def follow(
    settings: Settings, should_stop: Callable[[], bool], meanwhile: Callable[[], None]
) -> list[Result]:
    """Send whatever any process stores, until told to stop."""
    flushes = [_Flush(sender) for sender in Delivery(settings).senders(adopt=None)]
    while not should_stop():
        time.sleep(FOLLOW_SECONDS)
        meanwhile()
        for flush in flushes:
            if flush.sender.backlog.count(limit=1):
                flush.sender.wake()
    return _results(settings, flushes)


def _results(settings: Settings, flushes: list[_Flush]) -> list[Result]:
    results = [flush.result() for flush in flushes]
    configured = {result.destination for result in results}
    for outbox in Outbox.all_of(settings):
        if outbox.destination not in configured and (waiting := outbox.count()):
            error = "it is not set now; see `lineage-emitters outbox redirect`"
            results.append(
                Result(destination=outbox.destination, configured=False, waiting=waiting, error=error)
            )
    return results
