"""The questions as people ask them: of a real collector, and of the journal."""

import json
import subprocess
import xml.etree.ElementTree as ET
from datetime import datetime, timezone

import pytest
import requests

from lineage_emitters.cli import telling
from lineage_emitters.config.times import parse_time
from lineage_emitters.transport.journal import Journal
from support.backend import Backend, free_port
from support.collector import COMMAND, Collector, ago
from support.estate import NAMESPACE, Estate, gap_kinds, names, of, table

NASTY = 'x"];\x1b[2J<b>&amp;\\N `y` #35;\nclick n0'
SOURCES = """
[[sources]]
name = "dbt/quiet"
every = "1s"
grace = "1s"
owner = "platform"

[[sources]]
name = "dbt/hourly"
every = "1h"

[[sources]]
name = "dbt/daily"
every = "1d"
"""


def shop():
    estate = Estate()
    for at, sql in ((1, "select amount from raw"), (2, "select amount * 100 from raw -- \x1b[31m")):
        orders = table("shop.orders", lineage={"amount": "raw.amount"}, rows=10)
        estate.run(
            "load", table("raw", "amount note"), orders, at, source="dbt/quiet", commit=f"c{at}", sql=sql
        )
    estate.run("daily", "shop.orders", "a_daily", 3, source="dbt/daily")
    estate.run("hourly", "a_daily", "z_hourly", 4, source="dbt/hourly")
    estate.run("nasty", [table(NASTY)], "odd.orders", 5)
    return estate.events


def command(folder, *arguments, collector=None, **settings):
    asker = Collector(folder)
    env = asker.environment(**settings, **({"collector": collector.url} if collector else {}))
    return subprocess.run(
        [*COMMAND, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=60
    )


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as made:
        made.start(SOURCES).send(*shop())
        yield made


@pytest.fixture
def ask(tmp_path, collector):
    return lambda *arguments: command(tmp_path, *arguments, collector=collector)


@pytest.fixture
def journal(tmp_path):
    for event in shop():
        Journal(tmp_path / "home").append(json.dumps(event).encode())


def test_why_leads_with_the_run_and_the_commit_that_changed_the_sql(ask):
    done = ask("why", "z_hourly", "--sql")

    lines = done.stdout.splitlines()
    assert (done.returncode, lines[1].split()) == (0, ["1.", "shop.orders:", "SQL", "changed"])
    assert lines[3].split() == ["commit", "c2", "by", "author", "of", "c2"]
    assert "+ select amount * 100 from raw -- \\x1b[31m" in done.stdout
    assert "\x1b" not in done.stdout


def test_impact_puts_the_nearest_deadline_first_and_names_a_silent_source(ask, collector):
    collector.wait_for("dbt/quiet", "silent")

    answer = json.loads(ask("impact", "raw", "--json").stdout)

    assert [each["name"] for each in answer["datasets"]] == ["shop.orders", "z_hourly", "a_daily"]
    assert of(answer, "shop.orders")["owners"] == ["platform"]
    assert [
        (each["source"], each["dataset"]["name"]) for each in answer["gaps"] if each["kind"] == "silent"
    ] == [("dbt/quiet", "shop.orders")]
    assert "silent" in gap_kinds(json.loads(ask("why", "z_hourly", "--json").stdout))
    assert "silent" not in gap_kinds(json.loads(ask("impact", "a_daily", "--json").stdout))
    assert "silent" not in gap_kinds(json.loads(ask("impact", "raw", "--at", "2025-03-02", "--json").stdout))


def test_the_journal_gives_the_collectors_answer_and_says_that_it_was_asked(ask, tmp_path, journal):
    for question in ("why", "impact", "history"):
        theirs, done = (
            json.loads(ask(question, "a_daily", "--json").stdout),
            command(tmp_path, question, "a_daily", "--json"),
        )
        ours = json.loads(done.stdout)
        assert (ours["from"], "this machine's journal" in done.stderr) == ("journal", True)
        assert (ours["dataset"], ours.get("edges"), ours.get("writes")) == (
            theirs["dataset"],
            theirs.get("edges"),
            theirs.get("writes"),
        )


def test_another_backend_means_the_journal_and_an_unreachable_collector_no_answer(tmp_path, journal):
    with Backend() as backend:
        assert (
            json.loads(command(tmp_path, "why", "a_daily", "--json", url=backend.url).stdout)["from"]
            == "journal"
        )

    done = command(tmp_path, "why", "a_daily", url=f"http://127.0.0.1:{free_port()}")

    assert (done.returncode, done.stdout, "cannot reach" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["impact", "shop.ordrs"], f"{NAMESPACE}/shop.orders"),
        (["impact", "orders"], f"{NAMESPACE}/odd.orders"),
        (["impact", "raw", "--column", "amout"], "amount"),
        (["impact", "raw", "--column", ""], "--column is empty"),
        (["why", "raw", "--at", "last tuesday"], "--at must be a time"),
        (["impact", "raw", "--since", "1h ago", "--at", "2h ago"], "since must not be later than at"),
        (["prune", "--older-than", "soon"], "--older-than must be a duration"),
        (["prune", "--before", "2999-01-01"], "--before is in the future"),
    ],
)
def test_what_cannot_be_answered_is_exit_2_with_the_cause(ask, arguments, said):
    done = ask(*arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_an_unused_column_is_an_answer_and_history_is_a_table(ask):
    assert "Nothing is known to use it." in ask("impact", "raw", "--column", "note").stdout
    lines = ask("history", "shop.orders").stdout.splitlines()
    assert [line.split()[:5] for line in lines[2:5]] == [
        ["2025-03-01", "02:00:00", "COMPLETE", "load", "10"],
        ["SQL", "changed"],
        ["2025-03-01", "01:00:00", "COMPLETE", "load", "10"],
    ]


def test_the_askers_own_edges_count_for_that_question_alone(ask, tmp_path, collector):
    (tmp_path / "lineage.toml").write_text('[[edges]]\nfrom = "z_hourly"\nto = "s3://out/report"')

    assert names(json.loads(ask("impact", "z_hourly", "--json").stdout)) == {"report"}
    assert names(requests.get(f"{collector.url}/api/v1/impact?dataset=z_hourly", timeout=30).json()) == set()


def test_graphviz_draws_a_name_as_the_text_that_it_is(ask):
    drawn = subprocess.run(
        ["dot", "-Tsvg"],
        input=ask("why", "odd.orders", "--format", "dot").stdout,
        capture_output=True,
        text=True,
        check=True,
    )

    texts = [each.text for each in ET.fromstring(drawn.stdout).iter() if each.tag.endswith("text")]
    assert sorted(texts) == ["odd.orders", NASTY.replace("\x1b", "\\x1b").replace("\n", "\\n")]


def test_mermaid_gets_no_syntax_from_a_name(ask):
    assert ask("why", "odd.orders", "--format", "mermaid").stdout.splitlines() == [
        "flowchart LR",
        '  n0["odd.orders"]',
        '  n1["x#34;#93;#59;#92;x1b#91;2J#60;b#62;#38;amp#59;#92;N #96;y#96; #35;35#59;#92;nclick n0"]',
        "  n1 --> n0",
        "  style n0 stroke-width:3px",
    ]


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("why", 400),
        ("why?dataset=nothing", 404),
        ("why?dataset=orders", 400),
        ("run?id=x", 404),
        ("search?limit=9999", 400),
    ],
)
def test_the_routes_refuse_with_a_reason(collector, route, status):
    reply = requests.get(f"{collector.url}/api/v1/{route}", timeout=30)

    assert (reply.status_code, bool(reply.json()["error"])) == (status, True)


def test_a_collector_follows_the_edges_of_its_file_and_keeps_them_past_a_mistake(tmp_path):
    def reached():
        return names(requests.get(f"{made.url}/api/v1/impact?dataset=z_hourly", timeout=30).json())

    with Collector(tmp_path) as made:
        made.start("").send(*shop())
        made.declare('[[edges]]\nfrom = "z_hourly"\nto = "s3://out/report"')
        assert reached() == {"report"}
        made.declare("[[edges]]\nfrom = 1")
        assert (reached(), "[[edges]] 1" in made.status()["problems"][0]) == ({"report"}, True)


def test_prune_keeps_the_present_graph_and_the_sources_states_also_after_a_rebuild(tmp_path):
    def present():
        answer = json.loads(command(tmp_path / "asker", "why", "z_hourly", "--json", collector=made).stdout)
        return (
            answer["edges"],
            [each["run"] for each in answer["datasets"]],
            made.source("dbt/quiet")["last_seen"],
        )

    def prune(*more):
        done = command(tmp_path / "asker", "prune", "--older-than", "30d", "--json", *more, collector=made)
        return json.loads(done.stdout)["removed"]

    with Collector(tmp_path) as made:
        made.start(SOURCES).send(*shop())
        before = present()
        assert [prune("--dry-run"), prune(), prune()] == [2, 2, 0]
        assert present() == before
        made.kill()
        made.start(None, "--rebuild")
        assert present() == before
        history = requests.get(f"{made.url}/api/v1/history?dataset=shop.orders", timeout=30).json()
        assert (len(history["writes"]), "pruned" in gap_kinds(history)) == (1, True)


def test_what_is_pruned_here_does_not_come_back_from_the_journal(tmp_path, journal):
    assert command(tmp_path, "prune", "--before", "2025-06-01").stdout.startswith("Removed 2 events")
    assert len(json.loads(command(tmp_path, "history", "shop.orders", "--json").stdout)["writes"]) == 1


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2025-03-01", "2025-03-01T00:00:00"),
        ("2025-03-01T02:30:00Z", "2025-03-01T02:30:00"),
        ("2025-03-01 2:30", "2025-03-01T02:30:00"),
        ("2025-03-01T02:30:00.123456789-0130", "2025-03-01T04:00:00.123456"),
        ("2025-03-01T02:30:00 02:00", "2025-03-01T00:30:00"),
        ("2025-03-01 02:30:00 UTC", "2025-03-01T02:30:00"),
        (" 2H  Ago", "2025-03-09T22:00:00"),
        ("1 day ago", "2025-03-09T00:00:00"),
    ],
)
def test_times_read_as_people_type_them(text, meant):
    assert parse_time(text, datetime(2025, 3, 10, tzinfo=timezone.utc)).isoformat() == f"{meant}+00:00"


@pytest.mark.parametrize(
    "text", ["", "2h", "2025-02-30", "0001-01-01", "03/01/2025", "-2h ago", "999999w ago"]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="must be a time"):
        parse_time(text, ago())


def test_uncommitted_changes_are_not_put_down_to_the_commits_author():
    said = telling.commit({"commit": "abc", "author": "ann", "modified": True})
    assert said == "commit abc by ann (plus uncommitted changes)"
