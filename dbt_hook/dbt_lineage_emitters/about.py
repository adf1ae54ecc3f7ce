"""What people have written in a project's YAML, as descriptions, owners and tags."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

import attrs

from dbt_lineage_emitters.manifest import Manifest, Node, get, mapping, text, texts
from lineage_emitters.events.wire import clipped, plain_value
from lineage_emitters.model import About, Read, Schema, Tag, Write
from lineage_emitters.redaction import is_secret_key

MAX_TAGS = 2_000  # Of one dataset, with those of its columns.
MAX_VALUE = 1_000  # Characters.
MAX_DEPTH = 4  # Levels of `meta` that become dotted keys.

Use = TypeVar("Use", Read, Write)


def about(node: Node, manifest: Manifest) -> About:
    meta = {**mapping(get(node.raw, "source_meta")), **_meta(node.raw)}
    meta.pop("external_location", None)  # It is dbt-duckdb's setting, and may hold a signed URL.
    owners = get(node.raw, "owner") or meta.get("owner") or meta.get("owners") or manifest.group_owner(node)
    return About(
        description=node.text("description"),
        owners=tuple(dict.fromkeys(_owners(owners))),
        tags=tuple(islice(_tags(node.raw, meta, None), MAX_TAGS)),
    )


def described(use: Use, node: Node, manifest: Manifest) -> Use:
    """A documented column that the dataset does not have is left out."""
    whole: About = about(node, manifest)
    tags: list[Tag] = []
    descriptions = {}
    documented = mapping(get(node.raw, "columns"))
    spelling = Spelling(use.schema if documented else None)
    for key, column in documented.items():
        if name := spelling.of(text(column, "name") or key):
            descriptions[name] = text(column, "description")
            tags += islice(_tags(column, _meta(column), name), MAX_TAGS)
    schema = use.schema
    if schema and any(descriptions.values()):
        schema = tuple(attrs.evolve(each, description=descriptions.get(each.name)) for each in schema)
    return attrs.evolve(use, schema=schema, about=attrs.evolve(whole, tags=(*whole.tags, *tags)[:MAX_TAGS]))


class Spelling:
    """Finds a dataset's own name for a column that YAML may write in quotes, or in another case."""

    def __init__(self, schema: Schema | None) -> None:
        names = [field.name for field in schema or ()]
        self._names = {name.lower(): name for name in names} | {name: name for name in names}

    def of(self, written: str) -> str | None:
        name = written.strip('"`[]')
        return self._names.get(name) or self._names.get(name.lower()) if self._names else name


def _meta(holder: Any) -> Mapping[str, Any]:
    """dbt 1.10 moved `meta` and `tags` under `config`."""
    return {**mapping(get(holder, "meta")), **mapping(get(holder, "config", "meta"))}


def _tags(holder: Any, meta: Mapping[str, Any], column: str | None) -> Iterator[Tag]:
    for name in dict.fromkeys([*texts(get(holder, "tags")), *texts(get(holder, "config", "tags"))]):
        yield Tag(clipped(name, MAX_VALUE), "true", "DBT", column)
    for key, value in _flattened(meta, "", 1):
        plain = plain_value(value, MAX_VALUE)
        written = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
        yield Tag(clipped(key, MAX_VALUE), clipped(written, MAX_VALUE), "DBT_META", column)


def _flattened(meta: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """What stands under a secret's key stays one value, so that all of it is masked."""
    for key, value in meta.items():
        if isinstance(value, dict) and depth < MAX_DEPTH and not is_secret_key(str(key)):
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        elif value is not None:
            yield f"{prefix}{key}", value


def _owners(given: Any) -> Iterator[str]:
    for each in given if isinstance(given, list) else [given]:
        found = [each] if isinstance(each, str) else texts(get(each, "email")) or texts(get(each, "name"))
        yield from (clipped(name, MAX_VALUE) for name in found if name)
