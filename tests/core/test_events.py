"""What the emitter makes of the model, read back from the journal."""

import json
from datetime import datetime, timezone
from inspect import ismodule
from uuid import UUID

import attrs
import jsonschema
import pytest
from openlineage.client import facet_v2

from lineage_emitters import flow
from lineage_emitters.config import Settings
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.events import remarks
from lineage_emitters.events.runs import outcome_facets, run_event
from lineage_emitters.events.shedding import shed
from lineage_emitters.events.wire import to_plain
from lineage_emitters.model import (
    About,
    Bound,
    Change,
    CodeVersion,
    ColumnCounts,
    DatasetId,
    Engine,
    Event,
    Failure,
    Field,
    Gap,
    GapKind,
    Job,
    Lineage,
    Principal,
    Profile,
    Query,
    Read,
    Routine,
    Run,
    State,
    Tag,
    Write,
)
from lineage_emitters.transport.journal import Journal
from support import ROOT
from support import events as ev
from support.backend import wait_until

SOURCE, TARGET = DatasetId("postgres://pool:6432", "db.s.a"), DatasetId("postgres://db:5432", "db.s.b")
WRITE = flow.traced(
    Write(dataset=TARGET, schema=(Field("x", "int"), Field("y"), Field("z")), rows=0),
    {"x": flow.column(SOURCE, "x"), "y": flow.NOTHING, "z": flow.unknown("it is a mystery")},
)
LINEAGE = Lineage(
    reads=(Read(dataset=SOURCE, schema=(Field("x", "int"),)),),
    writes=(WRITE,),
    sql=("INSERT INTO b SELECT x, 'ann', 42 FROM a -- for bob",),
)
PROFILE = Profile(3, (ColumnCounts("x", 1, 2),), "0123abcd")


@pytest.fixture
def emit(tmp_path):
    def emit(lineage=LINEAGE, failure=None, **settings):
        code = CodeVersion(commit="a" * 40, url="file:///a.py", modified=True)
        job = Job(namespace="my team", name="job", kind="TASK", source="airflow/dag", code=code)
        run = Run(id=new_run_id(), job=job, engine=Engine("Airflow", "3"), details={"tryNumber": 1})
        run = attrs.evolve(run, principal=Principal(user="app", host="worker-1"))
        emitter = Emitter(Settings(home=tmp_path, **settings))
        emitter.start(run)
        emitter.start(run)
        emitter.finish(run, State.FAIL if failure else State.COMPLETE, lineage, failure=failure)
        *_, start, end = Journal(tmp_path).events()
        ev.assert_well_formed([start, end])
        return end

    return emit


def test_a_commits_subject_is_redacted_and_cut_and_needs_no_word_on_modified_files(tmp_path):
    subject = "Connect with password=hunter22 " + "x" * 500
    code = CodeVersion(commit="a" * 40, url="file:///a.py", author="demo", subject=subject)
    job = Job(namespace="a", name="a", kind="TASK", source="a/a", code=code)
    run = Run(id=new_run_id(), job=job, engine=Engine("Airflow", "3"))
    event = Event(run=run, state=State.START, time=datetime.now(timezone.utc))
    facet = to_plain(run_event(event, Settings(home=tmp_path)))["job"]["facets"]["lineageEmitters_code"]

    assert facet["author"] == "demo"
    assert facet["subject"] == "Connect with password=*** ".ljust(200, "x") + " [cut]"
    schema = ROOT / "src/lineage_emitters/events/schemas/LineageEmittersCodeJobFacet.json"
    jsonschema.validate(facet, json.loads(schema.read_text()))
    assert "modified" not in facet


def test_zero_rows_are_sent_and_an_unknown_count_is_left_out(emit):
    assert ev.rows(emit()["outputs"][0]) == 0
    unknown = attrs.evolve(LINEAGE, writes=(attrs.evolve(WRITE, rows=None),))
    assert emit(unknown)["outputs"][0]["outputFacets"] == {}


def test_a_column_with_no_source_differs_from_one_whose_source_is_unknown(emit):
    event = emit()
    assert ev.edges(event["outputs"][0]) == {"x": {"a.x IDENTITY"}, "y": set()}
    (gap,) = ev.run_facet(event, "lineageEmitters_gaps")["gaps"]
    assert (gap["columns"], gap["dataset"]["name"]) == (["z"], "db.s.b")
    assert ev.run_facet(event, "extractionError")["errors"][0]["errorMessage"] == "it is a mystery"


def test_a_dataset_without_a_schema_is_a_gap(emit):
    assert ev.gap_kinds(emit(Lineage(reads=(Read(dataset=SOURCE),)))) == {"unknown_schema"}


def test_our_facets_follow_their_published_schemas(emit):
    schemas = [
        json.loads(path.read_text()) for path in (ROOT / "src/lineage_emitters/events/schemas").iterdir()
    ]
    now = datetime.now(timezone.utc)
    lineage = attrs.evolve(
        LINEAGE,
        launched=("dbt",),
        writes=(
            attrs.evolve(
                WRITE,
                nominal=(now, None),
                row_sources=(TARGET,),
                profile=PROFILE,
                output_facets=remarks.write("merge", rows={"copied": 1}),
            ),
        ),
        routines=(Routine(TARGET, "procedure", "0" * 64),),
        queries=(Query("q1", TARGET.namespace),),
        run_facets={
            **remarks.batches([remarks.Batch(now, now, written=True, rows=0)]),
            **remarks.cost(billed=10, processed=7, slot_ms=None),
            **remarks.rebuilt(["manifest.json"]),
            **remarks.stream(2, 4, 5, replayed=[4]),
            **remarks.offsets(None, {"0": 7}),
        },
        job_facets=remarks.exposure(name="Sales", kind="dashboard", url=None, maturity="high"),
    )
    event = emit(lineage, Failure(message="division by zero", sqlstate="22012"), shadow=True)
    (output,) = event["outputs"]
    facets = {
        **event["run"]["facets"],
        **event["job"]["facets"],
        **output["facets"],
        **output["outputFacets"],
    }
    facets |= to_plain(outcome_facets(None, "its process died"))
    ours = {facet["_schemaURL"]: facet for key, facet in facets.items() if key.startswith("lineageEmitters_")}
    assert set(ours) == {schema["$id"] for schema in schemas}
    for schema in schemas:
        jsonschema.validate(ours[schema["$id"]], schema)
    assert {facet["_producer"] for facet in facets.values()} == {event["producer"]}


def test_a_profile_keeps_its_counts_whatever_its_columns_are_called(emit):
    names = ("password", "name", "value", "key", "api_token", "postgres://ann:hunter22@db")
    profile = attrs.evolve(PROFILE, columns=tuple(ColumnCounts(name, 0, 3) for name in names))
    (output,) = emit(Lineage(writes=(attrs.evolve(WRITE, profile=profile),)))["outputs"]
    assert ev.profile(output) == (3, dict.fromkeys([*names[:-1], "postgres://db"], (0, 3)))
    assert ev.checksum(output) == "0123abcd"


@pytest.mark.parametrize(("other", "kept"), [(PROFILE, True), (Profile(2, (), "ff"), False), (None, False)])
def test_two_tables_that_an_alias_joins_keep_a_profile_only_if_it_is_true_of_both(emit, other, kept):
    twin = Write(dataset=DatasetId(SOURCE.namespace, TARGET.name), profile=other)
    lineage = Lineage(writes=(attrs.evolve(WRITE, profile=PROFILE), twin))
    (output,) = emit(lineage, aliases={SOURCE.namespace: TARGET.namespace})["outputs"]
    assert (ev.profile(output), ev.checksum(output)) == (
        ((3, {"x": (1, 2)}), "0123abcd") if kept else (None, None)
    )


def test_a_wide_tables_profile_outlasts_its_schema_in_an_event_that_is_too_large(tmp_path):
    names = [f"column_{number}" for number in range(1_000)]
    profile = attrs.evolve(PROFILE, columns=tuple(ColumnCounts(name, 0, 3) for name in names[:200]))
    write = Write(dataset=TARGET, schema=tuple(Field(name, "text") for name in names), profile=profile)
    job = Job(namespace="a", name="a", kind="TASK", source="a/a")
    run, now = Run(id=new_run_id(), job=job, engine=Engine("Airflow", "3")), datetime.now(timezone.utc)
    event = Event(run=run, state=State.COMPLETE, time=now, lineage=Lineage(writes=(write,)))
    (output,) = json.loads(shed(to_plain(run_event(event, Settings(home=tmp_path))), 16 * 1024))["outputs"]
    assert set(output["facets"]) == {"dataQualityMetrics", "lineageEmitters_fingerprint"}


def test_an_alias_renames_a_namespace_in_inputs_and_in_edges(emit):
    event = emit(aliases={"postgres://pool:6432": "postgres://db:5432"})
    assert "pool" not in json.dumps(event)
    assert event["inputs"][0]["namespace"] == "postgres://db:5432"


@pytest.mark.parametrize(
    ("setting", "sent"),
    [("full", LINEAGE.sql[0]), ("masked", "INSERT INTO b SELECT x, ?, ? FROM a  "), ("off", None)],
)
def test_sql_text_can_be_masked_or_left_out(emit, setting, sent):
    assert emit(sql_text=setting)["job"]["facets"].get("sql", {}).get("query") == sent


@pytest.mark.parametrize(("setting", "is_sent"), [("full", True), ("masked", False), ("off", False)])
def test_a_slices_values_go_only_where_the_sqls_literals_go(emit, setting, is_sent):
    sliced = attrs.evolve(WRITE, slices=((Bound("region", "=", "north"),),))
    assert ("north" in json.dumps(emit(Lineage(writes=(sliced,)), sql_text=setting))) == is_sent


@pytest.mark.parametrize("kind", ["unparsed_sql", "dynamic_sql", "limit"])
def test_sql_that_is_not_understood_gives_one_warning(emit, caplog, problems, kind):
    lineage = Lineage(gaps=(Gap(GapKind(kind), "line 1"), Gap(GapKind(kind), "line 2")))
    assert ev.gap_kinds(emit(lineage)) == {kind}
    assert caplog.messages == ["lineage-emitters: the lineage of job has a gap: line 1"]
    problems.pop("not understood")


def test_no_secret_reaches_the_disk_and_long_text_is_cut(emit, tmp_path):
    lineage = Lineage(sql=("COPY t FROM 's3://b' CREDENTIALS 's3cr3t'" + " " * 500_000,))
    event = emit(lineage, Failure(message="password=s3cr3t \0 \ud800"))
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert len(event["job"]["facets"]["sql"]["query"]) < 65_000
    assert ev.error_of(event) == "password=*** \ufffd \ufffd"


def test_a_column_that_is_named_after_its_expression_loses_the_secret_in_it(emit, monkeypatch):
    monkeypatch.setenv("HASH_SECRET", "pepper")
    name = "md5((x || 'pepper'))"
    write = flow.traced(Write(dataset=TARGET, schema=(Field(name),)), {name: flow.column(SOURCE, "x")})
    (output,) = emit(attrs.evolve(LINEAGE, writes=(write,)))["outputs"]
    assert list(ev.schema(output)) == list(ev.edges(output)) == ["md5((x || '***'))"]


def test_a_column_that_is_called_password_keeps_its_lineage(emit):
    write = flow.traced(
        Write(dataset=TARGET, schema=(Field("password"),)), {"password": flow.column(SOURCE, "x")}
    )
    (output,) = emit(attrs.evolve(LINEAGE, writes=(write,)))["outputs"]
    assert ev.edges(output) == {"password": {"a.x IDENTITY"}}


def test_a_run_still_ends_when_its_lineage_cannot_be_written(emit, problems):
    event = emit(Lineage(writes=(Write(dataset=TARGET, edges=("no edge",)),)))
    assert (event["eventType"], ev.gap_kinds(event)) == ("COMPLETE", {"internal_error"})
    assert problems.pop("describe a run's datasets") == 1


def test_the_specs_facets_fit_the_official_clients_classes(tmp_path):
    now, about = (
        datetime.now(timezone.utc),
        About(description="A", owners=("ann",), tags=(Tag("a", "b", "c"),)),
    )
    code = CodeVersion(
        commit="a" * 40, url="ssh://git/a", repository="ssh://git/a", path="a.py", branch="main"
    )
    job = Job(namespace="a", name="a", kind="TASK", source="a/a", code=code, about=about, text=("bash", "ls"))
    run = Run(id=new_run_id(now), job=job, engine=Engine("Airflow", "3"), nominal=(now, now))
    write = attrs.evolve(WRITE, about=about, table=SOURCE, version="1", change=Change.CREATE, is_view=True)
    event = Event(
        run=attrs.evolve(run, parent=run.as_parent()),
        state=State.FAIL,
        time=now,
        lineage=attrs.evolve(LINEAGE, writes=(write,), queries=(Query("q1", "a"),)),
        failure=Failure(message="no", stack="here"),
    )
    plain = to_plain(run_event(event, Settings(home=tmp_path)))
    (output,) = plain["outputs"]
    places = plain["run"]["facets"], plain["job"]["facets"], output["facets"], output["outputFacets"]
    facets = [facet for each in places for key, facet in each.items() if "lineageEmitters" not in key]
    classes = {
        name: kind
        for module in vars(facet_v2).values()
        if ismodule(module)
        for name, kind in vars(module).items()
    }
    assert len(facets) == 23
    for facet in facets:  # A class refuses a field that it lacks, and wants those that are required.
        fields = {key: value for key, value in facet.items() if not key.startswith("_")}
        classes[facet["_schemaURL"].rpartition("/")[2]](**fields)
    run_id = UUID(plain["run"]["runId"])
    assert (run_id.version, run_id.int >> 80) == (7, int(now.timestamp() * 1000))


def test_events_that_are_being_gathered_leave_at_the_close(tmp_path, backend):
    emitter = Emitter(Settings(home=tmp_path, transports=({"type": "http", "url": backend.url},)))
    job = Job(namespace="a", name="job", kind="MODEL", source="dbt/a")
    run = Run(id=new_run_id(), job=job, engine=Engine("dbt", "1"))
    emitter.gather(3600)
    emitter.start(run)
    wait_until(lambda: backend.events)
    emitter.finish(run, State.COMPLETE)
    emitter.close()
    assert ev.states(backend.events, "job") == ["START", "COMPLETE"]
