"""Tells others: alerts to webhooks, and pings to monitors that raise their own alarm when pings stop."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from lineage_emitters.events.wire import Json
from lineage_emitters.health import alerts, violation_alerts
from lineage_emitters.health.verdicts import Verdict
from lineage_emitters.store import alerts as queue
from lineage_emitters.store.database import Database
from lineage_emitters.transport import retry
from lineage_emitters.transport.connection import NoAnswer, request_once
from lineage_emitters.transport.destinations.http import answer_of

SECONDS = 10.0
PINGS_AT_ONCE = 8
PING_AGAIN_SECONDS = 5.0  # After one that failed.

_OF_RULES = " rules"  # After a channel's name, where it remembers violations.


def _call(method: str, url: str, body: bytes | None = None) -> retry.Answer:
    try:
        reply = request_once({}, url, method, body, seconds=SECONDS)
    except NoAnswer as error:
        return retry.Answer(retry.Verdict.RETRY, str(error))
    answer = answer_of(reply)
    # Its text may quote the URL.
    return retry.Answer(answer.verdict, f"HTTP {reply.status}", answer.retry_after)


class Channel:
    """One webhook. Its alerts go in order, and are tried until they are taken or a day old."""

    def __init__(self, database: Database, name: str, url: str, *, is_slack: bool) -> None:
        self.name = name
        self.dropped = 0
        self._database = database
        self._url = url
        self._is_slack = is_slack
        self._outage: retry.Outage | None = None

    def told_sources(self) -> dict[str, str]:
        with self._database.reading() as db:
            return queue.alerted(db, self.name)

    def told_violations(self) -> dict[str, str]:
        with self._database.reading() as db:
            return queue.alerted(db, self.name + _OF_RULES)

    def note_sources(self, changed: Sequence[alerts.Change], gone: Iterable[str], now: datetime) -> None:
        states: dict[str, str | None] = dict.fromkeys(gone)
        for verdict, *_ in changed:
            states[verdict.source.name] = verdict.state.value if verdict.state.is_failing else None
        worded = alerts.as_slack if self._is_slack else alerts.as_json
        self._enqueue(self.name, states, worded(changed, now), now)

    def note_violations(self, changed: Sequence[violation_alerts.News], now: datetime) -> None:
        worded = violation_alerts.as_slack if self._is_slack else violation_alerts.as_json
        self._enqueue(self.name + _OF_RULES, {it.key: it.state for it in changed}, worded(changed, now), now)

    def _enqueue(
        self, memory: str, states: Mapping[str, str | None], bodies: list[Json], now: datetime
    ) -> None:
        if states:
            with self._database.writing() as db:
                queue.remember(db, memory, states)
                queue.enqueue(db, self.name, [json.dumps(body).encode() for body in bodies], now)

    def send(self) -> str | None:
        """Send what waits, and say why some still does."""
        while self._outage is None or self._outage.is_over(time.time()):
            with self._database.reading() as db:
                alert = queue.first(db, self.name)
            if alert is None:
                self._outage = None
                return None
            answer = _call("POST", self._url, alert[1])
            if answer.verdict in (retry.Verdict.DELIVERED, retry.Verdict.REJECTED, retry.Verdict.TOO_LARGE):
                self._outage = None
                with self._database.writing() as db:
                    queue.remove(db, alert[0])
                if answer.verdict is not retry.Verdict.DELIVERED:
                    self.dropped += 1
                    return f"{self.name} refused an alert ({answer.reason}), which is dropped"
            else:
                self._outage = retry.after_failure(
                    self._outage, answer, now=time.time(), chance=random.random()
                )
        return f"alerts wait for {self.name} ({self._outage.reason})"


class Pinger:
    """Calls each URL when what it has to say changes, and again at an interval."""

    def __init__(self, own_url: str | None, interval: timedelta) -> None:
        self._own_url = own_url
        self._interval = interval.total_seconds()
        self._said: dict[str, tuple[str, float]] = {}  # And when to say it again.
        self._failed: dict[str, str] = {}
        self._news: dict[str, tuple[str, str]] = {}

    def note(self, verdicts: Sequence[Verdict]) -> None:
        news = {self._own_url: ("", "the collector")} if self._own_url else {}
        for verdict in verdicts:
            if (url := verdict.source.ping_url) and (suffix := alerts.ping_suffix(verdict)) is not None:
                news[url] = max(news.get(url, ("", "")), (suffix, verdict.source.name))  # A failure wins.
        self._news = news

    def send(self) -> str | None:
        """Only with fresh news, so that a collector which has stopped judging stops pinging too."""
        news, self._news, now = self._news, {}, time.monotonic()
        if news:
            self._said = {
                url: said for url, said in self._said.items() if url in news and said[0] == news[url][0]
            }
            self._failed = {url: why for url, why in self._failed.items() if url in news}
            due = [url for url in news if url not in self._said or self._said[url][1] <= now]
            with ThreadPoolExecutor(PINGS_AT_ONCE, "ping") as pool:
                list(pool.map(lambda url: self._ping(url, *news[url]), due))
        return min(self._failed.values(), default=None)

    def _ping(self, url: str, suffix: str, whose: str) -> None:
        parts = urlsplit(url)
        answer = _call(
            "GET", parts._replace(path=parts.path.rstrip("/") + suffix).geturl() if suffix else url
        )
        if answer.verdict is retry.Verdict.DELIVERED:
            self._failed.pop(url, None)
        else:
            self._failed[url] = f"the ping_url of {whose} does not take pings ({answer.reason})"
        wait = min(self._interval, PING_AGAIN_SECONDS) if url in self._failed else self._interval
        self._said[url] = suffix, time.monotonic() + wait
