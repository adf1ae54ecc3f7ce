"""What a snapshot holds, and how its file is read."""

import random

import pytest

from lineage_emitters.graph.snapshots import names, text
from lineage_emitters.graph.snapshots.model import Dataset, Edge, Feed, Input, Job, Scope, Snapshot
from support import ROOT
from support.estate import table

FORMAT_1 = (ROOT / "tests" / "compat" / "1.snapshot").read_text()
SHOP = """\
lineage-emitters snapshot format 1

dataset postgres://db:5432/mart.totals
  column spent text
  job total airflow/shop
    from postgres://db:5432/raw.orders
      edge amount -> spent aggregation
      key id filter

dataset postgres://db:5432/ml.scores
  column risk text
  job score airflow/shop
    from postgres://db:5432/mart.totals table

dataset postgres://db:5432/raw.orders
  column id int
  column amount int
  column note text
  job load airflow/shop

end
"""


def test_it_is_the_same_after_more_runs_and_in_any_order_of_events(shop):
    assert shop.text() == SHOP
    shop.load(at=5)
    shop.build(at=6)
    assert shop.text() == SHOP

    other = type(shop)()
    other.events = random.Random(1).sample(shop.events, len(shop.events))
    assert other.text() == SHOP


def test_it_holds_what_stood_at_a_time_or_has_run_since(shop):
    shop.load("id:int", at=5)
    assert shop.text(at=4) == SHOP
    assert text.read(shop.text(since=4)).jobs() == {Job("load", "airflow/shop")}


def test_a_job_that_only_made_an_empty_table_or_failed_is_left_out(shop):
    shop.run("set_up", (), table("raw.spare", "id", operation="CREATE"), 3, source="airflow/shop")
    shop.run("broken", (), table("raw.other", "id"), 3, state="FAIL")
    assert shop.text() == SHOP


def test_a_table_for_each_day_is_one_entry(shop):
    for day in (1, 2):
        shop.run("export", "raw.orders", table(f"out.orders_2025030{day}", "id"), 5 + day)
    assert [each for each in text.read(shop.text()).datasets if "out." in each] == [
        "postgres://db:5432/out.orders_{date}"
    ]


@pytest.mark.parametrize(
    ("address", "portable"),
    [
        ("/src/shop/data/a.csv", "./data/a.csv"),
        ("/src/shopping/a.csv", "/src/shopping/a.csv"),
        ("duckdb:///src/shop/dev.duckdb/dev.main.a", "duckdb://./dev.duckdb/dev.main.a"),
        ("s3://src/shop/a", "s3://src/shop/a"),
    ],
)
def test_a_path_in_the_checkout_is_relative(address, portable):
    assert names.Roots(["/src/shop"]).portable(address) == portable


def test_a_file_of_format_1_opens_whole():
    assert text.written(text.read(FORMAT_1)) == FORMAT_1


def test_comments_indentation_and_the_order_of_blocks_make_no_difference():
    heading, *blocks, end = SHOP.split("\n\n")
    edited = "\n# mine\n".join([heading, *reversed(blocks), end]).replace("  ", "\t")
    assert text.written(text.read(edited)) == SHOP


def test_any_name_comes_back_as_it_was():
    pick = random.Random(11)

    def word():
        return "".join(pick.choices('ab "\\#\n\r\t\x1b\u2028\xa0é<=>-', k=pick.randint(1, 9)))

    for _ in range(300):
        source, target = word() + "1", word() + "2"
        feed = Feed({source: Input(edges={Edge(word(), word(), word()), Edge(word(), "", word())})}, {word()})
        made = Dataset(word(), word(), {word()}, {word(): word()}, {Job(word(), word()): feed})
        snapshot = Snapshot({source: Dataset(), target: made}, Scope())
        assert text.read(text.written(snapshot)) == snapshot


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "  column id int\n",
            "<<<<<<< HEAD\n  column id int\n=======\n>>>>>>> b\n",
            "merge-conflict marks.* 16",
        ),
        ("format 1", "format 2", "format 2, which is newer than 1"),
        ("lineage-emitters snapshot", "something else", "is no snapshot"),
        ("\nend\n", "", "cut short"),
        ("column note", "colum note", "line 18: .*did you mean 'column'"),
        ("column note", "column id", "listed twice"),
        ("amount -> spent", "amount spent", "line 7: expected `edge COLUMN -> COLUMN HOW`"),
        ("  job total airflow/shop\n", "", "`from` must stand under `job`"),
        ("column note", 'column "note', "a quote is not closed"),
        (SHOP, " \n", "is empty"),
    ],
)
def test_a_damaged_file_says_what_is_wrong_and_where(old, new, said):
    with pytest.raises(text.Unreadable, match=said):
        text.read(SHOP.replace(old, new))
