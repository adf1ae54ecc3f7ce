"""What one snapshot breaks of another, and the Markdown that says so."""

from lineage_emitters.cli import snapshot_text
from lineage_emitters.graph.snapshots import comparing, report, text
from support.estate import table


def diff(old, new):
    proposal = comparing.of_runs(text.read(old), text.read(new))
    return {"file": "lineage.snapshot", "with": "runs", "from": "journal", **report.diff(proposal)}


def breaks(answer):
    return {(each["dataset"]["name"], each["column"], each["certain"]) for each in answer["breaks"]}


def after_loading(shop, columns):
    old = shop.text()
    shop.load(columns, at=5)
    return diff(old, shop.text())


def test_a_removed_column_breaks_what_comes_from_it_and_may_break_who_hides_its_reads(shop):
    assert breaks(after_loading(shop, "id:int note")) == {
        ("mart.totals", "spent", True),
        ("ml.scores", None, False),
    }


def test_a_removed_key_breaks_the_whole_of_its_readers(shop):
    assert breaks(after_loading(shop, "amount:int note")) == {
        ("mart.totals", None, True),
        ("ml.scores", None, True),
    }


def test_a_new_type_may_break(shop):
    answer = after_loading(shop, "id:int amount:text note")
    assert breaks(answer) == {("mart.totals", "spent", False), ("ml.scores", None, False)}
    assert "- Retyped: `raw.orders.amount` from `int` to `text`" in snapshot_text.markdown(answer)


def test_an_unused_column_and_a_new_one_break_nothing(shop):
    answer = after_loading(shop, "id:int amount:int day:date")
    assert answer["breaks"] == []
    assert snapshot_text.markdown(answer).split("\n\n") == [
        "## Lineage: nothing breaks",
        "`lineage.snapshot` against what ran.",
        "### Columns",
        "- Removed: `raw.orders.note` (`text`)\n- Added: `raw.orders.day` (`date`)",
    ]


def test_jobs_that_have_not_run_are_taken_from_the_snapshot(shop):
    branch = type(shop)()
    branch.load("id:int note")
    answer = diff(shop.text(), branch.text())
    assert ("mart.totals", "spent", True) in breaks(answer)
    assert ([each["name"] for each in answer["unseen"]], answer["datasets"]) == (["score", "total"], [])


def test_an_edge_is_removed_only_where_the_new_run_has_column_lineage(shop):
    old = shop.text()
    shop.run("total", "raw.orders", table("mart.totals", "spent"), 5, source="airflow/shop")
    assert diff(old, shop.text())["edges"] == []

    moved = table("mart.totals", lineage={"spent": "raw.orders.note"}, keys="raw.orders.id")
    shop.run("total", "raw.orders", moved, 6, source="airflow/shop")
    assert [(each["change"], each["from"]["column"]) for each in diff(old, shop.text())["edges"]] == [
        ("removed", "amount"),
        ("added", "note"),
    ]


def test_names_stay_text_in_markdown(shop):
    old = shop.text()
    odd = table("raw.orders", "id:int amount:int note")
    odd["facets"]["schema"]["fields"].append({"name": "a`\n# <b>@all {0}", "type": "[x](y)"})
    shop.run("load", (), odd, 5, source="airflow/shop")
    last = snapshot_text.markdown(diff(old, shop.text())).splitlines()[-1]
    assert last == "- Added: `` raw.orders.a`\\n# <b>@all {0} `` (`[x](y)`)"


def test_a_long_diff_fits_a_comment_and_keeps_what_breaks(shop):
    said = snapshot_text.markdown(after_loading(shop, " ".join(f"column_{at}" for at in range(5000))))
    assert len(said.encode()) <= snapshot_text.MAX_MARKDOWN
    assert "`mart.totals.spent` comes from `raw.orders.amount`, which is removed" in said
    assert "more lines, which `--json` has" in said
