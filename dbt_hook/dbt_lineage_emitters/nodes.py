"""The lineage of one finished node, from its compiled SQL, the statements of its hooks, and the catalog."""

from __future__ import annotations

import json
import threading
from collections.abc import Sequence
from pathlib import Path

import attrs

from dbt_lineage_emitters import adapters, assertions, hooks, materializations
from dbt_lineage_emitters.about import Use, described
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.concealment import conceal_files
from dbt_lineage_emitters.manifest import BUILT, OPERATIONS, Manifest, Node
from dbt_lineage_emitters.results import Result
from dbt_lineage_emitters.transcript import Role, Sent
from lineage_emitters import naming
from lineage_emitters.events import remarks
from lineage_emitters.model import DatasetId, Gap, GapKind, Lineage, Query, Read, Schema, Write
from lineage_emitters.sql import text
from lineage_emitters.sql.catalog import Relation, TableName
from lineage_emitters.sql.contents import Contents
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Statement, Step


class Nodes:
    """Any of dbt's threads may call it."""

    def __init__(self, manifest: Manifest, tables: Tables, project_root: Path) -> None:
        self.manifest = manifest
        self.tables = tables
        self._dialect = tables.target.dialect
        self._root = project_root
        self._scratch: dict[DatasetId, Contents] = {}  # In-memory tables, which fold away from node to node.
        self._lock = threading.Lock()
        self._datasets: dict[str, DatasetId] = {}  # By the way in which dbt writes them in SQL.
        self._documented: dict[DatasetId, Node] = {}

    def lineage(self, node: Node, result: Result) -> Lineage:
        lineage = self._of_exposure(node) if node.kind == "exposure" else self._of_node(node, result)
        target = self.tables.target
        if target.secrets and target.adapter == "duckdb":
            lineage = conceal_files(lineage, target.secrets)
        return lineage.with_gaps(*target.gaps)

    def _of_node(self, node: Node, result: Result) -> Lineage:
        if not node.is_sql:  # It may have done anything.
            self.tables.forget()
        executed = self._executed(node, result, Session(self._dialect, self.tables))
        own = self.dataset_of(node.relation) if result.wrote else None
        schemas, gaps = self._schemas(executed, own)
        is_whole = not any(gap.kind is GapKind.LIMIT for gap in result.gaps)
        if is_whole:
            hooks.count_new_tables(executed, self.tables, None if materializations.is_custom(node) else own)
        with self._lock:
            lineage = summarise(executed, schemas, self._dialect.name, self._scratch)
        if not is_whole:
            writes = tuple(attrs.evolve(each, rows=None) for each in lineage.writes)
            lineage = attrs.evolve(lineage, writes=writes)
        lineage = self._with_figures(self._with_docs(node, lineage), result)
        if node.kind in assertions.KINDS:
            datasets = self._nodes_by_dataset(assertions.tested(node, self.manifest))
            lineage = assertions.asserted(lineage, node, result, datasets)
        return lineage.with_gaps(*gaps, *result.gaps)

    def own_write(self, node: Node, lineage: Lineage) -> Write | None:
        dataset = self.dataset_of(node.relation)
        return next((each for each in lineage.writes if each.dataset == dataset), None)

    def dataset_of(self, relation: str | None) -> DatasetId | None:
        if relation and relation not in self._datasets:
            if len(reads := self._all_of(relation).reads) != 1:
                return None
            self._datasets[relation] = reads[0].dataset
        return self._datasets.get(relation or "")

    def _all_of(self, relation: str) -> Statement:
        """On DuckDB, a source's relation can be a path or a table function."""
        statement = Session(self._dialect, self.tables).analyse(f"SELECT * FROM {relation}")
        return attrs.evolve(statement, sql=None)

    def _executed(self, node: Node, result: Result, session: Session) -> list[Executed]:
        if node.kind in OPERATIONS:
            return hooks.traced(result.sent, session, self.tables, with_reads=True)
        target = self._target(node) if result.wrote else None
        if materializations.is_custom(node) and not result.is_clone and target:
            executed = hooks.traced(result.sent, session, self.tables, with_reads=False)
            if any(step.target.dataset == target.dataset for step in _steps(executed)):
                return executed
            session = Session(self._dialect, self.tables)
        users = [each for each in result.sent if each.role is Role.USER]
        before, after = ([each for each in users if each.is_after_main is late] for late in (False, True))
        if header := node.setting("sql_header") if result.wrote else None:
            before.append(Sent(header))
        executed = hooks.traced(before, session, self.tables, with_reads=False)
        if target and node.materialized == "materialized_view" and result.existed and not result.is_clone:
            # dbt only refreshes it, however the model's SQL has changed.
            result = attrs.evolve(result, code=self.tables.view_definition(target) or result.code)
        query = self._query(node, result, session)
        if target:
            own = materializations.written(node, result, query, target, session, self.tables)
        else:
            is_lost = result.wrote and node.kind in BUILT
            own = [Executed(materializations.unknown_write(node, query, None) if is_lost else query, None)]
        for each in own if after else ():
            session.apply(each.statement)
        if after and target and not (session.tables.as_changed(target.dataset) or target).schema:
            session.tables.define(target, target.schema)  # The engine has made up a column's name.
        return [*executed, *own, *hooks.traced(after, session, self.tables, with_reads=False)]

    def _target(self, node: Node) -> Relation | None:
        """As the node has left it."""
        if not node.relation or node.kind not in (*BUILT, "test"):
            return None
        *places, name = self._dialect.cursor(node.relation).name()
        database = ".".join(places[:-1]) or self.tables.search_path()[0][0]
        table = TableName(database, places[-1] if places else None, name)
        if (dataset := self.tables.dataset(table)) is None:
            return None
        self._datasets[node.relation] = dataset
        return Relation(dataset, self.tables.refresh(table), table=table)

    def _query(self, node: Node, result: Result, session: Session) -> Statement:
        """What the node read, with the shape of what it gave."""
        if result.is_clone:
            return self._origin_of_clone(node) if result.wrote else Statement()
        if node.kind == "seed":
            return materializations.seed(node, self._root)
        if node.kind == "source":
            return self._all_of(node.relation) if node.relation else Statement()
        if node.kind not in ("model", "snapshot", "test"):  # A unit test reads fixtures, not datasets.
            return Statement()
        if result.code is None:
            return self._declared(node, "", "its compiled SQL is not known") if result.wrote else Statement()
        if not node.is_sql:
            return self._declared(node, result.code, "the columns of a Python model are not traced")
        return self._of_sql(node, result.code, session)

    def _of_sql(self, node: Node, code: str, session: Session) -> Statement:
        if not (pieces := text.split(code, self._dialect.name)):
            return Statement()
        is_snapshot = node.kind == "snapshot"
        statement = session.analyse(
            materializations.snapshot_query(node, pieces[0]) if is_snapshot else pieces[0]
        )
        if is_snapshot and statement.sql:
            statement = attrs.evolve(statement, sql=pieces[0])
        if len(pieces) > 1 or statement.result is None:
            reason = "its SQL is not one query"
            statement = Statement(
                sql=code, gaps=(Gap(GapKind.UNSUPPORTED, reason),), result=Shape.opaque(reason)
            )
        kinds = {gap.kind for gap in statement.gaps} - {GapKind.UNKNOWN_DATASET}
        if kinds & {GapKind.UNPARSED_SQL, GapKind.LIMIT} or (kinds and not statement.reads):
            declared = self._declared(node, code, "").reads
            reads = {
                read.dataset: read for read in (*(each for each in statement.reads if each.schema), *declared)
            }
            return attrs.evolve(statement, reads=tuple(reads.values()))
        return statement

    def _origin_of_clone(self, node: Node) -> Statement:
        if node.deferred_relation:
            return self._all_of(node.deferred_relation)
        reason = "dbt's artifacts do not say what it is a clone of"
        return Statement(gaps=(Gap(GapKind.UNKNOWN_DATASET, reason),), result=Shape.opaque(reason))

    def _declared(self, node: Node, code: str, reason: str) -> Statement:
        """Table lineage from `ref` and `source`, for a node whose code cannot be followed."""
        reads: list[Read] = []
        gaps: list[Gap] = []
        for parent in self.manifest.parents(node):
            names = [name for name in (parent.relation, parent.deferred_relation) if name]
            if code and parent.kind != "source":  # It shows which was read; Python models have JSON.
                names = [name for name in names if name in code or json.dumps(name)[1:-1] in code]
            found = [self._all_of(name) for name in names]
            existing = [each for each in found if all(read.schema for read in each.reads)]
            for each in (existing or found)[:1]:
                reads += each.reads
                gaps += each.gaps
            if not found:
                gaps.append(Gap(GapKind.UNKNOWN_DATASET, f"it is not known what was read for {parent.id}"))
        return Statement(reads=tuple(reads), gaps=tuple(gaps), result=Shape.opaque(reason))

    def _of_exposure(self, node: Node) -> Lineage:
        with self._lock:
            scratch = self._scratch.copy()
        lineage = summarise([Executed(self._declared(node, "", ""), None)], {}, None, scratch)
        facet = remarks.exposure(
            name=node.text("label") or node.name,
            kind=node.text("type"),
            url=node.text("url"),
            maturity=node.text("maturity"),
        )
        return attrs.evolve(self._with_docs(node, lineage), job_facets=facet)

    def _schemas(
        self, executed: Sequence[Executed], own: DatasetId | None
    ) -> tuple[dict[DatasetId, Schema | None], list[Gap]]:
        """Of the written datasets, as they are now. Where the catalog has none, a query's names will do."""
        steps = _steps(executed)
        last = {step.target.dataset: step for step in steps}
        reshaped = {step.target.dataset for step in steps if step.action not in (Action.ADD, Action.DELETE)}
        schemas, gaps = {}, []
        for dataset, step in last.items():
            schema, table = step.target.schema, step.target.table
            if table:
                is_stale = dataset in reshaped and dataset != own
                schema = self.tables.refresh(table) if is_stale else self.tables.columns(table)
            elif step.target.location:
                schema = step.target.current_schema(self.tables)
            if (
                schema is None
                and step.action in (Action.BUILD, Action.VIEW)
                and (schema := step.shape.schema())
            ):
                if table:
                    self.tables.remember(table, schema)
                if not naming.is_scratch(dataset):
                    gaps.append(
                        Gap(GapKind.UNKNOWN_SCHEMA, "the types of its columns are not known", dataset)
                    )
            schemas[dataset] = schema
        return schemas, gaps

    def _nodes_by_dataset(self, nodes: Sequence[Node]) -> dict[DatasetId, Node]:
        named = ((name, node) for node in nodes for name in (node.deferred_relation, node.relation))
        return {dataset: node for name, node in named if (dataset := self.dataset_of(name))}

    def _with_docs(self, node: Node, lineage: Lineage) -> Lineage:
        """A dataset that is reached through in-memory tables belongs to an earlier node's parent."""
        is_relation = node.kind in (*BUILT, "source")
        near = self._nodes_by_dataset([*self.manifest.parents(node), *[node] * is_relation])
        if node.materialized == "external" and not node.has_hooks:  # The file is the model too.
            near |= {each.dataset: node for each in lineage.writes}
        self._documented.update(near)

        def documented(use: Use) -> Use:
            owner = near.get(use.dataset) or self._documented.get(use.dataset)
            return described(use, owner, self.manifest) if owner else use

        return attrs.evolve(
            lineage,
            reads=tuple(map(documented, lineage.reads)),
            writes=tuple(map(documented, lineage.writes)),
        )

    def _with_figures(self, lineage: Lineage, result: Result) -> Lineage:
        target, response = self.tables.target, result.response
        main = adapters.query_id(target.adapter, response)
        ids = [each for each in result.query_ids if each != main] + ([main] if main else [])
        cost = remarks.cost(
            billed=adapters.count(response.get("bytes_billed")),
            processed=adapters.count(response.get("bytes_processed", response.get("data_scanned_in_bytes"))),
            slot_ms=adapters.count(response.get("slot_ms")),
        )
        queries = tuple(Query(each, target.public_namespace) for each in dict.fromkeys(ids))
        return attrs.evolve(lineage, queries=queries, run_facets=cost)


def _steps(executed: Sequence[Executed]) -> list[Step]:
    return [step for each in executed for step in each.statement.steps]
