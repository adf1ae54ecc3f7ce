"""Lineage across the RDD behind a checkpoint, or behind the DataFrame that `foreachBatch` is given.

Such an RDD keeps the expression ids of the plan that it was made from. Ids alone do not tell which plan that
was, since a filter or a union keeps them too. So a seal is tied to the first RDD that can only be its own.
"""

from __future__ import annotations

import attrs

from lineage_emitters.model import Gap, Read
from lineage_emitters_spark.plans import Node, Result

MAX_SEALS = 1_000


@attrs.frozen(eq=False)
class Seal:
    result: Result
    reads: tuple[Read, ...]
    gaps: tuple[Gap, ...]


class Seals:
    def __init__(self) -> None:
        self._tied: dict[int, Seal] = {}  # By RDD.
        # By their ids, with the last RDD that their query ran, which is their own unless they are lazy.
        self._loose: dict[tuple[int, ...], dict[Seal, int | None]] = {}

    def add(self, seal: Seal, rdd: int | None = None) -> None:
        alike = self._loose.setdefault(tuple(seal.result.ids), {})
        alike[seal] = rdd
        if len(alike) > MAX_SEALS:
            del alike[next(iter(alike))]
        if len(self._loose) > MAX_SEALS:
            del self._loose[next(iter(self._loose))]

    def remove(self, seal: Seal) -> None:
        self._loose.get(tuple(seal.result.ids), {}).pop(seal, None)
        self._tied = {rdd: each for rdd, each in self._tied.items() if each is not seal}

    def is_tied(self, rdd: int) -> bool:
        return rdd in self._tied

    def find(self, leaf: Node) -> Seal | None:
        rdd = leaf.get("rdd")
        if rdd is not None and rdd not in self._tied:
            # In a self-join one side has new ids, and only the RDD shows what it is.
            exact = [
                (ids, seal) for ids, alike in self._loose.items() for seal, own in alike.items() if own == rdd
            ]
            ids = tuple(leaf["output"])
            if len(found := exact or [(ids, seal) for seal in self._loose.get(ids, ())]) == 1:
                ids, self._tied[rdd] = found[0]
                del self._loose[ids][self._tied[rdd]]
            if len(self._tied) > MAX_SEALS:
                del self._tied[next(iter(self._tied))]
        seal = None if rdd is None else self._tied.get(rdd)
        return seal if seal and len(seal.result.ids) == len(leaf["output"]) else None
