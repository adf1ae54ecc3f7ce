"""Airflow 3 as large sites set it up: a git bundle, the backend in a connection, and only chosen DAGs."""

import getpass
import json
from types import SimpleNamespace

import pytest

from support import events as ev
from support import hosts
from support.airflow import DATE, Airflow
from support.backend import Backend, wait_until

REMOTE = "https://git.invalid/data/pipelines.git"
DAGS = """
import pendulum
from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.openlineage.utils.selective_enable import disable_lineage, enable_lineage

def load(name):
    sql = "INSERT INTO shop.daily SELECT day, sum(amount) FROM shop.orders WHERE day = '{{ds}}' GROUP BY 1"
    return SQLExecuteQueryOperator(task_id=name, conn_id="wh", sql=sql)

first, last = pendulum.datetime(2020, 1, 1), pendulum.datetime(2021, 6, 1)
with DAG("chosen", schedule="@yearly", start_date=first, end_date=last) as dag:
    load("load"), (quiet := load("quiet"))
enable_lineage(dag)
disable_lineage(quiet)

with DAG("other", schedule=None):
    load("load")
"""


@pytest.fixture(scope="module")
def deployed(airflow_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed")
    commit = hosts.write_project(folder / "origin", {"pipelines/dags/load.py": DAGS})
    hosts.git(folder / "origin", "tag", "live")
    where = {"repo_url": REMOTE, "tracking_ref": "live", "subdir": "pipelines/dags"}
    bundle = {"name": "git", "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": where}
    with Backend() as backend:
        transport = {
            "type": "http",
            "url": backend.url,
            "auth": {"type": "api_key", "apiKey": "key-hunter22"},
        }
        settings = {
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle]),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(folder / "bundles"),
            "AIRFLOW__OPENLINEAGE__CONFIG_CONN_ID": "lineage",
            "AIRFLOW__OPENLINEAGE__DISABLED": "true",
            "AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE": "true",
            # Git reads the folder in place of the remote, and may use nothing but folders.
            "GIT_ALLOW_PROTOCOL": "file",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{folder}/origin.insteadOf",
            "GIT_CONFIG_VALUE_0": REMOTE,
        }
        with Airflow(airflow_site, folder, None, **settings) as airflow:
            extra = json.dumps({"transport": transport})
            airflow.do(
                ["airflow", "connections", "add", "lineage", "--conn-type", "generic", "--conn-extra", extra]
            )
            airflow.serve().start("scheduler", "--skip-serve-logs")
            airflow.trigger("other")
            airflow.api(
                "POST",
                "backfills",
                dag_id="chosen",
                from_date="2020-01-01T00:00:00Z",
                to_date="2020-06-01T00:00:00Z",
            )
            wait_until(
                lambda: (
                    airflow.sql(
                        "SELECT count(*) FROM dag_run WHERE run_type != 'scheduled' AND state = 'success'"
                    )
                    == "2"
                ),
                180,
                0.5,
            )
            ev.wait_for_ends(lambda: backend.events, "chosen", seconds=30)
            yield SimpleNamespace(airflow=airflow, backend=backend, commit=commit)


def details(event):
    return ev.run_facet(event, "lineageEmitters_host")["details"]


def test_only_the_chosen_dags_and_tasks_reach_the_connections_backend(deployed):
    events = deployed.backend.events
    ev.assert_well_formed(events)
    assert {event["job"]["name"] for event in events} == {"chosen", "chosen.load"}
    assert deployed.airflow.warnings() == []
    stored = (
        path.read_text() for path in deployed.airflow.scratch.glob("lineage-home/**/*") if path.is_file()
    )
    assert "hunter22" not in "".join(stored)


def test_the_scheduler_and_the_task_name_the_bundles_repository_file_and_commit(deployed):
    places = [event["job"]["facets"]["sourceCodeLocation"] for event in deployed.backend.events]
    assert {(each["url"], each["path"], each["version"]) for each in places} == {
        (REMOTE, "pipelines/dags/load.py", deployed.commit)
    }
    assert {ev.author_of(event) for event in deployed.backend.events} == {("test", "Add the project")}


def test_a_task_says_who_ran_it_and_the_scheduler_does_not(deployed):
    dag, task = (ev.end_of(deployed.backend.events, job) for job in ("chosen", "chosen.load"))
    assert ev.run_facet(task, "lineageEmitters_principal")["user"] == getpass.getuser()
    assert ev.run_facet(dag, "lineageEmitters_principal") is None


def test_a_backfill_says_so_and_names_the_day_that_it_wrote(deployed):
    dag, end = (ev.end_of(deployed.backend.events, job) for job in ("chosen", "chosen.load"))
    assert (details(dag)["backfillId"], details(end)["runType"], ev.rows(end["outputs"][0])) == (
        1,
        "backfill",
        0,
    )
    assert end["outputs"][0]["outputFacets"]["subset"]["outputCondition"]["right"]["value"] == "2020-01-01"


def test_a_task_that_is_tested_alone_is_one_whole_run(deployed):
    before = len(deployed.backend.events)
    done = deployed.airflow.run(f"airflow tasks test chosen load {DATE}")
    assert (done.returncode, hosts.warnings_of(done)) == (0, [])
    events = deployed.backend.events[before:]
    assert [(each["job"]["name"], each["eventType"]) for each in events] == [
        ("chosen.load", "START"),
        ("chosen.load", "COMPLETE"),
    ]
    assert (ev.rows(events[1]["outputs"][0]), ev.run_facet(events[1], "parent")) == (1, None)
