"""Ends the runs that cannot end themselves, once, and with what they had committed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime, timezone

import attrs

from lineage_emitters.events import amending
from lineage_emitters.events.runs import outcome_facets
from lineage_emitters.events.wire import Json, at, to_plain
from lineage_emitters.model import Failure, GapKind, State
from lineage_emitters.redaction import redact_error
from lineage_emitters.transport.open_runs import OpenRuns, Record

MAX_AT_ONCE = 1_000

_CUT_SHORT = "its process did not live to report, so its last work may be missing"
_UNHEARD = "it was ended before its latest process had reported, so any work of that process is missing"


@attrs.frozen
class Verdict:
    """How a run ended, in the word of someone outside it."""

    state: State
    reason: str
    time: datetime | None = None
    has_unheard_process: bool = False  # The host gave the run to a process that has left no record here.

    def to_json(self) -> Json:
        return {"state": self.state.value, "reason": redact_error(self.reason)}

    @classmethod
    def from_json(cls, content: Json | None) -> Verdict | None:
        return cls(State(content["state"]), content["reason"]) if content else None

    @property
    def failure(self) -> Failure | None:
        return Failure(message=self.reason) if self.state is State.FAIL else None


DIED = Verdict(State.FAIL, "the process died before it could end the run")


class Reconciler:
    def __init__(self, records: OpenRuns, submit: Callable[[Json], None]) -> None:
        self._records, self._submit = records, submit

    def sweep(self) -> None:
        """See to the runs of processes that have died. Children end before their parents."""
        dead = [(run, owner) for run, owner in self._records.owners() if not self._records.is_alive(owner)]
        for run, owner in sorted(dead[-MAX_AT_ONCE:], key=self._parents_first, reverse=True):
            with self._records.claim(run):
                self._inherit(run, owner, None)

    def end(self, run: str, verdict: Verdict, unrecorded: Callable[[], Json] | None = None) -> bool:
        """End a run, unless it has ended, and say whether it was open.

        A living process is only passed the verdict, and ends its own run. For a run of which this machine
        has no record, `unrecorded` makes the event; without `unrecorded`, such a run is left alone.
        """
        records = self._records
        with ExitStack() as stack:
            try:
                stack.enter_context(records.claim(run))
            except OSError:  # Nothing is recorded on this disk, but events can still leave from memory.
                if unrecorded:
                    self._send(unrecorded(), verdict)
                return bool(unrecorded)
            owners = [owner for each, owner in records.owners() if each == run]
            if any(map(records.is_alive, owners)):
                records.pass_verdict(run, verdict.to_json())
            elif owners:
                for owner in owners:
                    self._inherit(run, owner, verdict)
            elif record := records.left(run):
                self._close_unheld(run, record.event, verdict)
            elif unrecorded and not records.has_ended(run):
                self._close_unheld(run, unrecorded(), verdict)
            else:
                return False
        return True

    def unowned(self) -> Iterator[str]:
        """The open runs that no living process has in hand."""
        yield from (run for run, owner in self._records.owners() if not self._records.is_alive(owner))
        yield from self._records.left_runs()

    def details(self, run: str) -> Json:
        """The host's own ids for a recorded run."""
        held = (self._records.held(run, owner) for each, owner in self._records.owners() if each == run)
        record = self._records.left(run) or next(filter(None, held), None)
        return at(record and record.event, "run", "facets", "lineageEmitters_host", "details") or {}

    def forget(self, run: str) -> None:
        """Another machine has ended it."""
        self._records.note_end(run)
        self._records.unleave(run)

    def _parents_first(self, held: tuple[str, int]) -> tuple[bool, str]:
        """A sort key: roots, and then the others by when their record was last written."""
        record = self._records.held(*held)
        event = record.event if record else {}
        return bool(at(event, "run", "facets", "parent")), event.get("eventTime", "")

    def _inherit(self, run: str, owner: int, verdict: Verdict | None) -> None:
        if record := self._records.held(run, owner):
            amending.add_gap(record.event, GapKind.UNOBSERVED, _CUT_SHORT)
            verdict = Verdict.from_json(self._records.verdict(run)) or verdict
            if verdict or not record.host_ends_it:
                self._close(run, record.event, verdict or DIED)
            else:
                self._leave(run, record)
        self._records.release(run, owner=owner)

    def _leave(self, run: str, record: Record) -> None:
        """Its host may end it on another machine, which does not know what it committed."""
        if amending.has_datasets(record.event):
            self._send(record.event, attrs.evolve(DIED, state=State.RUNNING))
        self._records.leave(run, record)

    def _close_unheld(self, run: str, event: Json, verdict: Verdict) -> None:
        """A process may be on its way to take the run up. It must find that it comes too late."""
        if verdict.has_unheard_process:
            amending.add_gap(event, GapKind.UNOBSERVED, _UNHEARD)
        self._close(run, event, verdict)
        self._records.note_closed(run, datetime.now(timezone.utc))

    def _close(self, run: str, event: Json, verdict: Verdict) -> None:
        self._send(event, verdict)
        self._records.note_end(run)
        self._records.unleave(run)
        self._records.drop_verdict(run)

    def _send(self, event: Json, verdict: Verdict) -> None:
        # In the shape of an event, which is where `to_plain` looks for an error's text to redact.
        plain = to_plain({"run": {"facets": outcome_facets(verdict.failure, verdict.reason)}})
        time = verdict.time or datetime.now(timezone.utc)
        self._submit(amending.restated(event, verdict.state, time, plain["run"]["facets"]))
