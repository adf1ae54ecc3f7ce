from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.standard.operators.empty import EmptyOperator
from custom import postgres

from lineage_emitters_airflow.gate import LineageGateOperator, LineageGateSensor


@task
def load(columns):
    postgres(f"DROP TABLE IF EXISTS shop.gated; CREATE TABLE shop.gated AS SELECT {columns} FROM shop.orders")


with DAG("gated", schedule=None):
    (
        EmptyOperator(task_id="begin")
        >> load.expand(columns=["id, id AS twin"])
        >> LineageGateSensor(
            task_id="fresh", datasets="shop.{{ dag.dag_id }}", rules="fresh_within", if_unknown="block"
        )
        >> load.override(task_id="narrow")("id")
        >> LineageGateOperator(task_id="gate", datasets=["shop.gated"], if_unknown="pass")
        >> load.override(task_id="feed")("id")
    )
