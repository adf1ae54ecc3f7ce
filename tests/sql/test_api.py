"""What hosts rely on: schemas on demand, routine bodies, and what of it all reaches an event."""

import json

import pytest

from lineage_emitters.events.datasets import output_dataset
from lineage_emitters.events.wire import to_plain
from lineage_emitters.sql.dialect import Dialect
from lineage_emitters.sql.given import GivenCatalog
from lineage_emitters.sql.ledger import Executed, summarise
from lineage_emitters.sql.script import follow, trace
from lineage_emitters.sql.session import Session
from lineage_emitters.sql.text import mask_literals

SCHEMAS = {"s": ["a", "b"], "u": ["k", "c"], "t": ["x", "y"]}


@pytest.mark.parametrize(
    ("sql", "needed"),
    [
        ("CREATE TABLE n AS SELECT a FROM s WHERE b > 0", []),
        ("INSERT INTO t (x) SELECT s.a FROM s JOIN u ON u.k = s.b", []),
        ("UPDATE t SET x = y; DROP TABLE u", []),
        ("INSERT INTO t SELECT a, b FROM s", ["t"]),
        ("SELECT s.*, u.c FROM s JOIN u ON u.k = s.b; SELECT * FROM s", ["s"]),
        ("SELECT c FROM s, u", ["s", "u"]),
        ("CREATE TABLE n (p int); INSERT INTO n SELECT a FROM s; SELECT * FROM n", []),
    ],
)
def test_a_schema_is_asked_for_once_and_only_if_it_is_needed(sql, needed):
    asked = []

    def columns_of(table):
        asked.append(table.name)
        return SCHEMAS.get(table.name)

    lazy, eager = trace(sql, "postgres", columns_of), trace(sql, "postgres", SCHEMAS)

    assert asked == needed
    assert not lazy.gaps
    assert [write.edges for write in lazy.lineage.writes] == [write.edges for write in eager.lineage.writes]


def test_defaults_fill_in_names_and_are_folded_too():
    traced = trace("SELECT * FROM s", "snowflake", {"sch.s": ["A"]}, database="db", schema="sch")
    assert [(edge.source.name, edge.source_column) for edge in traced.results[0].edges] == [("DB.SCH.S", "A")]


def test_a_routines_body_is_followed_on_a_session_and_its_parameters_are_no_columns():
    dialect = Dialect("postgres")
    session = Session(dialect, GivenCatalog(dialect.traits, lambda table: None))
    body = "BEGIN IF rate > 1 THEN INSERT INTO t (x) SELECT a * 2 FROM s WHERE b > Rate; END IF; END"

    statements = follow(session, body, parameters=["rate"])

    (write,) = summarise([Executed(each, None) for each in statements], {}, "postgres").writes
    assert [edge.source_column for edge in write.edges] == ["a", "b"]
    assert write.possible


def test_an_event_carries_a_gap_in_place_of_assumed_edges():
    (write,) = trace("INSERT INTO unknown SELECT a FROM s").lineage.writes

    assert [edge.column for edge in write.assumed] == ["a"]
    assert [gap.kind.value for gap in write.gaps] == ["unknown_schema"]
    assert "columnLineage" not in output_dataset(write, {})["facets"]


def test_an_event_carries_the_slice_in_the_specs_subset_facet():
    (write,) = trace("DELETE FROM t WHERE day >= '2024-01-01' AND day < '2024-02-01'").lineage.writes

    condition = to_plain(output_dataset(write, {}))["outputFacets"]["subset"]["outputCondition"]

    assert (condition["type"], condition["operator"]) == ("binary", "AND")
    assert json.dumps(condition["right"], sort_keys=True) == (
        '{"comparison": "LESS_THAN", "left": {"field": "day", "type": "field"}, '
        '"right": {"type": "literal", "value": "2024-02-01"}, "type": "compare"}'
    )


@pytest.mark.parametrize(
    ("dialect", "literal"),
    [
        ("mysql", '"a\\"b"'),
        ("bigquery", "'''a'b'''"),
        ("oracle", "q'[a'b]'"),
        ("postgres", "$x$a'b$x$"),
        ("spark", "r'a\\'"),
        ("spark", 'r"a\\"'),
        ("clickhouse", "$x$a'b$x$"),
        ("mysql", "0xC0FFEE"),
        ("postgres", "0b1011"),
    ],
)
def test_each_engines_literals_are_masked(dialect, literal):
    assert mask_literals(f"SELECT {literal}, c FROM t", dialect) == "SELECT ?, c FROM t"


def test_an_amount_of_money_is_masked_and_a_parameter_is_not():
    assert mask_literals("SELECT $1234.50, $action", "tsql") == "SELECT $?, $action"
    assert mask_literals("SELECT $1", "postgres") == "SELECT $1"


@pytest.mark.parametrize(
    ("sql", "views"),
    [
        ("CREATE VIEW v AS SELECT a FROM s; CREATE MATERIALIZED VIEW m AS SELECT a FROM s", ["v"]),
        ("CREATE VIEW draft AS SELECT a FROM s; ALTER TABLE draft RENAME TO v", ["v"]),
        ("ALTER VIEW old RENAME TO v; ALTER MATERIALIZED VIEW m RENAME TO n", ["v"]),
        ("CREATE VIEW v AS SELECT a FROM s; DROP VIEW v; CREATE TABLE v AS SELECT a FROM s", []),
    ],
)
def test_only_what_ends_as_a_plain_view_is_marked_as_one(sql, views):
    writes = trace(sql, "postgres", {"s": {"a": "int"}}).lineage.writes
    assert writes
    assert [each.dataset.name for each in writes if each.is_view] == views


@pytest.mark.parametrize(
    ("dialect", "change", "expected"),
    [
        ("postgres", "ALTER COLUMN a TYPE numeric(9, 2) USING a / 100", ("a", "numeric(9, 2)")),
        ("snowflake", "ALTER a SET DATA TYPE text", ("a", "text")),
        ("mysql", "MODIFY a bigint NOT NULL", ("a", "bigint")),
        ("mysql", "CHANGE a b bigint", ("b", "bigint")),
        ("spark", "CHANGE COLUMN a TYPE bigint", ("a", "bigint")),
        ("tsql", "ALTER COLUMN a bigint NULL", ("a", "bigint")),
        ("postgres", "ALTER a SET NOT NULL", ("a", "int")),
        ("postgres", "ALTER a DROP DEFAULT", ("a", "int")),
        ("postgres", "ALTER a RESTART WITH 5", ("a", "int")),
        ("oracle", "MODIFY a DEFAULT 0", ("a", "int")),
        ("spark", "ALTER COLUMN a COMMENT 'x'", ("a", "int")),
        ("clickhouse", "MODIFY COLUMN a CODEC(ZSTD)", ("a", "int")),
        ("clickhouse", "MODIFY COLUMN a String CODEC(ZSTD)", ("a", "String")),
        ("oracle", "MODIFY a ENCRYPT IDENTIFIED BY hidden", ("a", "int")),
        ("oracle", "MODIFY (a NUMBER(9))", ("a", "NUMBER(9)")),
        ("mysql", "CHANGE a type varchar(9)", ("type", "varchar(9)")),
        ("spark", "CHANGE COLUMN a FIRST", ("a", "int")),
        ("snowflake", "ALTER COLUMN a DROP DEFAULT, COLUMN a TYPE text", ("a", "text")),
        ("snowflake", "ALTER (COLUMN a DROP DEFAULT, a TYPE text)", ("a", "text")),
    ],
)
def test_a_columns_type_follows_an_alteration(dialect, change, expected):
    (write,) = trace(f"CREATE TABLE n (a int); ALTER TABLE n {change}", dialect).lineage.writes
    assert [(each.name.lower(), each.type) for each in write.schema] == [expected]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER COLUMN s.x TYPE bigint",
        "CHANGE COLUMN s.x TYPE bigint",
        "DROP COLUMN `s`.`x`",
        "RENAME COLUMN s.x TO z",
        "ADD COLUMNS (s.z int)",
    ],
)
def test_a_change_inside_a_struct_leaves_the_other_columns_alone(change):
    script = f"CREATE TABLE n (s struct<x:int, y:int>, x int); ALTER TABLE n {change}"
    (write,) = trace(script, "spark").lineage.writes
    assert [(each.name, each.type) for each in write.schema] == [("s", None), ("x", "int")]
