"""A real scheduler runs the demo's DAG over and over, while the backend and the collector are killed.

It takes SOAK_MINUTES, which is 20. `pytest -s` shows its figures.
"""

import json
import os
import random
import runpy
import shutil
import statistics
import threading
import time
from collections import Counter
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT
from support import events as ev
from support.airflow import Airflow, Site
from support.backend import wait_until
from support.collector import Collector
from support.postgres import private_postgres

DEMO = ROOT / "examples" / "fraud"
SECONDS = float(os.environ.get("SOAK_MINUTES", "20")) * 60
TRIES = """SELECT run_id, task_id, try_number, state FROM task_instance
    UNION SELECT run_id, task_id, try_number, state FROM task_instance_history"""
ENDS = {"success": "COMPLETE", "failed": "FAIL", "up_for_retry": "FAIL"}


def keep_killing(server, seed, stopped, kills):
    pick = random.Random(seed)
    while not stopped.wait(pick.uniform(20, 90)):
        server.kill()
        kills[server.folder.name] += 1
        stopped.wait(pick.uniform(2, 60))
        server.start()


def usage(pid):
    """Its MiB of memory, threads and open files."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    files = list(Path(f"/proc/{pid}/fd").iterdir())
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), len(files)


def family(scheduler):
    """It and its workers, which outlive their tasks."""
    children = (each.read_text().split() for each in Path(f"/proc/{scheduler.pid}/task").glob("*/children"))
    return [scheduler.pid, *(int(pid) for listed in children for pid in listed)]


def run_once(airflow):
    """What dbt says that it has run."""
    now = datetime.now(timezone.utc).isoformat()
    airflow.api("POST", "dags/fraud/dagRuns", dag_run_id=now, logical_date=now)
    state = f"SELECT state FROM dag_run WHERE run_id = '{now}' AND state IN ('success', 'failed')"
    assert wait_until(lambda: airflow.sql(state), seconds=600, pause=1) == "success"
    results = json.loads((airflow.site.folder / "dbt" / "target" / "run_results.json").read_text())
    return {(results["metadata"]["invocation_id"], each["unique_id"]) for each in results["results"]}


@pytest.fixture(scope="module")
def soak(tmp_path_factory):
    folder, stopped = tmp_path_factory.mktemp("soak"), threading.Event()
    with ExitStack() as stack:
        (project := folder / "project").mkdir()
        site = Site(project, stack.enter_context(private_postgres()), DEMO / "project")
        runpy.run_path(DEMO / "made_up.py")["write_files"](project / "data")
        shutil.copytree(DEMO / "spark-conf", folder / "spark-conf")
        (logs := folder / "spark-logs").mkdir()
        with (folder / "spark-conf" / "spark-defaults.conf").open("a") as conf:
            conf.write(f"spark.eventLog.enabled true\nspark.eventLog.dir {logs}\n")
        servers = [stack.enter_context(Collector(folder / it)).start() for it in ("backend", "collector")]
        warehouse = {"conn_type": "duckdb", "host": str(project / "data" / "warehouse.duckdb")}
        settings = {
            "LINEAGE_EMITTERS_COLLECTOR": servers[1].url,
            "AIRFLOW_CONN_WAREHOUSE": json.dumps(warehouse),
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__OPENLINEAGE__DISABLED": "true",
            "SPARK_CONF_DIR": str(folder / "spark-conf"),
        }
        airflow = stack.enter_context(Airflow(site, folder, servers[0].url, **settings)).serve()
        scheduler, kills = airflow.start("scheduler"), Counter()
        killers = [
            threading.Thread(target=keep_killing, args=(each, seed, stopped, kills))
            for seed, each in enumerate(servers)
        ]
        nodes, samples, deadline = set(), [], time.monotonic() + SECONDS
        try:
            for each in killers:
                each.start()
            while time.monotonic() < deadline:
                nodes |= run_once(airflow)
                samples.append([sum(each) for each in zip(*map(usage, family(scheduler)), strict=True)])
        finally:
            stopped.set()
            for each in killers:
                each.join()

        def outboxes():
            return json.loads(airflow.run("lineage-emitters outbox --json").stdout)["destinations"]

        # Nobody flushes: the scheduler must send what waits.
        wait_until(lambda: not any(each["waiting"] for each in outboxes()), seconds=180, pause=2)
        arrived = [each.exported() for each in servers]
        print(f"\n{len(samples)} DAG runs, {len(arrived[0])} events, kills: {dict(kills)}")
        print("MiB, threads and files after each:", [[round(it) for it in each] for each in samples])
        yield SimpleNamespace(
            arrived=arrived,
            kills=kills,
            samples=samples,
            outboxes=outboxes(),
            status=servers[1].status(),
            dag_runs=set(airflow.sql("SELECT run_id FROM dag_run").splitlines()),
            tries=[each.split("|") for each in airflow.sql(TRIES).splitlines()],
            nodes=nodes,
            applications={each.name.removeprefix("eventlog_v2_").split(".")[0] for each in logs.iterdir()},
        )


@pytest.fixture(params=[0, 1], ids=["backend", "collector"])
def events(request, soak):
    return soak.arrived[request.param]


def ended(events, kind):
    """Each with its host's details."""
    return [
        (each, ev.run_facet(each, "lineageEmitters_host")["details"])
        for each in events
        if each["eventType"] in ev.ENDS and each["job"]["facets"]["jobType"]["jobType"] in kind.split()
    ]


def test_both_were_killed_and_nothing_was_dropped(soak):
    assert min(soak.kills[each] for each in ("backend", "collector")) >= SECONDS // 150
    assert [(each["losses"], each["dead_letters"]) for each in soak.outboxes] == [({}, 0)] * 2
    findings = {each["kind"] for source in soak.status["sources"] for each in source["findings"]}
    assert findings & {"lossy", "stuck", "unreported_runs"} == set()


def test_no_run_is_left_open_and_each_came_after_its_parent(events):
    ev.assert_well_formed(events)


def test_each_run_that_airflow_knows_has_arrived_with_its_end(soak, events):
    assert sorted(details["dagRunId"] for _, details in ended(events, "DAG")) == sorted(soak.dag_runs)
    assert sorted(
        (details["dagRunId"], each["job"]["name"], str(details["tryNumber"]), each["eventType"])
        for each, details in ended(events, "TASK")
    ) == sorted((run, f"fraud.{task}", number, ENDS[state]) for run, task, number, state in soak.tries)


def test_so_has_each_that_dbt_and_spark_know(soak, events):
    assert {
        (details["invocationId"], each["job"]["name"])
        for each, details in ended(events, "MODEL TEST EXPOSURE")
    } == soak.nodes
    assert {details["applicationId"] for _, details in ended(events, "APPLICATION")} == soak.applications
    assert len(soak.applications) == len(soak.dag_runs)


def test_the_scheduler_and_its_workers_stay_flat(soak):
    """The last quarter against the second, since Airflow imports much in the first."""
    quarter = max(len(soak.samples) // 4, 1)
    early, late = (
        [statistics.median(each) for each in zip(*part, strict=True)]
        for part in (soak.samples[quarter : 2 * quarter], soak.samples[-quarter:])
    )
    assert late[0] <= 1.03 * early[0]
    assert late[1] <= early[1] + 4
    assert late[2] <= early[2] + 8
