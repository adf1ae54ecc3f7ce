"""A real Airflow, of either major version, with its own database and a warehouse on a private Postgres."""

import os
import re
import secrets
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import requests

from support import ROOT, hosts
from support.backend import free_port, wait_until

PROJECT = ROOT / "tests" / "hosts" / "airflow_project"
IS_2 = os.environ.get("AIRFLOW_VENV") == "airflow-2"
DATE = "2025-03-01T00:00:00+00:00"
USER, PASSWORD = "ann", "only-for-this-test"
FINISHED = "TaskInstance Finished: dag_id={}, task_id={},"  # A scheduler has heard that a process is over.


def stop(process):
    """With all that it has started. Airflow's tasks lead groups of their own, but stay in its session."""
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(path.name)) == process.pid:
                os.kill(int(path.name), signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Site:
    """A project in git, and a migrated database that each installation gets a copy of."""

    def __init__(self, folder, postgres, project=PROJECT):
        self.folder, (self.port, self._psql) = folder, postgres
        files = [path for path in project.rglob("*") if path.is_file() and path.suffix != ".pyc"]
        self.commit = hosts.write_project(
            folder, {path.relative_to(project): path.read_text() for path in files}
        )
        for path in folder.glob("bin/*"):
            path.chmod(0o755)
        hosts.git(folder, "config", "core.fileMode", "false")
        self.sql("postgres", "CREATE DATABASE migrated")
        self.sql("postgres", "CREATE DATABASE filled")
        self.sql("filled", (PROJECT / "warehouse.sql").read_text())
        env = self.environment(folder / ".git", "migrated", "filled", None)
        done = hosts.run("airflow db migrate", folder, env)
        assert done.returncode == 0, done.stdout + done.stderr

    def sql(self, database, sql):
        command = ["psql", "-XAt", "-v", "ON_ERROR_STOP=1", self.address(database), "-c", sql]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def address(self, database):
        return f"postgresql://postgres:conn-hunter22@127.0.0.1:{self.port}/{database}"

    def environment(self, scratch, database, warehouse, url, **more):
        env = hosts.environment(scratch, url)
        return {
            **env,
            "PATH": f"{self.folder}/bin{os.pathsep}{env['PATH']}",
            "SCRATCH": str(scratch),
            "WAREHOUSE": self.address(warehouse),
            "AIRFLOW_HOME": str(scratch / "airflow"),
            "AIRFLOW_CONN_WH": self.address(warehouse),
            "AIRFLOW_CONN_LITE": f'{{"conn_type": "sqlite", "host": "{scratch}/lite.db"}}',
            "AIRFLOW_CONN_SPARK_DEFAULT": '{"conn_type": "spark", "host": "local"}',
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.folder / "dags"),
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__FERNET_KEY": "b25seS1mb3ItdGhpcy10ZXN0LW9ubHktZm9yLXRoaXM=",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(self.folder / "plugins"),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.address(database).replace("://", "+psycopg2://"),
            "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
            **more,
        }


class Airflow:
    """One installation. It starts no server until it is asked to."""

    def __init__(self, site, scratch, url, **more):
        self.site, self.scratch, self.log = site, scratch, scratch / "servers.log"
        self.database, self.warehouse = (f"{name}_{secrets.token_hex(4)}" for name in ("airflow", "wh"))
        site.sql("postgres", f"CREATE DATABASE {self.database} TEMPLATE migrated")
        site.sql("postgres", f"CREATE DATABASE {self.warehouse} TEMPLATE filled")
        with closing(sqlite3.connect(scratch / "lite.db")) as lite:
            lite.executescript("CREATE TABLE a (x integer); INSERT INTO a VALUES (1), (2), (3)")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (scratch / "passwords.json").write_text(f'{{"{USER}": "{PASSWORD}"}}')
        self.env = site.environment(
            scratch, self.database, self.warehouse, url, **{**self._serving(), **more}
        )
        self.has_workers = self.env["AIRFLOW__CORE__EXECUTOR"] != "LocalExecutor"
        self._servers, self._http = ExitStack(), requests.Session()

    def _serving(self):
        if IS_2:
            return {
                "AIRFLOW__API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
                "AIRFLOW__SCHEDULER__JOB_HEARTBEAT_SEC": "1",
                "AIRFLOW__SCHEDULER__PARSING_PROCESSES": "1",
                "AIRFLOW__SCHEDULER__ZOMBIE_DETECTION_INTERVAL": "15",
                "AIRFLOW__WEBSERVER__WEB_SERVER_HOST": "127.0.0.1",
                "AIRFLOW__WEBSERVER__WEB_SERVER_PORT": str(self.port),
                "AIRFLOW__WEBSERVER__WORKERS": "1",
            }
        return {
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__WORKERS": "1",
            "AIRFLOW__API_AUTH__JWT_SECRET": "only-for-this-test-" * 4,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.scratch / "passwords.json"),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
            "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "2",
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._servers.close()
        self._http.close()

    def run(self, command, **env):
        return hosts.run(command, self.site.folder, {**self.env, **env})

    def do(self, command):
        done = self.run(command)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self, *command, **env):
        with self.log.open("a") as file:
            server = subprocess.Popen(
                ["airflow", *command],
                cwd=self.scratch,
                env={**self.env, **env},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._servers.callback(stop, server)
        return server

    def serve(self):
        """Start the API, with the DAGs known to it."""
        login = f"-u {USER} -p {PASSWORD} -f A -l B -r Admin -e ann@localhost"
        if IS_2:
            self.do(f"airflow users create {login}")
        self.start("webserver" if IS_2 else "api-server")
        self.do("airflow dags reserialize")
        wait_until(self._log_in, seconds=240, pause=0.5)
        return self

    def _log_in(self):
        with suppress(requests.ConnectionError):
            if IS_2:
                self._http.auth = USER, PASSWORD
                return self._http.get(f"{self.url}/api/v1/dags", timeout=60).ok
            answer = self._http.post(
                f"{self.url}/auth/token", json={"username": USER, "password": PASSWORD}, timeout=60
            )
            self._http.headers["Authorization"] = f"Bearer {answer.json()['access_token']}"
            return True

    def api(self, method, path, **body):
        url = f"{self.url}/api/{'v1' if IS_2 else 'v2'}/{path}"
        answer = self._http.request(method, url, json=body, headers={"Connection": "close"}, timeout=120)
        assert answer.ok, answer.text
        return answer.json()

    def trigger(self, dag, date=DATE, **conf):
        """Its run id is its date's day."""
        self.api("POST", f"dags/{dag}/dagRuns", dag_run_id=date[:10], logical_date=date, conf=conf)

    def mark(self, dag, state, task=None):
        path = f"dags/{dag}/dagRuns/{DATE[:10]}"
        if task:
            self.api(
                "PATCH",
                f"{path}/taskInstances/{task}",
                new_state=state,
                **({"dry_run": False} if IS_2 else {}),
            )
        else:
            self.api("PATCH", path, state=state)

    def clear(self, dag, task):
        if IS_2:  # Its API does not save the new state of a task that is running.
            self.do(f"airflow tasks clear --yes --task-regex {task} {dag}")
            return
        chosen = {"dag_run_id": DATE[:10], "task_ids": [task], "only_failed": False, "reset_dag_runs": True}
        assert self.api("POST", f"dags/{dag}/clearTaskInstances", dry_run=False, **chosen)["task_instances"]

    def sql(self, sql):
        return self.site.sql(self.database, sql)

    def state_of(self, dag, task):
        return self.sql(f"SELECT state FROM task_instance WHERE dag_id = '{dag}' AND task_id = '{task}'")

    def poke_again(self, dag, task):
        """Only once the scheduler has heard that the first poke's process is over.

        Airflow 3.3 takes that news for the death of the second poke, if it has queued that meanwhile.
        """
        wait_until(lambda: FINISHED.format(dag, task) in self.log.read_text(), seconds=150, pause=0.5)
        own = f"dag_id = '{dag}' AND task_id = '{task}'"
        chosen = own if IS_2 else f"ti_id IN (SELECT id FROM task_instance WHERE {own})"
        self.sql(f"UPDATE task_reschedule SET reschedule_date = now() WHERE {chosen}")

    def count(self, table):
        """None while there is no such table in the warehouse."""
        with suppress(subprocess.CalledProcessError):
            return int(self.site.sql(self.warehouse, f"SELECT count(*) FROM shop.{table}"))

    def warnings(self):
        """Without repeats, since a task's log can be copied to its worker's."""
        logs = [self.log, *(self.scratch / "airflow" / "logs").rglob("*.log")]
        lines = hosts.warnings_in(*(path.read_text() for path in logs if path.exists()))
        return list({re.search(r"lineage-emitters: [^\"\[]*", line)[0].strip() for line in lines})
