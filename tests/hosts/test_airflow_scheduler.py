"""Real Airflow under a scheduler with LocalExecutor, on Postgres. Its tests go on from each other."""

import json
from types import SimpleNamespace

import pytest

from support import events as ev
from support import hosts
from support.airflow import FINISHED, IS_2, PASSWORD, USER, Airflow, stop
from support.backend import Backend, wait_until
from support.collector import Collector, kinds, message
from support.endings import *  # noqa: F403
from support.endings import end_runs
from support.everyday import *  # noqa: F403
from support.everyday import SETTINGS

LOGIN = {"airflow_user": USER, "airflow_password": PASSWORD}


@pytest.fixture(scope="module")
def deployment(airflow_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    with Backend() as backend, Collector(folder / "collector") as collector:
        settings = {
            "LINEAGE_EMITTERS_COLLECTOR": collector.start('grace = "2s"').url,
            "LINEAGE_EMITTERS_BEAT_EVERY": "1s",
            "AIRFLOW__CORE__PARALLELISM": "8",
        }
        with Airflow(airflow_site, folder, backend.url, **SETTINGS, **settings) as airflow:
            airflow.start("triggerer", "--skip-serve-logs")
            scheduler = airflow.serve().start("scheduler", "--skip-serve-logs")
            yield SimpleNamespace(airflow=airflow, backend=backend, collector=collector, scheduler=scheduler)
            ev.keep("airflow_scheduler", backend.events)


def of_dag(deployment, dag):
    return [each for each in deployment.backend.events if each["job"]["name"].partition(".")[0] == dag]


@pytest.fixture(scope="module")
def everyday(deployment):
    airflow = deployment.airflow
    airflow.trigger("everyday", region="south")
    ev.wait_for_ends(lambda: of_dag(deployment, "everyday"), "everyday")
    events = of_dag(deployment, "everyday")
    return SimpleNamespace(
        events=events, airflow=airflow, url=deployment.backend.url, warnings=airflow.warnings(), user=USER
    )


@pytest.fixture(scope="module")
def endings(deployment):
    return end_runs(deployment.airflow, deployment.backend)


def test_with_the_backend_down_for_a_whole_run_no_task_waits_and_nothing_is_lost(deployment):
    airflow, backend = deployment.airflow, deployment.backend
    backend.answer = lambda event: 503
    airflow.trigger("small")
    wait_until(lambda: airflow.sql("SELECT state FROM dag_run WHERE dag_id = 'small'") == "success", 180, 0.5)
    assert of_dag(deployment, "small") == []
    backend.answer = lambda event: 200
    ev.wait_for_ends(lambda: of_dag(deployment, "small"), "small")
    ev.assert_well_formed(of_dag(deployment, "small"))
    assert len(of_dag(deployment, "small")) == 8


def test_each_try_is_a_run_and_a_failed_one_keeps_what_it_committed(deployment):
    _, failed, _, retried = sorted(
        ev.of_job(deployment.backend.events, "small.flaky"), key=lambda each: each["eventTime"]
    )
    assert (failed["eventType"], retried["eventType"]) == ("FAIL", "COMPLETE")
    assert failed["run"]["runId"] != retried["run"]["runId"]
    assert ev.rows(failed["outputs"][0]) == 2
    assert ev.edges(failed["outputs"][0]) == {"id": {"customers.id IDENTITY"}, "*": {"customers.id FILTER"}}


def test_the_scheduler_registers_its_dags_and_witnesses_their_runs(deployment):
    def witnessed():
        beats = [
            json.loads(path.read_text())
            for path in deployment.airflow.scratch.glob("lineage-home/beats/v1/*.json")
        ]
        return [
            run["tasks"] for beat in beats for run in beat["witnessed"] if run["source"] == "airflow/small"
        ]

    wait_until(lambda: witnessed() == [2])
    deployment.collector.wait_for("airflow/small", "healthy", findings=set())
    sources = {each["name"].partition("/")[2]: each for each in deployment.collector.status()["sources"]}
    assert [
        tuple(map(sources[name].get, ("state", "schedule", "due"))) for name in ("nightly", "resting")
    ] == [
        ("pending", "0 2 * * *", f"2999-01-0{2 if IS_2 else 1}T01:00:00+00:00"),
        ("paused", "6:00:00", None),
    ]
    assert {name: kinds(each) for name, each in sources.items() if kinds(each) - {"empty"}} == {
        "everyday": {"unreported_runs"}  # For the stand-in for spark-submit.
    }
    assert "launched spark" in message(sources["everyday"], "unreported_runs")


def test_discover_proposes_entries_from_airflows_database_and_from_its_api(deployment):
    airflow = deployment.airflow

    def discover(arguments, **env):
        return airflow.run(
            f"{hosts.bin_of('airflow')}/lineage-emitters sources discover --json {arguments}", **env
        )

    def scheduled(done):
        return [each for each in json.loads(done.stdout)["sources"] if each["name"] in names]

    expected = [
        {"name": "airflow/nightly", "cron": "0 2 * * *", "timezone": "Europe/Paris"},
        {"name": "airflow/resting", "every": "6h"},
        {"name": "airflow/small"},
    ]
    names = [each["name"] for each in expected]
    assert scheduled(discover("")) == expected
    login = {f"LINEAGE_EMITTERS_{key.upper()}": value for key, value in LOGIN.items()}
    by_api = scheduled(discover(f"--airflow {airflow.url}", **login))
    assert by_api[1:] == [{**entry, "witness": airflow.url} for entry in expected[1:]]
    # Airflow 3.3's API says UTC for this DAG, and then no schedule is better than a wrong one.
    assert by_api[0] in (
        {**entry, "witness": airflow.url} for entry in (expected[0], {"name": "airflow/nightly"})
    )
    refused = discover(f"--airflow {airflow.url}")
    assert (refused.returncode, "LINEAGE_EMITTERS_AIRFLOW_TOKEN" in refused.stderr) == (2, True)


def test_a_collector_that_the_plugin_does_not_reach_learns_of_runs_from_airflows_api(deployment, collector):
    url = deployment.airflow.url
    declared = f'[[sources]]\nname = "airflow/small"\ngrace = "1s"\nwitness = "{url}"'
    declared += f'\n[[sources]]\nname = "airflow/resting"\nwitness = "{url}"'
    collector.start(declared, **LOGIN)
    source = collector.wait_for("airflow/small", findings={"unreported_runs"})
    assert "says Airflow's API, but sent no events" in message(source, "unreported_runs")
    collector.wait_for("airflow/resting", "paused")
    collector.send(*of_dag(deployment, "small"))
    assert "unreported_runs" not in kinds(collector.source("airflow/small"))


def test_a_try_that_airflow_fails_while_its_process_starts_up_ends_once(deployment):
    airflow = deployment.airflow

    def events():
        return ev.of_job(deployment.backend.events, "overtaken.late")

    airflow.trigger("overtaken")
    airflow.poke_again("overtaken", "late")
    wait_until((airflow.scratch / "starting").exists, 150)
    airflow.mark("overtaken", "failed", "late")
    wait_until(lambda: len(events()) == 2, 60)
    (airflow.scratch / "go").touch()
    wait_until(lambda: airflow.log.read_text().count(FINISHED.format("overtaken", "late")) == 2, 150, 0.5)
    ev.wait_for_ends(lambda: of_dag(deployment, "overtaken"), "overtaken")
    assert airflow.count("late")  # The process did go on.
    assert [each["eventType"] for each in events()] == ["START", "FAIL"]
    assert "any work of that process is missing" in json.dumps(events()[-1])
    assert any("overtaken.late was ended as it started up" in each for each in airflow.warnings())


def test_the_gate_lets_good_data_pass_and_stops_bad_data_before_the_next_task(deployment):
    airflow = deployment.airflow
    rule = '[[rules]]\ndataset = "shop.gated"\nfresh_within = "1h"\nschema = "breaking"'
    deployment.collector.declare(f'grace = "2s"\n{rule}')
    airflow.trigger("gated")
    ev.wait_for_ends(lambda: of_dag(deployment, "gated"), "gated")

    states = [airflow.state_of("gated", task) for task in ("fresh", "gate", "feed")]
    assert states == ["success", "failed", "upstream_failed"]
    error = ev.error_of(ev.end_of(deployment.backend.events, "gated.gate"))
    assert error.endswith(
        "violates schema: its schema changed, as gated.narrow wrote it: removed twin (integer)"
    )


def test_a_killed_scheduler_silences_its_dags_until_it_is_back(deployment):
    stop(deployment.scheduler)
    assert "Airflow's scheduler on" in deployment.collector.wait_for("airflow/small", "silent")["summary"]
    deployment.collector.wait_for("airflow/nightly", "never_seen")
    deployment.airflow.start("scheduler", "--skip-serve-logs")
    deployment.collector.wait_for("airflow/small", "healthy", seconds=120)
    ev.assert_well_formed(deployment.backend.events)
