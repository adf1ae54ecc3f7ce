import attrs
import pytest

from lineage_emitters import naming
from lineage_emitters.events.foreign import dataset_named


@pytest.mark.parametrize(
    ("location", "namespace", "name"),
    [
        ("/lake/a.parquet", "file", "/lake/a.parquet"),
        ("file:/lake/a/", "file", "/lake/a"),
        ("file:///lake/b/../a", "file", "/lake/a"),
        ("/lake/a/**/*.parquet", "file", "/lake/a"),
        ("/lake/a/day=1/hour=2", "file", "/lake/a"),
        ("/lake/a/day=*/data.parquet", "file", "/lake/a"),
        ("/lake/a/day=1/data_0.parquet", "file", "/lake/a"),
        ("/lake/a/part-00000-0123abcd-1.snappy.parquet", "file", "/lake/a"),
        ("/lake/env=prod/orders", "file", "/lake/env=prod/orders"),
        ("/lake/env=prod/orders/day=1", "file", "/lake/env=prod/orders"),
        ("s3a://key:secret@Bucket/a/day=1/", "s3", "a"),
        ("s3://bucket/a.csv?s3_secret_access_key=x", "s3", "a.csv"),
        ("s3a://key:sec/ret@bucket/a", "s3", "a"),
        ("sftp://ann:p?w/d@host/a", "sftp://host", "/a"),
        ("hdfs://namenode:8020/ann@corp/a", "hdfs://namenode:8020", "/ann@corp/a"),
        ("s3://bucket", "s3", "/"),
        ("hdfs://NameNode/a/*", "hdfs://namenode:8020", "/a"),
        ("abfss://box@acct.dfs.core.windows.net/a", "abfss://box@acct.dfs.core.windows.net", "a"),
        ("https://ann:pw@Host/a.csv?sig=x", "https://host", "/a.csv"),
    ],
)
def test_a_location_is_named_without_globs_partitions_or_credentials(location, namespace, name):
    assert attrs.astuple(naming.file(location)) == ("s3://bucket" if namespace == "s3" else namespace, name)


def test_a_relative_path_through_a_link_has_the_real_name(tmp_path, monkeypatch):
    (tmp_path / "sales [old]").mkdir()
    (tmp_path / "link").symlink_to("sales [old]")
    monkeypatch.chdir(tmp_path)
    assert naming.file("link/*.csv") == naming.file("sales [old]/*.csv")
    assert naming.file("link/*.csv").name == f"{tmp_path}/sales [old]"


def test_a_location_is_whole_unless_it_is_a_partition_or_a_part_file(tmp_path):
    (tmp_path / "latest.csv").symlink_to("march.csv")
    whole = [f"{tmp_path}/latest.csv", "s3://bucket/a.csv?s3_region=x", "s3://bucket", "/lake/a/"]
    parts = ["/lake/a/day=1", "s3://bucket/a/day=1/data.csv", "s3://bucket/day=1"]
    assert [each for each in whole + parts if naming.is_whole(naming.file(each), each)] == whole


def test_a_namespace_holds_only_what_backends_accept():
    assert naming.escape("duckdb:///a b/é+1") == "duckdb:///a+20b/+C3+A9+2B1"
    assert naming.server("postgresql", "DB.example") == "postgres://db.example:5432"


@pytest.mark.parametrize(
    ("made", "namespace"),
    [
        (naming.snowflake("MyOrg-Sales"), "snowflake://myorg-sales"),
        (naming.snowflake("https://myorg-a.privatelink.snowflakecomputing.com/"), "snowflake://myorg-a"),
        (naming.snowflake("xy12345"), "snowflake://xy12345.us-west-1.aws"),
        (naming.snowflake("xy12345.eu-west-1"), "snowflake://xy12345.eu-west-1.aws"),
        (naming.snowflake("xy12345.east-us-2.azure"), "snowflake://xy12345.east-us-2.azure"),
        (naming.redshift("dw.c1x.eu-west-1.redshift.amazonaws.com"), "redshift://dw.eu-west-1:5439"),
        (
            naming.redshift("wg.123.us-east-1.redshift-serverless.amazonaws.com"),
            "redshift://wg.us-east-1:5439",
        ),
        (naming.redshift("tunnel", 15439, cluster="dw", region="eu-west-1"), "redshift://dw.eu-west-1:15439"),
        (naming.redshift("Tunnel"), "redshift://tunnel:5439"),
        (naming.athena("eu-west-1"), "awsathena://athena.eu-west-1.amazonaws.com"),
        (naming.databricks("https://DBC-1.cloud.databricks.com/"), "databricks://dbc-1.cloud.databricks.com"),
        (naming.sql_server("tcp:DB.example,1500", 1433), "mssql://db.example:1500"),
        (naming.sql_server("pool.example", scheme="sqlserver"), "sqlserver://pool.example:1433"),
        (
            naming.fabric("A-B.z8b.datawarehouse.fabric.microsoft.com,1433"),
            "fabric-warehouse://a-b.datawarehouse.fabric.microsoft.com",
        ),
    ],
)
def test_a_warehouse_has_one_namespace_however_its_address_is_written(made, namespace):
    assert made == namespace


def test_a_glue_table_is_named_by_its_path():
    table = naming.table(naming.glue("eu-west-1", "123"), None, "shop", "orders")
    assert attrs.astuple(table) == ("arn:aws:glue:eu-west-1:123", "table/shop/orders")


LAKE, BLOBS = "abfss://box@acct.dfs.core.windows.net", "wasbs://box@acct.dfs.core.windows.net"


@pytest.mark.parametrize(
    ("location", "namespace", "name"),
    [
        ("S3N://lake//a/b/", "s3://lake", "a/b"),
        ("s3gov://lake/a", "s3://lake", "a"),
        ("https://my.lake.s3.eu-west-1.amazonaws.com/a%20b?X-Amz-Signature=x", "s3://my.lake", "a b"),
        ("https://s3.amazonaws.com/lake/a/day=1", "s3://lake", "a"),
        ("https://s3-us-gov-west-1.amazonaws.com/lake/a", "s3://lake", "a"),
        ("https://s3.example.com/lake/a", "https://s3.example.com", "/lake/a"),
        ("gcs://lake/a/*.csv", "gs://lake", "a"),
        ("https://storage.googleapis.com/lake/a", "gs://lake", "a"),
        ("abfs://box@Acct.dfs.core.windows.net/a", LAKE, "a"),
        ("abfss://box@acct/a", LAKE, "a"),
        ("abfss://box:hunter22@acct.dfs.core.windows.net/a", LAKE, "a"),
        ("abfss://acct.dfs.core.windows.net/box/a", LAKE, "a"),
        ("https://acct.privatelink.dfs.core.windows.net/box/a?sig=x", LAKE, "a"),
        ("abfss://ws@onelake.dfs.fabric.microsoft.com/a", "abfss://ws@onelake.dfs.fabric.microsoft.com", "a"),
        ("wasb://box@acct.blob.core.windows.net/a", BLOBS, "a"),
        ("azure://acct.blob.core.windows.net/box/a/", BLOBS, "a"),
        ("hdfs://nn:9000/a", "hdfs://nn:9000", "/a"),
        ("hdfs:///a", "hdfs://", "/a"),
        ("dbfs:/mnt/a/day=1", "dbfs://", "/mnt/a"),
        ("dbfs://Workspace/mnt/a", "dbfs://workspace", "/mnt/a"),
    ],
)
def test_an_object_has_one_name_however_it_is_reached(location, namespace, name):
    assert attrs.astuple(naming.file(location)) == (namespace, name)
    assert attrs.astuple(dataset_named(namespace, name)) == (namespace, name)


def test_the_local_mount_of_dbfs_is_dbfs_only_on_databricks(monkeypatch):
    monkeypatch.delenv("DATABRICKS_RUNTIME_VERSION", raising=False)
    assert naming.file("/dbfs/mnt/a").namespace == "file"
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    assert naming.file("/dbfs/mnt/a") == naming.file("dbfs:/mnt/a")
    assert naming.file("/dbfs2/a").namespace == "file"


@pytest.mark.parametrize(
    ("account", "name"),
    [
        ("MyOrg.My_Sales", "myorg-my_sales"),
        ("myorg-my-sales.snowflakecomputing.com:443", "myorg-my_sales"),
        ("snowflake://ann:pw@myorg-sales/db?role=x", "myorg-sales"),
        ("myorg-sales.snowflakecomputing.cn", "myorg-sales"),
        ("myorg.sales.privatelink", "myorg-sales"),
        ("https://app.snowflake.com/myorg/sales/#/homepage", "myorg-sales"),
        ("https://app.snowflake.com/east-us-2.azure/xy12345/", "xy12345.east-us-2.azure"),
        ("xy12345.eu-west-1.privatelink.snowflakecomputing.com", "xy12345.eu-west-1.aws"),
        ("xy12345.europe-west3.gcp.europe-west3.gcp", "xy12345.europe-west3.gcp"),
        ("xy12345.fhplus.us-gov-west-1.aws.privatelink", "xy12345.fhplus.us-gov-west-1.aws"),
        ("xy12345.fhplus.us-gov-west-1", "xy12345.fhplus.us-gov-west-1.aws"),
        ("xy12345.cn-northwest-1.aws.snowflakecomputing.cn", "xy12345.cn-northwest-1.aws"),
        ("127.0.0.1:8000", "127.0.0.1"),
    ],
)
def test_a_snowflake_account_has_one_name_in_each_of_its_forms(account, name):
    assert naming.snowflake(account) == naming.snowflake(name) == f"snowflake://{name}"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (("bigquery", "p:d.t$20240101"), ("bigquery", "p.d.t")),
        (("bigquery://", "`p.d.t@-3600000`"), ("bigquery", "p.d.t")),
        (("bigquery", "projects/p/datasets/d/tables/t"), ("bigquery", "p.d.t")),
        (("bigquery", "example.com:p:d.t"), ("bigquery", "example.com:p.d.t")),
        (("bigquery", "example.com:p.d.t"), ("bigquery", "example.com:p.d.t")),
        (("aws:glue:eu-west-1:1", "d.t"), ("arn:aws:glue:eu-west-1:1", "table/d/t")),
        (
            ("redshift://dw.c1x.eu-west-1.redshift.amazonaws.com", "d.s.t"),
            ("redshift://dw.eu-west-1:5439", "d.s.t"),
        ),
        (("snowflake://XY1.eu-west-1", "D.S.T"), ("snowflake://xy1.eu-west-1.aws", "D.S.T")),
        (("dbfs", "/mnt/a"), ("dbfs://", "/mnt/a")),
        (("hdfs://nn", "/a"), ("hdfs://nn:8020", "/a")),
    ],
)
def test_another_integrations_name_becomes_ours(theirs, ours):
    assert attrs.astuple(dataset_named(*theirs)) == ours
