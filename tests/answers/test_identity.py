"""Which names are one node, and what lineage.toml adds."""

import pytest

from lineage_emitters.answers import Unanswerable, Unknown
from lineage_emitters.config.entries import DeclarationError
from support.estate import NAMESPACE, gap_kinds, names, of, table


def located(path, name):
    link = {"namespace": "hive://store:9083", "name": name, "type": "TABLE"}
    return table(path, namespace="s3://lake", symlinks={"identifiers": [link]})


def renamed(old, new):
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": NAMESPACE, "name": old}}
    return [table(old, operation="DROP"), table(new, lifecycleStateChange=change)]


def jobs_in(history):
    return [each["job"]["name"] for each in history["writes"]]


def test_a_location_and_its_table_are_one_node(estate):
    estate.run("query", table("shop.orders", namespace="hive://store:9083"), "mart")
    estate.run("spark", "raw", located("tables/orders", "shop.orders"))

    answer = estate.ask("why", "mart")

    assert names(answer) == {"tables/orders", "raw"}
    assert of(answer, "tables/orders")["label"] == "shop.orders"
    assert estate.down("shop.orders") == estate.down("s3://lake/tables/orders") == {"mart"}


def test_a_table_that_has_moved_is_shown_where_it_was_then(estate):
    estate.run("spark", "raw", located("z/old", "shop.orders"), 1)
    estate.run("spark", "raw", located("a/new", "shop.orders"), 2)

    assert (estate.down("raw", at=1), estate.down("raw")) == ({"z/old"}, {"a/new"})


def test_two_spellings_are_one_node_and_a_lone_one_is_shown_as_it_came(estate):
    estate.run("write", table("raw", namespace="postgres://DB"), table("files", namespace="s3a://lake"))
    estate.run("read", table("/files/day=1", namespace="s3://lake"), "mart")

    assert [each["address"] for each in estate.ask("why", "mart")["datasets"]] == [
        "s3://lake/files",
        "postgres://DB/raw",
    ]


def test_an_alias_joins_the_events_of_any_emitter(estate):
    estate.run("write", "raw", table("orders", namespace="postgres://bouncer:6432"))
    estate.run("read", "orders", "mart")
    assert estate.up("mart") == {"orders"}

    estate.aliases = {"postgres://bouncer:6432": NAMESPACE}

    answer = estate.ask("why", "mart")
    assert (names(answer), of(answer, "orders")["namespace"]) == ({"orders", "raw"}, NAMESPACE)


def test_a_password_in_a_namespace_is_in_no_answer(estate):
    estate.run("job", table("raw", namespace="postgres://app:hunter2secret@db:5432"), "out")

    assert "hunter2secret" not in str(estate.ask("why", "out"))


def test_a_renamed_table_keeps_its_history_and_its_readers(estate):
    estate.run("load", "raw", "old", 1)
    estate.run("report", "old", "mart", 2)
    estate.run("migrate", "old", renamed("old", "new"), 3)

    assert (estate.down("raw"), estate.down("raw", at=2)) == ({"new", "mart"}, {"old", "mart"})
    assert (
        jobs_in(estate.ask("history", "new")) == jobs_in(estate.ask("history", "old")) == ["migrate", "load"]
    )
    assert estate.ask("why", "new")["dataset"]["dropped"] is False
    assert ("renamed", "new") in estate.changes("new")


def test_a_new_table_under_the_old_name_is_another(estate):
    estate.run("first", "raw", "orders", 1)
    estate.run("migrate", "", renamed("orders", "backup"), 2)
    estate.run("second", "other", "orders", 3)

    assert "backup" not in estate.up("orders")
    assert jobs_in(estate.ask("history", "backup")) == ["migrate", "first"]


def test_a_table_that_is_renamed_and_renamed_back_is_one(estate):
    estate.run("load", "raw", "a", 1)
    estate.run("there", "", renamed("a", "b"), 2)
    estate.run("back", "", renamed("b", "a"), 3)

    assert (estate.down("raw", at=2), estate.down("raw")) == ({"b"}, {"a"})


def test_a_declared_rename_joins_two_names(estate):
    estate.run("old_model", "raw", "old", 1)
    estate.run("new_model", "raw", "new", 2)
    estate.toml = '[[renames]]\nfrom = "old"\nto = "new"'

    assert (estate.down("raw"), jobs_in(estate.ask("history", "new"))) == (
        {"new"},
        ["new_model", "old_model"],
    )


def test_a_table_that_looks_like_one_that_stopped_is_only_offered_as_its_rename(estate):
    estate.run("model", "raw", table("old", "id amount"), 1)
    estate.run("model", "raw", table("new", "id amount"), 2)
    estate.run("fellow", "raw", table("copy", "id amount"), 3)

    assert (estate.changes("new"), estate.changes("copy")) == ([("possible_rename", "new")], [])
    assert len(estate.ask("history", "new")["writes"]) == 1


@pytest.mark.parametrize("is_executed", [True, False])
def test_a_renamed_column_keeps_its_sources_and_its_readers(estate, is_executed):
    estate.run("load", "raw", table("orders", lineage={"id": "raw.id", "amt": "raw.cents"}), 1, source="s/s")
    estate.run("report", "orders", table("mart", lineage={"sum": "orders.amt"}), 2, source="s/s")
    lineage = {"amount": "orders.amt"} if is_executed else None
    estate.run(
        "migrate", "orders", table("orders", "id amount", lineage=lineage, operation="ALTER"), 3, source="s/s"
    )
    estate.toml = '[[renames]]\ndataset = "orders"\nfrom = "amt"\nto = "amount"' * (not is_executed)

    assert of(estate.ask("why", "orders", column="amount"), "raw")["columns"] == ["cents"]
    assert estate.down("orders", column="amount") == {"mart"}
    assert estate.ask("history", "orders")["schema_changes"][0]["message"].endswith("renamed amt to amount")


def test_a_column_that_only_looks_renamed_is_offered_as_a_possibility(estate):
    estate.run("load", "raw", table("orders", "id amt:int"), 1)
    estate.run("load", "raw", table("orders", "id amount:int"), 2)

    assert [each["message"] for each in estate.ask("history", "orders")["schema_changes"]] == [
        "schema changed: added amount (int); removed amt (int); amount is possibly amt, renamed"
    ]


def test_a_declared_edge_is_walked_and_shown_as_declared(estate):
    estate.run("job", "raw", table("shop.mart", lineage={"sum": "raw.amount", "id": "raw.id"}))
    estate.toml = """
        [[edges]]
        from = "sftp://vendor/out/feed.csv"
        to = "raw"
        [[edges]]
        from = "mart"
        to = "Weekly revenue"
        kind = "dashboard"
        owner = "finance"
        columns = ["sum"]
    """

    answer = estate.ask("impact", "feed.csv")

    assert [edge["declared"] for edge in answer["edges"]] == [False, True, True]
    assert [(each["name"], each["owners"]) for each in answer["consumers"]] == [
        ("Weekly revenue", ["finance"])
    ]
    assert estate.ask("impact", "raw", column="id")["consumers"] == []
    assert (estate.up("weekly revenue"), answer["gaps"]) == ({"shop.mart", "raw", "/out/feed.csv"}, [])


@pytest.mark.parametrize(("source", "said"), [("ordrs", "no event names"), ("orders", "could mean several")])
def test_a_declared_edge_that_names_nothing_or_several_is_a_gap(estate, source, said):
    estate.run("job", "a.orders b.orders", "out")
    estate.toml = f'[[edges]]\nfrom = "{source}"\nto = "out"'

    answer = estate.ask("why", "out")

    assert gap_kinds(answer) == {"declaration"}
    assert said in answer["gaps"][0]["message"]


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('[edges]\nfrom = "a"', r"must start with \[\[edges\]\]"),
        ('[[edges]]\nfrom = "a"', r"\[\[edges\]\] 1: it needs to"),
        ('[[edges]]\nsource = "a"\nto = "b"', "unknown key 'source'; did you mean 'from'"),
        ('[[edges]]\nfrom = ["a", "b"]\nto = "c"\ncolumns = ["x"]', "from must be one dataset"),
        ('[[edges]]\nfrom = 1\nto = "c"', "from must be a dataset's name"),
        ('[[edges]]\nfrom = "a"\nto = "c"\nurl = "javascript:alert(1)"', "url must be an http or https URL"),
        ('[[renames]]\nfrom = "a"\nto = "a"', "from and to are the same"),
    ],
)
def test_a_mistake_in_a_declaration_is_named(estate, toml, said):
    estate.toml = toml

    with pytest.raises(DeclarationError, match=said):
        estate.setting()


@pytest.mark.parametrize(
    "short", ["orders", "raw.orders", "shop.raw.orders", "RAW.Orders", f"{NAMESPACE}/shop.raw.orders"]
)
def test_whole_trailing_parts_name_a_dataset(estate, short):
    estate.run("job", "shop.raw.orders shop.raw.backorders", "out")

    assert estate.ask("impact", short)["dataset"]["name"] == "shop.raw.orders"


def test_a_short_name_that_is_not_unique_lists_the_candidates(estate):
    estate.run("job", "shop.raw.orders", "shop.mart.orders")

    with pytest.raises(Unanswerable, match="could mean 2 datasets") as refusal:
        estate.ask("impact", "orders")

    assert refusal.value.candidates == [f"{NAMESPACE}/shop.mart.orders", f"{NAMESPACE}/shop.raw.orders"]


@pytest.mark.parametrize("wrong", ["ordrs", "ders", "raw.order", "mart.orders", "orders.amount"])
def test_an_unknown_dataset_is_refused_with_the_nearest_names(estate, wrong):
    estate.run("job", "shop.raw.orders", "customers")

    with pytest.raises(Unknown) as refusal:
        estate.ask("impact", wrong)

    assert refusal.value.candidates[0] == f"{NAMESPACE}/shop.raw.orders"


def test_what_feeds_a_name_that_is_used_again_reaches_the_renamed_table_only_with_a_gap(estate):
    estate.run("set aside", "", renamed("orders", "orders_old"), 1)
    estate.run("anew", "other", "orders", 2)

    assert gap_kinds(estate.ask("impact", "other")) == {"replaced"}


def test_pruning_does_not_join_a_renamed_table_with_the_one_that_took_its_name(estate):
    estate.run("first", "a", "orders", 1)
    estate.run("set aside", "", renamed("orders", "orders_old"), 2)
    estate.run("anew", "b", "orders", 3)
    estate.run("anew", "b", "elsewhere", 4)
    estate.run("tidy", "", table("orders", operation="DROP"), 5)

    estate.prune(10)

    assert estate.down("a") == {"orders", "orders_old"}


def test_pruning_keeps_a_table_that_only_a_declared_edge_rests_on(estate):
    estate.toml = '[[edges]]\nfrom = "old"\nto = "Sales"\nkind = "dashboard"'
    estate.run("job", "a", "old", 1)
    estate.run("job", "a", "new", 2)

    estate.prune(10)

    assert [each["name"] for each in estate.ask("impact", f"{NAMESPACE}/old")["consumers"]] == ["Sales"]


@pytest.mark.parametrize("declared", ["postgres://main:5432/old", "old"])
def test_pruning_finds_a_declared_edges_table_through_the_aliases(estate, declared):
    estate.aliases = {NAMESPACE: "postgres://main:5432", "postgres://bouncer:6432": "postgres://main:5432"}
    estate.toml = f'[[edges]]\nfrom = "{declared}"\nto = "Sales"\nkind = "dashboard"'
    estate.run("job", "a", table("old", namespace="postgres://bouncer:6432"), 1)
    written = estate.run("job", "a", "old", 2)
    estate.run("job", "a", "new", 3)

    estate.prune(10)

    assert of(estate.ask("why", "Sales"), "old")["run"]["id"] == written


def test_pruning_keeps_the_write_that_took_an_old_name_under_an_alias(estate):
    bouncer = "postgres://bouncer:6432"
    estate.aliases = {bouncer: NAMESPACE}
    estate.run("first", "a", "orders", -5)
    estate.run("set aside", "", renamed("orders", "orders_old"), -4)
    estate.run("anew", "b", table("orders", namespace=bouncer), -3)
    estate.run("anew", "b", "elsewhere", -2)
    estate.run("tidy", "", table("orders", namespace=bouncer, operation="DROP"), -1)
    assert estate.down("a") == {"orders", "orders_old"}

    estate.prune(10)

    assert estate.down("a") == {"orders", "orders_old"}


def test_history_at_a_time_shows_a_write_under_way_by_any_name(estate):
    estate.aliases = {NAMESPACE: "postgres://main:5432"}
    stream = estate.run("job", "a", table("out", rows=1), 1, "RUNNING", source="spark/app")
    estate.then(stream, "COMPLETE", 3, "a", table("out", rows=2))

    assert [each["state"] for each in estate.ask("history", "out", at=2)["writes"]] == ["RUNNING"]
