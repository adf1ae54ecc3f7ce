"""Names and texts go by a hash of what they hold, so that no key depends on the order of arrival."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from lineage_emitters import naming
from lineage_emitters.events.foreign import dataset_named, namespace_named
from lineage_emitters.events.parsing import MAX_TEXT, text_of
from lineage_emitters.model import DatasetId
from lineage_emitters.redaction import Redactor

JOB_PREFIX = "job:"  # Of the namespace of a node that is no dataset, but a job that only reads.

compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Name(NamedTuple):
    key: int
    given: DatasetId  # As it came, less any password.
    ours: DatasetId  # As our emitters would spell it.


def key_of(text: str) -> int:
    """Above zero, and within SQLite's integers."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), "big") >> 1 or 1


def key_of_dataset(dataset: DatasetId) -> int:
    return key_of(f"{dataset.namespace}\0{dataset.name}")


def name_of(named: object) -> Name | None:
    """None if it names no dataset."""
    if isinstance(named, dict):
        namespace, name = named.get("namespace"), named.get("name")
        if namespace and name and isinstance(namespace, str) and isinstance(name, str):
            return _name(namespace[:MAX_TEXT], name[:MAX_TEXT])
    return None


@lru_cache(maxsize=2**14)
def _name(namespace: str, name: str) -> Name:
    # Before it is escaped, which would hide a password from the patterns that find it.
    plain = naming.unescape(namespace := text_of(namespace) or "")
    public = Redactor().name(plain) if "@" in plain or "=" in plain else plain
    given = DatasetId(namespace if public == plain else text_of(public) or "", text_of(name) or "")
    is_job = namespace.startswith(JOB_PREFIX)
    return Name(key_of_dataset(given), given, given if is_job else spelled(public, given.name))


def spelled(namespace: str, name: str) -> DatasetId:
    """By its text alone: the files are on another machine."""
    try:
        found = _spelled(namespace, name)
    except ValueError:  # Such as a port that is no number.
        found = DatasetId(naming.escape(namespace), name)
    return DatasetId(text_of(found.namespace) or "", text_of(found.name) or name)


def _spelled(namespace: str, name: str) -> DatasetId:
    ours = namespace_named(namespace)
    is_local = ours in ("file", "file:")
    if not is_local and naming.scheme_of(ours) not in naming.STORES:
        return dataset_named(namespace, name)
    if re.search(r"[\[{]", name):  # As likely a folder's own name as a glob, and then it must not be cut off.
        return naming.in_store("file" if is_local else ours, name.rstrip("/"))
    return DatasetId("file", naming.dataset_folder(name)) if is_local else dataset_named(namespace, name)


class Pool:
    """The names and texts that one event refers to."""

    def __init__(self) -> None:
        self.names: dict[int, Name] = {}
        self.texts: dict[int, str] = {}

    def name(self, named: object) -> int | None:
        if name := name_of(named):
            self.names[name.key] = name
            return name.key
        return None

    def text(self, text: str) -> int:
        self.texts[key := key_of(text)] = text
        return key

    def value(self, value: object) -> int:
        return self.text(compact(value))


def mapping(value: object) -> dict[str, Any]:
    return value if type(value) is dict else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [each for each in value if type(each) is dict] if type(value) is list else []


def number(value: object) -> int | None:
    """A count, where zero is one too."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**63 else None


def owners_in(facets: dict[str, Any]) -> list[str]:
    listed = mappings(mapping(facets.get("ownership")).get("owners"))
    return sorted({name for each in listed[:100] if (name := text_of(each.get("name")))})
