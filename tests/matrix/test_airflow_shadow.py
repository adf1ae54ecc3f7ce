"""A trial under a real scheduler: the official provider is in charge, and we report beside it."""

import json
from types import SimpleNamespace

import pytest

from lineage_emitters.transport.journal import Journal
from support import events as ev
from support.airflow import Airflow
from support.backend import Backend, wait_until
from support.collector import Collector
from support.everyday import SETTINGS


@pytest.fixture(scope="module")
def trial(airflow_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    with Backend() as backend, Collector(folder / "collector") as collector:
        settings = {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": backend.url}),
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "60",
            "LINEAGE_EMITTERS_SHADOW": "true",
            "LINEAGE_EMITTERS_COLLECTOR": collector.start().url,
            "AIRFLOW__CORE__PARALLELISM": "4",
        }
        journal = Journal(folder / "lineage-home")
        with Airflow(airflow_site, folder, None, **SETTINGS, **settings) as airflow:
            airflow.start("triggerer", "--skip-serve-logs")
            airflow.serve().start("scheduler", "--skip-serve-logs")
            airflow.trigger("everyday", region="south")
            ev.wait_for_ends(journal.events, "everyday", seconds=600)
            wait_until(lambda: len(ev.states(backend.events, "everyday")) == 2, seconds=60)
            collector.wait_for("airflow/everyday", "healthy")
            (folder / "theirs.jsonl").write_text("\n".join(map(json.dumps, backend.events)))
            done = airflow.run(
                ["lineage-emitters", "compare", "--json", folder / "theirs.jsonl", journal.folder]
            )
            yield SimpleNamespace(
                theirs=backend.events,
                ours=list(journal.events()),
                compared=json.loads(done.stdout),
                airflow=airflow,
            )


def test_the_backend_gets_the_providers_events_and_none_of_ours(trial):
    assert ev.states(trial.theirs, "everyday.star") == ["START", "COMPLETE"]
    assert not [event for event in trial.theirs if "lineage-emitters" in event["producer"]]
    assert "OPENLINEAGE_CONTEXT" not in (trial.airflow.scratch / "env.txt").read_text()


def test_the_providers_own_queries_are_not_taken_for_the_tasks(trial):
    ev.assert_well_formed(trial.ours)
    star = ev.end_of(trial.ours, "everyday.star")
    assert [ev.short(each["name"]) for each in (*star["inputs"], *star["outputs"])] == ["orders", "copied"]
    assert "information_schema" not in json.dumps(trial.ours)


def test_only_theirs_has_no_run_and_no_dataset_but_wrong_ones(trial):
    theirs = trial.compared["only_in_a"]
    assert (theirs["runs"], trial.compared["only_in_b"]["runs"], trial.compared["outcomes"]) == ([], [], [])
    assert trial.compared["matched_runs"] > 30
    # Two tables that do not exist, as it ignores `SET search_path`, and one whose write was rolled back.
    wrong = [each["name"].partition(".")[2] for each in theirs["datasets"]]
    assert wrong == ["public.customers", "public.found", "shop.undone"]
    assert trial.airflow.count("undone") == 0


@pytest.mark.parametrize(
    ("job", "holder", "key"),
    [
        ("everyday.star", "run", "airflow"),
        ("everyday.mapped", "run", "airflow"),
        ("everyday.committed_then_raises", "run", "airflow"),
        ("everyday", "run", "airflowDagRun"),
        ("everyday", "job", "airflow"),
    ],
)
def test_each_field_of_our_airflow_facets_is_as_the_provider_has_it(trial, job, holder, key):
    def differences(ours, theirs, path=()):
        for name, value in ours.items():
            if isinstance(value, dict):
                yield from differences(value, theirs.get(name, {}), (*path, name))
            elif not name.startswith("_") and value != theirs.get(name):
                yield (*path, name), value, theirs.get(name)

    theirs = {each["run"]["runId"]: each for each in trial.theirs if each["eventType"] == "START"}
    start = next(each for each in ev.of_job(trial.ours, job) if each["eventType"] == "START")
    facets = (each[holder]["facets"][key] for each in (start, theirs[start["run"]["runId"]]))
    assert list(differences(*facets)) == []
