"""What the resolver needs to know of a database."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import attrs

from lineage_emitters.model import DatasetId, Schema

if TYPE_CHECKING:
    from lineage_emitters.sql.statements import Statement


class TableName(NamedTuple):
    """Folded as the engine folds names."""

    database: str | None
    schema: str | None
    name: str


Place = tuple[str | None, str | None]  # A database and a schema.


class Catalog(Protocol):
    @property
    def sees_every_table(self) -> bool:
        """Whether a table without `columns` does not exist, rather than being hidden from us."""

    def search_path(self) -> Sequence[Place]:
        """The databases and schemas in which a new connection looks for a bare name."""

    def default_schema(self, database: str) -> str | None:
        """The schema that `database.table` means, in engines that allow that form; else None."""

    def dataset(self, table: TableName) -> DatasetId | None:
        """The table's name in lineage, whether or not it exists. None if it cannot be named."""

    def columns(self, table: TableName) -> Schema | None: ...

    def file_columns(self, locations: Sequence[str], reader: str) -> Schema | None:
        """The columns of `SELECT * FROM <reader>`, which reads these paths or globs."""


class Layout(NamedTuple):
    """What a table's definition says that its schema does not. Names are in lower case."""

    last: tuple[str, ...] = ()  # Partition columns that stay behind all others.
    unfilled: tuple[str, ...] = ()  # Columns that an INSERT by position passes over.
    is_ordered: bool = True  # False: the order of its columns is not known.
    on_commit: str | None = None  # "drop" or "delete".

    def renamed(self, old: str, new: str | None) -> Layout:
        """After a column is renamed, or dropped (None)."""
        last, unfilled = (
            tuple(name.lower() for each in names if (name := new if each == old.lower() else each))
            for names in (self.last, self.unfilled)
        )
        return self._replace(last=last, unfilled=unfilled)


PLAIN = Layout()


@attrs.frozen
class Relation:
    """A table or a file, as it stood before a statement ran."""

    dataset: DatasetId
    schema: Schema | None = None
    exists: bool | None = None  # None: we cannot tell.
    table: TableName | None = None  # How to ask the catalog about it again; a file has the next two.
    location: str | None = None
    reader: str | None = None
    asked: bool = True  # False: nothing has needed its schema yet.
    layout: Layout = PLAIN
    made_by: Statement | None = attrs.field(default=None, eq=False)  # Of a view that is not yet committed.

    def current_schema(self, catalog: Catalog) -> Schema | None:
        if self.table:
            return catalog.columns(self.table)
        return catalog.file_columns([self.location], self.reader) if self.location and self.reader else None
