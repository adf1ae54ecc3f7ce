from datetime import time, timedelta

import pendulum
from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.standard.sensors.time import TimeSensor
from custom import postgres

START = pendulum.datetime(2025, 1, 1)


@task
def load():
    postgres("DROP TABLE IF EXISTS shop.small; CREATE TABLE shop.small AS SELECT id FROM shop.orders")


@task(retries=1, retry_delay=timedelta(seconds=1))
def flaky(ti=None):
    postgres("INSERT INTO shop.small SELECT id FROM shop.customers WHERE id < 3")
    if ti.try_number == 1:
        raise ValueError("no connection to postgres://ann:hunter22@db/shop")


with DAG("small", schedule=None):
    load() >> flaky()

with DAG("nightly", schedule="0 2 * * *", start_date=pendulum.datetime(2999, 1, 1, tz="Europe/Paris")):
    load()

with DAG("resting", schedule=timedelta(hours=6), start_date=START, is_paused_upon_creation=True):
    TimeSensor(task_id="wait", target_time=time(3), deferrable=True, end_from_trigger=True)  # It must load.
