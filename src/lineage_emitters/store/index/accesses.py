"""Every run that read or wrote some names, whether or not its edges still stand."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from lineage_emitters.graph.model import FAILED, Use
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.periods import HAS_RUN, IN_PERIOD, field
from lineage_emitters.store.index.records import Records
from lineage_emitters.store.index.schema import READ, WRITE

MAX_SEARCHED = 1_000_000

ATTEMPT = -1  # In the place of a side: a failed run of a job that writes it, which lists no such output.

Names = Mapping[int, tuple[int, float]]  # Each with its node, and the time up to which it was that node's.

_NAMES = """n(name, until) AS (
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(:names))"""
_USES = f"""SELECT u.name, u.side, u.time, u.run FROM n CROSS JOIN d_uses u
    ON u.name = n.name AND u.side IN ({READ}, {WRITE}) AND u.time > :since AND u.time <= n.until
    AND (u.time <= :until OR (SELECT {field("started")} FROM d_attempts a WHERE a.id = u.run) < :until)"""
_ATTEMPTS = f"""SELECT n.name, {ATTEMPT}, a.time, a.id FROM n
    CROSS JOIN d_touches t ON t.name = n.name AND t.side = {WRITE}
    CROSS JOIN d_attempts a INDEXED BY d_attempts_failed
        ON a.lane = t.track AND a.state IN {FAILED} AND a.time <= n.until AND {IN_PERIOD}
    WHERE NOT EXISTS (
        SELECT 1 FROM d_uses WHERE name = n.name AND side = {WRITE} AND time = a.time AND run = a.id)"""
_FOUND = f"""WITH {_NAMES}
    SELECT f.name, f.side, f.time, f.run, {field("principal")}, a.parent, {HAS_RUN}
    FROM ({_USES} UNION ALL {_ATTEMPTS} ORDER BY 3 DESC, 4 DESC, 2 DESC, 1 LIMIT :count) f
    CROSS JOIN d_attempts a ON a.id = f.run"""
_WHOLE = """SELECT u.name, u.run, a.attempt, u.written, u.rows, u.schema, u.viewpoint, u.rest
    FROM d_uses u CROSS JOIN d_attempts a ON a.id = u.run WHERE (name, side, u.time, run) = (?, ?, ?, ?)"""
_EVER = 1e18


class Access(NamedTuple):
    name: int
    side: int
    time: float
    run: str
    principal: str | None
    parent: str | None


def names_of(nodes: Nodes, records: Records, wanted: Collection[int]) -> Names:
    """A name from before a rename, which another table has taken since, counts up to the rename."""
    found = {name: (node, _EVER) for node in wanted for name in nodes.names(node)}
    fresh = [name for name in found if name in nodes.directory.renamed_from]
    query = "SELECT max(time) FROM d_renames WHERE old = ? AND new = ? AND time <= ?"
    while fresh:
        node, until = found[new := fresh.pop()]
        for old in nodes.directory.renamed_from.get(new, ()):
            (time,) = records.db.execute(query, (old, new, until)).fetchone()
            for name in nodes.directory.group(old) if time is not None else ():
                if name not in found or found[name][1] < time:
                    found[name] = node, time
                    fresh.append(name)
    return found


def between(records: Records, names: Names, since: float, until: float) -> tuple[list[Access], float | None]:
    """The newest first; and if there are too many, the time at which the search stopped."""
    listed = json.dumps([(name, last) for name, (_, last) in names.items()])
    given = {"names": listed, "since": since, "until": until, "count": MAX_SEARCHED + 1}
    found, count, oldest = [], 0, _EVER
    for row in records.db.execute(_FOUND, given):
        count, oldest = count + 1, min(oldest, row[2])
        if row[-1]:
            found.append(Access._make(row[:-1]))
    found.sort(key=lambda each: (each.time, each.run, each.side), reverse=True)
    return found[:MAX_SEARCHED], oldest if count > MAX_SEARCHED else None


def use_of(records: Records, access: Access) -> Use:
    if access.side == ATTEMPT:
        return Use(access.name, records.attempts([access.run])[access.run], False)
    return records.use(records.db.execute(_WHOLE, access[:4]).fetchone())
