"""A dataset's namespace and name as one text, which is what prefix and pattern aliases work on."""

from __future__ import annotations

import re

from lineage_emitters import naming
from lineage_emitters.events.foreign import namespace_named
from lineage_emitters.model import DatasetId

_FILE_DATABASES = ("duckdb", "sqlite")  # Their namespace is a path, and the table follows its last slash.
_PATHS = (*naming.STORES, "file", "http", "https", "ftp", "sftp")
_PARTS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*://[^/]*|[^/]*)(.*)", re.DOTALL)
_HOSTLESS = re.compile(r"^(dbfs|hdfs|file):/(?://)?(?!/)", re.IGNORECASE)


def address_of(dataset: DatasetId) -> str:
    """Such as `s3://lake/raw`, `dbfs:/mnt/lake`, `/data/a.csv` or `postgres://db:5432/shop.public.orders`."""
    namespace = dataset.namespace if dataset.namespace.endswith("://") else dataset.namespace.rstrip("/")
    whole = f"{'file:' if namespace == 'file' else namespace}/{dataset.name.lstrip('/')}"
    return _HOSTLESS.sub(lambda match: "/" if match[1] == "file" else f"{match[1]}:/", whole)


def dataset_at(address: str) -> DatasetId:
    """With its namespace in our spelling. The name is empty if the address has none."""
    whole = f"file://{address}" if address.startswith("/") else _HOSTLESS.sub(r"\1:///", address)
    if naming.scheme_of(whole) in _FILE_DATABASES and "/" in whole.partition("://")[2]:
        namespace, _, name = whole.rpartition("/")
        return DatasetId(naming.escape(naming.unescape(namespace)), name)
    parts = _PARTS.fullmatch(whole)
    assert parts is not None  # Each of its groups may be empty.
    namespace, path = namespace_named(naming.unescape(parts[1])), parts[2].rstrip("/")
    if has_paths(namespace) and parts[2]:
        return naming.in_store(namespace, path or "/")
    return DatasetId(namespace, path.lstrip("/"))


def has_paths(namespace: str) -> bool:
    return naming.scheme_of(namespace) in _PATHS


def has_dotted_names(namespace: str) -> bool:
    """Whether what follows the namespace's own text is `database.schema.table`, or the like."""
    return not (has_paths(namespace) or naming.scheme_of(namespace) in ("arn", *_FILE_DATABASES))


def moved(dataset: DatasetId, address: str) -> DatasetId:
    """A table whose namespace is its warehouse's folder stays one, where that folder moves to another."""
    found = dataset_at(address)
    is_in_folder = has_paths(dataset.namespace) and re.search(r":(?://[^/]*/|/(?!/))", dataset.namespace)
    if not (is_in_folder and has_paths(found.namespace)):
        return found
    folder, _, table = found.name.lstrip("/").rpartition("/")
    store = "file:" if found.namespace == "file" else found.namespace
    return DatasetId(f"{store}/{naming.escape(naming.unescape(folder))}", table)
