"""Fixed answers of the warehouses' web APIs, on loopback, and a way to run a DAG against them.

They have the shape of the APIs' references. No real service has confirmed them.
"""

import copy
import json
import re
from types import SimpleNamespace

from support import events as ev
from support import hosts
from support.airflow import DATE, Airflow
from support.clouds import Clouds, through
from support.snowflake import OFFLINE

TABLES = {"orders": ("id", "amount", "note"), "totals": ("id", "twice"), "copied": ("id", "amount", "note")}
BILLED = 10_485_760


def _table(name, dataset="shop"):
    return {"projectId": "acme", "datasetId": dataset, "tableId": name}


def _query(kind, target, written=3, **more):
    """The plan quotes a bound value, as a real one can."""
    stage = {"recordsWritten": str(written), "shuffleOutputBytes": "64"}
    figures = {
        "statementType": kind,
        "referencedTables": [_table("orders")],
        "totalBytesBilled": str(BILLED),
        "queryPlan": [{**stage, "steps": [{"substeps": ["WHERE equal($1, 'private-1')"]}]}],
        **more,
    }
    statistics = {"query": figures, "totalBytesProcessed": "120", "totalSlotMs": "7"}
    return {"target": target, "statistics": statistics}


_INSERT = _query("INSERT", _table("totals"), 99, dmlStats={"insertedRowCount": "3"})
_SCRIPT = {"statistics": {"numChildJobs": "1", "query": {"statementType": "SCRIPT", "totalBytesBilled": "5"}}}
# By the start of a job's id. Any other job is an insert.
_JOBS = {
    "into": _query("SELECT", _table("copied"), 5),
    "select": _query("SELECT", _table("anon1", "_" + "0a" * 20)),
    "exists": _query("CREATE_TABLE_AS_SELECT", _table("totals"), ddlOperationPerformed="SKIP"),
    "script": _SCRIPT,
    "load": {"statistics": {"load": {"outputRows": "4", "outputBytes": "40"}}},
}


class Warehouses(Clouds):
    """Work fails if its id or its SQL has the word `failed`, and is slow if it has `deferred`."""

    def __init__(self):
        super().__init__()
        self.jobs, self._asked, self._statements = {}, set(), {}

    def answer(self, route, body, path):
        routes = {**self._bigquery(body, path), **self._snowflake(body), **self._others(body)}
        for pattern, answer in routes.items():
            if match := re.fullmatch(pattern, route):
                return answer(*match.groups())
        return 404, {"message": f"the stand-in has no {route}"}

    def _is_running(self, key):
        is_first = key not in self._asked
        self._asked.add(key)
        return is_first and "deferred" in self._statements.get(key, key)

    def _bigquery(self, body, path):
        def insert():
            given = body["configuration"]
            given["jobType"] = "QUERY" if "query" in given else "LOAD"
            self.jobs[body["jobReference"]["jobId"]] = body
            return {**body, "status": {"state": "DONE" if given.get("dryRun") else "RUNNING"}}

        def job(key):
            record = copy.deepcopy(self.jobs[key.removeprefix("child_")])
            if record["configuration"].get("dryRun"):  # It is not kept.
                return 404, {"error": {"message": "no such job"}}
            if self._is_running(key):
                return {**record, "status": {"state": "RUNNING"}}
            known = _JOBS.get(key.partition("_")[0], _INSERT)
            if "target" in known:
                record["configuration"]["query"]["destinationTable"] = known["target"]
            error = {"errorResult": {"reason": "invalidQuery", "message": "Division by zero"}}
            status = {"state": "DONE", **(error if "failed" in key else {})}
            return {**record, "status": status, "statistics": known["statistics"]}

        def children():
            parent = re.search(r"parentJobId=([^&]+)", path)[1]
            own = {**self.jobs[parent]["jobReference"], "jobId": f"child_{parent}"}
            return {"jobs": [{**self.jobs[parent], "jobReference": own}]}

        def table(name):
            fields = [{"name": each, "type": "INTEGER"} for each in TABLES.get(name, ())]
            return {"tableReference": _table(name), "schema": {"fields": fields}}

        return {
            "POST /bigquery/.*/jobs": insert,
            "GET /bigquery/.*/jobs": children,
            "GET /bigquery/.*/jobs/(.*)": job,
            "GET /bigquery/.*/queries/(.*)": lambda key: {
                "jobComplete": True,
                "jobReference": self.jobs[key]["jobReference"],
            },
            "GET /bigquery/.*/tables/(.*)": table,
        }

    def _accept(self, sql):
        key = f"statement-{len(self._statements)}"
        self._statements[key] = sql
        return key

    def id_of(self, word):
        (key,) = (key for key, sql in self._statements.items() if f"/* {word} */" in sql)
        return key

    def _fails(self, key):
        return "failed" in self._statements[key]

    def _snowflake(self, body):
        def submit():
            if "refused" in body["statement"]:
                return 400, {"message": "not accepted"}
            return 202, {"statementHandle": self._accept(body["statement"])}

        def status(key):
            code = 202 if self._is_running(key) else 422 if self._fails(key) else 200
            return code, {"statementHandle": key, "message": "as the status says"}

        return {"POST .*/api/v2/statements": submit, "GET .*/api/v2/statements/(.*)": status}

    def _others(self, body):
        def state(key, good):
            return "FAILED" if self._fails(key) else good

        def metadata(name):
            columns = [{"Name": each, "Type": "int"} for each in TABLES[name]]
            place = {"location": f"s3://lake/{name}"}
            return {"TableMetadata": {"Name": name, "Columns": columns, "Parameters": place}}

        return {
            "POST /query-executions": lambda: {"QueryExecutionId": self._accept(body["QueryString"])},
            "GET /query-executions/(.*)": lambda key: {
                "QueryExecution": {"Status": {"State": state(key, "SUCCEEDED")}}
            },
            "GET /data-catalogs/.*/tables/(.*)": metadata,
            "POST ExecuteStatement": lambda: {"Id": self._accept(body["Sql"])},
            "POST DescribeStatement": lambda: {"Id": body["Id"], "Status": state(body["Id"], "FINISHED")},
            "POST /api/.*/sql/statements/?": lambda: {"statement_id": self._accept(body["statement"])},
            "GET /api/.*/sql/statements/(.*)": lambda key: {"status": {"state": state(key, "SUCCEEDED")}},
        }


def run_dag(site, scratch, dag, backend, **settings):
    """The DAG in the project's folder of that name. The tasks with `failed` in their ids must fail."""
    env = {**OFFLINE, **through(backend), "AIRFLOW__CORE__DAGS_FOLDER": str(site.folder / dag), **settings}
    airflow = Airflow(site, scratch, backend.url, **env)
    done = airflow.run(["airflow", "dags", "test", dag, DATE])
    (scratch / "output.log").write_text(done.stdout + done.stderr)
    (scratch / "events.jsonl").write_text("\n".join(map(json.dumps, backend.events)))
    ran = airflow.sql("SELECT task_id, state FROM task_instance").split()
    states = dict(each.split("|") for each in ran)
    expected = {task: "failed" if "failed" in task else "success" for task in states}
    assert states and states == expected, f"see {scratch}/output.log"
    assert hosts.warnings_of(done) == []
    ev.keep(f"warehouses_{dag}", [each for each in backend.events if "lineage-emitters" in each["producer"]])
    home = (path for path in (scratch / "lineage-home").rglob("*") if path.is_file())
    return SimpleNamespace(
        events=backend.events,
        end=lambda task: ev.end_of(backend.events, f"{dag}.{task}"),
        kept=json.dumps(backend.events).encode() + b"".join(path.read_bytes() for path in home),
        airflow=airflow,
    )


def outputs(end):
    return {ev.short(each["name"]): each for each in end["outputs"]}


def written(end):
    return {name: ev.rows(each) for name, each in outputs(end).items()}


def inputs(end):
    return {ev.identity(each) for each in end["inputs"]}


def query_ids(end):
    listed = ev.run_facet(end, "lineageEmitters_queries") or {"queries": []}
    last = ev.run_facet(end, "externalQuery")
    return [each["id"] for each in listed["queries"]] or ([last["externalQueryId"]] if last else [])
