"""`track`, for scripts that are run by hand."""

import asyncio
import functools
import getpass
import inspect
import json
import os
import socket
import subprocess
import sys
import threading

import duckdb
import pytest

from lineage_emitters import track
from lineage_emitters.transport.journal import Journal
from support import events as ev
from support import hosts

SCRIPT = """
import duckdb, lineage_emitters

connection = duckdb.connect("shop.duckdb")
connection.execute("CREATE TABLE orders AS SELECT range AS id FROM range(5)")
with lineage_emitters.track("hotfix") as run:
    connection.execute("CREATE TABLE fixed AS SELECT id + 1 AS id FROM orders WHERE id < 3")
    run.reads("s3a://bucket/labels/day=1/a.csv", version="v7", columns=["id", "label"])
    run.writes("fraud", namespace="mlflow://Registry:5000", version=12)
    print(run.id)
"""


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return lambda: list(Journal(tmp_path / "home").events())


def make(table):
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute(f"CREATE TABLE {table} AS SELECT 1 AS id")


def written(events, job):
    return [ev.short(output["name"]) for output in ev.end_of(events, job)["outputs"]]


def test_a_script_says_who_ran_it_where_at_which_commit_and_what_it_did(tmp_path, backend):
    commit = hosts.write_project(tmp_path, {"fix.py": SCRIPT})
    env = {**os.environ, "LINEAGE_EMITTERS_URL": backend.url, "LINEAGE_EMITTERS_HOME": str(tmp_path / "home")}
    env.pop("SUDO_USER", None)

    done = hosts.run([sys.executable, "fix.py"], tmp_path, env)

    assert (done.returncode, done.stderr) == (0, "")
    ev.keep("script", backend.events)
    _, end = backend.events
    who, (table, model) = ev.run_facet(end, "lineageEmitters_principal"), end["outputs"]
    assert (end["run"]["runId"], ev.commit_of(end)) == (done.stdout.strip(), commit)
    assert ev.author_of(end) == ("test", "Add the project")
    assert (who["user"], who["host"]) == (getpass.getuser(), socket.gethostname())
    assert end["job"]["facets"]["lineageEmitters_source"]["name"] == "script/hotfix"
    assert end["job"]["facets"]["sourceCodeLocation"]["path"] == "fix.py"
    assert (ev.rows(table), ev.edges(table)) == (
        3,
        {"id": {"orders.id TRANSFORMATION"}, "*": {"orders.id FILTER"}},
    )
    assert [
        (*ev.identity(each), each["facets"]["version"]["datasetVersion"])
        for each in (end["inputs"][1], model)
    ] == [
        ("s3://bucket", "labels", "v7"),
        ("mlflow://registry:5000", "fraud", "12"),
    ]
    assert "untraced_column" in ev.gap_kinds(end)


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (ValueError("no"), "FAIL"),
        (SystemExit(3), "FAIL"),
        (SystemExit(0), "COMPLETE"),
        (KeyboardInterrupt(), "ABORT"),
    ],
)
def test_what_the_script_raises_gets_through_and_its_writes_are_kept(journal, error, state):
    with pytest.raises(type(error)) as raised, track("job"):
        make("kept")
        raise error
    assert raised.value is error
    assert (ev.states(journal(), "job"), written(journal(), "job")) == (["START", state], ["kept"])


def test_as_a_decorator_each_call_is_a_run_that_lasts_as_long_as_the_work(journal):
    @track("plain")
    def plain(table):
        make(table)
        return table

    @track("awaited")
    async def awaited():
        await asyncio.sleep(0)
        make("c")

    assert [plain("a"), plain(table="b"), asyncio.run(awaited())] == ["a", "b", None]
    assert (plain.__name__, inspect.iscoroutinefunction(awaited)) == ("plain", True)
    ev.assert_well_formed(journal())
    assert [
        (each["job"]["name"], ev.short(output["name"])) for each in journal() for output in each["outputs"]
    ] == [
        ("plain", "a"),
        ("plain", "b"),
        ("awaited", "c"),
    ]


def test_a_callable_without_a_file_has_the_commit_of_the_working_folder(journal, tmp_path):
    commit = hosts.write_project(tmp_path, {"fix.py": ""})
    track("job")(functools.partial(make, "a"))()
    assert ev.commit_of(ev.end_of(journal(), "job")) == commit


def test_the_innermost_run_owns_a_write_and_a_child_process_gets_it_as_its_parent(journal):
    with track("outer") as outer:
        make("a")
        with track("inner") as inner:
            make("b")
            context = json.loads(subprocess.check_output("echo $OPENLINEAGE_CONTEXT", shell=True))
        make("c")
    assert (written(journal(), "outer"), written(journal(), "inner")) == (["a", "c"], ["b"])
    assert (ev.parent_id(ev.end_of(journal(), "inner")), context["parent"]["run"]["runId"]) == (
        outer.id,
        inner.id,
    )
    assert "OPENLINEAGE_CONTEXT" not in os.environ


def test_a_generator_is_left_as_it_is_and_runs_that_end_out_of_order_leave_no_parent_behind(
    journal, problems
):
    def steps(name):
        with track(name):
            yield

    assert (track("no")(steps), problems.pop("generator")) == (steps, 1)
    assert len(list(zip(steps("a"), steps("b"), strict=True))) == 1
    assert "OPENLINEAGE_CONTEXT" not in os.environ


def test_a_forked_child_does_not_end_its_parents_run(journal, tmp_path):
    program = """
import os, lineage_emitters
with lineage_emitters.track("job"):
    os.wait() if os.fork() else exit(3)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert ev.states(journal(), "job") == ["START", "COMPLETE"]


def test_a_child_run_is_expected_only_of_a_command_that_started_and_was_told_its_parent(journal, tmp_path):
    (dbt := tmp_path / "dbt").write_text("#!/bin/sh\n")
    dbt.chmod(0o755)
    with track("told"):
        subprocess.run([dbt, "build"], check=True)
    with track("not"):
        subprocess.run([dbt, "build"], env={}, check=True)
        with pytest.raises(FileNotFoundError):
            subprocess.run([tmp_path / "missing" / "dbt", "build"], check=True)
    told, other = (
        ev.run_facet(ev.end_of(journal(), job), "lineageEmitters_launched") for job in ("told", "not")
    )
    assert (told["integrations"], other) == (["dbt"], None)


def test_runs_on_two_threads_keep_their_own_sql(journal):
    both = threading.Barrier(2, timeout=20)

    def work(name):
        with track(name), duckdb.connect(f"{name}.duckdb") as connection:
            both.wait()
            connection.execute(f"CREATE TABLE of_{name} AS SELECT 1 AS id")
            both.wait()

    (other := threading.Thread(target=work, args=("b",))).start()
    work("a")
    other.join()
    assert [written(journal(), name) for name in "ab"] == [["of_a"], ["of_b"]]
    assert [ev.run_facet(each, "parent") for each in journal()] == [None] * 4


def test_a_mistake_in_a_declaration_is_a_warning_and_a_gap(journal, problems):
    with track("job") as run:
        run.writes(None)
        run.writes("out.csv", rows=2)
        run.writes("out.csv", rows=3)
    assert problems.pop("note what a script writes") == 1
    assert ev.rows(ev.output_of(journal(), "job")) == 5
    assert "internal_error" in ev.gap_kinds(ev.end_of(journal(), "job"))


def test_a_driver_that_cannot_be_watched_is_a_gap_and_costs_the_run_nothing_else(journal):
    program = """
import os, sys, types, psycopg2, lineage_emitters
sys.modules["duckdb"] = types.ModuleType("duckdb")  # As a folder of that name beside the script makes.
with lineage_emitters.track("job"):
    assert hasattr(psycopg2._connect, "__wrapped__") and "OPENLINEAGE_CONTEXT" in os.environ
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert "internal_error" in ev.gap_kinds(ev.end_of(journal(), "job"))


def test_switched_off_it_reports_nothing(journal, monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_DISABLED", "1")
    with track("job") as run:
        run.reads("a.csv")
    assert (run.id, journal()) == (None, [])
