"""The sources' states, and their declarations."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from lineage_emitters.config import Settings, sources
from lineage_emitters.context.code import find_checkout
from lineage_emitters.events.wire import Json
from lineage_emitters.health.report import report
from lineage_emitters.questions.asking import ask, journal
from lineage_emitters.store import local, registry
from lineage_emitters.store.judging import judge_all
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs, collector_of

MAX_NAMED = 5


def status(settings: Settings, *, by_journal: bool = False) -> Json:
    declared = sources.declared(settings)
    return ask(
        settings,
        lambda collector: _from_collector(collector, [source for source, _ in declared]),
        lambda problems: _from_journal(settings, problems),
        by_journal=by_journal,
    )


def push(settings: Settings, file: Path, group: str | None) -> Json:
    """The group's default is the same in every clone of the file's repository."""
    entries = [entry for _, entry in sources.declared(settings)]
    if not group:
        checkout = find_checkout(file, run_git=False)
        group = (
            f"{checkout.remote}/{checkout.version_of(file).path}"
            if checkout and checkout.remote
            else str(file.resolve())
        )
    return _tell(settings, "PUT", "api/v1/sources", {"group": group, "sources": entries})


def forget(settings: Settings, names: Sequence[str]) -> list[str]:
    if collector_of(settings):
        with suppress(NotOurs):
            return list(_tell(settings, "POST", "api/v1/sources/forget", {"names": names})["forgotten"])
    with local.following(settings.home, datetime.now(timezone.utc)) as db:
        return [name for name in names if registry.forget(db, name)]


def _tell(settings: Settings, method: str, route: str, body: Json) -> Json:
    if (config := collector_of(settings)) is None:
        raise CollectorError("no collector is set. Set LINEAGE_EMITTERS_COLLECTOR to its URL.")
    collector = CollectorClient(config)
    collector.greet()
    answer: Json = collector.ask(method, route, json.dumps(body).encode())
    return answer


def _from_collector(collector: CollectorClient, declared: list[sources.Source]) -> Json:
    answer: Json = collector.ask("GET", "api/v1/status")
    known = {source["name"]: source["declaration"] for source in answer["sources"]}
    if stale := [source.name for source in declared if known.get(source.name) != source.digest]:
        names = ", ".join(stale[:MAX_NAMED]) + f" and {len(stale) - MAX_NAMED} more" * (
            len(stale) > MAX_NAMED
        )
        problem = (
            f"the collector does not have {names} as in lineage.toml. Run `lineage-emitters sources push`."
        )
        answer["problems"].append(problem)
    return {**answer, "ok": answer["ok"] and not stale}


def _from_journal(settings: Settings, problems: list[str]) -> Json:
    with journal(settings) as store:
        judged = judge_all(store.db, store.now, settings.grace, store.covered, store.origin)
    return report(judged, [*problems, *store.problems], store.now)
