"""The real operators that hand their SQL to a web API."""

import os

from airflow.providers.amazon.aws.operators.athena import AthenaOperator
from airflow.providers.amazon.aws.operators.redshift_data import RedshiftDataOperator
from airflow.providers.databricks.operators.databricks import DatabricksSQLStatementsOperator
from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
from airflow.providers.snowflake.hooks.snowflake_sql_api import SnowflakeSqlApiHook
from airflow.providers.snowflake.operators.snowflake import SnowflakeSqlApiOperator
from airflow.sdk import DAG, task

# The hook adds Snowflake's domain to this, where it is only a part of the path.
SnowflakeSqlApiHook.account_identifier = os.environ["WAREHOUSES"] + "/account"

INSERT = "INSERT INTO totals SELECT id, amount * 2 FROM orders WHERE note <> {}"
BOUND = {"name": "note", "parameterType": {"type": "STRING"}, "parameterValue": {"value": "private-1"}}
BIG_INSERT = INSERT.format("@note")


def table(name):
    return {"projectId": "acme", "datasetId": "shop", "tableId": name}


def query(sql=BIG_INSERT, **more):
    place = {"projectId": "acme", "datasetId": "shop"}
    given = {"query": sql, "useLegacySql": False, "defaultDataset": place, "queryParameters": [BOUND]}
    return {"query": {**given, **more}}


def load():
    return {"load": {"sourceUris": ["gs://lake/orders/*.csv"], "destinationTable": table("copied")}}


def bigquery(name, configuration, **more):
    BigQueryInsertJobOperator(
        task_id=f"bigquery_{name}", job_id=name, project_id="acme", configuration=configuration, **more
    )


def snowflake(name, sql=None, kind=SnowflakeSqlApiOperator, **more):
    kind(
        task_id=f"snowflake_{name}",
        snowflake_conn_id="api",
        sql=f"{sql or INSERT.format('?')} /* snowflake_{name} */",
        bindings={"1": {"type": "TEXT", "value": "private-2"}},
        poll_interval=0,
        **more,
    )


class Audited(SnowflakeSqlApiOperator):
    def execute(self, context):
        self._hook.execute_query("INSERT INTO copied SELECT * FROM orders", statement_count=1)
        super().execute(context)


with DAG("apis"):
    script = f"{BIG_INSERT}; SELECT 1"
    bigquery("insert", query())
    bigquery("deferred", query(), deferrable=True, poll_interval=0.1)
    bigquery("failed", query())
    bigquery("dry", {**query(), "dryRun": True}, deferrable=True)
    bigquery("select", query("SELECT id FROM orders"))
    bigquery("exists", query("CREATE TABLE IF NOT EXISTS totals AS SELECT id, amount AS twice FROM orders"))
    bigquery("script", query(script))
    bigquery("script_failed", query(script))
    bigquery("load", load())
    bigquery("load_failed", load())
    bigquery(
        "into",
        query("SELECT * FROM orders", destinationTable=table("copied"), writeDisposition="WRITE_TRUNCATE"),
    )

    @task
    def bigquery_hook():
        for key, configuration in (("first", query()), ("second", query()), ("load_hook", load())):
            BigQueryHook().insert_job(configuration=configuration, job_id=key, project_id="acme")

    @task
    def bigquery_unawaited():
        BigQueryHook().insert_job(configuration=query(), job_id="unawaited", project_id="acme", nowait=True)

    bigquery_hook()
    bigquery_unawaited()

    snowflake("insert")
    snowflake("star", "CREATE TABLE mart.made AS SELECT * FROM orders")
    snowflake("stage", "COPY INTO copied FROM @lake/orders/")
    snowflake("deferred", deferrable=True)
    snowflake("failed")
    snowflake("deferred_failed", deferrable=True)
    snowflake("refused_and_failed")
    snowflake("subclass", kind=Audited)

    for name in ("insert", "failed", "unawaited"):
        waits = name != "unawaited"
        DatabricksSQLStatementsOperator(
            task_id=f"databricks_{name}",
            statement=f"{INSERT.format(':note')} /* databricks_{name} */",
            parameters=[{"name": "note", "value": "private-3"}],
            warehouse_id="w",
            catalog="acme",
            schema="shop",
            wait_for_termination=waits,
        )
        RedshiftDataOperator(
            task_id=f"redshift_{name}",
            sql=f"{INSERT.format(':note')} /* redshift_{name} */",
            parameters=[{"name": "note", "value": "private-4"}],
            cluster_identifier="main",
            database="acme",
            wait_for_completion=waits,
            poll_interval=1,
        )
        if waits:
            AthenaOperator(
                task_id=f"athena_{name}",
                query=f"{INSERT.format('1')} /* athena_{name} */",
                database="shop",
                output_location="s3://lake/results/",
                sleep_time=1,
            )
