"""The real operators and clients of BigQuery and of the SQL APIs, under real Airflow, against a stand-in."""

import json

import pytest

from support import events as ev
from support.backend import Backend
from support.snowflake import NAMESPACE, PASSWORD, fakesnow
from support.warehouses import BILLED, Warehouses, inputs, outputs, query_ids, run_dag, written

ORDERS = ("bigquery", "acme.shop.orders")
EDGES = {"id": {"orders.id IDENTITY"}, "twice": {"orders.amount TRANSFORMATION"}, "*": {"orders.note FILTER"}}


@pytest.fixture(scope="module")
def ran(warehouse_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apis")
    with Backend() as backend, Warehouses() as apis, fakesnow(folder / "emulators") as snowflake:
        snowflake.sql(
            "CREATE TABLE orders (id int, amount int, note text)", "CREATE TABLE totals (id int, twice int)"
        )
        env = snowflake.environment()
        with_token = json.loads(env["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
        with_token["extra"]["authenticator"] = "programmatic_access_token"
        connections = {
            "API": with_token,
            "AWS_DEFAULT": {"conn_type": "aws", "extra": {"region_name": "eu-west-1"}},
            "GOOGLE_CLOUD_DEFAULT": {
                "conn_type": "google_cloud_platform",
                "extra": {"is_anonymous": True, "project": "acme"},
            },
            "DATABRICKS_DEFAULT": {
                "host": "127.0.0.1",
                "port": apis.port,
                "schema": "http",
                "password": "made-up",
            },
        }
        env |= {f"AIRFLOW_CONN_{name}": json.dumps(each) for name, each in connections.items()}
        env |= dict.fromkeys(("WAREHOUSES", "BIGQUERY_EMULATOR_HOST", "AWS_ENDPOINT_URL"), apis.url)
        env["AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT"] = "60"
        ran = run_dag(warehouse_site, folder, "apis", backend, **env)
    ran.apis = apis
    return ran


def billed(end):
    return ev.run_facet(end, "lineageEmitters_cost")["bytesBilled"]


@pytest.mark.parametrize("case", ["insert", "deferred"])
def test_a_bigquery_job_has_its_tables_its_id_and_its_cost(ran, case):
    end = ran.end(f"bigquery_{case}")
    (output,) = end["outputs"]
    assert (inputs(end), ev.identity(output)) == ({ORDERS}, ("bigquery", "acme.shop.totals"))
    assert (ev.rows(output), ev.edges(output), ev.gap_kinds(end)) == (3, EDGES, set())
    assert query_ids(end) == [key for key in ran.apis.jobs if key.startswith(case)]
    assert billed(end) == BILLED
    # Only the operator's own method gives these two.
    assert ev.run_facet(end, "bigQueryJob")["billedBytes"] == BILLED
    assert ev.schema(output) == {"id": "INTEGER", "twice": "INTEGER"}


def test_a_task_that_is_paused_has_written_nothing_yet(ran):
    for job in ("apis.bigquery_deferred", "apis.snowflake_deferred"):
        paused = [each for each in ev.of_job(ran.events, job) if each["eventType"] == "RUNNING"]
        assert paused
        assert [each["outputs"] for each in paused if each.get("outputs")] == []


def test_a_query_with_a_destination_writes_it(ran):
    (output,) = ran.end("bigquery_into")["outputs"]
    assert (output["name"], ev.rows(output)) == ("acme.shop.copied", 5)
    assert ev.edges(output) == {name: {f"orders.{name} IDENTITY"} for name in ("id", "amount", "note")}
    assert output["facets"]["lifecycleStateChange"]["lifecycleStateChange"] == "OVERWRITE"


def test_a_load_job_reads_its_folder(ran):
    end = ran.end("bigquery_load")
    assert (inputs(end), written(end)) == ({("gs://lake", "orders")}, {"copied": 4})


@pytest.mark.parametrize("case", ["failed", "load_failed", "dry", "select", "exists"])
def test_a_bigquery_job_that_wrote_no_table_has_no_output(ran, case):
    end = ran.end(f"bigquery_{case}")
    assert (end["outputs"], len(query_ids(end))) == ([], 1)
    assert "unknown_outcome" not in ev.gap_kinds(end)


def test_a_script_has_its_writes_and_if_it_fails_they_are_in_doubt(ran):
    totals = outputs(ran.end("bigquery_script"))["totals"]
    assert (ev.edges(totals), ev.rows(totals)) == (EDGES, None)
    end = ran.end("bigquery_script_failed")
    assert (end["outputs"], billed(end)) == ([], 5)
    assert "unknown_outcome" in ev.gap_kinds(end)


def test_the_jobs_of_a_hook_are_added_up(ran):
    end = ran.end("bigquery_hook")
    assert (written(end), billed(end)) == ({"totals": 6, "copied": 4}, 2 * BILLED)
    assert query_ids(end) == ["first", "second", "load_hook"]


@pytest.mark.parametrize("case", ["insert", "deferred"])
def test_a_statement_of_snowflakes_api_has_the_names_of_the_driver(ran, case):
    end = ran.end(f"snowflake_{case}")
    (output,) = end["outputs"]
    assert inputs(end) == {(NAMESPACE, "SHOP.RAW.ORDERS")}
    assert (ev.identity(output), ev.rows(output)) == ((NAMESPACE, "SHOP.RAW.TOTALS"), None)
    assert ev.edges(output) == {name.upper(): {way.upper() for way in ways} for name, ways in EDGES.items()}
    assert (query_ids(end), ev.gap_kinds(end)) == ([ran.apis.id_of(f"snowflake_{case}")], set())


def test_its_operators_own_method_gives_the_schemas(ran):
    edges = ev.edges(outputs(ran.end("snowflake_star"))["MADE"])
    assert edges == {name: {f"ORDERS.{name} IDENTITY"} for name in ("ID", "AMOUNT", "NOTE")}


def test_its_stage_is_a_dataset_with_a_gap(ran):
    end = ran.end("snowflake_stage")
    assert inputs(end) == {(NAMESPACE, "@SHOP.RAW.LAKE")}
    assert "unknown_dataset" in ev.gap_kinds(end)


def test_what_else_a_subclass_submits_is_not_lost(ran):
    assert set(written(ran.end("snowflake_subclass"))) == {"TOTALS", "COPIED"}


def test_a_statement_that_was_refused_has_done_nothing(ran):
    end = ran.end("snowflake_refused_and_failed")
    assert (end["inputs"], end["outputs"], query_ids(end)) == ([], [], [])


@pytest.mark.parametrize(
    ("service", "namespace", "place"),
    [
        ("athena", "awsathena://athena.eu-west-1.amazonaws.com", "awsdatacatalog.shop"),
        ("databricks", "databricks://127.0.0.1", "acme.shop"),
        ("redshift", "redshift://main.eu-west-1:5439", "acme.public"),
    ],
)
def test_the_other_apis_have_their_tables_and_ids(ran, service, namespace, place):
    end = ran.end(f"{service}_insert")
    assert inputs(end) == {(namespace, f"{place}.orders")}
    assert [ev.identity(each) for each in end["outputs"]] == [(namespace, f"{place}.totals")]
    assert query_ids(end) == [ran.apis.id_of(f"{service}_insert")]


@pytest.mark.parametrize(
    "task",
    [
        *(f"{service}_failed" for service in ("snowflake", "athena", "databricks", "redshift")),
        *(f"{service}_unawaited" for service in ("bigquery", "databricks", "redshift")),
    ],
)
def test_a_write_that_was_not_seen_to_succeed_is_a_gap(ran, task):
    end = ran.end(task)
    assert (end["outputs"], len(query_ids(end))) == ([], 1)
    assert "unknown_outcome" in ev.gap_kinds(end)


def test_so_is_one_that_fails_while_its_task_is_paused(ran):
    end = ran.end("snowflake_deferred_failed")
    assert (end["outputs"], ev.gap_kinds(end)) == ([], {"unknown_outcome"})


def test_no_bound_value_and_no_token_reaches_an_event_or_the_disk(ran):
    ev.assert_well_formed(ran.events)
    assert all(f"private-{n}" in json.dumps(ran.apis.posted) for n in range(1, 5))
    assert (b"private-" in ran.kept, PASSWORD.encode() in ran.kept) == (False, False)
