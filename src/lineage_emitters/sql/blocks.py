"""Cuts a script, or a routine's body, into plain statements, and notes which of them may not run.

One reader serves PL/pgSQL, PL/SQL, T-SQL, and the scripting of BigQuery, Snowflake, MySQL and Spark.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import attrs

from lineage_emitters.model import Gap, GapKind
from lineage_emitters.sql import boundaries, clients, declarations, dynamic, routines
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.limits import MAX_DEPTH, MAX_STATEMENTS
from lineage_emitters.sql.pieces import DISCARDED, Piece
from lineage_emitters.sql.procedural import Plain, Translator
from lineage_emitters.sql.routines import Body, Routine
from lineage_emitters.sql.variables import Variables

_LABEL = re.compile(r"<<\s*\w+\s*>>|\w+\s*:(?![=:\w])")
_SEMICOLONS = re.compile(r";[;\s]*")
_TRANSACTION = {
    *("", ";", "tran", "transaction", "work", "isolation", "read", "deferred", "immediate", "exclusive"),
    *("distributed", "name", "deferrable"),
}
_RAISES_AGAIN = ("raise", "throw", "raiserror", "resignal", "raise_application_error")
_ENDED = ("if", "loop", "while", "for", "case", "repeat", "try", "catch")
_branch_numbers = count()


def pieces(
    script: str, dialect: str | None, *, parameters: Sequence[str] | None = None, as_run: bool = False
) -> list[Piece]:
    """With `parameters`, the text is the body of a routine that has those.

    `as_run`: leave out the routines that it defines and does not call, and keep each call in a condition.
    """
    reader = _Reader(Cursor(clients.with_semicolons(script, dialect), dialect), as_run=as_run)
    try:
        if parameters is None:
            reader.sequence()
        else:
            reader.body(Routine("", [name.lower() for name in parameters], Body.TEXT, script), "procedure")
    except NotUnderstood as error:
        reader.note(Gap(error.kind, f"the rest of the script is not traced: {error}"))
    except RecursionError:
        reader.note(
            Gap(GapKind.LIMIT, "the rest of the script is not traced: its blocks are nested too deeply")
        )
    return reader.finished()


class _Reader:
    def __init__(self, cursor: Cursor, *, as_run: bool) -> None:
        self._cursor = cursor
        self._as_run = as_run
        self._translator = Translator(Variables(), every_call=as_run)
        self._pieces: list[Piece] = []
        self._branch: list[int] = []
        self._certain: set[int] = set()  # Blocks that turned out to be no branches.
        self._routines: dict[str, tuple[list[Piece], int]] = {}  # Each body, and the branches around it.
        self._called: dict[int, Piece] = {}  # By id, the pieces that run at a call and not where they stand.
        self._repeated = 0  # Pieces that calls have added.
        self._prepared: dict[str, str] = {}
        self._line, self._counted = 1, 0  # The line, and the position up to which lines are counted.
        self._depth = self._returns = self._raises = self._statements = 0
        self._in_text = self._in_loop = False
        # Each returns False if the statement is a plain one after all.
        self._handlers: dict[str, Callable[[], bool]] = {
            **dict.fromkeys(("create", "alter"), self._routine),
            **dict.fromkeys(("loop", "while", "for", "foreach", "repeat"), self._loop),
            "begin": self._block,
            "case": self._case,
            "declare": self._declare,
            "do": self._do,
            "forall": self._forall,
            "if": self._if,
        }

    def finished(self) -> list[Piece]:
        return [
            attrs.evolve(piece, branch=tuple(each for each in piece.branch if each not in self._certain))
            if piece.branch
            else piece
            for piece in self._pieces
            if id(piece) not in self._called
        ]

    def note(self, gap: Gap) -> None:
        self._pieces.append(Piece(sql="", variables=self._translator.variables, line=self._line, gap=gap))

    def sequence(self, *ends: str) -> None:
        """Read statements up to one of these words."""
        cursor, depth, returns = self._cursor, len(self._branch), self._returns
        while cursor.word and cursor.word not in ends and not (ends and boundaries.at_go(cursor)):
            self._statement()
            if self._returns > returns and len(self._branch) == depth:  # The rest may not be reached.
                self._branch.append(next(_branch_numbers))
            if not ends and cursor.previous == "go":
                self._branch[depth:], returns = [], self._returns
        del self._branch[depth:]

    def _statement(self) -> None:
        cursor = self._cursor
        if nothing := _SEMICOLONS.match(cursor.sql, cursor.start):
            cursor.seek(nothing.end())
            return
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise NotUnderstood(f"it has more than {MAX_STATEMENTS:,} statements", GapKind.LIMIT)
        self._find_line()
        if boundaries.at_go(cursor):
            cursor.advance()
            if cursor.kind == "number":
                cursor.advance()
        elif label := _LABEL.match(cursor.sql, cursor.start):
            cursor.seek(label.end())
        elif not self._depth and (line := clients.command(cursor)):
            self._client_command(line)
        else:
            with self._deeper():
                if cursor.word not in self._handlers or not self._handlers[cursor.word]():
                    self._plain(sql := boundaries.statement(cursor))
                    clients.pass_data(cursor, sql)

    def _find_line(self) -> None:
        self._line += self._cursor.sql.count("\n", self._counted, self._cursor.start)
        self._counted = max(self._counted, self._cursor.start)

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise NotUnderstood(f"its blocks are nested more than {MAX_DEPTH} deep", GapKind.LIMIT)
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def _branched(self) -> Iterator[int]:
        self._branch.append(number := next(_branch_numbers))
        yield number
        self._branch.pop()

    @contextmanager
    def _own_variables(self, parameters: Iterable[str] = (), *, inherited: bool) -> Iterator[None]:
        outer = self._translator
        if not inherited:
            self._translator = Translator(Variables(), every_call=self._as_run)
        variables = self._translator.variables
        variables.parameters.update(parameters)
        if self._cursor.traits.family != "tsql":
            variables.declared.update(parameters)
        yield
        self._translator = outer

    def _client_command(self, line: str) -> None:
        if sql := clients.as_sql(line):
            self._plain(sql)
        elif clients.runs_more(line):
            self.note(Gap(GapKind.UNOBSERVED, "a command to the client runs a file or SQL that is not shown"))

    def _plain(self, sql: str) -> None:
        cursor = self._cursor.over(sql)
        self._returns += cursor.word in ("return", "goto") and cursor.peek() not in ("next", "query")
        self._raises += cursor.word in _RAISES_AGAIN and cursor.peek() not in (
            "notice",
            "warning",
            "info",
            "log",
            "debug",
        )
        if prepared := dynamic.prepared(cursor):
            self._prepared.update([prepared])
        else:
            in_block = self._depth > 1 or self._in_text
            self._add(
                self._translator.statement(
                    self._cursor.over(dynamic.as_call(sql, cursor) if in_block else sql)
                )
            )

    def _add(self, plains: Iterable[Plain]) -> None:
        for sql, into in plains:
            cursor = self._cursor.over(sql)
            if (inner := dynamic.constant(cursor, self._prepared)) is not None:
                self._add([Plain(inner, into)]) if into else self._text(inner, self._line)
            elif name := dynamic.called(self._cursor.over(sql), self._routines):
                self._call(*self._routines[name])
            elif name is None:  # An empty one is a call that touches no table.
                variables, branch = self._translator.variables, tuple(self._branch)
                self._pieces.append(
                    Piece(sql=sql, variables=variables, line=self._line, into=into, branch=branch)
                )

    def _call(self, body: list[Piece], depth: int) -> None:
        """The names in a body mean what they do when it is called."""
        was_within = self._repeated <= MAX_STATEMENTS
        self._repeated += len(body)
        if self._repeated <= MAX_STATEMENTS:
            self._called.update((id(piece), piece) for piece in body)
            self._pieces += [
                attrs.evolve(each, branch=(*self._branch, *each.branch[depth:])) for each in body
            ]
        elif was_within:
            self.note(Gap(GapKind.LIMIT, f"calls are not followed past {MAX_STATEMENTS:,} statements"))

    def _condition(self, expression: str) -> None:
        if dynamic.may_touch_tables(self._cursor.over(expression), every_call=self._as_run):
            self._add([Plain(f"SELECT {expression}", (DISCARDED,))])

    def _text(self, sql: str, line: int) -> None:
        """Read the statements in a string."""
        outer = self._cursor, self._line, self._counted, self._in_text
        self._cursor, self._line, self._counted, self._in_text = self._cursor.over(sql), line, 0, True
        with self._deeper():
            self.sequence()
        self._cursor, self._line, self._counted, self._in_text = outer

    def _end(self) -> None:
        cursor = self._cursor
        if not cursor.take("end"):
            self.note(Gap(GapKind.UNPARSED_SQL, "a block has no END"))
        elif cursor.traits.family == "tsql":
            cursor.skip("try", "catch")
        else:
            cursor.skip(*_ENDED)
            if cursor.kind in ("word", "quoted") and cursor.peek() in (";", ""):  # Its label.
                cursor.advance()

    def _block(self) -> bool:
        cursor = self._cursor
        if cursor.peek() in _TRANSACTION and cursor.peek(2) not in (":", "=", "."):
            return False
        cursor.advance()
        cursor.take("not", "atomic")
        tries = "try" in cursor.skip("atomic", "try")
        with self._branched() as body:
            self.sequence("end", "exception")
        raises, is_handled = self._raises, tries or cursor.take("exception")
        if tries:
            self._end()
            cursor.take(";")
            cursor.take("begin", "catch")
        if is_handled:
            self._arms()
        self._end()
        if not is_handled or self._raises > raises:  # An error is not swallowed, so the run fails with it.
            self._certain.add(body)
        return True

    def _arms(self) -> None:
        """The branches of a CASE, or the handlers of a block."""
        cursor = self._cursor
        while cursor.word not in ("", "end") and not boundaries.at_go(cursor):
            if cursor.take("when"):
                self._condition(cursor.until("then"))
            cursor.skip("then", "else")
            with self._branched():
                self.sequence("when", "end", *["else"] * (cursor.traits.family != "tsql"))

    def _case(self) -> bool:
        self._cursor.advance()
        self._condition(self._cursor.until("when"))
        self._arms()
        self._end()
        return True

    def _if(self) -> bool:
        cursor = self._cursor
        if cursor.traits.family == "tsql":
            return self._tsql_if()
        while (word := cursor.word) in ("if", "elsif", "elseif", "else"):
            cursor.advance()
            if word != "else":
                self._condition(cursor.until("then"))
                cursor.take("then")
            with self._branched():
                self.sequence("elsif", "elseif", "else", "end")
        self._end()
        return True

    def _tsql_if(self) -> bool:
        cursor = self._cursor
        while True:
            tests = cursor.take("if")
            if tests:
                self._condition(boundaries.expression(cursor))
            with self._branched():
                self._statement()
            cursor.skip(";")
            if not tests or not cursor.take("else"):
                return True

    def _loop(self) -> bool:
        first, was_in_loop, self._in_loop = len(self._pieces), self._in_loop, True
        with self._branched():
            self._loop_body(self._cursor.advance())
        self._in_loop = was_in_loop
        if not was_in_loop and len(self._pieces) > first + 1:  # A second round sees what the first left.
            self._pieces += self._pieces[first:]
        return True

    def _loop_body(self, verb: str) -> None:
        cursor = self._cursor
        if cursor.traits.family == "tsql":
            self._condition(boundaries.expression(cursor))
            self._statement()
            return
        if verb in ("for", "foreach"):
            names = tuple(item.word for item in cursor.items(cursor.until("in", "as", "do")))
            cursor.skip("in", "as", "array")
            self._translator.variables.declared.update(names)
            self._add([Plain(self._translator.query(cursor.until("loop", "do"), cursor), names)])
        elif verb == "while":
            self._condition(cursor.until("loop", "do"))
        if verb not in ("loop", "repeat"):
            cursor.skip("do") or cursor.take("loop")
        self.sequence("end", "until")
        if cursor.take("until"):
            self._condition(cursor.until("end"))
        self._end()

    def _forall(self) -> bool:
        self._translator.variables.declared.add(self._cursor.peek())
        self._cursor.until("insert", "update", "delete", "merge", "execute")
        return False

    def _declare(self) -> bool:
        cursor, family = self._cursor, self._cursor.traits.family
        if cursor.peek(2) == "handler":
            cursor.until(
                "begin", "set", "insert", "update", "delete", "select", "call", "rollback", "resignal"
            )
            with self._branched():
                self._statement()
            return True
        if family not in ("oracle", "snowflake") and not (
            self._in_text and family in ("generic", "postgres", "redshift")
        ):
            return False
        with self._own_variables(inherited=self._depth > 1):
            self._declarations()
        return True

    def _declarations(self) -> None:
        """Those before a block, and then the block."""
        cursor = self._cursor
        while cursor.skip("declare", ";") is not None and cursor.word not in ("", "begin", "end"):
            self._find_line()
            if cursor.word in ("procedure", "function"):
                self._define(cursor.advance())
            else:
                self._add(self._translator.declaration(cursor.over(boundaries.statement(cursor))))
        if cursor.word != "begin" or not self._block():
            self._end()

    def _do(self) -> bool:
        self._cursor.advance()
        self.body(routines.read(self._cursor, "do"), "do")
        return True

    def _routine(self) -> bool:
        cursor = self._cursor
        ahead = Cursor(cursor.sql, cursor.dialect, cursor.start)
        kind = declarations.head(ahead).kind
        if kind not in declarations.ROUTINES or (cursor.word == "alter" and cursor.traits.family != "tsql"):
            return False
        cursor.seek(ahead.start)
        self._define(kind)
        return True

    def _define(self, kind: str) -> None:
        start = self._cursor.start
        try:
            routine = routines.read(self._cursor, kind)
        except NotUnderstood as error:  # Its body is still read, as the statements that follow.
            self.note(Gap(error.kind, f"a {kind} was not understood: {error}"))
            self._cursor.until("as", "is", "begin")
            self._cursor.skip("as", "is")
            return
        body: list[Piece] = []
        if routine.body not in (Body.NONE, Body.FOREIGN):
            self._routines[routine.name] = body, len(self._branch)
        first = len(self._pieces)
        with self._branched() as number:
            self.body(routine, kind)
        body += [piece for piece in self._pieces[first:] if id(piece) not in self._called]
        if self._as_run:
            self._called.update((id(piece), piece) for piece in body)
        if kind == "function" and routine.body is not Body.FOREIGN:
            sql = routine.text or self._cursor.sql[start : self._cursor.start]
            self._pieces.append(Piece(sql=sql, variables=self._translator.variables, defines=routine.name))
        if kind != "trigger":
            self._certain.add(number)

    def body(self, routine: Routine, kind: str) -> None:
        returns, raises = self._returns, self._raises
        is_nested = self._depth > 1 and routine.body is Body.DECLARATIONS
        with self._own_variables(routine.parameters, inherited=is_nested):
            if kind == "trigger":
                self._translator.variables.rows.update(("inserted", "deleted"))
            self._translator.variables.declared.update(
                ("new", "old") if kind in ("trigger", "function") else ()
            )
            if routine.body is Body.TEXT:
                self._text(
                    routine.text, self._line + self._cursor.sql.count("\n", self._counted, routine.start)
                )
            elif routine.body is Body.DECLARATIONS:
                self._declarations()
            elif routine.body is Body.BATCH:
                self.sequence("")
            elif routine.body is Body.STATEMENT:
                self._statement()
            elif routine.body is Body.FOREIGN:
                self.note(Gap(GapKind.UNSUPPORTED, "a routine that is not written in SQL is not traced"))
        self._returns, self._raises = returns, raises
