"""Removes old events, but for those that the present graph and the sources' states rest on.

A source's outermost run goes or stays whole, with the runs inside it, or it would look lossy.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from lineage_emitters.config.declarations import Declarations
from lineage_emitters.events import reading
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.parsing import time_of
from lineage_emitters.events.told.event import run_of_static
from lineage_emitters.store.database import Connection, recall, remember
from lineage_emitters.store.index import keeping
from lineage_emitters.store.index.declared import Declared
from lineage_emitters.store.index.directory import GENERATION, Directory
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.records import Records

PRUNED = "pruned"  # In `meta`: the latest time before which events may be missing.
CHUNK = 500  # Events in one transaction, so that new ones wait only a moment.

Access = Callable[[], AbstractContextManager[Connection]]

_LATEST = """SELECT (SELECT id FROM d_outermost WHERE stream = s.id {} ORDER BY seen DESC, id DESC LIMIT 1)
    FROM d_streams s"""


class Pruned(NamedTuple):
    removed: int
    kept: int  # Of those that are as old.


class _Old(NamedTuple):
    event: int
    run: str
    outermost: str


def prune(
    read: Access,
    write: Access,
    before: float,
    declarations: Declarations,
    aliases: Aliases | None,
    *,
    is_trial: bool = False,
) -> Pruned:
    """It joins names as a question does. It can be stopped at any point, and run again."""
    with read() as db:
        needed = _needed(db, before, declarations, aliases)
        (last,) = db.execute("SELECT max(id) FROM events").fetchone()
    removed = kept = position = 0
    while position < (last or 0):
        with read() as db:
            query = "SELECT id, digest, body FROM events WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
            rows = db.execute(query, (position, last, CHUNK)).fetchall()
        position, old = rows[-1][0] if rows else last, list(_old(rows, before))
        with (read if is_trial else write)() as db:
            gone = [each for each in old if each.outermost not in needed and not _goes_on(db, each, before)]
            if gone and not is_trial:
                _remove(db, gone, before)
        removed, kept = removed + len(gone), kept + len(old) - len(gone)
    if removed and not is_trial:
        with write() as db:
            keeping.sweep(db)
            remember(db, GENERATION, (recall(db, GENERATION) or 0) + 1)
    return Pruned(removed, kept)


def _needed(db: Connection, before: float, declarations: Declarations, aliases: Aliases | None) -> set[str]:
    """The outermost runs that stay."""
    directory, records = Directory(), Records(db, None)
    directory.follow(db, aliases)
    runs = keeping.needed_runs(Nodes(directory, Declared(declarations, directory), records), records)
    for which in ("", "AND state IS NOT NULL AND missing = 0"):
        runs.update(run for (run,) in db.execute(_LATEST.format(which)) if run)
    runs.update(run for (run,) in db.execute("SELECT run FROM beats WHERE received >= ?", (before,)) if run)
    outermost = {run: outer for outer, run in db.execute("SELECT outermost, id FROM d_runs") if run in runs}
    needed, fresh = {*runs, *outermost.values()}, set(outermost.values())
    # Each run's launcher, since that says whether it is a backfill or a retry.
    launchers = dict(db.execute("SELECT id, launcher FROM d_outermost WHERE launcher IS NOT NULL"))
    fresh.update(run for (run,) in db.execute("SELECT id FROM d_outermost WHERE last >= ?", (before,)))
    while wanted := {launchers[each] for each in fresh if each in launchers}:
        fresh = {
            outer for outer, run in db.execute("SELECT outermost, id FROM d_runs") if run in wanted
        } - needed
        needed |= fresh
    return needed


def _old(rows: list[tuple[int, bytes, bytes]], before: float) -> Iterator[_Old]:
    for position, digest, body in rows:
        event = json.loads(zlib.decompress(body))
        if (time := time_of(event["eventTime"])) and time.timestamp() < before:
            facts, static = reading.run_facts(event), run_of_static(digest)
            yield _Old(position, facts.run, facts.outermost) if facts else _Old(position, static, static)


def _goes_on(db: Connection, old: _Old, before: float) -> bool:
    query = """SELECT EXISTS (SELECT 1 FROM d_outermost WHERE id = ?1 AND last >= ?3)
        OR EXISTS (SELECT 1 FROM d_attempts WHERE id = ?2 AND time >= ?3)"""
    return bool(db.execute(query, (old.outermost, old.run, before)).fetchone()[0])


def _remove(db: Connection, gone: list[_Old], before: float) -> None:
    db.executemany("DELETE FROM events WHERE id = ?", [(each.event,) for each in gone])
    for run in {each.run for each in gone}:
        keeping.forget_run(db, run)
        db.execute("DELETE FROM d_launches WHERE run = ?", (run,))
    for outermost in {(each.outermost,) for each in gone}:
        db.execute(
            "DELETE FROM witnessed WHERE (source, key) = (SELECT source, key FROM d_outermost WHERE id = ?)",
            outermost,
        )
        db.execute("DELETE FROM d_outermost WHERE id = ?", outermost)
        db.execute("DELETE FROM d_runs WHERE outermost = ?", outermost)
        db.execute("DELETE FROM d_tasks WHERE outermost = ?", outermost)
    db.execute(
        "INSERT OR REPLACE INTO meta VALUES (?, ?)", (PRUNED, max(before, recall(db, PRUNED) or before))
    )
