"""Who answers: the collector, or this machine's journal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import NamedTuple

from lineage_emitters.config import Settings, sources
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.events.wire import Json
from lineage_emitters.health.witnesses import Witnesses
from lineage_emitters.store import local, registry, signs
from lineage_emitters.store.database import Connection, StoreError
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs, collector_of

# Their text is written for the user. So is that of `Unanswerable`, which only `lineage.question` raises:
# it is left out because `answers` is slow to load, and `status` needs none of it.
ERRORS = (CollectorError, StoreError, sources.SourceError, DeclarationError)


class Local(NamedTuple):
    db: Connection
    now: datetime
    origin: str  # Of this machine's declarations.
    covered: Collection[str]  # The sources whose witness answers.
    problems: list[str]


def ask(
    settings: Settings,
    of_collector: Callable[[CollectorClient], Json],
    of_journal: Callable[[list[str]], Json],
    *,
    by_journal: bool = False,
) -> Json:
    """The answer, with `from` and `note`. `of_journal` is told what is wrong with the set-up.

    A collector that cannot be reached is a `CollectorError`: the journal would be no honest answer.
    """
    reason, problems = "no collector was asked" if by_journal else "no collector is set", []
    if not by_journal and (config := collector_of(settings)):
        collector = CollectorClient(config)
        try:
            return {**of_collector(collector), "from": collector.name, "note": None}
        except NotOurs as error:
            if settings.collector and error.may_be_a_gate:
                raise
            reason, problems = str(error), [str(error)] if settings.collector else []
    note = f"{reason}, so this is from this machine's journal" + ", which is off" * (not settings.journal)
    return {**of_journal(problems), "from": "journal", "note": note}


@contextmanager
def journal(settings: Settings) -> Iterator[Local]:
    """The local store, with the sources of the settings' file and what their witnesses say."""
    declared = sources.declared(settings)
    witnesses = Witnesses(settings, [source for source, _ in declared])
    files, airflow, now = witnesses.hear_files(), witnesses.hear_airflow(), datetime.now(timezone.utc)
    # Nothing was running to see a source declared, but it has been in the file at least since that was saved.
    saved = datetime.fromtimestamp(settings.file.stat().st_mtime, timezone.utc) if settings.file else now
    origin = ascii(str(settings.file))
    with local.following(settings.home, now) as db:
        registry.declare(db, origin, declared, min(saved, now))
        for heard in (files, airflow):
            signs.take_testimony(db, heard, now)
        yield Local(db, now, origin, files.covered | airflow.covered, [*files.problems, *airflow.problems])
