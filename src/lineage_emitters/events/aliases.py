"""The user's aliases, as a function from a dataset's name to the one that it should have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from lineage_emitters import naming
from lineage_emitters.config import Settings
from lineage_emitters.config.aliases import entry_name
from lineage_emitters.events.addresses import address_of, dataset_at, has_dotted_names, has_paths, moved
from lineage_emitters.events.foreign import namespace_named
from lineage_emitters.guard import warn
from lineage_emitters.model import DatasetId

MAX_ADDRESS = 4_096  # Characters. No pattern is tried on a longer one.
MAX_REMEMBERED = 10_000

_Entries = tuple[tuple[str, str], ...]


def aliases_of(settings: Settings) -> Aliases | None:
    tables = (settings.aliases, settings.prefix_aliases, settings.pattern_aliases)
    return _compiled(*(tuple(each.items()) for each in tables)) if any(tables) else None


@lru_cache(maxsize=4)
def _compiled(namespaces: _Entries, prefixes: _Entries, patterns: _Entries) -> Aliases:
    return Aliases(dict(namespaces), dict(prefixes), dict(patterns))


class Aliases:
    """Three steps, each on the result of the last: the namespace, the longest prefix, the first pattern."""

    def __init__(
        self, namespaces: Mapping[str, str], prefixes: Mapping[str, str], patterns: Mapping[str, str]
    ) -> None:
        spelled = {namespace_named(key): alias for key, alias in namespaces.items()}
        self._namespaces = {key: naming.escape(alias) for key, alias in {**spelled, **namespaces}.items()}
        self._prefixes = sorted(
            (_Prefix(*entry) for entry in prefixes.items()), key=lambda each: len(each.text), reverse=True
        )
        self._patterns = [(re.compile(pattern), target) for pattern, target in patterns.items()]
        self.targets = {
            *self._namespaces.values(),
            *(dataset_at(each).namespace for each in prefixes.values()),
        }
        self.of = lru_cache(maxsize=MAX_REMEMBERED)(self._of)

    def _of(self, dataset: DatasetId) -> DatasetId:
        if alias := self._namespaces.get(dataset.namespace):
            dataset = DatasetId(alias, dataset.name)
        return self._by_pattern(self._by_prefix(dataset))

    def _by_prefix(self, dataset: DatasetId) -> DatasetId:
        address = address_of(dataset)
        for prefix in self._prefixes:
            if (replaced := prefix.replaced_in(address)) is not None:
                return _named(dataset, replaced, f"the prefix alias for {prefix.text}")
        return dataset

    def _by_pattern(self, dataset: DatasetId) -> DatasetId:
        address = address_of(dataset)
        for number, (pattern, target) in enumerate(self._patterns if len(address) <= MAX_ADDRESS else (), 1):
            if match := pattern.fullmatch(address):
                return _named(
                    dataset, match.expand(target), f"pattern_aliases {entry_name(number, pattern.pattern)}"
                )
        return dataset


class _Prefix:
    """It matches whole folders or parts of a table's name: `/mnt/lake` is no prefix of `/mnt/lakes`."""

    def __init__(self, prefix: str, target: str) -> None:
        old, new = (dataset_at(each.rstrip(".")) for each in (prefix, target))
        self.text, self._target = address_of(old).rstrip("/"), address_of(new).rstrip("/")
        self._ends = ("", "/", ".") if old.name and not has_paths(old.namespace) else ("", "/")
        is_bare = not new.name.strip("/")
        # None: whichever followed the prefix.
        self._joint = (
            "/" if is_bare or has_paths(new.namespace) else "." if has_dotted_names(new.namespace) else None
        )

    def replaced_in(self, address: str) -> str | None:
        if not address.startswith(self.text) or (rest := address[len(self.text) :])[:1] not in self._ends:
            return None
        if rest.startswith("//"):  # `dbfs:/` is no prefix of `dbfs://workspace`.
            return None
        if not rest[1:]:
            return self._target + "/" * (self._joint == "/")
        return self._target + (self._joint or rest[0]) + rest[1:]


def _named(dataset: DatasetId, address: str, alias: str) -> DatasetId:
    found = moved(dataset, address)
    if found.namespace and found.name:
        return found
    warn("alias", f"{alias} gives {address_of(dataset)} no namespace or no name, so it keeps its own.")
    return dataset
