"""The names of the jobs inside an application."""

from __future__ import annotations

import re

from lineage_emitters_spark import commands, datasets, definitions
from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Fact, Query
from lineage_emitters_spark.steps import steps

_VOLATILE = re.compile(
    r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}"
    r"|\d{4}[-_]\d\d[-_]\d\d(?:[T_ -]\d[\d:._+-]*\dZ?)?|\d{6,}(?:T\d+Z?)?"
)


def job_name(query: Query) -> str | None:
    """The same from run to run, and different for each dataset. None: only an inner query will tell."""
    found = query.commands
    verb = commands.verb(found[0])
    if len(found) > 1:
        return "write." + "+".join(_label(commands.target(each)) or "directory" for each in found)
    step = next(steps(query))
    place = definitions.place_of(found[0], query) if commands.is_definition(found[0]) else step.target
    if place.get("table") and not place.get("database") and not query.end:
        return None
    place = {**place, "database": place.get("database") or place.get("current")}
    label = _label(place) if verb == "write" or commands.is_definition(found[0]) else None
    return f"{verb}.{label}" if label else verb


def attempted_name(attempt: Fact) -> str:
    """Of a write that failed before Spark had found its table."""
    *database, table = attempt["parts"][-2:]
    return "write." + _VOLATILE.sub("*", ".".join([*(database or attempt["current"]), table]).lower())


def _label(place: Node) -> str | None:
    if name := datasets.table_name(place):
        return _VOLATILE.sub("*", name)
    if not (found := datasets.names(place)):
        return None
    if "location" not in place:
        return found[0].name
    # A folder for each day or run would make a new job each time.
    parts = [_VOLATILE.sub("*", part) for part in found[0].name.strip("/").split("/")]
    while len(parts) > 1 and not re.search(r"[^\W\d_]", parts[-1]):
        parts.pop()
    return "/".join(parts[-2:])
