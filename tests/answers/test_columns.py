"""Walks by column, and where they fall back to tables."""

import pytest

from lineage_emitters.answers import Unknown
from support.estate import NAMESPACE, gap_kinds, names, of, table

ORDERS = table("orders", "id amount status note")


@pytest.fixture
def shop(estate):
    paid = table("paid", lineage={"id": "orders.id", "total": "orders.amount"}, keys="orders.status")
    estate.run("pay", ORDERS, paid)
    estate.run("ids", "paid", table("ids", lineage={"id": "paid.id"}))
    estate.run("sums", "paid", table("sums", lineage={"sum": "paid.total:AGGREGATION"}))
    return estate


def gap(kind, dataset, message="no", columns=None):
    named = {"namespace": NAMESPACE, "name": dataset}
    return {"gaps": [{"kind": kind, "message": message, "dataset": named, "columns": columns}]}


def test_a_column_affects_only_the_columns_that_it_flows_into(shop):
    answer = shop.ask("impact", "orders", column="amount")

    assert {each["name"]: each["columns"] for each in answer["datasets"]} == {
        "paid": ["total"],
        "sums": ["sum"],
    }
    assert answer["gaps"] == []


def test_an_unused_column_affects_nothing(shop):
    assert shop.down("orders", column="note") == set()


def test_a_key_affects_the_whole_output_and_all_that_reads_it(shop):
    answer = shop.ask("impact", "orders", column="status")

    assert {(each["name"], each["columns"], each["via"]) for each in answer["datasets"]} == {
        (name, None, "key") for name in ("paid", "ids", "sums")
    }


def test_why_follows_a_columns_sources_and_the_keys_that_picked_its_rows(shop):
    answer = shop.ask("why", "sums", column="sum")

    assert of(answer, "orders")["columns"] == ["amount", "status"]
    assert answer["edges"][0]["columns"] == [("amount", "total", "IDENTITY"), ("status", None, "FILTER")]


def test_without_column_lineage_it_falls_back_to_tables_and_says_so(shop):
    shop.run("blind", "sums", table("report", "x"))
    shop.run("after", "report", table("last", lineage={"y": "report.x"}))

    down, up = shop.ask("impact", "orders", column="amount"), shop.ask("why", "last", column="y")

    assert (of(down, "last")["via"], of(up, "orders")["via"]) == ("table", "table")
    assert gap_kinds(down) == gap_kinds(up) == {"no_column_lineage"}
    assert shop.ask("impact", "orders")["gaps"] == []


def test_a_column_that_another_emitter_leaves_out_may_come_from_anything(estate):
    estate.run("job", ORDERS, table("out", "id mystery", lineage={"id": "orders.id"}))

    assert of(estate.ask("impact", "orders", column="note"), "out")["columns"] == ["mystery"]
    assert of(estate.ask("why", "out", column="mystery"), "orders")["via"] == "table"
    assert estate.ask("why", "out", column="id")["gaps"] == []


@pytest.mark.parametrize(
    ("said", "affected"),
    [
        (None, set()),
        (gap("untraced_column", "out", columns=["other"]), {"out"}),
        (gap("untraced_column", "out"), {"out"}),
        (gap("unknown_schema", "out", "not all of its columns can be listed"), {"out"}),
        (gap("unknown_schema", "out", "the columns of out could not be read"), set()),
    ],
)
def test_our_own_emitters_name_what_they_could_not_trace(estate, said, affected):
    out = table("out", "id other", lineage={"id": "orders.id"})
    estate.run("job", ORDERS, out, source="airflow/dag", **({"lineageEmitters_gaps": said} if said else {}))

    assert estate.down("orders", column="note") == affected


def test_a_reader_whose_sql_was_not_all_understood_is_a_gap_where_it_seems_unaffected(estate):
    said = {"gaps": [{"kind": "unparsed_sql", "message": "statement 2 was not understood"}]}
    estate.run(
        "job", ORDERS, table("out", lineage={"id": "orders.id"}), source="s/s", lineageEmitters_gaps=said
    )

    answer = estate.ask("impact", "orders", column="note")

    assert (names(answer), gap_kinds(answer)) == (set(), {"unparsed_sql"})


def test_an_emitter_that_reports_no_keys_for_sql_that_has_them_is_a_gap(estate):
    estate.run(
        "job", ORDERS, table("out", lineage={"id": "orders.id"}), sql="select id from orders where status"
    )

    assert gap_kinds(estate.ask("impact", "orders", column="status")) == {"no_keys"}


def test_one_run_with_two_statements_joins_only_what_its_column_lineage_joins(estate):
    estate.run("task", "a b", [table("x", lineage={"v": "a.v"}), table("y", lineage={"v": "b.v"})])

    assert (estate.down("a"), estate.up("y")) == ({"x"}, {"b"})


def test_several_inputs_and_outputs_without_it_are_joined_as_an_assumption(estate):
    estate.run("task", "a b", "x y")

    answer = estate.ask("impact", "a")

    assert (names(answer), gap_kinds(answer)) == ({"x", "y"}, {"assumed"})


def test_plain_ddl_beside_an_insert_comes_from_nothing(estate):
    outputs = [table("empty", "v", operation="CREATE"), table("x", lineage={"v": "a.v"}, rows=1)]
    estate.run("task", "a", outputs, source="airflow/dag")

    assert estate.down("a") == {"x"}


@pytest.mark.parametrize("lineage", [{"n": ""}, {"n": "", "sum": "orders.amount:AGGREGATION"}])
def test_a_count_of_rows_rests_on_its_table_and_on_none_of_its_columns(estate, lineage):
    estate.run("count", ORDERS, table("counts", lineage=lineage), source="dbt/shop")

    assert estate.up("counts", column="n") == {"orders"}
    assert estate.down("orders", column="note") == set()


def test_a_constant_comes_from_nothing(estate):
    estate.run("job", ORDERS, table("out", lineage={"id": "orders.id", "one": ""}))

    assert estate.up("out", column="one") == set()


def test_emitters_that_differ_in_case_name_one_column_but_a_table_that_has_both_has_two(estate):
    estate.run("up", "raw", table("loud", lineage={"AMOUNT": "raw.amount"}))
    estate.run("down", "loud", table("quiet", lineage={"amount": "loud.amount"}))
    estate.run("both", table("twins", "a A"), table("one", lineage={"x": "twins.A"}))

    assert estate.down("raw", column="Amount") == {"loud", "quiet"}
    assert (estate.down("twins", column="a"), estate.down("twins", column="A")) == (set(), {"one"})


def test_a_field_of_a_struct_is_affected_with_the_struct(estate):
    nested = {"fields": [{"name": "address", "fields": [{"name": "city"}, {"name": "zip"}]}]}
    estate.run("copy", table("people", schema=nested), table("copy", lineage={"address": "people.address"}))

    assert estate.down("people", column="address.city") == {"copy"}


def test_the_specs_lineage_facet_says_what_went_where(estate):
    def source(name, **more):
        return {"namespace": NAMESPACE, "name": name, "type": "DATASET", **more}

    entries = [
        {**source("x"), "fields": {"v": {"inputs": [source("a", field="v")]}}},
        {**source("y"), "inputs": [source("b")]},
    ]
    estate.run("task", [table("a", "v w"), "b"], "x y", job_facets={"lineage": {"entries": entries}})

    assert [estate.down("a", column="v"), estate.down("a", column="w"), estate.down("b")] == [
        {"x"},
        set(),
        {"y"},
    ]


def test_an_unknown_column_is_refused_with_the_nearest(shop):
    with pytest.raises(Unknown, match="orders has no column amont") as refusal:
        shop.ask("impact", "orders", column="amont")

    assert refusal.value.candidates == ["amount"]


def test_a_column_that_has_been_dropped_can_still_be_asked_about(estate):
    estate.run("load", "raw", table("orders", "id note"), 1)
    estate.run("use", "orders", table("notes", lineage={"note": "orders.note"}), 2)
    estate.run("load", "raw", table("orders", "id"), 3)

    assert estate.down("orders", column="note") == {"notes"}


def test_any_column_of_a_dataset_whose_columns_nobody_names_falls_back(estate):
    estate.run("job", "a", "b")

    answer = estate.ask("impact", "a", column="anything")

    assert (names(answer), gap_kinds(answer)) == ({"b"}, {"no_column_lineage"})


def test_a_column_that_only_a_reader_knows_of_falls_back_to_table_level(estate):
    estate.run("copy", table("a", "x y"), table("b", "", lineage={"x": "a.x"}))
    assert estate.down("a", column="y") == set()
    estate.run("use", table("b", "x y"), table("c", lineage={"y": "b.y"}), 2)

    for answer, reached in (
        (estate.ask("impact", "a", column="y"), {"b", "c"}),
        (estate.ask("why", "c", column="y"), {"b", "a"}),
    ):
        assert (names(answer), gap_kinds(answer)) == (reached, {"no_column_lineage"})
    assert estate.ask("why", "b", column="x")["gaps"] == []


@pytest.mark.parametrize(
    "outputs",
    [
        [table("b", keys="a.k")],
        [table("b", lineage={"y": "a.*"})],
        [table("b", "y z", lineage={"z": "other.k"}), table("beside", lineage={"x": "a.x"})],
    ],
    ids=["only keys", "a star", "an untraced column whose source another output names"],
)
def test_lineage_that_says_too_little_does_not_pass_for_no_impact(estate, outputs):
    estate.run("job", [table("a", "x y k"), "other"], outputs)

    answer = estate.ask("impact", "a", column="y")

    assert names(answer) == {"b"}
    assert "no_column_lineage" in gap_kinds(answer)


@pytest.mark.parametrize("name", ["x", "X", "a\tb", "a\nb\r", "größe", "IDENTITY", "x0"])
def test_any_name_of_a_column_is_followed_and_no_other_with_it(estate, name):
    def fed(column):
        return {"inputFields": [{"namespace": NAMESPACE, "name": "a", "field": column}]}

    estate.run("job", "a", table("b", columnLineage={"fields": {name: fed(name), "xx": fed("xx")}}))

    for question, dataset in (("impact", "a"), ("why", "b")):
        assert [each["columns"] for each in estate.ask(question, dataset, column=name)["datasets"]] == [
            [name]
        ]
