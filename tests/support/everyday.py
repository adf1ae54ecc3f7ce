"""What the `everyday` DAG must report, however it is run. Test modules import these tests, and give them
the fixture `everyday`, with its `events` and its `airflow`."""

import json
import re

import pytest

from support import events as ev
from support.airflow import DATE, IS_2

SETTINGS = {
    "AIRFLOW__OPENLINEAGE__DISABLED_FOR_OPERATORS": "some.Other; custom.Disabled",
    "AIRFLOW__OPENLINEAGE__EXTRACTORS": "extracting.Extractor",
    "AIRFLOW__OPENLINEAGE__NAMESPACE": "prod",
    "LINEAGE_EMITTERS_VARIABLES": "STAGE, UNSET, WAREHOUSE",
    "LINEAGE_EMITTERS_COLUMN_PROFILES": "shop.by_*, shop.paused, shop.kept, shop.mapped_?, handed.main.*",
    "STAGE": "blue",
}
BY_REGION = {
    "region": {"customers.region IDENTITY"},
    "total": {"orders.amount AGGREGATION"},
    "*": {"customers.id JOIN", "orders.customer_id JOIN", "customers.region GROUP_BY"},
}
IDS = {"id": {"customers.id IDENTITY"}}
# Each task's inputs, and its one output with its rows and edges.
WRITTEN = {
    "qualified": ("customers orders", "by_region", 2, BY_REGION),
    "unqualified": ("customers orders", "by_region_2", 2, BY_REGION),
    "star": (
        "orders",
        "copied",
        10,
        {name: {f"orders.{name} IDENTITY"} for name in ("id", "customer_id", "amount", "day")},
    ),
    "script": (
        "orders",
        "totals",
        5,
        {
            "customer_id": {"orders.customer_id IDENTITY"},
            "total": {"orders.amount AGGREGATION"},
            "*": {"orders.customer_id GROUP_BY"},
        },
    ),
    "update": (
        "customers updated",
        "updated",
        5,
        {"region": {"customers.region IDENTITY"}, "*": {"customers.id FILTER", "updated.id FILTER"}},
    ),
    "merge": (
        "customers merged",
        "merged",
        5,
        {**IDS, "region": {"customers.region IDENTITY"}, "*": {"customers.id JOIN", "merged.id JOIN"}},
    ),
    "call": (
        "orders",
        "audit",
        None,
        {"order_id": {"orders.id IDENTITY"}, "amount": {"orders.amount IDENTITY"}},
    ),
    "templated": (
        "orders",
        "daily",
        1,
        {
            "day": {"orders.day IDENTITY"},
            "total": {"orders.amount AGGREGATION"},
            "*": {"orders.day FILTER", "orders.day GROUP_BY"},
        },
    ),
    "search_path": ("customers", "found", 5, IDS),
    "committed_then_raises": ("customers", "kept", 5, IDS),
}


def end(everyday, task):
    return ev.end_of(everyday.events, f"everyday.{task}")


def names(datasets):
    return sorted(ev.short(each["name"]) for each in datasets)


def counts(event):
    return {ev.short(each["name"]): ev.rows(each) for each in event["outputs"]}


def test_every_run_starts_and_ends_once(everyday):
    ev.assert_well_formed(everyday.events)
    ends = {
        e["job"]["name"].partition(".")[2]: e["eventType"]
        for e in everyday.events
        if e["eventType"] in ev.ENDS
    }
    failing = {"", "division", "committed_then_raises", "bad_template", "describing_fails"}
    assert {name for name, state in ends.items() if state != "COMPLETE"} == failing
    assert {ends[name] for name in failing} == {"FAIL"}
    assert ev.states(everyday.events, "everyday.mapped").count("COMPLETE") == 2
    assert ev.states(everyday.events, "everyday.skipping") == ["START", "COMPLETE"]
    assert "UndefinedError" in ev.error_of(end(everyday, "bad_template"))


def test_tasks_that_never_ran_have_no_run_and_show_in_the_dags_end(everyday):
    states = ev.run_facet(ev.end_of(everyday.events, "everyday"), "airflowState")["tasksState"]
    assert (states["after_skip"], states["after_failure"]) == ("skipped", "upstream_failed")
    assert not [each for each in everyday.events if ".after_" in each["job"]["name"]]


@pytest.mark.parametrize("task", WRITTEN)
def test_a_task_reports_its_tables_edges_and_rows(everyday, task):
    inputs, table, rows, edges = WRITTEN[task]
    event, airflow = end(everyday, task), everyday.airflow
    (output,) = event["outputs"]
    assert ev.identity(output) == (
        f"postgres://127.0.0.1:{airflow.site.port}",
        f"{airflow.warehouse}.shop.{table}",
    )
    assert (names(event["inputs"]), ev.rows(output), ev.edges(output)) == (inputs.split(), rows, edges)
    assert rows in (None, airflow.count(table))
    assert all(all(ev.schema(each).values()) for each in (*event["inputs"], output))
    assert ev.gap_kinds(event) == set()


def test_no_task_is_credited_with_another_tasks_sql_or_with_airflows(everyday):
    ends = [each for each in everyday.events if each["eventType"] in ev.ENDS]
    written = [name for event in ends for name in names(event["outputs"])]
    assert len(written) == len(set(written))
    assert everyday.airflow.database not in json.dumps(everyday.events)
    mapped = [counts(each) for each in ends if each["job"]["name"] == "everyday.mapped"]
    assert sorted(mapped, key=str) == [{"mapped_1": 1}, {"mapped_2": 2}]


def test_hooks_cursors_drivers_and_sqlalchemy_are_seen_alike(everyday):
    assert counts(end(everyday, "hook")) == {"by_hook": 5, "bound": 1}
    drivers = end(everyday, "drivers")
    assert counts(drivers) == {f"by_{way}": 5 for way in ("cursor", "psycopg", "psycopg2", "sqlalchemy")}
    assert (names(drivers["inputs"]), ev.gap_kinds(drivers)) == (["customers"], set())


def test_the_named_tables_of_a_task_that_succeeds_have_a_column_profile(everyday):
    outputs = {ev.short(each["name"]): each for event in everyday.events for each in event["outputs"]}
    copies = [f"by_{way}" for way in ("hook", "cursor", "psycopg", "psycopg2", "sqlalchemy")]
    assert {name: found for name, each in outputs.items() if (found := ev.profile(each))} == {
        **dict.fromkeys(copies, (5, {"id": (0, 5)})),
        **dict.fromkeys(("by_region", "by_region_2"), (2, {"region": (0, 2), "total": (0, 2)})),
        **dict.fromkeys(("given", "taken"), (3, {"n": (1, 1)})),
        "mapped_1": (1, {"id": (0, 1)}),
        "mapped_2": (2, {"id": (0, 2)}),
        "paused": (6, {"id": (0, 6)}),
    }
    assert len({ev.checksum(outputs[name]) for name in copies} - {None}) == 1


def test_a_profile_is_taken_and_its_duckdb_file_is_free_before_the_next_task_starts(everyday):
    given, taken = (end(everyday, task) for task in ("gives", "takes"))
    assert (given["inputs"], names(taken["inputs"])) == ([], ["given"])
    assert ev.checksum(given["outputs"][0]) == ev.checksum(taken["outputs"][0]) is not None


def test_a_write_that_was_rolled_back_is_no_output_even_if_it_is_an_outlet(everyday):
    failed, caught = end(everyday, "division"), end(everyday, "rolled_back")
    assert (failed["outputs"], caught["outputs"], everyday.airflow.count("undone")) == ([], [], 0)
    assert ev.run_facet(failed, "lineageEmitters_error")["sqlState"] == "22012"
    assert ev.gap_kinds(caught) == {"unknown_outcome"}


def test_procedures_and_views_are_traced_through_their_definitions(everyday):
    (routine,) = end(everyday, "call")["job"]["facets"]["lineageEmitters_routines"]["routines"]
    assert (ev.short(routine["name"]), len(routine["sha256"])) == ("fill_audit", 64)
    assert "orders.amount IDENTITY" in ev.edges(ev.output_of(everyday.events, "everyday.view"))["worth"]


def test_the_slice_is_the_sqls_or_else_the_data_interval(everyday):
    shown, nominal = (ev.output_of(everyday.events, f"everyday.{task}") for task in ("templated", "star"))
    assert shown["outputFacets"]["subset"]["outputCondition"]["right"]["value"] == DATE[:10]
    told = nominal["outputFacets"]["lineageEmitters_slice"]
    assert (told["nominal"], told["start"][:10]) == (True, DATE[:10])


def test_a_deferred_task_is_one_run_whose_end_tells_all(everyday):
    assert ev.states(everyday.events, "everyday.deferring") == ["START", "RUNNING", "COMPLETE"]
    assert counts(end(everyday, "deferring")) == {"paused": everyday.airflow.count("paused")} == {"paused": 6}


def test_another_database_is_reported_from_its_hook_with_its_commit_unseen(everyday):
    event = end(everyday, "sqlite")
    assert (names(event["inputs"]), counts(event)) == (["a"], {"b": 2})
    assert ev.edges(event["outputs"][0]) == {"n": {"a.x IDENTITY"}, "*": {"a.x FILTER"}}
    assert ev.gap_kinds(event) == {"unknown_outcome"}


def test_an_operators_own_lineage_is_passed_on_less_what_cannot_be_right(everyday):
    event = end(everyday, "describing")
    assert list(map(ev.identity, event["inputs"])) == [("s3://raw", "in")]
    assert (counts(event), ev.edges(event["outputs"][0])) == ({"loaded": 7}, {"id": {"in.id TRANSFORMATION"}})
    assert (ev.run_facet(event, "externalQuery")["externalQueryId"], ev.gap_kinds(event)) == (
        "job-1",
        {"untraced_column"},
    )
    failed = end(everyday, "describing_fails")
    assert (failed["outputs"], ev.gap_kinds(failed)) == ([], {"unknown_outcome"})


def test_the_providers_settings_for_extractors_and_operators_hold(everyday):
    assert ev.identity(ev.output_of(everyday.events, "everyday.extracted")) == (
        "kafka://broker:9092",
        "extracted",
    )
    assert ev.of_job(everyday.events, "everyday.disabled") == []


def test_assets_and_files_that_hooks_touch_are_datasets(everyday):
    event = end(everyday, "assets")
    assert set(map(ev.identity, event["inputs"])) == {("s3://lake", "raw"), ("airflow-asset", "a_name")}
    assert set(map(ev.identity, event["outputs"])) == {
        ("postgres://elsewhere:5432", "db.shop.t"),
        ("gs://lake", "late"),
        ("file", str(everyday.airflow.scratch / "note.txt")),
    }


def test_a_task_that_we_cannot_see_into_says_so(everyday):
    assert ev.gap_kinds(end(everyday, "psql")) == {"unobserved"}


def test_sql_that_is_too_deep_to_parse_gives_a_gap_and_one_warning(everyday):
    assert ev.gap_kinds(end(everyday, "unparsed")) == {"limit", "untraced_column"}
    (warning,) = everyday.warnings
    assert "everyday.unparsed" in warning


def test_a_script_that_is_tracked_inside_a_task_adds_to_the_task(everyday):
    (model,) = end(everyday, "tracked")["inputs"]
    assert (model["name"], model["facets"]["version"]["datasetVersion"]) == ("fraud", "3")
    assert ev.of_job(everyday.events, "inside") == []


def test_a_run_carries_its_context(everyday):
    event = end(everyday, "hook")
    job, details = event["job"]["facets"], ev.run_facet(event, "lineageEmitters_host")["details"]
    assert (details["tryNumber"], details["runType"], details["clearNumber"]) == (1, "manual", 0)
    assert IS_2 or details["triggeringUser"] == everyday.user
    assert (job["ownership"]["owners"], job["tags"]["tags"][0]["key"]) == ([{"name": "bob"}], "finance")
    assert job["documentation"]["description"] == "Through the hook."
    assert {ev.commit_of(each) for each in everyday.events} == {everyday.airflow.site.commit}
    assert "PostgresHook('***').run(copy_into('***'))" in job["sourceCode"]["sourceCode"]
    command = end(everyday, "psql")["job"]["facets"]["sourceCode"]["sourceCode"]
    assert command == "true *** *** {{ conn.wh.password }}"
    params = {each["key"]: each["value"] for each in ev.run_facet(event, "executionParameters")["parameters"]}
    assert (params["region"], params["db_password"], len(params["ids"]) < 1_100) == ("south", "***", True)
    variables = ev.run_facet(event, "environmentVariables")["environmentVariables"]
    assert [each["name"] for each in variables] == ["STAGE", "WAREHOUSE"]


def test_no_password_and_no_bound_value_reaches_an_event_or_the_disk(everyday):
    assert (
        ev.error_of(end(everyday, "committed_then_raises"))
        == "ValueError: no connection to postgres://***@db/shop"
    )
    stored = [
        path.read_text() for path in (everyday.airflow.scratch / "lineage-home").rglob("*") if path.is_file()
    ]
    assert re.findall(".{0,80}hunter22", "".join([json.dumps(everyday.events), *stored])) == []


def test_a_command_with_its_own_environment_gets_its_parent_and_the_macros_agree(everyday):
    env = dict(line.split("=", 1) for line in (everyday.airflow.scratch / "env.txt").read_text().splitlines())
    context, run = json.loads(env["OPENLINEAGE_CONTEXT"]), end(everyday, "own_env")["run"]["runId"]
    assert (context["parent"]["run"]["runId"], env["THEIRS"]) == (run, f"prod/everyday.own_env/{run}")
    assert context["root"] == {
        "job": {"namespace": "prod", "name": "everyday"},
        "run": {"runId": env["OURS"]},
    }
    assert env["LINEAGE_EMITTERS_URL"] == everyday.url


def test_the_spark_operator_hands_over_its_run_as_configuration(everyday):
    arguments = (everyday.airflow.scratch / "spark-arguments.txt").read_text().splitlines()
    run_id = end(everyday, "submit")["run"]["runId"]
    assert {f"spark.openlineage.parentRunId={run_id}", "spark.mine=1"} <= set(arguments)


def test_it_has_the_providers_airflow_facets_without_what_may_hold_data(everyday):
    task = ev.end_of(everyday.events, "everyday.committed_then_raises")["run"]
    start = ev.of_job(everyday.events, "everyday")[0]
    facet, layout = task["facets"]["airflow"], start["job"]["facets"]["airflow"]["tasks"]

    assert (facet["taskUuid"], facet["taskInstance"]["try_number"]) == (task["runId"], 1)
    assert (facet["dag"]["tags"], facet["task"]["downstream_task_ids"]) == (
        "['finance']",
        "['after_failure']",
    )
    assert facet["dagRun"]["run_id"] == start["run"]["facets"]["airflowDagRun"]["dagRun"]["run_id"]
    assert "south" not in json.dumps(facet)
    assert layout["committed_then_raises"]["downstream_task_ids"] == ["after_failure"]
    assert layout["star"]["operator"] == "airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"
