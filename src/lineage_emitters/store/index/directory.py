"""Every dataset's name, in memory: which are one dataset, and which a short name means."""

from __future__ import annotations

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from lineage_emitters import naming
from lineage_emitters.config.patterns import Pattern
from lineage_emitters.events.addresses import address_of, dataset_at
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.told.keys import JOB_PREFIX, key_of_dataset, spelled
from lineage_emitters.model import DatasetId
from lineage_emitters.store.database import Connection, recall
from lineage_emitters.store.index.schema import SYMLINK

MAX_COMPARED = 50_000  # Names among which the nearest are looked for.
MAX_REMEMBERED = 1_000_000  # Matches of patterns.
GENERATION = "generation"  # In `meta`. It changes when names are removed.

_PARTS = re.compile(r"[./:]+")


class Entry(NamedTuple):
    dataset: DatasetId
    address: str
    is_used: bool  # An event has it so, and not only our spelling or an alias.

    @property
    def is_job(self) -> bool:
        return self.dataset.namespace.startswith(JOB_PREFIX)


class _Listing:
    """All addresses as one text, since a thousand patterns are each looked for among all."""

    def __init__(self, version: object, entries: Mapping[int, Entry]) -> None:
        lines = [f"{entry.address.lower()}\n" for entry in entries.values()]
        self.version, self._keys, self._text = version, list(entries), "".join(lines)
        self._ends, self._entries = list(accumulate(map(len, lines))), entries
        self._found: dict[Pattern, list[int]] = {}
        self._room = MAX_REMEMBERED

    def matching(self, pattern: Pattern) -> list[int]:
        """The collector asks for the same ones again and again."""
        if (keys := self._found.get(pattern)) is None:
            entries = ((key, self._entries[key]) for key in self._holding(pattern.literal))
            found = [(key, it) for key, it in entries if pattern.matches(it.dataset.name, it.address)]
            keys = [key for key, entry in found if not entry.is_job] or [key for key, _ in found]
            self._room -= len(keys) + 10
            if self._room > 0:
                self._found[pattern] = keys
        return keys

    def _holding(self, word: str) -> Iterator[int]:
        at = self._text.find(word)
        while 0 <= at < len(self._text):
            line = bisect_right(self._ends, at)
            yield self._keys[line]
            at = self._text.find(word, self._ends[line])


class Directory:
    """It follows one store, and reads only what is new."""

    def __init__(self) -> None:
        self._reset(None, None)

    def _reset(self, aliases: Aliases | None, generation: object) -> None:
        self.entries: dict[int, Entry] = {}
        self.groups: dict[int, list[int]] = {}  # One list for all names of a dataset that has several.
        self.tables: set[int] = set()  # Symlinks.
        self.respelt: dict[int, int] = {}
        self.aliased: dict[int, int] = {}
        self.renamed_from: dict[int, list[int]] = {}
        self.renamed: set[int] = set()
        self.joined: set[int] = set()  # All that may be one with another.
        self.version = object()  # A new one after each change.
        self._listing: _Listing | None = None
        self._by_address: dict[str, int] = {}
        self._by_last_part: dict[str, list[int]] = {}
        self._aliases, self._generation, self._names, self._pairs = aliases, generation, 0, 0

    def follow(self, db: Connection, aliases: Aliases | None) -> None:
        if aliases is not self._aliases or recall(db, GENERATION) != self._generation:
            self._reset(aliases, recall(db, GENERATION))
        before = self._names, self._pairs
        for self._names, key, *names in db.execute("SELECT * FROM d_names WHERE number > ?", before[:1]):
            self._learn(key, DatasetId(*names[:2]), None if names[2] is None else DatasetId(*names[2:]))
        query = "SELECT number, kind, one, other FROM d_pairs WHERE number > ?"
        for self._pairs, kind, one, other in db.execute(query, before[1:]):
            if kind == SYMLINK:
                self.tables.add(other)
                self._join(one, other)
            else:
                self.renamed.add(one)
                self.joined.update((one, other))
                self.renamed_from.setdefault(other, []).append(one)
        if before != (self._names, self._pairs):
            self.version = object()

    def group(self, key: int) -> Sequence[int]:
        return self.groups.get(key) or (key,)

    def exactly(self, dataset: DatasetId) -> int | None:
        ours = spelled(naming.unescape(dataset.namespace), dataset.name)
        forms = [dataset, ours, *([self._aliases.of(ours)] if self._aliases else [])]
        return next(filter(None, (self._by_address.get(address_of(each)) for each in forms)), None)

    def meant_by(self, text: str) -> list[int]:
        """The best kind of match that there is: an address, a whole name, then whole trailing parts."""
        if key := self._by_address.get(text) or ("/" in text and self.exactly(dataset_at(text))):
            return [key]
        text = text.rstrip("/")
        keys = self._by_last_part.get(_last_part(text), [])
        for is_job in (False, True):
            for fold in (str, str.lower):
                listed = [(key, entry) for key in keys if (entry := self.entries[key]).is_job == is_job]
                whole = [key for key, entry in listed if fold(entry.dataset.name) == fold(text)]
                if found := whole or [key for key, entry in listed if _ends(fold(entry.address), fold(text))]:
                    return found
        return []

    def nearest(self, text: str, count: int) -> list[int]:
        wanted = [part for part in _PARTS.split(text[-200:].lower()) if part]
        tails: dict[str, list[int]] = {}
        for key, entry in islice(reversed(self.entries.items()), MAX_COMPARED):
            parts = _PARTS.split(entry.address[-200:].lower())
            for length in {len(wanted), len(wanted) + 1}:
                tails.setdefault(".".join(parts[-length:]), []).append(key)
        tail, last = ".".join(wanted), wanted[-1] if wanted else ""
        close = difflib.get_close_matches(tail, tails, count)
        holding = sorted(
            (each for each in tails if tail and tail in each), key=lambda each: (len(each), each)
        )
        keys = [key for each in (*close[:1], *holding[:count], *close[1:]) for key in tails[each][:count]]
        return list(dict.fromkeys([*keys, *self._by_last_part.get(last, ())[:count]]))

    def matching(self, pattern: Pattern) -> list[int]:
        """With no wildcard, as `meant_by`. A job that only reads counts where no dataset matches."""
        if not pattern.is_wild:
            return self.meant_by(pattern.text)
        if self._listing is None or self._listing.version is not self.version:
            self._listing = _Listing(self.version, self.entries)
        return list(self._listing.matching(pattern))

    def holding(self, words: Iterable[str]) -> list[int]:
        found = [(key, entry.address.lower()) for key, entry in self.entries.items()]
        for word in words:
            found = [each for each in found if word in each[1]]
        return [key for key, _ in found]

    def _learn(self, key: int, given: DatasetId, ours: DatasetId | None) -> None:
        self._add(key, given, is_used=True)
        if ours:
            self.respelt[key] = self._add(key_of_dataset(ours), ours)
            self._join(key, self.respelt[key])
        for each in (given, ours) if self._aliases and not self.entries[key].is_job else ():
            if each and self._aliases and (alias := self._aliases.of(each)) != each:
                self.aliased[key] = self._add(key_of_dataset(alias), alias)
                self._join(key, self.aliased[key])
                again = spelled(naming.unescape(alias.namespace), alias.name)
                self._join(key, self._add(key_of_dataset(again), again))

    def _add(self, key: int, dataset: DatasetId, *, is_used: bool = False) -> int:
        if known := self.entries.get(key):
            self.entries[key] = known._replace(is_used=known.is_used or is_used)
            return key
        address = address_of(dataset)
        self.entries[key] = Entry(dataset, address, is_used)
        self._by_last_part.setdefault(_last_part(address.rstrip("/")), []).append(key)
        self._join(key, self._by_address.setdefault(address, key))
        return key

    def _join(self, one: int, other: int) -> None:
        if one != other:
            self.joined.update((one, other))
            small, large = sorted((self.groups.setdefault(each, [each]) for each in (one, other)), key=len)
            if small is not large:
                large += small
                self.groups.update(dict.fromkeys(small, large))


def _last_part(text: str) -> str:
    return _PARTS.split(text[-200:])[-1].lower()


def _ends(address: str, parts: str) -> bool:
    address = address.rstrip("/")
    return address.endswith(parts) and (parts[:1] == "/" or address[: -len(parts)][-1:] in "./:")
