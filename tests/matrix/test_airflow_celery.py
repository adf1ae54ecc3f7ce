"""CeleryExecutor on a real Redis. The API, the scheduler and each of two workers have a home of their own."""

import subprocess

import pytest

from support import events as ev
from support.airflow import Airflow
from support.backend import Backend, free_port, wait_until
from support.endings import *  # noqa: F403
from support.endings import end_runs


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL) as server:
        yield f"redis://127.0.0.1:{port}/0"
        server.kill()


@pytest.fixture(scope="module")
def deployment(airflow_site, tmp_path_factory, redis):
    folder = tmp_path_factory.mktemp("celery")
    celery = {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor", "AIRFLOW__CELERY__BROKER_URL": redis}
    patient = {"AIRFLOW__CELERY__OPERATION_TIMEOUT": "30"}
    with Backend() as backend, Airflow(airflow_site, folder, backend.url, **celery, **patient) as airflow:
        airflow.serve()
        services = {
            "triggerer": ["triggerer"],
            "scheduler": ["scheduler"],
            **{
                name: ["celery", "worker", "-c", "4", "-H", name, "--pid", f"{folder}/{name}.pid"]
                for name in "ab"
            },
        }
        for name, command in services.items():
            airflow.start(*command, "--skip-serve-logs", LINEAGE_EMITTERS_HOME=str(folder / f"home-{name}"))
        yield airflow, backend


@pytest.fixture(scope="module")
def endings(deployment):
    return end_runs(*deployment)


def test_both_workers_have_reported_through_their_own_outboxes(endings):
    for name in "ab":
        (journal,) = endings.airflow.scratch.glob(f"home-{name}/journal/v1/*.jsonl")
        assert '"jobType":"TASK"' in journal.read_text()
    assert endings.airflow.warnings() == []


def test_a_worker_sends_what_its_tasks_left_once_the_backend_is_back(deployment):
    airflow, backend = deployment

    def events():
        return [each for each in backend.events if each["job"]["name"].startswith("small")]

    backend.answer = lambda event: 503
    airflow.trigger("small")
    wait_until(lambda: airflow.sql("SELECT state FROM dag_run WHERE dag_id = 'small'") == "success", 180, 0.5)
    backend.answer = lambda event: 200
    wait_until(lambda: len(events()) == 8, 120)
    assert sorted(ev.states(events(), "small.flaky")) == ["COMPLETE", "FAIL", "START", "START"]
    assert ev.rows(ev.output_of(events(), "small.load")) == 10
