"""Snowflake's real hook, and the operators that use it."""

from contextlib import closing

from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook
from airflow.providers.snowflake.transfers.copy_into_snowflake import CopyFromExternalStageToSnowflakeOperator
from airflow.sdk import DAG, task

LOAD = "INSERT INTO {} SELECT id, amount * 2 FROM orders"


def sql(task_id, text, **more):
    SQLExecuteQueryOperator(task_id=task_id, conn_id="snowflake_default", sql=text, **more)


with DAG("hooks"):
    sql("operator", LOAD.format("operated") + " WHERE note <> %(note)s", parameters={"note": "private-1"})
    sql("script", f"{LOAD.format('twice')}; USE SCHEMA mart; CREATE TABLE made AS SELECT * FROM raw.twice")
    # Where a connection has session parameters, the hook leaves Snowflake's autocommit on.
    sql("failed", ["BEGIN", LOAD.format("undone"), "INSERT INTO undone SELECT * FROM missing"])
    sql("failed_late", [LOAD.format("kept"), "INSERT INTO kept SELECT * FROM missing"], autocommit=True)

    CopyFromExternalStageToSnowflakeOperator(
        task_id="copy", table="loaded", stage="lake", prefix="orders/", file_format="(TYPE = CSV)"
    )
    SQLColumnCheckOperator(
        task_id="check",
        conn_id="snowflake_default",
        table="orders",
        column_mapping={"id": {"null_check": {"equal_to": 0}}},
    )

    @task
    def hook():
        snowflake = SnowflakeHook()
        snowflake.run(LOAD.format("hooked"))
        ids = list(snowflake.query_ids)
        snowflake.insert_rows("hooked", [(7, 8), (9, 10)])
        with closing(snowflake.get_conn()) as connection:
            for statement in ("BEGIN", LOAD.format("undone"), "ROLLBACK"):
                connection.cursor().execute(statement)
        return ids[0]

    hook()
