"""What an event says of its run: the code, who ran it, why, and what could not be seen."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

from lineage_emitters.events.parsing import text_of, time_of
from lineage_emitters.events.told.keys import Pool, key_of, mapping, mappings, number, owners_in
from lineage_emitters.events.wire import Json, at, parent_facet
from lineage_emitters.model import GapKind

MAX_SQL = 100_000  # Characters.
MAX_ERROR = 1_000
NEAR_SECONDS = 45 * 86_400  # A date so near to its run may well come from a template.
MAX_LISTED = 250  # Gaps, routines and details.

_COMMENT_OR_LITERAL = re.compile(r"('[^']*')|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
# What a template fills in anew for each run: dates, times, UUIDs and the suffixes of scratch tables.
_PASSING = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
    r"|(?<!\d)(?P<day>(?:19|20)\d\d(?P<mark>[-/_]?)[01]\d(?P=mark)[0-3]\d)"
    r"(?:[t _/]?\d\d(?:[:_]?\d\d){0,2}(?:[._]?\d+)?(?:z|[+-]\d\d:?\d\d)?)?"
    r"|(?<!\d)(?P<epoch>1[5-9]\d{8})(?:\d{3})?(?!\d)"
    r"|(?<=tmp)_?\d[\d_]*"
    r"|(?<=\bmonth=)\d+|(?<=\bday=)\d+|(?<=\bhour=)\d+|(?<=\byear=)\d+",
    re.IGNORECASE,
)


class ToldGap(NamedTuple):
    kind: str
    message: str
    dataset: int | None
    columns: list[str]


def slots_of_run(event: Json, time: float, pool: Pool) -> dict[str, Any]:
    """Only what it does say, so that it erases nothing that another event of the run has said."""
    run, job = mapping(at(event, "run", "facets")), mapping(at(event, "job", "facets"))
    details, kind = mapping(at(run, "lineageEmitters_host", "details")), mapping(job.get("jobType"))
    instance = mapping(at(run, "airflow", "taskInstance"))
    parent = text_of(at(parent_facet(event), "run", "runId"))
    error = text_of(at(run, "errorMessage", "message"))
    nominal = mapping(run.get("nominalTime"))
    slots = {
        "kind": (text_of(kind.get("jobType")) or "").upper(),
        "is_streaming": kind.get("processingType") == "STREAMING",
        "is_test": "test" in run,
        "parent": parent and parent.lower(),
        "attempt": number(details.get("tryNumber", instance.get("try_number"))),
        "target": text_of(details.get("target")),
        "principal": _principal(run, details),
        "backfill": _backfill(run, details),
        "replay": _replay(run, details),
        "nominal": nominal and interval(nominal.get("nominalStartTime"), nominal.get("nominalEndTime")),
        "error": error and error[:MAX_ERROR],
        "owners": owners_in(job),
        "exposure": _exposure(job),
        "billed": _billed(mapping(run.get("lineageEmitters_cost"))),
        "is_rebuilt": "lineageEmitters_rebuilt" in run,
        "details": details and pool.value(_details(details)),
        **_code(job, time, pool),
    }
    slots = {slot: value for slot, value in slots.items() if value}
    if (index := number(details.get("mapIndex", instance.get("map_index")))) is not None:
        slots["map_index"] = index
    if type(modified := at(job, "lineageEmitters_code", "modified")) is bool:
        slots["modified"] = modified
    return slots


def gaps_in(event: Json, pool: Pool) -> list[ToldGap]:
    run = mapping(at(event, "run", "facets"))
    if own := mappings(at(run, "lineageEmitters_gaps", "gaps")):
        return [
            ToldGap(
                text_of(each.get("kind")) or GapKind.UNSUPPORTED.value,
                text_of(each.get("message")) or "something could not be seen",
                pool.name(each.get("dataset")),
                list(filter(None, map(text_of, columns)))
                if type(columns := each.get("columns")) is list
                else [],
            )
            for each in own[:MAX_LISTED]
        ]
    failure = mapping(run.get("extractionError"))
    errors = [text_of(each.get("errorMessage")) for each in mappings(failure.get("errors"))[:MAX_LISTED]]
    return [
        ToldGap(
            GapKind.UNPARSED_SQL.value,
            (each or "its emitter could not read the lineage")[:MAX_ERROR],
            None,
            [],
        )
        for each in errors or [None] * bool(number(failure.get("failedTasks")))
    ]


def interval(start: object, end: object) -> list[float] | None:
    """Its start, its end, and unless it is in UTC, by how many seconds its clock is ahead."""
    if (first := time_of(start)) is None:
        return None
    ahead = (
        (time_of(str(start).strip()[:16]) or first) - first.replace(second=0, microsecond=0)
    ).total_seconds()
    return [first.timestamp(), max(time_of(end) or first, first).timestamp(), *[ahead] * (abs(ahead) >= 60)]


def long_text(value: object) -> str | None:
    return value[:MAX_SQL].encode(errors="replace").decode() if isinstance(value, str) else None


def undated(text: str) -> str:
    return _PASSING.sub("?", text)


def _likeness(sql: str, time: float) -> list[int]:
    """The key of its shape, and if it has any, of its dates that are far from the run."""
    shape, moments = _shape(sql)
    far = [each for each in moments if abs(each - time) > NEAR_SECONDS]
    return [shape, key_of(str(far))] if far else [shape]


@lru_cache(maxsize=64)
def _shape(sql: str) -> tuple[int, list[float]]:
    """The same for two runs of one template. Other literals count: a changed threshold is new SQL."""
    moments = []

    def passing(match: re.Match[str]) -> str:
        digits = (match["day"] or "").replace(match["mark"] or "-", "")
        if day := digits and time_of(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}T00:00"):
            moments.append(day.timestamp())
        elif match["epoch"]:
            moments.append(float(match["epoch"]))
        return "?"

    bare = _COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", sql)
    return key_of(" ".join(_PASSING.sub(passing, bare).split())), moments


def _code(job: Json, time: float, pool: Pool) -> dict[str, Any]:
    location, own = mapping(job.get("sourceCodeLocation")), mapping(job.get("lineageEmitters_code"))
    sql, text = long_text(at(job, "sql", "query")), long_text(at(job, "sourceCode", "sourceCode"))
    routines = mappings(at(job, "lineageEmitters_routines", "routines"))[:MAX_LISTED]
    return {
        "commit": text_of(location.get("version")),
        "path": text_of(location.get("path")),
        "author": text_of(own.get("author") or location.get("author")),
        "subject": text_of(own.get("subject")),
        "sql": sql and [pool.text(sql), *_likeness(sql, time)],
        "program": text and pool.text(text),
        "routines": dict(sorted(map(_routine, routines))),
    }


def _routine(listed: Json) -> tuple[str, str]:
    kind, name, digest = (text_of(listed.get(key)) or "" for key in ("kind", "name", "sha256"))
    return f"{kind} {name}".strip(), digest[:16]


def _principal(run: Json, details: Json) -> str | None:
    who = mapping(run.get("lineageEmitters_principal"))
    user = text_of(who.get("user")) or text_of(at(run, "spark_applicationDetails", "userName"))
    host = text_of(who.get("host"))
    parts = {
        "": f"{user}@{host}" if user and host else user,
        "as ": text_of(details.get("warehouseUser")),
        "for ": text_of(details.get("triggeringUser") or _dag_run(run).get("triggering_user_name")),
    }
    return " ".join(word + name for word, name in parts.items() if name).removeprefix("as ")


def _dag_run(run: Json) -> Json:
    return mapping(at(run, "airflow", "dagRun") or at(run, "airflowDagRun", "dagRun"))


def _backfill(run: Json, details: Json) -> str | None:
    kind = details.get("runType") or _dag_run(run).get("run_type")
    if details.get("backfillId") or "backfill" in str(kind).lower():
        return "an Airflow backfill"
    flags = {text_of(each.get("key")) for each in mappings(at(run, "executionParameters", "parameters"))}
    if "--event-time-start" in flags:
        return "a dbt run for a chosen period"
    return (
        "a full refresh" if "--full-refresh" in flags or at(run, "dbt_run", "full_refresh") is True else None
    )


def _replay(run: Json, details: Json) -> str | None:
    if type(batches := at(run, "lineageEmitters_stream", "replayed")) is list and batches:
        listed = ", ".join(str(number(each)) for each in batches[:5])
        return f"it ran batch {listed} again, so rows may have been written twice"
    if number(details.get("clearNumber", _dag_run(run).get("clear_number"))):
        return "its DAG run was cleared and run again"
    return None


def _billed(facet: Json) -> dict[str, int]:
    counts = ((key, number(facet.get(key))) for key in ("bytesBilled", "bytesProcessed", "slotMs") if facet)
    return {key: count for key, count in counts if count is not None}


def _exposure(job: Json) -> dict[str, str | None] | None:
    if not (facet := mapping(job.get("lineageEmitters_exposure"))):
        return None
    return {key: text_of(facet.get(key)) for key in ("name", "type", "url")}


def _details(details: Json) -> dict[str, object]:
    shown = {key: value if type(value) is int else text_of(value) for key, value in details.items()}
    return dict(list(shown.items())[:MAX_LISTED])
