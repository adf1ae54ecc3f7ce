"""The SQL that dbt sends for one node, and which of it was committed."""

from __future__ import annotations

import re
from enum import Enum, auto

import attrs

from lineage_emitters.model import Gap, GapKind
from lineage_emitters.sql import text
from lineage_emitters.sql.dialect import Dialect

MAX_STATEMENTS = 1_000  # Of one node's hooks and macros.
MAX_CHARACTERS = 5_000_000

_CONTROL = re.compile(
    r"(?P<begin>begin(?:$| (?:tran\w*|work|isolation|read|name)\b)|start transaction)"
    r"|(?P<partly>rollback (?:\w+ )?to\b)|(?P<rollback>rollback|abort)\b|(?P<commit>commit)\b"
    r"|(?P<end>end(?: transaction| work)?$)"
)
_END_COMMITS = ("duckdb", "postgres", "redshift", "sqlite")  # Elsewhere END closes a block.


class Role(Enum):
    MAIN = auto()  # The materialization's own write.
    PLUMBING = auto()  # The rest of the materialization.
    USER = auto()  # A hook, or a macro of the project.


@attrs.frozen
class Sent:
    sql: str  # One or more statements, none of which begins or ends a transaction.
    role: Role = Role.USER
    rows: int | None = None  # Of the last.
    is_after_main: bool = False


class Transcript:
    def __init__(self, dialect: Dialect, *, keeps_plumbing: bool = False) -> None:
        self.committed: list[Sent] = []
        self.gaps: list[Gap] = []
        self.query_ids: list[str] = []
        self.is_heard = False  # Not every adapter tells of its statements.
        self.reached_post_hooks = False
        self._dialect = dialect
        self._keeps_plumbing = keeps_plumbing
        self._pending: list[Sent] = []
        self._running: tuple[str, Role] | None = None
        self._in_transaction = self._main_ran = False
        self._statements = self._characters = 0

    @property
    def running(self) -> Role | None:
        return self._running[1] if self._running else None

    def pass_main(self) -> None:
        """A Python model's own write is no statement."""
        self._main_ran = True

    def send(self, sql: str, role: Role) -> None:
        self._drop_failed()
        self._running = sql, role
        self.reached_post_hooks |= self._main_ran and role is Role.USER

    def succeed(
        self, rows: int | None = None, query_id: str | None = None, in_transaction: bool | None = None
    ) -> None:
        """`in_transaction` is the driver's word. Without it, BEGIN and COMMIT are followed."""
        if self._running is None:
            return
        (sql, role), self._running, self.is_heard = self._running, None, True
        if query_id and role is not Role.PLUMBING and len(self.query_ids) < MAX_STATEMENTS:
            self.query_ids.append(query_id)
        parts = self._parts(sql, role)
        for position, (control, part) in enumerate(parts, 1):
            if control:
                self._control(control)
            else:
                self._keep(Sent(part, role, rows if position == len(parts) else None, self._main_ran))
            if in_transaction is None and not self._in_transaction:
                self._commit()
        if in_transaction is not None:
            self._in_transaction = in_transaction
            if not in_transaction:
                self._commit()
        self._main_ran |= role is Role.MAIN

    def end(self, *, connection_lives: bool = False) -> None:
        """dbt closes a node's connection, which rolls back. Its on-run hooks share one."""
        self._drop_failed()
        if connection_lives and self._pending:
            self._note(
                GapKind.UNKNOWN_OUTCOME, "it left its transaction open, so its writes are not reported"
            )
        self._pending = []

    def _parts(self, sql: str, role: Role) -> list[tuple[str | None, str]]:
        """Each statement that controls the transaction, and each stretch between those."""
        if role is not Role.USER and not self._keeps_plumbing:
            control = self._control_in(sql)
            return [(control, "")] if role is Role.PLUMBING else [(None, sql)]
        stretches: list[tuple[str | None, list[str]]] = []
        for statement in text.split(sql, self._dialect.name):
            if (control := self._control_in(statement)) or not stretches or stretches[-1][0]:
                stretches.append((control, []))
            stretches[-1][1].append(statement)
        return [(control, ";\n".join(statements)) for control, statements in stretches]

    def _control_in(self, sql: str) -> str | None:
        match = _CONTROL.match(text.opening(sql, self._dialect.name, 3).partition(" ;")[0])
        if match and match.lastgroup == "end":
            return "commit" if self._dialect.family in _END_COMMITS else None
        return match and match.lastgroup

    def _control(self, control: str) -> None:
        if control == "commit":
            self._commit()
        elif control != "begin":
            if control == "partly":
                self._note(GapKind.UNKNOWN_OUTCOME, "what ran before a ROLLBACK TO is not reported")
            self._pending = [each for each in self._pending if control == "partly" and each.role is Role.MAIN]
        self._in_transaction = control in ("begin", "partly")

    def _keep(self, sent: Sent) -> None:
        if sent.role is Role.USER or self._keeps_plumbing:
            self._statements += 1
            self._characters += len(sent.sql)
            if self._statements <= MAX_STATEMENTS and self._characters <= MAX_CHARACTERS:
                self._pending.append(sent)
            else:
                limits = f"{MAX_STATEMENTS:,} statements or {MAX_CHARACTERS:,} characters"
                self._note(GapKind.LIMIT, f"hooks and macros are not traced past {limits}")
        elif sent.role is Role.MAIN:  # A large seed has thousands, so only the last is kept.
            for kept in (self.committed, self._pending):
                if kept and kept[-1].role is Role.MAIN:
                    kept.pop()
            self._pending.append(sent)

    def _commit(self) -> None:
        self.committed += self._pending
        self._pending = []

    def _drop_failed(self) -> None:
        """A statement that got no status has failed, and dbt has rolled back."""
        if self._running is None:
            return
        (sql, role), self._running = self._running, None
        if role is Role.USER and self._may_be_half_done(sql):
            self._note(
                GapKind.UNKNOWN_OUTCOME, "one of several statements failed; earlier ones may have written"
            )
        self._pending, self._in_transaction = [], False

    def _may_be_half_done(self, sql: str) -> bool:
        statements = text.split(sql, self._dialect.name)
        is_atomic = self._in_transaction or self._dialect.family == "postgres"
        return len(statements) > 1 and (not is_atomic or any(map(self._control_in, statements)))

    def _note(self, kind: GapKind, message: str) -> None:
        if (gap := Gap(kind, message)) not in self.gaps:
            self.gaps.append(gap)
