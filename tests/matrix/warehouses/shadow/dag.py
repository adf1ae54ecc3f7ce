"""A check's lineage method also sends an event of its own for each query."""

from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator
from airflow.sdk import DAG

with DAG("shadow"):
    SQLColumnCheckOperator(
        task_id="check",
        conn_id="snowflake_default",
        table="orders",
        column_mapping={"id": {"null_check": {"equal_to": 0}}},
    )
