"""The store, and the verdicts that it leads to, on a clock that the test moves."""

import json
import random
import sqlite3
from datetime import datetime, timedelta, timezone

import pytest

from lineage_emitters.config.matching import Scope
from lineage_emitters.config.sources import parse_entries
from lineage_emitters.events import reading
from lineage_emitters.health.report import report
from lineage_emitters.store import log, registry, schema, signs, witnessed
from lineage_emitters.store.database import StoreError, opened
from lineage_emitters.store.judging import judge_all
from lineage_emitters.transport.beats import Beat, Dag, Witnessed
from support.collector import event, kinds, message

GRACE = timedelta(minutes=10)


def minute(number):
    return datetime(2025, 3, 1, tzinfo=timezone.utc) + timedelta(minutes=number)


class Store:
    def __init__(self, db):
        self.db = db
        log.derive(db)

    def declare(self, *entries, at=0, origin=registry.OWN):
        return registry.declare(self.db, origin, parse_entries(entries, GRACE), minute(at))

    def add(self, *events):
        times = [datetime.fromisoformat(each["eventTime"]).timestamp() for each in events]
        return log.append(self.db, map(log.arrival, events, [None] * len(events), times))

    def beat(self, at, *dags, namespace="prod", runs=()):
        beat = Beat(
            id=namespace,
            kind="scheduler",
            namespace=namespace,
            deployment=namespace,
            dags=dags,
            witnessed=runs,
        )
        signs.hear(self.db, beat, minute(at))

    def sources(self, at):
        judged = report(judge_all(self.db, minute(at), GRACE, ()), [], minute(at))
        return {source["name"]: source for source in judged["sources"]}

    def states(self, at):
        return {name: source["state"] for name, source in self.sources(at).items()}


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path / "store.db", wait=False) as database, database.writing() as db:
        yield Store(db)


def ours(source, job, kind, run, start, end, *, parent=None, receipt=None, launched=None, **details):
    """A run's two events, as our emitters send them."""
    host = {"lineageEmitters_host": {"details": details}}
    last = {
        "lineageEmitters_receipt": receipt,
        "lineageEmitters_launched": launched and {"integrations": launched},
    }
    pair = [
        event(job, "START", run, minute(start), kind=kind, parent=parent, **host),
        event(job, "COMPLETE", run, minute(end), kind=kind, parent=parent, **host, **last),
    ]
    for each in pair:
        each["job"]["facets"]["lineageEmitters_source"] = {"name": source}
    return pair


def dbt_run(run, start, parent=None, target="prod", selector="", command="build"):
    said = {"target": target, "selector": selector, "command": command, "invocationId": f"id-{run}"}
    own = ours(
        "dbt/shop",
        "dbt-run-shop",
        "JOB",
        run,
        start,
        start + 2,
        parent=parent,
        receipt={"runs": 2, "events": 4},
        **said,
    )
    return [
        own[0],
        *ours("dbt/shop", "model.shop.a", "MODEL", f"{run}-a", start, start + 1, parent=own[0], **said),
        own[1],
    ]


def dag_run(run, start, *, with_child=True):
    alone = {"runs": 1, "events": 2}
    dag = ours("airflow/d", "d", "DAG", run, start, start + 4, dagRunId=f"id-{run}")
    task = ours(
        "airflow/d",
        "d.t",
        "TASK",
        f"{run}-t",
        start,
        start + 3,
        parent=dag[0],
        receipt=alone,
        launched=["dbt"],
    )
    return [dag[0], task[0], *(dbt_run(f"{run}-dbt", start, task[0]) if with_child else ()), task[1], dag[1]]


@pytest.mark.parametrize("seed", range(20))
def test_duplicates_the_order_of_arrival_and_a_rebuild_change_no_verdict(tmp_path, seed):
    chance = random.Random(seed)
    made = [each for n in range(4) for each in dag_run(f"r{n}", 5 * n, with_child=chance.random() < 0.6)]
    made += dbt_run("dev", 21, target="dev")
    events = [each for each in made if chance.random() < 0.85]
    shuffled = chance.sample(events, len(events)) + chance.sample(events, 9)
    results = []
    for number, arriving in enumerate((events, shuffled)):
        with opened(tmp_path / f"{number}.db", wait=False) as database, database.writing() as db:
            store = Store(db)
            store.declare(
                {"name": "airflow/d", "every": "5m", "max_runtime": "9m"},
                {"name": "dbt/shop", "match": {"parent": "d.t"}},
            )
            arrivals = [log.arrival(each, None, minute(30).timestamp()) for each in arriving]
            assert log.append(db, arrivals) == len(events)
            results.append(store.sources(45))
            log.derive(db)
            results.append(store.sources(45))
    assert results[1:] == results[:1] * 3


@pytest.mark.parametrize("lost", range(8))
def test_the_loss_of_any_one_event_shows_and_clears_when_it_arrives(store, lost):
    store.declare({"name": "airflow/d", "max_runtime": "9m"}, {"name": "dbt/shop", "max_runtime": "9m"})
    events = dag_run("r", 0)
    late = events.pop(lost)
    store.add(*events)
    found = {name: kinds(source) for name, source in store.sources(20).items() if source["findings"]}
    is_an_outermost_end = late["eventType"] == "COMPLETE" and late["job"]["name"] in ("d", "dbt-run-shop")

    assert found == {
        late["job"]["facets"]["lineageEmitters_source"]["name"]: {"stuck" if is_an_outermost_end else "lossy"}
    }
    store.add(late)
    assert [source["findings"] for source in store.sources(20).values()] == [[], []]


def test_a_run_that_is_lost_whole_is_missed_by_its_parents_receipt(store):
    store.declare({"name": "dbt/shop"})
    start, *_, end = dbt_run("r", 0)
    store.add(start, end)
    assert message(store.sources(20)["dbt/shop"], "lossy").startswith(
        "2 events of the run id-r of 2025-03-01 00:00:00 UTC"
    )


def test_an_hourly_selector_cannot_hide_a_dead_nightly_job(store):
    store.declare(
        {"name": "dbt/shop", "every": "1h", "match": {"selector": ""}},
        {"name": "hourly", "every": "1h", "match": {"source": "dbt/shop", "selector": "tag:hourly"}},
    )
    store.add(*dbt_run("full", 0), *dbt_run("part", 100, selector="tag:hourly"))
    assert store.states(110) == {"dbt/shop": "silent", "hourly": "healthy"}
    assert (
        "`match` leaves it out (namespace prod, target prod, selector tag:hourly, command build)"
        in store.sources(110)["dbt/shop"]["summary"]
    )


def test_a_task_that_stops_getting_its_child_silences_the_source_that_it_used_to_launch(store):
    store.declare({"name": "airflow/d"}, {"name": "dbt/shop"})
    store.add(*dag_run("a", 0), *dag_run("b", 30, with_child=False))
    sources = store.sources(50)
    assert (sources["dbt/shop"]["state"], kinds(sources["airflow/d"])) == ("silent", {"unreported_runs"})
    store.add(*dag_run("c", 60))
    assert [source["findings"] for source in store.sources(80).values()] == [[], []]


def expecting(run, start, **facet):
    """A DAG run whose task declares its child."""
    events = dag_run(run, start, with_child=False)
    events[2]["run"]["facets"]["lineageEmitters_launched"].update(facet)
    return events


def test_a_source_that_a_task_expects_is_never_seen_until_that_very_source_reports(store):
    store.declare({"name": "airflow/d"}, {"name": "dbt/shop"}, {"name": "dbt/other"})
    events = expecting("a", 0, sources=["dbt/shop"])
    store.add(*events, *ours("dbt/other", "dbt-run-other", "JOB", "o", 1, 2, parent=events[1]))
    assert kinds(store.sources(10)["airflow/d"]) == set()
    sources = store.sources(20)
    assert (sources["dbt/shop"]["state"], kinds(sources["airflow/d"])) == ("never_seen", {"unreported_runs"})
    store.add(*dbt_run("child", 1, events[1]))
    assert [source["findings"] for source in store.sources(25).values()] == [[], [], []]


@pytest.mark.parametrize("order", [1, -1])
def test_a_retry_that_attached_to_the_child_of_an_earlier_try_has_its_child(store, order):
    store.declare({"name": "airflow/d"}, {"name": "dbt/shop"})
    first_try = event("d.t", "START", "first", minute(0))
    store.add(*[*expecting("a", 0, earlierTries=["first"]), *dbt_run("child", 0, first_try)][::order])
    assert [source["findings"] for source in store.sources(50).values()] == [[], []]


def test_tasks_on_a_worker_without_the_plugin_are_missed_however_long_the_run_and_despite_a_retry(store):
    dag = ours("airflow/d", "d", "DAG", "r", -60, 4, dagRunId="id-r")
    store.add(
        *dag, *(each for n in "123" for each in ours("airflow/d", "d.t", "TASK", n, 0, 1, parent=dag[0]))
    )

    def after_a_witness_of(tasks):
        seen = Witnessed(
            source="airflow/d",
            key="id-r",
            by="scheduler",
            started=minute(-60.01),
            ended=minute(4),
            tasks=tasks,
            scope=Scope(namespace="prod"),
        )
        store.beat(20, Dag(source="airflow/d"), runs=(seen,))
        return store.sources(20)["airflow/d"]

    assert after_a_witness_of(1)["findings"] == []
    assert "ran 3 tasks, says Airflow's scheduler, but fewer" in message(
        after_a_witness_of(3), "unreported_runs"
    )


def test_a_lost_end_takes_its_receipt_with_it_and_is_missed_by_the_witness(store):
    store.declare({"name": "dbt/shop"})
    *arrived, end = dbt_run("r", 0)
    store.add(*arrived)
    seen = Witnessed(source="dbt/shop", key="id-r", by="run_results", started=minute(0), ended=minute(2))
    witnessed.testify(store.db, [seen])
    assert "says run_results.json, but its end has not arrived" in message(
        store.sources(20)["dbt/shop"], "lossy"
    )
    store.add(end)
    assert store.sources(20)["dbt/shop"]["findings"] == []


@pytest.mark.parametrize(("is_ours", "found"), [(False, set()), (True, {"lossy"})])
def test_a_task_that_a_failing_dag_run_cut_off_has_an_end_only_from_us(store, is_ours, found):
    store.declare({"name": "airflow/d"})
    start, task, _, end = dag_run("r", 0, with_child=False)
    for each in () if is_ours else (start, task, end):
        each["job"]["facets"].pop("lineageEmitters_source")
        each["job"]["facets"]["jobType"]["integration"] = "AIRFLOW"
    store.add(start, task, {**end, "eventType": "FAIL"})
    assert kinds(store.sources(20)["airflow/d"]) == found


@pytest.mark.parametrize("order", [1, -1])
def test_a_runs_own_end_beats_one_that_another_process_made(store, order):
    start, end = ours("script/s", "s", "SCRIPT", "r", 0, 1)
    made = {
        **end,
        "eventType": "FAIL",
        "run": {"runId": "r", "facets": {"lineageEmitters_reconciled": {"reason": "?"}}},
    }
    store.add(start, *[end, made][::order])
    assert store.db.execute("SELECT state FROM d_outermost").fetchall() == [("COMPLETE",)]


def test_a_freshness_check_cannot_hide_a_dead_build(store):
    store.declare({"name": "dbt/shop", "every": "1h", "match": {"command": ["build", "run"]}})
    store.add(*dbt_run("a", 0), *dbt_run("b", 100, command="freshness"))
    assert store.states(110) == {"dbt/shop": "silent"}


def test_a_declaration_that_is_gone_for_a_moment_keeps_its_clock(store):
    for entries, at in (
        ([{"name": "dbt/a", "every": "5m"}], 0),
        ([], 18),
        ([{"name": "dbt/a", "every": "5m"}], 19),
    ):
        store.declare(*entries, at=at)
        assert list(store.states(at)) == [entry["name"] for entry in entries]
    assert store.states(20) == {"dbt/a": "never_seen"}


def test_what_airflows_api_says_of_a_dag_adds_to_its_declaration_alone(store):
    store.declare({"name": "airflow/d", "every": "1m", "match": {"namespace": "prod"}})
    registry.register(
        store.db,
        registry.ASKED,
        "",
        [Dag(source="airflow/d", paused=True), Dag(source="airflow/e")],
        minute(0),
    )
    assert store.states(20) == {"airflow/d": "paused"}


def test_undeclared_sources_are_listed_for_a_week_and_up_to_a_limit_and_are_never_wrong(store, monkeypatch):
    monkeypatch.setattr("lineage_emitters.store.judging.MAX_UNDECLARED", 2)
    store.add(*(dbt_run("r", -9 * 24 * 60)), *(event(f"day-{n}", "START", time=minute(n)) for n in range(3)))
    judged = report(judge_all(store.db, minute(2000), GRACE, ()), [], minute(2000))
    assert [(each["name"], kinds(each)) for each in judged["sources"]] == [
        (f"dbt/day-{n}", {"stuck", "undeclared"}) for n in (1, 2)
    ]
    assert (judged["unlisted"], judged["ok"]) == (1, True)


def test_a_scheduler_that_cannot_read_its_database_is_a_problem(store):
    signs.hear(store.db, Beat(id="a", kind="scheduler", host="node-1", blind="no such table"), minute(0))
    judged = report(judge_all(store.db, minute(0), GRACE, ()), [], minute(0))
    assert (judged["ok"], judged["problems"]) == (False, ["scheduler on node-1: no such table"])


def test_a_source_that_has_been_unreported_very_often_is_still_silent_after_tidying(store):
    store.declare({"name": "airflow/d"})
    witnessed.testify(
        store.db,
        [Witnessed(source="airflow/d", key=str(n), by="airflow", started=minute(n)) for n in range(1, 400)],
    )
    signs.tidy(store.db, minute(99_999))
    assert store.states(99_999) == {"airflow/d": "never_seen"}


def test_a_scheduler_registers_pauses_resumes_and_drops_its_dags(store):
    due = Dag(source="airflow/d", next_due=minute(5))
    store.beat(0, due)
    assert store.states(0) == {"airflow/d": "pending"}
    store.beat(20, due)
    assert store.states(20) == {"airflow/d": "never_seen"}
    store.beat(30, Dag(source="airflow/d", next_due=minute(5), paused=True))
    assert store.states(30) == {"airflow/d": "paused"}
    store.beat(40, due)
    assert store.states(40) == {"airflow/d": "late"}
    store.beat(41)  # As when the folder of DAGs is not mounted.
    assert store.states(41) == {"airflow/d": "late"}
    store.beat(42, Dag(source="airflow/e"))
    assert store.states(42) == {"airflow/e": "pending"}


def test_a_dead_schedulers_dags_stay_silent_until_they_are_forgotten(store):
    store.beat(0, Dag(source="airflow/d"))
    signs.tidy(store.db, minute(99_999))
    assert store.states(99_999) == {"airflow/d": "never_seen"}
    assert (registry.forget(store.db, "airflow/d"), store.states(99_999)) == (1, {})


def test_one_dag_in_two_deployments_is_two_sources(store):
    store.add(*dag_run("r", 0))
    for namespace in ("prod", "staging"):
        store.beat(5, Dag(source="airflow/d"), namespace=namespace)
    assert store.states(5) == {
        "airflow/d@prod": "healthy",
        "airflow/d@staging": "pending",
        "dbt/shop": "unverifiable",
    }


def test_pushing_again_does_not_restart_a_clock_but_a_new_schedule_does(store):
    store.declare({"name": "dbt/a", "every": "5m"}, {"name": "dbt/b"}, origin="repo")
    store.declare({"name": "dbt/c"}, origin="other repo")
    assert store.declare({"name": "dbt/a", "every": "5m", "owner": "ads"}, origin="repo", at=19) == ["dbt/b"]
    assert store.states(20) == {"dbt/a": "never_seen", "dbt/c": "unverifiable"}
    store.declare({"name": "dbt/a", "every": "6m"}, origin="repo", at=19)
    assert store.states(20)["dbt/a"] == "pending"


DAG = event("etl", kind="DAG", integration="AIRFLOW")
TASK = event("etl.load", kind="TASK", integration="AIRFLOW", parent=DAG)
APPLICATION = event("features", kind="APPLICATION", integration="SPARK", parent=TASK)
INVOCATION = event("dbt-run-shop", parent=TASK)


def under(root, child):
    child["run"]["facets"]["parent"]["root"] = {"run": root["run"], "job": root["job"]}
    return child


@pytest.mark.parametrize(
    ("given", "source"),
    [
        (TASK, "airflow/etl"),
        (
            under(DAG, event("etl.load.query.1", kind="QUERY", integration="AIRFLOW", parent=TASK)),
            "airflow/etl",
        ),
        (under(DAG, APPLICATION), "spark/features"),
        (
            under(DAG, event("features.write", kind="SQL_JOB", integration="SPARK", parent=APPLICATION)),
            "spark/features",
        ),
        (under(DAG, event("db.shop.a", kind="MODEL", parent=INVOCATION)), "dbt/shop"),
        (event("clicks", integration="FLINK"), "flink/clicks"),
        ({**event("x"), "job": {"namespace": "n", "name": "x"}}, "other/x"),
    ],
)
def test_another_emitters_event_gets_its_source_from_its_integration_and_outermost_job(given, source):
    assert reading.run_facts(reading.check(given)).source == source


def test_a_migration_keeps_the_events_and_a_later_format_is_refused(tmp_path):
    path, later = tmp_path / "store.db", (*schema.MIGRATIONS, "ALTER TABLE events ADD COLUMN extra;")
    with opened(path, wait=False) as database, database.writing() as db:
        Store(db).add(DAG)
    with (
        pytest.raises(StoreError, match="syntax error"),
        opened(path, wait=False, migrations=(*later, "NONSENSE;")),
    ):
        pass
    assert sqlite3.connect(path).execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS),)

    with opened(path, wait=False, migrations=later) as database, database.reading() as db:
        assert [json.loads(text) for text, *_ in log.events(db)] == [DAG]
    with pytest.raises(StoreError, match="later version"), opened(path, wait=False):
        pass
