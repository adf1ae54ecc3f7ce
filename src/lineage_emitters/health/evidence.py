"""All that the judge knows of one source. A *run* here is its outermost, with all that is inside it."""

from __future__ import annotations

from datetime import datetime, timedelta
from enum import Enum

import attrs

from lineage_emitters.config.matching import Scope
from lineage_emitters.health.downtime import Downtime
from lineage_emitters.transport.beats import Dag, Waiting, Witnessed


@attrs.frozen(kw_only=True)
class SeenRun:
    name: str  # The host's own id for it, or else its run id.
    started: datetime  # These two are its events' own times, by the emitter's clock.
    last: datetime
    received: datetime  # When its newest event arrived, by the collector's clock.
    skew: timedelta = timedelta()  # How far the emitter's clock was behind the collector's, if it said.
    state: str | None = None  # None: it has not ended.
    missing: int = 0  # Events that it made, and that have not arrived.
    has_datasets: bool = True  # Or it launched a run of another source, which can have them.


@attrs.frozen(kw_only=True)
class Clump:
    """The events that arrived last, one right after the other."""

    events: int
    took: timedelta  # To arrive.
    received: datetime
    earliest: datetime
    latest: datetime


@attrs.frozen(kw_only=True)
class Pulse:
    """The last beat of a process that stands for the source."""

    kind: str
    host: str
    received: datetime
    next_within: timedelta
    run: str | None = None  # As `SeenRun.name`. None: a scheduler.


class Lack(str, Enum):
    EVENTS = "events"
    END = "end"
    TASKS = "tasks"  # The DAG run was reported, but not all of its tasks.


@attrs.frozen(kw_only=True)
class Unreported:
    witnessed: Witnessed
    lacks: Lack = Lack.EVENTS

    @property
    def time(self) -> datetime:
        """When what it lacks should have been sent."""
        return (self.lacks is not Lack.EVENTS and self.witnessed.ended) or self.witnessed.started


@attrs.frozen(kw_only=True)
class Launch:
    """A task has launched dbt or Spark, once or more in a row, and no run of theirs has arrived."""

    task: str
    integration: str  # Or the whole name of the source that the task expects.
    first: datetime
    last: datetime
    is_own: bool  # The task is this source's. Else this source is what it launched.


@attrs.frozen(kw_only=True)
class Evidence:
    latest: SeenRun | None = None
    whole: SeenRun | None = None  # The latest that has ended, and of which nothing is missing.
    open: tuple[SeenRun, ...] = ()
    short: tuple[SeenRun, ...] = ()
    clump: Clump | None = None
    pulses: tuple[Pulse, ...] = ()
    waiting: tuple[tuple[Pulse, Waiting], ...] = ()  # Outboxes in which its events are the oldest.
    dag: Dag | None = None  # What its scheduler says of it.
    unreported: tuple[Unreported, ...] = ()
    launches: tuple[Launch, ...] = ()
    has_witness: bool = False
    elsewhere: tuple[Scope, datetime] | None = None  # The latest run of its name that `match` leaves out.
    downtime: Downtime = attrs.field(factory=Downtime)
