"""Real Airflow under `airflow dags test`, where all tasks share one process."""

import json
from types import SimpleNamespace

import pytest

from support import events as ev
from support import hosts
from support.airflow import DATE, IS_2, Airflow
from support.backend import Backend
from support.everyday import *  # noqa: F403
from support.everyday import SETTINGS


@pytest.fixture(scope="module")
def everyday(airflow_site, tmp_path_factory):
    """The provider is installed and disabled, and its section names the backend."""
    with Backend() as backend:
        transport = json.dumps({"type": "http", "url": backend.url})
        section = {"AIRFLOW__OPENLINEAGE__DISABLED": "true", "AIRFLOW__OPENLINEAGE__TRANSPORT": transport}
        airflow = Airflow(airflow_site, tmp_path_factory.mktemp("everyday"), None, **SETTINGS, **section)
        assert not IS_2 or airflow.run("airflow dags reserialize").returncode == 0  # Else it knows no alias.
        done = airflow.run(["airflow", "dags", "test", "everyday", DATE, "--conf", '{"region": "south"}'])
    ev.keep("airflow_dags_test", backend.events)
    return SimpleNamespace(
        events=backend.events,
        airflow=airflow,
        url=backend.url,
        warnings=hosts.warnings_of(done),
        user="dag_test",
    )


def test_run_ids_are_the_official_providers(everyday):
    program = f"""
from datetime import datetime
from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter as Official
date = datetime.fromisoformat("{DATE}")
print(Official.build_dag_run_id("everyday", date, 0))
print(Official.build_task_instance_run_id("everyday", "star", 1, date, -1))
print(Official.build_task_instance_run_id("everyday", "mapped", 1, date, 1))
"""
    ids = everyday.airflow.run([hosts.bin_of("airflow") / "python", "-c", program]).stdout.split()[-3:]
    jobs = {event["run"]["runId"]: event["job"]["name"] for event in everyday.events}
    assert [jobs[each] for each in ids] == ["everyday", "everyday.star", "everyday.mapped"]


def test_a_task_that_launched_spark_and_got_no_child_run_is_named(everyday, collector):
    collector.start('grace = "1s"').send(*everyday.events)
    findings = collector.source("airflow/everyday")["findings"]
    (said,) = (each["message"] for each in findings if each["kind"] in ("unreported_runs", "lossy", "stuck"))
    assert said.startswith("The task everyday.submit launched spark at")


def test_doctor_tells_how_to_take_over_from_the_official_provider(everyday):
    section = {
        "AIRFLOW__OPENLINEAGE__DISABLED": "false",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": '{"type": "console"}',
    }
    done = everyday.airflow.run("lineage-emitters doctor --json", **section)
    said = {each["subject"].split()[0]: each["message"] for each in json.loads(done.stdout)["checks"]}
    assert "set `disabled = true`" in said["Airflow"]
    assert (done.returncode, said["dbt"], "spark-args" in said["Spark"]) == (0, "it loads the hook", True)


def test_an_active_official_provider_wins_and_can_use_our_transport(airflow_site, tmp_path, backend):
    transport = json.dumps({"type": "lineage_emitters.OutboxTransport", "url": backend.url})
    airflow = Airflow(airflow_site, tmp_path, backend.url, AIRFLOW__OPENLINEAGE__TRANSPORT=transport)

    done = airflow.run("airflow dags test small")

    assert (done.returncode, hosts.warnings_of(done)) == (0, [])
    assert ev.states(backend.events, "small.flaky") == ["START", "FAIL", "START", "COMPLETE"]
    assert not [event for event in backend.events if "lineage-emitters" in event["producer"]]
    assert "hunter22@" not in json.dumps(backend.events)


def test_with_the_backend_down_the_dag_succeeds_with_one_warning_and_its_events_wait(
    airflow_site, tmp_path, dead_backend
):
    rules = [
        {"scope": {"dag_id": "sm.*", "task_id": "load"}, "match_mode": "regex", "controls": {"emit": False}}
    ]
    section = {"EMISSION_POLICY": json.dumps(rules), "DISABLE_SOURCE_CODE": "True"}
    settings = {f"AIRFLOW__OPENLINEAGE__{key}": value for key, value in section.items()}
    airflow = Airflow(airflow_site, tmp_path, dead_backend.url, LINEAGE_EMITTERS_CAPTURE="0", **settings)

    done = airflow.run("airflow dags test small")

    (warning,) = hosts.warnings_of(done)
    assert (done.returncode, "Connection refused" in warning) == (0, True)
    events = dead_backend.start().events
    assert airflow.run("lineage-emitters flush").returncode == 0
    ev.assert_well_formed(events)
    assert [event["job"]["name"] for event in events if event["eventType"] == "START"] == [
        "small",
        *["small.flaky"] * 2,
    ]
    # These are what its settings switch off.
    assert not [event for event in events if event["outputs"] or "sourceCode" in event["job"]["facets"]]
