"""Gives the plans of a text: from a cache where it can, since a loop must cost next to nothing."""

from __future__ import annotations

import re
from collections.abc import Hashable

import attrs

from lineage_emitters.capture.postgres import routines, texts
from lineage_emitters.capture.postgres.analysis import Analysis
from lineage_emitters.capture.postgres.names import Names
from lineage_emitters.capture.postgres.plans import Plan, Plans
from lineage_emitters.capture.postgres.texts import DIALECT, LITERALS
from lineage_emitters.capture.postgres.values import Sent
from lineage_emitters.capture.recording import MAX_CACHED_TEXT, Recording
from lineage_emitters.model import GapKind
from lineage_emitters.sql import text

MAX_CACHED = 20_000  # Texts and forms.
MAX_CACHED_TOTAL = 5_000_000  # Characters, for each run.
MAX_VARIANTS = 100  # Texts that are listed though they differ from another only in their literals.

# Here a literal can bear on lineage: it is a column's position, a key, a path, a setting or a body.
_LITERALS_MATTER = re.compile(r"(?i)\bby\b|\bdistinct\s+on\b|json\w*build|set_config|\\")
_PLAIN = ("insert", "update", "delete", "merge", "select", "with", "call")


class Planner:
    def __init__(self, names: Names, recording: Recording) -> None:
        self.recording = recording
        self._names = names
        self.analysis = Analysis(names, recording)
        self._cache: dict[Hashable, Plans] = {}
        self._changes = self._version = -1
        self._lists_variants = True

    def cached(self, sql: str, sent: Sent) -> Plans | None:
        """Only the plans that leave names as they are. It asks nothing of the catalog or the parser."""
        if self._changes != self._names.changes or self._version != self.recording.version:
            self._choose_cache()
        if (found := self._cache.get((sql, sent))) is not None:
            return found
        found = self._cache.get(_form(sql, sent))
        return self._variant(found, sql, sent) if found and self._lists_variants else found

    def pattern(self, sql: str, sent: Sent, plans: Plans) -> str | list[str | None]:
        """What the texts have in common that get these plans: all, or all but their literals (None)."""
        if not self._lists_variants and self._cache.get(_form(sql, sent)) is plans:
            return LITERALS.split(sql)
        return sql

    def plans(self, sql: str, sent: Sent, parameters: object) -> Plans:
        """One for each statement of a text that is not cached. Names are left as they would be after them."""
        pieces, changes, form = texts.split(sql), self._names.changes, _form(sql, sent)
        if len(pieces) == 1 and pieces[0] == sql:
            return self._statement(sql, sent, parameters, form)
        given = parameters if len(pieces) == 1 else None
        found = tuple(plan for piece in pieces for plan in self._in_script(piece, sent, given))
        if changes == self._names.changes and all(plan.is_reusable for plan in found):
            self._keep(sql, sent, form, found)
        return found

    def _in_script(self, sql: str, sent: Sent, parameters: object) -> Plans:
        """psycopg2 gives only the count of a text's last statement, but plain rows count themselves."""
        plans = self.cached(sql, sent) or self.plans(sql, sent, parameters)
        plan = plans[0]
        if plan.verb != "insert" or plan.statement.gaps:
            return plans
        return (attrs.evolve(plan, rows=text.row_count(sql, DIALECT)),)

    def _statement(self, sql: str, sent: Sent, parameters: object, form: Hashable | None) -> Plans:
        short, runnable = text.without_rows(sql, DIALECT), sql
        if short == sql and sent.has_values:
            short = runnable = texts.without_values(sql)
        found = self._cache.get((short, sent, "rows")) if short != sql else None
        if found and not routines.may_call(sql[short.find(" (?)") + 1 :], self._names.may_be_routine):
            if form and self._has_room(sql):
                self._cache[form] = found
            return found if sent.has_placeholders else self._variant(found, sql, sent)
        changes = self._names.changes
        plan = self.analysis.plan(texts.numbered(runnable) if sent.has_placeholders else runnable, parameters)
        if plan.statement.sql is not None:
            plan = self._reported(plan, runnable, sent)
        if changes == self._names.changes and plan.is_reusable:
            self._keep(sql, sent, form, (plan,))
            if short != sql and not plan.body and self._has_room(short):
                self._cache[short, sent, "rows"] = (plan,)
        return (plan,)

    def _keep(self, sql: str, sent: Sent, form: Hashable | None, plans: Plans) -> None:
        if not self._has_room(sql):
            return
        if not sent.has_values:
            self._cache[sql, sent] = plans
        is_general = all(
            plan.verb in _PLAIN and not plan.is_particular and not plan.has_slices for plan in plans
        )
        if form and is_general and not _LITERALS_MATTER.search(sql):
            self._cache[form] = plans
        elif sent.has_values:
            self._cache[sql, sent] = plans

    def _has_room(self, sql: str) -> bool:
        if len(sql) > MAX_CACHED_TEXT or len(self._cache) >= MAX_CACHED:
            return False
        if self.recording.spend("cached text", len(sql)) > MAX_CACHED_TOTAL:
            self.recording.spent["cached text"] = 0
            self.recording.version += 1  # That empties every cache.
        return True

    def _variant(self, plans: Plans, sql: str, sent: Sent) -> Plans:
        """The plans of a text that differs from an earlier one only in its literals."""
        if sent.has_values or not any(plan.statement.sql for plan in plans):
            return plans
        if (number := self.recording.spend("variants", 1)) > MAX_VARIANTS:
            self._lists_variants = False
            if number == MAX_VARIANTS + 1:
                message = f"of statements that differ only in their literals, {MAX_VARIANTS} are listed"
                self.recording.miss(GapKind.LIMIT, message)
            return plans
        plans = tuple(
            self._reported(plan, piece, sent) if plan.statement.sql else plan
            for plan, piece in zip(plans, texts.split(sql), strict=False)
        )
        if self._has_room(sql):
            self._cache[sql, sent] = plans
        return plans

    def _reported(self, plan: Plan, sql: str, sent: Sent) -> Plan:
        """With the text that the user wrote, and without any bound value."""
        if sent.has_values:
            plan = plan.without_slices()
            sql = text.mask_literals(text.without_rows(sql, DIALECT), DIALECT)
        elif sent.has_placeholders and len(sql) > MAX_CACHED_TEXT:
            sql = text.without_rows(sql, DIALECT)
        return attrs.evolve(plan, statement=attrs.evolve(plan.statement, sql=self.recording.kept(sql)))

    def _choose_cache(self) -> None:
        key = self._names.sharing_key()
        self._cache = {} if key is None else self._names.catalog.plans(key)
        self._changes, self._version = self._names.changes, self.recording.version


def _form(sql: str, sent: Sent) -> Hashable | None:
    """The same for texts that differ only in their literals."""
    return (sent, *LITERALS.split(sql)) if len(sql) <= MAX_CACHED_TEXT and "\\" not in sql else None
