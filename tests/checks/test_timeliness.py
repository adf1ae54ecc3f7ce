"""Hour 0 is midnight, UTC, on Saturday 1 March 2025."""

from datetime import datetime, timedelta, timezone

import pytest

from lineage_emitters.config.sources import Source
from lineage_emitters.health.verdicts import Finding, Kind, State, Verdict
from support.estate import BEGINNING, hour, table

FRESH = 'dataset = "c"\nfresh_within = "2h"'
READY = 'dataset = "c"\nready_by = "09:00"\n'
HEALTHY = 'dataset = "c"\nupstream_healthy = true'


def chain(estate, at, jobs="abc"):
    for step, (job, inputs) in enumerate(zip("abc", ("raw", "a lookup", "b"), strict=True)):
        if job in jobs:
            estate.run(f"make_{job}", inputs, table(job, rows=5), at + step / 5, source=f"airflow/{job}")


def two_rounds(estate):
    estate.run("make_lookup", (), table("lookup", rows=5), 0.5)
    chain(estate, 1)
    chain(estate, 2)


def result(name, success, severity="error"):
    assertion = {"assertion": "unique", "success": success, "column": "id", "severity": severity}
    return table(name, dataQualityAssertions={"assertions": [assertion]})


def judged(estate, state=State.SILENT, *kinds):
    due = datetime.fromisoformat(hour(3))
    findings = tuple(Finding(kind, due, "Something is amiss.") for kind in kinds)
    source = Source(name="airflow/a", grace=timedelta(minutes=1))
    estate.judge = lambda _: [
        Verdict(source=source, state=state, summary="It was due.", due=due, findings=findings)
    ]


def blamed(estate, **given):
    (violation,) = estate.ask("check", **given)["violations"]
    assert all(each["name"] in violation["message"] for each in violation["causes"])
    return [(each["kind"], each["name"]) for each in violation["causes"]]


def test_freshness_goes_by_event_time(estate):
    two_rounds(estate)
    estate.rule(FRESH)
    assert estate.found(at=4.3) == {}
    assert estate.found(at=5.4) == {
        "c": "it was last written 3h ago, and must be within 2h. To blame: make_a (of airflow/a) has not run"
        " since it wrote a at 2025-03-01 02:00:00 UTC"
    }


@pytest.mark.parametrize(("ran", "culprit"), [("", "make_a"), ("a", "make_b"), ("ab", "make_c")])
def test_the_first_job_that_has_not_run_is_to_blame_and_not_a_lookup_table(estate, ran, culprit):
    two_rounds(estate)
    chain(estate, 5, ran)
    estate.rule(FRESH)
    assert blamed(estate, at=6) == [("idle", culprit)]


@pytest.mark.parametrize(
    ("happens", "cause"),
    [
        (lambda it: it.run("make_a", at=5, state="FAIL", source="airflow/a"), ("failed_run", "make_a")),
        (lambda it: it.run("make_a", at=5, state="START", source="airflow/a"), ("running", "make_a")),
        (lambda it: (chain(it, 5, "ab"), it.run("t", result("b", False), at=5.5)), ("failed_test", "unique")),
        (judged, ("silent_source", "airflow/a")),
    ],
)
def test_what_went_wrong_upstream_is_to_blame(estate, happens, cause):
    two_rounds(estate)
    happens(estate)
    estate.rule(FRESH)
    assert blamed(estate, at=6) == [cause]


@pytest.mark.parametrize(
    ("write", "state"),
    [({"operation": "ALTER"}, "COMPLETE"), ({"operation": "TRUNCATE"}, "COMPLETE"), ({"rows": 3}, "FAIL")],
)
def test_ddl_and_a_partial_write_freshen_nothing(estate, write, state):
    two_rounds(estate)
    estate.run("other", (), table("c", **write), 5.5, state, source="script/x")
    estate.rule(FRESH)
    assert list(estate.found(at=6)) == ["c"]


@pytest.mark.parametrize(
    ("source", "rows", "stale"), [("script/make", None, ["c"]), ("script/make", 0, []), (None, None, [])]
)
def test_a_create_freshens_unless_it_is_known_to_be_plain_ddl(estate, source, rows, stale):
    chain(estate, 1)
    estate.run("make", (), table("c", "x", operation="CREATE", rows=rows), 5, source=source)
    estate.rule(FRESH)
    assert list(estate.found(at=6)) == stale


def test_a_task_that_touches_no_dataset_is_to_blame_for_halting_its_dag(estate):
    estate.run("dag.make_c", (), table("c", rows=1), 1, parent=estate.run("dag", at=1.1))
    halted = estate.run("dag", at=5.1, state="FAIL")
    estate.run("dag.sensor", at=4.9, state="FAIL", parent=halted)
    estate.run("dag.flaky", at=5, state="FAIL", parent=halted)
    estate.run("dag.flaky", at=5.05, parent=halted)
    estate.rule(FRESH)
    assert blamed(estate, at=6) == [("failed_run", "dag.sensor")]


def test_a_task_that_failed_after_the_write_in_the_same_dag_run_is_not(estate):
    dag = estate.run("dag", at=1.3, state="FAIL")
    estate.run("dag.make_c", (), table("c", rows=1), 1, parent=dag)
    estate.run("dag.gate", at=1.2, state="FAIL", parent=dag)
    estate.rule(FRESH)
    assert blamed(estate, at=6) == [("idle", "dag.make_c")]


def test_a_view_is_as_fresh_as_its_table(estate):
    estate.run("view", "b", table("c", datasetType={"datasetType": "VIEW"}), 1)
    chain(estate, 5, "ab")
    estate.rule(FRESH)
    assert estate.found(at=6) == {}
    estate.run("view", "b", table("c", datasetType={"datasetType": "VIEW"}), 9)
    assert blamed(estate, at=9.5) == [("idle", "make_a")]


def test_what_nothing_writes_is_stale_unless_a_freshness_test_has_found_a_new_row(estate):
    estate.run("reader", "c", "d", 1)
    estate.rule(FRESH)
    assert estate.found(at=2) == {"c": "no run has reported writing it, and must be within 2h"}
    estate.run("freshness", table("c", dataQualityMetrics={"lastUpdated": hour(3)}), at=4)
    assert (list(estate.found(at=4.5)), list(estate.found(at=5.5))) == ([], ["c"])


def from_now(hours):
    return (datetime.now(timezone.utc) - BEGINNING) / timedelta(hours=1) + hours


@pytest.mark.parametrize("rule", [FRESH, READY])
def test_a_write_that_is_dated_in_the_future_hides_no_lateness(estate, rule):
    chain(estate, 1)
    estate.run("make_c", "b", table("c", rows=5), from_now(1_000))
    estate.rule(rule)

    (violation,) = estate.ask("check")["violations"]

    assert not violation["over"]
    assert "is in the future, and does not count" in violation["message"]


def test_a_clock_that_is_a_little_ahead_does_no_harm(estate):
    estate.run("make_c", "b", table("c", rows=5), from_now(2 / 60))
    estate.rule(FRESH)
    assert estate.found() == {}


def test_a_row_is_no_newer_than_the_test_that_found_it(estate):
    estate.run("freshness", table("c", dataQualityMetrics={"lastUpdated": hour(100)}), at=4)
    estate.rule(FRESH)
    assert (list(estate.found(at=5)), list(estate.found(at=7))) == ([], ["c"])


def test_ready_by_wants_a_write_on_that_day(estate):
    chain(estate, 8)
    estate.rule(READY)
    assert estate.found(at=10) == estate.found(at=24 + 8.9) == {}
    assert estate.found(at=24 + 9.1)["c"].startswith(
        "it was not ready by 09:00 UTC on 2025-03-02: it was last written at 2025-03-01 08:24:00 UTC."
        " To blame: make_a"
    )


def test_data_that_came_late_names_the_run_that_overran_until_the_next_day_is_met(estate):
    chain(estate, 8, "a")
    chain(estate, 9.5, "bc")
    estate.rule(READY)
    (late,) = estate.ask("check", at=12)["violations"]
    assert (late["over"], blamed(estate, at=12)) == (True, [("late", "make_b")])
    assert "it came 54m late" in late["message"]
    chain(estate, 24 + 7)
    assert estate.found(at=24 + 8) == {}


@pytest.mark.parametrize(
    ("more", "written", "at", "is_late"),
    [
        ('timezone = "America/New_York"', 13, 15, False),
        ('timezone = "America/New_York"', 14.5, 15, True),
        ('timezone = "America/New_York"', 8 * 24 + 13.5, 8 * 24 + 15, True),  # Summer time has begun.
        ("", 23, 34, True),
        ('ready_after = "22:00"', 23, 34, False),
        ('days = "mon-sat"', 8, 34, False),
        ('days = ["sat", "Sunday"]', 8, 34, True),
    ],
)
def test_a_deadlines_zone_opening_and_days(estate, more, written, at, is_late):
    estate.run("job", (), table("c", rows=1), written)
    estate.rule(READY + more)
    assert bool(estate.found(at=at)) is is_late


def test_upstream_is_healthy_again_once_the_failed_job_has_written(estate):
    two_rounds(estate)
    estate.rule(HEALTHY)
    assert estate.found() == {}
    estate.run("make_a", at=3, state="FAIL", source="airflow/a", errorMessage={"message": "no disk\nat all"})
    assert estate.found() == {"c": "make_a failed at 2025-03-01 03:00:00 UTC, and did not write a (no disk)"}
    chain(estate, 4, "a")
    assert estate.found() == {}


def test_a_partial_write_and_a_silent_source_are_unhealthy_and_a_failure_elsewhere_is_not(estate):
    two_rounds(estate)
    estate.run("below", "c", table("d", rows=1), 3, "FAIL", source="airflow/d")
    estate.rule(HEALTHY)
    assert estate.found() == {}
    estate.run("make_b", "a lookup", table("b", rows=2), 3, "FAIL", source="airflow/b")
    judged(estate)
    assert blamed(estate) == [("partial_write", "make_b"), ("silent_source", "airflow/a")]


def test_a_source_that_loses_events_leaves_it_undecided(estate):
    two_rounds(estate)
    estate.rule(HEALTHY)
    judged(estate, State.HEALTHY, Kind.LOSSY)
    assert (estate.found(), list(estate.found(kind="undecided"))) == ({}, ["c"])


def test_a_failed_test_stands_until_it_passes_and_a_warning_counts_only_if_strict(estate):
    two_rounds(estate)
    estate.rule(HEALTHY)
    for at, (success, severity) in enumerate([(False, "error"), (True, "error"), (False, "warn")], 3):
        estate.run("test", result("a", success, severity), at=at)
    assert [bool(estate.found(at=at)) for at in (3.5, 4.5, 5.5)] == [True, False, False]
    estate.rule(HEALTHY.replace("true", '"strict"'))
    assert estate.found(at=5.5) == {"c": "the test unique warned on a.id at 2025-03-01 05:00:00 UTC"}


def test_the_failure_of_a_test_that_runs_no_more_lapses(estate):
    two_rounds(estate)
    estate.run("test", result("a", False), at=3)
    chain(estate, 100)
    estate.rule(HEALTHY)
    assert (list(estate.found(at=99)), list(estate.found(at=101))) == (["c"], [])


@pytest.mark.parametrize(("outputs", "kind"), [((), "failed_run"), (table("a", rows=1), "partial_write")])
def test_a_migration_does_not_mend_a_failure(estate, outputs, kind):
    two_rounds(estate)
    estate.run("make_a", "raw", outputs, 3, "FAIL", source="airflow/a")
    estate.run("migrate", (), table("a", "id new", operation="ALTER"), 4, source="script/migrate")
    estate.rule(HEALTHY)
    assert blamed(estate) == [(kind, "make_a")]
