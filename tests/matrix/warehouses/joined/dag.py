"""Spark fills a bucket, and Snowflake loads it and sums it up."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.snowflake.transfers.copy_into_snowflake import CopyFromExternalStageToSnowflakeOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("joined"):
    export = BashOperator(task_id="export", bash_command='bash -c "$SUBMIT"')
    load = CopyFromExternalStageToSnowflakeOperator(
        task_id="load",
        table="orders",
        stage="lake",
        prefix="orders/",
        file_format="(TYPE = PARQUET)",
        copy_options="MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE",
    )
    total = SQLExecuteQueryOperator(
        task_id="total",
        conn_id="snowflake_default",
        sql="INSERT INTO totals SELECT id, sum(amount) FROM orders GROUP BY id",
    )
    export >> load >> total
