"""What ordinary tasks do. It runs under `dags test` and under a scheduler."""

import os
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.common.compat.sdk import (
    DAG,
    AirflowSkipException,
    Asset,
    AssetAlias,
    ObjectStoragePath,
    task,
)
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from custom import Deferring, Describing, Disabled, Extracted, postgres

import lineage_emitters

SCRATCH, WAREHOUSE = Path(os.environ["SCRATCH"]), os.environ["WAREHOUSE"]
SERVER = WAREHOUSE.rpartition("@")[2]
SQL = {
    "qualified": """CREATE TABLE shop.by_region AS SELECT c.region, SUM(o.amount) AS total
        FROM shop.orders o JOIN shop.customers c ON c.id = o.customer_id GROUP BY c.region""",
    "unqualified": """CREATE TABLE shop.by_region_2 AS SELECT region, SUM(amount) AS total
        FROM shop.orders o JOIN shop.customers c ON c.id = customer_id GROUP BY region""",
    "star": "INSERT INTO shop.copied SELECT * FROM shop.orders",
    "script": """CREATE TEMP TABLE t AS SELECT customer_id, amount FROM shop.orders;
        INSERT INTO shop.totals SELECT customer_id, SUM(amount) AS s FROM t GROUP BY 1""",
    "update": "UPDATE shop.updated u SET region = c.region FROM shop.customers c WHERE c.id = u.id",
    "merge": """MERGE INTO shop.merged m USING shop.customers c ON m.id = c.id
        WHEN MATCHED THEN UPDATE SET region = c.region
        WHEN NOT MATCHED THEN INSERT VALUES (c.id, c.region)""",
    "call": "CALL shop.fill_audit()",
    "templated": """INSERT INTO shop.daily SELECT day AS d, SUM(amount) AS amt FROM shop.orders
        WHERE day = '{{ ds }}' GROUP BY day""",
    "search_path": "SET search_path = shop; INSERT INTO found SELECT id FROM customers",
    "division": ["INSERT INTO shop.undone SELECT id FROM shop.orders", "SELECT 1 / 0"],
    "view": "CREATE TABLE shop.from_view AS SELECT worth FROM shop.large_orders",
}


def copy_into(table):
    return f"CREATE TABLE shop.{table} AS SELECT id FROM shop.customers"


def duckdb(text, file="shop.duckdb"):
    import duckdb  # Late, as in many DAGs.

    with duckdb.connect(SCRATCH / file) as connection:
        connection.execute(text)


with DAG(
    "everyday",
    schedule=None,
    tags=["finance"],
    doc_md="Ordinary tasks.",
    default_args={"owner": "ann"},
    params={"region": "north", "db_password": "param-hunter22", "ids": list(range(10_000))},
):
    for name, sql in SQL.items():
        SQLExecuteQueryOperator(task_id=name, conn_id="wh", sql=sql)

    @task(owner="bob", doc_md="Through the hook.")
    def hook():
        PostgresHook("wh").run(copy_into("by_hook"))
        PostgresHook("wh").run("INSERT INTO shop.bound VALUES (1, %s)", parameters=("bound-hunter22",))

    @task
    def drivers():
        import psycopg
        import sqlalchemy

        with PostgresHook("wh").get_conn() as connection:
            connection.cursor().execute(copy_into("by_cursor"))
        postgres(copy_into("by_psycopg2"))
        with psycopg.connect(WAREHOUSE) as connection:
            connection.execute(copy_into("by_psycopg"))
        with PostgresHook("wh").get_sqlalchemy_engine().begin() as connection:
            connection.execute(sqlalchemy.text(copy_into("by_sqlalchemy")))

    @task(outlets=[Asset(f"postgres://{SERVER}/shop/undone")])
    def rolled_back():
        try:
            PostgresHook("wh").run(SQL["division"])
        except Exception as error:  # noqa: BLE001  As people do.
            print(type(error))

    @task
    def committed_then_raises():
        PostgresHook("wh").run(copy_into("kept"))
        raise ValueError("no connection to postgres://ann:hunter22@db/shop")

    @task
    def mapped(number):
        postgres(f"{copy_into(f'mapped_{number}')} LIMIT {number}")

    @task
    def skipping():
        raise AirflowSkipException

    @task
    def not_run():
        pass

    @task
    def tracked():
        with lineage_emitters.track("inside") as run:
            run.reads("fraud", namespace="mlflow://registry", version=3)

    @task
    def unparsed():
        duckdb("CREATE TABLE odd AS SELECT " + "(" * 300 + "1" + ")" * 300 + " AS id")

    def spoil(_context):
        """Airflow calls it once it has heard of the success, and before our end hook."""
        (SCRATCH / "handed.duckdb").rename(SCRATCH / "moved.duckdb")

    @task
    def gives():
        duckdb("CREATE TABLE given AS FROM (VALUES (7), (7), (NULL)) t(n)", "handed.duckdb")

    @task(on_success_callback=spoil)
    def takes():
        duckdb("CREATE TABLE taken AS FROM given ORDER BY n NULLS FIRST", "handed.duckdb")

    @task(
        inlets=[Asset("s3://Lake/raw/day=1"), Asset("a_name")],
        outlets=[Asset("postgres://elsewhere/db/shop/t"), AssetAlias("some")],
    )
    def assets(outlet_events):
        outlet_events[AssetAlias("some")].add(Asset("gs://lake/late"))
        with ObjectStoragePath(f"file://{SCRATCH}/note.txt").open("w") as file:
            file.write("done")

    hook()
    drivers()
    rolled_back()
    committed_then_raises() >> not_run.override(task_id="after_failure")()
    mapped.expand(number=[1, 2])
    skipping() >> not_run.override(task_id="after_skip")()
    tracked()
    unparsed()
    gives() >> takes()
    assets()
    SQLExecuteQueryOperator(
        task_id="sqlite",
        conn_id="lite",
        sql=["CREATE TABLE b (n integer)", "INSERT INTO b SELECT * FROM a WHERE x > 1"],
    )
    Deferring(task_id="deferring", before=copy_into("paused"), after="INSERT INTO shop.paused VALUES (9)")
    Describing(task_id="describing")
    Describing(task_id="describing_fails", fails=True)
    Extracted(task_id="extracted")
    Disabled(task_id="disabled")
    BashOperator(task_id="bad_template", bash_command="{{ no_such_name }}")
    BashOperator(task_id="psql", bash_command=f"true psql {WAREHOUSE} {{{{ conn.wh.password }}}}")
    BashOperator(
        task_id="own_env",
        bash_command=f"/usr/bin/env > '{SCRATCH}/env.txt'",
        env={
            "THEIRS": "{{ macros.OpenLineageProviderPlugin.lineage_parent_id(task_instance) }}",
            "OURS": "{{ macros.lineage_emitters.lineage_root_run_id(task_instance) }}",
        },
    )
    SparkSubmitOperator(task_id="submit", application="job.py", conf={"spark.mine": "1"})
