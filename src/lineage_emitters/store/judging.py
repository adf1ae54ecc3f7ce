"""Every source's verdict, from a store as it stands."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime, timedelta

from lineage_emitters.config.sources import Source
from lineage_emitters.health.judge import judge
from lineage_emitters.health.verdicts import Judged, Verdict
from lineage_emitters.store import registry, streams
from lineage_emitters.store.database import Connection
from lineage_emitters.store.evidence import Gatherer

BEAT_LISTED_FOR = timedelta(days=1)
UNDECLARED_LISTED_FOR = timedelta(days=7)
MAX_UNDECLARED = 10_000  # A job with the date in its name is a new source each day.


def judge_all(
    db: Connection, now: datetime, grace: timedelta, covered: Collection[str], origin: str | None = None
) -> Judged:
    """`covered` names the sources whose witness answers. An `origin` leaves out others' declarations."""
    sources = registry.expected(db, grace, origin)
    named = {name for source, _ in sources for name in (source.name, source.emits_as)}
    undeclared = streams.recent_sources(db, now - UNDECLARED_LISTED_FOR, but=named)
    sources += [
        registry.Expected(Source(name=name, grace=grace), None) for name in undeclared[:MAX_UNDECLARED]
    ]
    gatherer = Gatherer(db, now, sources, covered)
    return Judged(
        verdicts=[judge(each.source, gatherer.evidence(each), now) for each in sources],
        beats=[
            (each.beat, each.received) for each in gatherer.heard if now - each.received < BEAT_LISTED_FOR
        ],
        unlisted=len(undeclared[MAX_UNDECLARED:]),
    )


def judge_named(
    db: Connection,
    now: datetime,
    grace: timedelta,
    covered: Collection[str],
    names: Collection[str] | None,
    origin: str | None = None,
) -> list[Verdict]:
    """Only the expected sources whose events go by these names. None: all of them."""
    expected = registry.expected(db, grace, origin)
    sources = [each for each in expected if names is None or each.source.emits_as in names]
    if not sources:
        return []
    gatherer = Gatherer(db, now, sources, covered)
    return [judge(each.source, gatherer.evidence(each), now) for each in sources]
