"""Looks in the journal for datasets whose names differ only by case, host or port."""

from __future__ import annotations

import json
from collections.abc import Iterator

from lineage_emitters.cli.doctor.machine import Check
from lineage_emitters.config import Settings
from lineage_emitters.events.addresses import address_of
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.events.lookalikes import Lookalikes, Sightings
from lineage_emitters.transport.journal import Journal

MAX_FILES = 2  # The journal's newest, of 16 MiB each.
MAX_LISTED = 20


def of_names(settings: Settings) -> Iterator[Check]:
    """Only notes: two servers may well each have a table of one name."""
    seen = Sightings(aliases_of(settings))
    try:
        for event in Journal(settings.home).events(newest_files=MAX_FILES):
            seen.add(event)
    except OSError as error:
        yield Check("names", "note", f"the journal cannot be read: {error}")
        return
    found = seen.lookalikes()
    yield from (Check("names", "note", _message(each)) for each in found[:MAX_LISTED])
    if len(found) > MAX_LISTED:
        yield Check("names", "note", f"{len(found) - MAX_LISTED:,} more such pairs are not listed")
    if seen and not found:
        yield Check(
            "names", "ok", f"of {len(seen):,} datasets in the journal, none differ only by case, host or port"
        )


def _message(pair: Lookalikes) -> str:
    others = f", as do {pair.pairs - 1:,} more pairs" if pair.pairs > 1 else ""
    fact = (
        f"{address_of(pair.odd)} and {address_of(pair.usual)} differ only by {' and '.join(pair.by)}{others}"
    )
    if not pair.is_ours:
        return f"{fact}. Both come from other integrations, whose events no alias changes"
    entries = (
        f"under [{table}]: {json.dumps(key, ensure_ascii=False)} = {json.dumps(alias, ensure_ascii=False)}"
        for table, key, alias in pair.entries
    )
    return f"{fact}. If they are one, add to lineage.toml, {'; and '.join(entries)}"
