"""Every way in which an application ends, and in which we can break under it."""

import os
import signal
from pathlib import Path

import pytest

from support import events as ev
from support import hosts, spark
from support.backend import wait_until

SLOW = (
    spark.SESSION
    + """
idle = spark.readStream.format("rate").load().writeStream.trigger(processingTime="1 hour")
idle.format("noop").queryName("idle").start()
spark.range(1).selectExpr("reflect('java.lang.Thread', 'sleep', 120000L + id) AS x").write.parquet("out/slow")
"""
)
IN_TWO_PARTS = (
    spark.SESSION
    + """
import os, time
spark.range(3).write.parquet("out/before")
while not os.path.exists("go"):
    time.sleep(0.1)
spark.range(3).write.parquet("out/after")
"""
)
# Past its limit on a file's size, the driver's writes fail as they do on a full disk.
FILLS_THE_DISK = (
    spark.SESSION
    + """
import os, resource
spark.range(1).write.parquet("out/first")
resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (10_000, 10_000))
spark.range(1).selectExpr(*(f"id AS column_{n}" for n in range(300))).localCheckpoint(eager=False)
print("done")
"""
)


def follower_of(driver):
    """Our Python process, among the driver's children."""
    children = (
        pid
        for each in Path(f"/proc/{driver.pid}/task").glob("*/children")
        for pid in each.read_text().split()
    )
    return next(
        int(pid) for pid in children if b"lineage_emitters_spark" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )


def started(backend, job):
    wait_until(lambda: ev.of_job(backend.events, job), seconds=120)


@pytest.mark.parametrize(
    ("ending", "code"), [("raise ValueError", 1), ("spark.stop()\nraise SystemExit(3)", 3)]
)
def test_a_job_that_raises_is_a_fail_and_keeps_its_exit_code(tmp_path, ending, code):
    job = spark.run(
        f"exit_{code}", tmp_path, spark.SUBMIT + "job.py", files={"job.py": spark.SESSION + ending}, code=code
    )
    assert ev.states(job.events, "app") == ["START", "FAIL"]
    assert "exited with an error" in ev.error_of(job.events[-1])


def test_an_exit_code_that_cannot_be_seen_is_said_to_be_unknown(tmp_path):
    job = spark.run(
        "exit_unseen",
        tmp_path,
        f"{spark.SUBMIT} --class Job {spark.java_job(tmp_path)} {tmp_path} exit",
        code=4,
    )
    assert ev.gap_kinds(ev.end_of(job.events, "app")) == {"unknown_outcome"}


@pytest.mark.skipif(spark.is_3(), reason="Spark 3.5 has no such setting")
def test_so_is_one_that_spark_exits_with_for_the_job(tmp_path):
    command = spark.SUBMIT + "--conf spark.submit.callSystemExitOnMainExit=true job.py"
    job = spark.run("exit_called", tmp_path, command, files={"job.py": spark.SESSION})
    assert ev.gap_kinds(ev.end_of(job.events, "app")) == {"unknown_outcome"}


@pytest.mark.parametrize(("sent", "state"), [(signal.SIGTERM, "ABORT"), (signal.SIGKILL, "FAIL")])
def test_a_driver_that_is_signalled_still_ends_every_run(tmp_path, backend, collector, sent, state):
    spark.project(tmp_path, {"job.py": SLOW})
    collector.start('[[sources]]\nname = "spark/app"')
    env = spark.environment(tmp_path, backend.url, LINEAGE_EMITTERS_COLLECTOR=collector.url)
    with spark.running(spark.SUBMIT + "job.py", tmp_path, env) as driver:
        started(backend, "app.write.out/slow")
        collector.wait_for(
            "spark/app", "healthy"
        )  # By its beat, as it has no schedule and its stream is idle.
        os.killpg(driver.pid, sent)
        ev.wait_for_ends(lambda: backend.events, seconds=60)

    ev.keep(f"spark_{sent.name}", backend.events)
    ev.assert_well_formed(backend.events)
    for job in ("app", "app.write.out/slow", "app.stream.idle"):
        assert ev.states(backend.events, job)[-1] == state
    assert "unknown_outcome" in ev.gap_kinds(ev.end_of(backend.events, "app.write.out/slow"))
    collector.wait_for("spark/app", "unverifiable", set())


def test_a_driver_that_is_killed_along_with_our_python_is_ended_by_the_next(tmp_path, backend):
    spark.project(tmp_path, {"job.py": SLOW, "next.py": spark.SESSION})
    env = spark.environment(tmp_path, backend.url)
    with spark.running(spark.SUBMIT + "job.py", tmp_path, env) as driver:
        started(backend, "app.write.out/slow")
        follower = follower_of(driver)
        os.killpg(driver.pid, signal.SIGSTOP)
        os.kill(follower, signal.SIGKILL)

    assert (
        hosts.run(spark.SUBMIT + "--conf spark.openlineage.appName=next next.py", tmp_path, env).returncode
        == 0
    )

    ev.wait_for_ends(lambda: backend.events, "next", seconds=30)
    ev.keep("spark_orphan", backend.events)
    assert [ev.states(backend.events, job)[-1] for job in ("app", "app.write.out/slow", "next")] == [
        "FAIL",
        "FAIL",
        "COMPLETE",
    ]
    assert not list(tmp_path.glob("facts/lineage-emitters-*"))


def test_our_python_is_started_again_if_it_is_killed_and_sends_nothing_twice(tmp_path, backend):
    spark.project(tmp_path, {"job.py": IN_TWO_PARTS})
    with spark.running(spark.SUBMIT + "job.py", tmp_path, spark.environment(tmp_path, backend.url)) as driver:
        wait_until(
            lambda: len(backend.events) == 3 and not list(tmp_path.glob("lineage-home/outbox/**/*.json")),
            seconds=120,
        )
        os.kill(follower_of(driver), signal.SIGKILL)
        (tmp_path / "go").touch()
        assert driver.wait(120) == 0

    ev.wait_for_ends(lambda: backend.events, "app.write.out/after", seconds=30)
    ev.assert_well_formed(backend.events)
    assert (len(backend.events), ev.end_of(backend.events, "app")["eventType"]) == (6, "COMPLETE")
    assert ev.run_facet(ev.end_of(backend.events, "app"), "lineageEmitters_receipt")["events"] == 6
    assert len(hosts.warnings_in((tmp_path / "log").read_text())) == 1


def test_a_full_disk_costs_a_warning_and_a_gap(tmp_path):
    job = spark.run("full_disk", tmp_path, spark.SUBMIT + "job.py", files={"job.py": FILLS_THE_DISK})

    (warning,), end = hosts.warnings_of(job.done), ev.end_of(job.events, "app")
    assert (job.done.stdout, "cannot write to" in warning) == ("done\n", True)
    assert (end["eventType"], ev.gap_kinds(end)) == ("COMPLETE", {"internal_error"})


def test_with_the_backend_down_the_job_warns_once_and_its_events_wait(tmp_path, dead_backend):
    spark.project(tmp_path, {"job.py": spark.SMALL})
    env = spark.environment(tmp_path, dead_backend.url)

    done = hosts.run(spark.SUBMIT + "job.py", tmp_path, env)

    assert (done.returncode, done.stdout) == (0, "done\n")
    (warning,) = hosts.warnings_of(done)
    assert "Connection refused" in warning
    dead_backend.start()
    assert hosts.run("lineage-emitters flush", tmp_path, env).returncode == 0
    ev.assert_well_formed(dead_backend.events)
    assert [event["eventType"] for event in dead_backend.events].count("COMPLETE") == 2
