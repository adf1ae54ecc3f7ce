import math
import random

import pytest

from lineage_emitters.graph import drift
from support.estate import table

WEEKLY = [400, 300, 1000, 1050, 980, 1020, 990]  # From a Saturday.


def daily(estate, counts, **given):
    for day, rows in enumerate(counts):
        estate.run("load", (), table("t", rows=rows), 24 * day + 2, source="airflow/d", **given)


def history(chance):
    """Four to eight weeks of a daily job with a weekend dip, growth, noise and an odd bad run."""
    base, growth, noise = 10 ** chance.uniform(2, 7), chance.uniform(-0.005, 0.01), chance.uniform(0.02, 0.1)
    week = [chance.uniform(0.85, 1.15) for _ in range(5)] + [chance.uniform(0.2, 0.7)] * 2
    first, points = chance.randrange(7), []
    for day in range(first, first + chance.randint(29, 57)):
        rows = base * week[day % 7] * math.exp(growth * day + chance.gauss(0, noise))
        points.append((day * 86_400 + chance.uniform(0, 1_800), round(rows)))
    *earlier, last = points
    return [
        (time, rows * (chance.choice([0, 0.5, 2]) if chance.random() < 0.02 else 1)) for time, rows in earlier
    ], last


def test_on_weekly_histories_it_catches_halves_and_doubles_and_rarely_cries_wolf():
    chance, caught, false, count = random.Random(11), 0, 0, 2_000
    for _ in range(count):
        earlier, (time, rows) = history(chance)
        found = [
            isinstance(drift.judge([*earlier, (time, rows * factor)], drift.Scale(0.3, 5, 1)), drift.Drift)
            for factor in (1, 0.5, 2)
        ]
        false, caught = false + found[0], caught + sum(found[1:])
    print(f"caught {caught / 2 / count:.1%}, false alarms {false / count:.2%}")
    assert caught >= 0.95 * 2 * count
    assert false < 0.01 * count


@pytest.mark.parametrize(("saturday", "fires"), [(410, False), (1000, True), (200, True), (0, True)])
def test_rows_are_held_against_the_same_day_of_earlier_weeks(estate, saturday, fires):
    daily(estate, [*WEEKLY * 3, saturday])
    estate.rule('dataset = "t"\nrows = true')
    said = f"load wrote {saturday:,} rows; usually, at this time of week, 400"
    assert estate.found() == ({"t": said} if fires else {})


@pytest.mark.parametrize(("night", "fires"), [(100, False), (1000, True)])
def test_an_hourly_job_is_held_against_the_same_hour(estate, night, fires):
    hours = 24 * 15 + 3
    for at in range(hours):
        estate.run("load", (), table("t", rows=100 if at % (24 * 7) == hours % (24 * 7) else 1000), at)
    estate.run("load", (), table("t", rows=night), hours)
    estate.rule('dataset = "t"\nrows = true')
    assert bool(estate.found()) is fires


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ([1000, 1000, 5], "its history is too short: 2 of the 5 earlier runs that it takes"),
        (
            [1000] * 5 + [300],
            "it differs, but its history is too short to have a run on this day of the week",
        ),
        ([1000] * 9 + [None], "its last run gave no row count"),
    ],
)
def test_it_says_when_it_cannot_tell(estate, counts, reason):
    daily(estate, counts)
    estate.rule('dataset = "t"\nrows = true')
    assert (estate.found(), estate.found(kind="undecided")) == ({}, {"t": f"load: {reason}"})


def test_the_least_change_can_be_set(estate):
    daily(estate, [1000] * 14 + [850])
    estate.rule('dataset = "t"\nrows = true')
    assert estate.found() == {}
    estate.rule('dataset = "t"\nrows = "10%"')
    assert list(estate.found()) == ["t"]


def test_a_job_that_is_often_idle_or_writes_a_handful_raises_no_alarm():
    for counts in ([0, 50, 0, 0, 0, 70, 0, 0, 40, 0, 0, 0, 0, 60], [2, 3, 2, 2, 3, 2, 2, 6]):
        assert not isinstance(drift.judge(list(enumerate(counts)), drift.Scale(0.3, 5, 1)), drift.Drift)


def test_other_jobs_and_backfills_are_no_part_of_a_jobs_history(estate):
    daily(estate, [1000] * 14 + [400])
    for at in range(8):
        estate.run("load", (), table("t", rows=400), 24 * 13 + 3 + at, details={"runType": "backfill"})
    estate.run("patch", (), table("t", rows=1), 24 * 15)
    estate.rule('dataset = "t"\nrows = true')
    assert [each["about"] for each in estate.ask("check")["violations"]] == ["load"]


@pytest.mark.parametrize(("hours", "fires"), [(0.11, False), (0.5, True), (0.001, True)])
def test_duration(estate, hours, fires):
    daily(estate, [1] * 14)
    estate.run("load", (), table("t"), 24 * 14 + 2, took=hours)
    estate.rule('dataset = "t"\nduration = true')
    assert bool(estate.found()) is fires
    assert not fires or estate.found()["t"].endswith("usually, at this time of week, 6m")


def profiled(estate, at, **nulls):
    metrics = {
        "rowCount": 1000,
        "columnMetrics": {name: {"nullCount": count} for name, count in nulls.items()},
    }
    estate.run("load", (), table("t", rows=1000, dataQualityMetrics=metrics), at)


def test_nulls_are_held_against_each_columns_own_share(estate):
    for day in range(14):
        profiled(estate, 24 * day, id=0, note=600 + day, amount=10)
    profiled(estate, 24 * 14, id=2, note=640, amount=300)
    estate.rule('dataset = "t"\nnulls = true')
    assert estate.found() == {"t": "amount is 30.0% null (usually 1.0%)"}
    estate.rule('dataset = "t"\nnulls = ["ID", "note", "amuont"]')
    assert (estate.found(), estate.found(kind="undecided")) == (
        {},
        {"t": "amuont: its profile has no such column"},
    )
    estate.run("load", (), table("t", rows=1000), 24 * 15)
    assert estate.found(kind="undecided") == {"t": "its last write has no column profile"}


@pytest.mark.parametrize(
    ("columns", "any_change", "is_breaking"),
    [
        ("b a:int", None, False),
        ("a:int b c", "added c", False),
        ("a b", "retyped a", True),
        ("b", "removed a", True),
    ],
)
def test_schema(estate, columns, any_change, is_breaking):
    estate.run("load", (), table("t", "a:int b"), 1)
    estate.run("load", (), table("t", columns), 2)
    estate.rule('dataset = "t"\nschema = true')
    assert any_change in estate.found()["t"] if any_change else estate.found() == {}
    estate.rule('dataset = "t"\nschema = "breaking"')
    assert bool(estate.found()) is is_breaking


def test_the_schema_of_what_nothing_writes_is_its_readers(estate):
    estate.run("read", table("t", "a b"), "out", 1)
    estate.rule('dataset = "t"\nschema = true')
    assert list(estate.found(kind="undecided")) == ["t"]
    estate.run("read", table("t", "a"), "out", 2)
    assert estate.found() == {"t": "its schema changed, as read read it: removed b (text)"}


def test_each_of_many_jobs_that_fill_one_table_is_judged(estate):
    for day in range(15):
        for region in range(6):
            rows = 0 if (day, region) == (14, 0) else 1000
            estate.run(f"load_{region}", (), table("t", rows=rows), 24 * day + region / 10)
    estate.rule('dataset = "t"\nrows = true')
    assert [each["about"] for each in estate.ask("check")["violations"]] == ["load_0"]


def test_a_run_whose_start_is_missing_did_not_take_no_time(estate):
    daily(estate, [1] * 15)
    del estate.events[-2]
    estate.rule('dataset = "t"\nduration = true')
    assert (estate.found(), list(estate.found(kind="undecided"))) == ({}, ["t"])
