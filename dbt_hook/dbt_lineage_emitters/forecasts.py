"""What a compiled node would read and write, worked out as it is for one that has run."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from dbt_lineage_emitters import hooks, materializations
from dbt_lineage_emitters.compiled import Compiled, SnapshotTables
from dbt_lineage_emitters.manifest import Node, mapping
from dbt_lineage_emitters.results import Result
from dbt_lineage_emitters.transcript import Sent
from lineage_emitters import naming
from lineage_emitters.model import DatasetId, GapKind, Write
from lineage_emitters.sql import casts, misses, text
from lineage_emitters.sql.catalog import Relation, TableName
from lineage_emitters.sql.contents import Contents
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Statement, Step

_BUILT = Result(status="success", wrote=True, existed=False)


@attrs.frozen(kw_only=True)
class Forecast:
    writes: tuple[Write, ...]
    reads: tuple[DatasetId, ...]
    shape: Shape
    missed: Mapping[str, str]  # The names that none of its tables has, by the reason in their flows.
    types: Mapping[str, str]  # Those that it states, by name in lower case.
    has_gaps: bool


class Forecaster:
    """Give it parents before their children."""

    def __init__(self, project: Compiled, tables: SnapshotTables) -> None:
        self._project, self._tables, self._dialect = project, tables, tables.target.dialect
        self._scratch: dict[DatasetId, Contents] = {}
        self._read: dict[str, list[DatasetId]] = {}

    def outputs(self, node: Node) -> list[DatasetId]:
        """The one that holds the query's result first."""
        if (target := self._target(node)) is None:
            return []
        executed = self._written(node, Statement(result=Shape()), target, self._session())
        found = [step.target.dataset for each in executed for step in each.statement.steps]
        return [each for each in found or [target.dataset] if not naming.is_scratch(each)]

    def parents(self, node: Node) -> list[DatasetId]:
        """In-memory tables stand for what they were made from."""
        found = [each for it in self._project.manifest.parents(node) for each in self.read_by(it.relation)]
        behind = (self._scratch[each].reads if each in self._scratch else [each] for each in found)
        return [each for listed in behind for each in listed if not naming.is_scratch(each)]

    def read_by(self, relation: str | None) -> list[DatasetId]:
        if relation and relation not in self._read:
            reads = self._session().analyse(f"SELECT * FROM {relation}").reads
            self._read[relation] = [each.dataset for each in reads]
        return self._read.get(relation or "", [])

    def misses(self, node: Node) -> list[str]:
        with misses.noting() as missed:
            self._query(node, self._session())
        return list(missed.values())

    def forecast(self, node: Node) -> Forecast | None:
        """None if its code is not compiled, or cannot be followed."""
        session, header = self._session(), node.setting("sql_header")
        executed = hooks.traced([Sent(header)], session, self._tables, with_reads=False) if header else []
        with misses.noting() as missed:
            query = self._query(node, session)
        if query is None or query.result is None or (target := self._target(node)) is None:
            return None
        executed += self._written(node, query, target, session)
        schema = query.result.schema()
        if naming.is_scratch(target.dataset):
            self._tables.in_memory[target.dataset] = schema
        written = {step.target.dataset: schema for each in executed for step in each.statement.steps}
        lineage = summarise(executed, written, self._dialect.name, self._scratch)
        return Forecast(
            writes=lineage.writes,
            reads=tuple(each.dataset for each in lineage.reads),
            shape=query.result,
            missed=missed,
            types=self._types(node, query),
            has_gaps=bool(query.gaps),
        )

    def _session(self) -> Session:
        return Session(self._dialect, self._tables)

    def _target(self, node: Node) -> Relation | None:
        *places, name = self._dialect.cursor(node.relation or "").name()
        table = TableName(".".join(places[:-1]) or None, places[-1] if places else None, name)
        dataset = self._tables.dataset(table)
        return Relation(dataset, None, table=table) if dataset else None

    def _query(self, node: Node, session: Session) -> Statement | None:
        if node.kind == "seed":
            seed = materializations.seed(node, self._project.root)
            return seed if seed.reads[0].schema else None
        pieces = text.split(node.text("compiled_code") or "", self._dialect.name) if node.is_sql else []
        if len(pieces) != 1:
            return None
        query = session.analyse(
            materializations.snapshot_query(node, pieces[0]) if node.kind == "snapshot" else pieces[0]
        )
        return None if any(gap.kind in (GapKind.UNPARSED_SQL, GapKind.LIMIT) for gap in query.gaps) else query

    def _written(self, node: Node, query: Statement, target: Relation, session: Session) -> list[Executed]:
        if node.materialized == "external":
            view = attrs.evolve(target, schema=query.result.schema() if query.result else None)
            return materializations.written(node, _BUILT, query, view, session, self._tables)
        step = Step(Action.BUILD, target, query.result or Shape())
        return [Executed(attrs.evolve(query, steps=(step,)), None)]

    def _types(self, node: Node, query: Statement) -> dict[str, str]:
        if node.kind == "seed":
            return {
                str(name).lower(): str(kind) for name, kind in mapping(node.config("column_types")).items()
            }
        sql = query.sql or ""
        return casts.stated(sql, self._dialect) if "::" in sql or "cast" in sql.lower() else {}
