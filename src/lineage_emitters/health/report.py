"""All sources' verdicts, as `status --json` prints them and the collector serves them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from lineage_emitters.events.wire import Json
from lineage_emitters.health.verdicts import Judged, State, Verdict
from lineage_emitters.transport.beats import Beat

_EMITTING = (State.HEALTHY, State.LATE, State.UNVERIFIABLE)
_RANKS = {state: rank for rank, state in enumerate(State)}


def report(judged: Judged, problems: Sequence[str], now: datetime) -> Json:
    verdicts, beats = judged.verdicts, judged.beats
    expected = list(filter(is_expected, verdicts))
    emitting = sum(map(is_emitting, expected))
    blind = [
        f"{beat.kind} on {beat.host}: {beat.blind}"
        for beat, time in beats
        if beat.blind and now <= time + beat.next_within
    ]
    problems = [*problems, *blind]
    return {
        "time": _time(now),
        "ok": not problems and not any(each.is_wrong for each in verdicts),
        "coverage": {
            "expected": len(expected),
            "emitting": emitting,
            "share": emitting / len(expected) if expected else None,
        },
        "sources": [of_source(each) for each in sorted(verdicts, key=_worst_first)],
        "unlisted": judged.unlisted,
        "emitters": [_of_emitter(beat, received, now) for beat, received in beats],
        "problems": list(problems),
    }


def is_expected(verdict: Verdict) -> bool:
    return verdict.source.since is not None and verdict.state is not State.PAUSED


def is_emitting(verdict: Verdict) -> bool:
    return verdict.last_seen is not None and verdict.state in _EMITTING


def of_source(verdict: Verdict) -> Json:
    return {
        "name": verdict.source.name,
        "state": verdict.state.value,
        "summary": verdict.summary,
        "findings": [
            {"kind": each.kind.value, "message": each.message, "since": _time(each.since)}
            for each in verdict.findings
        ],
        "schedule": verdict.schedule,
        "owner": verdict.source.owner,
        "last_seen": _time(verdict.last_seen),
        "due": _time(verdict.due),
        "declaration": verdict.source.digest,
    }


def outboxes_in(answer: Json) -> dict[tuple[str, str], Json]:
    """By host and destination. Processes on one machine tell of the same, and the last to beat knows best."""
    beating = (emitter for emitter in answer["emitters"] if emitter["beating"])
    return {(each["host"], box["destination"]): box for each in beating for box in each["outboxes"]}


def _worst_first(verdict: Verdict) -> tuple[bool, bool, int, bool, str]:
    state = verdict.state
    return (
        not state.is_failing,
        not verdict.is_wrong,
        _RANKS[state],
        not verdict.findings,
        verdict.source.name,
    )


def _of_emitter(beat: Beat, received: datetime, now: datetime) -> Json:
    return {
        "id": beat.id,
        "kind": beat.kind,
        "host": beat.host,
        "last_beat": _time(received),
        "beating": now <= received + beat.next_within,
        "outboxes": [
            {
                "destination": each.destination,
                "waiting": each.events,
                "last_error": each.last_error,
                "dead_letters": each.dead_letters,
                "losses": dict(each.losses),
            }
            for each in beat.outboxes
        ],
        "problems": dict(beat.problems),
    }


def _time(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
