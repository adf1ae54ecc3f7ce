"""Loads payments, builds features in Spark and dbt, and scores each payment with a small model. Nothing here
is about lineage, but for `lineage-emitters spark-args`."""

from datetime import timedelta
from pathlib import Path

import duckdb
import scoring
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

PROJECT = Path(__file__).resolve().parent.parent
DATA = PROJECT / "data"


@task(retries=1, retry_delay=timedelta(seconds=1))
def load_merchants():
    with duckdb.connect(DATA / "warehouse.duckdb") as warehouse:
        warehouse.begin()
        warehouse.execute(
            "CREATE OR REPLACE TABLE raw.merchants AS SELECT * FROM read_csv(?)",
            [str(DATA / "merchants.csv")],
        )
        if not (tried := DATA / "registry.tried").exists():  # A staged fault: the table is rolled back, once.
            tried.touch()
            raise ConnectionError("the merchant registry did not answer")
        warehouse.commit()


@task
def score_payments():
    with duckdb.connect(DATA / "warehouse.duckdb") as warehouse:
        scoring.score(warehouse, str(DATA / "past_cases.csv"))


with DAG("fraud", schedule=None, user_defined_macros={"data": str(DATA).replace("'", "''")}):
    (
        SQLExecuteQueryOperator(task_id="load_payments", conn_id="warehouse", sql="sql/load_payments.sql")
        >> load_merchants()
        >> SQLExecuteQueryOperator(
            task_id="export_payments", conn_id="warehouse", sql="sql/export_payments.sql"
        )
        >> BashOperator(
            task_id="build_features",
            cwd=str(PROJECT),
            bash_command="spark-submit $(lineage-emitters spark-args) spark/card_features.py",
        )
        >> BashOperator(task_id="score_cards", cwd=str(PROJECT / "dbt"), bash_command="dbt build")
        >> score_payments()
    )
