"""Names that are the same tomorrow, and in another checkout."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from lineage_emitters import naming
from lineage_emitters.config.patterns import Pattern
from lineage_emitters.events.addresses import has_paths
from lineage_emitters.events.told.keys import JOB_PREFIX
from lineage_emitters.graph.snapshots.model import Dataset, Job, Scope, Snapshot, is_job

_PASSING = re.compile(
    r"(?P<id>(?<![0-9a-f])[0-9a-f]{8}(?P<joint>[-_]?)(?:[0-9a-f]{4}(?P=joint)){3}[0-9a-f]{12}(?![0-9a-f]))"
    r"|(?<!\d)(?:19|20)\d\d(?P<mark>[-/_.]?)(?:0[1-9]|1[0-2])(?P=mark)(?:0[1-9]|[12]\d|3[01])"
    r"(?:[t _/-]?\d\d(?:[:_-]?\d\d){0,2}(?:[._]\d+)?(?:z|[+-]\d\d:?\d\d)?)?(?!\d)"
    r"|(?<!\d)20\d\d[-/_]?(?:0[1-9]|1[0-2])(?!\d)"
    r"|(?<!\d)1[5-9]\d{8}(?:\d{3})?(?!\d)",
    re.IGNORECASE,
)
_IN_FILE = re.compile(r"(duckdb://|sqlite://)(/.*)(/[^/]*)", re.DOTALL)


@lru_cache(maxsize=2**14)
def undated(name: str) -> str:
    """With `{date}` and `{id}` for what a template fills in anew for each run."""
    return _PASSING.sub(lambda found: "{id}" if found["id"] else "{date}", name)


def lasting(address: str, writer: Job | None) -> str:
    """A date in a dbt node's own name is there to stay."""
    place, name = split(address)
    if writer and writer.is_dbt and name.lower() in writer.name.lower():
        return undated(place) + name
    return undated(address)


class Roots:
    """The folders that count as the checkout. An address in one is written from `./`."""

    def __init__(self, folders: Iterable[str]) -> None:
        plain = {each.rstrip("/") + "/" for each in folders} - {"/"}
        self._files = sorted(plain | set(map(undated, plain)), key=len, reverse=True)
        escaped = set(map(naming.escape, plain))
        self._databases = sorted(escaped | set(map(undated, escaped)), key=len, reverse=True)

    def portable(self, address: str) -> str:
        if found := _IN_FILE.fullmatch(address):
            return found[1] + _within(found[2], self._databases) + found[3]
        return _within(address, self._files)


def _within(path: str, folders: Iterable[str]) -> str:
    return next((f"./{path[len(each) :]}" for each in folders if f"{path}/".startswith(each)), path)


def is_path(address: str) -> bool:
    return address.startswith(("/", "./")) or has_paths(address)


def split(address: str) -> tuple[str, str]:
    """Its folder, or its database and schema; and its own name."""
    at = address.rfind("/") if is_path(address) else max(address.rfind("/"), address.rfind("."))
    return address[: at + 1], address[at + 1 :]


def short(address: str) -> str:
    """Without its namespace, and only the end of a path."""
    if is_job(address):
        return address.removeprefix(JOB_PREFIX)
    parts = address.removeprefix("./").strip("/").split("/")
    return "/".join(parts[-2:]) if is_path(address) else parts[-1]


def matches(pattern: Pattern, address: str, dataset: Dataset) -> bool:
    names = filter(None, (address if is_path(address) else short(address), dataset.label))
    return any(pattern.matches(name, address) for name in names)


def narrow(snapshot: Snapshot, scope: Scope) -> None:
    """`only` keeps what the chosen datasets are made from, but not how that was made."""
    only, excluded = (list(map(Pattern, each)) for each in scope)
    snapshot.scope, gone = scope, set[str]()
    for address, dataset in snapshot.datasets.items():
        if any(matches(each, address, dataset) for each in excluded):
            gone.add(address)
        if address in gone or (only and not any(matches(each, address, dataset) for each in only)):
            dataset.feeds = {}
    for _, _, feed in snapshot.feeds() if gone else ():
        feed.inputs = {address: given for address, given in feed.inputs.items() if address not in gone}
    snapshot.drop_unused()
