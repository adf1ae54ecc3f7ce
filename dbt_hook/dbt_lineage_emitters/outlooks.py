"""One dataset as a compiled node would leave it, held against the snapshot, and what would go wrong."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_lineage_emitters import materializations
from dbt_lineage_emitters.about import Spelling
from dbt_lineage_emitters.compiled import SnapshotTables
from dbt_lineage_emitters.forecasts import Forecast
from dbt_lineage_emitters.manifest import Node, get, mapping, text
from dbt_lineage_emitters.unseen import Unseen, words_in
from lineage_emitters.events.told.columns import HASHED_AGGREGATION
from lineage_emitters.graph.snapshots.comparing import Doubt, Fault, Proposal, Spot
from lineage_emitters.graph.snapshots.model import IDENTITY, ROWS, Dataset, Edge, Feed, Input, Job
from lineage_emitters.model import Field, GapKind, Write
from lineage_emitters.sql import casts

_UNKNOWN_NAME = "names {}, which none of its inputs is known to have"


class Outlook:
    def __init__(
        self,
        proposal: Proposal,
        node: Node,
        job: Job,
        write: Write,
        forecast: Forecast,
        unseen: Unseen,
        tables: SnapshotTables,
    ) -> None:
        self._proposal, self._node, self._job, self._forecast = proposal, node, job, forecast
        self._address, self._unseen, self._tables = tables.address(write.dataset), unseen, tables
        before = proposal.old.datasets.get(self._address, Dataset())
        self._old, self._was = before.columns, before.feeds.get(job, Feed())
        self._is_new = job not in before.feeds
        self._spelling = Spelling(tuple(map(Field, self._old)))
        self._names = self._names_in(write)
        self._feed = self._feed_of(write)
        # dbt adds rows to the table that is there, whatever columns the query has now.
        self._policy = node.setting("on_schema_change") or "ignore"
        self._keeps_table = node.kind == "snapshot" or (
            node.materialized == "incremental" and self._policy != "sync_all_columns"
        )

    def is_like_a_table(self) -> bool:
        """Whether a custom materialization has so far put the query's columns into its table."""
        return self._is_new or (bool(self._old.keys() & set(self._names or ())) and not self._was.is_open)

    def apply(self) -> None:
        proposal, feed, forecast = self._proposal, self._feed, self._forecast
        faults = list(self._faults())
        kept = [name for name in self._old if name not in (self._names or ()) and self._stays(name)]
        columns = {name: self._type(name) for name in self._names or ()} | {it: self._old[it] for it in kept}
        if not self._is_new:
            self._unseen.reconcile(self._address, self._was, feed, columns.keys() & self._old.keys())
        feed.untraced |= self._was.untraced.intersection(kept)
        dataset = proposal.new.dataset(self._address)
        dataset.columns, dataset.feeds[self._job] = columns, feed
        for source in feed.inputs:
            proposal.new.dataset(source)
        proposal.faults += [*faults, *self._refusals(columns)]
        if self._names is not None and not forecast.has_gaps:
            proposal.resolved.add(self._job)
        if self._names is None and not faults:
            was_known = bool(self._old) and not (self._was.is_open or self._was.untraced)
            proposal.doubts.append(Doubt(self._address, "not all of its columns can be listed", was_known))

    def _spelled(self, name: str) -> str:
        return self._spelling.of(name) or name if name not in self._old else name

    def _names_in(self, write: Write) -> list[str] | None:
        """Where the engine makes up a name, it will make up the same one again."""
        if write.schema:
            return [self._spelled(each.name) for each in write.schema]
        shape = self._forecast.shape
        given = dict.fromkeys(self._spelled(each.name) for each in shape.columns if each.name)
        made_up = [name for name in self._old if name not in given]
        if shape.rest or len(given) + len(made_up) != len(shape.columns):
            return None
        return [*given, *made_up]

    def _feed_of(self, write: Write) -> Feed:
        feed, address = Feed(), self._tables.address
        for edge in write.edges:
            how = HASHED_AGGREGATION if edge.keeps_hashes else edge.kind.value
            target = self._spelled(edge.column) if edge.column else ""
            feed.add(address(edge.source), Input(edges={Edge(edge.source_column, target, how.lower())}))
        for dataset in self._forecast.reads if write.row_sources is None else write.row_sources:
            feed.inputs.setdefault(address(dataset), Input(ROWS))
        for gap in write.gaps:
            if gap.kind is GapKind.UNTRACED_COLUMN and gap.columns:
                feed.untraced.update(map(self._spelled, gap.columns))
            else:
                feed.is_open |= gap.kind is GapKind.UNTRACED_COLUMN or self._names is None
        traced = {self._spelled(each.name) for each in self._forecast.shape.columns if each.name}
        feed.untraced |= set(self._names or ()) - traced
        feed.is_open |= self._names is None
        return feed

    def _stays(self, name: str) -> bool:
        """Whether the table would still have a column that the query does not give."""
        if self._names is None or name.lower() in self._unseen.values:
            return True
        is_filled = any(edge.target == name for given in self._was.inputs.values() for edge in given.edges)
        is_left = self._node.kind == "snapshot" or (
            self._keeps_table and self._policy == "append_new_columns"
        )
        return (is_left or materializations.is_custom(self._node)) and not is_filled

    def _type(self, name: str) -> str | None:
        """The one that it had, unless a cast or a copied column surely gives it another."""
        old, (sources, were) = self._old.get(name), (_sources(each, name) for each in (self._feed, self._was))
        is_copy = len(sources) == 1 and sources[0][1].how == IDENTITY and self._node.kind != "seed"
        stated = None if is_copy else self._forecast.types.get(name.lower())
        if is_copy:
            (address, edge), proposal = sources[0], self._proposal
            before, now = (
                it.dataset(address).columns.get(edge.source) for it in (proposal.old, proposal.new)
            )
            stated = now if sources != were or before != now or name not in self._old else None
        if name not in self._old:
            return stated
        is_other = stated and old and casts.differ(stated, old, self._tables.target.dialect)
        return stated if is_other and not self._keeps_table else old

    def _faults(self) -> Iterator[Fault]:
        old, new, shape = self._proposal.old.datasets, self._proposal.new.datasets, self._forecast.shape
        inputs = sorted((self._feed.inputs.keys() | self._was.inputs.keys()) & old.keys() - {self._address})
        listed = [Spot(address, name) for address in reversed(inputs) for name in old[address].columns]
        gone = {it.column.lower(): it for it in listed if it.column not in new[it.address].columns}
        for reason, name in self._forecast.missed.items():
            flows = [*((self._spelled(it.name or ""), it.flow) for it in shape.columns), ("", shape.keys)]
            reached = [column for column, flow in flows if any(it[:2] == (None, reason) for it in flow)]
            if cause := gone.get(name.lower()):
                for column in reached or [""]:
                    said = "comes from" if column else "picks rows by" if reached else "names"
                    yield self._fault(column, f"{said} {{}}, which is removed", cause, is_certain=True)
                continue
            # A source may have got the column since, and the engine may know names that we do not.
            is_built = all(any(job.is_dbt for job in new[each].feeds) for each in inputs)
            is_hidden = any(it.column.lower() == name.lower() for it in listed)
            for column in reached or [""] * (
                is_hidden and "__dbt__cte__" in (self._node.text("compiled_code") or "")
            ):
                if not (self._was.is_open or column in self._was.untraced):
                    is_certain = is_hidden or (is_built and column in self._old)
                    yield self._fault(column, _UNKNOWN_NAME, Spot("", name), is_certain=is_certain)
        compiled = words_in(self._node.text("compiled_code") or "") if gone else frozenset()
        for name in sorted(gone.keys() & self._unseen.keys - compiled):
            said = "names {}, which is removed, in a hook or a branch that was not compiled"
            yield self._fault("", said, gone[name], is_certain=False)

    def _refusals(self, columns: dict[str, str | None]) -> Iterator[Fault]:
        """What dbt itself would not build."""
        lost = [name for name in self._old if name not in columns]
        if lost and self._keeps_table and self._node.kind == "model" and self._policy != "append_new_columns":
            said = "is incremental, and fails without {} until it is run with --full-refresh"
            yield Fault(Spot(self._address), self._job, False, said, Spot(self._address, lost[0]), stops=True)
        if get(self._node.config("contract"), "enforced") is True and self._names is not None:
            for key, column in mapping(get(self._node.raw, "columns")).items():
                if (name := self._spelled(text(column, "name") or key)).lower() not in map(
                    str.lower, columns
                ):
                    said = "has {} in its contract, and no longer in its query"
                    yield Fault(Spot(self._address), self._job, True, said, Spot("", name), stops=True)

    def _fault(self, column: str, reason: str, cause: Spot, *, is_certain: bool) -> Fault:
        return Fault(Spot(self._address, column), self._job, is_certain, reason, cause)


def _sources(feed: Feed, column: str) -> list[tuple[str, Edge]]:
    edges = ((address, edge) for address, given in feed.inputs.items() for edge in given.edges)
    return sorted(each for each in edges if each[1].target == column)
