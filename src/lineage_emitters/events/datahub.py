"""An event in the form that DataHub's OpenLineage endpoint needs. It may be any emitter's, of any shape."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from lineage_emitters import __version__
from lineage_emitters.config.profiles import TABLES
from lineage_emitters.events.wire import Json, at

# DataHub takes a parent's orchestrator from its facet's `_producer` alone, and fails on one that it cannot
# read: https://github.com/datahub-project/datahub/issues/16961. This is no real page, only that form.
_PRODUCER = f"https://github.com/OpenLineage/OpenLineage/tree/lineage-emitters-{__version__}/integration/"
_KNOWN = re.compile(r"https://github\.com/(?:OpenLineage/OpenLineage/.*/|apache/airflow/)")
_OUTERMOST = ("DAG", "APPLICATION", "JOB", "SCRIPT")
_PATHS = ("file", "s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "wasb", "wasbs", "hdfs", "dbfs")
_FOLDS_COLUMNS = "snowflake"  # DataHub's connector for it lower-cases columns along with tables.


def adapt(event: Json, lowercase: Collection[str] = ()) -> None:
    """In place. Doing it twice changes nothing more."""
    parent = at(event, "run", "facets", "parent")
    if isinstance(parent, dict) and not _KNOWN.match(str(parent.get("_producer"))):
        parent["_producer"] = _PRODUCER + _engine_of_parent(event, str(at(parent, "job", "name")))
    if lowercase:
        folding = _Folding(lowercase)
        for dataset in _objects(event.get("inputs"), event.get("outputs")):
            folding.dataset(dataset)


def _engine_of_parent(event: Json, parent: str) -> str:
    """As DataHub names the parent's own orchestrator. A launcher passes on no engine, only its job's name."""
    engine = at(event, "run", "facets", "processing_engine", "name")
    if isinstance(engine, str) and at(event, "job", "facets", "jobType", "jobType") not in _OUTERMOST:
        return re.sub(r"[^a-z0-9_.-]", "_", engine.lower()) or "python"
    if parent.startswith("dbt-run-"):
        return "dbt"
    return "airflow" if "." in parent.removesuffix(".py") else "python"  # A task is `<dag>.<task>`.


def _objects(*lists: Any) -> Iterator[Json]:
    return (each for given in lists if isinstance(given, list) for each in given if isinstance(each, dict))


def _platform(named: Json) -> str:
    namespace = str(named.get("namespace")).lower()
    if namespace.startswith(("arn:aws:glue:", "aws:glue:")):
        return "glue"
    return "hive" if named.get("type") == "TABLE" else namespace.partition(":")[0]  # As it reads a symlink.


def _lower(holder: Json, key: str) -> None:
    if isinstance(holder.get(key), str):
        holder[key] = holder[key].lower()


class _Folding:
    def __init__(self, platforms: Collection[str]) -> None:
        self._platforms = platforms

    def dataset(self, dataset: Json) -> None:
        facets = dataset.get("facets")
        before = at(facets, "lifecycleStateChange", "previousIdentifier")
        for other in _objects(at(facets, "symlinks", "identifiers"), [before]):
            self._name(other)
        lineage = at(facets, "columnLineage")
        columns = fields if isinstance(fields := at(lineage, "fields"), dict) else {}
        sources = [at(each, "inputFields") for each in columns.values()]
        for source in _objects(at(lineage, "dataset"), *sources):
            if self._name(source):
                _lower(source, "field")
        if self._name(dataset):
            _lower_fields(at(facets, "schema"))
            if columns:
                lineage["fields"] = _lowered_columns(columns)

    def _name(self, named: Json) -> bool:
        """Lower-case it if that is asked for, and say whether its columns should follow."""
        platform = _platform(named)
        is_path = platform in _PATHS or str(named.get("name")).startswith("/")
        if platform not in self._platforms and (is_path or TABLES not in self._platforms):
            return False
        _lower(named, "name")
        return platform == _FOLDS_COLUMNS


def _lower_fields(holder: Any) -> None:
    for field in _objects(at(holder, "fields")):
        _lower(field, "name")
        _lower_fields(field)


def _lowered_columns(columns: Json) -> Json:
    """Two that differ only by case keep the sources of both."""
    lowered: Json = {}
    for name, column in columns.items():
        if (first := lowered.setdefault(name.lower(), column)) is not column:
            sources = list(_objects(at(first, "inputFields"), at(column, "inputFields")))
            lowered[name.lower()] = {"inputFields": sources}
    return lowered
