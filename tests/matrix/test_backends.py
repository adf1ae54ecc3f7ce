"""What a real Marquez, and a real Data.Rentgen behind Kafka, make of the demo's events from a relay."""

import json
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import requests
import yaml

from support import ROOT, catalogs, hosts
from support import events as ev
from support.backend import wait_until
from support.broker import Broker
from support.collector import Collector

# Data.Rentgen's own numbers.
STATES = {1: "COMPLETE", 2: "FAIL"}
WAYS = {2: "IDENTITY", 4: "TRANSFORMATION", 16: "AGGREGATION", 32: "AGGREGATION masked"}
WAYS |= {64: "FILTER", 128: "JOIN", 256: "GROUP_BY"}
RUNS = "SELECT id, status FROM run UNION SELECT id, status FROM operation"


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backends")
    with ExitStack() as stack:
        broker = Broker(folder)
        broker.start()
        stack.callback(broker.kill)
        url = stack.enter_context(catalogs.marquez(folder))
        rows = stack.enter_context(catalogs.rentgen(folder, broker.servers))
        relay = stack.enter_context(Collector(folder / "relay"))
        kafka = {"topic": catalogs.RENTGEN_TOPIC, "config": {"bootstrap.servers": broker.servers}}
        both = {"type": "composite", "transports": [{"type": "http", "url": url}, {"type": "kafka", **kafka}]}
        (relay.folder / "openlineage.yml").write_text(yaml.safe_dump({"transport": both}))
        relay.start(None, "--forward")

        demo = [hosts.bin_of("airflow") / "python", ROOT / "examples/fraud/demo.py", "--folder", folder]
        done = hosts.run(demo, ROOT, hosts.environment(folder, relay.url))
        assert done.returncode == 0, done.stdout + done.stderr
        events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
        ends = [each for each in events if each["eventType"] in ev.ENDS]

        def forwarding():
            return relay.status()["collector"]["forwarding"]

        wait_until(lambda: not any(each["waiting"] for each in forwarding()), 120, 1)
        wait_until(lambda: sum(state > 0 for _, state in rows(RUNS)) >= len(ends), 120, 1)
        yield SimpleNamespace(
            ends=ends,
            writes=[(each, output) for each in ends for output in each["outputs"]],
            forwarding=forwarding(),
            rentgen=rows,
            marquez=lambda *path: _get(url, path),
        )


def _get(url, path):
    answer = requests.get(f"{url}/api/v1/" + "/".join(quote(each, safe="") for each in path), timeout=60)
    assert answer.ok, answer.text
    return answer.json()


def datasets(sent):
    return {ev.identity(it) for each in sent.ends for it in (*each["inputs"], *each["outputs"])}


def edges(sent):
    """A key's column is empty."""
    found = set()
    for _, output in sent.writes:
        facet = output["facets"]["columnLineage"]
        listed = {name: each["inputFields"] for name, each in facet["fields"].items()}
        found |= {
            (
                output["name"],
                column,
                source["name"],
                source["field"],
                way["subtype"] + " masked" * way["masking"],
            )
            for column, sources in (listed | {"": facet.get("dataset", [])}).items()
            for source in sources
            for way in source["transformations"]
        }
    return found


def test_the_demo_gives_them_something_to_get_wrong_and_neither_refuses_an_event(sent):
    assert (len(datasets(sent)), len(sent.writes), len(edges(sent))) == (11, 23, 40)
    assert [each["dead_letters"] for each in sent.forwarding] == [0, 0]


def test_rentgen_has_each_run_with_its_end_and_nests_the_hosts(sent):
    found = sent.rentgen(RUNS)
    assert {(run, STATES[state]) for run, state in found} == {
        (each["run"]["runId"], each["eventType"]) for each in sent.ends
    }
    jobs = sent.rentgen(
        "SELECT j.name, type, p.name AS parent FROM job j JOIN job_type t ON t.id = type_id"
        " LEFT JOIN job p ON p.id = j.parent_job_id"
    )
    assert set(jobs) > {
        ("fraud", "AIRFLOW_DAG", None),
        ("fraud.score_cards", "AIRFLOW_TASK", "fraud"),
        ("dbt-run-fraud", "DBT_JOB", "fraud.score_cards"),
        ("card_features", "SPARK_APPLICATION", "fraud.build_features"),
    }


def test_rentgen_has_each_dataset_once_and_each_write_with_its_rows(sent):
    assert Counter(sent.rentgen("SELECT name FROM dataset")) == Counter((name,) for _, name in datasets(sent))
    found = sent.rentgen(
        "SELECT operation_id, name, num_rows FROM output JOIN dataset d ON d.id = dataset_id"
    )
    assert sorted(found) == sorted(
        (each["run"]["runId"], it["name"], ev.rows(it)) for each, it in sent.writes
    )


def test_rentgen_has_each_column_relation_with_its_type(sent):
    found = sent.rentgen(
        "SELECT t.name, target_column, s.name AS source, source_column, type FROM column_lineage"
        " JOIN dataset s ON s.id = source_dataset_id JOIN dataset t ON t.id = target_dataset_id"
        " JOIN dataset_column_relation USING (fingerprint)"
    )
    assert edges(sent) == {(*ends, WAYS[way]) for *ends, way in found}


def test_marquez_has_each_run_with_its_end_and_its_rows(sent):
    for event in sent.ends:
        run = sent.marquez("jobs", "runs", event["run"]["runId"])
        counts = {
            each["datasetVersionId"]["name"]: each["facets"]["outputStatistics"]["rowCount"]
            for each in run["outputDatasetVersions"]
        }
        assert run["state"] == {"COMPLETE": "COMPLETED", "FAIL": "FAILED"}[event["eventType"]]
        assert counts == {each["name"]: ev.rows(each) for each in event["outputs"]}


def test_marquez_has_each_dataset_and_each_edge_between_columns(sent):
    found = [
        dataset
        for each in sent.marquez("namespaces")["namespaces"]
        for dataset in sent.marquez("namespaces", each["name"], "datasets")["datasets"]
    ]
    assert set(map(ev.identity, found)) == datasets(sent)
    assert {
        (dataset["name"], column["name"], source["dataset"], source["field"])
        for dataset in found
        for column in dataset["columnLineage"] or ()
        for source in column["inputFields"]
    } == {each[:4] for each in edges(sent) if each[1]}


def test_marquez_doubles_only_the_jobs_that_the_docs_name(sent):
    jobs = sent.marquez("namespaces", "default", "jobs")["jobs"]
    assert {each["name"] for each in jobs if not each["parentJobName"]} == {
        "fraud",
        "card_features",
        "dbt-run-fraud",
    }
    assert len(jobs) == len({each["job"]["name"] for each in sent.ends}) + 2
