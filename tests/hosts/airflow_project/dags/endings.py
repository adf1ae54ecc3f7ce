"""The ways in which a run ends with no word from its own process. They need a scheduler."""

import os
import signal
import time
from datetime import timedelta
from pathlib import Path

from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from custom import Deferring, postgres

SCRATCH, HOUR = Path(os.environ["SCRATCH"]), timedelta(hours=1)


def commit(table):
    postgres(f"CREATE TABLE shop.{table} AS SELECT id FROM shop.orders")


@task
def killed(ti=None):
    if ti.try_number == 1:
        commit(ti.task_id)
        if ti.task_id == "with_its_worker":
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)


@task
def sleeping(ti=None):
    if ti.try_number == 1:
        commit(ti.task_id)
        time.sleep(600)


@task.sensor(mode="reschedule", poke_interval=HOUR)
def poking():
    mark = SCRATCH / "poked"
    was_there = mark.exists()
    mark.touch()
    return was_there


def slow_start():
    """Templates are rendered when Airflow has the try as running, and before any listener hears of it."""
    if (SCRATCH / "paused").exists():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.kill(os.getppid(), signal.SIGSTOP)  # Or its supervisor would soon kill it.
        (SCRATCH / "starting").touch()
        while not (SCRATCH / "go").exists():
            time.sleep(0.05)
        os.kill(os.getppid(), signal.SIGCONT)


@task.sensor(mode="reschedule", poke_interval=HOUR)
def late(_rendered):
    if (SCRATCH / "paused").exists():
        commit("late")
        return True
    (SCRATCH / "paused").touch()
    return False


with DAG("overtaken", schedule=None, user_defined_macros={"slow_start": slow_start}):
    late("{{ slow_start() }}")

with DAG("dying", schedule=None):
    killed.override(task_id="for_good")()
    killed.override(task_id="retried", retries=1, retry_delay=timedelta(0))()
    killed.override(task_id="with_its_worker")()
    poking()
    BashOperator(task_id="too_slow", bash_command="sleep 600", execution_timeout=timedelta(seconds=1))
    Deferring(task_id="by_trigger", before="CREATE TABLE shop.by_trigger AS SELECT 1 AS id", ends=True)
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="triggered", conf={"mine": 1})

with DAG("triggered", schedule=None):
    BashOperator(task_id="inner", bash_command="true")

with DAG("timing_out", schedule=None, dagrun_timeout=HOUR):
    sleeping.override(task_id="timed_out")()
    Deferring(task_id="waiting", wait=HOUR)

with DAG("marked", schedule=None):
    sleeping.override(task_id="to_fail")()
    sleeping.override(task_id="to_clear", retries=1, retry_delay=timedelta(0))()
    Deferring(task_id="to_succeed", wait=HOUR)

with DAG("marked_run", schedule=None):
    BashOperator(task_id="running", bash_command="sleep 600") >> BashOperator(
        task_id="never", bash_command="true"
    )
