"""What the leaves of a plan read, and what their scans counted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import attrs

from lineage_emitters import flow, naming
from lineage_emitters.flow import NOTHING, Flow
from lineage_emitters.model import DatasetId, GapKind, Read
from lineage_emitters_spark import datasets, jdbc, kafka
from lineage_emitters_spark.columns import Resolver
from lineage_emitters_spark.datasets import Tables
from lineage_emitters_spark.ledger import Ledger
from lineage_emitters_spark.plans import TOO_LARGE, Node, Plan, Result
from lineage_emitters_spark.queries import Query
from lineage_emitters_spark.seals import Seal, Seals

# A `Resolved...` leaf only names what a command acts on.
_READS_NOTHING = re.compile(r"OneRowRelation|Range|CTERelationRef|UnionLoopRef|Resolved\w+")
_MADE_BY_SPARK = re.compile(r"Rate\w+")
_FROM_THE_PROGRAM = flow.unknown("the values are given by the program, so their source is not known")


@attrs.frozen
class Inputs:
    """Enters what is read in a run's ledger. The rest is the application's."""

    ledger: Ledger
    tables: Tables
    seals: Seals
    streamed: Sequence[str] = ()  # The folders that a streaming query watches.

    def resolver(self, plan: Plan) -> Resolver:
        """Enters every leaf first, so that tables are known whatever becomes of columns."""
        leaves = plan.leaves()
        for leaf in leaves:
            self.seals.find(leaf)
        read = {id(leaf): self._read(leaf) for leaf in leaves}
        if plan.is_cut:
            self.ledger.gap(GapKind.LIMIT, f"{TOO_LARGE}, so a part of it is not traced")
        return Resolver(plan, lambda leaf: read[id(leaf)])

    def seal(self, plan: Plan, top: int) -> Seal:
        """What one node of a plan gives, for later plans that show only its RDD."""
        own = Ledger()
        result = attrs.evolve(self, ledger=own).resolver(plan).result({"node": top})
        seal = Seal(result, tuple(own.reads.values()), tuple(own.gaps))
        self._open(seal)
        return seal

    def count(self, queries: Iterable[Query], *, may_be_lazy: bool = False) -> None:
        """A scan can be in the plans of several queries of one root. The last to end has its whole count.

        One that `may_be_lazy`, as `.rdd` is, can end before its scans have run, so its 0 means nothing.
        """
        scans: dict[int, Node] = {}
        for query in sorted(queries, key=lambda each: each.end.get("time", 0)):
            for scan in query.end.get("scans", ()):
                if "counter" in scan:
                    scans[scan["counter"]] = scan
                elif not self.seals.is_tied(scan["rdd"]):
                    self.read_paths(scan["below"])
            for counter, rows in query.end.get("recounts", ()):  # Of a lazy query that ran after its end.
                if counter in scans:
                    scans[counter] = {**scans[counter], "rows": rows}
        for scan in scans.values():
            self._count({**scan, "rows": None} if may_be_lazy and scan.get("rows") == 0 else scan)

    def read_paths(self, paths: Iterable[str]) -> None:
        """Through an RDD, which has no columns."""
        for dataset in dict.fromkeys(map(naming.file, paths)):
            self.ledger.read(Read(dataset=dataset))

    def _count(self, scan: Node) -> None:
        found = datasets.names(scan, self.streamed)
        for dataset in found:
            if "kafka" in scan:
                self.ledger.advanced(dataset, *kafka.offsets(scan["kafka"], dataset.name))
            if "rows" in scan or not scan.get("cached"):
                own = scan if len(found) == 1 else {}  # One count for several datasets is that of none.
                self.ledger.scanned(
                    dataset, (own.get("rows"), own.get("bytes"), own.get("files")), scan.get("version")
                )

    def _read(self, leaf: Node) -> Result:
        kind, ids = leaf["class"], leaf["output"]
        is_idle = kind == "LocalRelation" and leaf.get("streaming")  # Its source has nothing new.
        if is_idle or _READS_NOTHING.fullmatch(kind) or _MADE_BY_SPARK.fullmatch(leaf.get("format", "")):
            return Result(ids, [NOTHING] * len(ids))
        if kind in ("LocalRelation", "CommandResult"):
            return Result(ids, [_FROM_THE_PROGRAM] * len(ids))
        if seal := self.seals.find(leaf):
            self._open(seal)
            return seal.result._replace(ids=ids)
        self.ledger.add_gaps(jdbc.doubts(leaf))
        if found := datasets.names(leaf, self.streamed):
            return Result(ids, self._read_datasets(leaf, found))
        if "jdbc" in leaf and (traced := jdbc.query(leaf["jdbc"], [name for name, _ in leaf["columns"]])):
            for table in traced.tables:
                self.ledger.read(Read(dataset=table))
            self.ledger.add_gaps(traced.gaps)
            return Result(ids, list(traced.flows), traced.keys)
        what = "an RDD, or data made by the program" if "RDD" in kind else f"a {leaf.get('format') or kind}"
        self.ledger.gap(
            GapKind.UNKNOWN_DATASET, reason := f"the query reads {what}, whose source is not known"
        )
        return Result(ids, [flow.unknown(reason)] * len(ids))

    def _read_datasets(self, leaf: Node, found: list[DatasetId]) -> list[Flow]:
        schema, table = datasets.schema_of(leaf["columns"]), datasets.in_catalog(leaf)
        if leaf.get("morePaths"):
            self.ledger.gap(GapKind.LIMIT, f"only the first {len(leaf['paths']):,} paths of a scan are named")
        for dataset in found:
            self.tables.note(None if "jdbc" in leaf else table, dataset, schema)
            self.ledger.read(Read(dataset=dataset, schema=schema, table=None if table == dataset else table))
        return [
            flow.merge(flow.column(dataset, name) for dataset in found) if kind else NOTHING
            for name, kind in leaf["columns"]
        ]

    def _open(self, seal: Seal) -> None:
        for read in seal.reads:
            self.ledger.read(read)
        self.ledger.add_gaps(seal.gaps)


def infers_a_schema(query: Query) -> bool:
    """To find the columns of CSV and JSON, Spark first reads some of the files as text."""
    is_reader = query.start.get("method") in ("csv", "json", "load")
    return query.plan is not None and all(
        leaf.get("format") in ("TextFileFormat", "TextTable") and (is_reader or leaf.get("listed"))
        for leaf in query.plan.leaves()
    )
