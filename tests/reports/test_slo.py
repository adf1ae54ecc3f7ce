import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.answers.reports import slo
from support.estate import gap_kinds, table

HOUR = 3_600


def rule(dataset="orders", **keys):
    return f'[[rules]]\ndataset = "{dataset}"\n' + "".join(
        f'{key} = "{value}"\n' for key, value in keys.items()
    )


def load(estate, *hours, name="shop.orders", **more):
    for at in hours:
        estate.run(f"load {name}", "raw", table(name, rows=5), at, **more)


def only(answer, *keys):
    (row,) = answer["objectives"]
    return tuple(row[key] for key in keys)


def test_freshness_is_the_share_of_time_since_the_dataset_was_first_seen(estate):
    estate.toml = rule(fresh_within="2h", objective="75%", owner="risk")
    load(estate, 10, 12, 17, 18)

    answer = estate.report("slo", until=22)

    assert only(answer, "counted", "bad", "misses") == (12 * HOUR, 5 * HOUR, 2)
    assert only(answer, "state", "budget", "budget_left", "owners") == ("missed", 3 * HOUR, 0, ["risk"])
    assert only(answer, "attainment", "budget_used") == pytest.approx((7 / 12, 5 / 3))


def test_a_period_inherits_the_age_of_the_last_write_before_it(estate):
    estate.toml = rule(fresh_within="2h", objective="50%")
    load(estate, 1, 11, 50)

    answer = estate.report("slo", since=10, until=13)

    assert only(answer, "state", "bad", "budget_left") == ("met", HOUR, HOUR / 2)


def test_a_failed_run_makes_nothing_fresh(estate):
    estate.toml = rule(fresh_within="1h")
    load(estate, 1, 2, 3, 4, state="FAIL")

    assert only(estate.report("slo", until=5), "counted", "bad") == (4 * HOUR, 3 * HOUR)


@pytest.mark.parametrize(
    ("objective", "state", "used"), [("90%", "met", 1), ("91%", "missed", 10 / 9), ("100%", "missed", None)]
)
def test_one_deadline_missed_in_ten_spends_a_budget_of_a_tenth(estate, objective, state, used):
    estate.toml = rule(ready_by="09:00", objective=objective)
    load(estate, *(24 * day + (10 if day == 4 else 8) for day in range(10)))

    answer = estate.report("slo", until=240)

    assert only(answer, "state", "counted", "bad", "unit") == (state, 10, 1, "deadlines")
    assert only(answer, "budget_used", "last_miss") == (
        pytest.approx(used),
        "2025-03-05T09:00:00.000000+00:00",
    )


def test_what_no_event_writes_and_what_is_not_yet_due_are_unknown(estate):
    estate.toml = rule("raw", fresh_within="1h") + rule(ready_by="09:00")
    load(estate, 1)

    answer = estate.report("slo", until=5)

    assert [(each["state"], each["attainment"]) for each in answer["objectives"]] == [("unknown", None)] * 2
    assert gap_kinds(answer) == {"no_writes", "not_yet_due"}


def test_a_dropped_table_owes_nothing_more_unless_a_rule_names_it(estate):
    load(estate, 1)
    estate.run("tidy", outputs=table("shop.orders", operation="DROP"), at=2)

    estate.toml = rule("shop.*", fresh_within="1h")
    assert only(estate.report("slo"), "state", "counted") == ("met", HOUR)
    assert estate.report("slo", since=3)["objectives"] == []
    estate.toml = rule(fresh_within="1h")
    assert only(estate.report("slo"), "state") == ("missed",)


def test_pruned_writes_are_not_taken_for_missed_ones(estate):
    estate.toml = rule(fresh_within="25h") + rule(ready_by="09:00")
    estate.run("once", "shop.orders", "copy", 9)
    load(estate, *(24 * day + 8 for day in range(10)))
    estate.prune(4 * 24 + 8.5)

    answer = estate.report("slo", until=240)

    assert [each["attainment"] for each in answer["objectives"]] == [1, 1]
    assert gap_kinds(answer) == {"pruned"}


def test_the_worst_comes_first_and_a_dataset_narrows_the_list(estate):
    estate.toml = rule("shop.*", fresh_within="5h") * 2
    load(estate, 1, 6, name="shop.a")
    load(estate, 1, name="shop.b")

    assert [each["dataset"]["name"] for each in estate.report("slo", until=10)["objectives"]] == [
        "shop.b",
        "shop.a",
    ]
    assert estate.report("slo", "shop.a", until=10)["summary"] == {"missed": 0, "unknown": 0, "met": 1}


@pytest.mark.parametrize(
    ("toml", "dataset", "said"),
    [
        ("", None, "no .*rules.* with fresh_within or ready_by"),
        (rule("shop.ordres*", fresh_within="1h"), None, "did you mean 'shop.orders'"),
        (rule(fresh_within="1h"), "raw", "fresh_within or ready_by for raw"),
        (rule(fresh_within="1h"), "shop.ordres*", "did you mean 'shop.orders'"),
    ],
)
def test_nothing_to_judge_is_no_answer(estate, toml, dataset, said):
    estate.toml = toml
    load(estate, 1)

    with pytest.raises(Unanswerable, match=said):
        estate.report("slo", dataset)


def test_too_much_work_is_refused_with_a_way_out(estate, monkeypatch):
    monkeypatch.setattr(slo, "MAX_STEPS", 2)
    estate.toml = rule(fresh_within="1h")
    load(estate, 1, 2, 3, 4)

    with pytest.raises(Unanswerable, match="shorter period"):
        estate.report("slo")
    assert only(estate.report("slo", since=2.5, until=4), "attainment") == (1,)
