"""A line for each run that wrote or failed. It reads nothing but the events."""

from __future__ import annotations

from pathlib import Path
from typing import Any

Event = dict[str, Any]


def dag_of(event: Event) -> str:
    return (event["run"]["facets"].get("parent", {}).get("root") or event)["job"]["name"]


def line_of(event: Event, project: Path) -> str | None:
    if event["eventType"] in ("START", "RUNNING"):
        return None
    facets = event["run"]["facets"]
    note = "; ".join(_written(output, project) for output in event["outputs"])
    if "errorMessage" in facets:
        note = f"failed: {facets['errorMessage']['message']}"
    return (
        f"{facets['processing_engine']['name'].lower():<9}{event['job']['name']:<40}{note}" if note else None
    )


def _written(output: dict[str, Any], project: Path) -> str:
    name = output["name"].removeprefix(f"{project}/").removeprefix("warehouse.")
    rows = output["outputFacets"].get("outputStatistics", {}).get("rowCount")
    return f"-> {name}" if rows is None else f"{rows:>5,} rows -> {name}"
