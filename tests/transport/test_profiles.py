"""What DataHub gets, and that nobody else gets it."""

import copy
import json

import pytest
import requests

from lineage_emitters import OutboxTransport, config, flow
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.events.datahub import adapt
from lineage_emitters.model import DatasetId, Engine, Field, Job, Lineage, Read, Run, State, Write
from lineage_emitters.transport.destinations.choice import destinations_of
from lineage_emitters.transport.journal import Journal
from support import events as ev
from support.datahub import PREFIX, DataHub

FILES, ORDERS = DatasetId("s3://lake", "Raw/Orders"), DatasetId("snowflake://org-a", "DB.SHOP.ORDERS")
TOTALS = DatasetId("postgres://db:5432", "db.shop.Totals")


@pytest.fixture
def datahub():
    with DataHub() as datahub:
        yield datahub


def settings_in(folder, **given):
    variables = {f"LINEAGE_EMITTERS_{key.upper()}": value for key, value in given.items() if key.islower()}
    return config.load(
        {"HOME": str(folder), "LINEAGE_EMITTERS_HOME": str(folder), **given, **variables}, folder
    )


def copying(source, target):
    write = flow.traced(Write(dataset=target, schema=(Field("ID"),)), {"ID": flow.column(source, "ID")})
    return Lineage(reads=(Read(dataset=source, schema=(Field("ID"),)),), writes=(write,))


def run_pipeline(settings):
    """Gives the journal's events."""
    emitter, runs = Emitter(settings), {}
    for name, engine, kind, parent in [
        ("shop", "Airflow", "DAG", None),
        ("shop.load", "Airflow", "TASK", "shop"),
        ("loader", "spark", "APPLICATION", "shop.load"),
        ("loader.write", "spark", "SQL_JOB", "loader"),
        ("hotfix.py", "python", "SCRIPT", None),
        ("dbt-run-shop", "dbt", "JOB", "hotfix.py"),
        ("model.shop.totals", "dbt", "MODEL", "dbt-run-shop"),
    ]:
        job = Job(namespace="prod", name=name, kind=kind, source="airflow/shop")
        above = runs[parent].as_parent() if parent else None
        runs[name] = Run(id=new_run_id(), job=job, engine=Engine(engine, "1"), parent=above)
        emitter.start(runs[name])
    lineages = {"loader.write": copying(FILES, ORDERS), "model.shop.totals": copying(ORDERS, TOTALS)}
    for name, run in reversed(runs.items()):
        emitter.finish(run, State.COMPLETE, lineages.get(name, Lineage()))
    emitter.close()
    return list(Journal(settings.home).events())


def in_order(events):
    return sorted(events, key=lambda event: (event["job"]["name"], event["eventType"]))


def test_datahub_refuses_a_child_as_it_is(tmp_path, datahub):
    root, child = run_pipeline(settings_in(tmp_path))[:2]
    answers = [
        requests.post(f"{datahub.url}/api/v1/lineage", json=each, timeout=20) for each in (root, child)
    ]
    assert [each.status_code for each in answers] == [200, 500]
    assert "Unable to determine orchestrator" in datahub.refusals[0]


def test_datahub_takes_every_event_and_finds_each_parent_under_its_own_orchestrator(tmp_path, datahub):
    run_pipeline(settings_in(tmp_path, url=datahub.url))
    assert (len(datahub.events), datahub.refusals, len(datahub.parents)) == (14, [], 5)
    assert set(datahub.parents.values()) <= datahub.jobs
    assert datahub.is_connected()
    ev.keep("datahub", datahub.events)


def test_only_the_parents_producer_changes_and_only_for_datahub(tmp_path, datahub, backend):
    journal = run_pipeline(settings_in(tmp_path, url=datahub.url, collector=backend.url, profile="datahub"))
    assert in_order(backend.events) == in_order(journal)
    assert "github" not in json.dumps(journal)
    for event in datahub.events:
        event["run"]["facets"].get("parent", {}).update(_producer=event["producer"])
    assert in_order(datahub.events) == in_order(journal)


@pytest.mark.parametrize(
    ("lowercase", "orders", "column", "totals", "files"),
    [
        ("false", "DB.SHOP.ORDERS", "ID", "db.shop.Totals", "lake/Raw/Orders"),
        ("true", "db.shop.orders", "id", "db.shop.totals", "lake/Raw/Orders"),
        ("snowflake, s3", "db.shop.orders", "id", "db.shop.Totals", "lake/raw/orders"),
    ],
)
def test_names_are_lower_cased_as_asked(tmp_path, datahub, lowercase, orders, column, totals, files):
    journal = run_pipeline(settings_in(tmp_path, url=datahub.url, lowercase=lowercase))
    middle = (("snowflake", orders), column)
    assert datahub.column_edges == {((("s3", files), "ID"), middle), (middle, (("postgres", totals), "ID"))}
    assert datahub.is_connected()
    assert list(ev.schema(ev.output_of(datahub.events, "loader.write"))) == [column]
    assert ev.output_of(journal, "loader.write")["name"] == ORDERS.name


@pytest.mark.parametrize(
    ("given", "profile"),
    [
        ({"url": f"http://a{PREFIX}/"}, "datahub"),
        ({"url": "http://a", "endpoint": f"{PREFIX[1:]}/api/v1/lineage"}, "datahub"),
        ({"url": "http://a"}, "plain"),
        ({"url": "http://a", "profile": "DataHub"}, "datahub"),
        ({"url": f"http://a{PREFIX}", "profile": "plain"}, "plain"),
        ({"url": "http://a", "collector": "http://a", "profile": "datahub"}, "plain"),
        ({"OPENLINEAGE__TRANSPORT": '{"type": "http", "url": "http://a", "profile": "datahub"}'}, "datahub"),
    ],
)
def test_the_url_chooses_the_profile_unless_one_is_set(tmp_path, given, profile):
    (destination,), _ = destinations_of(settings_in(tmp_path, **given))
    assert destination.profile.name == profile


def test_each_member_of_a_composite_has_its_own_profile(tmp_path, datahub, backend):
    members = [{"type": "http", "url": backend.url}, {"type": "http", "url": datahub.url, "lowercase": True}]
    transport = json.dumps({"type": "composite", "transports": members})
    journal = run_pipeline(settings_in(tmp_path, OPENLINEAGE__TRANSPORT=transport))
    assert in_order(backend.events) == in_order(journal)
    assert ev.output_of(datahub.events, "loader.write")["name"] == "db.shop.orders"


def test_the_profile_cures_events_that_were_stored_without_it(machine, datahub):
    program = """
import lineage_emitters
with lineage_emitters.track("outer"), lineage_emitters.track("inner"):
    pass
"""
    machine.python("-c", program, LINEAGE_EMITTERS_URL=datahub.url, LINEAGE_EMITTERS_PROFILE="plain")
    assert (bool(datahub.refusals), ev.states(datahub.events, "inner")) == (True, [])
    for command in (["outbox", "retry", "--all"], ["flush"]):
        done = machine.cli(*command, LINEAGE_EMITTERS_URL=datahub.url)
    assert (done.returncode, ev.states(datahub.events, "inner")) == (0, ["START", "COMPLETE"])


def test_a_bad_profile_is_named_and_the_destination_stays(tmp_path):
    transport = json.dumps({"type": "http", "url": f"http://a{PREFIX}", "profile": "datahb"})
    settings = settings_in(tmp_path, OPENLINEAGE__TRANSPORT=transport, lowercase="snowflake://a")
    assert "LINEAGE_EMITTERS_LOWERCASE must be true, false or a list" in settings.errors[0]
    assert 'transport profile must be "auto", "plain" or "datahub"' in settings.errors[1]
    assert destinations_of(settings)[0][0].profile.name == "datahub"


def test_another_integrations_parent_is_changed_only_if_datahub_would_refuse_it(
    tmp_path, datahub, monkeypatch
):
    child = run_pipeline(settings_in(tmp_path / "ours"))[1]
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path))
    transport = OutboxTransport(OutboxTransport.config_class({"url": datahub.url}))
    known = "https://github.com/apache/airflow/tree/providers-openlineage/2.0.0"
    for producer in (known, "https://example.com/scheduler"):
        child["run"]["facets"]["parent"]["_producer"] = producer
        transport.emit(child)
    assert transport.close()
    first, second = (ev.run_facet(event, "parent")["_producer"] for event in datahub.events)
    assert (first, second.rpartition("/")[2]) == (known, "airflow")


def test_symlinks_old_names_and_columns_that_differ_by_case_are_lower_cased_too():
    def source(field):
        return {"namespace": ORDERS.namespace, "name": "D.S.A", "field": field}

    link = {"namespace": "file:/Warehouse", "name": "Shop.T", "type": "TABLE"}
    facets = {
        "lifecycleStateChange": {"previousIdentifier": {"namespace": ORDERS.namespace, "name": "D.S.OLD"}},
        "columnLineage": {
            "fields": {"ID": {"inputFields": [source("X")]}, "Id": {"inputFields": [source("Y")]}},
            "dataset": [source("K")],
        },
    }
    event = {
        "inputs": [
            {"namespace": "file", "name": "/Warehouse/T", "facets": {"symlinks": {"identifiers": [link]}}}
        ],
        "outputs": [{"namespace": ORDERS.namespace, "name": "D.S.B", "facets": facets}],
    }
    adapt(event, ("tables",))
    assert (event["inputs"][0]["name"], link["name"]) == ("/Warehouse/T", "shop.t")
    assert json.dumps(event["outputs"]).count("d.s.") == 5
    assert [each["field"] for each in facets["columnLineage"]["fields"]["id"]["inputFields"]] == ["x", "y"]
    assert facets["columnLineage"]["dataset"][0]["field"] == "k"


def test_an_event_of_an_odd_shape_goes_as_it_is():
    facets = {"schema": 1, "symlinks": {"identifiers": "x"}, "columnLineage": {"fields": [None]}}
    odd = {"run": {"facets": {"parent": []}}, "inputs": 3, "outputs": [None, {"name": 1, "facets": facets}]}
    event = copy.deepcopy(odd)
    adapt(event, ("tables",))
    assert event == odd
