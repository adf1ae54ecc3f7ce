"""`compare`, on events shaped as ours and as the official integrations'."""

import json
import uuid
from datetime import datetime, timedelta, timezone

import pytest

from lineage_emitters import flow
from lineage_emitters.cli.compare import MAX_LISTED
from lineage_emitters.cli.main import main
from lineage_emitters.config import Settings
from lineage_emitters.context.runs import new_run_id
from lineage_emitters.emitter import Emitter
from lineage_emitters.events import files
from lineage_emitters.model import DatasetId, Engine, Job, Lineage, Read, Run, State, Transformation, Write
from lineage_emitters.transport.journal import Journal

NOON = datetime(2025, 3, 1, 12, tzinfo=timezone.utc)
NOTHING = {"runs": [], "datasets": [], "edges": []}


def dataset(text, **facets):
    namespace, name = text.split(" ", 1)
    return {"namespace": namespace, "name": name, "facets": facets}


def run(job, minute=0, reads=(), writes=(), *, parent=None, end="COMPLETE", namespace="n", **facets):
    """Its START and its end."""
    if parent:
        facets["parent"] = {"run": {"runId": parent[0]["run"]["runId"]}, "job": parent[0]["job"]}
    start = {
        "eventType": "START",
        "eventTime": (NOON + timedelta(minutes=minute)).isoformat(),
        "run": {"runId": str(uuid.uuid4()), "facets": facets},
        "job": {"namespace": namespace, "name": job},
    }
    inputs, outputs = (
        [dataset(it) if isinstance(it, str) else it for it in side] for side in (reads, writes)
    )
    return [start, {**start, "eventType": end, "inputs": inputs, "outputs": outputs}][: 2 if end else 1]


def lines(events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(a, b, *flags):
        paths = []
        for name, given in (("a.jsonl", a), ("b.jsonl", b)):
            content = lines(given) if isinstance(given, list) else given
            if isinstance(content, str | bytes):
                (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            paths.append(name if isinstance(content, str | bytes) else str(given))
        return main(["compare", *paths, *flags]), *capsys.readouterr()

    return command


@pytest.fixture
def compare(command):
    def compare(a, b):
        code, out, err = command(a, b, "--json")
        assert not err
        result, mirrored = json.loads(out), json.loads(command(b, a, "--json")[1])
        assert (code, result["only_in_a"]) == (int(not result["same"]), mirrored["only_in_b"])
        return result

    return compare


def ids(runs):
    return [each["id"] for each in runs]


def id_of(events):
    return events[0]["run"]["runId"]


def test_our_spark_run_is_the_same_as_the_official_listeners(tmp_path, compare):
    source, target = DatasetId("hdfs://nn:8020", "/w/a"), DatasetId("s3://lake", "b")
    emitter = Emitter(Settings(home=tmp_path))

    def ours(name, parent=None):
        job = Job(namespace="prod", name=name, kind="JOB", source="spark/app")
        made = Run(id=new_run_id(), job=job, engine=Engine("spark", "4"), parent=parent)
        emitter.start(made)
        return made

    application = ours("CLI test")
    keys = flow.through(flow.column(source, "k"), Transformation.FILTER)
    write = flow.traced(Write(dataset=target), {"x": flow.column(source, "x")}, keys)
    query = ours("CLI test.write.b", application.as_parent())
    emitter.finish(query, State.COMPLETE, Lineage(reads=(Read(dataset=source),), writes=(write,)))
    emitter.finish(application, State.COMPLETE)

    sources = [
        {"namespace": "hdfs://NN", "name": "/w/a", "field": field, "transformations": [{"subtype": subtype}]}
        for field, subtype in (("x", "TRANSFORMATION"), ("k", "FILTER"))
    ]
    output = dataset("s3a://lake /b/day=1/", columnLineage={"fields": {"x": {"inputFields": sources}}})
    theirs = run("cl_i_test")
    theirs += run("cl_i_test.execute_insert.lake_b", 1, ["hdfs://NN /w/a"], [output], parent=theirs)

    result = compare(theirs, Journal(tmp_path).folder)
    assert (result["same"], result["matched_runs"], result["b"]["datasets"]) == (True, 2, 2)


def test_each_sides_own_runs_datasets_and_edges_are_listed(compare, command):
    lineage = {"fields": {"y": {"inputFields": [{"namespace": "file", "name": "/in", "field": "x"}]}}}
    extra = run("extra", 5, end=None)
    a = [*run("load", 0, ["file /in"], [dataset("file /out", columnLineage=lineage)]), *extra]
    b = run("load", 0, ["file /in", "file /more"], ["file /out"], end="FAIL")

    result = compare(a, b)

    more = {"namespace": "file", "name": "/more"}
    assert (ids(result["only_in_a"]["runs"]), result["only_in_a"]["datasets"]) == ([id_of(extra)], [])
    assert result["only_in_b"] == {
        "runs": [],
        "datasets": [more],
        "edges": [{"kind": "read", "job": "load", "dataset": more}],
    }
    assert [(each["a"]["state"], each["b"]["state"]) for each in result["outcomes"]] == [("COMPLETE", "FAIL")]
    code, text, _ = command(a, b)
    assert code == 1
    for line in (
        "Edges only in A (1)\n  file /in [x] -> file /out [y]",
        "load reads file /more",
        "not ended",
    ):
        assert line in text


def test_a_dataset_that_both_have_is_an_edge_where_only_one_run_has_it(compare):
    result = compare(run("a", 0, ["file /x"]) + run("b", 0, ["file /x"]), run("a", 0, ["file /x"]) + run("b"))
    assert (result["only_in_a"]["datasets"], [each["job"] for each in result["only_in_a"]["edges"]]) == (
        [],
        ["b"],
    )


def test_of_many_runs_of_a_job_the_one_that_is_missing_is_named(compare):
    runs = [run("hourly", minute, ["file /a"]) for minute in (0, 60, 120, 180)]
    others = [
        event for minute in (1, 119, 182) for event in run("hourly", minute, ["file /a"], namespace="other")
    ]
    result = compare([event for each in runs for event in each], others)
    assert (ids(result["only_in_a"]["runs"]), result["only_in_a"]["edges"]) == ([id_of(runs[1])], [])


def test_a_task_is_matched_only_inside_its_own_dag_run(compare):
    first, second, third, fourth = (run("dag", minute) for minute in (0, 60, 0, 60))
    early, late = run("dag.t", 1, parent=first), run("dag.t", 61, parent=fourth)
    result = compare(first + second + early, third + fourth + late)
    assert [ids(result[side]["runs"]) for side in ("only_in_a", "only_in_b")] == [
        [id_of(early)],
        [id_of(late)],
    ]


def test_mapped_tasks_are_told_apart_by_their_index_and_not_by_time(compare):
    def theirs(index, minute, end):
        return run("d.t", minute, end=end, airflow={"taskInstance": {"map_index": index, "try_number": 1}})

    def ours(index, minute, end):
        return run(
            "d.t", minute, end=end, lineageEmitters_host={"details": {"mapIndex": index, "tryNumber": 1}}
        )

    assert compare(
        theirs(0, 0, "FAIL") + theirs(1, 1, "COMPLETE"), ours(1, 0, "COMPLETE") + ours(0, 1, "FAIL")
    )["same"]


@pytest.mark.parametrize("name", ["model.shop.a", "db.main.shop.a"])
def test_children_are_matched_where_one_side_lacks_their_parent(compare, name):
    whole = run("dbt-run-shop")
    models = run("model.shop.a", 1, writes=["d a"], parent=whole) + run("b", 2, writes=["d b"], parent=whole)
    result = compare(whole + models, run(name, 1, writes=["d a"]) + run("b", 2, writes=["d b"]))
    assert (ids(result["only_in_a"]["runs"]), result["only_in_b"]) == ([id_of(whole)], NOTHING)


def test_a_parent_is_not_taken_for_its_only_child(compare):
    whole = run("dbt-run-shop")
    result = compare(
        whole + run("model.shop.a", 1, writes=["d a"], parent=whole), run("db.a", 0, writes=["d a"])
    )
    assert (ids(result["only_in_a"]["runs"]), result["only_in_b"]) == ([id_of(whole)], NOTHING)


def test_runs_that_share_neither_a_name_nor_an_output_are_not_matched(compare):
    assert compare(run("a", 0, ["d in"], ["d x"]), run("b", 0, ["d in"], ["d y"]))["matched_runs"] == 0


def test_a_run_that_is_its_own_parent_is_still_matched(compare):
    def looped():
        events = run("loop")
        events[0]["run"]["facets"]["parent"] = {"run": {"runId": id_of(events)}, "job": events[0]["job"]}
        return events

    assert compare(looped(), looped())["same"]


def test_a_runs_own_end_beats_one_that_another_process_made(compare):
    start, end = run("job")
    late = {**end, "eventType": "FAIL", "eventTime": "2025-03-02T00:00:00Z"}
    late["run"] = {**end["run"], "facets": {"lineageEmitters_reconciled": {"reason": "it died"}}}
    assert compare([start, end, late], run("job"))["same"]


def test_a_symlink_or_an_alias_makes_two_names_one_dataset(compare, tmp_path):
    table = dataset("s3://lake t", symlinks={"identifiers": [{"namespace": "hive://h", "name": "d.t"}]})
    a, b = run("j", 0, ["dbfs /mnt/lake/in"], [table]), run("j", 0, ["s3://lake in"], ["hive://h:9083 d.t"])
    assert [each["name"] for each in compare(a, b)["only_in_a"]["datasets"]] == ["/mnt/lake/in"]
    (tmp_path / "lineage.toml").write_text('[prefix_aliases]\n"dbfs:/mnt/lake" = "s3://lake"')
    assert compare(a, b)["same"]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("duckdb:///a+28b.db t", "duckdb:///a(b.db t", True),
        ("postgres://DB d.s.t", "postgres://db:5432 d.s.t", True),
        ("postgres://db:5432 d.s.T", "postgres://db:5432 d.s.t", False),
        ("file /a/*.csv", "file:// /a/", True),
        ("file /a/[old]", "file /a/[new]", False),
    ],
)
def test_only_spellings_of_one_name_are_the_same(compare, one, other, is_same):
    assert compare(run("j", 0, [one]), run("j", 0, [other]))["same"] == is_same


EVENTS = run("café", 0, ["file /é\u2028"], ["file /b"]) + run("other")


@pytest.mark.parametrize(
    "saved",
    [
        lines(EVENTS).encode("utf-8-sig"),
        lines(EVENTS).encode("utf-16"),
        lines(EVENTS).replace("\n", "\r\n\r\n  "),
        lines(EVENTS).replace("\n", "\n\ufeff"),
        lines(EVENTS[::-1] * 2).strip(),
        json.dumps(EVENTS, indent=2),
        json.dumps({"events": EVENTS, "totalCount": 4}),
        "".join(json.dumps(each, indent=1) for each in EVENTS),
        "[]\n" + lines([EVENTS[:1], EVENTS[1:]]),
    ],
    ids=range(9),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(compare, saved):
    result = compare(saved, EVENTS)
    assert (result["same"], result["a"]["runs"], result["a"]["datasets"]) == (True, 2, 2)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("\n", "a.jsonl holds no events"),
        (lines(EVENTS)[:-20], "a.jsonl, line 4: it is not valid JSON"),
        (json.dumps(EVENTS)[:-1], "line 1: it is not valid JSON: Expecting ',' or ']'"),
        (lines(EVENTS) + '\n{"password": "hunter22"}', "line 6: eventTime must be"),
        (lines([{**EVENTS[0], "inputs": [{}]}]), "line 1: inputs[0].namespace must be"),
        ("3", "line 1: an event must be a JSON object"),
        ("[" * 200_000, "nested too deeply"),
        (lines(EVENTS).encode("cp1252", "replace"), "save it as UTF-8"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_is_exit_2_with_its_line(command, content, error):
    code, out, err = command(content, EVENTS, "--json")
    assert (code, out, error in err, "hunter22" in err) == (2, "", True, False), err


def test_a_missing_file_a_large_one_and_a_bad_alias_are_exit_2(command, tmp_path, monkeypatch):
    def error(a):
        code, _, err = command(a, EVENTS)
        assert code == 2
        return err

    assert "gone: No such file" in error(tmp_path / "gone")
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    assert "larger than 1 MiB" in error(" " * 2**21)
    (tmp_path / "lineage.toml").write_text("[pattern_aliases]\n'(' = 'a'")
    assert "pattern_aliases entry 1 ('(')" in error(EVENTS)


def test_facets_of_an_odd_shape_and_events_without_a_run_are_read(compare):
    odd = dataset("d a", symlinks={"identifiers": [3]}, columnLineage={"fields": {"x": []}, "dataset": [{}]})
    static = {"eventTime": NOON.isoformat(), "dataset": dataset("d static")}
    result = compare([*run("j", 0, [odd], airflow=3), static], run("j", 0, ["d a"]))
    assert result["only_in_a"] == {**NOTHING, "datasets": [{"namespace": "d", "name": "static"}]}


def test_the_listing_is_cut_and_holds_no_secret_and_no_terminal_command(command):
    secrets = [
        "mongodb://ann:hunter22@h/db a",
        "jdbc:x://h?password=hunter22 a",
        "https://h /a?token=hunter22",
    ]
    a = run("\x1b[2J", 0, [*secrets, *(f"z t{number}" for number in range(MAX_LISTED))])
    text = command(a, run("other"))[1]
    assert ("\x1b" in text, "\\x1b[2J" in text, "and 3 more, which --json lists" in text) == (
        False,
        True,
        True,
    )
    whole = command(a, run("other"), "--json")[1]
    assert (len(json.loads(whole)["only_in_a"]["datasets"]), "hunter22" in text + whole) == (
        MAX_LISTED + 3,
        False,
    )


def test_the_providers_run_of_one_statement_counts_with_its_task_if_both_sides_have_that(compare):
    def task_with_a_query(name):
        task = run(name)
        query = run(f"{name}.query.1", writes=["db t"], parent=task)
        for event in query:
            event["job"] = {**event["job"], "facets": {"jobType": {"jobType": "QUERY"}}}
        return task + query

    same = compare(task_with_a_query("dag.load"), run("dag.load", writes=["db t"]))
    lacking = compare(task_with_a_query("dag.load"), run("dag.load"))
    alone = compare(task_with_a_query("dag.load"), run("other", reads=["db u"]))

    assert (same["same"], same["a"]["runs"], same["a"]["folded_runs"]) == (True, 1, 1)
    assert [(each["job"], each["kind"]) for each in lacking["only_in_a"]["edges"]] == [("dag.load", "write")]
    assert [each["job"] for each in alone["only_in_a"]["runs"]] == ["dag.load", "dag.load.query.1"]
