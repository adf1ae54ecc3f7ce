"""The commands that do a query's writing, and what they are aimed at."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

import attrs

from lineage_emitters import naming
from lineage_emitters_spark import changes, commands, datasets
from lineage_emitters_spark.plans import Node
from lineage_emitters_spark.queries import Fact, Query


@attrs.frozen(slots=False)
class Step:
    """A command, with those around it that only make its table, from the outermost on."""

    command: Node
    query: Query
    around: tuple[Query, ...] = ()

    @property
    def outermost(self) -> Query:
        return self.around[0] if self.around else self.query

    @property
    def asked(self) -> Node:
        """The command that the job gave."""
        return self.around[0].commands[0] if self.around else self.command

    @cached_property
    def target(self) -> Node:
        """For a new table, the outer command has the name and the inner one the location."""
        place: Node = {}
        for query in (*self.around, self.query):
            place |= query.end.get("found", {})
        for command in (*(each.commands[0] for each in self.around), self.command):
            place |= {key: value for key, value in commands.target(command).items() if value}
        return place

    @property
    def commit(self) -> Fact:
        """A staged table's is made by the outermost command."""
        found: Fact = {}
        for query in (self.query, *reversed(self.around)):
            found |= query.end.get("commit", {})
        return found

    @cached_property
    def metrics(self) -> Fact:
        files = self.query.end.get("files", ())
        if len(self.query.commands) > 1:
            files = [each for each in files if each.get("location") == self.target.get("location")]
        found = {"numOutputRows": self.query.end.get("rows"), **(files[0] if len(files) == 1 else {})}
        # A micro-batch's are in its copy of itself, if it has one. `rows` above is format 1's.
        for each in self.query.family(writers=False) if self.query.batch else [self.query]:
            found |= each.end.get("written", {})
        return found

    @property
    def mode(self) -> str:
        """One of those that `lineageEmitters_write` knows."""
        asked = self.asked
        if operation := changes.operation(self.command):
            return operation
        replaces = asked.get("mode") in ("Overwrite", "Complete") or asked.get("overwrite")
        if not (replaces or re.search("^Replace|Overwrite", asked["class"])):
            return "append"
        return "overwrite_part" if self._spares_rows() or not self.is_whole else "overwrite"

    @property
    def is_whole(self) -> bool:
        """Whether its location is all of a dataset, and not a partition's folder."""
        location = self.target.get("location")
        return not location or naming.is_whole(naming.file(location), location)

    @property
    def creates(self) -> bool:
        if "mode" not in self.asked:
            return bool(re.match(r"Create\w*TableAsSelect", self.asked["class"]))
        made = [
            datasets.table_name(each) for each in self.outermost.catalog if each["kind"] == "CreateTableEvent"
        ]
        return self.asked["mode"] in ("ErrorIfExists", "Ignore") or datasets.table_name(self.target) in made

    @property
    def replaces_where(self) -> bool:
        return any(each.get("replaceWhere") for each in (self.asked, self.command))

    def _spares_rows(self) -> bool:
        command, kind = self.command, self.command["class"]
        if command.get("staticPartition") or self.replaces_where or "Dynamic" in kind:
            return True
        if self.target.get("provider") == "delta":
            chosen = (each.get("partitionOverwriteMode") for each in (self.asked, command))
            is_dynamic = next((each for each in chosen if each is not None), self.query.start.get("dynamic"))
            is_flat = self.commit.get("partitionColumns") == []
            return bool(is_dynamic) and not is_flat
        # Hive only ever replaces the partitions that it writes. A table that is saved anew has no others.
        is_dynamic = self.metrics.get("dynamic") or kind == "InsertIntoHiveTable"
        return bool(is_dynamic and command.get("partitionColumns") and not self.around)


def steps(query: Query, around: tuple[Query, ...] = ()) -> Iterator[Step]:
    inner = list(query.writers())
    if commands.delegates(query.commands[0]) and inner:
        for each in inner:
            yield from steps(each, (*around, query))
        return
    own = [Step(command, query, around) for command in query.commands]
    yield from own
    for step in (step for each in inner for step in steps(each)):
        written = {dataset for each in own for dataset in datasets.names(each.target)}
        if written.isdisjoint(datasets.names(step.target)):  # Else it is how the outer one does its work.
            yield step
