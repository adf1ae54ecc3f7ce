"""What checks read: tags, profiles, and figures of many writes at once."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage_emitters.events.quick_json import loads
from lineage_emitters.graph.drift import Point
from lineage_emitters.graph.model import FAILED
from lineage_emitters.graph.plans import Fed, Plan
from lineage_emitters.store.index.records import Records
from lineage_emitters.store.index.schema import WRITE

# An event with no tags has no facet for them. They end when the job that told of them no longer does.
_TAGS = """SELECT name, value, NOT EXISTS (
        SELECT 1 FROM json_each('[0, 1, 2]') s
        CROSS JOIN d_uses u ON u.name = d.name AND u.side = s.value AND u.time > d.last AND u.time <= :at
        CROSS JOIN d_attempts a ON a.id = u.run AND a.id != d.run AND a.state = 'COMPLETE'
            AND a.lane = (SELECT lane FROM d_attempts WHERE id = d.run))
    FROM d_about d INDEXED BY d_about_tags WHERE field = 'tags' AND first <= :at
    ORDER BY min(last, :at), first, value"""
# A CREATE with no count, lineage or source, which its plan does not take to be filled.
_BARE = f"""u.rows IS NULL AND json_extract(u.rest, '$[1]') IS 'CREATE' AND EXISTS (
        SELECT 1 FROM d_attempts a, json_each(a.plan, '$[{Plan._fields.index("outputs")}]') o
        WHERE a.id = u.run AND json_extract(o.value, '$[0]') = u.name AND json_array_length(u.rest) = 2
        AND json_extract(o.value, '$[{Fed._fields.index("rest")}]') = 0)"""
# A write that brings data: neither plain DDL, nor what is left of a run that failed.
_DELIVERY = f"""u.side = {WRITE} AND u.written AND u.time <= :at
    AND (u.rows OR coalesce(json_extract(u.rest, '$[1]'), '') NOT IN ('DROP', 'ALTER', 'RENAME')
        AND NOT (u.rows IS NULL AND json_extract(u.rest, '$[1]') IS 'TRUNCATE') AND NOT ({_BARE}))
    AND (SELECT state FROM d_attempts WHERE id = u.run) NOT IN {FAILED}"""
_DELIVERIES = f"""SELECT n.value, (
        SELECT time FROM d_uses u WHERE u.name = n.value AND u.time <= :since AND {_DELIVERY}
        ORDER BY time DESC LIMIT 1
    ), (SELECT json_group_array(CAST(round(time * 1e6) AS INTEGER)) FROM d_uses u
        WHERE u.name = n.value AND u.time > :since AND {_DELIVERY})
    FROM json_each(:keys) n"""
# No row is newer than the test that found it, whatever its date.
_UPDATED = """SELECT n.value, min(p.updated, p.time)
    FROM json_each(:keys) n CROSS JOIN d_profiles p ON p.name = n.value
    AND p.time <= :at AND p.updated IS NOT NULL AND p.time >= coalesce((
        SELECT time FROM d_profiles WHERE name = n.value AND time <= min(:since, :at) AND updated IS NOT NULL
        ORDER BY time DESC LIMIT 1), -1e18)"""

Asked = tuple[int, int, float]  # A name, a lane, and up to when.


class Profiled(NamedTuple):
    time: float
    rows: int
    nulls: Mapping[str, int]


def tags(records: Records) -> Iterator[tuple[int, Sequence[Sequence[str]]]]:
    """Each name that has any, with a key, a value and a column for each."""
    last = {name: (text, stands) for name, text, stands in records.db.execute(_TAGS, {"at": records.at})}
    return ((name, loads(text)) for name, (text, stands) in last.items() if stands)


def deliveries(records: Records, names: Collection[int], since: float) -> dict[int, list[float]]:
    """When each name got data after `since`, and once before. In no order.

    Where no run reports a write, it is the time of the newest row that a freshness test has found.
    """
    found = {
        name: [before] * (before is not None) + [each / 1e6 for each in loads(later)]
        for name, before, later in records.rows(_DELIVERIES, names, since=since)
    }
    for name, updated in records.rows(_UPDATED, [name for name in names if not found[name]], since=since):
        found[name].append(updated)
    return found


def views(records: Records, names: Collection[int]) -> list[int]:
    """Those that their last write made a view."""
    query = f"""SELECT n.value FROM json_each(:keys) n WHERE (
        SELECT json_extract(rest, '$[6]') FROM d_uses WHERE name = n.value AND side = {WRITE} AND written
        AND time <= :at ORDER BY time DESC, run DESC LIMIT 1)"""
    return [name for (name,) in records.rows(query, names)]


def series(records: Records, asked: Iterable[Asked], count: int, *, of_time: bool) -> list[list[Point]]:
    """For each, its lane's last rows or seconds, by when each run began. Not a backfill's."""
    query = f"""SELECT (SELECT json_group_array(json_array(began, figure)) FROM (
            SELECT began, {"time - began" if of_time else "rows"} AS figure FROM d_uses
            WHERE name = json_extract(n.value, '$[0]') AND side = {WRITE} AND written
                AND time <= json_extract(n.value, '$[2]') / 1e6 AND figure IS NOT NULL
                AND writer = json_extract(n.value, '$[1]')
            ORDER BY time DESC LIMIT :count))
        FROM json_each(:keys) n ORDER BY n.key"""
    keys = [(name, lane, math.ceil(until * 1e6) + 1) for name, lane, until in asked]
    return [list(map(tuple, loads(text))) for (text,) in records.rows(query, keys, count=count)]


def profiles(records: Records, asked: Iterable[Asked], count: int) -> list[list[Profiled]]:
    """For each, the last ones that count nulls, whichever job took them."""
    query = """SELECT n.key, p.time, p.rows, p.nulls FROM json_each(:keys) n
        CROSS JOIN d_profiles p ON p.rowid IN (SELECT rowid FROM d_profiles
            WHERE name = json_extract(n.value, '$[0]') AND time <= json_extract(n.value, '$[1]') / 1e6
            AND rows AND nulls IS NOT NULL ORDER BY time DESC LIMIT :count)"""
    keys = [(name, math.ceil(until * 1e6) + 1) for name, _, until in asked]
    found: list[list[Profiled]] = [[] for _ in keys]
    for at, time, rows, nulls in records.rows(query, keys, count=count):
        found[at].append(Profiled(time, rows, loads(nulls)))
    return found


def last_deliveries(records: Records, names: Collection[int]) -> list[tuple[int, float]]:
    """Each name with the time of its last delivery, and again with that of the one before. In no order."""
    query = f"""SELECT n.value, w.time FROM json_each(:keys) n CROSS JOIN d_uses w
        ON w.name = n.value AND w.side = {WRITE} AND (w.time, w.run) IN (
            SELECT time, run FROM d_uses u WHERE u.name = n.value AND {_DELIVERY}
            ORDER BY time DESC LIMIT 2)"""
    return records.rows(query, names)


def dropped(records: Records, names: Collection[int]) -> list[int]:
    query = f"""SELECT n.value FROM json_each(:keys) n WHERE 'DROP' = (
        SELECT json_extract(rest, '$[1]') FROM d_uses WHERE name = n.value AND side = {WRITE} AND written
        AND time <= :at ORDER BY time DESC, run DESC LIMIT 1)"""
    return [name for (name,) in records.rows(query, names)]
