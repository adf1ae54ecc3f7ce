"""The BigQuery jobs that a task starts through its hook, as BigQuery's own records have them.

The operator's lineage method names the tables and their schemas. The records add outcomes, counts and costs.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from lineage_emitters import naming
from lineage_emitters.events import remarks
from lineage_emitters.events.wire import Json, at
from lineage_emitters.model import Change, DatasetId, Facets, Gap, GapKind, Lineage, Query, Schema, Write
from lineage_emitters_airflow import submissions
from lineage_emitters_airflow.submissions import Submission

MAX_JOBS = 1_000

_FACET = "bigQueryJob"
_HIDDEN = re.compile(r".*\._(?:script)?[0-9a-f]{32,}\.[^.]+")  # Cached results, and a script's own tables.
_COUNTED = ("INSERT", "UPDATE", "MERGE")
_WRITES_ITS_RESULT = ("SELECT", "CREATE_TABLE_AS_SELECT")
_FIGURES = {
    "billed": ("query", "totalBytesBilled"),
    "processed": ("totalBytesProcessed",),
    "slot_ms": ("totalSlotMs",),
}


class Jobs:
    def __init__(self) -> None:
        # The client's own objects, which it brings up to date as the task waits for them.
        self._jobs: dict[str, tuple[Any, list[DatasetId]]] = {}
        self._is_cut = False

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def add(self, job: Any, *written: DatasetId) -> None:
        if job.job_id in self._jobs or len(self._jobs) < MAX_JOBS:
            self._jobs.setdefault(job.job_id, (job, []))[1].extend(written)
        else:
            self._is_cut = True

    def told(self, described: list[Lineage], *, tells_later: bool) -> list[Lineage]:
        """Each job's lineage, and then what was described, less what must not be sent of it.

        `tells_later`: the task is paused, and its operator will describe the job once it is resumed.
        """
        records: dict[str, Json] = {key: job._properties for key, (job, _) in self._jobs.copy().items()}
        given = list(map(_described_record, described))
        for record in filter(None, given):
            key = at(record, "jobReference", "jobId")
            records[key] = {**record, "configuration": (records.get(key) or record).get("configuration")}
        described = list(map(_tidied, map(_corrected, described, given)))
        if not records:
            return described
        schemas, found = submissions.schemas_in(described), list[Lineage]()
        for key, record in records.items():
            lineage = _of_job(record, self._jobs.get(key, (None, []))[1], schemas)
            if at(record, "status", "state") == "DONE":
                found.append(_settled(lineage, record))
            elif tells_later:
                found.append(submissions.so_far(lineage))
            else:
                found.append(submissions.unconfirmed(lineage, "the task did not see its BigQuery job end"))
        total = Lineage(
            queries=tuple(Query(key, naming.BIGQUERY) for key in records),
            run_facets=_cost(records.values()),
            gaps=(Gap(GapKind.LIMIT, f"only the first {MAX_JOBS:,} BigQuery jobs are traced"),)
            * self._is_cut,
        )
        return [total, *_in_order(found, described)]


def _in_order(found: list[Lineage], described: list[Lineage]) -> list[Lineage]:
    """Of the lineages of one table, the first holds. So one that only names it comes last."""
    writes = [write for each in found for write in each.writes]
    summed = {each.dataset: _summed(each.dataset, writes) for each in writes}
    found = [attrs.evolve(each, writes=tuple(summed[own.dataset] for own in each.writes)) for each in found]
    return [*(each for each in found if each.sql), *described, *(each for each in found if not each.sql)]


def _summed(dataset: DatasetId, writes: list[Write]) -> Write:
    """What several jobs did to one table. One that replaces it makes the earlier ones void."""
    own = [each for each in writes if each.dataset == dataset]
    start = max((at for at, each in enumerate(own) if each.change not in (None, Change.ALTER)), default=0)
    own = own[start:]
    return attrs.evolve(
        own[0],
        rows=None if any(each.rows is None for each in own) else sum(each.rows or 0 for each in own),
        edges=tuple(dict.fromkeys(edge for each in own for edge in each.edges)),
        gaps=tuple(dict.fromkeys(gap for each in own for gap in each.gaps)),
        slices=own[0].slices if len(own) == 1 else (),
    )


def _uncounted(write: Write) -> Write:
    return attrs.evolve(write, output_facets=_less(write.output_facets, "outputStatistics"))


def _of_job(record: Json, written: list[DatasetId], schemas: Mapping[DatasetId, Schema]) -> Lineage:
    if at(record, "configuration", "dryRun"):
        return Lineage()
    if not (sql := at(record, "configuration", "query", "query")):
        rows = _number(
            at(record, "statistics", "load", "outputRows") or at(record, "statistics", "copy", "copiedRows")
        )
        return Lineage(writes=tuple(Write(dataset=each, rows=rows) for each in written))
    query = record["configuration"]["query"]
    project = at(query, "defaultDataset", "projectId") or at(record, "jobReference", "projectId")
    submission = Submission(
        dialect="bigquery",
        namespace=naming.BIGQUERY,
        place=(project, at(query, "defaultDataset", "datasetId")),
        sql=sql,
    )
    lineage = submissions.traced(submission, schemas)
    if not lineage.writes and (target := _destination(query)):
        into = attrs.evolve(submission, sql=f"CREATE OR REPLACE TABLE `{target.name}` AS {sql}")
        replaces = str(query.get("writeDisposition")).startswith("WRITE_TRUNCATE")
        built = submissions.traced(into, schemas)
        writes = tuple(each if replaces else attrs.evolve(each, change=None) for each in built.writes)
        return attrs.evolve(built, sql=(sql,), writes=writes)
    return lineage


def _destination(query: Json) -> DatasetId | None:
    parts = [at(query, "destinationTable", key) for key in ("projectId", "datasetId", "tableId")]
    dataset = naming.table(naming.BIGQUERY, *parts)
    return dataset if all(parts) and not _is_hidden(dataset) else None


def _settled(lineage: Lineage, record: Json) -> Lineage:
    """A job that fails writes nothing, unless it is a script: that keeps what its earlier statements did."""
    figures = at(record, "statistics", "query") or {}
    if _has_failed(record):
        is_script = figures.get("statementType") == "SCRIPT" or len(lineage.sql) > 1
        return (
            submissions.unconfirmed(lineage, "a script failed")
            if is_script
            else attrs.evolve(lineage, writes=())
        )
    if _was_skipped(record):
        return attrs.evolve(lineage, writes=(), gaps=())
    if figures.get("statementType") in _COUNTED and len(lineage.writes) == 1 and "dmlStats" in figures:
        rows = sum(
            _number(figures["dmlStats"].get(f"{what}RowCount")) or 0 for what in ("inserted", "updated")
        )
        return attrs.evolve(lineage, writes=(attrs.evolve(lineage.writes[0], rows=rows),))
    return lineage


def _has_failed(record: Json) -> bool:
    return bool(at(record, "status", "errorResult"))


def _was_skipped(record: Json) -> bool:
    """By IF EXISTS, or IF NOT EXISTS."""
    return bool(at(record, "statistics", "query", "ddlOperationPerformed") == "SKIP")


def _corrected(described: Lineage, record: Json | None) -> Lineage:
    """The provider takes a job's target for written, whatever came of the job."""
    if not record:
        return described
    if _has_failed(record) or _was_skipped(record):
        gaps = tuple(gap for gap in described.gaps if gap.kind is not GapKind.UNKNOWN_OUTCOME)
        return attrs.evolve(described, writes=(), gaps=gaps)
    figures = at(record, "statistics", "query")
    if figures and figures.get("statementType") not in _WRITES_ITS_RESULT:
        # Its count is that of the plan's last stage, which may also hold the rows that stay as they are.
        return attrs.evolve(described, writes=tuple(map(_uncounted, described.writes)))
    return described


def _cost(records: Iterable[Json]) -> Facets:
    def total(path: tuple[str, ...]) -> int | None:
        known = [n for record in records if (n := _number(at(record, "statistics", *path))) is not None]
        return sum(known) if known else None

    return remarks.cost(**{name: total(path) for name, path in _FIGURES.items()})


def _described_record(described: Lineage) -> Json | None:
    """For a task that was resumed, this is the only one. The provider has moved its SQL to another facet."""
    if not (text := at(described.run_facets.get(_FACET), "properties")):
        return None
    record: Json = json.loads(text)
    if query := at(record, "configuration", "query"):
        query["query"] = at(described.job_facets.get("sql"), "query")
    return record if at(record, "jobReference", "jobId") else None


def _tidied(described: Lineage) -> Lineage:
    """The provider's copy of a job's record holds its bound values, and its plan with the literals."""
    facets, gaps = dict(described.run_facets), list(described.gaps)
    if _FACET in facets:
        facets[_FACET] = _less(facets[_FACET], "properties")
    if at(facets.get("externalQuery"), "source") == naming.BIGQUERY and facets.pop("errorMessage", None):
        gaps.append(Gap(GapKind.UNOBSERVED, "the provider could not read the record of its BigQuery job"))
    writes = (
        attrs.evolve(each, edges=tuple(edge for edge in each.edges if not _is_hidden(edge.source)))
        for each in described.writes
        if not _is_hidden(each.dataset)
    )
    return attrs.evolve(
        described,
        reads=tuple(each for each in described.reads if not _is_hidden(each.dataset)),
        writes=tuple(writes),
        gaps=tuple(gap for gap in gaps if not (gap.dataset and _is_hidden(gap.dataset))),
        run_facets=facets,
    )


def _is_hidden(dataset: DatasetId) -> bool:
    return dataset.namespace == naming.BIGQUERY and bool(_HIDDEN.fullmatch(dataset.name))


def _less(given: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: each for name, each in given.items() if name != key}


def _number(value: object) -> int | None:
    """The API sends its figures as text."""
    return int(str(value)) if str(value).isdecimal() else None
