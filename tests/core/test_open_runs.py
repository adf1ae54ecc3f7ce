"""Runs whose process dies, with real processes and real signals."""

import signal
from datetime import datetime, timezone

import pytest

from lineage_emitters.config import Settings
from lineage_emitters.emitter import Emitter, Heir
from lineage_emitters.model import (
    Change,
    ColumnEdge,
    DatasetId,
    Engine,
    Field,
    Job,
    Lineage,
    Read,
    Run,
    State,
    Transformation,
    Write,
)
from lineage_emitters.reconciler import Verdict
from lineage_emitters.transport.journal import Journal
from support import events as ev

SCRIPT = """
import os, signal, sys
import duckdb, lineage_emitters

with lineage_emitters.track("job"), duckdb.connect("shop.duckdb") as db:
    db.execute("CREATE TABLE kept AS SELECT 0 AS id")
    for number in range(int(sys.argv[1])):
        db.execute("INSERT INTO kept VALUES (?)", [number])
    db.execute("BEGIN; CREATE TABLE undone AS SELECT 1 AS id")
    print(flush=True)
    sys.stdin.read()
    os.kill(os.getpid(), signal.SIGKILL)
"""
RUN = Run(
    id="01955110-0000-7000-8000-000000000000",
    job=Job(namespace="n", name="job", kind="TASK", source="airflow/dag"),
    engine=Engine("Airflow", "3"),
)
A, B, TABLE = (DatasetId("postgres://db:5432", f"db.s.{name}") for name in ("a", "b", "table"))
MARKED = Verdict(State.COMPLETE, "it was marked by hand")
FAILED = Verdict(State.FAIL, "its executor says that it has finished", has_unheard_process=True)


def killed(machine, inserts):
    assert machine.python("-c", SCRIPT, inserts).returncode == -signal.SIGKILL


def test_a_killed_script_is_ended_once_with_what_it_had_committed(machine, backend):
    killed(machine, 4)
    flushes = [machine.start("-m", "lineage_emitters", "flush") for _ in range(3)]
    assert [each.wait(60) for each in flushes] == [0, 0, 0]
    end = ev.end_of(backend.events, "job")
    assert [each for each in ev.states(backend.events, "job") if each != "START"] == ["FAIL"]
    assert [(ev.short(each["name"]), ev.rows(each)) for each in end["outputs"]] == [("kept", 5)]
    assert ev.run_facet(end, "lineageEmitters_reconciled")["reason"] == ev.error_of(end)
    assert ev.gap_kinds(end) == {"unobserved", "untraced_column"}  # The second is for the bound values.


def test_a_record_that_fell_behind_gives_no_count_rather_than_a_low_one(machine, backend):
    killed(machine, 600)
    machine.cli("flush")
    assert ev.rows(ev.output_of(backend.events, "job")) in (None, 601)


def test_a_living_process_keeps_its_run(machine, backend):
    process = machine.start("-c", SCRIPT, 0, stdin=True)
    process.stdout.readline()
    machine.cli("flush")
    assert set(ev.states(backend.events, "job")) == {"START"}


def test_a_run_is_not_ended_towards_another_backend(machine, backend):
    killed(machine, 0)
    machine.cli("flush", OPENLINEAGE__TRANSPORT__URL=f"{backend.url}/other")
    assert "FAIL" not in ev.states(backend.events, "job")
    machine.cli("flush")
    assert ev.states(backend.events, "job")[-1] == "FAIL"


@pytest.fixture
def emitter(tmp_path):
    return lambda: Emitter(Settings(home=tmp_path))


@pytest.fixture
def events(tmp_path):
    return lambda: list(Journal(tmp_path).events())


def copied(source, rows, change=None):
    edge = ColumnEdge(source=source, source_column="x", column="x", kind=Transformation.IDENTITY)
    write = Write(dataset=TABLE, schema=(Field("x"),), rows=rows, edges=(edge,), change=change)
    return Lineage(reads=(Read(dataset=source, schema=(Field("x"),)),), writes=(write,), sql=(source.name,))


@pytest.mark.parametrize(
    ("later", "rows", "sources"),
    [
        (copied(B, 2), 5, {"a.x IDENTITY", "b.x IDENTITY"}),
        (copied(B, None), None, {"a.x IDENTITY", "b.x IDENTITY"}),
        (copied(B, 2, Change.OVERWRITE), 2, {"b.x IDENTITY"}),
        (Lineage(), 3, {"a.x IDENTITY"}),
    ],
)
def test_the_end_of_a_resumed_run_tells_of_all_its_parts(emitter, events, later, rows, sources):
    first, second = emitter(), emitter()
    first.start(RUN, heir=Heir.HOST)
    first.suspend(RUN, copied(A, 3))
    second.resume(RUN, Heir.HOST)
    second.finish(RUN, State.COMPLETE, later)
    output = ev.output_of(events(), "job")
    assert (ev.rows(output), ev.edges(output)) == (rows, {"x": sources})
    assert ev.states(events(), "job") == ["START", "RUNNING", "COMPLETE"]


def test_a_schema_that_is_read_only_after_a_pause_is_no_gap(emitter, events):
    first, second = emitter(), emitter()
    first.start(RUN, heir=Heir.HOST)
    first.suspend(RUN, Lineage(reads=(Read(dataset=A),)))
    second.resume(RUN, Heir.HOST)
    second.finish(RUN, State.COMPLETE, Lineage(reads=(Read(dataset=A, schema=(Field("x"),)),)))
    assert [ev.gap_kinds(each) for each in events()[1:]] == [{"unknown_schema"}, set()]


def test_a_run_that_was_paused_on_another_machine_says_so(emitter, events):
    resumed = emitter()
    resumed.resume(RUN, Heir.HOST)
    resumed.finish(RUN, State.COMPLETE)
    assert ev.gap_kinds(ev.end_of(events(), "job")) == {"unobserved"}


def test_a_verdict_on_a_living_run_waits_for_it_and_holds(emitter, events):
    own = emitter()
    own.start(RUN, heir=Heir.HOST)
    emitter().end_from_outside(RUN, MARKED, is_open=True)
    assert ev.states(events(), "job") == ["START"]
    own.finish(RUN, State.FAIL, copied(A, 3))
    emitter().end_from_outside(RUN, MARKED, is_open=True)
    assert ev.states(events(), "job") == ["START", "COMPLETE"]
    assert ev.rows(ev.output_of(events(), "job")) == 3


def test_a_run_that_never_started_gets_a_start_with_its_end(emitter, events):
    for _ in range(2):
        emitter().end_from_outside(RUN, MARKED, is_open=True, has_started=False)
    assert ev.states(events(), "job") == ["START", "COMPLETE"]


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("pauses", [False, True])
def test_a_run_that_is_ended_while_its_process_starts_up_ends_once(
    emitter, events, problems, is_resumed, pauses
):
    if is_resumed:
        first = emitter()
        first.start(RUN, heir=Heir.HOST)
        first.suspend(RUN, Lineage())
    since, late = datetime.now(timezone.utc), emitter()
    emitter().end_from_outside(RUN, FAILED, is_open=True, has_started=False)
    late.take_up(RUN, Heir.HOST, is_resumed=is_resumed, since=since)
    assert problems.pop("ended run") == 1
    late.checkpoint(RUN, copied(A, 3))
    assert not emitter().reconciler.end(RUN.id, FAILED)  # As its worker would, on killing it.
    if pauses:
        late.suspend(RUN, copied(A, 3))
    else:
        late.finish(RUN, State.COMPLETE, copied(A, 3))
    assert (ev.states(events(), "job"), list(late.reconciler.unowned())) == (["START", "FAIL"], [])
    assert ev.gap_kinds(ev.end_of(events(), "job")) == {"unobserved"}


def test_a_run_that_is_made_again_with_the_same_id_is_reported_again(emitter, events):
    emitter().end_from_outside(RUN, FAILED, is_open=True, has_started=False)
    again = emitter()
    again.take_up(RUN, Heir.HOST, is_resumed=False, since=datetime.now(timezone.utc))
    again.finish(RUN, State.COMPLETE)
    assert ev.states(events(), "job") == ["START", "FAIL", "START", "COMPLETE"]


def test_a_record_that_a_power_cut_emptied_is_passed_over(emitter, events, tmp_path):
    emitter().start(RUN, heir=Heir.NEXT_PROCESS)
    (record,) = tmp_path.glob("open/v1/*/live/*")
    record.rename(record.with_suffix(".1")).write_bytes(b"")
    emitter().sweep()
    assert (ev.states(events(), "job"), list(record.parent.iterdir())) == (["START"], [])
