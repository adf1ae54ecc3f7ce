"""Rows read and written, and writes that fail: spark_jobs/counts.py."""

import pytest

from support import events as ev
from support import hosts, spark


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return spark.run("counts", tmp_path_factory.mktemp("spark"), spark.SUBMIT + "jobs/counts.py")


@pytest.mark.parametrize(
    ("name", "read"),
    {
        "full": {"big": 1000},
        "retried": {"big": 1000},
        "sorted": {"big": 1000},  # Spark's own metric has 2,000, with its sampling pass.
        "ranged": {"big": 1000},
        "skipped_group": {"big": 500},
        "filtered_text": {"small": 3},
        "reused": {"big": 1000},
        "two_scans": {"big": 2000},
        "vanished": {"big": 1000, "small": 10},  # They are not in the final plan.
    }.items(),
)
def test_rows_are_those_that_were_scanned_and_written(job, name, read):
    end = ev.end_of(job.events, f"app.write.out/{name}")
    assert spark.read(end) == read
    assert ev.rows(end["outputs"][0]) == spark.rows_in(f"{job.folder}/out/{name}")


def test_bytes_and_files_are_those_on_the_disk(job):
    (written,), (read,) = (
        spark.outputs(job.events, "app.write.in/big"),
        ev.end_of(job.events, "app.write.out/full")["inputs"],
    )
    for dataset in (written, read):
        assert (spark.statistics(dataset)["size"], spark.statistics(dataset)["fileCount"]) == (
            spark.bytes_in(job.folder / "in/big"),
            2,
        )


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("out/failed", "ZeroDivisionError"),
        ("in/small", "already exists"),
        ("out/bad_cast", "cannot take '...'"),
    ],
)
def test_a_failed_write_has_its_error_and_no_output(job, name, error):
    failed = ev.end_of(job.events, f"app.write.{name}")
    assert (failed["eventType"], failed["outputs"], set(spark.read(failed))) == ("FAIL", [], {"orders"})
    assert error in ev.error_of(failed)


def test_a_write_that_fails_in_analysis_is_a_run_where_spark_tells_of_it(job):
    assert ev.states(job.events, "app.write.default.never") == ([] if spark.is_3() else ["START", "FAIL"])


def test_errors_that_the_job_catches_do_not_fail_it(job):
    assert ev.states(job.events, "app") == ["START", "COMPLETE"]
    assert "lineageemitters" not in job.done.stderr  # No frame of ours is in an error of the job's.


def test_the_rdd_api_shows_what_it_reads_and_owns_up_to_what_it_writes(job):
    end = ev.end_of(job.events, "app")
    assert [each["name"] for each in end["inputs"]] == [f"{job.folder}/in/people"]
    assert "unobserved" in ev.gap_kinds(end)


def test_a_plan_past_the_caps_is_cut_and_keeps_its_tables(job):
    end = ev.end_of(job.events, "app.write.out/too_large")
    assert (spark.read(end), ev.rows(end["outputs"][0])) == ({"big": 1000}, 1000)
    assert "limit" in ev.gap_kinds(end)
    (warning,) = hosts.warnings_of(job.done)
    assert "too large" in warning
