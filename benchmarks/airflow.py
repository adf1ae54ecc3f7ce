"""The Airflow plugin beside the official provider, and beside neither, under real schedulers in one run.

Each has its own scheduler with LocalExecutor on one private Postgres, and they run side by side, since a
shared machine's speed changes by the minute. CPU is that of all the scheduler's other processes and threads,
so it includes imports, forks and sending. It takes 5 to 15 minutes, reads /proc, and exits 1 if
a target is missed.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support import hosts
from support.airflow import Airflow, Site
from support.backend import Backend, wait_until
from support.postgres import private_postgres

TASKS = 20
ROUNDS = 3
WEEK = 7 * 24 * 60  # Of a DAG that runs every minute.

DAGS = f"""
from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

SQL = '''INSERT INTO shop.totals SELECT c.id, sum(o.amount) FROM shop.orders o
    JOIN shop.customers c ON c.id = o.customer_id GROUP BY c.id'''

@task
def nothing():
    pass

with DAG("sql", schedule=None):
    for number in range({TASKS}):
        SQLExecuteQueryOperator(task_id=f"t{{number}}", conn_id="wh", sql=SQL)

with DAG("python", schedule=None):
    for number in range({TASKS}):
        nothing.override(task_id=f"t{{number}}")()
"""
# Notes for how long each task's process was kept in listeners.
TIMER = """
import os, time
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

def timed():
    began = time.monotonic()
    yield
    with open(os.environ["SCRATCH"] + "/waits", "a") as file:
        print(os.getpid(), time.monotonic() - began, file=file)

class Timer:
    @hookimpl(hookwrapper=True)
    def on_task_instance_running(self):
        yield from timed()

    @hookimpl(hookwrapper=True)
    def on_task_instance_success(self):
        yield from timed()

    @hookimpl(hookwrapper=True)
    def before_stopping(self):
        yield from timed()

class Plugin(AirflowPlugin):
    name, listeners = "timer", [Timer()]
"""
# The scheduler's own two hooks, with no scheduler between them.
A_WEEK = f"""
import datetime, gc, json, os, threading, time, types
from airflow.listeners.listener import get_listener_manager
from airflow.models.dagrun import DagRun

def state():
    time.sleep(5)
    gc.collect()
    pages = int(open("/proc/self/statm").read().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 2**20, threading.active_count()

hook, seen, began = get_listener_manager().hook, [], datetime.datetime.now(datetime.timezone.utc)
hook.on_starting(component=type("Job", (), {{"job_type": None}})())
for number in range({WEEK} * 2):
    due = began + datetime.timedelta(minutes=number)
    run = DagRun(dag_id="d", run_id=str(number), logical_date=due, run_type="manual")
    run.state = "running"
    hook.on_dag_run_running(dag_run=run, msg="")
    run.state = "success"
    hook.on_dag_run_success(dag_run=run, msg="")
    if (number + 1) % {WEEK} == 0:
        seen.append(state())
print(json.dumps(seen))
"""
_days = count()


def fields(path: Path) -> list[str]:
    return path.read_text().rpartition(")")[2].split()


def cpu_seconds(scheduler: int) -> float:
    """Less its main thread, whose loop spins for as long as a run takes."""
    ticks = -sum(map(int, fields(Path(f"/proc/{scheduler}/task/{scheduler}/stat"))[11:13]))
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int((each := fields(path))[3]) == scheduler:  # Its session.
                ticks += sum(map(int, each[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def run_dag(airflow: Airflow, dag: str) -> None:
    airflow.trigger(dag, f"{date(2025, 1, 1) + timedelta(next(_days))}T00:00:00+00:00")
    wait_until(
        lambda: airflow.sql("SELECT count(*) FROM dag_run WHERE end_date IS NULL") == "0", 600, pause=1
    )
    assert airflow.sql("SELECT count(*) FROM task_instance WHERE state != 'success'") == "0"


def cpu_per_task(setups: dict[str, tuple[Airflow, int]], dag: str) -> list[dict[str, float]]:
    """In milliseconds, for each round but a first one, which only warms up."""

    def taken(airflow: Airflow, scheduler: int) -> float:
        before = cpu_seconds(scheduler)
        run_dag(airflow, dag)
        return (cpu_seconds(scheduler) - before) / TASKS * 1000

    with ThreadPoolExecutor(len(setups)) as pool:
        rounds = [list(pool.map(taken, *zip(*setups.values(), strict=True))) for _ in range(ROUNDS + 1)]
    return [dict(zip(setups, each, strict=True)) for each in rounds[1:]]


def outages(airflow: Airflow, backend: Backend) -> Iterator[tuple[str, float, float, int]]:
    """For each kind: the longest and the median time that a task spent in listeners, and the events lost."""
    for kind in ("refuses", "hangs"):
        (airflow.scratch / "waits").unlink()
        backend.events.clear()
        if kind == "refuses":
            backend.stop()
        else:
            backend.answer = backend.hang
        run_dag(airflow, "sql")
        backend.stop()
        backend.answer = lambda event: 200
        backend.stopping.clear()
        backend.start()

        def lost() -> int:
            return 2 * (TASKS + 1) - len(
                {(each["run"]["runId"], each["eventType"]) for each in backend.events}
            )

        with suppress(AssertionError):
            wait_until(lambda: not lost(), 120)
        waits: dict[str, float] = {}
        for process, seconds in map(str.split, (airflow.scratch / "waits").read_text().splitlines()):
            waits[process] = waits.get(process, 0) + float(seconds)
        yield kind, max(waits.values()), statistics.median(waits.values()), lost()


def main() -> int:
    missed = False
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, text in {"dags/dags.py": DAGS, "plugins/timer.py": TIMER}.items():
            (folder / "given" / name).parent.mkdir(parents=True)
            (folder / "given" / name).write_text(text)
        site = Site(folder / "project", stack.enter_context(private_postgres()), folder / "given")
        backend, theirs = stack.enter_context(Backend()), stack.enter_context(Backend())
        off, setups = {"LINEAGE_EMITTERS_DISABLED": "1"}, {}
        provider = {"AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": theirs.url})}
        for name, settings in {"neither": off, "ours": {}, "provider": off | provider}.items():
            (folder / name).mkdir()
            airflow = Airflow(site, folder / name, backend.url, AIRFLOW__CORE__PARALLELISM="1", **settings)
            setups[name] = (
                airflow,
                stack.enter_context(airflow).serve().start("scheduler", "--skip-serve-logs").pid,
            )

        print(f"CPU for each task, in ms; the median of {ROUNDS} runs of {TASKS} tasks")
        for dag in ("sql", "python"):
            rounds = cpu_per_task(setups, dag)
            alone = statistics.median(each["neither"] for each in rounds)
            ours, official = (
                statistics.median(each[name] - each["neither"] for each in rounds)
                for name in ("ours", "provider")
            )
            print(f"  {dag}: {alone:.0f} alone; ours adds {ours:.0f}, the provider {official:.0f}", end="")
            print(f"; ratio {ours / official:.2f} (target 0.25)", flush=True)
            missed |= ours > official / 4
        assert len(theirs.events) >= len(backend.events) > 0

        airflow = setups["ours"][0]
        for kind, longest, median, lost in outages(airflow, backend):
            print(f"If the backend {kind}: {median:.2f} s a task, {longest:.2f} at most (2); {lost} lost")
            missed |= longest > 2 or lost > 0

        backend.answer = lambda event: backend.events.clear() or backend.requests.clear() or 200
        python = [hosts.bin_of("airflow") / "python", "-c", A_WEEK]
        env = {**airflow.env, "LINEAGE_EMITTERS_HOME": str(folder / "week")}
        done = subprocess.run(python, env=env, capture_output=True, text=True, check=True)
        (first, threads), (second, later) = json.loads(done.stdout.splitlines()[-1])
        print(f"A second week of {WEEK:,} DAG runs: {second - first:+.1f} MiB, {later - threads:+} threads")
        missed |= second - first > 2 or later > threads
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
