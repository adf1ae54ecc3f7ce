"""What reports read: all runs, writes and counts of a period. A run is in it if any part of it is."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lineage_emitters.events.quick_json import loads
from lineage_emitters.graph.model import Attempt
from lineage_emitters.store.database import Connection
from lineage_emitters.store.index.merging import Merged
from lineage_emitters.store.index.records import Records
from lineage_emitters.store.index.schema import READ, WRITE
from lineage_emitters.store.index.taking import sides


def field(name: str) -> str:
    """Of the `Attempt` in the row `a`, as SQL."""
    return f"json_extract(a.attempt, '$[{Attempt._fields.index(name)}]')"


# An exposure's runs, and job and dataset events, only describe.
HAS_RUN = f"{field('is_static')} IS NULL AND {field('kind')} IS NOT 'EXPOSURE'"
IN_PERIOD = f"a.time > :since AND (a.time <= :until OR {field('started')} < :until)"

_RUNS = f"""SELECT attempt, CASE WHEN plan IS NULL
        AND ({field("kind")} = 'TEST' OR instr(layers, '"is_test":true')) THEN layers END
    FROM d_attempts a WHERE {IN_PERIOD}"""
_COUNTED = f"""SELECT run, u.name, side, written, rows, json_extract(rest, '$[0]'),
        rows IS NULL AND written IS NOT 0 AND json_extract(rest, '$[6]') IS NULL
            AND (json_extract(rest, '$[1]') IS NULL OR json_extract(rest, '$[7]') IS NOT NULL)
    FROM d_names n CROSS JOIN d_uses u ON u.name = n.key AND side IN ({READ}, {WRITE})
        AND time > :since AND time <= :last AND (side = {WRITE} OR rest != '[]')"""
_TALLY = f"""SELECT {field("source")}, {field("job")}, {field("gaps")}, {field("is_rebuilt")},
        {field("is_reconciled")}, count(*), max(time)
    FROM d_attempts a WHERE {IN_PERIOD} AND {field("is_static")} IS NULL {{}} GROUP BY 1, 2, 3, 4, 5"""
_USING = f"""AND id IN (SELECT run FROM json_each(:keys) CROSS JOIN d_uses
    ON name = value AND side IN ({READ}, {WRITE}) AND time > :since)"""


class Counted(NamedTuple):
    """A write, or a read whose size is known."""

    run: str
    name: int
    side: int
    written: int | None
    rows: int | None
    size: int | None
    lacks_rows: bool  # It is neither a view nor plain DDL, and has no count.


class Tally(NamedTuple):
    """The runs of a job that lack the same."""

    source: str | None
    job: str
    gaps: int | None
    is_rebuilt: bool | None
    is_reconciled: bool | None
    runs: int
    last: float


def start_of_last(db: Connection, count: int, since: float, until: float) -> float | None:
    """The time after which that many runs ended. None: the period has no more than those."""
    query = "SELECT time FROM d_attempts WHERE time > ? AND time <= ? ORDER BY time DESC LIMIT 1 OFFSET ?"
    return next((time for (time,) in db.execute(query, (since, until, count))), None)


def runs(db: Connection, since: float, until: float) -> Iterator[tuple[Attempt, Collection[int]]]:
    """Each with the names that it tested."""
    for text, layers in db.execute(_RUNS, {"since": since, "until": until}):
        run = Attempt(*loads(text))
        if not run.is_static and run.kind != "EXPOSURE":
            yield run, sides(Merged.loaded(layers).groups())[0] if layers else ()


def counted(db: Connection, since: float, last: float) -> Iterator[Counted]:
    """Of the runs that ended between the two."""
    return map(Counted._make, db.execute(_COUNTED, {"since": since, "last": last}))


def tallies(db: Connection, since: float, until: float, names: Collection[int] | None) -> list[Tally]:
    """With `names`, of the runs that read or wrote any."""
    given = {"since": since, "until": until, "keys": json.dumps(list(names or ()))}
    return list(map(Tally._make, db.execute(_TALLY.format("" if names is None else _USING), given)))


def first_seen(records: Records, names: Collection[int]) -> dict[int, float]:
    query = """SELECT n.value, min((SELECT min(time) FROM d_uses WHERE name = n.value AND side = s.value))
        FROM json_each(:keys) n, json_each('[0, 1, 2]') s GROUP BY n.value"""
    return {name: time for name, time in records.rows(query, names) if time is not None}


def count_of_writes(records: Records, names: Collection[int], since: float) -> int:
    query = f"""SELECT count(*) FROM json_each(:keys) CROSS JOIN d_uses
        ON name = value AND side = {WRITE} AND time > :since AND time <= :at"""
    return sum(count for (count,) in records.rows(query, names, since=since))
