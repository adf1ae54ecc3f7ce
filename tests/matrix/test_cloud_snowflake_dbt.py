"""The real dbt-snowflake against fakesnow, and then a script that reads its table through the connector."""

import json
from types import SimpleNamespace

import pytest

from support import ROOT, dbt, hosts
from support import events as ev
from support.backend import Backend
from support.clouds import through
from support.snowflake import NAMESPACE, PASSWORD, fakesnow
from support.warehouses import inputs, query_ids

BIN = ROOT / ".venvs" / "dbt-snowflake" / "bin"
FILES = {
    "dbt_project.yml": dbt.ON,
    "models/sources.yml": "sources: [{name: raw, tables: [{name: orders}]}]",
    "models/doubled.sql": "select id, amount * 2 as twice from {{ source('raw', 'orders') }}",
    "models/shown.sql": "{{ config(materialized='view') }} select * from {{ ref('doubled') }}",
    "read.py": """
        import json, sys, lineage_emitters, snowflake.connector
        login = json.loads(sys.argv[1])
        with lineage_emitters.track("read"), snowflake.connector.connect(**login) as connection:
            connection.cursor().execute("SELECT twice FROM mart.doubled")
    """,
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt_snowflake")
    with Backend() as backend, fakesnow(tmp_path_factory.mktemp("emulators")) as snowflake:
        snowflake.sql(
            "CREATE TABLE orders (id int, amount int)", "INSERT INTO orders VALUES (1, 10), (2, 20)"
        )
        target = {**snowflake.arguments(schema="mart"), "type": "snowflake", "threads": 1}
        # The adapter takes none, and reports only to the server it is given.
        del target["session_parameters"]
        profile = {"shop": {"target": "dev", "outputs": {"dev": target}}}
        hosts.write_project(folder, {**FILES, "profiles.yml": json.dumps(profile)})
        env = hosts.environment(folder, backend.url, **snowflake.environment(), **through(backend))
        for command in (
            [BIN / "dbt", "build"],
            [BIN / "python", "read.py", json.dumps(snowflake.arguments())],
        ):
            done = hosts.run(command, folder, env)
            assert (done.returncode, hosts.warnings_of(done)) == (0, []), done.stdout + done.stderr
    ev.keep("dbt_snowflake", backend.events)
    ev.assert_well_formed(backend.events)
    return SimpleNamespace(events=backend.events, end=lambda job: ev.end_of(backend.events, job))


def test_a_model_has_the_name_and_the_columns_that_the_driver_gives_it(ran):
    (made,), (read,) = ran.end("model.shop.doubled")["outputs"], ran.end("read")["inputs"]
    assert ev.identity(made) == ev.identity(read) == (NAMESPACE, "SHOP.MART.DOUBLED")
    assert ev.schema(made) == {"ID": "NUMBER", "TWICE": "NUMBER"}  # dbt's types have no sizes.
    assert list(ev.schema(read)) == ["ID", "TWICE"]


def test_a_model_has_its_source_its_edges_and_its_query_id(ran):
    end = ran.end("model.shop.doubled")
    assert (inputs(end), len(query_ids(end))) == ({(NAMESPACE, "SHOP.RAW.ORDERS")}, 1)
    assert ev.edges(end["outputs"][0]) == {
        "ID": {"ORDERS.ID IDENTITY"},
        "TWICE": {"ORDERS.AMOUNT TRANSFORMATION"},
    }
    shown = ev.output_of(ran.events, "model.shop.shown")
    assert ev.edges(shown) == {name: {f"DOUBLED.{name} IDENTITY"} for name in ("ID", "TWICE")}


def test_the_message_that_create_table_answers_with_is_not_taken_for_a_row(ran):
    assert ev.rows(ev.output_of(ran.events, "model.shop.doubled")) is None


def test_the_password_reaches_no_event(ran):
    assert PASSWORD not in json.dumps(ran.events)
