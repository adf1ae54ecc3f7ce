from datetime import datetime, timedelta, timezone

from lineage_emitters.config.sources import Source
from lineage_emitters.health.verdicts import State, Verdict
from support.estate import NAMESPACE, gap_kinds, table


def admitting(kind, dataset=None, *columns):
    about = (
        {"dataset": {"namespace": NAMESPACE, "name": dataset}, "columns": list(columns)} if dataset else {}
    )
    return {"lineageEmitters_gaps": {"gaps": [{"kind": kind, "message": f"it is {kind}", **about}] * 2}}


def traced(answer):
    return {each["dataset"]["name"]: (each["traced"], each["columns"]) for each in answer["datasets"]}


def reasons(answer):
    return {each["reason"]: (each["runs"], each["datasets"]) for each in answer["reasons"]}


def test_columns_count_by_each_datasets_last_write_and_gaps_by_their_runs(estate):
    estate.run("whole", "raw", table("whole", "a b"), 1)
    estate.run("whole", "raw", table("whole", lineage={"a": "raw.a", "b": ""}), 2)
    estate.run("foreign", "raw", table("foreign", "a b c", lineage={"a": "raw.a"}), 2)
    estate.run("blind", "raw", table("blind", "a b"), 2)
    estate.run("shapeless", "raw", "shapeless", 2)
    for at in (2, 3):
        ours = table("ours", lineage={"a": "raw.a", "b": "raw.b"})
        estate.run("ours", "raw", ours, at, source="dbt/shop", **admitting("untraced_column", "ours", "b"))
    estate.run("shell", at=3, source="airflow/dag", **admitting("unobserved"))

    answer = estate.report("coverage")

    assert traced(answer) == {
        "whole": (2, 2),
        "foreign": (1, 3),
        "blind": (0, 2),
        "shapeless": (None, None),
        "ours": (1, 2),
    }
    assert reasons(answer) == {
        "untraced_column": (2, 1),
        "unobserved": (1, 0),
        "no_column_lineage": (None, 3),
        "no_schema": (None, 1),
    }
    summary = answer["summary"]
    assert (summary["columns_share"], summary["runs"], summary["runs_with_gaps"]) == (4 / 9, 8, 3)
    assert reasons(estate.report("coverage", "ours")) == {"untraced_column": (2, 1)}
    assert traced(estate.report("coverage", "whole", until=1.5)) == {"whole": (0, 2)}


def test_plain_ddl_changes_no_figure_and_a_dropped_table_has_none(estate):
    estate.run("a", "raw", table("a", lineage={"x": "raw.x"}), 1)
    estate.run("b", "raw", table("b", "x"), 1)
    estate.run("ddl", outputs=[table("a", "x", operation="ALTER"), table("b", operation="DROP")], at=2)

    assert traced(estate.report("coverage")) == {"a": (1, 1)}


def test_sources_that_should_emit_are_counted_apart_from_the_undeclared(estate):
    now = datetime.now(timezone.utc)
    states = {"dbt/shop": State.HEALTHY, "dbt/gone": State.SILENT, "dbt/off": State.PAUSED}
    estate.judge = lambda names: [
        Verdict(
            source=Source(name=name, grace=timedelta(1), since=now), state=state, summary="", last_seen=now
        )
        for name, state in states.items()
    ]
    estate.run("a", "raw", "a", source="dbt/shop")
    estate.run("b", "raw", "b", source="script/fix")

    answer = estate.report("coverage")

    assert [answer["summary"][f"sources_{key}"] for key in ("expected", "emitting", "undeclared")] == [
        2,
        1,
        1,
    ]
    assert [(each["name"], each["runs"]) for each in answer["sources"] if each["emits"]] == [
        ("dbt/shop", 1),
        ("script/fix", 1),
    ]
    assert "silent" in reasons(answer)


def test_a_period_with_no_runs_has_no_share_and_says_where_the_runs_are(estate):
    estate.run("a", "raw", table("a", lineage={"x": "raw.x"}), 1)

    answer = estate.report("coverage", since=50)

    assert (answer["summary"]["columns_share"], gap_kinds(answer)) == (None, {"empty"})
    assert "2025-03-01T01:00" in answer["gaps"][0]["message"]
