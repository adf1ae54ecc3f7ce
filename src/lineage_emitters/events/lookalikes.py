"""Finds the datasets whose names differ only by case, host or port, and the aliases that would join them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from lineage_emitters import naming
from lineage_emitters.events.addresses import address_of
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.facets import is_ours
from lineage_emitters.events.wire import at
from lineage_emitters.model import DatasetId

MAX_DATASETS = 100_000  # Later ones are passed over.

_SERVER = re.compile(r"([^:/]+)://([^/:]*)(?::(\d+))?")

Entry = tuple[str, str, str]  # A table of lineage.toml, a key, and its value.


class Lookalikes(NamedTuple):
    odd: DatasetId
    usual: DatasetId
    by: tuple[str, ...]  # Of case, host and port.
    entries: tuple[Entry, ...]
    is_ours: bool  # Whether we gave the odd name, so that an alias can change it.
    pairs: int  # How many the same entries would join.


class Sightings:
    def __init__(self, aliases: Aliases | None) -> None:
        self._aliases = aliases
        self._counts: Counter[DatasetId] = Counter()
        self._foreign: set[DatasetId] = set()

    def __len__(self) -> int:
        return len(self._counts)

    def add(self, event: object) -> None:
        """Ours count as today's aliases would name them, so that a pair goes once it is dealt with."""
        ours = is_ours(at(event, "producer"))
        sides = (side for key in ("inputs", "outputs") if isinstance(side := at(event, key), list))
        for each in (each for side in sides for each in side):
            namespace, name = at(each, "namespace"), at(each, "name")
            if not (isinstance(namespace, str) and isinstance(name, str)):
                continue
            dataset = DatasetId(namespace, name)
            dataset = self._aliases.of(dataset) if ours and self._aliases else dataset
            if dataset in self._counts or len(self._counts) < MAX_DATASETS:
                self._counts[dataset] += 1
                self._foreign.update(() if ours else [dataset])

    def lookalikes(self) -> list[Lookalikes]:
        """One for each alias, those that would join the most first."""
        groups, weights = defaultdict(list), Counter[str]()
        for dataset, count in self._counts.items():
            groups[_outline(dataset)].append(dataset)
            weights[dataset.namespace] += count
        found: dict[tuple[Entry, ...], Lookalikes] = {}
        for group in groups.values():
            usual, *others = sorted(group, key=lambda each: self._rank(each, weights))
            for odd in others:
                entries = _entries(odd, usual)
                pair = Lookalikes(odd, usual, _differences(odd, usual), entries, odd not in self._foreign, 0)
                pair = found.get(entries, pair)
                found[entries] = pair._replace(pairs=pair.pairs + 1)
        return sorted(found.values(), key=lambda each: (-each.pairs, each.odd))

    def _rank(self, dataset: DatasetId, weights: Counter[str]) -> tuple[object, ...]:
        """First is the name to keep: one that no further alias could change, then the commonest.

        Namespaces rank before datasets, so that no two aliases point at each other.
        """
        is_aliased_to = self._aliases is not None and dataset.namespace in self._aliases.targets
        of_namespace = (not is_aliased_to, -weights[dataset.namespace], dataset.namespace)
        return (dataset not in self._foreign, *of_namespace, -self._counts[dataset], dataset.name)


def _outline(dataset: DatasetId) -> tuple[str, str]:
    """What is left without case, host and port. A bucket is no host: another one holds other data."""
    server = _SERVER.fullmatch(namespace := dataset.namespace.lower())
    has_host = server and naming.scheme_of(namespace) not in naming.OBJECT_STORES
    return f"{server[1]}://" if server and has_host else namespace, dataset.name.lower()


def _differences(one: DatasetId, other: DatasetId) -> tuple[str, ...]:
    first, second = (_SERVER.fullmatch(each.namespace.lower()) for each in (one, other))
    is_recased = one.namespace != other.namespace and one.namespace.lower() == other.namespace.lower()
    differs = {
        "case": one.name != other.name or is_recased,
        "host": first and second and first[2] != second[2],
        "port": first and second and first[3] != second[3],
    }
    return tuple(how for how, does in differs.items() if does)


def _entries(odd: DatasetId, usual: DatasetId) -> tuple[Entry, ...]:
    """The prefix is in the usual namespace, since a namespace's alias applies first."""
    entries: list[Entry] = []
    if odd.namespace != usual.namespace:
        entries.append(("aliases", odd.namespace, naming.unescape(usual.namespace)))
    if odd.name != usual.name:
        entries.append(
            ("prefix_aliases", address_of(DatasetId(usual.namespace, odd.name)), address_of(usual))
        )
    return tuple(entries)
