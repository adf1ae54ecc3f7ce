"""Analyses one statement before it runs, and follows it into views and routines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import attrs

from lineage_emitters.capture.postgres import routines, settings, side, texts, ties
from lineage_emitters.capture.postgres.names import Names
from lineage_emitters.capture.postgres.plans import NOTHING, Plan
from lineage_emitters.capture.postgres.routines import Call, Stored
from lineage_emitters.capture.postgres.texts import DIALECT, Verb
from lineage_emitters.capture.recording import Recording
from lineage_emitters.model import Gap, GapKind, Routine
from lineage_emitters.sql import blocks, text, views
from lineage_emitters.sql.catalog import Relation
from lineage_emitters.sql.limits import MAX_READ_ROWS, MAX_STATEMENT
from lineage_emitters.sql.pieces import DISCARDED, Piece
from lineage_emitters.sql.shapes import Shape
from lineage_emitters.sql.statements import Action, Statement, Step, is_variable
from lineage_emitters.sql.variables import Variables
from lineage_emitters.sql.views import Views

MAX_NESTED_CALLS = 16
MAX_FOLLOWED = 2_000  # Statements in the routines that one statement calls.

_QUERIES = ("select", "with", "values", "table", "(")
_DEFINING = ("create", "alter", "drop", "import", "grant", "revoke")
_HOUSEKEEPING = {
    *("", "set", "reset", "show", "fetch", "move", "close", "deallocate", "listen", "unlisten", "notify"),
    *("lock", "vacuum", "analyze", "analyse", "checkpoint", "comment", "reindex", "cluster", "load"),
}
_EVALUATES = re.compile(
    r"(?:select|with|values|\(|insert|update|delete|merge|call|copy|explain (?:\( )?analy[sz]e)(?!\S)"
    r"|create (?:\w+ )*?(?:table|materialized)\b"
)
_MAY_WRITE = re.compile(r"(?i)\b(?:insert|update|delete|merge|into)\b")
_CERTAIN = re.compile(r"(?is)call\b.*|select\s+(?:\*\s+from\b)?(?:(?!\b(?:from|where|case|join)\b).)*")
_OPTIONS = re.compile(r"(?m)^\s*#\w+ \w+")  # Those at the top of a PL/pgSQL body.
_LOCKED = "is not traced to its tables, since its definition could not be read"

_branches = count(-1, -1)  # Apart from the numbers that `blocks` gives.


class Analysis:
    def __init__(self, names: Names, recording: Recording) -> None:
        self._names = names
        self._session = names.session
        self._recording = recording
        self._stack: list[Stored] = []  # The routines that we are in.
        self._types: Mapping[str, str] = {}
        self._followed = 0
        self._is_overloaded = False

    def plan(self, sql: str, parameters: object) -> Plan:
        names, words = self._names, texts.cursor(sql)
        verb = words.word
        if control := texts.control(sql):
            return Plan(names.control(control) or NOTHING, verb, control, is_reusable=False)
        if verb in _DEFINING and words.peek() == "database":
            side.give_way()
            return Plan(verb=verb, is_reusable=False)
        if (inner := names.unwrapped(sql)) is None:
            return Plan(verb=verb, is_reusable=False)
        if verb in _QUERIES and texts.is_probe(sql) and not self._calls(sql):
            return Plan(verb=verb)
        names.catalog.refresh()
        if verb in _HOUSEKEEPING:
            settings.follow(sql, names)
            return Plan(verb=verb)
        self._recording.saw_a_driver = True
        if not self._recording.admits(writes=verb not in _QUERIES or bool(_MAY_WRITE.search(sql))):
            if verb in _DEFINING:
                names.define()
            return Plan(verb=verb, is_reusable=False)
        self._stack, self._followed, self._is_overloaded = [], 0, False
        self._types = routines.types_of_values(parameters) if "$" in sql else {}
        try:
            plan = self._block(sql) if verb == "do" else self._piece(Piece(sql=inner, variables=Variables()))
        finally:
            self._session.tables.forget_variables()
        return attrs.evolve(
            plan,
            verb=verb,
            is_counted=verb not in ("explain", "call"),
            is_reusable=not (self._is_overloaded and parameters) and not any(p.control for p in plan.body),
            is_particular=self._is_overloaded,
        )

    def completed(self, statement: Statement) -> Statement:
        """After its commit, which has released the locks that kept us from the definitions of its views."""
        tables = self._session.tables
        waiting = {
            gap.dataset: gap for gap in statement.gaps if gap.dataset and gap.message.endswith(_LOCKED)
        }
        if not (only := [dataset for dataset in waiting if not tables.as_changed(dataset)]):
            return statement
        self._recording.version += 1
        gaps = tuple(gap for gap in statement.gaps if gap not in [waiting[each] for each in only])
        return Views(tables, self._definition).traced(attrs.evolve(statement, gaps=gaps), only)

    def _block(self, sql: str) -> Plan:
        body = tuple(self._pieces(blocks.pieces(sql, DIALECT, as_run=True), ()))
        self._after_dynamic_sql(body, sql)
        return Plan(Statement(sql=sql), body=body)

    def _after_dynamic_sql(self, plans: Sequence[Plan], body: str) -> None:
        """It may have changed any table, or the search path."""
        if any(gap.kind is GapKind.DYNAMIC_SQL for plan in plans for gap in plan.statement.gaps):
            self._names.define()
            if "search_path" in body.lower():
                self._names.set("search_path", None)

    def _pieces(self, pieces: Sequence[Piece], branch: tuple[int, ...]) -> Iterator[Plan]:
        for piece in pieces:
            self._followed += 1
            if self._followed > MAX_FOLLOWED or not self._recording.admits(writes=True):
                yield _gap(GapKind.LIMIT, "the statements of a routine are too many to be traced")
                return
            piece = attrs.evolve(piece, branch=(*branch, *piece.branch))
            if piece.gap:
                yield Plan(Statement(gaps=(piece.gap,)))
            elif piece.defines:
                self._names.define()
            elif control := texts.control(piece.sql):
                if piece.branch and control.verb is Verb.ROLLBACK:
                    yield _gap(GapKind.UNKNOWN_OUTCOME, "a routine may have rolled back what it wrote")
                else:
                    emptied = None if piece.branch else self._names.control(control)
                    yield Plan(emptied or NOTHING, control=control)
            elif texts.cursor(piece.sql).word in _HOUSEKEEPING:
                settings.follow(piece.sql, self._names, is_certain=not piece.branch)
            else:
                plan = self._piece(piece)
                yield from (*plan.body, Plan(attrs.evolve(plan.statement, sql=None)))

    def _piece(self, piece: Piece) -> Plan:
        names, opening = self._names, text.opening(piece.sql, DIALECT)
        plan = self._with_calls(piece, opening)
        statement, known = plan.statement, Views(self._session.tables, self._definition)
        if opening.startswith("refresh"):
            statement = self._refresh(statement, piece)
        elif statement.steps and re.match(r"create materialized (?!.*\bno data\s*\Z)", _squeezed(piece.sql)):
            statement = attrs.evolve(
                statement, steps=(attrs.evolve(statement.steps[0], action=Action.BUILD),)
            )
        statement = ties.followed(known.traced(statement), piece.sql, names, known)
        names.apply(statement)
        settings.follow(piece.sql, names, is_certain=not piece.branch)
        if opening.startswith(_DEFINING):
            made = (
                routines.defined(piece.sql, names.schemas() or ()) if opening.startswith("create") else None
            )
            names.define(made, ties.made(piece.sql))
        return attrs.evolve(plan, statement=statement)

    def _with_calls(self, piece: Piece, opening: str) -> Plan:
        body: list[Plan] = []
        followed: set[str] = set()
        readers: list[str] = []
        has_query = not opening.startswith("create") or texts.cursor(piece.sql).has({"select"})
        for call in self._calls(piece.sql) if _EVALUATES.match(opening) and has_query else ():
            if not (found := self._overloads(call, is_procedure=not followed and opening.startswith("call"))):
                continue
            is_certain = len(piece.sql) < 2000 and _CERTAIN.fullmatch(piece.sql)
            plans = self._call(found, piece.branch if is_certain else (*piece.branch, next(_branches)))
            if found[0].kind == "function" and any(map(_uses_tables, plans)):
                readers.append(call.name)
            elif found[0].kind == "procedure":
                results = [value.lower() for one, value in call.bound(found[0]) or () if one.mode in "ob"]
                piece = attrs.evolve(piece, into=tuple(v for v in results if v in piece.variables.declared))
            body += plans
            followed.add(call.name.lower())
        self._session.tables.followed = followed
        statement = self._session.analyse_piece(piece, follows_path=False)
        if statement.steps and piece.into != (DISCARDED,):
            message = "the function {} reads a table, and its result is not traced to that table's columns"
            gaps = (Gap(GapKind.UNSUPPORTED, message.format(name)) for name in readers)
            statement = attrs.evolve(statement, gaps=(*statement.gaps, *gaps))
        return Plan(statement, body=tuple(body))

    def _calls(self, sql: str) -> list[Call]:
        """Those of the database's own routines."""
        if len(sql) > MAX_READ_ROWS and not routines.may_call(sql, self._names.may_be_routine):
            return []
        if len(sql) > MAX_STATEMENT:
            sql = text.without_rows(sql, DIALECT)
        found = (
            routines.call_at(sql, parts, start)
            for parts, start in (routines.calls(sql) if len(sql) <= MAX_STATEMENT else ())
            if self._names.may_be_routine(parts[-1])
        )
        return list(dict.fromkeys(found))

    def _overloads(self, call: Call, *, is_procedure: bool) -> list[Stored]:
        stored = self._names.routines(call.schema, call.name)
        candidates = [each for each in stored if (each.kind == "procedure") == is_procedure]
        self._is_overloaded |= sum(call.bound(each) is not None for each in candidates) > 1
        found = routines.overloads(call, candidates, self._types)
        return found if any(each.schema != "pg_catalog" for each in found) else []

    def _call(self, found: Sequence[Stored], branch: tuple[int, ...]) -> list[Plan]:
        routine = found[0]
        name = f"the {routine.kind} {routine.schema}.{routine.name}"
        if len(found) > 1:
            if not any(_may_use_tables(each) for each in found):
                return []
            return [_gap(GapKind.UNOBSERVED, f"it is not known which overload of {name} is called")]
        if routine in self._stack:
            return []  # All that it does is being traced already.
        if len(self._stack) >= MAX_NESTED_CALLS or len(routine.body) > MAX_STATEMENT:
            return [_gap(GapKind.LIMIT, f"{name} is too long, or is called too deep, to be traced")]
        body = routine.body or self._names.catalog.definition(routine.oid, of_routine=True)
        if not routine.is_sql or not body:
            reason = (
                "its body could not be read" if routine.is_sql else "it is not written in SQL or PL/pgSQL"
            )
            return [_gap(GapKind.UNOBSERVED, f"what {name} does is not known: {reason}")]
        code = Routine(self._names.named(routine.schema, routine.name), routine.kind, views.digest(body))
        return [Plan(Statement(routines=(code,))), *self._body(routine, _OPTIONS.sub("", body), branch)]

    def _body(self, routine: Stored, body: str, branch: tuple[int, ...]) -> list[Plan]:
        outer = self._types
        self._types = {each.name: each.type for each in routine.parameters if each.name}
        self._stack.append(routine)
        with self._names.under(routine.settings):
            pieces = blocks.pieces(body, DIALECT, parameters=[*self._types, "found"], as_run=True)
            plans = list(self._pieces(pieces, branch))
        self._after_dynamic_sql(plans, body)
        self._stack.pop()
        self._types = outer
        return plans

    def _definition(self, view: Relation, kind: str = "v") -> Statement | Gap | None:
        table = self._names.table(view.table)
        if table is None or table.kind != kind or self._names.has_changed(view):
            return None
        if (sql := self._names.catalog.definition(table.oid)) is None:
            return Gap(GapKind.UNOBSERVED, f"the view {view.dataset.name} {_LOCKED}", view.dataset)
        plan = self._with_calls(Piece(sql=sql.strip().rstrip(";"), variables=Variables()), "select")
        inner = [each.statement for each in plan.body]
        gaps = [gap for each in (plan.statement, *inner) for gap in each.gaps]
        if any(map(_uses_tables, plan.body)):
            message = f"the view {view.dataset.name} calls a function whose tables' columns are not traced"
            gaps.append(Gap(GapKind.UNSUPPORTED, message))
        statement = attrs.evolve(
            plan.statement,
            reads=tuple(read for each in (plan.statement, *inner) for read in each.reads),
            gaps=tuple(gaps),
            routines=tuple(routine for each in inner for routine in each.routines),
        )
        return views.defined_by(view, sql, statement)

    def _refresh(self, statement: Statement, piece: Piece) -> Statement:
        words = texts.cursor(piece.sql)
        words.skip("refresh", "materialized", "view", "concurrently")
        if (view := self._session.locate(words.until("with"))) is None:
            return statement
        if words.take("with", "no"):
            return attrs.evolve(statement, steps=(Step(Action.TRUNCATE, view),), gaps=())
        query = self._definition(view, "m")
        if not isinstance(query, Statement) or query.result is None:
            unknown = Shape.opaque(f"the query behind {view.dataset.name} is not known")
            return attrs.evolve(statement, steps=(Step(Action.REFILL, view, unknown),))
        step = Step(Action.REFILL, view, query.result.renamed([field.name for field in view.schema or ()]))
        return attrs.evolve(query, sql=statement.sql, steps=(step,), result=None, branch=piece.branch)


def _gap(kind: GapKind, message: str) -> Plan:
    return Plan(Statement(gaps=(Gap(kind, message),)))


def _squeezed(sql: str) -> str:
    return " ".join(f"{sql[:100]} {sql[-100:]}".lower().split())


def _uses_tables(plan: Plan) -> bool:
    return any(not is_variable(read.dataset) for read in plan.statement.reads)


def _may_use_tables(routine: Stored) -> bool:
    words = {"from", "insert", "update", "merge", "truncate", "execute", "call", "perform", "create", "copy"}
    return routine.schema != "pg_catalog" and (not routine.is_sql or texts.cursor(routine.body).has(words))
