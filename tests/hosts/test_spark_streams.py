"""Structured Streaming: spark_jobs/streams.py."""

import pytest

from support import events as ev
from support import hosts, spark


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return spark.run("streams", tmp_path_factory.mktemp("spark"), spark.SUBMIT + "jobs/streams.py")


def batches(event):
    return ev.run_facet(event, "lineageEmitters_stream")


def test_a_stream_is_one_run_however_many_batches_it_has(job):
    first = ev.of_job(job.events, "app.stream.files")[:3]
    (source,), (sink,) = first[2]["inputs"], first[2]["outputs"]

    assert [each["eventType"] for each in first] == ["START", "RUNNING", "COMPLETE"]
    assert [batches(each)["batches"] for each in first[1:]] == [1, 3]
    assert first[0]["job"]["facets"]["jobType"]["processingType"] == "STREAMING"
    assert (source["name"], sink["name"]) == (f"{job.folder}/in/feed", f"{job.folder}/out/files")
    assert source["inputFacets"]["lineageEmitters_offsets"]["end"] == {"logOffset": 2}
    assert ev.edges(sink) == {"twice": {"feed.id TRANSFORMATION"}, "*": {"feed.id FILTER"}}
    assert not [each for each in job.events if ".write." in each["job"]["name"]]
    assert hosts.warnings_of(job.done) == []


def test_a_restart_is_a_new_run_of_the_same_job(job):
    runs = spark.ends(job.events, "app.stream.files")
    assert [(batches(each).get("firstBatch"), batches(each)["replayed"]) for each in runs] == [
        (0, []),
        (3, []),
        (None, []),
    ]
    assert [ev.rows(each) for each in spark.outputs(job.events, "app.stream.files")] == [10, 2]
    assert spark.rows_in(job.folder / "out/files") == 12


def test_lineage_goes_through_foreach_batch(job):
    end = ev.end_of(job.events, "app.stream.each")
    assert spark.read(end) == {
        "feed": 4,
        "people": 2,
    }  # Spark's own progress counts the batch once for each write.
    assert {ev.short(each["name"]): (ev.rows(each), ev.edges(each)) for each in end["outputs"]} == {
        "each": (4, {"id": {"feed.id IDENTITY"}}),
        "cities": (4, {"city": {"people.city IDENTITY"}, "*": {"feed.who JOIN", "people.pid JOIN"}}),
    }
    assert ev.gap_kinds(end) == set()


def test_also_where_it_writes_from_another_thread(job):
    end = ev.end_of(job.events, "app.stream.threaded")
    assert [(ev.rows(each), ev.edges(each)) for each in end["outputs"]] == [
        (4, {"who": {"feed.who IDENTITY"}})
    ]
    assert spark.read(end) == {"feed": None}  # Its tasks do not say which batch they read for.


def test_a_failed_batch_keeps_what_it_wrote_and_is_replayed(job):
    failed, again = spark.ends(job.events, "app.stream.each")
    assert (failed["eventType"], [ev.rows(each) for each in failed["outputs"]]) == ("FAIL", [4, 4])
    assert "the sink is full" in ev.error_of(failed)
    assert [batches(each)["replayed"] for each in (failed, again)] == [[], [0]]


def test_a_source_with_a_glob_is_named_by_its_folder(job):
    assert [each["name"] for each in ev.end_of(job.events, "app.stream.glob")["inputs"]] == [
        f"{job.folder}/in/days"
    ]


def test_a_stream_that_is_running_at_the_exit_is_ended(job):
    assert [ev.end_of(job.events, name)["eventType"] for name in ("app.stream.left", "app")] == [
        "ABORT",
        "COMPLETE",
    ]
