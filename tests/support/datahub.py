"""A receiver with the rules of DataHub's OpenLineage endpoint, and the graph that DataHub would draw.

The rules are read from DataHub's `LineageApiImpl` and `OpenLineageToDataHub`, with their default settings.
Where releases differ, the strictest holds. No real DataHub has confirmed them.
"""

import re
import uuid
from datetime import datetime

from support.backend import Backend

PREFIX = "/openapi/openlineage"

_STORES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gcs", "gcs": "gcs", "dbfs": "dbfs", "hdfs": "hdfs"}
_STORES |= dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "abs")
_RENAMED = {"awsathena": "athena", "sqlserver": "mssql"}


class DataHub(Backend):
    """Datasets are `(platform, name)`, and jobs `(orchestrator, namespace, name)`."""

    def __init__(self):
        super().__init__()
        self.server_url, self.url = self.url, self.url + PREFIX
        self.answer = self._answer
        self.refusals = []
        self.jobs = set()
        self.parents = {}  # Of each job.
        self.edges = set()  # Dataset to job, and job to dataset.
        self.column_edges = set()  # ((dataset, column), (dataset, column))
        self._tables = {}  # The table that a symlink has given to a location.

    def is_connected(self):
        """Whether the jobs that have datasets, and those datasets, are one graph."""
        reached = set(next(iter(self.edges), ()))
        while more := {end for edge in self.edges if reached & set(edge) for end in edge} - reached:
            reached |= more
        return bool(reached) and all(set(edge) <= reached for edge in self.edges)

    def _answer(self, event):
        if self.requests[-1][0] != f"{PREFIX}/api/v1/lineage":
            return 404
        try:
            self._take(event)
        except (LookupError, TypeError, ValueError) as error:  # It answers any exception with an empty 500.
            self.refusals.append(repr(error))
            return 500
        return 200

    def _take(self, event):
        uuid.UUID(event["run"]["runId"])
        if event["eventType"] not in ("START", "RUNNING", "COMPLETE", "FAIL", "ABORT"):
            raise ValueError("the event type has no result")
        if not datetime.fromisoformat(re.sub(r"\.\d+", "", event["eventTime"]).replace("Z", "+00:00")).tzinfo:
            raise ValueError("the time has no zone")
        facets = event["run"].get("facets", {})
        if not isinstance(facets.get("airflow", {}).get("dag", {}).get("tags", ""), str):
            raise TypeError("a DAG's tags cannot be cast to a string")
        job = _job(event["job"], facets.get("processing_engine", {}).get("name"), event.get("producer"))
        parent = "parent" in facets and _job(facets["parent"]["job"], None, facets["parent"].get("_producer"))
        edges = {(self._dataset(each), job) for each in event.get("inputs", ())}
        edges |= {(job, self._dataset(each)) for each in event.get("outputs", ())}
        columns = {edge for output in event.get("outputs", ()) for edge in self._column_edges(output)}
        self.jobs.add(job)
        self.parents.update({job: parent} if parent else {})
        self.edges |= {edge for edge in edges if None not in edge}
        self.column_edges |= {edge for edge in columns if edge[0][0] and edge[1][0]}

    def _column_edges(self, output):
        for name, column in output.get("facets", {}).get("columnLineage", {}).get("fields", {}).items():
            for source in column["inputFields"]:
                yield (self._dataset(source), source["field"]), (self._dataset(output), name)

    def _dataset(self, dataset):
        own = _urn(dataset["namespace"], dataset["name"])
        for link in dataset.get("facets", {}).get("symlinks", {"identifiers": ()})["identifiers"]:
            if link["type"] == "TABLE":
                name = link["name"]
                table = (
                    "glue" if "aws:glue:" in link["namespace"] else "hive",
                    name.removeprefix("table/").replace("/", ".") if name.startswith("table/") else name,
                )
                if own is None:
                    return table
                self._tables[own] = table
        return self._tables.get(own, own)


def _job(job, engine, producer):
    if engine is not None:
        orchestrator = engine.lower()
    elif known := re.fullmatch(r"https://github.com/OpenLineage/OpenLineage/.*/(.*)", producer or ""):
        orchestrator = known[1]
    elif (producer or "").startswith("https://github.com/apache/airflow/"):
        orchestrator = "airflow"
    else:
        raise ValueError("Unable to determine orchestrator")
    return orchestrator, job["namespace"], job["name"]


def _urn(namespace, name):
    """A table's host is no part of it, and case is. None: Java reads no URI here, so it is passed over."""
    scheme, separator, authority = namespace.partition("://")
    if not separator:
        return namespace, name
    if re.search(r'[\s"<>\\^`{|}\[\]]|%(?![0-9A-Fa-f]{2})', name):
        return None
    if scheme in _STORES:
        return _STORES[scheme], f"{authority}/{name.lstrip('/')}".strip("/")
    return _RENAMED.get(scheme, scheme), name
