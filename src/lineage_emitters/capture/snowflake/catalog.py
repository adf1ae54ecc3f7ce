"""Snowflake's tables and stages, as one session sees them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from lineage_emitters import naming
from lineage_emitters.capture.snowflake.side import Side, quoted
from lineage_emitters.capture.snowflake.texts import DIALECT
from lineage_emitters.model import DatasetId, Field, Gap, GapKind, Schema
from lineage_emitters.sql import declarations, text
from lineage_emitters.sql.catalog import Place, TableName
from lineage_emitters.sql.cursor import Cursor
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.tables import LOST, UNKNOWN

MAX_STAGES = 1_000  # That one session has made.

_STAGE = re.compile(r'@((?:"[^"]*"|[^/"])*)/?(.*)', re.DOTALL)


def description(table: TableName) -> str:
    return f"DESCRIBE TABLE {quoted(*table)}"


class SnowflakeCatalog:
    def __init__(self, namespace: str, side: Callable[[], Side]) -> None:
        self.namespace, self.side = namespace, side
        self.is_strict = True  # A table that cannot be described is taken not to exist.
        self._has_answered = True

    @property
    def sees_every_table(self) -> bool:
        return self.is_strict and self._has_answered

    def search_path(self) -> Sequence[Place]:
        return [LOST]

    def default_schema(self, database: str) -> str | None:
        return None

    def dataset(self, table: TableName) -> DatasetId | None:
        return naming.table(self.namespace, *table) if all(table) and UNKNOWN not in table else None

    def columns(self, table: TableName) -> Schema | None:
        rows = self.side().ask(description(table))
        self._has_answered = rows is not None
        return tuple(Field(row["name"], row["type"]) for row in rows or ()) or None

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        return None  # INFER_SCHEMA needs a warehouse.


class Stages:
    def __init__(self, catalog: SnowflakeCatalog, place: Callable[[], Place]) -> None:
        self._catalog, self._place = catalog, place
        # Whether each is temporary, and its URL: empty for an internal one.
        self._made: dict[TableName, tuple[bool, str]] = {}

    def locate(self, location: str) -> tuple[DatasetId | None, Gap | None]:
        """What `@stage/path` stands for. Without a URL, it is the stage itself, and a gap."""
        match = _STAGE.fullmatch(location)
        name = self._name(match[1]) if match else None
        if not (match and name and (own := self._catalog.dataset(name))):
            return None, Gap(GapKind.UNKNOWN_DATASET, "it uses a user's stage, or one that cannot be named")
        is_temporary, url = self._made.get(name) or (False, self._url(name))
        if url:
            return naming.file(f"{url.rstrip('/')}/{match[2]}" if match[2] else url), None
        if is_temporary:
            return naming.scratch(f"{id(self)}.@{own.name}"), None
        reason = "has a URL that we could not learn" if url is None else "is internal, and has no URL"
        stage = naming.stage(own)
        return stage, Gap(GapKind.UNKNOWN_DATASET, f"the stage {stage.name} {reason}", stage)

    def note(self, sql: str) -> None:
        """Follow DDL that has run. Our own session cannot see a temporary stage."""
        cursor = Cursor(sql, DIALECT)
        head = declarations.head(cursor)
        if head.kind != "stage":
            return
        may_exist = cursor.take("if", "not", "exists")
        cursor.take("if", "exists")
        if (name := self._name(cursor.rest())) is None:
            self._made.clear()
            return
        is_temporary = bool(head.modifiers & {"temp", "temporary", "volatile"})
        cursor = Cursor(sql, DIALECT)
        cursor.until("url", "clone", "rename")
        url = cursor.string() if cursor.take("url", "=") else None if cursor.word else ""
        if "alter" in head.modifiers and name in self._made and url is not None:
            self._made[name] = self._made[name][0], url or self._made[name][1]
        elif "create" not in head.modifiers or url is None:
            self._made.pop(name, None)
        elif not may_exist or (is_temporary and name not in self._made):
            self._made[name] = is_temporary, url
            if len(self._made) > MAX_STAGES:
                del self._made[next(iter(self._made))]

    def _name(self, written: str) -> TableName | None:
        """A table's own stage is named `%` and the table."""
        place, mark, table = (
            written.partition("%") if re.match(r"(?:\S*\.)?%", written) else (written, "", "")
        )
        try:
            parts = Cursor(place + table, DIALECT).name()
        except NotUnderstood:
            return None
        database, schema, name = [*self._place()[: max(3 - len(parts), 0)], *parts][-3:]
        return TableName(database, schema or "PUBLIC", f"{mark}{name}")

    def _url(self, name: TableName) -> str | None:
        """DESCRIBE STAGE would tell as much, but its answer also holds the id of the stage's key."""
        if name.name.startswith("%"):
            return ""
        like = text.quoted(name.name.replace("\\", "_"))
        rows = self._catalog.side().ask(f"SHOW STAGES LIKE {like} IN SCHEMA {quoted(*name[:2])}")
        return next((str(row.get("url") or "") for row in rows or () if row.get("name") == name.name), None)
