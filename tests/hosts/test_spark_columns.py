"""Column lineage from real plans: spark_jobs/columns.py."""

import json

import pytest

from support import events as ev
from support import hosts, spark

CORRELATED = {"people.pid FILTER", "orders.person FILTER"}
EDGES = {
    "joined": {
        "city": {"people.city IDENTITY"},
        "total": {"orders.amount AGGREGATION"},
        "*": {
            "orders.person JOIN",
            "people.pid JOIN",
            "orders.note FILTER",
            "people.city GROUP_BY",
            "orders.amount SORT",
        },
    },
    "union": {"id": {"orders.id IDENTITY", "orders.person IDENTITY"}},
    "window": {"id": {"orders.id IDENTITY"}, "place": {"orders.person WINDOW", "orders.amount WINDOW"}},
    "choice": {
        "picked": {"orders.id CONDITIONAL", "orders.amount TRANSFORMATION"},
        "one": set(),
        "hashed": {"orders.note TRANSFORMATION masked"},
    },
    "cte": {"id": {"orders.id IDENTITY"}, "amount": {"orders.amount IDENTITY"}, "*": {"orders.id JOIN"}},
    "subquery": {"city": {"people.city AGGREGATION"}, "*": CORRELATED},
    "exploded": {
        "id": {"orders.id IDENTITY"},
        "word": {"orders.note TRANSFORMATION"},
        "*": {"orders.note JOIN"},
    },
    "rollup": {
        "person": {"orders.person IDENTITY"},
        "top": {"orders.amount AGGREGATION"},
        "*": {"orders.person GROUP_BY"},
    },
    "empty": {"id": {"orders.id IDENTITY"}, "*": {"orders.id FILTER"}},
    "rdd": {},
    "mapped": {},
    "self_join": {
        "id": {"orders.id IDENTITY"},
        "note": {"orders.note IDENTITY"},
        "*": {"orders.id JOIN", "orders.person JOIN"},
    },
    "by_name": {"id": {"orders.id IDENTITY", "orders.amount IDENTITY"}, "note": {"orders.note IDENTITY"}},
    "except": {"id": {"orders.id IDENTITY"}, "*": {"orders.id FILTER", "people.pid FILTER"}},
    "running": {
        "total": {"orders.amount AGGREGATION", "orders.id WINDOW"},
        "before": {"orders.note TRANSFORMATION", "orders.id WINDOW"},
    },
    "exists": {"id": {"orders.id IDENTITY"}, "*": CORRELATED},
    "among": {"id": {"orders.id IDENTITY"}, "*": CORRELATED},
    "lateral": {"id": {"orders.id IDENTITY"}, "c": {"people.city IDENTITY"}, "*": CORRELATED},
    "entries": {
        "k": {"orders.note TRANSFORMATION"},
        "v": {"orders.amount TRANSFORMATION"},
        "*": {"orders.note JOIN", "orders.amount JOIN"},
    },
    "inlined": {
        "id": {"orders.id TRANSFORMATION"},
        "note": {"orders.note TRANSFORMATION"},
        "*": {"orders.id JOIN", "orders.note JOIN"},
    },
    "pivot": {
        "note": {"orders.note IDENTITY"},
        "first": {"orders.amount AGGREGATION", "orders.person CONDITIONAL"},
        "*": {"orders.note GROUP_BY", "orders.person GROUP_BY"},
    },
    "unpivot": {
        "note": {"orders.note IDENTITY"},
        "label": set(),
        "n": {"orders.id IDENTITY", "orders.amount IDENTITY"},
    },
    "member": {"id": {"orders.id TRANSFORMATION"}, "note": {"orders.note TRANSFORMATION"}},
    "with_field": {"id": {"orders.person TRANSFORMATION"}, "amount": {"orders.amount TRANSFORMATION"}},
    "collected": {"ids": {"orders.id AGGREGATION"}},
    "nested": {
        "s": {f"orders.{name} TRANSFORMATION" for name in ("id", "amount", "note")},
        "person": {"orders.person IDENTITY"},
    },
    "from_nested": {"amount": {"nested.s TRANSFORMATION"}},
    "file_name": {"id": {"orders.id IDENTITY"}, "file_name": set()},
    "udf": {
        "x": {"orders.id TRANSFORMATION", "orders.amount TRANSFORMATION"},
        "y": {"orders.person TRANSFORMATION"},
    },
    "pandas_mean": {
        "person": {"orders.person IDENTITY"},
        "mean": {"orders.amount AGGREGATION"},
        "*": {"orders.person GROUP_BY"},
    },
    "from_view": {"n": {"orders.id IDENTITY"}, "*": {"orders.amount FILTER"}},
    "fills_cache": {"more": {"orders.amount TRANSFORMATION"}},
    "uses_cache": {"more": {"orders.amount TRANSFORMATION"}},
    "checkpoint_wider": {"id": {"orders.id IDENTITY", "people.pid IDENTITY"}},
    "checkpoint_plain": {"id": {"orders.id IDENTITY"}, "*": {"orders.id JOIN"}},
    "checkpoint_lazy": {"note": {"orders.note IDENTITY"}, "*": {"orders.amount FILTER"}},
    "long_list": {"note": {"orders.note IDENTITY"}, "*": {"orders.id FILTER"}},
    "stacked": {
        "label": set(),
        "n": {"orders.id TRANSFORMATION", "orders.amount TRANSFORMATION"},
        "*": {"orders.id JOIN", "orders.amount JOIN"},
    },
}
if not spark.is_3():
    EDGES["recursive"] = {"a": {"orders.id IDENTITY", "orders.amount IDENTITY"}}
GAPS = {"rdd": {"unknown_dataset", "untraced_column", "unknown_schema"}, "mapped": {"untraced_column"}}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return spark.run("columns", tmp_path_factory.mktemp("spark"), spark.SUBMIT + "jobs/columns.py")


@pytest.mark.parametrize("name", EDGES)
def test_a_write_has_its_edges_and_its_true_counts(job, name):
    output, folder = ev.output_of(job.events, f"app.write.out/{name}"), f"{job.folder}/out/{name}"

    assert ev.identity(output) == ("file", folder)
    assert ev.edges(output) == EDGES[name]
    assert (ev.rows(output), spark.statistics(output)["size"]) == (
        spark.rows_in(folder),
        spark.bytes_in(folder),
    )
    assert ev.gap_kinds(ev.end_of(job.events, f"app.write.out/{name}")) == GAPS.get(name, set())


def test_only_commands_that_change_something_are_runs(job):
    started = [event["job"]["name"] for event in job.events if event["eventType"] == "START"]
    assert sorted(started) == sorted(
        ["app", "app.create.default.stored", *(f"app.write.out/{name}" for name in EDGES)]
    )
    assert hosts.warnings_of(job.done) == []


def test_a_stored_view_is_an_output(job):
    view = ev.output_of(job.events, "app.create.default.stored")
    assert ev.identity(view) == (f"file:{job.folder}/spark-warehouse", "default.stored")
    assert (ev.edges(view), ev.rows(view)) == (EDGES["from_view"], None)
    assert {each["name"] for end in job.events for each in end["outputs"] if ev.is_view(each)} == {
        view["name"]
    }


def test_an_rdd_keeps_table_lineage(job):
    assert spark.read(ev.end_of(job.events, "app.write.out/rdd")) == {"orders": None}


def test_only_the_query_that_fills_a_cache_has_read_its_source(job):
    read = [spark.read(ev.end_of(job.events, f"app.write.out/{name}_cache")) for name in ("fills", "uses")]
    assert read == [{"orders": 7}, {"orders": None}]


def test_what_is_only_read_is_an_input_of_the_application(job):
    read = spark.read(ev.end_of(job.events, "app"))
    assert (set(read), read["looked_at"]) == (
        {"looked_at", "orders", "people"},
        7,
    )  # Those two, by checkpoints.


def test_events_name_the_commit_and_hold_no_literal(job):
    assert {ev.commit_of(event) for event in job.events} == {job.commit}
    assert {ev.author_of(event) for event in job.events} == {("test", "Add the project")}
    assert job.events[0]["job"]["facets"]["sourceCodeLocation"]["path"] == "jobs/columns.py"
    assert "hidden-literal" not in json.dumps(job.events)


def test_the_facts_are_gone_once_they_are_events(job):
    assert not list(job.folder.glob("facts/lineage-emitters-*"))
