"""Events of the official Airflow and Spark integrations, where a copy of them lies beside the checkout."""

import json

import pytest

from support import ROOT
from support.estate import gap_kinds, names, of

FOLDER = ROOT.parent / "shared" / "data" / "peer-events"

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="there is no copy of the official events")


@pytest.fixture(params=[1, -1], ids=["in order", "reversed"])
def peers(estate, request):
    lines = [line for file in sorted(FOLDER.glob("*.jsonl")) for line in file.read_text().splitlines()]
    estate.events = list(map(json.loads, lines))[:: request.param]
    return estate


def edges_of(answer):
    name = {each["address"]: each["name"] for each in (answer["dataset"], *answer["datasets"])}
    return {(name[edge["from"]], name[edge["to"]]) for edge in answer["edges"]}


def test_airflows_tasks_make_one_chain_with_columns(peers):
    answer = peers.ask("why", "result.csv", column="b")

    assert edges_of(answer) == {
        ("copied.csv", "mock-project.test.upload"),
        ("test.csv", "mock-project.test.upload"),
        ("mock-project.test.upload", "mock-project.test.upload_cp"),
        ("mock-project.test.upload_cp", "result.csv"),
    }
    assert ([each["columns"] for each in answer["datasets"]], answer["gaps"]) == ([["b"]] * 4, [])
    assert answer["dataset"]["run"]["attempt"] == 1


def test_airflows_hook_lineage_joins_files(peers):
    assert edges_of(peers.ask("why", "compose_result.txt")) == {
        ("/files/temp/data.txt", "uploaded_file.txt"),
        ("uploaded_file.txt", "copy_of_uploaded_file.txt"),
        ("uploaded_data.txt", "copy_of_uploaded_data.txt"),
        *(
            (f"{copy}uploaded_{kind}.txt", "compose_result.txt")
            for copy in ("", "copy_of_")
            for kind in ("file", "data")
        ),
    }
    answer = peers.ask("impact", "uploaded_data.txt", column="any")
    assert [each["name"] for each in answer["consumers"]] == ["gcs_hook.download_to_data"]
    assert gap_kinds(answer) == {"no_column_lineage"}


@pytest.mark.parametrize(
    ("source", "column", "reached"),
    [("cll_source2", "c", ["agg"]), ("cll_source2", "a", None), ("cll_source1", "b", None)],
)
def test_sparks_keys_under_each_column_affect_the_whole_table(peers, source, column, reached):
    answer = peers.ask("impact", f"default.{source}", column=column)

    assert [(each["name"], each["columns"]) for each in answer["datasets"]] == [
        ("/tmp/cll_test/tbl1", reached)
    ]


def test_sparks_create_table_as_is_told_by_the_insert_inside_it(peers):
    answer = peers.ask("why", "default.t2")

    assert names(answer) == {"/user/hive/warehouse/t1"}
    assert (answer["dataset"]["namespace"], answer["dataset"]["dropped"]) == (
        "hdfs://dataproc-producer-test-m",
        False,
    )
    assert [each["run"]["rows"] for each in (answer["dataset"], of(answer, "/user/hive/warehouse/t1"))] == [
        2,
        2,
    ]
    assert [each["operation"] for each in peers.ask("history", "t2")["writes"]] == ["CREATE", None, "DROP"]
