"""The one door for hosts: start a run, finish it, and close before the process ends."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta, timezone
from enum import Enum, auto
from functools import cached_property

import attrs

from lineage_emitters.config import Settings
from lineage_emitters.events import amending
from lineage_emitters.events.runs import run_event
from lineage_emitters.events.wire import Json, to_plain
from lineage_emitters.guard import shielded, spelled_out, warn
from lineage_emitters.model import Event, Failure, Gap, GapKind, Lineage, Receipt, Run, State
from lineage_emitters.reconciler import Reconciler, Verdict
from lineage_emitters.redaction import redact
from lineage_emitters.sql.text import mask_literals
from lineage_emitters.transport import pods
from lineage_emitters.transport.delivery import FLUSH_TIMEOUT, Delivery
from lineage_emitters.transport.heartbeat import Heartbeat, of_run
from lineage_emitters.transport.open_runs import OpenRuns, Record

MAX_FRAMES = 30
MAX_CAUSES = 10

_WORTH_A_WARNING = (GapKind.UNPARSED_SQL, GapKind.DYNAMIC_SQL, GapKind.LIMIT)
_ENDED_ELSEWHERE = "it was ended on another machine; what it committed is only in its RUNNING events"
_PAUSED_ELSEWHERE = "it was resumed on another machine; what it did before is only in its RUNNING events"


class Heir(Enum):
    """Who ends a run if its process dies."""

    NEXT_PROCESS = auto()  # Any on this machine with the same home and destinations, at its first `sweep`.
    HOST = auto()  # The host, through `end_from_outside`.


@attrs.define
class _Tally:
    """What this process has made of its outermost run, and of the runs inside it."""

    outermost: str
    runs: int = 0
    events: int = 0
    heartbeat: Heartbeat | None = None


@attrs.define
class _Open:
    tally: _Tally
    heir: Heir | None = None
    earlier: Json | None = None  # What it did before it was resumed.
    gaps: tuple[Gap, ...] = ()
    is_over: bool = False  # Its host had ended it when this process took it up.


class Emitter:
    """No method raises, and only `close` waits for anything but the local disk."""

    def __init__(self, settings: Settings, *, courier: Callable[[], bool] | None = None) -> None:
        """A `courier` asks another process to send what is in the outbox, and says whether that will."""
        self.settings = settings
        self._delivery = Delivery(settings, courier)
        self._open: dict[str, _Open] = {}
        self._lock = threading.Lock()
        self.is_muted = False  # For a host that goes over old ground: events are counted, and not sent again.

    def reports(self, run: Run) -> bool:
        """Whether the settings let its events out."""
        return not (self.settings.disabled or self.settings.client.filters_out(run.job.name))

    def is_open(self, run: Run) -> bool:
        """Whether this emitter has started the run and not yet finished it."""
        return run.id in self._open

    def start(
        self,
        run: Run,
        lineage: Lineage | None = None,
        *,
        at: datetime | None = None,
        remember: bool = True,
        heir: Heir | None = None,
    ) -> None:
        """Send START, once. Do not `remember` a run that another process may finish.

        With an `heir`, the run is recorded on disk, and so can be ended after this process has died.
        """
        if self.is_open(run):
            return
        opened = _Open(self._tally_for(run), heir)
        if remember:
            self._open[run.id] = opened
        event = Event(run=run, state=State.START, time=at or _now(), lineage=lineage or Lineage())
        if (plain := self._emit(event, opened)) and heir:
            with _recording():
                (self._records.hold if remember else self._records.leave)(run.id, _record(plain, heir))

    def is_left(self, run_id: str) -> bool:
        """Whether this machine has a record of the run, which is open and in no process's hand."""
        with _recording():
            return self._records.left(run_id) is not None
        return False

    def has_ended(self, run_id: str) -> bool:
        """Whether this machine has lately seen the end of a run that its host could end again."""
        with _recording():
            return self._records.has_ended(run_id)
        return False

    def resume(self, run: Run, heir: Heir) -> None:
        """Take up a run that some process has suspended."""
        self._open[run.id] = opened = _Open(self._tally_for(run), heir)
        if self.reports(run):
            with _recording(), self._records.claim(run.id):
                left = self._records.left(run.id)
                opened.earlier = left and left.event
                opened.gaps = () if left else (Gap(GapKind.UNOBSERVED, _PAUSED_ELSEWHERE),)
                self.checkpoint(run, Lineage())
                self._records.unleave(run.id)

    def take_up(self, run: Run, heir: Heir, *, is_resumed: bool, since: datetime | None) -> None:
        """Start or resume a run that its host gave to this process at `since`, and may have ended meanwhile.

        Then that end stays its last event. An earlier end was that of another run with the same id.
        """
        with ExitStack() as stack:
            closed_at = None
            if since and self.reports(run):
                with _recording():
                    stack.enter_context(self._records.claim(run.id))
                    closed_at = self._records.closed_at(run.id)
            if since and closed_at and closed_at >= since:
                self._open[run.id] = _Open(self._tally_for(run), is_over=True)
                warn("ended run", f"{run.job.name} was ended as it started up, so its work is not reported")
            elif is_resumed:
                self.resume(run, heir)
            else:
                self.start(run, heir=heir)

    def checkpoint(self, run: Run, lineage: Lineage) -> None:
        """Record what a run with an heir has committed so far. Nothing is sent unless its process dies."""
        if (opened := self._open.get(run.id)) and opened.heir and self.reports(run):
            with _recording():
                event = Event(run=run, state=State.RUNNING, time=_now(), lineage=lineage)
                self._records.hold(run.id, _record(self._plain(event, opened), opened.heir))

    def update(self, run: Run, lineage: Lineage, *, at: datetime | None = None) -> None:
        """Send RUNNING, with all that an open run has done so far."""
        if opened := self._open.get(run.id):
            self._emit(Event(run=run, state=State.RUNNING, time=at or _now(), lineage=lineage), opened)

    def beat_for(self, run: Run, *, at_once: bool) -> None:
        """Tell the collector that an open run is alive, until it is finished."""
        if self.reports(run):
            with shielded("start the heartbeat"):
                heartbeat = Heartbeat(self.settings, of_run(run, _now()))
                self._open[run.id].tally.heartbeat = heartbeat
                heartbeat.start(at_once=at_once)

    def suspend(self, run: Run, lineage: Lineage) -> None:
        """The run goes on in another process. Send what it has done so far, if anything."""
        if self._verdict_on(run):
            self.finish(run, State.ABORT, lineage)
            return
        opened = self._open.pop(run.id, None) or _Open(_Tally(run.id))
        event = Event(run=run, state=State.RUNNING, time=_now(), lineage=lineage)
        if lineage.reads or lineage.writes or any(gap.kind is GapKind.UNSUPPORTED for gap in lineage.gaps):
            self._emit(event, opened)
        if opened.heir and self.reports(run):
            with _recording():
                self._records.leave(run.id, _record(self._plain(event, opened), opened.heir))
                self._records.release(run.id)

    def finish(
        self,
        run: Run,
        state: State,
        lineage: Lineage | None = None,
        *,
        failure: Failure | None = None,
        at: datetime | None = None,
    ) -> None:
        """A run that did not complete may have been stopped by its host. Then the host's verdict holds."""
        if state is not State.COMPLETE and (verdict := self._verdict_on(run)):
            state, failure = verdict.state, verdict.failure
        opened = self._open.pop(run.id, None) or _Open(_Tally(run.id))
        if opened.tally.heartbeat and opened.tally.outermost == run.id:
            opened.tally.heartbeat.stop()
        event = Event(run=run, state=state, time=at or _now(), lineage=lineage or Lineage(), failure=failure)
        if self._emit(event, opened) and opened.heir:
            with _recording():
                if opened.heir is Heir.HOST:
                    self._records.note_end(run.id)
                    self._records.drop_verdict(run.id)
                self._records.release(run.id)

    def sweep(self) -> None:
        """See to the runs that dead processes have left on this machine."""
        if not self.settings.disabled:
            with _recording():
                self.reconciler.sweep()
                self._records.tidy(self.settings.outbox_max_age.total_seconds())

    def takes_end(self, run: Run, *, is_open: bool) -> bool:
        """Whether a run that was not remembered is still to be finished. Only one process is told so.

        `is_open` holds if this machine knows nothing of it.
        """
        with _recording(), self._records.claim(run.id):
            if is_open := self.is_left(run.id) or (is_open and not self._records.has_ended(run.id)):
                self._records.note_end(run.id)
                self._records.unleave(run.id)
        return is_open

    def end_from_outside(
        self, run: Run, verdict: Verdict, *, is_open: bool, has_started: bool = True
    ) -> None:
        """End another process's run, unless that has.

        If this machine knows nothing of it, `is_open` and `has_started` hold.
        """

        def unrecorded() -> Json:
            if not has_started:
                self._emit(
                    Event(run=run, state=State.START, time=verdict.time or _now()), _Open(_Tally(run.id))
                )
            lineage = Lineage(gaps=(Gap(GapKind.UNOBSERVED, _ENDED_ELSEWHERE),) * has_started)
            event = Event(
                run=run, state=verdict.state, time=_now(), lineage=lineage, reconciled=verdict.reason
            )
            return self._plain(event, _Open(_Tally(run.id)))

        if self.reports(run):
            with shielded("end a run from outside its process"):
                self.reconciler.end(run.id, verdict, unrecorded if is_open else None)

    def nudge(self) -> None:
        """Send what other processes have left in the outbox, in the background."""
        with shielded("send what waits"):
            for sender in self._delivery.senders():
                if sender.backlog.count(limit=1):
                    sender.wake()

    def adopt(self) -> None:
        """Let `close` wait also for what other processes have left in the outbox."""
        with shielded("send what waits"):
            self._delivery.adopt()

    def gather(self, seconds: float) -> None:
        """Until `close`, let events wait on disk for so long. Sending many at once takes less CPU."""
        with shielded("send what waits"):
            for sender in self._delivery.senders():
                sender.gather_seconds = seconds

    def close(self, timeout: timedelta = FLUSH_TIMEOUT) -> None:
        """Give this process's events a bounded time to leave. The emitter can still be used afterwards."""
        with shielded("wait for events to leave"):
            self._delivery.flush(pods.time_to_wait(self.settings, timeout))

    @cached_property
    def _records(self) -> OpenRuns:
        names = sorted(sender.destination.name for sender in self._delivery.senders())
        return OpenRuns(self.settings.home, " ".join(names), sync=self.settings.fsync)

    @property
    def reconciler(self) -> Reconciler:
        """Unlike the rest, its methods may raise."""
        return Reconciler(self._records, self._delivery.submit)

    def _tally_for(self, run: Run) -> _Tally:
        outer = self._open.get(run.parent.run.id) if run.parent else None
        return outer.tally if outer else _Tally(run.id)

    def _verdict_on(self, run: Run) -> Verdict | None:
        if (opened := self._open.get(run.id)) and opened.heir is Heir.HOST and self.reports(run):
            with _recording():
                return Verdict.from_json(self._records.verdict(run.id))
        return None

    def _counted(self, event: Event, tally: _Tally) -> Event:
        """Before it is stored, so that an event which we fail to store shows as lost too."""
        with self._lock:
            tally.runs += event.state is State.START
            tally.events += 1
            if event.state is State.START or event.run.id != tally.outermost:
                return event
            return attrs.evolve(event, receipt=Receipt(runs=max(tally.runs, 1), events=tally.events))

    def _emit(self, event: Event, opened: _Open) -> Json | None:
        if opened.is_over or not self.reports(event.run):
            return None
        event, plain = self._counted(event, opened.tally), None
        if self.is_muted:
            return None
        for gap in event.lineage.gaps:
            if gap.kind in _WORTH_A_WARNING:
                warn("not understood", f"the lineage of {event.run.job.name} has a gap: {gap.message}")
        with shielded("emit an event"):
            plain = self._plain(event, opened)
            self._delivery.submit(plain)
        return plain

    def _plain(self, event: Event, opened: _Open) -> Json:
        gaps = list(opened.gaps)
        with shielded("describe a run's datasets", gaps):
            allowed = self._with_allowed_sql(event.lineage).with_gaps(*gaps)
            plain = to_plain(run_event(attrs.evolve(event, lineage=allowed), self.settings))
            if opened.earlier:
                amending.carry_over(opened.earlier, plain)
            return plain
        # The run must still end, even if what it did cannot be told.
        return to_plain(run_event(attrs.evolve(event, lineage=Lineage(gaps=tuple(gaps))), self.settings))

    def _with_allowed_sql(self, lineage: Lineage) -> Lineage:
        if self.settings.sql_text == "full":
            return lineage
        masked = (mask_literals(redact(sql), lineage.dialect) for sql in lineage.sql)
        allowed = tuple(masked) if self.settings.sql_text == "masked" else ()
        writes = tuple(attrs.evolve(each, slices=()) for each in lineage.writes)  # They quote its literals.
        others = {key: facet for key, facet in lineage.job_facets.items() if key != "sql"}
        return attrs.evolve(lineage, sql=allowed, writes=writes, job_facets=others)


@contextmanager
def _recording() -> Iterator[None]:
    """A disk that fails has had its warning from the outbox."""
    with shielded("keep the record of open runs"), suppress(OSError):
        yield


def _record(event: Json, heir: Heir) -> Record:
    return Record(event, host_ends_it=heir is Heir.HOST)


def failure_from(error: BaseException) -> Failure:
    """The error, and where it was raised. Lines of source are left out: they can hold secrets."""
    frames = list(traceback.walk_tb(error.__traceback__))[-MAX_FRAMES:]
    stack = "\n".join(
        f'File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}' for frame, line in frames
    )
    return Failure(message=spelled_out(error), stack=stack or None, sqlstate=_sqlstate(error))


def _sqlstate(error: BaseException | None) -> str | None:
    """Drivers put it on their errors, which SQLAlchemy, pandas and Airflow then wrap in their own."""
    for _ in range(MAX_CAUSES):
        if error is None:
            break
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        if isinstance(code, str) and len(code) == 5:
            return code
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return None


def _now() -> datetime:
    return datetime.now(timezone.utc)
