"""What hosts report, in terms that belong to no host and no wire format."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from enum import Enum
from typing import Any

import attrs


@attrs.frozen(order=True, cache_hash=True)
class DatasetId:
    """A dataset's one name, whichever host reached it. Made by `naming`."""

    namespace: str
    name: str


@attrs.frozen
class Field:
    name: str
    type: str | None = None
    description: str | None = None


Schema = tuple[Field, ...]
# Finished OpenLineage facets by key, as attrs objects or JSON. Where we make one of the same key, ours wins.
Facets = Mapping[str, Any]
Interval = tuple[datetime, datetime | None]


@attrs.frozen
class Tag:
    key: str
    value: str
    source: str
    column: str | None = None


@attrs.frozen(kw_only=True)
class About:
    """What people have written of a job or a dataset."""

    description: str | None = None
    owners: tuple[str, ...] = ()
    tags: tuple[Tag, ...] = ()


class Transformation(str, Enum):
    """How a source column bears on a result. The values are OpenLineage's subtypes."""

    IDENTITY = "IDENTITY"
    TRANSFORMATION = "TRANSFORMATION"
    AGGREGATION = "AGGREGATION"
    CONDITIONAL = "CONDITIONAL"
    WINDOW = "WINDOW"
    JOIN = "JOIN"
    FILTER = "FILTER"
    GROUP_BY = "GROUP_BY"
    SORT = "SORT"

    @property
    def is_direct(self) -> bool:
        """Whether the source's value flows into the result, and does not merely steer it."""
        return self in DIRECT


KEEPS_HASHES = "aggregates hashes"  # An edge's `description`.
# From the weakest to the strongest.
DIRECT = (Transformation.IDENTITY, Transformation.TRANSFORMATION, Transformation.AGGREGATION)


@attrs.frozen(kw_only=True)
class ColumnEdge:
    source: DatasetId
    source_column: str
    column: str | None  # None: it bears on the whole dataset, as a join or filter key does.
    kind: Transformation
    masking: bool = False
    keeps_hashes: bool = False  # As `max(md5(x))` does. Any other masking aggregation is a count.


class GapKind(str, Enum):
    """Why something is missing. The values are public: events carry them."""

    UNPARSED_SQL = "unparsed_sql"
    UNSUPPORTED = "unsupported"
    DYNAMIC_SQL = "dynamic_sql"
    UNKNOWN_DATASET = "unknown_dataset"
    UNKNOWN_SCHEMA = "unknown_schema"
    UNTRACED_COLUMN = "untraced_column"
    UNKNOWN_OUTCOME = "unknown_outcome"
    UNOBSERVED = "unobserved"
    LIMIT = "limit"
    INTERNAL_ERROR = "internal_error"


@attrs.frozen
class Gap:
    """Something that we could not see, and the reason."""

    kind: GapKind
    message: str
    dataset: DatasetId | None = None
    columns: tuple[str, ...] = ()


class Change(str, Enum):
    """What a write did to the dataset as a whole. The values are OpenLineage's."""

    CREATE = "CREATE"
    OVERWRITE = "OVERWRITE"
    ALTER = "ALTER"
    RENAME = "RENAME"
    TRUNCATE = "TRUNCATE"
    DROP = "DROP"


@attrs.frozen
class Bound:
    """A column compared with a constant, as in `day >= '2024-01-01'`."""

    column: str
    operator: str  # One of = < <= > >=
    value: str


Slice = tuple[Bound, ...]  # The rows for which all of these hold.


@attrs.frozen
class ColumnCounts:
    column: str
    nulls: int
    distinct: int  # NULL is not a value.


@attrs.frozen
class Profile:
    """A whole table, as a run left it."""

    rows: int
    columns: tuple[ColumnCounts, ...]
    checksum: str | None  # None: it would give a value away.


@attrs.frozen(kw_only=True)
class Read:
    dataset: DatasetId
    schema: Schema | None = None
    table: DatasetId | None = None  # The catalog's name for a dataset that is named by its location.
    version: str | None = None
    rows: int | None = None  # What the run's scans produced, which is not the dataset's size.
    size: int | None = None  # Bytes.
    files: int | None = None
    about: About = About()
    facets: Facets = attrs.field(factory=dict, hash=False)
    input_facets: Facets = attrs.field(factory=dict, hash=False)


@attrs.frozen(kw_only=True)
class Write:
    """What one run did to one dataset."""

    dataset: DatasetId
    schema: Schema | None = None
    table: DatasetId | None = None
    version: str | None = None
    change: Change | None = None  # None: rows were added, changed or deleted.
    previous: DatasetId | None = None  # Its name before a RENAME.
    is_view: bool = False  # A plain view, which holds no rows of its own.
    rows: int | None = None  # None: the engine did not say. 0: it wrote nothing.
    size: int | None = None  # Bytes.
    files: int | None = None
    edges: tuple[ColumnEdge, ...] = ()
    sourceless: tuple[str, ...] = ()  # Known to come from no column: constants, `count(*)`.
    row_sources: tuple[DatasetId, ...] | None = None  # All that its statements read beside those of `edges`.
    gaps: tuple[Gap, ...] = ()
    slices: tuple[Slice, ...] = ()  # Every row written is in one of these. Empty: the SQL does not show it.
    possible: bool = False  # Only a branch writes it, which may not be taken. A gap says so too.
    assumed: tuple[ColumnEdge, ...] = ()  # They rest on a guess, so events carry a gap in their place.
    nominal: Interval | None = None  # The time that the run was meant for. It stands in for missing `slices`.
    profile: Profile | None = None
    about: About = About()
    facets: Facets = attrs.field(factory=dict, hash=False)
    output_facets: Facets = attrs.field(factory=dict, hash=False)


@attrs.frozen
class Routine:
    """A procedure, function or view whose definition the database gave, and that was traced through it."""

    name: DatasetId
    kind: str  # procedure, function or view
    digest: str  # The SHA-256 of its definition.


@attrs.frozen
class Query:
    """An engine's own id for a statement."""

    id: str
    source: str  # The engine's namespace.


@attrs.frozen(kw_only=True)
class Lineage:
    """Everything that is known about the data of one run."""

    reads: tuple[Read, ...] = ()
    writes: tuple[Write, ...] = ()
    gaps: tuple[Gap, ...] = ()
    sql: tuple[str, ...] = ()
    dialect: str | None = None  # sqlglot's name for the dialect of `sql`.
    launched: tuple[str, ...] = ()  # Each should report a run of its own: `dbt`, `spark`, or a source's name.
    earlier_tries: tuple[str, ...] = ()  # The ids of runs whose child this one may have taken over.
    routines: tuple[Routine, ...] = ()
    queries: tuple[Query, ...] = ()
    run_facets: Facets = attrs.field(factory=dict, hash=False)
    job_facets: Facets = attrs.field(factory=dict, hash=False)

    @property
    def all_gaps(self) -> tuple[Gap, ...]:
        return tuple(dict.fromkeys([*self.gaps, *(gap for write in self.writes for gap in write.gaps)]))

    def with_gaps(self, *gaps: Gap) -> Lineage:
        return attrs.evolve(self, gaps=(*self.gaps, *gaps))


@attrs.frozen(kw_only=True)
class CodeVersion:
    commit: str
    url: str
    repository: str | None = None
    path: str | None = None
    branch: str | None = None
    modified: bool | None = None  # Whether tracked files differ from the commit. None: not checked.
    author: str | None = None  # A name, never an address.
    subject: str | None = None  # The first line of the commit's message.


@attrs.frozen(kw_only=True)
class Job:
    namespace: str
    name: str
    kind: str  # OpenLineage's `jobType`: DAG, TASK, APPLICATION, MODEL and so on.
    source: str  # Who is expected to emit this: `airflow/<dag>`, `dbt/<project>` and so on.
    code: CodeVersion | None = None
    about: About = About()
    text: tuple[str, str] | None = None  # Its source code: the language, and the code.
    is_streaming: bool = False


@attrs.frozen
class Engine:
    name: str
    version: str


@attrs.frozen(kw_only=True)
class RunRef:
    """Enough to point at a run from another process."""

    id: str
    namespace: str
    job: str


@attrs.frozen(kw_only=True)
class Parent:
    run: RunRef
    root: RunRef


@attrs.frozen(kw_only=True)
class Principal:
    """Who ran it, and where."""

    user: str
    host: str


@attrs.frozen(kw_only=True)
class Run:
    """One attempt at a job."""

    id: str
    job: Job
    engine: Engine
    parent: Parent | None = None
    nominal: Interval | None = None
    details: Mapping[str, str | int] = attrs.field(factory=dict)  # The host's own ids for this run.
    principal: Principal | None = None
    parameters: Mapping[str, object] = attrs.field(factory=dict)  # Plain values, lists and mappings.
    tags: tuple[Tag, ...] = ()
    facets: Mapping[str, Any] = attrs.field(factory=dict)  # Ready-made, for each of its events.

    def as_parent(self) -> Parent:
        """What this run's children name as their parent."""
        me = RunRef(id=self.id, namespace=self.job.namespace, job=self.job.name)
        return Parent(run=me, root=self.parent.root if self.parent else me)


class State(str, Enum):
    START = "START"
    RUNNING = "RUNNING"
    COMPLETE = "COMPLETE"
    FAIL = "FAIL"
    ABORT = "ABORT"


@attrs.frozen(kw_only=True)
class Failure:
    message: str
    language: str = "python"
    stack: str | None = None
    sqlstate: str | None = None


@attrs.frozen(kw_only=True)
class Receipt:
    """What one process made of a run and of the runs inside it, the event that carries this included."""

    runs: int
    events: int


@attrs.frozen(kw_only=True)
class Event:
    run: Run
    state: State
    time: datetime
    lineage: Lineage = Lineage()
    failure: Failure | None = None
    receipt: Receipt | None = None
    reconciled: str | None = None  # Why another process than the run's own has made this event.
