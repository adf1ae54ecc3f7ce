"""A real collector holds its rules against events as they arrive."""

import sqlite3
from contextlib import closing, nullcontext
from types import SimpleNamespace

import requests

from lineage_emitters.answers import Desk
from lineage_emitters.collector.warden import Warden
from support.backend import wait_until
from support.collector import ago
from support.estate import BEGINNING, table

RULES = """
[tags]
pii = ["raw.email"]
[[rules]]
dataset = "ml.*"
never_receives = ["pii"]
owner = "<!channel>"
"""
RAW = table("raw", "id email")


def features(estate, column, at):
    made = table("ml.features", lineage={"id": "raw.id", "x": f"raw.{column}"})
    estate.run("features", RAW, made, at, source="dbt/shop")


def downstream(estate):
    for name, column in (("scores", "x"), ("counts", "id")):
        owned = {"ownership": {"owners": [{"name": f"{name}-team"}]}}
        estate.run(name, "ml.features", table(name, lineage={"y": f"ml.features.{column}"}), job_facets=owned)


def send(collector, estate):
    assert collector.post(estate.events, "api/v1/lineage/batch").ok


def told(backend, key):
    return [each for each in backend.events if key in each]


def metrics(collector):
    return requests.get(f"{collector.url}/metrics", timeout=30).text


def test_a_violation_is_told_once_with_what_it_affects_and_so_is_its_end(collector, backend, estate):
    hooks = {"alert_webhook": f"{backend.url}/json", "alert_slack": f"{backend.url}/slack"}
    collector.start(RULES, **hooks)
    assert "lineage_emitters_rule_errors 2.0" in metrics(collector)
    assert collector.status()["problems"] == []

    downstream(estate)
    features(estate, "email", 2)
    send(collector, estate)
    labels = 'dataset="ml.features",namespace="postgres://db:5432",rule="never_receives"'
    assert f"lineage_emitters_dataset_violations{{{labels}}} 1.0" in metrics(collector)
    wait_until(lambda: told(backend, "type") and told(backend, "text"))
    with closing(sqlite3.connect(f"file:{collector.store}?mode=ro", uri=True)) as store:
        wait_until(lambda: not store.execute("SELECT 1 FROM alerts").fetchall())
    collector.kill()
    collector.start(None, **hooks)
    features(estate, "id", 3)
    send(collector, estate)
    wait_until(lambda: len(told(backend, "type")) == len(told(backend, "text")) == 2)

    raised, ended = told(backend, "type")
    assert [(each["type"], each["rule"], each["dataset"]) for each in (raised, ended)] == [
        ("violation", "never_receives", "ml.features"),
        ("resolved", "never_receives", "ml.features"),
    ]
    assert [(each["name"], each["owners"]) for each in raised["affected"]["assets"]] == [
        ("scores", ["scores-team"])
    ]
    assert [each["text"] for each in told(backend, "text")] == [
        "ml.features violates never_receives: it receives pii: raw.email -&gt; ml.features.x."
        " Owner: &lt;!channel&gt;. It affects scores, owned by scores-team.",
        "ml.features no longer violates never_receives.",
    ]
    assert 'lineage_emitters_rule_violations{rule="never_receives"} 0.0' in metrics(collector)


def test_a_failed_test_and_a_silent_source_name_what_they_affect_with_no_rule_at_all(
    collector, backend, estate
):
    now = (ago() - BEGINNING).total_seconds() / 3600
    features(estate, "id", 1)
    downstream(estate)
    results = [
        {"assertion": "unique", "column": "id", "success": False},
        {"assertion": "not_null", "column": "x", "success": False, "severity": "warn"},
    ]
    estate.run("test", table("ml.features", dataQualityAssertions={"assertions": results}), at=now)
    collector.start("", alert_webhook=backend.url)
    send(collector, estate)
    collector.declare('[[sources]]\nname = "dbt/shop"\nevery = "1s"\ngrace = "1s"')
    wait_until(lambda: len(backend.events) == 2)

    affected = {each["type"]: each["affected"] for each in backend.events}
    assert affected["failed_test"]["owners"] == ["counts-team"]
    assert [each["name"] for each in affected["alert"]["assets"]] == ["ml.features", "counts", "scores"]
    assert 'lineage_emitters_dataset_failed_tests{dataset="ml.features"' in metrics(collector)


def test_only_a_mistake_that_may_hide_a_violation_holds_back_its_end(estate):
    sent, state = [], {}

    def note(changed, _now):
        sent.extend((each.type, each.finding["rule"]) for each in changed)
        state.update((each.key, each.state) for each in changed)

    channel = SimpleNamespace(
        told_violations=lambda: {key: it for key, it in state.items() if it}, note_violations=note
    )
    warden = Warden(lambda _: nullcontext(Desk().scene(estate.db, estate.setting(), None)), [channel])

    def patrol(toml):
        estate.toml = toml
        estate.store()
        sent.clear()
        warden.patrol(ago())
        return sent

    rules = RULES.replace("ml.*", "ml.features") + 'fresh_within = "1h"\n'
    features(estate, "email", 2)
    assert patrol(rules) == [("violation", "never_receives"), ("violation", "fresh_within")]
    assert patrol(rules.replace("features", "featurs")) == patrol(rules.replace("email", "emial")) == []
    features(estate, "id", 3)
    assert patrol(rules + '[[rules]]\ndataset = "not_yet"\nrows = true') == [("resolved", "never_receives")]
