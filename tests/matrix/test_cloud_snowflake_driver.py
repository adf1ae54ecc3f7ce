"""Each major version of the real connector, under `track`, against fakesnow."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from support import ROOT, hosts
from support import events as ev
from support.backend import Backend
from support.snowflake import NAMESPACE, PASSWORD, fakesnow, moto
from support.warehouses import inputs, outputs, written

SCRIPT = Path(__file__).parent / "warehouses" / "script.py"
VERSIONS = {"V3": "snowflake-3", "V4": "airflow-cloud", "V5": "snowflake-5"}


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulators")
    with moto(folder, "lake") as s3, fakesnow(folder, s3) as snowflake:
        for name, rows in (("day1", "1,2\n3,4\n"), ("day2", "5,6\n")):
            requests.put(f"{s3}/lake/orders/{name}.csv", data=rows, timeout=60).raise_for_status()
        yield snowflake


@pytest.fixture(scope="module", params=VERSIONS)
def ran(request, snowflake, tmp_path_factory):
    database, folder = request.param, tmp_path_factory.mktemp("script")
    python = ROOT / ".venvs" / VERSIONS[database] / "bin" / "python"
    with Backend() as backend:
        env = hosts.environment(folder, backend.url, **snowflake.environment())
        done = hosts.run([python, SCRIPT, json.dumps(snowflake.arguments(database.lower()))], folder, env)
    assert (done.returncode, hosts.warnings_of(done)) == (0, []), done.stderr
    ev.keep(f"snowflake_{database}", backend.events)

    def counted(schema):
        found = snowflake.sql(*(f"SELECT count(*) FROM {database}.{schema}.{name}" for name in "ABC"))
        return {name: rows[0][0] for name, rows in zip("ABC", found, strict=True) if rows[0][0]}

    return SimpleNamespace(
        end=lambda job: ev.end_of(backend.events, job),
        seen=json.loads(done.stdout.splitlines()[-1]),
        counted=counted,
        database=database,
        folder=folder,
        events=backend.events,
    )


@pytest.mark.parametrize(
    ("job", "tables"), [("explicit", "B"), ("implicit", "B"), ("block", "A"), ("switched", "AB")]
)
def test_the_outputs_are_what_was_committed(ran, job, tables):
    end = ran.end(job)
    filled = {name: rows for name, rows in written(end).items() if name != "MADE"}
    assert filled == ran.counted(job) == dict.fromkeys(tables, 3)
    assert ev.gap_kinds(end) == set()


def test_counts_are_rows_written_and_the_cursor_is_left_as_it_was(ran):
    end, (rowcount, rows, query_id) = ran.end("counts"), ran.seen["counts"]
    # B: two inserted, then one updated and one inserted. fakesnow gives no figure for CREATE TABLE AS.
    assert written(end) == {"A": 3, "B": 4, "C": 0, "MADE": None}
    assert (rowcount, rows) == (3, [{"number of rows inserted": 3}])
    listed = ev.run_facet(end, "lineageEmitters_queries")["queries"]
    assert (len(listed), listed[0]) == (5, {"id": query_id, "source": NAMESPACE})
    assert ev.run_facet(end, "externalQuery")["externalQueryId"] == listed[-1]["id"]


def test_tables_have_their_schemas_and_edges(ran):
    made = outputs(ran.end("counts"))
    assert ev.identity(made["A"]) == (NAMESPACE, f"{ran.database}.COUNTS.A")
    assert ev.schema(made["MADE"]) == {"K": "NUMBER(38,0)", "V": "NUMBER(38,0)"}
    assert ev.edges(made["A"]) == {"K": {"ORDERS.ID IDENTITY"}, "V": {"ORDERS.AMOUNT IDENTITY"}}


def test_bare_names_follow_the_session(ran):
    end = ran.end("moves")
    assert {each["name"] for each in end["outputs"]} == {f"{ran.database}.{s}.A" for s in ("MOVES", "MOVED")}
    assert (NAMESPACE, f"{ran.database}.RAW.ORDERS") in inputs(end)


def test_a_temporary_table_folds_away_and_a_clone_has_no_count(ran):
    end = ran.end("scratch")
    assert written(end) == {"A": 3, "CLONED": None}
    assert ev.edges(outputs(end)["A"])["V"] == {"ORDERS.AMOUNT TRANSFORMATION"}
    assert ev.edges(outputs(end)["CLONED"]) == {"K": {"A.K IDENTITY"}, "V": {"A.V IDENTITY"}}


def test_statements_with_bound_values_are_traced_and_counted(ran):
    assert ran.counted("bound") == {"A": 2, "B": 3, "C": 3}
    assert written(ran.end("bound")) == {"A": 4, "B": 3, "C": 3}
    assert ev.edges(outputs(ran.end("bound"))["B"])["V"] == {"ORDERS.AMOUNT TRANSFORMATION"}


def test_no_bound_value_and_no_credential_reaches_an_event_or_the_disk(ran):
    stored = [path.read_bytes() for path in (ran.folder / "lineage-home").rglob("*") if path.is_file()]
    text = json.dumps(ran.events).encode() + b"".join(stored)
    assert b"COPY INTO b FROM" in b"".join(stored)
    assert (b"private-" in text, PASSWORD.encode() in text) == (False, False)


def test_a_load_reads_the_folder_behind_its_url_its_stage_or_its_prefix(ran):
    end = ran.end("loads")
    assert written(end) == {**ran.counted("loads"), "C": 0} == {"A": 3, "B": 3, "C": 0}
    assert inputs(end) == {("s3://lake", "orders"), ("s3://lake", "nothing")}
    assert inputs(ran.end("credentials")) == {("s3://lake", "orders")}
    assert ran.seen["loads"] == [2, 2]


def test_an_internal_stage_is_a_dataset_with_a_gap(ran):
    end, stage = ran.end("internal"), (NAMESPACE, f"@{ran.database}.RAW.INNER_STAGE")
    assert inputs(end) == {("file", str(ran.folder / "local.csv")), stage}
    assert written(end) == {"INNER_STAGE": None, **ran.counted("internal")}
    assert "unknown_dataset" in ev.gap_kinds(end)


def test_write_pandas_is_one_write(ran):
    end = ran.end("frames")
    assert written(end) == ran.counted("frames") == {"A": ran.seen["frames"]}
    assert (inputs(end), ev.gap_kinds(end)) == (set(), {"untraced_column"})


def test_an_asynchronous_write_counts_only_once_its_end_is_seen(ran):
    end = ran.end("later")
    assert (written(end), ev.gap_kinds(end)) == ({"A": None}, {"unknown_outcome"})


def test_a_connection_from_before_the_run_is_followed(ran):
    assert written(ran.end("earlier")) == {"A": 3}
