"""`import spark`, and facts that real Spark cannot be brought to give."""

import json
import shutil
import subprocess
import sys
import time
import zipfile
from datetime import timedelta

import pytest

from lineage_emitters import config
from lineage_emitters.emitter import Emitter
from lineage_emitters_spark.application import Application
from lineage_emitters_spark.queries import time_of
from lineage_emitters_spark.replay import replay
from lineage_emitters_spark.reporter import Reporter
from lineage_emitters_spark.spool import Position, Spool
from support import ROOT
from support import events as ev

NOW = 1_700_000_000_000
OPENING = [
    {"fact": "hello", "format": 2, "id": "a", "sparkVersion": "4.0.0", "conf": {}},
    {"fact": "applicationStart", "time": NOW, "name": "app", "id": "local-1"},
]
ENDING = {"fact": "ending", "time": NOW + 9000, "evidence": {"thread": "DestroyJavaVM"}}
LEAF = {
    "class": "LogicalRelation",
    "children": [],
    "output": [1],
    "columns": [["a", "int"]],
    "paths": ["file:/data/in"],
}


def write(number, *nodes, command="InsertIntoHadoopFsRelationCommand"):
    top = {
        "class": command,
        "isCommand": True,
        "target": {"location": "file:/data/out"},
        "query": {"node": 1},
        "columns": [["a", "int"]],
    }
    return [
        {"fact": "queryStart", "id": number, "root": number, "time": NOW + number, "plan": [top, *nodes]},
        {"fact": "queryEnd", "id": number, "time": NOW + number},
    ]


def text_of(facts):
    return "".join(json.dumps(each) + "\n" for each in facts)


def spool(folder, *parts):
    (folder := folder / "lineage-emitters-1").mkdir()
    for number, part in enumerate(parts, 1):
        (folder / f"{number}.jsonl").write_text(part if isinstance(part, str) else text_of(part))
    return folder


@pytest.fixture
def imported(machine, backend, tmp_path):
    def run(*parts):
        done = machine.cli("import", "spark", spool(tmp_path, *parts).parent)
        assert done.returncode == 0, done.stderr
        ev.assert_well_formed(backend.events)
        return backend.events

    return run


def test_an_unknown_node_gives_a_gap_and_keeps_table_lineage(imported):
    unknown = {"class": "Teleport", "children": [{"node": 2}], "output": [1]}
    end = ev.end_of(imported([*OPENING, *write(1, unknown, LEAF), ENDING]), "app.write.data/out")
    assert ([each["name"] for each in end["inputs"] + end["outputs"]], ev.edges(end["outputs"][0])) == (
        ["/data/in", "/data/out"],
        {},
    )
    assert ev.gap_kinds(end) == {"untraced_column"}


def test_an_unknown_command_is_a_run_with_a_gap(imported):
    end = ev.end_of(
        imported([*OPENING, *write(1, LEAF, command="ShuffleFilesCommand"), ENDING]), "app.shuffle_files"
    )
    assert (len(end["inputs"]), end["outputs"], ev.gap_kinds(end)) == (1, [], {"unsupported"})


def test_an_unknown_fact_is_a_gap(imported):
    assert ev.gap_kinds(ev.end_of(imported([*OPENING, {"fact": "teleport"}, ENDING]), "app")) == {
        "unsupported"
    }


def test_a_plan_of_any_depth_is_traced(imported):
    chain = [{"class": "Project", "projectList": [1], "children": [{"node": at + 2}]} for at in range(5000)]
    events = imported([*OPENING, *write(1, *chain, LEAF), ENDING])
    assert ev.edges(ev.output_of(events, "app.write.data/out")) == {"a": {"in.a IDENTITY"}}


def test_a_plan_that_runs_in_a_circle_is_a_gap(imported):
    circle = {"class": "Filter", "children": [{"node": 1}]}
    assert "internal_error" in ev.gap_kinds(ev.end_of(imported([*OPENING, *write(1, circle), ENDING]), "app"))


def test_a_run_whose_end_is_damaged_is_ended_with_its_application(imported):
    start, end = write(1, LEAF)
    events = imported([*OPENING, start, OPENING[1], {**end, "error": 7}, {**ENDING, "evidence": 7}])
    assert ev.states(events, "app.write.data/out") == ["START", "ABORT"]
    assert ev.gap_kinds(ev.end_of(events, "app")) == {"internal_error", "unknown_outcome"}


def test_facts_that_break_off_end_every_run_as_failed(imported):
    events = imported(text_of([*OPENING, write(1, LEAF)[0]]) + '{"fact": "queryE')
    assert [ev.end_of(events, job)["eventType"] for job in ("app", "app.write.data/out")] == ["FAIL", "FAIL"]
    assert ev.gap_kinds(ev.end_of(events, "app")) == {"internal_error"}


def test_facts_that_an_editor_has_saved_read_the_same(imported):
    text = "\ufeff\n" + text_of([*OPENING, *write(1, LEAF), ENDING]).replace("\n", "\r\n\r\n").rstrip()
    assert [
        (each["eventType"], ev.gap_kinds(each)) for each in imported(text) if each["eventType"] != "START"
    ] == [("COMPLETE", set())] * 2


def test_facts_of_format_1_are_still_read(machine, backend, tmp_path):
    shutil.copy(ROOT / "tests" / "compat" / "1.spark.jsonl", tmp_path / "lineage-emitters-1.jsonl")
    assert machine.cli("import", "spark", tmp_path).stdout == "spark/old: 3 runs imported\n"
    table = ev.output_of(backend.events, "old.write.default.b")
    assert (table["name"], ev.rows(table)) == ("/data/spark-warehouse/b", 2)
    assert ev.edges(table) == {"n": {"a.id TRANSFORMATION"}, "*": {"a.id FILTER"}}
    assert machine.cli("import", "spark", tmp_path).stdout.endswith("imported before, so nothing is sent\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "holds no facts"),
        ("", "does not begin as"),
        ("a,b\n1,2\n", "does not begin as"),
        ('{"fact": "hello", "format": 3}\n', "needs a newer lineage-emitters"),
        (text_of(OPENING[:1]), "does not show that its application started"),
    ],
)
def test_what_is_not_facts_is_refused_with_the_cause(machine, tmp_path, content, cause):
    done = machine.cli("import", "spark", tmp_path if content is None else spool(tmp_path, content))
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.fixture
def emitter(backend, tmp_path):
    emitter = Emitter(
        config.load({"LINEAGE_EMITTERS_URL": backend.url, "LINEAGE_EMITTERS_HOME": str(tmp_path / "home")})
    )
    yield emitter
    emitter.close()


def test_parts_that_are_read_are_deleted_and_another_process_can_still_end_their_runs(
    emitter, machine, backend, tmp_path
):
    start, end = write(3, LEAF)
    facts = Spool(
        folder := spool(
            tmp_path, [*OPENING, *write(1, LEAF)], [*write(2, LEAF), start], [{"fact": "rddWrite"}]
        )
    )
    assert facts.claim()

    replay(facts, Application(Reporter(emitter), is_live=False), emitter, done=Position(), compacts=True)
    facts.release()
    emitter.close()

    assert list(facts.parts()) == [1, 3]
    (folder / "4.jsonl").write_text(text_of([end, ENDING]))
    assert machine.cli("import", "spark", folder).stdout == "spark/app: 2 runs imported\n"
    ev.assert_well_formed(backend.events)
    assert [each["eventType"] for each in backend.events].count("COMPLETE") == 4


def test_a_stream_reports_at_most_once_a_minute_and_tells_its_last_batch_when_idle(emitter, backend):
    application = Application(Reporter(emitter), is_live=False)
    for fact in [*OPENING, {"fact": "streamStart", "run": "r", "id": "q", "time": NOW}]:
        application.take(fact)

    for number in range(100):
        start, end = write(number, LEAF, command="WriteToMicroBatchDataSourceV1")
        start["batch"] = {"run": "r", "number": number}
        for fact in (
            start,
            end,
            last := {"fact": "streamProgress", "run": "r", "time": NOW + number * 1000, "sources": []},
        ):
            application.take(fact)
    for seconds in (1, 30, 300):
        application.tick(time_of(last) + timedelta(seconds=seconds))
    emitter.close()

    told = [
        ev.run_facet(each, "lineageEmitters_stream")
        for each in backend.events
        if each["eventType"] == "RUNNING"
    ]
    assert [each["batches"] for each in told] == [1, 61, 100]


@pytest.mark.parametrize(("age", "said"), [(10, "still running"), (1000, "1 runs imported")])
def test_a_copy_is_not_taken_for_a_dead_drivers_while_it_is_fresh(machine, backend, tmp_path, age, said):
    (spool(tmp_path, OPENING) / "alive").write_text(str(int((time.time() - age) * 1000)))
    assert said in machine.cli("import", "spark", tmp_path).stdout


def test_the_bundle_holds_all_that_its_process_imports(machine, backend, tmp_path):
    printed = json.loads(
        machine.cli("spark-args", "--bundle", tmp_path / "dist", "--bundle-uri", "s3://ops/", "--json").stdout
    )
    code = zipfile.ZipFile(tmp_path / "dist/lineage-emitters.jar").extract(
        "lineageemitters/spark/python.zip", tmp_path
    )
    source = {"url": "jdbc:postgresql://db/shop", "from": "(SELECT b + 1 AS a FROM t) q"}
    facts = spool(tmp_path, [*OPENING, *write(1, {**LEAF, "jdbc": source}), ENDING])
    ours = {"url": backend.url, "apiKey": "a-key", "home": str(tmp_path / "home")}
    program = "import sys; sys.path[:0] = sys.argv[2:]\n"
    program += "from lineage_emitters_spark.follow import main; main(sys.argv[1])"

    conf = json.dumps({f"spark.lineageEmitters.{key}": value for key, value in ours.items()})
    subprocess.run(
        [sys.executable, "-I", "-S", "-c", program, facts, code],
        input=conf,
        text=True,
        cwd=tmp_path,
        check=True,
    )

    assert printed["properties"]["spark.jars"].endswith("s3://ops/lineage-emitters.jar")
    assert "spark.lineageEmitters.python" not in printed["properties"]
    assert ev.edges(ev.output_of(backend.events, "app.write.data/out")) == {"a": {"t.b TRANSFORMATION"}}
