"""Which table a name means on one connection: its search path, and what it has made but not committed."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterator, Sequence

import attrs

from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Gap, GapKind, Schema
from lineage_emitters.sql.catalog import PLAIN, Catalog, Layout, Place, Relation, TableName
from lineage_emitters.sql.errors import NotUnderstood
from lineage_emitters.sql.statements import Statement, is_variable
from lineage_emitters.sql.traits import Traits

_TEMPORARY_SCHEMAS = {
    "bigquery": ("_session",),
    "duckdb": ("temp",),
    "postgres": ("pg_temp",),
    "redshift": ("pg_temp",),
    "spark": ("global_temp",),
    "sqlite": ("temp",),
}
_KEEP_TEMPORARY_IN_SCHEMAS = ("generic", "hive", "mysql", "oracle", "snowflake", "teradata")
UNKNOWN = "?"  # In place of a database or a schema on the search path.
LOST: Place = (UNKNOWN, UNKNOWN)  # After a USE that we could not read.
_SPARK_FORMATS = ("avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text")
_DUCKDB_OBJECT = "__duckdb_"  # How its relations name a DataFrame.
_SYSTEM = re.compile(
    r"(?:.*\.)?(?:information_schema|pg_catalog)\..*|(?:duckdb|sqlite|pg)_\w+", re.IGNORECASE
)


def is_system(parts: Sequence[str]) -> bool:
    """Whether a table or function only describes the database, and so is no dataset."""
    return bool(_SYSTEM.fullmatch(".".join(parts)))


def is_path(parts: Sequence[str]) -> bool:
    """Whether a name is Spark's ``format.`path` ``."""
    return len(parts) == 2 and parts[0].lower() in _SPARK_FORMATS and any(mark in parts[1] for mark in "/.")


class Tables:
    def __init__(self, catalog: Catalog, traits: Traits, *, lazy: bool = False) -> None:
        """`lazy`: ask for a schema only where a name cannot be resolved without it."""
        self.catalog = catalog
        self.objects: set[str] = set()  # Names that stand for the program's own objects, and hide tables.
        self.is_hidden: Callable[[str], bool] | None = None  # A temporary table that we missed may have it.
        # What a stage stands for, where a live catalog can tell.
        self.locate_stage: Callable[[str], tuple[DatasetId | None, Gap | None]] | None = None
        self.staged: set[DatasetId] = set()  # What stages have stood for.
        self.files: set[DatasetId] = set()  # Those that it writes.
        self.locations: dict[DatasetId, str] = {}  # How each file was first spelled.
        self.path: Sequence[Place] = ()  # Empty: that of a new connection.
        self.functions: dict[str, bool] = {}  # Those that it defined, and whether each reads tables.
        self.followed: set[str] = set()  # The routines in the next statement that are traced apart from it.
        self._names: dict[DatasetId, TableName] = {}
        self._traits = traits
        self._spelled: set[TableName] = set()  # By the statements that have run.
        self._newly_spelled: set[TableName] = set()
        self._lazy = lazy and not catalog.sees_every_table
        self._connection = secrets.token_hex(4)
        self._changed: dict[DatasetId, Relation] = {}  # What the catalog cannot see: it asks from outside.
        self._committed: dict[DatasetId, Relation] = {}
        self._described: dict[DatasetId, Relation] = {}

    def search_path(self) -> Sequence[Place]:
        return self.path or self.catalog.search_path()

    def find(self, parts: Sequence[str]) -> Relation | None:
        """The existing table that a name means. None if there is none, or we cannot tell which."""
        if is_path(parts):
            return Relation(self.file(parts[1]), location=parts[1])
        if len(parts) == 1 and (parts[0] in self.objects or parts[0].startswith(_DUCKDB_OBJECT)):
            return None
        is_marked = parts[-1].startswith(("#", "@"))
        temporary = self._temporary(parts) if self._changed or is_marked else None
        if temporary and (temporary.exists or is_marked):
            return temporary
        if self.is_hidden and len(parts) == 1 and self.is_hidden(parts[0]):
            return None
        candidates = [relation for name in self._candidates(parts) if (relation := self._relation(name))]
        if len(candidates) > 1 and (
            found := next((c for c in map(self.described, candidates) if c.exists), None)
        ):
            return found
        if len(candidates) == 1 and (candidates[0].exists or not self.catalog.sees_every_table):
            return candidates[0]
        return candidates[0] if candidates and len(parts) > 1 else None

    def place(self, parts: Sequence[str], *, temporary: bool = False) -> Relation | None:
        """Where a new table of this name goes."""
        if is_path(parts):
            return self.find(parts)
        if temporary or parts[-1].startswith(("#", "@")) or self._is_temporary_prefix(parts):
            return self._temporary(parts) or self.scratch(parts[-1])
        name = next(self._candidates(parts), None)
        return self._relation(name) if name else None

    def sibling(self, relation: Relation, name: str) -> Relation | None:
        """Where a table goes when it is renamed."""
        if relation.table:
            return self._relation(relation.table._replace(name=name))
        return self.place([name], temporary=True)

    def scratch(self, name: str) -> Relation:
        """A temporary table or a variable of this connection, whether or not it exists."""
        dataset = naming.scratch(f"{self._connection}.{name}")
        return self._changed.get(dataset) or Relation(dataset, exists=False)

    def file(self, location: str) -> DatasetId:
        try:
            dataset = naming.file(location)
        except ValueError:
            raise NotUnderstood(
                "a path in it is none that a file can have", GapKind.UNKNOWN_DATASET
            ) from None
        self.locations.setdefault(dataset, location)
        return dataset

    def described(self, relation: Relation) -> Relation:
        """With its schema, for which the catalog is asked once."""
        if relation.asked or relation.table is None:
            return relation
        if relation.dataset not in self._described:
            self._described[relation.dataset] = self._asked(relation.dataset, relation.table)
        return self._described[relation.dataset]

    def as_known(self, relation: Relation) -> Relation:
        """With its schema, if that has been asked for since."""
        return relation if relation.asked else self._described.get(relation.dataset, relation)

    def has_changed(self, relation: Relation) -> bool:
        return relation.dataset in self._changed

    def schemas(self) -> dict[DatasetId, Schema | None]:
        """Those that it has made or changed, as they are now."""
        return {dataset: relation.schema for dataset, relation in self._changed.items()}

    def temporary(self) -> list[Relation]:
        """The temporary tables and variables that there are now."""
        return [each for each in self._changed.values() if each.exists and naming.is_scratch(each.dataset)]

    def as_changed(self, dataset: DatasetId) -> Relation | None:
        return self._changed.get(dataset)

    def keep_spellings(self) -> None:
        """From now on, the names met so far stand for their other spellings too."""
        self._spelled |= self._newly_spelled
        self._newly_spelled.clear()

    def relation_of(self, dataset: DatasetId) -> Relation | None:
        """A table that some statement has named, as it is now."""
        return self._relation(self._names[dataset]) if dataset in self._names else None

    def forget_variables(self) -> None:
        self._changed = {key: each for key, each in self._changed.items() if not is_variable(key)}

    def define(
        self,
        relation: Relation,
        schema: Schema | None,
        layout: Layout = PLAIN,
        made_by: Statement | None = None,
    ) -> None:
        if relation.location is None:
            schema = schema if layout.is_ordered else None
            self._changed[relation.dataset] = attrs.evolve(
                relation, schema=schema, exists=True, asked=True, layout=layout, made_by=made_by
            )
        else:
            self.files.add(relation.dataset)

    def drop(self, relation: Relation) -> None:
        self._changed[relation.dataset] = attrs.evolve(
            relation, schema=None, exists=False, asked=True, layout=PLAIN, made_by=None
        )

    def commit(self) -> None:
        """From now on the catalog sees all but the temporary tables."""
        self._changed = {key: each for key, each in self._changed.items() if not each.table and each.exists}
        self._committed = self.savepoint()
        self._described.clear()

    def savepoint(self) -> dict[DatasetId, Relation]:
        return dict(self._changed)

    def rollback(self, savepoint: dict[DatasetId, Relation] | None = None) -> None:
        self._changed = dict(self._committed if savepoint is None else savepoint)

    def _spelling(self, name: TableName) -> TableName:
        """Where no default schema is given, `k` and `public.k` are one table, named as it was first."""
        usual = self._traits.default_schema
        if usual is None or name in self._spelled or name.schema not in (None, usual):
            return name
        if (other := TableName(name.database, None if name.schema else usual, name.name)) in self._spelled:
            return other
        if not self.catalog.sees_every_table:
            self._newly_spelled.add(name)
        return name

    def _relation(self, name: TableName) -> Relation | None:
        name = self._spelling(name)
        if (dataset := self.catalog.dataset(name)) is None:
            return None
        self._names[dataset] = name
        if dataset in self._changed:
            return self._changed[dataset]
        return (
            self.as_known(Relation(dataset, table=name, asked=False))
            if self._lazy
            else self._asked(dataset, name)
        )

    def _asked(self, dataset: DatasetId, name: TableName) -> Relation:
        schema = self.catalog.columns(name)
        exists = schema is not None or (False if self.catalog.sees_every_table else None)
        return Relation(dataset, schema, exists, name)

    def _temporary(self, parts: Sequence[str]) -> Relation | None:
        """The temporary table that would hide any other of this name."""
        in_main = list(parts[:-1]) == [self.catalog.default_schema("temp")]  # DuckDB's `temp.main.t`.
        if self._traits.family in _KEEP_TEMPORARY_IN_SCHEMAS:
            name = next(self._candidates(parts), None)
            return self.scratch(".".join(filter(None, self._spelling(name) if name else parts)))
        if len(parts) == 1 or parts[-1].startswith("#") or in_main or self._is_temporary_prefix(parts):
            return self.scratch(parts[-1])
        return None

    def _is_temporary_prefix(self, parts: Sequence[str]) -> bool:
        """In DuckDB, `temp` can also be the name of an ordinary schema."""
        if len(parts) < 2 or parts[0].lower() not in _TEMPORARY_SCHEMAS.get(self._traits.family, ()):
            return False
        return self._traits.family != "duckdb" or self.catalog.default_schema(parts[0]) is not None

    def _candidates(self, parts: Sequence[str]) -> Iterator[TableName]:
        path = self.search_path()
        if len(parts) > 2:
            yield TableName(".".join(parts[:-2]), parts[-2] or self._traits.default_schema, parts[-1])
        elif LOST in path:
            return
        elif len(parts) == 2:
            if schema := self.catalog.default_schema(parts[0]):
                on_path = [each for database, each in path if database == parts[0]]
                yield from (TableName(parts[0], each, parts[1]) for each in dict.fromkeys([*on_path, schema]))
            databases = dict.fromkeys(database for database, _ in path)
            yield from (TableName(database, parts[0], parts[1]) for database in databases)
        elif not self.path or self.path[0][1] != UNKNOWN:
            yield from (TableName(database, schema, parts[0]) for database, schema in path)
            database = self.path[0][0] if self.path else None
            if database and (main := self.catalog.default_schema(database)) and (database, main) not in path:
                yield TableName(database, main, parts[0])  # DuckDB looks there last, whatever the path.
