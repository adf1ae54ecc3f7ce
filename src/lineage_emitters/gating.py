"""The gate: `check`, as a call that stops a pipeline."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import attrs

from lineage_emitters import config
from lineage_emitters.config.rules import CHECKS
from lineage_emitters.config.values import did_you_mean, parse_duration
from lineage_emitters.guard import log
from lineage_emitters.redaction import redact

CHOICES = ("block", "pass")
DEFAULT_WAIT = "1m"
MAX_DATASETS = 100
MAX_TOLD = 20  # Lines in a message.
POLL_SECONDS = 0.5


@attrs.frozen
class GateResult:
    violations: Sequence[Mapping[str, Any]] = ()  # As `check --json` lists them.
    unknown: Sequence[str] = ()  # Why it could not tell.

    def __str__(self) -> str:
        lines = [f"{each['dataset']} violates {each['rule']}: {each['message']}" for each in self.violations]
        lines += (f"could not tell: {reason}" for reason in self.unknown)
        more = [f"and {len(lines) - MAX_TOLD:,} more"] * (len(lines) > MAX_TOLD)
        return "\n".join(lines[:MAX_TOLD] + more) or "no violations"


class Blocked(Exception):
    """Its `result` says why."""

    def __init__(self, result: GateResult) -> None:
        super().__init__(result)
        self.result = result


class Awaited(NamedTuple):
    """The tasks whose events must have arrived."""

    parents: Sequence[str]  # The ids of their DAG run.
    jobs: Mapping[str, int]  # How many runs each has.


def gate(
    datasets: str | Sequence[str],
    *,
    if_unknown: str,
    rules: str | Sequence[str] = (),
    wait: str | timedelta = DEFAULT_WAIT,
) -> GateResult:
    """Raise `Blocked` if a rule of lineage.toml is violated for one of these datasets.

    `if_unknown` is "block" or "pass": what to do when the gate cannot tell. `rules` limits it to some keys.
    It first waits for this machine's pending events to arrive, for at most `wait`.
    """
    made = Gate.of(datasets, if_unknown, rules, wait)
    if made.blocks(result := made.ask(config.load())):
        raise Blocked(result)
    return result


@attrs.frozen
class Gate:
    datasets: Sequence[str]
    if_unknown: str
    rules: Sequence[str]
    wait: timedelta

    @classmethod
    def of(
        cls, datasets: str | Sequence[str], if_unknown: str, rules: str | Sequence[str], wait: str | timedelta
    ) -> Gate:
        """A wrong argument is a ValueError, and never a reason to pass."""
        names, keys = ([each] if isinstance(each, str) else list(each) for each in (datasets, rules))
        if not 0 < len(names) <= MAX_DATASETS or not all(isinstance(it, str) and it.strip() for it in names):
            raise ValueError(f"a gate takes the names of 1 to {MAX_DATASETS} datasets")
        if if_unknown not in CHOICES:
            raise ValueError('if_unknown must be "block" or "pass": what to do when the gate cannot tell')
        for key in (each for each in keys if each not in CHECKS):
            raise ValueError(f"there is no rule {key!r}{did_you_mean(str(key), CHECKS)}")
        try:
            return cls(names, if_unknown, keys, wait if isinstance(wait, timedelta) else parse_duration(wait))
        except ValueError as error:
            raise ValueError(f"wait {error}") from None

    def blocks(self, result: GateResult) -> bool:
        if result.violations or (result.unknown and self.if_unknown == "block"):
            return True
        if result.unknown:
            log.warning("lineage-emitters: the gate lets this pass, though it %s", result)
        return False

    def ask(self, settings: config.Settings, awaited: Awaited | None = None) -> GateResult:
        """What has arrived is checked even if more is pending: a violation is one either way."""
        from lineage_emitters import questions
        from lineage_emitters.answers import Unanswerable
        from lineage_emitters.questions.lineage import question

        if settings.errors:
            return GateResult(unknown=[redact(each) for each in settings.errors])
        if settings.disabled:
            return GateResult(unknown=["lineage is switched off, so nothing has been reported"])
        try:
            pending = self._let_arrive(settings, awaited)
            answer = question(settings, "check", {"dataset": self.datasets, "rule": self.rules})
        except (*questions.ERRORS, Unanswerable, OSError) as error:
            near = ", ".join(getattr(error, "candidates", ())[:3])
            return GateResult(unknown=[redact(str(error) + f". Did you mean: {near}" * bool(near))])
        unknown = [
            *pending,
            *(each["message"] for each in answer["errors"] if each["bears"]),
            *(f"{each['dataset']}, {each['rule']}: {each['message']}" for each in answer["undecided"]),
        ]
        return GateResult([each for each in answer["violations"] if not each["over"]], unknown)

    def _let_arrive(self, settings: config.Settings, awaited: Awaited | None) -> list[str]:
        """Return what has not."""
        from lineage_emitters.emitter import Emitter
        from lineage_emitters.questions.lineage import question
        from lineage_emitters.transport.collector_client import CollectorError, Refused
        from lineage_emitters.transport.drain import see_to_collector

        deadline = time.monotonic() + self.wait.total_seconds()
        Emitter(settings).sweep()
        while True:
            is_last = time.monotonic() + POLL_SECONDS > deadline
            try:
                answer = question(settings, "arrived", {"run": awaited.parents if awaited else ()})
            except CollectorError as error:  # It may be restarting. A gate that would pass need not wait.
                if is_last or self.if_unknown == "pass" or isinstance(error, Refused):
                    raise
                time.sleep(POLL_SECONDS)
                continue
            pending = list(_missing(awaited.jobs, answer["jobs"])) if awaited else []
            seconds = max(deadline - time.monotonic(), POLL_SECONDS)
            if answer["from"] != "journal" and (left := see_to_collector(settings, seconds)):
                pending.append(f"{left:,} events still wait in this machine's outbox")
            if is_last or not pending:
                return pending
            time.sleep(POLL_SECONDS)


def _missing(expected: Mapping[str, int], heard: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    jobs = {each["job"]: each for each in heard}
    for job, count in expected.items():
        if job not in jobs or jobs[job]["runs"] < count:
            yield f"the events of {job} have not arrived"
        elif jobs[job]["pending"]:
            yield f"of {job}, not yet heard: {', '.join(dict.fromkeys(jobs[job]['pending']))}"
