"""What is committed in one database, as our own connection sees it during one run.

The queries read only system tables, and so take no lock that a user's transaction can hold. The exception
is the text of a view or of a `BEGIN ATOMIC` body, which is asked for only if nothing that it uses is locked.
"""

from __future__ import annotations

import time
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from lineage_emitters.capture.postgres.side import Refused, Side, Unreachable, literal
from lineage_emitters.capture.recording import Recording
from lineage_emitters.model import Field, GapKind, Schema

MAX_ROUTINE_NAMES = 5_000  # With more, each name that is called is asked about.
MAX_AGE_SECONDS = 1.0  # Of an answer that a new statement is analysed with.

_LOCK_NOT_AVAILABLE = "55P03"
# With it, no object of the user's can stand in for a system table, and definitions spell names in full.
_QUALIFIED = "SET LOCAL search_path = pg_catalog, pg_temp;"
_SETTINGS = """
SELECT pg_catalog.json_build_object('search_path', pg_catalog.current_setting('search_path'),
  'role', current_user, 'user', session_user)::pg_catalog.text"""
_SCHEMAS = """
SELECT json_agg(nspname)::text FROM pg_namespace n WHERE nspname = ANY (ARRAY[{names}]::name[])
AND (SELECT has_schema_privilege(r.oid, n.oid, 'USAGE') FROM pg_roles r WHERE rolname = {role}) IS NOT false
"""
_TABLE = """
SELECT json_build_array(c.oid::int8, relkind,
  (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod)) ORDER BY attnum)
   FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  relhastriggers OR relhasrules OR relhassubclass OR relispartition)::pg_catalog.text
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
WHERE relname = {name} AND nspname = {schema} AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')"""
_TEMPORARY = "SELECT json_agg(DISTINCT relname)::text FROM pg_class WHERE relpersistence = 't'"
_HAS_MADE = """
SELECT to_json(count(*) > 0)::text FROM pg_locks
WHERE pid = {pid} AND relation IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation)"""
_TIES = """
WITH RECURSIVE family (id) AS (
  SELECT {oid}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
SELECT json_agg(json_build_array(kind, name, events))::text FROM (
  SELECT 'trigger', tgname::text, tgtype::int FROM pg_trigger JOIN family ON tgrelid = id
  WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
  UNION SELECT 'rule', rulename,
    CASE ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 ELSE 8 END + is_instead::int * 64
  FROM pg_rewrite WHERE ev_class = {oid} AND ev_type <> '1' AND ev_enabled IN ('O', 'A')
  UNION SELECT 'key', conrelid::regclass::text,
    (confdeltype IN ('c', 'n', 'd'))::int * 8 + (confupdtype IN ('c', 'n', 'd'))::int * 16 + 256
  FROM pg_constraint WHERE confrelid = {oid} AND contype = 'f' AND conparentid = 0
  UNION SELECT 'view', ev_class::regclass::text, 128 FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
  WHERE classid = 'pg_rewrite'::regclass AND refobjid = {oid} AND ev_class <> {oid} AND ev_type = '1'
  UNION SELECT 'parent', inhparent::regclass::text, 60 FROM pg_inherits WHERE inhrelid = {oid}
  UNION SELECT 'child', inhrelid::regclass::text, 56 FROM pg_inherits JOIN pg_class ON oid = inhparent
  WHERE inhparent = {oid} AND relkind <> 'p'
  ORDER BY 1, 2 LIMIT 1000) ties (kind, name, events)"""
_IS_FREE = """NOT EXISTS (
  SELECT FROM pg_locks WHERE mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (relation = {oid} OR relation IN (SELECT refobjid FROM pg_depend WHERE {dependent})))"""
_VIEW = "SELECT to_json(pg_get_viewdef({oid}::oid))::text WHERE " + _IS_FREE.replace(
    "{dependent}",
    "classid = 'pg_rewrite'::regclass AND objid IN (SELECT oid FROM pg_rewrite WHERE ev_class = {oid})",
)
_ATOMIC = "SELECT to_json(pg_get_function_sqlbody({oid}::oid))::text WHERE " + _IS_FREE.replace(
    "{dependent}", "classid = 'pg_proc'::regclass AND objid = {oid}"
)
_ROUTINE_NAMES = """
SELECT json_agg(proname)::text FROM (
  SELECT DISTINCT proname FROM pg_proc p WHERE oid >= 16384 AND prokind IN ('f', 'p')
  AND (provolatile = 'v' AND prolang NOT IN (12, 13) OR NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))
  LIMIT {limit}) found"""
_ROUTINES = """
SELECT json_agg(json_build_array(p.oid::int8, nspname, proname, prokind, lanname, left(prosrc, 1000001),
  (SELECT json_agg(json_build_array(proargnames[i], coalesce(proargmodes[i], 'i'), format_type(t, NULL))
   ORDER BY i) FROM unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY a (t, i)),
  pronargdefaults, proconfig,
  CASE WHEN prosecdef THEN pg_get_userbyid(proowner) END))::text
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
WHERE proname = {name} AND nspname = ANY (ARRAY[{schemas}]::name[]) AND prokind IN ('f', 'p')"""


class Table(NamedTuple):
    oid: int
    kind: str  # Its `relkind`.
    schema: Schema
    has_ties: bool


class Tie(NamedTuple):
    """Something through which a write to a table reaches further."""

    kind: str  # trigger, rule, key, parent, child or view
    name: str
    events: int  # The kinds of write that set it off, as bits.


class Catalog:
    """An answer that the database does not give is None or empty, and a gap."""

    def __init__(self, side: Side, name: str, recording: Recording) -> None:
        self.side = side
        self.sees_every_table = True
        self._name = name
        self._recording = recording
        self._answers: dict[str, Any] = {}
        self._refused: set[str] = set()
        self._settings: Mapping[str, str] | None = None
        self._plans: dict[Hashable, dict[Hashable, Any]] = {}
        self._version, self._since = recording.version, time.monotonic()

    def close(self) -> None:
        self.side.close()

    def refresh(self) -> None:
        """Forget what may be out of date."""
        if self._version != self._recording.version or time.monotonic() > self._since + MAX_AGE_SECONDS:
            self._answers, self._since = {}, time.monotonic()
        if self._version != self._recording.version:
            self._plans, self._version = {}, self._recording.version

    def plans(self, settings: Hashable) -> dict[Hashable, Any]:
        """A cache for all the connections that have these settings and no tables of their own."""
        self.refresh()
        self._plans = {key: plans for key, plans in self._plans.copy().items() if plans}
        return self._plans.setdefault(settings, {})

    def settings(self) -> Mapping[str, str] | None:
        """The `search_path`, `role` and `user` of a new connection."""
        self._settings = self._settings or self._ask(_SETTINGS, qualified=False)
        return self._settings

    def usable(self, schemas: list[str], role: str) -> list[str]:
        """Those that exist, and that the role may look into. All of them if we cannot tell."""
        found = self._ask(_SCHEMAS, names=", ".join(map(literal, schemas)), role=literal(role))
        return found or (schemas if _SCHEMAS in self._refused else [])

    def table(self, schema: str, name: str) -> Table | None:
        # Under the user's own path, as in dbt, so that both spell the names of types alike.
        found = self._ask(_TABLE, qualified=False, schema=literal(schema), name=literal(name))
        self.sees_every_table = _TABLE not in self._refused
        return found and Table(found[0], found[1], tuple(Field(*each) for each in found[2] or ()), found[3])

    def temporary_names(self) -> list[str]:
        """Of all sessions."""
        return self._ask(_TEMPORARY) or []

    def has_made_tables(self, pid: int) -> bool:
        """Whether a session has made some that are not committed."""
        return bool(self._ask(_HAS_MADE, pid=pid))

    def ties(self, table: Table) -> list[Tie]:
        return [Tie(*each) for each in self._ask(_TIES, oid=table.oid) or ()]

    def definition(self, oid: int, *, of_routine: bool = False) -> str | None:
        """The query of a view, or a body in standard SQL. None while something that it uses is locked."""
        found: str | None = self._ask(_ATOMIC if of_routine else _VIEW, may_be_locked=True, oid=oid)
        return found

    def may_be_routine(self, name: str) -> bool:
        """Those of extensions count only if they are volatile and not compiled."""
        names = self._ask(_ROUTINE_NAMES, limit=MAX_ROUTINE_NAMES) or ()
        return name in names or len(names) >= MAX_ROUTINE_NAMES

    def routines(self, schemas: list[str], name: str) -> list[list[Any]]:
        return self._ask(_ROUTINES, name=literal(name), schemas=", ".join(map(literal, schemas))) or []

    def _ask(
        self, query: str, *, qualified: bool = True, may_be_locked: bool = False, **values: object
    ) -> Any:
        """`may_be_locked`: no answer, or a lock's timeout, means only that we must ask again later."""
        sql, answers = _QUALIFIED * qualified + query.format(**values), self._answers
        if sql in answers or query in self._refused:
            return answers.get(sql)
        try:
            answer = self.side.ask(sql)
        except Refused as error:
            if error.args[0] != _LOCK_NOT_AVAILABLE or not may_be_locked:
                self._give_up(query, f"it refused a query with SQLSTATE {error.args[0]}")
            return None
        except Unreachable as error:
            self._give_up(query, str(error))
            return None
        if answer is not None or not may_be_locked:
            answers[sql] = answer
        return answer

    def _give_up(self, query: str, reason: str) -> None:
        self._refused.add(query)
        self._recording.miss(GapKind.UNKNOWN_SCHEMA, f"the catalog of {self._name} was not read: {reason}")
