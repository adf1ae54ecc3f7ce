"""One name for each dataset, whichever host reaches it. Follows OpenLineage's naming spec."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_to_bytes

from lineage_emitters.model import DatasetId
from lineage_emitters.redaction import without_raw_password

BIGQUERY = "bigquery"
OBJECT_STORES = ("s3", "gs", "abfss", "wasbs")  # A name there is a key, with no slash before it.
STORES = (*OBJECT_STORES, "hdfs", "dbfs")

_DEFAULT_PORTS = {
    "crate": 4200,
    "db2": 50000,
    "hdfs": 8020,
    "hive": 9083,
    "mssql": 1433,
    "mysql": 3306,
    "oceanbase": 2881,
    "oracle": 1521,
    "postgres": 5432,
    "presto": 8080,
    "redshift": 5439,
    "sqlserver": 1433,
    "teradata": 1025,
    "trino": 8080,
}
_SCHEMES = {
    **dict.fromkeys(("s3a", "s3n", "s3gov", "s3china"), "s3"),
    "gcs": "gs",
    "postgresql": "postgres",
    "abfs": "abfss",
    "wasb": "wasbs",
}
_S3_HOST = re.compile(
    r"(?:(.+)\.)?s3(?:[.-]dualstack)?(?:[.-][a-z]{2}(?:-[a-z]+)+-\d)?\.amazonaws\.com(?:\.cn)?"
)
_GCS_HOST = re.compile(r"(?:(.+)\.)?storage\.(?:googleapis|cloud\.google)\.com")
_AZURE_HOST = re.compile(r"([a-z0-9]+)(?:\.privatelink)?\.(blob|dfs)\.(core\.[a-z.]+)")
_SNOWFLAKE_DOMAIN = re.compile(r"\.snowflakecomputing\.(?:com|cn)\.?$")
_SNOWSIGHT = re.compile(r"(?:https://)?app\.snowflake\.com/([^/]+)/([^/#?]+)")
_SNOWFLAKE_CLOUDS = ("aws", "azure", "gcp")
_BIGQUERY_RESOURCE = re.compile(r"(?:.*/)?projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")
_BIGQUERY_DECORATOR = re.compile(r"(?:\$\w+|@-?\d+(?:--?\d*)?)$")  # A partition, or a moment in the past.
_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*))?(/.*)?", re.DOTALL)
_GLOB = re.compile(r"[*?\[{]")
_PARTITION = re.compile(r"[^=]+=.*")
_PART_FILE = re.compile(r"part-\d{5}-[0-9a-f]{8}-.*")
_REDSHIFT_HOST = re.compile(r"([^.]+)\.[^.]+\.([^.]+)\.redshift(?:-serverless)?\.amazonaws\.com(?:\.cn)?")
_FABRIC_ZONE = re.compile(r"\.z\w\w(?=\.datawarehouse\.fabric\.microsoft\.com$)")
_SAFE = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789:;=/_-.@")

_SCRATCH = "<scratch>"  # No real namespace can be this: `escape` would have changed it.


def escape(namespace: str) -> str:
    """Write each byte that a backend may refuse in a namespace, and `+` itself, as `+XX`."""
    data = namespace.encode(errors="surrogateescape")
    return "".join(chr(byte) if byte in _SAFE else f"+{byte:02X}" for byte in data)


def unescape(namespace: str) -> str:
    quoted = re.sub(r"\+([0-9A-F]{2})", r"%\1", namespace.replace("%", "%25"))
    return unquote_to_bytes(quoted.encode(errors="surrogateescape")).decode(errors="surrogateescape")


def scheme_of(namespace: str) -> str:
    """In its one spelling: `s3` for `S3A://bucket`."""
    scheme = namespace.partition(":")[0].lower()
    return _SCHEMES.get(scheme, scheme)


def scratch(name: str) -> DatasetId:
    """A temporary or in-memory table. Lineage passes through it; it is never reported."""
    return DatasetId(_SCRATCH, name)


def is_scratch(dataset: DatasetId) -> bool:
    return dataset.namespace == _SCRATCH


def server(scheme: str, host: str, port: int | str | None = None) -> str:
    """The namespace of a server: host in lower case, default port filled in."""
    scheme = _SCHEMES.get(scheme.lower(), scheme.lower())
    port = port or (_DEFAULT_PORTS.get(scheme) if host else None)
    return escape(f"{scheme}://{host.lower()}" + (f":{port}" if port else ""))


def service(scheme: str, host: str, port: int | str | None = None) -> str:
    """As `server`, but by their own rules for the warehouses that have some."""
    scheme = scheme.lower()
    if scheme == "snowflake":
        return snowflake(host)
    if scheme == "databricks":
        return databricks(host)
    return redshift(host, port) if scheme == "redshift" else server(scheme, host, port)


def snowflake(account: str) -> str:
    """From `organization-account` or `organization.account`, a locator, whole or not, or a URL."""
    first, *place = _snowflake_labels(account)
    if len(place) == 1 and "-" not in first and not _is_snowflake_region(place[0]):
        first = f"{first}-{place[0]}"
    if "-" in first:
        organization, _, name = first.partition("-")
        # An account's name has no hyphen. In a URL, one stands for an underscore.
        return server("snowflake", f"{organization}-{name.replace('-', '_')}")
    # The forms that Snowflake lets one leave out, as OpenLineage's own integrations fill them in.
    place = place or ["us-west-1"]
    if place[-1] not in _SNOWFLAKE_CLOUDS and _is_snowflake_region(place[-1]):
        place.append("aws")
    return server("snowflake", ".".join([first, *place]))


def _snowflake_labels(account: str) -> list[str]:
    if page := _SNOWSIGHT.match(account.strip().lower()):  # Organization and account, or place and locator.
        is_place = "." in page[1] or "-" in page[1]
        host = f"{page[2]}.{page[1]}" if is_place else f"{page[1]}-{page[2]}"
    else:
        host = re.split(r"[:?]", _bare_host(account).rpartition("@")[2])[0]
    first, *place = _SNOWFLAKE_DOMAIN.sub("", host).split(".")
    if first.isdigit():  # An emulator's or a proxy's address.
        return [first, *place]
    # Snowflake puts up with a region and a cloud that are given twice.
    return [first, *dict.fromkeys(label for label in place if label != "privatelink")]


def _is_snowflake_region(label: str) -> bool:
    return "-" in label


def redshift(
    host: str, port: int | str | None = None, *, cluster: str | None = None, region: str | None = None
) -> str:
    """By cluster and region. A host that shows neither, such as a tunnel's, stands for itself."""
    if shown := _REDSHIFT_HOST.fullmatch(host.lower().rstrip(".")):
        cluster, region = shown.groups()
    return server("redshift", f"{cluster}.{region}" if cluster and region else host, port)


def athena(region: str) -> str:
    return server("awsathena", f"athena.{region}.amazonaws.com")


def glue(region: str, account: str) -> str:
    return escape(f"arn:aws:glue:{region.lower()}:{account}")


def databricks(host: str) -> str:
    return server("databricks", _bare_host(host))


def sql_server(address: str, port: int | str | None = None, *, scheme: str = "mssql") -> str:
    """`address` may be as ODBC writes it, `tcp:host,port`. Synapse has the scheme `sqlserver`."""
    host, given = _odbc_address(address)
    return server(scheme, host, given or port)


def fabric(address: str, port: int | str | None = None) -> str:
    host, given = _odbc_address(address)
    port = given or port
    return server("fabric-warehouse", _FABRIC_ZONE.sub("", host), None if str(port) == "1433" else port)


def _odbc_address(address: str) -> tuple[str, str]:
    host, _, port = address.strip().lower().removeprefix("tcp:").replace(":", ",").partition(",")
    return host, port.strip()


def _bare_host(address: str) -> str:
    return address.strip().lower().rpartition("://")[2].partition("/")[0]


def table(namespace: str, *parts: str | None) -> DatasetId:
    """A table, from parts that are already folded as its engine folds them."""
    if namespace.startswith("arn:aws:glue:"):
        return DatasetId(namespace, "/".join(["table", *filter(None, parts[-2:])]))
    name = ".".join(part for part in parts if part)
    return DatasetId(namespace, _BIGQUERY_DECORATOR.sub("", name) if namespace == BIGQUERY else name)


def bigquery_table(reference: str) -> DatasetId:
    """From `project.dataset.table`, `project:dataset.table`, or the table's resource name."""
    if resource := _BIGQUERY_RESOURCE.fullmatch(reference):
        return table(BIGQUERY, *resource.groups())
    name = reference.replace("`", "")
    project, _, rest = name.rpartition(":")  # A project's id can hold one too: `example.com:shop`.
    return table(BIGQUERY, project, rest) if rest.count(".") == 1 else table(BIGQUERY, name)


def stage(named_like: DatasetId) -> DatasetId:
    """A Snowflake stage. The `@` tells it from the table of the same name."""
    return DatasetId(named_like.namespace, f"@{named_like.name}")


def duckdb_table(database_file: str, schema: str, name: str) -> DatasetId:
    """Named after the file, so that the alias under which it is attached does not matter."""
    real = Path(database_file).resolve()
    return table(escape(f"duckdb://{real}"), real.stem, schema.lower(), name.lower())


def motherduck_table(database: str, schema: str | None, name: str) -> DatasetId:
    return table(escape(f"duckdb://md:{database}"), database, schema or "main", name)


def local_path(location: str) -> str | None:
    """The absolute path of a location on this machine; None for any other."""
    match = _URI.fullmatch(location)
    if not match or not (match[2] or match[3]):
        return str(Path(os.path.expanduser(location)).absolute())  # noqa: PTH111  This one never raises.
    if match[1].lower() == "file" and match[2] in (None, "", "localhost"):
        return match[3] or "/"
    return None


def file(location: str) -> DatasetId:
    """The dataset that a path, glob or URI stands for: no globs, partition folders or part files."""
    if (path := local_path(location)) is not None:
        if f"{path}/".startswith("/dbfs/") and "DATABRICKS_RUNTIME_VERSION" in os.environ:  # Its local mount.
            return file(f"dbfs:/{path[len('/dbfs/') :]}")
        return DatasetId("file", os.path.realpath(_dataset_path(path, local=True)))
    namespace, path = remote(location)
    return in_store(namespace, dataset_folder(path))


def remote(uri: str) -> tuple[str, str]:
    """The namespace and the whole path of what is not a local path, without its credentials."""
    match = _URI.fullmatch(without_raw_password(uri))
    if not match:
        raise ValueError("it is no URI")
    scheme, authority, path = scheme_of(match[1]), match[2] or "", match[3] or "/"
    if scheme.startswith("http") or re.search(r"\?\w+=", path):
        path = path.partition("?")[0]  # A query may hold a signature or a key.
    before, _, address = authority.rpartition("@")
    host, _, port = address.lower().partition("?")[0].partition(":")
    if scheme in ("abfss", "wasbs") and before:  # There, what stands before the @ is the container.
        return _container(scheme, before.partition(":")[0], host, port), path
    if scheme in ("http", "https", "az", "azure", "abfss", "wasbs"):
        key = unquote(path) if scheme.startswith("http") else path
        if found := _behind_endpoint(scheme, host, key):
            return found
    return server(scheme, host, port), path


def in_store(namespace: str, path: str) -> DatasetId:
    is_keyed = scheme_of(namespace) in OBJECT_STORES
    return DatasetId(namespace, (path.lstrip("/") or "/") if is_keyed else path)


def dataset_folder(path: str) -> str:
    """A path without globs, partition folders or part files, going by its text alone."""
    return _dataset_path(path, local=False)


def _container(scheme: str, container: str, host: str, port: str = "") -> str:
    """The spec names the `dfs` endpoint for both of Azure's schemes."""
    if azure := _AZURE_HOST.fullmatch(host):
        host, port = f"{azure[1]}.dfs.{azure[3]}", ""
    elif host.isalnum() and not port:  # Only the account.
        host += ".dfs.core.windows.net"
    return server(scheme, f"{container}@{host}", port)


def _behind_endpoint(scheme: str, host: str, path: str) -> tuple[str, str] | None:
    """For an object that is reached at its store's web address, with its bucket in the host or the path."""
    first, _, rest = path.lstrip("/").partition("/")
    if (azure := _AZURE_HOST.fullmatch(host)) and first:
        implied = "abfss" if azure[2] == "dfs" else "wasbs"
        return _container(scheme if scheme in OBJECT_STORES else implied, first, host), f"/{rest}"
    for store, pattern in (("s3", _S3_HOST), ("gs", _GCS_HOST)):
        if (found := pattern.fullmatch(host)) and (found[1] or first):
            return server(store, found[1] or first), path if found[1] else f"/{rest}"
    return None


def is_whole(dataset: DatasetId, location: str) -> bool:
    """Whether a location is all of its dataset, and not one partition or part file in it."""
    if dataset.name.endswith(location.rstrip("/").rpartition("/")[2]):
        return True
    # A link, a query or a bucket's root gives the whole another ending.
    if (path := local_path(location)) is not None:
        return dataset == DatasetId("file", os.path.realpath(path))
    return dataset == in_store(*remote(location))


def glob_depth(location: str) -> int:
    """How many levels below its dataset's folder the matches of a glob lie; 0 if it is no glob."""
    parts = location.rstrip("/").split("/")
    return len(parts) - next((i for i, part in enumerate(parts) if _GLOB.search(part)), len(parts))


def _dataset_path(path: str, *, local: bool) -> str:
    parts = list(PurePosixPath(path).parts)
    for index, part in enumerate(parts):
        # A folder that is really called `sales [old]` is no glob.
        if _GLOB.search(part) and not (local and os.path.lexists(Path(*parts[: index + 1]))):
            del parts[index:]
            break
    else:
        in_partition = len(parts) > 2 and _PARTITION.fullmatch(parts[-2]) and "." in parts[-1]
        if in_partition or (parts and _PART_FILE.fullmatch(parts[-1])):
            parts.pop()
    while len(parts) > 1 and _PARTITION.fullmatch(parts[-1]) and not (local and Path(*parts).is_file()):
        parts.pop()
    return str(PurePosixPath(*parts))
