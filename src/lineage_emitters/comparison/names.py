"""Which names are one dataset: those that naming, a symlink or an alias joins."""

from __future__ import annotations

from lineage_emitters import naming
from lineage_emitters.events.aliases import Aliases
from lineage_emitters.events.parsing import text_of
from lineage_emitters.events.told.keys import spelled
from lineage_emitters.events.wire import at
from lineage_emitters.model import DatasetId
from lineage_emitters.redaction import Redactor


class Names:
    """Shared by both sides, so that a symlink on one joins the other's names too."""

    def __init__(self, aliases: Aliases | None) -> None:
        self._aliases, self._redactor = aliases, Redactor()
        self._spelled: dict[tuple[str, str], DatasetId] = {}
        self._towards: dict[DatasetId, DatasetId] = {}

    def read(self, named: object) -> DatasetId | None:
        """In our spelling; None if it names no dataset."""
        namespace, name = text_of(at(named, "namespace")), text_of(at(named, "name"))
        if not (namespace and name):
            return None
        if (dataset := self._spelled.get((namespace, name))) is None:
            # Before it is escaped, which would hide a password from the patterns that find it.
            public = self._redactor.name(naming.unescape(namespace))
            dataset = self._spelled[namespace, name] = spelled(public, name)
            for each in (dataset, DatasetId(namespace, name)):
                if self._aliases and (alias := self._aliases.of(each)) != each:
                    self.join(dataset, spelled(naming.unescape(alias.namespace), alias.name))
        return dataset

    def join(self, one: DatasetId, other: DatasetId) -> None:
        if (one := self.key(one)) != (other := self.key(other)):
            self._towards[other] = one

    def key(self, dataset: DatasetId) -> DatasetId:
        """The same for all names of a dataset, once both sides have been read."""
        way = []
        while dataset in self._towards:
            way.append(dataset)
            dataset = self._towards[dataset]
        self._towards.update(dict.fromkeys(way, dataset))
        return dataset
