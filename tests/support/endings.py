"""Ends runs in every way that gives their own process no say. Test modules import these tests, and give them
the fixture `endings`, from `end_runs`."""

from types import SimpleNamespace

import pytest

from support import events as ev
from support.airflow import IS_2
from support.backend import wait_until

DAGS = ("dying", "timing_out", "marked", "marked_run", "triggered")


def end_runs(airflow, backend):
    def events():
        return [each for each in backend.events if each["job"]["name"].partition(".")[0] in DAGS]

    def until(condition):
        wait_until(condition, seconds=150, pause=0.5)

    def is_idle():
        return airflow.sql("SELECT count(*) FROM dag_run WHERE state IN ('queued', 'running')") == "0"

    for dag in DAGS[:-1]:
        airflow.trigger(dag)
    until(lambda: all(map(airflow.count, ("timed_out", "to_fail", "to_clear", "with_its_worker"))))
    until(
        lambda: (
            airflow.state_of("timing_out", "waiting")
            == airflow.state_of("marked", "to_succeed")
            == "deferred"
        )
    )
    until(lambda: ev.states(events(), "marked_run.running"))
    airflow.poke_again("dying", "poking")
    # In place of waiting for the two timeouts.
    airflow.sql("UPDATE dag_run SET start_date = start_date - interval '2h' WHERE dag_id = 'timing_out'")
    orphan = "task_id = 'with_its_worker'"
    airflow.sql(
        f"UPDATE job SET latest_heartbeat = '2025-01-01' FROM task_instance WHERE job_id = id AND {orphan}"
        if IS_2
        else f"UPDATE task_instance SET last_heartbeat_at = '2025-01-01' WHERE {orphan}"
    )
    airflow.mark("marked", "failed", "to_fail")
    airflow.mark("marked", "success", "to_succeed")
    airflow.clear("marked", "to_clear")
    airflow.mark("marked_run", "failed")
    until(is_idle)
    ev.wait_for_ends(events, "triggered")
    # None of these is a run that starts or ends.
    airflow.mark("dying", "success", "for_good")
    airflow.mark("timing_out", "success")
    airflow.mark("timing_out", "queued")
    until(is_idle)
    return SimpleNamespace(events=events, airflow=airflow)


def ends(endings, job):
    return [each for each in ev.of_job(endings.events(), job) if each["eventType"] in ev.ENDS]


@pytest.mark.parametrize(
    ("job", "states"),
    {
        "dying": "FAIL",
        "dying.for_good": "FAIL",
        "dying.retried": "FAIL COMPLETE",
        "dying.with_its_worker": "FAIL",
        "dying.too_slow": "FAIL",
        "dying.poking": "COMPLETE",
        "dying.by_trigger": "COMPLETE",
        "timing_out": "FAIL",
        "timing_out.timed_out": "ABORT",
        "timing_out.waiting": "ABORT",
        "marked": "FAIL" if IS_2 else "ABORT FAIL",  # On Airflow 3, a clear changes the run's id.
        "marked.to_fail": "FAIL",
        "marked.to_succeed": "COMPLETE",
        "marked.to_clear": "FAIL COMPLETE" if IS_2 else "ABORT COMPLETE",
        "marked_run": "FAIL",
        "marked_run.running": "FAIL",
        "marked_run.never": "",
    }.items(),
)
def test_a_run_starts_once_and_ends_once(endings, job, states):
    by_time = sorted(ev.of_job(endings.events(), job), key=lambda each: each["eventTime"])
    runs = {}
    for event in by_time:
        if event["eventType"] != "RUNNING":
            runs.setdefault(event["run"]["runId"], []).append(event["eventType"])
    assert list(runs.values()) == [["START", state] for state in states.split()]


@pytest.mark.parametrize(
    "job",
    ["dying.for_good", "dying.retried", "dying.with_its_worker", "timing_out.timed_out", "marked.to_fail"],
)
def test_a_write_that_was_committed_before_the_kill_is_reported(endings, job):
    table, events = job.partition(".")[2], ev.of_job(endings.events(), job)
    # On a machine of its own, a worker tells of it in a RUNNING event when the scheduler makes the end.
    told = [each for each in events if each["outputs"]] if endings.airflow.has_workers else ends(endings, job)
    (output,) = told[0]["outputs"]
    assert (ev.short(output["name"]), ev.rows(output)) == (table, endings.airflow.count(table))
    assert ev.edges(output) == {"id": {"orders.id IDENTITY"}}


def test_an_end_that_another_process_made_is_marked(endings):
    assert ev.run_facet(ends(endings, "dying.for_good")[0], "lineageEmitters_reconciled")
    assert not ev.run_facet(ends(endings, "dying.poking")[0], "lineageEmitters_reconciled")


def test_a_triggered_dag_is_a_child_of_the_task_that_triggered_it(endings):
    (dag,), (task,), (trigger,) = (
        ends(endings, job) for job in ("triggered", "triggered.inner", "dying.trigger")
    )
    assert (ev.parent_id(dag), ev.parent_id(task)) == (trigger["run"]["runId"], dag["run"]["runId"])
    assert ev.run_facet(task, "parent")["root"]["job"]["name"] == "dying"
    assert ev.run_facet(dag, "executionParameters")["parameters"] == [{"key": "mine", "value": "1"}]
