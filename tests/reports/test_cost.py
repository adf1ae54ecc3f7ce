import random
from decimal import Decimal

import networkx as nx
import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.answers.reports import scope
from lineage_emitters.cli import report_tables
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.graph import costs, shares
from support.estate import gap_kinds, hour, table

HOUR = 3_600


def dashboard(name, source, owner=None):
    return (
        f'[[edges]]\nfrom = "{source}"\nto = "{name}"\nkind = "dashboard"\n'
        + f'owner = "{owner}"\n' * bool(owner)
    )


def by_name(answer, part="consumers", key="seconds"):
    return {each["name"] or each["kind"]: each[key] for each in answer[part]}


def test_shared_work_is_split_among_the_consumers_it_serves_and_their_owners(estate):
    estate.toml = dashboard("A", "left", "ann") + dashboard("B", "left", "ann") + dashboard("C", "right")
    estate.run("base", "raw", table("base", rows=900), 4, took=3)
    estate.run("left", "base", table("left", rows=20), 6, took=2)
    estate.run("right", "base", table("right", rows=5), 6, took=1)
    estate.run("unused", "base", table("unused", rows=7), 9, took=4)

    answer = estate.report("cost")

    assert by_name(answer) == {"A": 2 * HOUR, "B": 2 * HOUR, "C": 2 * HOUR, "nobody": 4 * HOUR}
    assert by_name(answer, key="rows") == {"A": 310, "B": 310, "C": 305, "nobody": 7}
    assert by_name(answer, "owners", "share") == {"ann": 0.4, "unowned": 0.2, "nobody": 0.4}
    assert by_name(answer, "jobs", "serves") == {"base": "yes", "left": "yes", "right": "yes", "unused": "no"}


def test_a_parent_counts_only_the_time_and_rows_that_its_children_do_not(estate):
    estate.toml = dashboard("A", "orders")
    dag = estate.run("dag", at=11, took=10)
    task = estate.run("task", "raw", table("orders", rows=100), 8, took=6, parent=dag)
    estate.run("one", "raw", table("orders", rows=100), 5, took=2, parent=task)
    estate.run("beside", "raw", table("orders"), 6, took=2, parent=task)
    estate.run("outlives", "raw", table("orders"), 9, took=2, parent=task)
    estate.run("notify", at=11, took=1, parent=dag)

    answer = estate.report("cost")

    hours = {name: seconds / HOUR for name, seconds in by_name(answer, "jobs").items()}
    assert hours == {"dag": 2, "task": 2, "one": 2, "beside": 2, "outlives": 2, "notify": 1}
    assert (by_name(answer), answer["total"]["rows"]) == ({"A": 11 * HOUR}, 100)


def test_failed_runs_and_tests_count_for_what_they_were_meant_to_serve(estate):
    estate.toml = dashboard("A", "orders")
    passed = {"assertions": [{"assertion": "unique", "success": True}]}
    estate.run("build", at=2, took=1, state="FAIL")
    estate.run("build", "raw", "orders", 4, took=1)
    estate.run("test", table("orders", dataQualityAssertions=passed), at=6, took=1)
    estate.run(
        "broken test", "orders", at=7, took=1, state="FAIL", job_facets={"jobType": {"jobType": "TEST"}}
    )
    estate.run("never worked", "orders", at=8, took=1, state="FAIL")

    answer = estate.report("cost")

    assert by_name(answer) == {"A": 4 * HOUR, "nobody": HOUR}
    assert by_name(answer, "jobs", "failed")["build"] == 1


def test_readers_and_exposures_are_consumers_but_not_a_reader_long_idle(estate):
    facets = {
        "jobType": {"jobType": "EXPOSURE"},
        "lineageEmitters_exposure": {"name": "Board", "type": "dashboard"},
    }
    estate.run("ad hoc", "orders", at=-24 * 100)
    estate.run("exposure", "orders", at=-24 * 100, job_facets=facets)
    estate.run("exposure", "orders", at=1, job_facets=facets)
    estate.run("build", "raw", "orders", 4, took=2)
    estate.run(
        "export", "orders", at=6, took=1, job_facets={"ownership": {"owners": [{"name": "x"}, {"name": "y"}]}}
    )

    answer = estate.report("cost")

    assert by_name(answer) == {"Board": HOUR, "export": 2 * HOUR}
    assert by_name(answer, "owners") == {"x": HOUR, "y": HOUR, "unowned": HOUR}


def test_an_edge_that_has_since_gone_still_bears_its_time(estate):
    estate.toml = dashboard("A", "mart")
    estate.run("old", "raw", "old", 2, took=1)
    estate.run("mart", "old", "mart", 4, took=1)
    estate.run("mart", "new", "mart", 6, took=1)

    assert by_name(estate.report("cost")) == {"A": 3 * HOUR}


def test_time_counts_where_it_falls_and_rows_when_the_run_ends(estate):
    estate.toml = dashboard("A", "orders")
    estate.run("long", "raw", table("orders", rows=8), 12, took=5)

    early, late = estate.report("cost", until=10), estate.report("cost", since=10)

    assert [(each["total"]["seconds"], each["total"]["rows"]) for each in (early, late)] == [
        (3 * HOUR, None),
        (2 * HOUR, 8),
    ]
    assert by_name(early) == {"A": 3 * HOUR}


def test_unknown_is_not_zero(estate):
    estate.toml = dashboard("A", "orders") + dashboard("B", "items") + "[prices]\nper_tib_billed = 6"
    estate.run("uncounted", "raw", "orders", 2, took=0)
    estate.run("empty", "raw", table("items", rows=0), 2)

    answer = estate.report("cost")

    assert by_name(answer, key="rows") == {"A": None, "B": 0}
    assert (by_name(answer)["A"], answer["total"]["bytes"], answer["total"]["cost"]) == (None, None, None)
    assert gap_kinds(answer) == {"unknown_time", "unknown_count"}


def test_prices_go_by_source_and_make_the_shares(estate):
    estate.toml = dashboard("A", "orders") + dashboard("B", "items")
    estate.toml += '[prices]\ncurrency = "EUR"\nper_hour = 1\nper_tib_billed = 6\n'
    estate.toml += '[prices.sources."spark/*"]\nper_hour = 3\nper_gb_written = 2\n'
    estate.toml += '[prices.sources."dbt/shpo"]\nper_hour = 9'
    written = {**table("orders"), "outputFacets": {"outputStatistics": {"rowCount": 1, "size": 10**9}}}
    estate.run("spark", "raw", written, 2, took=1, source="spark/app")
    estate.run(
        "dbt",
        "raw",
        table("items", rows=1),
        4,
        took=3,
        source="dbt/shop",
        lineageEmitters_cost={"bytesBilled": 2**41},
    )

    answer = estate.report("cost")

    assert (by_name(answer, key="cost"), by_name(answer, key="share")) == (
        {"A": 5, "B": 15},
        {"A": 0.25, "B": 0.75},
    )
    assert (answer["currency"], answer["share_of"]) == ("EUR", "cost")
    assert "did you mean 'dbt/shop'" in answer["gaps"][0]["message"]


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[prices]\nper_huor = 1", "did you mean 'per_hour'"),
        ("[prices]\nper_hour = -1", "per_hour must be a number"),
        ("[prices]\nper_hour = nan", "per_hour must be a number"),
        ('[prices]\nper_hour = "$2"', "no quotes"),
        ('[prices]\ncurrency = "USD"', "has no price"),
        ("[[prices]]\nper_hour = 1", "single brackets"),
        ("[prices]\nsources = 1", "must be tables"),
        ('[prices.sources."dbt/*"]\nper_hour = true', r"'dbt/\*': per_hour must be"),
    ],
)
def test_a_bad_price_is_named(estate, toml, said):
    estate.toml = toml

    with pytest.raises(DeclarationError, match=said):
        estate.report("cost")


def test_a_dataset_gives_the_work_on_it_and_a_consumer_its_part_of_all(estate):
    estate.toml = dashboard("Board", "orders") + dashboard("Other", "base")
    estate.run("base", "raw", "base", 5, took=4)
    estate.run("orders", "base", "orders", 6, took=1)

    assert by_name(estate.report("cost", "base")) == {"Board": 2 * HOUR, "Other": 2 * HOUR}
    assert by_name(estate.report("cost", "Board"), "jobs") == {"base": 2 * HOUR, "orders": HOUR}


def test_runs_that_are_each_others_parents_count_once(estate):
    one = estate.run("one", at=3, took=2)
    other = estate.run("other", at=3, took=1, parent=one)
    estate.events[0]["run"]["facets"]["parent"] = {
        "run": {"runId": other},
        "job": {"namespace": "prod", "name": "other"},
    }

    assert estate.report("cost")["total"]["seconds"] == 2 * HOUR


def test_each_limit_says_so(estate, monkeypatch):
    estate.toml = dashboard("A", "orders") + dashboard("B", "orders")
    for at in (2, 4, 6):
        estate.run("build", "raw", table("orders", rows=1), at, took=1)

    monkeypatch.setattr(scope, "MAX_RUNS", 2)
    answer = estate.report("cost")
    assert (answer["total"]["rows"], answer["since"][:19], gap_kinds(answer)) == (2, hour(2)[:19], {"limit"})
    monkeypatch.setattr(costs, "MAX_PAIRS", 1)
    with pytest.raises(Unanswerable, match="give a dataset"):
        estate.report("cost")


@pytest.mark.parametrize("seed", range(20))
def test_each_node_serves_the_consumers_that_it_leads_to_in_any_graph(seed):
    graph = nx.gnm_random_graph(40, 3 * seed + 10, seed, directed=True)
    consumers = list(range(0, 40, 3))

    masks = shares.served({node: list(graph[node]) for node in graph}, consumers)

    for node in graph:
        expected = {node, *nx.descendants(graph, node)} & set(consumers)
        assert {consumers[at] for at in shares.members(masks[node])} == expected


@pytest.mark.parametrize("seed", range(25))
def test_the_shares_add_up_to_the_total_in_json_and_as_printed(estate, seed):
    chance, tables = random.Random(seed), [f"t{at}" for at in range(12)]
    estate.run("seed", outputs=" ".join(tables), at=-10_000)
    estate.toml = "".join(
        dashboard(f"D{at}", chance.choice(tables), chance.choice(["ann", "bob", None])) for at in range(7)
    )
    estate.toml += "[prices]\nper_hour = 0.37\nper_million_rows = 1.9" * (seed % 2)
    rows = seconds = 0
    for day in range(4):
        dag, seconds = estate.run("dag", at=24 * day + 20, took=18), seconds + 18 * HOUR
        for at in range(8):  # One after another, so the DAG run's time is all the time there is.
            written = [
                table(name, rows=chance.randrange(10 ** chance.randrange(1, 16)))
                for name in chance.sample(tables, chance.randrange(3))
            ]
            rows += sum(each["outputFacets"]["outputStatistics"]["rowCount"] for each in written)
            estate.run(
                f"job{chance.randrange(9)}", " ".join(chance.sample(tables, chance.randrange(3))), written,
                24 * day + 4 + 2 * at, chance.choice(["COMPLETE"] * 4 + ["FAIL"]),
                took=chance.uniform(0.001, 2), parent=dag,
            )  # fmt: skip

    answer = estate.report("cost", limit=chance.choice([2, 100]))

    assert (answer["total"]["rows"], answer["total"]["seconds"], answer["total"]["share"]) == (
        rows,
        seconds,
        1,
    )
    for part in ("consumers", "owners", "jobs"):
        for key, total in answer["total"].items():
            assert sum(Decimal(str(each[key] or 0)) for each in answer[part]) == Decimal(str(total or 0))
        lines = list(report_tables.lines(answer, part, with_sql=False))
        printed = lines[lines.index("") + 2 :][: len(answer[part]) + 1]
        *columns, totals = ([_amount(cell) for cell in line.split()[-3 - seed % 2 :]] for line in printed)
        assert list(map(sum, zip(*columns, strict=True))) == totals


def _amount(cell):
    parts = [Decimal(each.strip("%-").replace(",", "") or 0) for each in cell.split(":")]
    return sum(part * 60**at for at, part in enumerate(reversed(parts)))
