"""Inlets, outlets and assets as datasets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote, urlsplit

import attrs

from lineage_emitters import naming
from lineage_emitters.events.foreign import dataset_named, lineage_of
from lineage_emitters.model import About, DatasetId, Field, Lineage, Read, Write
from lineage_emitters_airflow import compat

NAMESPACE = "airflow-asset"  # For an asset that has only a name.

_DATABASES = (
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "mssql",
    "oracle",
    "redshift",
    "snowflake",
    "trino",
)
_TOPICS = ("kafka",)


def dataset_at(uri: str) -> DatasetId:
    parts = urlsplit(uri)
    scheme, path = parts.scheme.lower(), unquote(parts.path)
    if scheme == "bigquery":
        return naming.table(naming.BIGQUERY, parts.netloc, *path.split("/"))
    if scheme == "file":  # Airflow reads `file://data/a.csv` as having a host.
        return naming.file(path if parts.netloc in ("", "localhost") else f"/{parts.netloc}{path}")
    if scheme == "local" or uri.startswith("/"):
        return naming.file(path)
    if not parts.netloc:
        return DatasetId(NAMESPACE, uri)
    if scheme in (*_DATABASES, *_TOPICS) and (name := ".".join(filter(None, path.split("/")))):
        return dataset_named(f"{scheme}://{parts.netloc}", name)
    return naming.file(uri)


def declared(inlets: Iterable[Any], outlets: Iterable[Any]) -> Lineage:
    inlets, outlets = list(inlets), list(outlets)
    given = lineage_of(
        SimpleNamespace(
            inputs=filter(_is_openlineages, inlets),
            outputs=filter(_is_openlineages, outlets),
            run_facets=None,
            job_facets=None,
        )
    )
    writes = (Write(dataset=each.dataset, schema=each.schema, about=each.about) for each in _named(outlets))
    return attrs.evolve(given, reads=(*given.reads, *_named(inlets)), writes=(*given.writes, *writes))


def _is_openlineages(item: Any) -> bool:
    return attrs.has(type(item)) and hasattr(item, "namespace") and hasattr(item, "facets")


def _named(items: Iterable[Any]) -> Iterator[Read]:
    """An alias names nothing until the task attaches an asset to it."""
    for item in items:
        kinds = compat.class_names(item)
        if isinstance(uri := getattr(item, "url" if "File" in kinds else "uri", None), str):
            yield Read(dataset=dataset_at(uri))
        elif "AssetNameRef" in kinds:
            yield Read(dataset=DatasetId(NAMESPACE, item.name))
        elif "Table" in kinds:
            owners = tuple(user.email for user in item.owners or ())
            yield Read(
                dataset=dataset_named(item.cluster, f"{item.database}.{item.name}"),
                schema=tuple(
                    Field(each.name, each.data_type, each.description) for each in item.columns or ()
                )
                or None,
                about=About(description=item.description, owners=owners),
            )
