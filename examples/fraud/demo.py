"""`make demo`: runs project/ on real Airflow, Spark and dbt, ships a fault, finds it, and gates it."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import IO

import duckdb
import made_up
import progress

from lineage_emitters import config
from lineage_emitters.transport.journal import Journal

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
VENVS = ROOT / ".venvs"
TIMEOUT_SECONDS = 900
PORT = 5000

# The second commit: its file, and a line's part before and after. It loses the division.
FAULT = ("dags/sql/load_payments.sql", "amount_cents / 100 AS amount", "round(amount_cents, 2) AS amount")
# The third, in the same way.
GATE = (
    (
        "dags/fraud.py",
        "DAG, task\n",
        "DAG, task\nfrom lineage_emitters_airflow.gate import LineageGateOperator\n",
    ),
    (
        "dags/fraud.py",
        "        >> score_payments()",
        """        >> LineageGateOperator(
            task_id="gate", datasets="analytics.payment_features", if_unknown="block", wait="10s"
        )
        >> score_payments()""",
    ),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "demo", help="where to work")
    folder = parser.parse_args().folder.resolve()
    log_path = folder / "hosts.log"
    environment = environment_for(folder)
    settings = config.load({**environment, "LINEAGE_EMITTERS_CONFIG": str(HERE / "project" / "lineage.toml")})
    if settings.errors or settings.disabled:
        sys.exit(
            "; ".join(settings.errors) or f"{settings.origins['disabled']} switches lineage off. Unset it."
        )

    clear(folder)
    say(f"Working in {shown(folder / 'project')}. The hosts' logs go to {shown(log_path)}.")
    with log_path.open("w") as log:
        demo = Demo(folder, environment, Journal(settings.home), log)
        demo.set_up()
        say(f"\n1. A good run, at commit {demo.commit('demo', 'Score payments for fraud')}")
        demo.run_dag(shows_runs=True)
        demo.edit(*FAULT)
        say(f"\n2. The next run, at commit {demo.commit('demo-colleague', 'Round amounts to the cent')}")
        demo.run_dag(shows_runs=False)
        say("\n3. Why are the scores wrong?")
        if demo.ask("why", "analytics.payment_scores", "--column", "score", "--journal"):
            sys.exit("`why` gave no answer.")
        for edit in GATE:
            demo.edit(*edit)
        say(f"\n4. The same fault, at commit {demo.commit('demo', 'Put a gate before the model')}")
        demo.run_gated_dag()

    say("\n5. Is any source silent?")
    demo.ask("status", "--journal")  # It exits 1, for the source that lineage.toml declares and nothing runs.
    say(f"\nAll {len(demo.events)} events are in {shown(folder / 'events.jsonl')}.")
    if settings.transports or settings.collector:
        deliver(environment, settings.home)
    say(f"To explore them, run this and open http://127.0.0.1:{PORT}/")
    say(f"  {command_for(settings.home, folder / 'project' / 'lineage.toml')} serve --journal")
    return 0


class Demo:
    def __init__(self, folder: Path, environment: dict[str, str], journal: Journal, log: IO[str]) -> None:
        self.events: list[progress.Event] = []
        self._folder, self._project = folder, folder / "project"
        self._journal, self._environment = journal, environment
        self._quietly = {"cwd": self._project, "env": environment, "stdout": log, "stderr": log}

    def set_up(self) -> None:
        shutil.copytree(HERE / "project", self._project)
        made_up.write_files(self._project / "data")
        for command in (["git", "init"], ["airflow", "db", "migrate"]):
            subprocess.run(command, check=True, **self._quietly)

    def edit(self, name: str, old: str, new: str) -> None:
        file = self._project / name
        file.write_text(file.read_text().replace(old, new))

    def commit(self, author: str, subject: str) -> str:
        identity = ["-c", f"user.name={author}", "-c", f"user.email={author}@localhost"]
        for command in (["add", "."], [*identity, "commit", "-m", subject]):
            subprocess.run(["git", *command], check=True, **self._quietly)
        command = ["git", "log", "-1", '--format=%h by %an, "%s"']
        return subprocess.check_output(command, cwd=self._project, env=self._environment, text=True).strip()

    def run_dag(self, *, shows_runs: bool) -> None:
        if self._run(shows_runs=shows_runs)[-1]["eventType"] != "COMPLETE":
            sys.exit(f"The DAG run failed. See {shown(self._folder / 'hosts.log')}.")
        say(f"  The DAG run succeeded. {self._flagged()}")

    def run_gated_dag(self) -> None:
        ends = {event["job"]["name"]: event for event in self._run(shows_runs=False)}
        if ends.get("fraud.gate", {}).get("eventType") != "FAIL" or "fraud.score_payments" in ends:
            sys.exit(f"The gate did not stop the DAG run. See {shown(self._folder / 'hosts.log')}.")
        say("  The gate stopped the DAG run, and the model never read the features:")
        say(f"  {ends['fraud.gate']['run']['facets']['errorMessage']['message']}")

    def ask(self, *arguments: str) -> int:
        command = ["lineage-emitters", *arguments]
        say(f"$ {shlex.join(command)}")
        return subprocess.run(command, cwd=self._project, env=self._environment, check=False).returncode

    def _run(self, *, shows_runs: bool) -> list[progress.Event]:
        """The events of one DAG run. Its own end is the last."""
        now = datetime.now(timezone.utc).isoformat()  # Run ids come from the logical date, so it must be new.
        earlier = {event["run"]["runId"] for event in self._journal.events()}
        started, events, is_over = time.monotonic(), [], False
        with subprocess.Popen(["airflow", "dags", "test", "fraud", now], **self._quietly) as airflow:
            while not is_over:
                time.sleep(0.5)
                is_over, seconds = airflow.poll() is not None, time.monotonic() - started
                for event in self._events_but(earlier)[len(events) :]:
                    events.append(event)
                    if shows_runs and (line := progress.line_of(event, self._project)):
                        say(f"  {seconds:3.0f} s  {line}")
                if seconds > TIMEOUT_SECONDS:
                    airflow.kill()
        self.events += events
        (self._folder / "events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in self.events))
        if not events or events[-1]["job"]["name"] != "fraud":
            sys.exit(f"The DAG run did not end. See {shown(self._folder / 'hosts.log')}.")
        return events

    def _events_but(self, runs: set[str]) -> list[progress.Event]:
        """Other jobs on this machine may share the journal."""
        new = (each for each in self._journal.events() if each["run"]["runId"] not in runs)
        return [each for each in new if progress.dag_of(each) == "fraud"]

    def _flagged(self) -> str:
        query = "SELECT count(*) FILTER (score > 0.5), count(*) FROM analytics.payment_scores"
        with duckdb.connect(self._project / "data" / "warehouse.duckdb", read_only=True) as warehouse:
            flagged, total = warehouse.execute(query).fetchone()
        return f"The model flags {flagged:,} of {total:,} payments as fraud ({flagged / total:.0%})."


def clear(folder: Path) -> None:
    """An earlier demo's runs would be history to `why`. Its outbox stays: events may still wait there."""
    for part in ("project", "airflow", "spark", "lineage/journal", "lineage/store"):
        shutil.rmtree(folder / part, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)


def environment_for(folder: Path) -> dict[str, str]:
    """The user's environment, less anything that would point the hosts at a real deployment."""
    foreign = ("AIRFLOW", "DBT_", "SPARK_", "PYSPARK_", "GIT_", "OPENLINEAGE_CONTEXT", "LINEAGE_EMITTERS_DBT")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    # Spark's comes first, since Airflow's Spark provider brings a pyspark without a JVM.
    path = [str(VENVS / host / "bin") for host in ("spark", "dbt", "airflow")]
    warehouse = {"conn_type": "duckdb", "host": str(folder / "project" / "data" / "warehouse.duckdb")}
    return {
        "LINEAGE_EMITTERS_HOME": str(folder / "lineage"),
        **kept,
        "PATH": os.pathsep.join([*path, os.environ.get("PATH", os.defpath)]),
        "LINEAGE_EMITTERS_JOURNAL": "true",
        "LINEAGE_EMITTERS_CONFIG": str(folder / "project" / "lineage.toml"),
        "AIRFLOW_HOME": str(folder / "airflow"),
        "AIRFLOW_CONN_WAREHOUSE": json.dumps(warehouse),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "project" / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__OPENLINEAGE__DISABLED": "true",
        "SPARK_CONF_DIR": str(HERE / "spark-conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "DO_NOT_TRACK": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }


def deliver(environment: dict[str, str], home: Path) -> None:
    """The hosts have sent their own events. This says whether any are left."""
    flush = subprocess.run(
        ["lineage-emitters", "flush", "--json"], env=environment, capture_output=True, text=True
    )
    if not flush.stdout:
        say(flush.stderr.strip())
        return
    for result in json.loads(flush.stdout)["destinations"]:
        if result["configured"] and result["waiting"]:
            say(f"{result['waiting']} events wait for {result['destination']} ({result['error']}). Run:")
            say(f"  {command_for(home)} flush")
        elif result["configured"]:
            say(f"None is left waiting for {result['destination']}.")


def command_for(home: Path, settings: Path | None = None) -> str:
    paths = {"LINEAGE_EMITTERS_HOME=": home, "LINEAGE_EMITTERS_CONFIG=": settings}
    words = [name + shlex.quote(str(shown(path))) for name, path in paths.items() if path]
    return " ".join([*words, shlex.quote(str(shown(VENVS / "airflow" / "bin" / "lineage-emitters")))])


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{' '.join(error.cmd)}` failed. See hosts.log in the demo's folder.")
