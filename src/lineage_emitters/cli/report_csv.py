"""A report as one table of CSV."""

from __future__ import annotations

from typing import TextIO

from lineage_emitters.cli import spreadsheets
from lineage_emitters.cli.report_tables import NAMELESS
from lineage_emitters.cli.telling import Json

_FIGURES = "seconds rows bytes bytes_read bytes_billed slot_seconds cost currency share"

# Each report's parts, with their columns.
PARTS = {
    "slo": {
        "objectives": "dataset rule terms state objective attainment unit counted bad budget budget_left"
        " budget_used misses last_miss counted_from owners address",
    },
    "cost": {
        "consumers": f"name kind owners {_FIGURES} address",
        "owners": f"name kind {_FIGURES}",
        "jobs": f"name kind namespace source runs failed serves {_FIGURES}",
    },
    "coverage": {
        "sources": "name state emits owner runs columns traced last_run",
        "datasets": "dataset job source columns traced untraced address",
        "reasons": "reason runs jobs datasets sources example",
    },
    "audit": {
        "accesses": "time access dataset job id state written rows principal commit author modified operation"
        " partition source started attempt path error address as sql",
        "reached": "dataset column how hashed kind dropped owners from from_column job run time address",
        "principals": "principal runs reads writes attempts datasets first last",
        "gaps": "kind message",
    },
}
# The parts of `cost` each add up to the whole, so one column must not hold several.
_UNASKED = {"cost": ("consumers",), "audit": ("accesses", "reached", "gaps")}


def write(file: TextIO, answer: Json, part: str | None) -> None:
    """Where it holds several parts, the first column says which."""
    known = PARTS[answer["report"]]
    parts = [part] if part else _UNASKED.get(answer["report"], tuple(known))
    columns = ["part"] * (len(parts) > 1) + [_named(name) for each in parts for name in known[each].split()]
    rows = (_flat(row, each, answer) for each in parts for row in answer[each] or ())
    spreadsheets.write(file, list(dict.fromkeys(columns)), rows)


def _named(key: str) -> str:
    return "run" if key == "id" else key


def _flat(row: Json, part: str, answer: Json) -> Json:
    flat = {"part": part, "currency": answer.get("currency"), **{_named(key): row[key] for key in row}}
    if row.get("dataset"):
        flat.update(dataset=row["dataset"]["label"], address=row["dataset"]["address"])
    if row.get("name", "") is None:
        flat["name"] = NAMELESS[row["kind"]]
    if row.get("from"):
        flat["from"] = row["from"]["address"]
    if isinstance(row.get("job"), dict):
        flat["job"] = row["job"]["name"]
    return flat
