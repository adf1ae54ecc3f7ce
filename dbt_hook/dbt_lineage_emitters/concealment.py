"""Keeps the values of `DBT_ENV_SECRET_*` out of the names of datasets, with stable stand-ins."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Sequence

from lineage_emitters import naming
from lineage_emitters.events.renaming import renamed
from lineage_emitters.model import DatasetId, Lineage
from lineage_emitters.redaction import MIN_SECRET_LENGTH


def secrets_in(places: Iterable[str], passwords: Iterable[str]) -> tuple[str, ...]:
    """Those in what names the data, longest first. A password `postgres` must not rename that database."""
    named = [each.lower() for each in places]
    values = {value for name, value in os.environ.items() if name.startswith("DBT_ENV_SECRET")}
    used = {each.strip().lower() for each in values - set(passwords)}
    parts = {part for each in used if any(each in place for place in named) for part in _parts(each)}
    return tuple(sorted((each for each in parts if len(each) >= MIN_SECRET_LENGTH), key=_longest_first))


def _parts(secret: str) -> list[str]:
    """A URL is split between a dataset's namespace and its name."""
    if "://" not in secret:
        return [secret.removeprefix("./").removeprefix("~/").rstrip("/")]
    authority, _, path = secret.partition("://")[2].partition("/")
    return [authority, path.rstrip("/")]


def _longest_first(secret: str) -> tuple[int, str]:
    return -len(secret), secret


def conceal(dataset: DatasetId, secrets: Sequence[str], *, is_table: bool) -> DatasetId:
    """A table's own name comes from the project, and not from the profile, so it stays."""
    scheme, mark, place = dataset.namespace.partition(":")
    within, dot, name = dataset.name.rpartition(".") if is_table else (dataset.name, "", "")
    for secret in secrets:
        stand_in = "secret-" + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:12]
        place = re.sub(re.escape(naming.escape(secret)), stand_in, place, flags=re.IGNORECASE)
        within = re.sub(re.escape(secret), stand_in, within, flags=re.IGNORECASE)
    return DatasetId(scheme + mark + place, within + dot + name)


def conceal_files(lineage: Lineage, secrets: Sequence[str]) -> Lineage:
    """For DuckDB, whose SQL names files by itself. Tables are concealed as they are named."""

    def file(dataset: DatasetId) -> DatasetId:
        is_table = dataset.namespace.startswith("duckdb:")
        return dataset if is_table else conceal(dataset, secrets, is_table=False)

    return renamed(lineage, file)
