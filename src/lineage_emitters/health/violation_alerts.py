"""Which violations and failed tests are news, and in what words."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from lineage_emitters.events.wire import Json
from lineage_emitters.health.alerts import FORMAT, downstream, slack_message

FAILED_TEST = "failed_test"  # It stands where a rule's key would.
RESOLVED = "resolved"

_NAMING = ("rule", "dataset", "namespace", "address", "label", "about", "owners")


class News(NamedTuple):
    key: str
    type: str
    finding: Json  # As `check` lists it. Of one that is resolved, only what names it.
    affected: Json | None = None

    @property
    def state(self) -> str | None:
        """What a channel remembers, so that it can name the violation once that is gone."""
        return None if self.type == RESOLVED else json.dumps({key: self.finding[key] for key in _NAMING})


def news(report: Json, alerted: Mapping[str, str]) -> list[News]:
    """Nothing is resolved while its rule cannot tell, or while a mistake may hide it."""
    wrong = {_key(each): each for each in reversed([*report["violations"], *report["failed_tests"]])}
    unsure = {(each["rule"], each["address"]) for each in report["undecided"]}
    found = [
        News(key, FAILED_TEST if each["rule"] == FAILED_TEST else "violation", each)
        for key, each in reversed(wrong.items())
        if key not in alerted
    ]
    for key in sorted(alerted.keys() - wrong.keys()):
        was = json.loads(alerted[key])
        if (was["rule"], was["address"]) not in unsure:
            found.append(News(key, RESOLVED, was))
    return found


def as_json(changed: Sequence[News], now: datetime) -> list[Json]:
    time = now.isoformat(timespec="seconds")
    return [
        {"format": FORMAT, "type": each.type, "time": time, **each.finding, "affected": each.affected}
        for each in changed
    ]


def as_slack(changed: Sequence[News], _now: datetime) -> list[Json]:
    return slack_message([_line(each) for each in changed], "more have changed. See lineage-emitters check.")


def _key(finding: Json) -> str:
    return json.dumps([finding["rule"], finding["address"], finding["about"]])


def _line(change: News) -> str:
    finding = change.finding
    name, rule = finding["label"], finding["rule"]
    if change.type == RESOLVED:
        what = f"fails the test {finding['about']}" if rule == FAILED_TEST else f"violates {rule}"
        return f"{name} no longer {what}."
    said = f"{name}: " if rule == FAILED_TEST else f"{name} violates {rule}: "
    owners = f" Owner: {', '.join(finding['owners'])}." * bool(finding["owners"])
    return f"{said}{finding['message']}.{owners}{downstream(change.affected)}"
