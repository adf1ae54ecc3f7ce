"""What differs between dbt's adapters: how their tables are named, and what their figures mean."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from dbt_lineage_emitters.concealment import conceal, secrets_in
from dbt_lineage_emitters.manifest import get, text
from lineage_emitters import naming
from lineage_emitters.model import DatasetId, Gap, GapKind
from lineage_emitters.sql.catalog import TableName
from lineage_emitters.sql.dialect import Dialect

# The adapters whose namespace is a host and a port, with their schemes.
_SERVERS = {
    "alloydb": "postgres",
    "clickhouse": "clickhouse",
    "cratedb": "crate",
    "db2": "db2",
    "hive": "hive",
    "ibmdb2": "db2",
    "mariadb": "mysql",
    "mysql": "mysql",
    "mysql5": "mysql",
    "oceanbase_mysql": "oceanbase",
    "oracle": "oracle",
    "postgres": "postgres",
    "presto": "presto",
    "spark": "spark",
    "teradata": "teradata",
    "timescaledb": "postgres",
    "trino": "trino",
    "watsonx_presto": "presto",
}
_DIALECTS = {
    "alloydb": "postgres",
    "cratedb": "postgres",
    "db2": "oracle",  # It folds names in the same way.
    "ibmdb2": "oracle",
    "mysql5": "mysql",
    "oceanbase_mysql": "mysql",
    "timescaledb": "postgres",
    "watsonx_presto": "presto",
}
_NO_DATABASE = ("clickhouse", "hive", "mysql", "oceanbase", "spark", "sqlserver", "teradata")  # Schemes.
_CONNECT_TO_SCHEMA = ("snowflake", "trino")
_PLACES = ("host", "server", "account", "endpoint", "software_host", "cloud_host", "project")
_DATABASES = ("database", "dbname", "catalog", "project", "service")
_FOLDERS = ("path", "external_root")
_CREDENTIALS = ("password", "pass", "PWD", "token")


@attrs.frozen(kw_only=True)
class Target:
    """One output of a profile."""

    adapter: str
    namespace: str
    dialect: Dialect
    database: str | None = None
    schema: str | None = None  # Where a bare name is looked for.
    gaps: tuple[Gap, ...] = ()
    secrets: tuple[str, ...] = attrs.field(default=(), repr=False)

    def dataset(self, table: TableName) -> DatasetId | None:
        if not table.schema:
            return None
        parts = table[1:] if self.namespace.partition(":")[0] in _NO_DATABASE else table
        return self.concealed(naming.table(self.namespace, *parts))

    def concealed(self, dataset: DatasetId) -> DatasetId:
        """A host or a database that comes from `DBT_ENV_SECRET_*` gets a stable stand-in."""
        return conceal(dataset, self.secrets, is_table=True)

    @property
    def public_namespace(self) -> str:
        return self.concealed(DatasetId(self.namespace, "")).namespace


def target_of(adapter: str, profile: Any, namespace: str | None = None) -> Target:
    """`profile` is dbt's credentials object, or an output of profiles.yml."""
    dialect, gaps = Dialect.nearest(_DIALECTS.get(adapter, adapter)), list[Gap]()
    if not (namespace := namespace or _standard_namespace(adapter, profile)):
        place = _first(profile, *_PLACES).rpartition("://")[2].rpartition("@")[2].partition("/")[0]
        namespace = naming.server(adapter, place or "default", _port(profile))
        message = f"names from the {adapter} adapter may differ from those that other tools use"
        gaps.append(Gap(GapKind.UNSUPPORTED, message))
    database = _first(profile, *_DATABASES)
    schema, fold = _first(profile, "schema"), dialect.traits.tables.fold
    return Target(
        adapter=adapter,
        namespace=namespace,
        dialect=dialect,
        database=fold(database, adapter == "postgres") or None,
        schema=fold(schema, False) if adapter in _CONNECT_TO_SCHEMA and schema else None,
        gaps=tuple(gaps),
        secrets=_secrets(profile),
    )


def _standard_namespace(adapter: str, profile: Any) -> str | None:
    host, port, region = _first(profile, "host", "server"), _port(profile), _first(profile, "region")
    if adapter in _SERVERS:
        default = {"spark": 10001 if text(profile, "method") == "thrift" else 443}.get(adapter)
        return host and naming.server(_SERVERS[adapter], host, port or default)
    account = _first(profile, "account", "account_id") or _account_in(_first(profile, "role_arn"))
    cluster, athena_region = _first(profile, "cluster_id"), _first(profile, "region_name")
    return {
        "athena": athena_region and naming.athena(athena_region),
        "bigquery": naming.BIGQUERY,
        "databricks": host and naming.databricks(host),
        "duckdb": "duckdb",  # Its catalog names each table after its file.
        "fabric": host and naming.fabric(host, port),
        "glue": account and region and naming.glue(region, account),
        "redshift": host and naming.redshift(host, port, cluster=cluster, region=region),
        "snowflake": account and naming.snowflake(account),
        "sqlserver": host and naming.sql_server(host, port),
        "synapse": host and naming.sql_server(host, port, scheme="sqlserver"),
    }.get(adapter)


def _first(profile: Any, *keys: str) -> str:
    values = (get(profile, key) for key in keys)
    return next((str(each).strip() for each in values if isinstance(each, str | int) and each), "")


def _port(profile: Any) -> str | None:
    return port if (port := _first(profile, "port")).isdecimal() else None


def _account_in(role: str) -> str:
    return "".join(role.split(":")[4:5])


def _secrets(profile: Any) -> tuple[str, ...]:
    attached = listed if isinstance(listed := get(profile, "attach"), list) else []
    places = [_first(profile, key) for key in (*_PLACES, *_DATABASES, *_FOLDERS, "schema", "dataset", "user")]
    places += [_first(each, "path") for each in attached]
    return secrets_in(places, (_first(profile, key) for key in _CREDENTIALS))


def rows_written(adapter: str, response: Mapping[str, Any], *, is_built_from_query: bool) -> int | None:
    if adapter == "snowflake":
        if (inserted := count(response.get("rows_inserted"))) is not None:
            return inserted + (count(response.get("rows_updated")) or 0)
        if is_built_from_query:  # CREATE TABLE AS answers with one row, which holds a message.
            return None
    return count(response.get("rows_affected"))


def query_id(adapter: str, response: Mapping[str, Any]) -> str | None:
    """Databricks has a `job_id` too, which is that of the workflow."""
    return text(response, "job_id" if adapter == "bigquery" else "query_id")


def count(value: object) -> int | None:
    """Figures arrive as floats in dbt's events, and as -1 where there is none."""
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**63 else None
