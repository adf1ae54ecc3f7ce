"""Which changes of state are worth telling, and in what words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lineage_emitters.events.wire import Json
from lineage_emitters.health.report import of_source
from lineage_emitters.health.verdicts import State, Verdict

FORMAT = 1
MAX_IN_A_MESSAGE = 20
MAX_LINE = 1_900  # Slack cuts a message at 40,000 characters.
MAX_NAMED = 5

_TYPES = {State.SILENT: "alert", State.NEVER_SEEN: "alert", State.HEALTHY: "recovery"}


class Change(NamedTuple):
    verdict: Verdict
    alerted: str | None  # The state that the last alert about this source gave, if that still stands.
    affected: Json | None = None


def changes(verdicts: Iterable[Verdict], alerted: Mapping[str, str]) -> Iterator[Change]:
    """`late` is within grace, so it neither raises an alert nor ends one."""
    for verdict in verdicts:
        before = alerted.get(verdict.source.name)
        if (
            verdict.state.is_failing
            if before is None
            else verdict.state.value not in (before, State.LATE.value)
        ):
            yield Change(verdict, before)


def as_json(changed: Sequence[Change], now: datetime) -> list[Json]:
    return [
        {
            "format": FORMAT,
            "type": _TYPES.get(verdict.state, "withdrawal"),
            "time": now.isoformat(timespec="seconds"),
            "source": verdict.source.name,
            "previous": alerted,
            **{key: value for key, value in of_source(verdict).items() if key != "name"},
            "affected": affected,
        }
        for verdict, alerted, affected in changed
    ]


def as_slack(changed: Sequence[Change], _now: datetime) -> list[Json]:
    """One message for all: a dead scheduler silences each of its DAGs at once."""
    worst_first = sorted(
        changed, key=lambda change: (not change.verdict.state.is_failing, change.verdict.source.name)
    )
    return slack_message(
        list(map(_line, worst_first)), "more sources have changed. See lineage-emitters status."
    )


def slack_message(lines: Sequence[str], more: str) -> list[Json]:
    shown = [" ".join(line.split())[:MAX_LINE] for line in lines[:MAX_IN_A_MESSAGE]]
    shown += [f"{len(lines) - len(shown)} {more}"] * (len(lines) > len(shown))
    # Slack reads <...> as a link or a mention even with its markup off.
    text = "\n".join(shown).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return [{"text": text, "mrkdwn": False, "unfurl_links": False}] if lines else []


def downstream(affected: Json | None) -> str:
    """A sentence after a space, if anything is affected."""
    if not (affected and affected["count"]):
        return ""
    shown = [each["label"] for each in affected["assets"][:MAX_NAMED]]
    more = f" and {affected['count'] - len(shown):,} more" * (affected["count"] > len(shown))
    owners = f", owned by {', '.join(affected['owners'][:MAX_NAMED])}" * bool(affected["owners"])
    return f" It affects {', '.join(shown)}{more}{owners}."


def _line(change: Change) -> str:
    verdict, source = change.verdict, change.verdict.source
    state = verdict.state.value + f" now, after it was {change.alerted}" * (not verdict.state.is_failing)
    owner = f" Owner: {source.owner}." * bool(source.owner)
    return f"{source.name} is {state}. {verdict.summary}{owner}{downstream(change.affected)}"


def ping_suffix(verdict: Verdict) -> str | None:
    """What to add to a source's `ping_url`. None: there is nothing to vouch for."""
    if verdict.state.is_failing:
        return "/fail"
    is_well = verdict.state is State.PAUSED or (
        verdict.last_seen and verdict.state in (State.HEALTHY, State.LATE)
    )
    return "" if is_well else None
