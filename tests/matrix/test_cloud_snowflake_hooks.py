"""Snowflake's real hook and operators, under real Airflow, against fakesnow."""

import json

import pytest
import requests

from lineage_emitters.transport.journal import Journal
from support import events as ev
from support.backend import Backend
from support.snowflake import NAMESPACE, PASSWORD, fakesnow, moto
from support.warehouses import inputs, outputs, query_ids, run_dag, written

ORDERS = (NAMESPACE, "SHOP.RAW.ORDERS")
TABLES = ("operated", "twice", "undone", "kept", "loaded", "hooked")


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulators")
    with moto(folder, "lake") as s3, fakesnow(folder, s3) as snowflake:
        for name, rows in (("day1", "1,2\n3,4\n"), ("day2", "5,6\n7,8\n")):
            requests.put(f"{s3}/lake/orders/{name}.csv", data=rows, timeout=60).raise_for_status()
        snowflake.sql(
            "CREATE TABLE orders (id int, amount int, note text)",
            "INSERT INTO orders VALUES (1, 10, 'x'), (2, 20, 'y'), (3, 30, 'z')",
            "CREATE STAGE lake URL = 's3://lake/'",
            *(f"CREATE TABLE {name} (k int, v int)" for name in TABLES),
            "CREATE SCHEMA mart",
        )
        yield snowflake


def transport(backend):
    return {"AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": backend.url})}


@pytest.fixture(scope="module")
def ran(warehouse_site, snowflake, tmp_path_factory):
    """As after a move from the official provider, whose settings are still there."""
    with Backend() as backend:
        env = {**snowflake.environment(), **transport(backend), "AIRFLOW__OPENLINEAGE__DISABLED": "true"}
        return run_dag(warehouse_site, tmp_path_factory.mktemp("hooks"), "hooks", backend, **env)


def test_an_operators_write_has_its_name_its_rows_and_its_edges(ran, snowflake):
    end = ran.end("operator")
    (output,) = end["outputs"]
    assert (inputs(end), ev.identity(output)) == ({ORDERS}, (NAMESPACE, "SHOP.RAW.OPERATED"))
    assert ev.rows(output) == snowflake.count("operated") == 3
    assert ev.edges(output) == {
        "K": {"ORDERS.ID IDENTITY"},
        "V": {"ORDERS.AMOUNT TRANSFORMATION"},
        "*": {"ORDERS.NOTE FILTER"},
    }
    assert (len(query_ids(end)), ev.gap_kinds(end)) == (1, set())


def test_a_script_is_followed_into_another_schema(ran):
    made = outputs(ran.end("script"))
    assert {each["name"] for each in made.values()} == {"SHOP.RAW.TWICE", "SHOP.MART.MADE"}
    assert ev.edges(made["MADE"]) == {"K": {"TWICE.K IDENTITY"}, "V": {"TWICE.V IDENTITY"}}


def test_a_task_that_fails_has_only_what_it_committed(ran, snowflake):
    undone, kept = ran.end("failed"), ran.end("failed_late")
    assert (undone["eventType"], written(undone), snowflake.count("undone")) == ("FAIL", {}, 0)
    assert (kept["eventType"], written(kept), snowflake.count("kept")) == ("FAIL", {"KEPT": 3}, 3)


def test_what_both_the_hook_and_the_driver_tell_of_is_counted_once(ran, snowflake):
    end = ran.end("hook")
    assert written(end) == {"HOOKED": snowflake.count("hooked")} == {"HOOKED": 5}
    returned = ran.airflow.sql("SELECT value FROM xcom WHERE task_id = 'hook'")
    assert query_ids(end).count(json.loads(returned)) == 1


def test_a_load_from_a_stage_reads_the_folder_behind_it(ran, snowflake):
    end = ran.end("copy")
    assert inputs(end) == {("s3://lake", "orders")}
    assert [(ev.identity(each), ev.rows(each)) for each in end["outputs"]] == [
        ((NAMESPACE, "SHOP.RAW.LOADED"), snowflake.count("loaded"))
    ]
    assert written(end) == {"LOADED": 4}


def test_a_checks_results_are_on_the_table_that_it_read(ran):
    (table,) = ran.end("check")["inputs"]
    assert ev.identity(table) == ORDERS
    assert "dataQualityAssertions" in {*table["facets"], *table["inputFacets"]}


def test_each_task_is_one_run_and_the_provider_sends_nothing(ran):
    ev.assert_well_formed(ran.events)
    assert [each["job"]["name"] for each in ran.events if "lineage-emitters" not in each["producer"]] == []


def test_no_bound_value_and_no_password_reaches_an_event_or_the_disk(ran):
    assert (b"private-" in ran.kept, PASSWORD.encode() in ran.kept) == (False, False)


def test_in_a_trial_the_providers_events_for_a_query_are_sent_once(warehouse_site, snowflake, tmp_path):
    with Backend() as backend:
        env = {**snowflake.environment(), **transport(backend), "LINEAGE_EMITTERS_SHADOW": "true"}
        env["AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT"] = "60"
        ran = run_dag(warehouse_site, tmp_path, "shadow", backend, **env)
    assert ev.states(ran.events, "shadow.check.query.1") == ["START", "COMPLETE"]
    ours = ev.end_of(list(Journal(tmp_path / "lineage-home").events()), "shadow.check")
    assert "dataQualityAssertions" in json.dumps(ours["inputs"])
