"""Listens to what hooks tell Airflow's hook lineage collector.

We do not read the collector afterwards: it holds only 200 entries, loses their order, keeps every bound
value alive, and under `dags test` is never emptied.
"""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import ModuleType
from typing import Any

from lineage_emitters.capture import recording
from lineage_emitters.capture.imports import when_imported
from lineage_emitters.guard import shielded
from lineage_emitters.model import DatasetId, Read, Write
from lineage_emitters_airflow import bigquery, compat, submissions
from lineage_emitters_airflow.assets import NAMESPACE, dataset_at
from lineage_emitters_airflow.hook_sql import HookSql

MAX_REMEMBERED = 10_000  # A file tells of itself at every read and write.
MAX_FRAMES = 16  # Up to the provider's function that tells the collector.

_Hear = Callable[..., None]


class Heard:
    """In one task."""

    def __init__(self, into: recording.Recording, task: Any = None) -> None:
        self.recording, self.sql, self.jobs = into, HookSql(), bigquery.Jobs()
        self._task = task
        self._known: set[tuple[type, str]] = set()

    def extra(self, _collector: Any, context: Any, key: str, value: Any) -> None:
        if key != "sql_job" or submissions.is_by_task(self._task, context, value.get("sql")):
            return
        if job := _bigquery_job():
            self.jobs.add(job)
        if (job or self.sql.add(context, value, _connection_in_use())) and self.recording.on_write:
            self.recording.on_write()

    def asset(self, kind: type[Read | Write], collector: Any, context: Any, **described: Any) -> None:
        if kind is Write and (job := _bigquery_job()):  # It has only been submitted.
            self.jobs.add(job, *filter(None, [_dataset(collector, described)]))
        elif (known := (kind, repr(described))) not in self._known:
            if len(self._known) < MAX_REMEMBERED:
                self._known.add(known)
            if dataset := _dataset(collector, described):
                self.recording.declare(kind(dataset=dataset))


_listening: list[Heard] = []


@contextmanager
def listening(heard: Heard) -> Iterator[None]:
    _watch()
    _listening.append(heard)
    try:
        yield
    finally:
        _listening.remove(heard)


def _connection_in_use() -> object:
    """A hook tells which SQL it ran but not on which connection, and a USE holds only for that."""
    cursor = _callers_local("send_sql_hook_lineage", "cur")
    return getattr(cursor, "connection", None) or cursor


def _bigquery_job() -> Any:
    """A hook tells of a job's SQL and tables, but not of its project or its outcome."""
    return _callers_local("send_hook_lineage_for_bq_job", "job")


def _callers_local(function: str, name: str) -> Any:
    frames = (frame for frame, _ in islice(traceback.walk_stack(sys._getframe()), MAX_FRAMES))
    return next((each.f_locals.get(name) for each in frames if each.f_code.co_name == function), None)


def _dataset(collector: Any, described: dict[str, Any]) -> DatasetId | None:
    if not (uri := described.get("uri")) and described.get("scheme"):
        asset = (
            collector.create_dataset(described["scheme"], None, described.get("dataset_kwargs"), None)
            if compat.IS_2
            else collector.create_asset(
                scheme=described["scheme"], asset_kwargs=described.get("asset_kwargs")
            )
        )
        uri = asset and asset.uri
    name = described.get("name")
    return dataset_at(str(uri)) if uri else DatasetId(NAMESPACE, name) if name else None


def _asset(kind: type[Read | Write]) -> _Hear:
    def hear(
        heard: Heard, collector: Any, context: Any, scheme: Any = None, uri: Any = None, *_: Any, **more: Any
    ) -> None:
        wanted = {key: value for key, value in more.items() if not key.endswith("_extra")}
        heard.asset(kind, collector, context, scheme=scheme, uri=uri, **wanted)

    return hear


@functools.cache
def _watch() -> None:
    for name in compat.HOOK_LINEAGE:
        when_imported(name, _tap_collectors)


def _tap_collectors(module: ModuleType) -> None:
    if (kind := vars(module).get("HookLineageCollector")) is None:
        return
    make = kind.__init__

    @functools.wraps(make)
    def made(collector: Any, **keywords: Any) -> None:
        make(collector, **keywords)
        _tap(collector)

    kind.__init__ = made
    if (existing := compat.existing_collector(module)) is not None:
        _tap(existing)


def _tap(collector: Any) -> None:
    """On the instance, since Airflow's compatibility layer replaces methods of the class."""
    noun = "dataset" if compat.IS_2 else "asset"
    taps = {"add_extra": Heard.extra, f"add_input_{noun}": _asset(Read), f"add_output_{noun}": _asset(Write)}
    for name, hear in taps.items():
        setattr(collector, name, functools.partial(_tapped, collector, name, hear))


def _tapped(collector: Any, name: str, hear: _Hear, /, *arguments: Any, **keywords: Any) -> None:
    if _listening and recording.current() is not None:
        heard = _listening[-1]
        with shielded("note what a hook did", heard.recording.gaps):
            hear(heard, collector, *arguments, **keywords)
    if "NoOpCollector" not in compat.class_names(collector):
        getattr(type(collector), name)(collector, *arguments, **keywords)
