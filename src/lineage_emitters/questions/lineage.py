"""Questions about the graph, and `prune`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime, timezone
from functools import partial
from urllib.parse import urlencode

from lineage_emitters.answers import Desk, Query, Setting, Unanswerable
from lineage_emitters.config import Settings, declarations
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.events.wire import Json
from lineage_emitters.questions.asking import ask, journal
from lineage_emitters.store import local, pruning
from lineage_emitters.store.judging import judge_named
from lineage_emitters.transport.collector_client import CollectorClient, Refused

ANSWER_SECONDS = 120.0
PRUNE_SECONDS = 6 * 3600.0


def question(
    settings: Settings,
    name: str,
    given: Mapping[str, str | Sequence[str] | None],
    *,
    by_journal: bool = False,
) -> Json:
    """What the file says of the graph counts, also where the collector has another file.

    Raises `Unanswerable`, or one of `ERRORS`.
    """
    declared, now = declarations.declared(settings), datetime.now(timezone.utc)
    listed = ((key, [value] if isinstance(value, str) else value) for key, value in given.items() if value)
    pairs = [(key, each.encode(errors="replace").decode()) for key, values in listed for each in values]
    query = Query(pairs, now)

    def of_collector(collector: CollectorClient) -> Json:
        body = json.dumps(settings.graph_entries, default=str).encode() if settings.graph_entries else None
        collector.greet()  # Another backend need not learn the question.
        route = f"api/v1/{name}?{urlencode(pairs)}"
        try:
            answer: Json = collector.ask("POST" if body else "GET", route, body, seconds=ANSWER_SECONDS)
        except Refused as error:
            if "candidates" in error.answer:
                raise Unanswerable(error.answer["error"], error.answer["candidates"]) from None
            raise
        return answer

    def of_journal(_problems: list[str]) -> Json:
        with journal(settings) as store:
            judge = partial(
                judge_named, store.db, store.now, settings.grace, store.covered, origin=store.origin
            )
            try:
                return Desk().answer(name, query, store.db, Setting(aliases_of(settings), declared, judge))
            except Unanswerable as error:  # The store keeps what it has read of the journal.
                refusal = error
        raise Unanswerable(f"{refusal} (by this machine's journal)", refusal.candidates)

    return ask(settings, of_collector, of_journal, by_journal=by_journal)


def prune(settings: Settings, before: datetime, *, is_trial: bool, by_journal: bool = False) -> Json:
    declared = declarations.declared(settings)

    def of_collector(collector: CollectorClient) -> Json:
        collector.greet()
        body = json.dumps(
            {"before": before.isoformat(), "dry_run": is_trial, **settings.graph_entries}, default=str
        ).encode()
        answer: Json = collector.ask("POST", "api/v1/prune", body, seconds=PRUNE_SECONDS)
        return answer

    def of_journal(_problems: list[str]) -> Json:
        with local.following(settings.home, datetime.now(timezone.utc)) as db:
            held = nullcontext(db)
            return pruning.prune(
                lambda: held,
                lambda: held,
                before.timestamp(),
                declared,
                aliases_of(settings),
                is_trial=is_trial,
            )._asdict()

    answer = ask(settings, of_collector, of_journal, by_journal=by_journal)
    return {"before": before.isoformat(), "dry_run": is_trial, **answer}
