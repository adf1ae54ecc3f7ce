"""The demo, from its files to a backend: three real hosts make one graph, in which a fault is found."""

import getpass
import json
import re
import shlex
import socket
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from support import ROOT, hosts
from support import events as ev
from support.backend import Backend

SPARK_WRITE = "card_features.write.data/card_features"

# For each job that writes: what holds its rows, and its edges.
WRITES = {
    "fraud.load_payments": (
        "raw.payments",
        {
            "payment_id": {"payments.payment_id IDENTITY"},
            "card_id": {"payments.card_id IDENTITY"},
            "merchant_id": {"payments.merchant_id IDENTITY"},
            "amount": {"payments.amount_cents TRANSFORMATION"},
            "paid_at": {"payments.paid_at IDENTITY"},
            "*": {"payments.status FILTER"},
        },
    ),
    "fraud.load_merchants": (
        "raw.merchants",
        {name: {f"merchants.{name} IDENTITY"} for name in ("id", "name", "country")},
    ),
    "fraud.export_payments": (
        "'{data}/payments.parquet'",
        {
            **{
                name: {f"payments.{name} IDENTITY"} for name in ("payment_id", "card_id", "amount", "paid_at")
            },
            "country": {"merchants.country IDENTITY"},
            "*": {"payments.merchant_id JOIN", "merchants.id JOIN"},
        },
    ),
    SPARK_WRITE: (
        "'{data}/card_features/*.parquet'",
        {
            "card_id": {"payments.card_id IDENTITY"},
            "payments": {"payments.payment_id AGGREGATION masked"},
            "mean_amount": {"payments.amount AGGREGATION"},
            "max_amount": {"payments.amount AGGREGATION"},
            "countries": {"payments.country AGGREGATION masked"},
            "*": {"payments.card_id GROUP_BY"},
        },
    ),
    "model.fraud.card_risk": (
        "analytics.card_risk",
        {
            "card_id": {"card_features.card_id IDENTITY"},
            "countries": {"card_features.countries IDENTITY"},
            "risk_score": {
                "card_features.max_amount TRANSFORMATION",
                "card_features.mean_amount TRANSFORMATION",
            },
            "*": {"card_features.payments FILTER"},
        },
    ),
    "model.fraud.payment_features": (
        "analytics.payment_features",
        {
            "payment_id": {"payments.payment_id IDENTITY"},
            "amount": {"payments.amount IDENTITY"},
            "times_usual": {"payments.amount TRANSFORMATION", "card_features.mean_amount TRANSFORMATION"},
            "*": {"payments.card_id JOIN", "card_features.card_id JOIN"},
        },
    ),
    "fraud.score_payments": (
        "analytics.payment_scores",
        {
            "payment_id": {"payment_features.payment_id IDENTITY"},
            "score": {
                "payment_features.amount TRANSFORMATION",
                "payment_features.times_usual TRANSFORMATION",
            },
        },
    ),
    "model.fraud.cards_to_review": (
        "analytics.cards_to_review",
        {
            "card_id": {"card_risk.card_id IDENTITY"},
            "risk_score": {"card_risk.risk_score IDENTITY"},
            "*": {"card_risk.risk_score FILTER", "card_risk.countries FILTER"},
        },
    ),
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "with a space"
    with Backend() as backend:
        command = [hosts.bin_of("airflow") / "python", ROOT / "examples/fraud/demo.py", "--folder", folder]
        done = hosts.run(command, ROOT, hosts.environment(folder, backend.url))
    assert done.returncode == 0, done.stdout + done.stderr
    ev.keep("demo", backend.events)
    good, faulty, gated = (
        [each for each in backend.events if ev.commit_of(each) == commit]
        for commit in hosts.git(folder / "project", "rev-list", "--reverse", "HEAD").split()
    )
    return SimpleNamespace(
        everything=backend.events,
        events=good,
        faulty=faulty,
        gated=gated,
        said=done.stdout,
        folder=folder,
        data=folder / "project/data",
    )


def ask(demo, *arguments):
    command = [hosts.bin_of("airflow") / "lineage-emitters", *arguments, "--journal", "--json"]
    done = hosts.run(command, demo.folder / "project", hosts.environment(demo.folder))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_run_starts_and_ends_once_and_the_dag_run_comes_first(demo):
    ev.assert_well_formed(demo.everything)
    for events in (demo.events, demo.faulty):
        assert [(each["job"]["name"], each["eventType"]) for each in (events[0], events[-1])] == [
            ("fraud", "START"),
            ("fraud", "COMPLETE"),
        ]
    assert hosts.warnings_in((demo.folder / "hosts.log").read_text()) == []


def test_the_backend_gets_what_the_journal_holds(demo):
    journalled = [json.loads(line) for line in (demo.folder / "events.jsonl").read_text().splitlines()]
    assert sorted(demo.everything, key=json.dumps) == sorted(journalled, key=json.dumps)


@pytest.mark.parametrize("job", WRITES)
def test_an_output_has_its_schema_its_edges_and_its_true_row_count(demo, job):
    holder, expected = WRITES[job]
    output = ev.output_of(demo.faulty, job)
    counted = hosts.ask_duckdb(
        "dbt", demo.data / "warehouse.duckdb", f"SELECT count(*) FROM {holder.format(data=demo.data)}"
    )

    assert ev.rows(output) == counted > 0
    assert ev.edges(output) == expected
    assert set(ev.schema(output)) == set(expected) - {"*"}
    assert all(ev.schema(output).values())
    assert ev.gap_kinds(ev.end_of(demo.faulty, job)) == set()


def test_no_other_run_claims_a_write(demo):
    assert sorted(event["job"]["name"] for event in demo.events if event["outputs"]) == sorted(WRITES)


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ("fraud.load_payments", "fraud.export_payments"),
        ("fraud.export_payments", SPARK_WRITE),
        (SPARK_WRITE, "model.fraud.card_risk"),
        ("model.fraud.card_risk", "model.fraud.cards_to_review"),
        ("fraud.export_payments", "model.fraud.payment_features"),
        ("model.fraud.payment_features", "fraud.score_payments"),
    ],
)
def test_what_one_job_writes_the_next_reads_under_the_same_name(demo, writer, reader):
    written = ev.output_of(demo.events, writer)
    read = {ev.identity(each): each for each in ev.end_of(demo.events, reader)["inputs"]}
    assert list(ev.schema(read[ev.identity(written)])) == list(ev.schema(written))


def test_airflow_and_dbt_name_the_warehouse_alike(demo):
    namespace = f"duckdb://{demo.data}/warehouse.duckdb".replace(" ", "+20")
    assert ev.identity(ev.output_of(demo.events, "fraud.load_payments")) == (
        namespace,
        "warehouse.raw.payments",
    )
    assert ev.identity(ev.output_of(demo.events, "model.fraud.card_risk")) == (
        namespace,
        "warehouse.analytics.card_risk",
    )


@pytest.mark.parametrize(
    ("child", "parent"),
    [
        ("card_features", "fraud.build_features"),
        (SPARK_WRITE, "card_features"),
        ("dbt-run-fraud", "fraud.score_cards"),
        ("model.fraud.card_risk", "dbt-run-fraud"),
    ],
)
def test_spark_and_dbt_runs_hang_under_their_airflow_tasks(demo, child, parent):
    event = ev.end_of(demo.events, child)
    assert ev.parent_id(event) == ev.end_of(demo.events, parent)["run"]["runId"]
    assert ev.run_facet(event, "parent")["root"]["run"]["runId"] == demo.events[0]["run"]["runId"]


def test_a_retry_is_its_own_run_and_the_rolled_back_try_wrote_nothing(demo):
    _, failed, _, retried = ev.of_job(demo.events, "fraud.load_merchants")
    assert (failed["eventType"], failed["outputs"]) == ("FAIL", [])
    assert ev.error_of(failed) == "ConnectionError: the merchant registry did not answer"
    assert retried["run"]["runId"] != failed["run"]["runId"]


def test_every_event_names_the_commit_of_its_dag_run_and_who_wrote_that(demo):
    assert demo.everything == demo.events + demo.faulty + demo.gated
    assert set(map(ev.author_of, demo.events)) == {("demo", "Score payments for fraud")}
    assert set(map(ev.author_of, demo.faulty)) == {("demo-colleague", "Round amounts to the cent")}


def test_a_task_says_who_ran_it_and_where(demo):
    for event in ev.of_job(demo.events, "fraud.score_payments"):
        who = ev.run_facet(event, "lineageEmitters_principal")
        assert (who["user"], who["host"]) == (getpass.getuser(), socket.gethostname())


def test_the_scores_go_wrong_though_no_run_fails(demo):
    assert re.findall(r"flags ([\d,]+) of 4,729", demo.said) == ["43", "4,365"]
    assert {each["eventType"] for each in demo.faulty} == {"START", "COMPLETE"}


def test_why_names_the_faulty_run_its_commit_and_its_author_first(demo):
    culprit = ev.end_of(demo.faulty, "fraud.load_payments")
    answer = ask(demo, "why", "payment_scores", "--column", "score")
    first = answer["changes"][0]

    assert (first["kind"], first["run"], first["commit"], first["author"]) == (
        "sql",
        culprit["run"]["runId"],
        ev.commit_of(culprit),
        "demo-colleague",
    )
    assert any(line.startswith("+") and "round(amount_cents, 2)" in line for line in first["diff"])
    columns = {each["name"].rpartition("/")[2]: each["columns"] for each in answer["datasets"]}
    assert "amount_cents" in columns["payments.csv"]
    printed = demo.said.partition("--column score --journal\n")[2]
    assert ev.commit_of(culprit)[:7] in printed
    assert "demo-colleague" in printed


def test_impact_reaches_the_scores_and_the_dashboard_with_its_owner(demo):
    answer = ask(demo, "impact", "raw.payments", "--column", "amount")
    columns = {each["name"]: each["columns"] for each in answer["datasets"]}
    assert columns["warehouse.analytics.payment_scores"] == ["score"]
    assert [(each["kind"], each["owners"]) for each in answer["consumers"]] == [("dashboard", ["risk-team"])]


def test_the_gate_stops_the_third_run_before_the_model_reads(demo):
    assert ev.states(demo.gated, "fraud.gate") == ev.states(demo.gated, "fraud") == ["START", "FAIL"]
    assert ev.of_job(demo.gated, "fraud.score_payments") == []
    said = "warehouse.analytics.payment_features violates upstream_healthy: the test usual_amounts warned"
    assert said in ev.error_of(ev.end_of(demo.gated, "fraud.gate"))
    assert said in demo.said


def after(events, **duration):
    return datetime.fromisoformat(events[-1]["eventTime"].replace("Z", "+00:00")) + timedelta(**duration)


def checked(demo, dataset, rule, at, tags=""):
    """Each violation's message, by other rules than the demo's own."""
    file = demo.folder / "other.toml"
    file.write_text(f'[tags]\n{tags}\n[[rules]]\ndataset = "{dataset}"\n{rule}')
    command = [
        hosts.bin_of("airflow") / "lineage-emitters",
        "check",
        "--at",
        at.isoformat(),
        "--json",
        "--strict",
    ]
    done = hosts.run(
        command, demo.folder, {**hosts.environment(demo.folder), "LINEAGE_EMITTERS_CONFIG": str(file)}
    )
    messages = [each["message"] for each in json.loads(done.stdout)["violations"]]
    assert done.returncode == bool(messages), done.stdout + done.stderr
    return messages


def test_a_tag_crosses_three_hosts_and_a_join_or_a_count_stops_it(demo):
    rule, at = 'never_receives = "secret"', after(demo.gated)
    assert checked(demo, "cards_to_review", rule, at, 'secret = "payments.csv.card_id"') == [
        "it receives secret: data/payments.csv.card_id -> warehouse.raw.payments.card_id"
        " -> data/payments.parquet.card_id -> data/card_features.card_id"
        " -> warehouse.analytics.card_risk.card_id -> warehouse.analytics.cards_to_review.card_id"
    ]
    assert checked(demo, "payment_scores", rule, at, 'secret = "payments.csv.card_id"') == []
    assert checked(demo, "card_risk", rule, at, 'secret = "raw.merchants.country"') == []


def test_freshness_and_deadlines_blame_the_first_job(demo):
    rule, blame = 'fresh_within = "1h"', "To blame: fraud.load_"
    assert checked(demo, "payment_scores", rule, after(demo.faulty, minutes=59), "") == []
    assert blame in checked(demo, "payment_features", rule, after(demo.gated, minutes=61))[0]

    opens, due = after(demo.gated, hours=-1), after(demo.gated, hours=1)
    rule = f'ready_after = "{opens:%H:%M}"\nready_by = "{due:%H:%M}"'
    assert checked(demo, "payment_features", rule, after(demo.gated, hours=2)) == []
    assert blame in checked(demo, "payment_features", rule, after(demo.gated, hours=26))[0]


def test_the_fault_shows_as_a_changed_type_and_as_a_warning_upstream(demo):
    (changed,) = checked(demo, "raw.payments", "schema = true", after(demo.faulty))
    assert changed.endswith("retyped amount from DOUBLE to BIGINT")
    assert checked(demo, "raw.payments", "schema = true", after(demo.gated)) == []

    rule = 'upstream_healthy = "strict"'
    assert checked(demo, "payment_scores", rule, after(demo.events)) == []
    assert "usual_amounts warned" in checked(demo, "payment_scores", rule, after(demo.faulty))[0]


def test_the_last_line_is_the_command_that_opens_the_page(demo):
    assert shlex.split(demo.said.splitlines()[-1]) == [
        f"LINEAGE_EMITTERS_HOME={demo.folder}/lineage-home",
        f"LINEAGE_EMITTERS_CONFIG={demo.folder}/project/lineage.toml",
        ".venvs/airflow/bin/lineage-emitters",
        "serve",
        "--journal",
    ]


def test_it_names_the_one_source_that_never_emitted(demo):
    table = demo.said.partition("SCHEDULE\n")[2].partition("\n\n")[0].splitlines()
    assert [line.split()[:2] for line in table] == [
        ["never_seen", "spark/chargebacks"],
        ["It", "was"],
        ["healthy", "airflow/fraud"],
        ["healthy", "dbt/fraud"],
        ["healthy", "spark/card_features"],
    ]
