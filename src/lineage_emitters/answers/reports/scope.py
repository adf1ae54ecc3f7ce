"""What every report is asked: a period, some datasets, and how many rows to list."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from lineage_emitters.answers import gaps
from lineage_emitters.answers.describing import time_text
from lineage_emitters.answers.query import Query, Unanswerable, Unknown
from lineage_emitters.answers.scene import Scene
from lineage_emitters.answers.selecting import asked_pattern, nearest, selected
from lineage_emitters.events.wire import Json
from lineage_emitters.graph.model import Gap
from lineage_emitters.store.index import periods
from lineage_emitters.store.index.browsing import span
from lineage_emitters.store.index.records import Records

DEFAULT_SECONDS = 30 * 86_400.0
DEFAULT_LIMIT = 25_000  # Rows in each list.
MAX_LIMIT = 100_000
MAX_RUNS = 500_000  # In a period whose runs are all read.
EVER = -1e18

_Row = TypeVar("_Row")


class Scope:
    """The period runs from after `since` up to and with `until`. Names are joined as they are now."""

    def __init__(self, scene: Scene, query: Query, default_seconds: float | None = DEFAULT_SECONDS) -> None:
        now, since, until = query.now.timestamp(), query.time("since"), query.time("until")
        self.until = now if until is None else min(until, now)
        self.since = EVER if default_seconds is None else self.until - default_seconds
        if since is not None:
            if since >= self.until:
                raise Unanswerable(f"since must be earlier than {'now' if self.until == now else 'until'}")
            self.since = since - 1e-6  # A run that ends at that very time is in it.
        self.limit, self.text = query.count("limit", DEFAULT_LIMIT, MAX_LIMIT), query.text("dataset")
        self.nodes = None if self.text is None else _meant(scene, self.text.strip())
        self.gaps: list[Gap] = []
        self._present, self._shown = scene, since
        # As things stood at the end of the period.
        past = Scene(scene.nodes, Records(scene.records.db, self.until), scene.setting)
        self.scene = scene if self.until == now else past

    def shorten(self) -> None:
        """To the last `MAX_RUNS` runs."""
        if since := periods.start_of_last(self.scene.records.db, MAX_RUNS, self.since, self.until):
            said = (
                f"the period holds more than {MAX_RUNS:,} runs, so it was cut to begin at {time_text(since)}"
            )
            self.gaps.append(Gap("limit", said))
            self.since = self._shown = since

    def listed(self, rows: Sequence[_Row], what: str) -> Sequence[_Row]:
        if len(rows) > self.limit:
            cure = "Raise the limit" if self.limit < MAX_LIMIT else "Ask about less"
            self.gaps.append(Gap("limit", f"only {self.limit:,} of {len(rows):,} {what} are listed. {cure}."))
        return rows[: self.limit]

    def answer(self, parts: Json, more: Iterable[Gap] = (), *, reaches_back_to: float | None = None) -> Json:
        first, last, _ = span(self.scene.records.db)
        since = self._shown if self._shown is not None else None if self.since == EVER else self.since
        if first is None or last is None:
            self.gaps.append(Gap("empty", "no run is known yet"))
        elif last <= self.since or first > self.until:
            said = f"no run ended in the period; the log goes from {time_text(first)} to {time_text(last)}"
            self.gaps.append(Gap("empty", said))
        earliest = (EVER if since is None else since) if reaches_back_to is None else reaches_back_to
        return {
            "since": time_text(since),
            "until": time_text(self.until),
            "log_begins": time_text(first),
            "dataset": self.text,
            **parts,
            "gaps": gaps.listed(
                self.scene, chain(self.gaps, more, gaps.of_store(self._present, 0, earliest)), {}
            ),
        }


def _meant(scene: Scene, text: str) -> set[int]:
    pattern = asked_pattern(text)
    if not pattern.is_wild or scene.nodes.directory.meant_by(text):
        return {scene.dataset(text)}
    if not (nodes := selected(scene, pattern)):
        raise Unknown(f"no dataset matches {text[:200]}{nearest(scene, text)}")
    return nodes
