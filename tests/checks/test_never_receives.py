import pytest

from support.estate import table

RULE = 'dataset = "ml.*"\nnever_receives = ["pii"]\n'
EMAIL = 'pii = ["raw.customers.email"]'
CUSTOMERS = table("shop.raw.customers", "id email country")


def flow(estate, *steps, **given):
    """Each step is a table and its lineage."""
    before = CUSTOMERS
    for at, (name, lineage) in enumerate(steps, 1):
        made = table(f"shop.{name}", lineage={k: v and f"{before['name']}.{v}" for k, v in lineage.items()})
        estate.run(name, before, made, at, source="dbt/shop", **given)
        before = table(made["name"], " ".join(lineage))


def dbt_tags(*tags):
    return {"tags": [{"key": key, "value": value, "field": field} for key, value, field in tags]}


def test_a_tag_follows_renames_and_derivations_and_the_message_shows_the_path(estate):
    flow(estate, ("stage.people", {"mail": "email"}), ("ml.features", {"domain": "mail:TRANSFORMATION"}))
    estate.rule(RULE, EMAIL)
    (violation,) = estate.ask("check")["violations"]
    assert (violation["rule"], violation["dataset"], violation["message"]) == (
        "never_receives",
        "shop.ml.features",
        "it receives pii: shop.raw.customers.email -> shop.stage.people.mail -> shop.ml.features.domain",
    )
    assert [each["column"] for each in violation["path"]] == ["email", "mail", "domain"]


@pytest.mark.parametrize(
    ("how", "by_default", "with_hashes_allowed"),
    [
        ("country", False, False),
        ("email:CONDITIONAL", False, False),
        ("email:WINDOW", False, False),
        ("email:JOIN", False, False),
        ("email:AGGREGATION:masked", False, False),
        ("email:TRANSFORMATION:masked", True, False),
        ("email:AGGREGATION", True, True),
    ],
)
def test_what_stops_a_tag(estate, how, by_default, with_hashes_allowed):
    flow(estate, ("stage.people", {"x": how, "id": "id"}), ("ml.features", {"y": "x"}))
    estate.rule(RULE, EMAIL)
    assert bool(estate.found()) is by_default
    estate.rule(RULE + "allow_hashed = true", EMAIL)
    assert bool(estate.found()) is with_hashes_allowed


def test_a_plain_copy_beside_a_hash_is_the_one_that_is_named(estate):
    flow(estate, ("ml.features", {"a": "email:TRANSFORMATION:masked", "b": "email"}))
    estate.rule(RULE, EMAIL)
    assert estate.found()["shop.ml.features"].endswith(
        "pii: shop.raw.customers.email -> shop.ml.features.b; also in a"
    )


def test_a_run_with_no_column_lineage_cannot_prove_and_nor_can_what_comes_of_it(estate):
    estate.run("notebook", CUSTOMERS, table("shop.stage.people", "a b"))
    estate.run(
        "copy", "shop.stage.people", table("shop.ml.features", lineage={"a": "shop.stage.people.a"}), 2
    )
    counted = table("shop.ml.sizes", lineage={"n": "shop.stage.people.a:AGGREGATION:masked"})
    estate.run("count", "shop.stage.people", counted, 2)
    estate.rule(RULE, EMAIL)
    assert estate.found() == {
        "shop.ml.features": "cannot prove that it is free of pii: notebook read shop.raw.customers, and"
        " column lineage is missing for shop.stage.people: shop.raw.customers.email -> shop.stage.people"
        " -> shop.ml.features.a"
    }


def test_only_the_columns_that_lack_lineage_are_in_doubt(estate):
    estate.run(
        "spark", CUSTOMERS, table("shop.stage.people", "id odd", lineage={"id": "shop.raw.customers.id"})
    )
    for column in ("id", "odd"):
        made = table(f"shop.ml.of_{column}", lineage={"x": f"shop.stage.people.{column}"})
        estate.run(column, "shop.stage.people", made, 2)
    estate.rule(RULE, EMAIL)
    assert list(estate.found()) == ["shop.ml.of_odd"]


def test_it_ends_with_the_edge_and_can_be_seen_as_it_was(estate):
    flow(estate, ("ml.features", {"x": "email"}))
    fixed = table("shop.ml.features", lineage={"x": "shop.raw.customers.country"})
    estate.run("ml.features", CUSTOMERS, fixed, 5, source="dbt/shop")
    estate.rule(RULE, EMAIL)
    assert (list(estate.found()), list(estate.found(at=2))) == ([], ["shop.ml.features"])


def test_it_goes_round_a_cycle_and_through_a_renamed_table(estate):
    flow(estate, ("stage.a", {"x": "email"}), ("stage.b", {"x": "x"}))
    estate.run("back", "shop.stage.b", table("shop.stage.a", lineage={"y": "shop.stage.b.x"}), 3)
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": table("shop.stage.a")}
    estate.run("rename", (), table("shop.ml.a", lifecycleStateChange=change), 4)
    estate.rule(RULE, EMAIL)
    assert estate.ask("check")["violations"][0]["columns"] == ["x", "y"]


@pytest.mark.parametrize(
    "tag",
    [
        '"RAW.Customers.EMAIL"',
        '["customers.e*"]',
        '["*.email"]',
        '["raw.customers.*"]',
        '["raw.customers"]',
        '[{dataset = "postgres://db:5432/shop.raw.customers", column = "email"}]',
    ],
)
def test_the_ways_to_name_a_column(estate, tag):
    flow(estate, ("ml.features", {"x": "email"}))
    estate.rule(RULE, f"PII = {tag}")
    assert list(estate.found()) == ["shop.ml.features"]


def test_a_field_of_a_struct_goes_where_the_struct_does(estate):
    fields = [{"name": "who", "fields": [{"name": "email"}, {"name": "age"}]}]
    raw = table("shop.raw.events", schema={"fields": fields})
    estate.run("a", raw, table("shop.ml.whole", lineage={"x": "shop.raw.events.who"}))
    estate.rule(RULE, 'pii = ["raw.events.who.email"]')
    assert list(estate.found()) == ["shop.ml.whole"]


@pytest.mark.parametrize(
    ("key", "value"), [("pii", "true"), ("PII", "email"), ("class", "pii"), ("classes", '["pii", "gdpr"]')]
)
def test_dbts_tags_and_meta_count_until_dbt_leaves_them_out(estate, key, value):
    people = table(
        "shop.stage.people", "mail age", tags=dbt_tags((key, value, "mail"), ("pii", "false", "age"))
    )
    estate.run("people", (), people, 1)
    for column in ("mail", "age"):
        made = table(f"shop.ml.{column}", lineage={"x": f"shop.stage.people.{column}"})
        estate.run(column, "shop.stage.people", made, 2)
    estate.rule(RULE)
    assert list(estate.found()) == ["shop.ml.mail"]

    estate.run("people", (), table("shop.stage.people", "mail age"), 3)
    assert [each["message"] for each in estate.ask("check")["errors"]] == [
        "never_receives: nothing is tagged 'pii'"
    ]


def test_a_declared_edge_counts(estate):
    flow(estate, ("stage.people", {"mail": "email", "id": "id"}))
    edge = '\n[[edges]]\nfrom = "stage.people"\nkind = "model"\n'
    estate.rule(
        RULE + f'{edge}to = "ml.a"\ncolumns = ["mail"]{edge}to = "ml.b"\ncolumns = ["id"]{edge}to = "ml.c"',
        EMAIL,
    )
    found = estate.found()
    assert {name: message.split()[0] for name, message in found.items()} == {"ml.a": "it", "ml.c": "cannot"}


@pytest.mark.parametrize(
    ("mended", "fires"),
    [
        ({"lineage": {"id": "shop.raw.customers.id"}, "operation": "OVERWRITE"}, False),
        ({"columns": "id", "operation": "ALTER"}, False),
        ({"lineage": {"id": "shop.raw.customers.id"}, "rows": 5}, True),
        ({"lineage": {"id": "shop.ml.features.x"}, "operation": "OVERWRITE"}, True),
        ({"lineage": {"id": "shop.raw.customers.email"}, "operation": "OVERWRITE"}, True),
        ({"columns": "id y", "operation": "ALTER"}, True),
        ({"columns": "x", "operation": "ALTER"}, True),
    ],
)
def test_it_ends_when_another_job_rebuilds_the_table_or_drops_the_column(estate, mended, fires):
    flow(estate, ("ml.features", {"x": "email", "id": "id"}))
    estate.run("mend", (), table("shop.ml.features", **mended), 2, source="script/mend")
    estate.rule(RULE, EMAIL)
    assert bool(estate.found()) is fires


def test_a_copy_that_was_made_before_the_rebuild_still_has_the_tag(estate):
    flow(estate, ("stage.people", {"x": "email"}), ("ml.old", {"x": "x"}))
    clean = table("shop.stage.people", lineage={"x": "shop.raw.customers.id"}, operation="OVERWRITE")
    estate.run("mend", CUSTOMERS, clean, 3, source="script/mend")
    for name, operation in (("new", "OVERWRITE"), ("appended", None)):
        made = table(f"shop.ml.{name}", lineage={"x": "shop.stage.people.x"}, operation=operation)
        estate.run(name, "shop.stage.people", made, 4)
    estate.rule(RULE, EMAIL)
    assert list(estate.found()) == ["shop.ml.appended", "shop.ml.old"]


def test_text_that_fits_a_column_and_a_dataset_tags_both(estate):
    estate.run("count", (), table("mart.daily", "customers", rows=1))
    estate.run("copy", "raw.customers", table("ml.people", lineage={"mail": "raw.customers.email"}))
    estate.rule('dataset = "ml.*"\nnever_receives = ["pii"]', 'pii = "*.customers"')
    assert list(estate.found()) == ["ml.people"]
