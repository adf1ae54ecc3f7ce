"""Warehouses that cannot run here. The settings and responses have the fields of each adapter's source."""

import re

import attrs
import pytest

from dbt_lineage_emitters.adapters import target_of
from dbt_lineage_emitters.catalog import Tables
from dbt_lineage_emitters.manifest import Manifest, Node
from dbt_lineage_emitters.nodes import Nodes
from dbt_lineage_emitters.results import Result
from dbt_lineage_emitters.transcript import Role, Sent
from lineage_emitters.model import Field, Query


class OneColumn(Tables):
    def ask(self, table):
        return (Field("ID", "int"),)


def lineage(adapter, profile, relation="db.shop.orders", config=None, **result):
    node = Node(
        {"unique_id": "model.p.m", "relation_name": relation, "config": config or {"materialized": "table"}}
    )
    nodes = Nodes(Manifest({}), OneColumn(target_of(adapter, profile)), None)
    return nodes.lineage(
        node,
        Result(status="success", wrote=True, code=f"select id from {relation[:-1]}x{relation[-1]}", **result),
    )


@pytest.mark.parametrize(
    ("adapter", "profile", "relation", "expected"),
    [
        ("snowflake", {"account": "Org-Acct"}, 'db.shop."Mixed"', "snowflake://org-acct DB.SHOP.Mixed"),
        ("bigquery", {"project": "my-p"}, "`my-p`.`Shop`.`Orders`", "bigquery my-p.Shop.Orders"),
        (
            "redshift",
            {"host": "dw.x.eu-west-1.redshift.amazonaws.com", "port": 5439},
            '"db"."shop"."Orders"',
            "redshift://dw.eu-west-1:5439 db.shop.orders",
        ),
        (
            "databricks",
            {"host": "w.example"},
            "`main`.`shop`.`Orders`",
            "databricks://w.example main.shop.orders",
        ),
        ("spark", {"host": "h", "method": "thrift"}, "shop.orders", "spark://h:10001 shop.orders"),
        ("trino", {"host": "h", "port": 443}, '"lake"."shop"."orders"', "trino://h:443 lake.shop.orders"),
        (
            "athena",
            {"region_name": "eu-west-1"},
            '"AwsDataCatalog"."shop"."orders"',
            "awsathena://athena.eu-west-1.amazonaws.com awsdatacatalog.shop.orders",
        ),
        ("sqlserver", {"server": "h"}, '"Db"."dbo"."Orders"', "mssql://h:1433 db.dbo.orders"),
        ("synapse", {"host": "h"}, "[db].[dbo].[orders]", "sqlserver://h:1433 dbo.orders"),
        ("fabric", {"host": "h"}, "[db].[dbo].[orders]", "fabric-warehouse://h db.dbo.orders"),
        ("mysql", {"server": "h", "database": "shop"}, "`shop`.`Orders`", "mysql://h:3306 shop.Orders"),
        ("oracle", {"host": "h", "service": "pdb"}, "shop.orders", "oracle://h:1521 PDB.SHOP.ORDERS"),
        (
            "glue",
            {"region": "eu-west-1", "role_arn": "arn:aws:iam::123:role/dbt"},
            "shop.orders",
            "arn:aws:glue:eu-west-1:123 table/shop/orders",
        ),
    ],
)
def test_a_warehouse_gets_the_names_that_other_tools_use(adapter, profile, relation, expected):
    found = lineage(adapter, profile, relation)
    (write,), (read,) = found.writes, found.reads
    assert " ".join(attrs.astuple(write.dataset)) == expected
    assert [(edge.source, edge.column) for edge in write.edges] == [(read.dataset, "ID")]
    assert found.all_gaps == ()


@pytest.mark.parametrize(
    ("adapter", "profile", "namespace"),
    [
        ("novel", {"host": "https://ann:pw@H/x", "port": 1}, "novel://h:1"),
        ("trino", {}, "trino://default:8080"),
    ],
)
def test_any_other_gets_a_stable_name_and_a_gap(adapter, profile, namespace):
    found = lineage(adapter, profile)
    assert (found.writes[0].dataset.namespace, [gap.kind for gap in found.gaps]) == (
        namespace,
        ["unsupported"],
    )


def test_a_secret_leaves_the_name_unless_it_is_only_the_password(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "Hidden.example")
    monkeypatch.setenv("DBT_ENV_SECRET_B", "sales")
    profile = {"host": "Hidden.example", "dbname": "sales", "password": "other"}
    hidden = lineage("postgres", profile, "sales.shop.orders").writes[0].dataset
    assert "hidden" not in hidden.namespace
    assert (hidden.name.startswith("secret-"), hidden.name.endswith(".shop.orders")) == (True, True)
    kept = lineage("postgres", profile | {"password": "sales"}, "sales.shop.orders").writes[0].dataset
    assert kept.name == "sales.shop.orders"


def test_a_secret_url_leaves_the_name_though_only_its_host_is_used(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "https://hidden.example/")
    (write,) = lineage("databricks", {"host": "https://hidden.example/"}).writes
    assert write.dataset.namespace.startswith("databricks://secret-")


def test_a_secret_user_leaves_a_schema_that_is_named_after_them(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "anna")
    (write,) = lineage("postgres", {"host": "h", "user": "anna"}, "db.anna_marts.orders").writes
    assert re.fullmatch(r"db\.secret-\w{12}_marts\.orders", write.dataset.name)


def test_a_secret_folder_leaves_the_name_of_a_file_that_only_gives_rows(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "s3://hidden-bucket")
    sent = (
        Sent("insert into db.shop.log select count(*) from read_parquet('s3://hidden-bucket/a.parquet')"),
    )
    found = lineage("duckdb", {"external_root": "s3://hidden-bucket"}, sent=sent)
    (file,) = found.writes[0].row_sources
    assert file in [each.dataset for each in found.reads]
    assert "hidden-bucket" not in repr((found.reads, found.writes, found.gaps))


def test_a_bare_name_in_a_hook_is_in_the_schema_that_the_adapter_connects_to():
    profile, sent = {"account": "a-b", "database": "db", "schema": "s"}, (Sent("insert into log select 1"),)
    assert lineage("snowflake", profile, sent=sent).writes[0].dataset.name == "DB.S.LOG"
    assert [gap.kind for gap in lineage("redshift", {"host": "h"}, sent=sent).gaps] == ["unknown_dataset"]


INCREMENTAL = {"materialized": "incremental"}


@pytest.mark.parametrize(
    ("adapter", "config", "response", "main", "rows"),
    [
        ("snowflake", None, {"rows_affected": 1.0}, None, None),
        ("snowflake", None, {"rows_affected": 1.0, "rows_inserted": 0.0}, None, 0),
        ("snowflake", INCREMENTAL, {"rows_affected": 3, "rows_inserted": 3, "rows_updated": 2}, None, 5),
        ("snowflake", INCREMENTAL, {"rows_affected": 5}, None, 5),
        ("redshift", None, {"rows_affected": -1}, None, None),
        (
            "bigquery",
            INCREMENTAL,
            {"rows_affected": 9},
            "merge t when not matched by source then delete",
            None,
        ),
        (
            "bigquery",
            INCREMENTAL | {"incremental_strategy": "insert_overwrite"},
            {"rows_affected": 9},
            None,
            None,
        ),
        ("bigquery", {"materialized": "view"}, {"rows_affected": 0}, None, None),
    ],
)
def test_an_adapters_figure_counts_only_where_it_is_the_rows_written(adapter, config, response, main, rows):
    sent = (Sent(main, Role.MAIN),) if main else ()
    assert lineage(adapter, {}, config=config, response=response, sent=sent).writes[0].rows == rows


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("configured", [None, False, True])
def test_a_nodes_config_beats_the_commands_flag(configured, flag):
    node = Node({"config": {"store_failures": configured}})
    assert node.is_on("store_failures", {"store_failures": flag}.get) is (
        flag if configured is None else configured
    )


def test_query_ids_and_bytes_billed_are_passed_on():
    response = {"job_id": "main", "bytes_billed": 1024.0, "bytes_processed": 7.0}
    found = lineage("bigquery", {}, response=response, query_ids=("main", "hook"))
    cost = found.run_facets["lineageEmitters_cost"]
    assert found.queries == (Query("hook", "bigquery"), Query("main", "bigquery"))
    assert (cost["bytesBilled"], cost["bytesProcessed"]) == (1024, 7)
    assert lineage("databricks", {"host": "h"}, response={"job_id": "workflow"}).queries == ()
