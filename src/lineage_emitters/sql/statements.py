"""What one statement would do, if it took effect."""

from __future__ import annotations

import re
from enum import Enum, auto

import attrs

from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Gap, GapKind, Read, Routine, Schema, Slice
from lineage_emitters.sql.catalog import PLAIN, Layout, Place, Relation
from lineage_emitters.sql.shapes import Shape

_HIDE_WRITES = (GapKind.DYNAMIC_SQL, GapKind.UNOBSERVED, GapKind.UNPARSED_SQL, GapKind.UNKNOWN_OUTCOME)
_VARIABLE = re.compile(r"\w+\.\d+\.variable ")  # The connection, and then `Variables.key`.


def is_variable(dataset: DatasetId) -> bool:
    return naming.is_scratch(dataset) and bool(_VARIABLE.match(dataset.name))


class Action(Enum):
    DEFINE = auto()  # A new, empty table.
    VIEW = auto()
    BUILD = auto()  # All its rows are new: CREATE TABLE AS, COPY TO.
    REFILL = auto()  # All its rows are new, but its columns are as they were: INSERT OVERWRITE.
    ADD = auto()  # INSERT, UPDATE, MERGE, COPY FROM.
    DELETE = auto()
    TRUNCATE = auto()
    ALTER = auto()
    RENAME = auto()
    DROP = auto()

    @property
    def replaces(self) -> bool:
        return self in (Action.DEFINE, Action.VIEW, Action.BUILD, Action.RENAME)

    @property
    def empties(self) -> bool:
        return self.replaces or self in (Action.REFILL, Action.TRUNCATE, Action.DROP)

    @property
    def writes_rows(self) -> bool:
        return self in (Action.BUILD, Action.REFILL, Action.ADD)


@attrs.frozen(eq=False)
class Step:
    """What a statement does to one dataset."""

    action: Action
    target: Relation
    shape: Shape = attrs.field(factory=Shape)  # What is written, under the target's own column names.
    schema: Schema | None = None  # After DEFINE and ALTER.
    layout: Layout = PLAIN  # After ALTER, and after an action that replaces.
    previous: Relation | None = None  # What a RENAME renames.
    is_view: bool = False  # It says that its target is a plain view. VIEW is also for materialized ones.
    uncounted: bool = False  # The engine's count is not of the rows that it wrote, as when it also deletes.
    assumed: bool = False  # The names of its columns are a guess.
    in_place: bool = False  # It changes rows that were there already.
    overwrites: bool = False  # It gives new values to its columns in every row.
    external: bool = False  # The table that it defines may have rows already.
    slices: tuple[Slice, ...] = ()  # The rows that it keeps to.
    renamed: tuple[tuple[str, str | None], ...] = ()  # Columns that an ALTER renames, or drops (None).


@attrs.frozen(eq=False, kw_only=True)
class Statement:
    sql: str | None = None  # None: it is not worth reporting, or may hold credentials.
    reads: tuple[Read, ...] = ()
    steps: tuple[Step, ...] = ()
    gaps: tuple[Gap, ...] = ()
    result: Shape | None = None  # Of a bare query.
    search_path: tuple[Place, ...] | None = None  # Set by USE and the like; empty for a reset.
    is_local: bool = False  # That search path ends with the transaction.
    function: tuple[str, bool] | None = None  # One that it defines, and whether that reads tables.
    branch: tuple[int, ...] = ()  # The branches that it is in, from the outermost. With any, it may not run.
    routines: tuple[Routine, ...] = ()  # Those whose definitions it was traced through.
    # It leaves names and schemas as they were, so that it means the same when it is run again.
    is_repeatable: bool = attrs.field(init=False)
    may_write: bool = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        keeps_names = self.search_path is None and self.function is None
        only_rows = all(
            step.action in (Action.ADD, Action.DELETE) or is_variable(step.target.dataset)
            for step in self.steps
        )
        may_write = bool(self.steps) or any(gap.kind in _HIDE_WRITES for gap in self.gaps)
        object.__setattr__(self, "is_repeatable", keeps_names and only_rows)
        object.__setattr__(self, "may_write", may_write)
