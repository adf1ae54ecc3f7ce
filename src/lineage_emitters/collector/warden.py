"""Holds the rules against the store as events arrive, and tells the channels what has changed."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cache

from lineage_emitters.answers.checks.downstream import affected_by, written_by
from lineage_emitters.answers.checks.standing import Standing, standing
from lineage_emitters.answers.scene import Scene
from lineage_emitters.collector.notices import Channel
from lineage_emitters.events.wire import Json
from lineage_emitters.guard import shielded
from lineage_emitters.health import alerts, violation_alerts
from lineage_emitters.health.verdicts import Verdict
from lineage_emitters.health.violation_alerts import RESOLVED

CHEAP_SECONDS = 0.1  # Rules that take less are judged anew for each who asks.
MAX_WALKS = 50  # Of the alerts that are raised at once, so many name what is downstream.

_NAMING = ("rule", "dataset", "about")


class Warden:
    def __init__(
        self, looking: Callable[[datetime], AbstractContextManager[Scene]], channels: Sequence[Channel]
    ) -> None:
        self._looking, self._channels = looking, channels
        self._last: tuple[Json, float] | None = None  # And what it cost.

    def report(self, now: datetime) -> Json:
        """For the page and the metrics, which are asked for often."""
        if (last := self._last) and last[1] > CHEAP_SECONDS:
            return last[0]
        return self._judge(now).report

    def patrol(self, now: datetime) -> None:
        if not self._channels and self._last and self._last[1] <= CHEAP_SECONDS:
            return
        report, nodes, may_hide = self._judge(now)

        @cache
        def affected(address: str, *columns: str) -> Json | None:
            return self._walk(now, lambda scene: affected_by(scene, [nodes[address]], columns))

        for channel in self._channels:
            # An error holds back only the end of what it may hide: one that is held back is not raised again.
            changed = [
                each
                for each in violation_alerts.news(report, channel.told_violations())
                if each.type != RESOLVED or not may_hide(*(each.finding[key] for key in _NAMING))
            ]
            for at, each in enumerate(changed[:MAX_WALKS]):
                if each.type != RESOLVED:
                    found = affected(each.finding["address"], *each.finding["columns"])
                    changed[at] = each._replace(affected=found)
            channel.note_violations(changed, now)

    def note(self, verdicts: Sequence[Verdict], now: datetime) -> None:
        @cache
        def affected(source: str) -> Json | None:
            return self._walk(now, lambda it: affected_by(it, written_by(it, source), (), with_own=True))

        for channel in self._channels:
            told = channel.told_sources()
            changed = list(alerts.changes(verdicts, told))
            failing = [at for at, each in enumerate(changed) if each.verdict.state.is_failing]
            for at in failing[:MAX_WALKS]:
                changed[at] = changed[at]._replace(affected=affected(changed[at].verdict.source.emits_as))
            channel.note_sources(changed, told.keys() - {each.source.name for each in verdicts}, now)

    def _walk(self, now: datetime, walk: Callable[[Scene], Json]) -> Json | None:
        """An alert goes out even if this fails."""
        with shielded("find what an alert affects"), self._looking(now) as scene:
            return walk(scene)
        return None

    def _judge(self, now: datetime) -> Standing:
        began = time.thread_time()
        with self._looking(now) as scene:
            found = standing(scene, now.timestamp())
        self._last = found.report, time.thread_time() - began
        return found
