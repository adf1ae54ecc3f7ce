"""JDBC against a private Postgres: spark_jobs/databases.py. Its facts are kept, and then imported."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from support import events as ev
from support import hosts, spark
from support.backend import Backend
from support.postgres import private_postgres

SCHEMA = """
CREATE SCHEMA shop;
CREATE TABLE shop.cards AS SELECT i AS id, 'owner ' || i AS owner FROM generate_series(1, 5) i;
CREATE TABLE shop.strict (id bigint NOT NULL, owner text)
"""
SCRIPT = """
import lineage_emitters, psycopg, sys
with lineage_emitters.track("count"), psycopg.connect(sys.argv[1]) as connection:
    connection.execute("SELECT count(*) FROM orders")
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    commit = spark.project(folder)
    with private_postgres() as (port, psql), Backend() as backend:
        psql(SCHEMA)
        env = spark.environment(folder, backend.url)
        flags = f"$(lineage-emitters spark-args --jars {spark.connectors('postgresql')})"
        ours = {
            "spark.lineageEmitters.python": "/no/python",
            "spark.lineageEmitters.copy": f"file://{folder}/copies",
        }
        done = hosts.run(
            f"spark-submit {flags} {spark.conf(ours)} jobs/databases.py {port}",
            folder,
            env,
        )
        assert done.returncode == 0, done.stderr[-4000:]
        before = list(backend.events)
        imports = [
            hosts.run(f"lineage-emitters import spark {each} --json", folder, env)
            for each in ("copies", "facts")
        ]
        subprocess.run(
            [sys.executable, "-c", SCRIPT, f"host=127.0.0.1 port={port} user=postgres"],
            env=env,
            cwd=folder,
            check=True,
        )
        strict = int(psql("SELECT count(*) FROM shop.strict"))
    ev.keep("spark_jdbc", backend.events)
    return SimpleNamespace(
        **locals(),
        events=sorted(backend.events, key=lambda each: each["eventTime"]),
        server=f"postgres://127.0.0.1:{port}",
    )


def test_a_table_has_the_name_that_the_other_hosts_give_it(job):
    (captured,) = ev.end_of(job.events, "count")["inputs"]
    made, added = spark.outputs(job.events, "app.write.postgres.public.orders")

    assert (
        ev.identity(made)
        == ev.identity(added)
        == ev.identity(captured)
        == (job.server, "postgres.public.orders")
    )
    assert [(spark.change(each), ev.rows(each)) for each in (made, added)] == [("CREATE", 7), (None, 2)]
    assert ev.edges(made)["amount"] == {"orders.amount IDENTITY"}
    assert spark.read(ev.end_of(job.events, "app.write.postgres.public.orders")) == {"orders": 7}
    assert spark.change(ev.output_of(job.events, "app.write.postgres.shop.Mixed")) == "OVERWRITE"


def test_a_read_counts_the_rows_that_the_database_gave(job):
    end = ev.end_of(job.events, "app.write.out/table")
    assert (ev.identity(end["inputs"][0]), spark.read(end)) == (
        (job.server, "postgres.shop.cards"),
        {"cards": 2},
    )


def test_a_query_is_traced_to_its_tables(job):
    end = ev.end_of(job.events, "app.write.out/query")
    assert {ev.identity(each) for each in end["inputs"]} == {
        (job.server, "postgres.shop.cards"),
        (job.server, "postgres.public.orders"),
    }
    assert ev.edges(end["outputs"][0]) == {
        "owner": {"cards.owner IDENTITY"},
        "total": {"orders.amount AGGREGATION"},
        "*": {
            "orders.person JOIN",
            "cards.id JOIN",
            "orders.note FILTER",
            "cards.owner FILTER",
            "cards.id FILTER",
            "cards.owner GROUP_BY",
        },
    }
    assert ev.edges(ev.output_of(job.events, "app.write.out/star")) == {"owner": {"cards.owner IDENTITY"}}


def test_a_failed_write_keeps_what_its_tasks_committed(job):
    failed = ev.end_of(job.events, "app.write.postgres.shop.strict")
    assert (failed["eventType"], ev.gap_kinds(failed)) == ("FAIL", {"unknown_outcome"})
    assert "not-null constraint" in ev.error_of(failed)
    assert ev.rows(failed["outputs"][0]) == job.strict == 2


def test_the_jdbc_catalog_gives_the_same_names(job):
    outputs = [each for event in job.events for each in event["outputs"] if "copied" in each["name"]]
    assert {ev.identity(each) for each in outputs} == {(job.server, "postgres.shop.copied")}
    assert [(spark.change(each), ev.rows(each)) for each in outputs] == [
        ("CREATE", 5),
        (None, 7),
        ("ALTER", None),
        ("DROP", None),
    ]
    assert [ev.edges(each) for each in outputs[:2]] == [
        {"owner": {"cards.owner IDENTITY"}},
        {"owner": {"orders.note IDENTITY"}},
    ]
    assert list(ev.schema(outputs[2])) == ["owner", "more"]


def test_dropping_sparks_name_for_a_table_does_not_drop_the_table(job):
    (read,) = ev.end_of(job.events, "app.write.out/aliased")["inputs"]
    ddl = [ev.identity(ev.output_of(job.events, f"app.{verb}.default.alias")) for verb in ("create", "drop")]
    assert (ev.identity(read), ddl) == ((job.server, "postgres.shop.cards"), [spark.symlink(read)] * 2)


def test_a_search_path_places_a_table_and_one_of_several_schemas_leaves_a_gap(job):
    end = ev.end_of(job.events, "app.write.out/searched")
    assert (end["inputs"][0]["name"], ev.gap_kinds(end)) == ("postgres.shop.cards", {"unknown_dataset"})


def test_no_password_literal_or_row_reaches_the_facts(job):
    facts = "".join(each.read_text() for each in job.folder.glob("facts/lineage-emitters-*/*.jsonl"))
    assert "shop.cards" in facts
    assert [each for each in ("hidden-", "987654") if each in facts] == []


def test_without_our_python_the_job_warns_once_and_its_facts_and_their_copy_are_imported_once(job):
    (warning,), (facts,) = hosts.warnings_of(job.done), job.folder.glob("facts/lineage-emitters-*")
    outcomes = [json.loads(each.stdout)["applications"][0]["outcome"] for each in job.imports]

    assert f"import spark {facts}" in warning
    assert facts.stat().st_mode & 0o077 == 0
    assert (job.before, outcomes) == ([], ["imported", "imported_before"])
    ev.assert_well_formed(job.backend.events)
    assert ev.commit_of(end := ev.end_of(job.events, "app")) == job.commit
    assert (end["eventType"], bool(ev.run_facet(end, "lineageEmitters_rebuilt"))) == ("COMPLETE", True)
