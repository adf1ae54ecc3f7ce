"""The reports as people ask for them: of a real collector, and of the journal."""

import csv
import io
import json
import subprocess

import pytest
import requests

from lineage_emitters.cli import report_csv, spreadsheets
from lineage_emitters.cli.main import main
from lineage_emitters.transport.journal import Journal
from support.collector import COMMAND, Collector
from support.estate import Estate, hour, table

FORMULA, ESCAPE = '=HYPERLINK("x")', "-- \x1b[2J\r\nselect email,\n\t1 from users"
PERIOD = ("--since", hour(0), "--until", hour(10))
ASKED = (["slo"], ["cost"], ["coverage"], ["audit", "--tag", "pii"])
TOML = """
[tags]
pii = ["users.email"]

[[rules]]
dataset = "ml.*"
fresh_within = "1h"

[[edges]]
from = "ml.features"
to = "@Board"
kind = "dashboard"
owner = "+risk"

[prices]
currency = "USD"
per_hour = 2

[prices.sources."dbt/*"]
per_million_rows = 1.5
"""


def events():
    estate, who = Estate(), {"lineageEmitters_principal": {"user": "-ann\x9b"}}
    estate.run("load", outputs=table("users", "id email", rows=3), source="airflow/load")
    features = table("ml.features\x1b[31m", lineage={"\tcontact": "users.email"}, rows=1)
    estate.run(FORMULA, "users", features, 2, source="dbt/shop", commit="c0ffee", sql=ESCAPE, **who)
    estate.run(
        "features",
        "users",
        table("ml.features", lineage={"contact": "users.email"}, rows=10**6),
        3,
        source="dbt/shop",
    )
    return estate.events


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as made:
        made.start("").send(*events())
        yield made


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    (tmp_path / "lineage.toml").write_text(TOML)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))
    for event in events():
        Journal(tmp_path / "home").append(json.dumps(event).encode())
    return lambda *arguments: (main(["report", *arguments]), *capsys.readouterr())


@pytest.mark.parametrize("asked", ASKED, ids=lambda each: each[0])
def test_the_collector_and_the_journal_agree(ask, collector, monkeypatch, asked):
    monkeypatch.setenv("LINEAGE_EMITTERS_COLLECTOR", collector.url)

    done = [ask(*asked, *PERIOD, *more) for more in (["--json"], ["--format", "JSON", "--journal"])]

    remote, local = (json.loads(out) for _, out, _ in done)
    assert ([code for code, _, _ in done], local["from"], remote["note"]) == ([0, 0], "journal", None)
    assert {**remote, "from": None, "note": None} == {**local, "from": None, "note": None}
    assert all(remote[part] for part in report_csv.PARTS[asked[0]] if part != "gaps")


@pytest.mark.parametrize("asked", ASKED, ids=lambda each: each[0])
def test_no_cell_is_a_formula_and_no_character_a_command(ask, asked):
    parts = [[]] + [["--part", each] for each in report_csv.PARTS[asked[0]] if asked != ["slo"]]
    for part in parts:
        (code, text, _), (_, sheet, _) = (ask(*asked, *PERIOD, *part, *form) for form in ([], ["--csv"]))

        rows = list(csv.reader(io.StringIO(sheet)))
        assert code == 0
        assert len({len(row) for row in rows}) == 1
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]
        assert (text + sheet).replace("\n", "").replace("\t", "").isprintable()


def test_an_audit_as_csv_holds_the_runs_the_places_and_what_was_cut(ask):
    _, out, err = ask("audit", "--tag", "pii", "--format", "csv", "--limit", "4")

    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["part"] for row in rows] == ["accesses"] * 4 + ["reached"] * 4 + ["gaps"]
    assert (rows[2]["job"], rows[2]["commit"], rows[2]["principal"]) == (
        f"'{FORMULA}",
        "c0ffee",
        "'-ann\\x9b",
    )
    assert rows[2]["sql"] == "'-- \\x1b[2J\nselect email,\n\t1 from users"
    assert "only 4 of 5" in rows[-1]["message"]
    assert "only 4 of 5" in err


def test_costs_as_csv_can_be_summed(ask):
    rows = list(csv.DictReader(io.StringIO(ask("cost", *PERIOD, "--csv")[1])))

    assert [(row["name"], row["cost"], row["bytes"]) for row in rows] == [
        ("'@Board", "1.9", ""),
        ("(serves nobody)", "0.2", ""),
    ]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (" =1", "' =1"),
        ("\r=1", "'\\r=1"),
        ("\uff1d1", "'\uff1d1"),
        (["@a", "b"], "'@a, b"),
        ("a=1", "a=1"),
        (0, "0"),
        (100.0, "100"),
        (1e-5, "0.00001"),
    ],
)
def test_a_cell_is_marked_only_where_a_spreadsheet_would_compute_it(value, cell):
    assert spreadsheets.cell(value) == cell


def test_the_tables_say_it_in_words(ask):
    assert "MISSED ml.features fresh_within 1h 99% 14.28% 6h of 7h 4m 12s 0s" in " ".join(
        ask("slo", *PERIOD)[1].split()
    )
    assert "2 of 4 columns are traced (50%), in 3 datasets" in ask("coverage", *PERIOD)[1]
    assert "\n        1 from users\n" in ask("audit", "users", "--sql")[1]
    assert "no run ended in the period" in ask("cost")[1]
    assert "None." in ask("audit", "users", "--since", "1h ago")[1]


def test_a_missed_objective_is_exit_1_only_if_that_is_asked_for(ask):
    codes = [
        ask("slo", *more)[0]
        for more in (
            PERIOD,
            [*PERIOD, "--check"],
            ["--until", hour(2.5), "--check"],
            ["--until", hour(0), "--check"],
        )
    ]

    assert codes == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["audit"], "needs a DATASET or --tag"),
        (["audit", "--tag", ""], "--tag is empty"),
        (["audit", "--tag", "pi"], "did you mean 'pii'"),
        (["audit", "users", "--part", "reached"], "needs --tag or --column"),
        (["cost", "userz"], "postgres://db:5432/users"),
        (["cost", "--since", "tuesday"], "--since must be a time"),
        (["coverage", "--since", "2999-01-01"], "since must be earlier than now"),
    ],
)
def test_a_question_with_no_answer_is_exit_2(ask, arguments, said):
    code, out, err = ask(*arguments)

    assert (code, out) == (2, "")
    assert said in err


def test_the_route_refuses_what_a_report_does_not_take(collector):
    for query, said in (
        ("kind=cots", "did you mean 'cost'"),
        ("kind=cost&tag=pii", "unknown parameter 'tag'"),
    ):
        reply = requests.get(f"{collector.url}/api/v1/report?{query}", timeout=30)
        assert (reply.status_code, said in reply.json()["error"]) == (400, True)


def test_an_empty_store_answers_with_nothing_known(tmp_path):
    done = subprocess.run(
        [*COMMAND, "report", "cost"],
        cwd=tmp_path,
        env=Collector(tmp_path).environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert (done.returncode, "no run is known yet" in done.stdout) == (0, True)
