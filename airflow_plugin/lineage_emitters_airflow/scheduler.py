"""The scheduler's two threads: a heartbeat that registers DAGs and witnesses their runs, and the upkeep."""

from __future__ import annotations

import socket
import threading
import time
from datetime import datetime, timezone
from typing import Any

from lineage_emitters import config, naming
from lineage_emitters.emitter import Emitter
from lineage_emitters.guard import shielded
from lineage_emitters.model import Gap
from lineage_emitters.transport.beats import MAX_LISTED, Beat, Dag, Witnessed
from lineage_emitters.transport.heartbeat import Heartbeat
from lineage_emitters_airflow import compat, section, upkeep
from lineage_emitters_airflow.doorbell import doorbell
from lineage_emitters_airflow.policy import Policy
from lineage_emitters_airflow.upkeep import unforked

PATIENCE_SECONDS = 60.0  # For Airflow to say which job this process is.
POLL_SECONDS = 0.1
MAX_UNTOLD = 5_000  # Runs, while the collector is away.


def serve_if_scheduler(job: Any) -> None:
    """Airflow sets a job's type only after it has announced the job."""
    settings = section.load_settings()
    if not compat.IS_SUPPORTED or settings.disabled:
        return
    if not section.is_left_to_the_provider(settings):
        upkeep.preload()
        doorbell.announce()
    arguments = job, settings, datetime.now(timezone.utc)
    threading.Thread(target=_serve, args=arguments, name="lineage-emitters-upkeep", daemon=True).start()


def _serve(job: Any, settings: config.Settings, since: datetime) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (kind := compat.field(job, "job_type")) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if kind != "SchedulerJob":
        return
    if settings.beats:
        with shielded("start the scheduler's heartbeat"), unforked.held():
            Heartbeat(settings, _Beats(settings, since).make).start()
    emitter, look = Emitter(settings), None
    if not section.is_left_to_the_provider(settings):
        with shielded("follow the ends that Airflow does not announce"), unforked.held():
            from lineage_emitters_airflow.endings import Endings

            look = Endings(emitter, job).look
    with unforked.held():
        doorbell.listen()
    upkeep.keep_up(emitter, look)


class _Beats:
    def __init__(self, settings: config.Settings, since: datetime) -> None:
        from lineage_emitters_airflow import census

        self._namespace = naming.escape(section.namespace_of(settings))
        self._deployment = census.deployment(self._namespace)
        policy = Policy()
        self._census = census.Census(
            self._namespace,
            since,
            lambda job: not settings.client.filters_out(job),
            policy if policy.leaves_runs_out else None,
            counts_tasks=not section.is_left_to_the_provider(settings),
        )
        self._untold: dict[tuple[str, str], Witnessed] = {}
        # Each beat repeats them, as only the last is kept on this machine.
        self._latest: dict[str, Witnessed] = {}

    def make(self, last_was_taken: bool) -> Beat:
        if last_was_taken:
            self._untold.clear()
        dags: list[Dag] | None = None
        gaps: list[Gap] = []
        with shielded("read the DAGs from Airflow's database", gaps), unforked.held():
            dags, runs = self._census.take()
            self._note(runs, {dag.source for dag in dags})
        told = {(run.source, run.key): run for run in self._latest.values()} | self._untold
        return Beat(
            id=f"scheduler {self._deployment} {socket.gethostname()}",
            kind="scheduler",
            namespace=self._namespace,
            deployment=self._deployment,
            dags=None if dags is None else tuple(dags),
            witnessed=tuple(told.values())[:MAX_LISTED],
            blind=gaps[0].message if gaps else None,
        )

    def _note(self, runs: list[Witnessed], sources: set[str]) -> None:
        for run in runs:
            self._untold[run.source, run.key] = run
            if run.started >= self._latest.get(run.source, run).started:
                self._latest[run.source] = run
        self._latest = {source: run for source, run in self._latest.items() if source in sources}
        self._untold = dict(list(self._untold.items())[-MAX_UNTOLD:])
