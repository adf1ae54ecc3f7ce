"""The lineage of a whole script or routine that is read, and not watched as it runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Field, Gap, GapKind, Lineage, Schema, Write
from lineage_emitters.sql import blocks, text
from lineage_emitters.sql.catalog import Place, Relation
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.given import Columns, GivenCatalog, Lookup, lookup_in
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.limits import (
    MAX_GAPS,
    MAX_PARSED,
    MAX_READ_ROWS,
    MAX_REFUSALS,
    MAX_SCRIPT,
    MAX_STATEMENT,
)
from lineage_emitters.sql.pieces import Piece
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Statement, Step, is_variable

_RESULTS = "<results>"
_BINARY = re.compile("[\0-\x08\x0e-\x19\ufffd\udc80-\udcff]")
_TRANSACTION = re.compile(
    r"(?P<begin>begin|start transaction)\b|(?:savepoint|save tran\w*) (?P<save>\S+)"
    r"|rollback (?:work |tran\w* )?to (?:savepoint )?(?P<back>\S+)"
    r"|(?P<rollback>rollback|abort)\b(?: tran\w* (?P<named>\S+))?"
    r"|(?P<commit>commit|end)\b"
)
_COMMIT_AT_DDL = ("mysql", "oracle", "snowflake")


@attrs.frozen(kw_only=True)
class Traced:
    lineage: Lineage
    # What each bare query returns. A column with no name of its own ends in `#position`.
    results: tuple[Write, ...]
    locations: Mapping[DatasetId, str]  # Each file as the SQL spells it, which may include credentials.

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return (*self.lineage.all_gaps, *(gap for result in self.results for gap in result.gaps))


def trace(
    sql: str,
    dialect: str | None = None,
    schemas: Mapping[str, Columns] | Lookup | None = None,
    *,
    database: str | None = None,
    schema: str | None = None,
) -> Traced:
    """Whatever the text, this returns: what cannot be followed is a gap.

    `schemas` gives tables' columns by dotted name. If it is a function, it is called only for the tables
    whose columns are needed, and once for each. Raises ValueError for a dialect that does not exist.
    """
    grammar = Dialect(dialect)
    session = _session(grammar, schemas, (_folded(database, grammar), _folded(schema, grammar)))
    statements = list(_with_results(follow(session, sql)))
    executed = [Executed(each, None) for each in statements]
    lineage = summarise(executed, _final_schemas(statements, session), grammar.name)
    gaps = lineage.gaps[:MAX_GAPS]
    if len(lineage.gaps) > MAX_GAPS:
        gaps += (Gap(GapKind.LIMIT, f"{len(lineage.gaps) - MAX_GAPS:,} more gaps are not listed"),)
    writes = tuple(write for write in lineage.writes if write.dataset.namespace != _RESULTS)
    return Traced(
        lineage=attrs.evolve(lineage, writes=writes, gaps=gaps),
        results=tuple(
            attrs.evolve(each, change=None) for each in lineage.writes if each.dataset.namespace == _RESULTS
        ),
        locations=session.tables.locations,
    )


def schemas_in(ddl: str, dialect: str | None) -> tuple[dict[str, Columns], list[Gap]]:
    """The tables and views that a script leaves behind, in the form that `trace` takes, and its gaps."""
    session = _session(Dialect(dialect), None, (None, None))
    gaps = [gap for statement in follow(session, ddl) for gap in statement.gaps]
    return {
        dataset.name: {field.name: field.type for field in schema}
        for dataset, schema in session.tables.schemas().items()
        if schema and not naming.is_scratch(dataset)
    }, gaps


def _session(dialect: Dialect, schemas: Mapping[str, Columns] | Lookup | None, place: Place) -> Session:
    lookup = schemas if callable(schemas) else lookup_in(schemas or {}, dialect.traits, place)
    return Session(
        dialect, GivenCatalog(dialect.traits, lookup, place), watched=False, lazy=callable(schemas)
    )


def follow(session: Session, sql: str, *, parameters: Sequence[str] | None = None) -> list[Statement]:
    """Analyse and apply each statement of a script, and return those that are not rolled back.

    With `parameters`, the text is the body of a routine that has those. Pass the result to `summarise`.
    """
    if refusal := _refusal(sql):
        return [Statement(gaps=(refusal,))]
    pieces = blocks.pieces(sql, session.dialect.name, parameters=parameters)
    if not pieces and not text.opening(sql.replace(";", " "), session.dialect.name, 1):
        return [Statement(gaps=(Gap(GapKind.UNPARSED_SQL, "there is no statement in the text"),))]
    history, parsed = _History(session), 0
    for piece in pieces:
        parsed += _parsed_size(piece, session)
        if parsed > MAX_PARSED or history.refusals >= MAX_REFUSALS:
            reason = (
                f"it is longer than {MAX_PARSED:,} characters"
                if parsed > MAX_PARSED
                else f"{MAX_REFUSALS} statements have passed a limit"
            )
            gap = Gap(GapKind.LIMIT, f"the rest of the script is not traced: {reason}")
            return [*history.statements, _placed(Statement(gaps=(gap,)), piece)]
        history.add(piece)
    return history.statements


class _Mark(NamedTuple):
    statements: int
    tables: dict[DatasetId, Relation]
    paths: tuple[Sequence[Place], Sequence[Place]]  # The present one, and the lasting one.


class _History:
    """The statements so far, less those that a ROLLBACK outside any branch has undone."""

    def __init__(self, session: Session) -> None:
        self.statements: list[Statement] = []
        self.refusals = 0
        self._session = session
        self._marks: dict[str, _Mark] = {}  # "" is the transaction's start.
        self._lasting_path = session.tables.path  # The search path without any SET LOCAL.
        self._fleeting: dict[DatasetId, None] = {}  # Written tables that a commit drops or empties.
        self._family = session.dialect.family
        self._commit()

    def add(self, piece: Piece) -> None:
        opening = text.opening(piece.sql, self._session.dialect.name)
        if not piece.defines and (control := _TRANSACTION.match(opening)):
            self._control(control, piece.branch)
            return
        statement = Statement(gaps=(piece.gap,)) if piece.gap else self._session.analyse_piece(piece)
        self._session.apply(statement)
        if statement.search_path is not None and not statement.is_local:
            self._lasting_path = statement.search_path
        for step in statement.steps:
            if step.layout.on_commit or step.target.layout.on_commit:
                self._fleeting[step.target.dataset] = None
        self.refusals += any(gap.kind is GapKind.LIMIT for gap in statement.gaps)
        self.statements.append(_placed(statement, piece))
        if self._family in _COMMIT_AT_DDL and opening.startswith(("create", "alter", "drop", "truncate")):
            self._commit(piece.branch)

    def _control(self, control: re.Match[str], branch: tuple[int, ...]) -> None:
        if control["commit"]:
            self._commit(branch)
        elif control["save"] or (control["begin"] and "" not in self._marks):
            self._marks[control["save"] or ""] = self._mark()
        elif not branch and not control["begin"]:
            name = control["back"] or (control["named"] if control["named"] in self._marks else "")
            if mark := self._marks.get(name):
                self.statements[mark.statements :] = map(_undone, self.statements[mark.statements :])
                self._session.tables.rollback(mark.tables)
                if self._family in ("postgres", "redshift"):  # There SET is transactional too.
                    self._session.tables.path, self._lasting_path = mark.paths
            if not name:
                self._commit()

    def _mark(self) -> _Mark:
        tables = self._session.tables
        return _Mark(len(self.statements), tables.savepoint(), (tables.path, self._lasting_path))

    def _commit(self, branch: tuple[int, ...] = ()) -> None:
        self._marks.clear()
        self._session.tables.path = self._lasting_path
        steps = tuple(
            Step(Action.DROP if each.layout.on_commit == "drop" else Action.TRUNCATE, each)
            for each in map(self._session.tables.as_changed, self._fleeting)
            if each and each.layout.on_commit
        )
        if steps:
            self.statements.append(Statement(steps=steps, branch=branch))
            self._session.apply(self.statements[-1])
        if not branch:
            self._fleeting.clear()
        if self._family == "oracle":  # It is always in a transaction, and DDL is never in one.
            self._marks[""] = self._mark()


def _undone(statement: Statement) -> Statement:
    """Files and variables are not transactional."""
    lasting = all(step.target.location or is_variable(step.target.dataset) for step in statement.steps)
    return statement if lasting else Statement(gaps=statement.gaps)


def _placed(statement: Statement, piece: Piece) -> Statement:
    if not statement.gaps:
        return statement
    gaps = tuple(attrs.evolve(gap, message=f"line {piece.line}: {gap.message}") for gap in statement.gaps)
    return attrs.evolve(statement, gaps=gaps)


def _refusal(sql: str) -> Gap | None:
    if len(sql) > MAX_SCRIPT:
        return Gap(GapKind.LIMIT, f"the text is longer than {MAX_SCRIPT:,} characters")
    start = sql[:4000]
    if len(_BINARY.findall(start)) * 10 > len(start):
        return Gap(GapKind.UNPARSED_SQL, "the text is binary data, not SQL")
    return None


def _parsed_size(piece: Piece, session: Session) -> int:
    size = 0 if piece.defines else len(piece.sql)
    if size > MAX_READ_ROWS and text.opening(piece.sql, session.dialect.name, 1) in ("insert", "replace"):
        size = len(text.without_rows(piece.sql, session.dialect.name))
    return size if size <= MAX_STATEMENT else MAX_READ_ROWS


def _final_schemas(statements: Sequence[Statement], session: Session) -> dict[DatasetId, Schema | None]:
    """A list of schemas may be out of date, so a column that the SQL writes is one, listed or not."""
    steps = [step for statement in statements for step in statement.steps]
    schemas = {step.target.dataset: step.target.schema for step in steps}
    for step in steps:
        if step.action in (Action.ADD, Action.REFILL) and (schema := schemas[step.target.dataset]):
            known = {field.name.lower() for field in schema}
            more = {
                name.lower(): Field(name)
                for name, _ in step.shape.columns
                if name and name.lower() not in known
            }
            schemas[step.target.dataset] = (*schema, *more.values())
    return schemas | session.tables.schemas()


def _with_results(statements: Sequence[Statement]) -> Iterator[Statement]:
    """Have each bare query write to a dataset of its own, so that it too is traced through scratch tables."""
    number = 0
    for statement in statements:
        if statement.result is None or (statement.gaps and not statement.result.columns):
            yield statement
            continue
        number += 1
        shape = _named(statement.result)
        target = Relation(DatasetId(_RESULTS, f"result {number}"), shape.schema(), exists=False)
        yield attrs.evolve(statement, steps=(*statement.steps, Step(Action.BUILD, target, shape)))


def _named(shape: Shape) -> Shape:
    columns, seen = [], set()
    for position, column in enumerate(shape.columns, 1):
        name = column.name or ""
        columns.append(
            column._replace(name=f"{name}#{position}") if not name or name.lower() in seen else column
        )
        seen.add(name.lower())
    return Shape(columns, shape.rest, shape.keys)


def _folded(name: str | None, dialect: Dialect) -> str | None:
    is_quoted = name is not None and len(name) > 2 and name[0] in '"`['
    return dialect.traits.tables.fold(name[1:-1] if is_quoted else name, is_quoted) if name else None
