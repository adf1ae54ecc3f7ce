"""Names and settings that need no Spark to check."""

import pytest

from lineage_emitters import flow
from lineage_emitters.model import DatasetId, Transformation
from lineage_emitters_spark import conf, datasets, jdbc, official_names


@pytest.mark.parametrize(
    ("source", "namespace", "name"),
    [
        ({"url": "jdbc:postgresql://DB/shop", "from": "Orders"}, "postgres://db:5432", "shop.public.orders"),
        ({"url": "jdbc:postgresql://a:1,b:2/shop", "from": 'x."O.s"'}, "postgres://a:1", "shop.x.O.s"),
        (
            {"url": "jdbc:postgresql://db/shop", "currentSchema": "Mart,public", "from": "t"},
            "postgres://db:5432",
            "shop.mart.t",
        ),
        ({"url": "jdbc:postgresql:shop", "from": "t"}, "postgres://localhost:5432", "shop.public.t"),
        ({"url": "jdbc:mysql://db/shop", "from": "Orders"}, "mysql://db:3306", "shop.Orders"),
        ({"url": "jdbc:mariadb://db/shop", "from": "`other`.t"}, "mysql://db:3306", "other.t"),
        (
            {"url": "jdbc:sqlserver://db", "databaseName": "Shop", "from": "[T]"},
            "mssql://db:1433",
            "Shop.dbo.T",
        ),
        ({"url": "jdbc:oracle:thin:@//db:1522/orcl", "from": "hr.t"}, "oracle://db:1522", "orcl.HR.T"),
        ({"url": "jdbc:oracle:thin:@db:1521:orcl", "from": "hr.t"}, "oracle://db:1521", "orcl.HR.T"),
        (
            {"url": "jdbc:snowflake://org-a.snowflakecomputing.com/", "db": "d", "from": "t"},
            "snowflake://org-a",
            "D.PUBLIC.T",
        ),
        ({"url": "jdbc:redshift://db/shop", "from": "T"}, "redshift://db:5439", "shop.public.t"),
        ({"url": "jdbc:databricks://db:443/default", "from": "c.s.t"}, "databricks://db", "c.s.t"),
        ({"url": "jdbc:trino://db/hive/web", "from": "t"}, "trino://db:8080", "hive.web.t"),
        ({"url": "jdbc:sqlite:/data/a.db", "from": "T"}, "sqlite:///data/a.db", "main.t"),
        ({"url": "jdbc:duckdb:/data/a.duckdb", "from": "t"}, "duckdb:///data/a.duckdb", "a.main.t"),
    ],
)
def test_a_jdbc_table_has_the_name_that_the_other_hosts_give_it(source, namespace, name):
    assert datasets.names({"jdbc": source}) == [DatasetId(namespace, name)]


@pytest.mark.parametrize(
    "source", [{"from": "t"}, {"url": "jdbc:h2:mem:a", "from": "t"}, {"url": "jdbc:mysql://db/a"}]
)
def test_one_that_cannot_be_placed_has_no_name(source):
    assert datasets.names({"jdbc": source}) == []


def test_a_jdbc_query_is_read_in_its_own_dialect():
    source = {
        "url": "jdbc:mysql://db/shop",
        "from": "(SELECT `a` + 1 AS `N` FROM t JOIN other.u ON t.k = u.k) q",
    }
    traced = jdbc.query({**source, "from": source["from"].replace("`a`", "t.`a`")}, ["N"])

    t, u = (DatasetId("mysql://db:3306", name) for name in ("shop.t", "other.u"))
    assert (set(traced.tables), traced.gaps) == ({t, u}, ())
    assert traced.flows == (flow.through(flow.column(t, "a"), Transformation.TRANSFORMATION),)
    # Without the tables' columns, a bare name could be of either.
    assert [each.dataset for each in jdbc.query(source, ["N"]).flows[0]] == [None]


def test_a_jdbc_query_that_cannot_be_read_gives_no_edge():
    traced = jdbc.query({"url": "jdbc:postgresql://db/shop", "from": "(SELECT FROM FROM) q"}, ["n"])
    assert traced.gaps
    assert [each.dataset for each in traced.flows[0]] == [None]


@pytest.mark.parametrize(
    ("catalog", "namespace"),
    [
        ({"uri": "thrift://HMS,thrift://other:9083", "warehouse": "s3a://lake/w"}, "hive://hms:9083"),
        ({"name": "ice", "uri": "https://catalog/api/"}, "https://catalog/api"),
        ({"warehouse": "s3a://lake/warehouse/"}, "s3://lake/warehouse"),
        ({"warehouse": "file:/data/my warehouse"}, "file:/data/my+20warehouse"),
    ],
)
def test_two_catalogs_never_share_a_tables_name(catalog, namespace):
    assert datasets.in_catalog({"catalog": catalog, "database": "db", "table": "t"}) == DatasetId(
        namespace, "db.t"
    )


def transports(**keys):
    given = {f"spark.openlineage.transport.{key}": value for key, value in keys.items()}
    settings = conf.settings_of(given, in_cluster=False)
    assert not settings.errors
    return settings.transports


def test_the_official_listeners_transport_is_read_in_its_own_spelling(monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_URL", "http://weaker")
    keys = {"url": "http://a", "timeoutInMillis": "60000", "urlParams.x.y": "1 2", "compression": "gzip"}
    assert transports(type="http", **keys) == (
        {
            "type": "http",
            "url": "http://a",
            "timeout": 60,
            "endpoint": "api/v1/lineage?x.y=1+2",
            "compression": "gzip",
        },
    )


def test_a_composite_transport_gives_each_destination():
    web = {"transports.web.type": "http", "transports.web.url": "http://a"}
    kafka = {
        "type": "kafka",
        "topicName": "t",
        "properties.bootstrap.servers": "b:1",
        "properties.key.serializer": "x",
    }
    found = transports(
        type="composite", **web, **{f"transports.bus.{key}": value for key, value in kafka.items()}
    )
    assert sorted(found, key=lambda each: each["type"]) == [
        {"type": "http", "url": "http://a"},
        {"type": "kafka", "topic": "t", "config": {"bootstrap.servers": "b:1"}},
    ]


def test_our_own_keys_beat_the_environment_which_beats_the_official_ones(monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", "http://ours")
    assert transports(type="http", url="http://theirs")[0]["url"] == "http://ours"
    settings = conf.settings_of(
        {"spark.lineageEmitters.url": "http://key", "spark.lineageEmitters.sqlText": "off"}, in_cluster=True
    )
    assert (settings.url, settings.sql_text) == ("http://key", "off")


@pytest.mark.parametrize(
    ("glue", "name"),
    [
        ({"region": "eu-north-1", "account": "1"}, DatasetId("arn:aws:glue:eu-north-1:1", "table/db/t")),
        ({"region": "eu-north-1"}, DatasetId("s3://lake/ice", "db.t")),
    ],
)
def test_a_glue_catalog_is_named_only_if_its_region_and_account_are_known(glue, name):
    catalog = {"name": "ice", "warehouse": "s3a://lake/ice", "glue": glue}
    assert datasets.in_catalog({"database": "db", "table": "t", "catalog": catalog}) == name


@pytest.mark.parametrize(
    ("application", "name"),
    [("CLI test application", "cli_test_application"), (" Crème-2B.py!", "creme_2_b_py"), ("夜間", "夜間")],
)
def test_an_application_has_the_official_listeners_spelling(application, name):
    assert official_names.snake(application) == name
