"""SQL that is handed to a warehouse's web API, which runs it later and commits it by itself.

Hooks tell of it when it is submitted, so its outcome has to come from elsewhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from lineage_emitters import naming
from lineage_emitters.capture.snowflake import logins
from lineage_emitters.model import DatasetId, Gap, GapKind, Lineage, Query, Schema
from lineage_emitters.sql import script, text
from lineage_emitters.sql.catalog import Place, TableName
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.given import GivenCatalog
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.session import Session
from lineage_emitters_airflow import compat


@attrs.frozen(kw_only=True)
class Submission:
    dialect: str
    namespace: str
    place: Place  # As it was given, before folding.
    sql: str
    ids: tuple[str | None, ...] = ()
    is_awaited: bool = True  # Its task succeeds only once it has.


def of_task(task: Any) -> Submission | None:
    """From the operator's fields, which a task that is resumed has too."""
    kinds = compat.class_names(task)
    return next((read(task) for name, read in _OPERATORS.items() if name in kinds), None)


def is_by_task(task: Any, hook: Any, sql: object) -> bool:
    """Whether what this hook tells is already in `of_task`. Some hooks cut a script at its semicolons."""
    is_own = compat.class_names(task) & _OPERATORS.keys() and hook is _hook_of(task, make=False)
    submission = of_task(task) if is_own else None
    return submission is not None and all(each.strip() in submission.sql for each in str(sql).split(";"))


def told(
    submission: Submission, outcome: str | None, described: list[Lineage], *, is_resumed: bool
) -> list[Lineage]:
    """Its SQL, traced with the schemas that its operator has described; and then the rest of that."""
    queries = tuple(Query(str(each), submission.namespace) for each in submission.ids if each)
    schemas = {_renamed(key, submission): each for key, each in schemas_in(described).items()}
    described = [_tidied(each, submission) for each in described]
    if outcome != "success" and not (queries or is_resumed):  # It was never accepted.
        return [attrs.evolve(each, reads=(), writes=()) for each in described]
    lineages = [attrs.evolve(traced(submission, schemas), queries=queries), *described]
    if outcome is None:  # The task is paused, and tells it all when it is resumed.
        return list(map(so_far, lineages))
    if outcome == "success" and submission.is_awaited:
        return lineages
    reason = "the task failed" if outcome == "failed" else "the task did not wait for its SQL"
    return [unconfirmed(each, reason) for each in lineages]


def traced(submission: Submission, schemas: Mapping[DatasetId, Schema]) -> Lineage:
    dialect = Dialect(submission.dialect)
    database, schema = (_folded(part, dialect) for part in submission.place)
    session = Session(
        dialect, _Catalog(dialect, submission.namespace, (database, schema), schemas), watched=False
    )
    executed = [Executed(each, None) for each in script.follow(session, submission.sql)]
    lineage = summarise(executed, {**session.tables.schemas(), **schemas}, dialect.name)
    used = [each.dataset for each in lineage.reads] + [each.dataset for each in lineage.writes]
    stages = (each for each in dict.fromkeys(used) if each.name.startswith("@"))
    return lineage.with_gaps(
        *(
            Gap(GapKind.UNKNOWN_DATASET, f"the URL of the stage {each.name} is not known", each)
            for each in stages
        )
    )


def schemas_in(described: Iterable[Lineage]) -> dict[DatasetId, Schema]:
    """Without the fields of structs, which are listed as `column.field`."""
    known: dict[DatasetId, Schema | None] = {}
    for lineage in described:
        known |= {each.dataset: each.schema for each in lineage.reads if each.schema}
        known |= {each.dataset: each.schema for each in lineage.writes if each.schema}
    return {key: tuple(field for field in each or () if "." not in field.name) for key, each in known.items()}


def so_far(lineage: Lineage) -> Lineage:
    """Of a task that is paused. A gap would stay with its run, though the schemas are yet to be read."""
    return attrs.evolve(lineage, writes=(), gaps=())


def unconfirmed(lineage: Lineage, reason: str) -> Lineage:
    """What a task meant to write is not what it wrote."""
    gaps = (
        Gap(GapKind.UNKNOWN_OUTCOME, f"{reason}, and may or may not have written {each.name}", each)
        for each in (write.dataset for write in lineage.writes)
    )
    return attrs.evolve(lineage, writes=()).with_gaps(*gaps)


def snowflake_namespace(hook: Any) -> str | None:
    """As at the driver. The provider's own name for an account can differ from it."""
    extra = hook.get_connection(hook.get_conn_id()).extra_dejson
    account, region = (_snowflake_field(hook, extra, name) for name in ("account", "region"))
    return account and logins.namespace(account, region, extra.get("host"))


class _Catalog(GivenCatalog):
    def __init__(
        self, dialect: Dialect, namespace: str, place: Place, schemas: Mapping[DatasetId, Schema]
    ) -> None:
        super().__init__(dialect.traits, lambda _: None, place)
        self._namespace, self._schemas = namespace, schemas

    def dataset(self, table: TableName) -> DatasetId | None:
        """A name that lacks a part would be that of no table."""
        return naming.table(self._namespace, *table) if all(table) else None

    def columns(self, table: TableName) -> Schema | None:
        return self._schemas.get(naming.table(self._namespace, *table))


def _folded(part: str | None, dialect: Dialect) -> str | None:
    if not part:
        return None
    is_quoted = len(part) > 2 and part[0] in '"`'
    return dialect.traits.tables.fold(part[1:-1] if is_quoted else part, is_quoted)


def _is_table(dataset: DatasetId, submission: Submission) -> bool:
    return naming.scheme_of(dataset.namespace) == naming.scheme_of(submission.namespace)


def _renamed(dataset: DatasetId, submission: Submission) -> DatasetId:
    """A provider has its own name for a Snowflake account, and spells Athena's tables as the SQL does."""
    if not _is_table(dataset, submission):
        return dataset
    name = dataset.name.lower() if submission.dialect == "athena" else dataset.name
    return DatasetId(submission.namespace, name)


def _tidied(described: Lineage, submission: Submission) -> Lineage:
    """Less the tables that a provider has only parsed from the SQL. Athena's come with their locations.

    A provider's copy of the SQL may have bound values written into it.
    """

    def stays(dataset: DatasetId) -> bool:
        """Athena's one other dataset is the folder of its results."""
        return _is_table(dataset, submission) == (submission.dialect == "athena")

    reads = (each for each in described.reads if stays(each.dataset))
    writes = (each for each in described.writes if stays(each.dataset))
    return attrs.evolve(
        described,
        reads=tuple(attrs.evolve(each, dataset=_renamed(each.dataset, submission)) for each in reads),
        writes=tuple(attrs.evolve(each, dataset=_renamed(each.dataset, submission)) for each in writes),
        gaps=tuple(
            gap
            for gap in described.gaps
            if not gap.dataset or (stays(gap.dataset) and not _is_table(gap.dataset, submission))
        ),
        run_facets={key: each for key, each in described.run_facets.items() if key != "extractionError"},
        job_facets={key: each for key, each in described.job_facets.items() if key != "sql"},
    )


def _hook_of(task: Any, *, make: bool = True) -> Any:
    for name in ("_hook", "hook"):
        if hook := getattr(task, name, None) if make else vars(task).get(name):
            return hook
    return None


def _script(sql: str | Iterable[str], dialect: str) -> str:
    return sql if isinstance(sql, str) else ";\n".join(text.trimmed(each, dialect) for each in sql)


def _snowflake_field(hook: Any, extra: Mapping[str, Any], name: str) -> str | None:
    return getattr(hook, name, None) or extra.get(name) or extra.get(f"extra__snowflake__{name}")


def _snowflake(task: Any) -> Submission:
    hook = _hook_of(task)
    connection = hook.get_connection(hook.get_conn_id())
    return Submission(
        dialect="snowflake",
        namespace=snowflake_namespace(hook) or naming.server("snowflake", hook.get_conn_id()),
        place=(
            _snowflake_field(hook, connection.extra_dejson, "database"),
            hook.schema or connection.schema or "PUBLIC",
        ),
        sql=_script(task.sql, "snowflake"),
        ids=tuple(task.query_ids or ()),
    )


def _databricks(task: Any) -> Submission:
    return Submission(
        dialect="databricks",
        namespace=naming.databricks(_hook_of(task).host),
        place=(task.catalog, task.schema or "default"),
        sql=task.statement,
        ids=(task.statement_id,),
        is_awaited=task.wait_for_termination,
    )


def _redshift(task: Any) -> Submission | None:
    """A statement in a session that an earlier task opened does not say where it runs."""
    if not (cluster := task.cluster_identifier or task.workgroup_name):
        return None
    return Submission(
        dialect="redshift",
        namespace=naming.redshift("", cluster=cluster, region=_hook_of(task).conn_region_name),
        place=(task.database, "public"),
        sql=_script(task.sql, "redshift"),
        ids=(getattr(task, "statement_id", None),),
        is_awaited=task.wait_for_completion,
    )


def _athena(task: Any) -> Submission:
    context = task.query_execution_context or {}
    return Submission(
        dialect="athena",
        namespace=naming.athena(_hook_of(task).conn_region_name),
        place=(
            getattr(task, "catalog", None) or context.get("Catalog") or "AwsDataCatalog",
            task.database or context.get("Database"),
        ),
        sql=task.query,
        ids=(task.query_execution_id,),
    )


_OPERATORS: dict[str, Callable[[Any], Submission | None]] = {
    "AthenaOperator": _athena,
    "DatabricksSQLStatementsOperator": _databricks,
    "RedshiftDataOperator": _redshift,
    "SnowflakeSqlApiOperator": _snowflake,
}
