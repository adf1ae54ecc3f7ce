"""Which of a run's outputs get a profile, and what of a scan may be sent."""

from __future__ import annotations

import hashlib
import hmac
import time
from collections.abc import Callable, Iterable, Mapping

import attrs

from lineage_emitters import naming
from lineage_emitters.capture.profiling.scans import LATE, NoScan, Scan, Scanner
from lineage_emitters.config import Settings
from lineage_emitters.config.patterns import Pattern
from lineage_emitters.events.addresses import address_of
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.guard import shielded, warn
from lineage_emitters.model import Change, DatasetId, Lineage, Profile, Write

CHECKSUM_LENGTH = 32

Find = Callable[[DatasetId], Scanner | None]  # None: it is no table of an engine that we can scan.


class Profiler:
    def __init__(self, settings: Settings) -> None:
        self._patterns = tuple(map(Pattern, settings.column_profiles))
        self._seconds = settings.column_profiles_timeout.total_seconds()
        self._key = (settings.column_profiles_key or "").encode(errors="surrogateescape")
        self._aliases = aliases_of(settings)

    def wanted(self, lineage: Lineage, find: Find) -> dict[DatasetId, Scanner]:
        """The outputs that a pattern names, by their own name or by their alias."""
        named = (
            each.dataset for each in lineage.writes if _holds_rows(each) and self._is_named(each.dataset)
        )
        return {dataset: scanner for dataset in named if (scanner := find(dataset))}

    def take(self, wanted: Mapping[DatasetId, Scanner]) -> dict[DatasetId, Profile]:
        """It never raises. All the scans together keep to the time limit."""
        deadline, profiles = time.monotonic() + self._seconds, {}
        for dataset, scanner in wanted.items():
            with shielded("take a column profile"):
                try:
                    if time.monotonic() >= deadline:
                        raise NoScan(LATE)
                    if scan := scanner(deadline):
                        profiles[dataset] = Profile(scan.rows, scan.columns, self._checksum(scan))
                except NoScan as reason:
                    missed([dataset], str(reason))
        return profiles

    def profiled(self, lineage: Lineage, find: Find) -> Lineage:
        with shielded("take a column profile"):
            return with_profiles(lineage, self.take(self.wanted(lineage, find)))
        return lineage

    def _is_named(self, dataset: DatasetId) -> bool:
        names = {dataset, self._aliases.of(dataset)} if self._aliases else {dataset}
        return any(each.matches(name.name, address_of(name)) for name in names for each in self._patterns)

    def _checksum(self, scan: Scan) -> str | None:
        """The total itself stays here: the difference of two would be the hash of the row that was added.

        Without a key, that of a single row is a plain hash of its values, which guessing would undo.
        """
        if scan.rows == 1 and not self._key:
            return None
        digest = hmac.new(self._key, f"{scan.rows}:{scan.total}".encode(), hashlib.sha256)
        return digest.hexdigest()[:CHECKSUM_LENGTH]


def with_profiles(lineage: Lineage, profiles: Mapping[DatasetId, Profile]) -> Lineage:
    writes = (attrs.evolve(each, profile=profiles.get(each.dataset)) for each in lineage.writes)
    return attrs.evolve(lineage, writes=tuple(writes))


def missed(datasets: Iterable[DatasetId], reason: str) -> None:
    for dataset in datasets:
        warn(
            f"no column profile: {reason}",
            f"{dataset.name} has no column profile: {reason}. The job goes on.",
        )


def _holds_rows(write: Write) -> bool:
    return not (write.is_view or write.change is Change.DROP or naming.is_scratch(write.dataset))
