"""Catalog tables, DDL and partitions: spark_jobs/tables.py and hive.py."""

import pytest

from support import events as ev
from support import hosts, spark

PARENT = "0190a3f2-7c00-7000-8000-000000000001"
OFFICIAL = {
    "namespace": "prod",
    "parentRunId": PARENT,
    "parentJobName": "dag.task",
    "parentJobNamespace": "airflow",
    "job.tags": "team:fraud;nightly",
    "run.tags": "ticket:42:JIRA",
    "job.owners.team": "risk",
    "capturedProperties": "my.flag,spark.sql.shuffle.partitions,spark.my.token",
}
# As on EMR. Only Amazon's build of Hive heeds them, so the metastore here stays the embedded one.
GLUE = {
    "spark.hadoop.hive.metastore.client.factory.class": "com.amazonaws.glue.catalog.metastore."
    "AWSGlueDataCatalogHiveClientFactory",
    "spark.hadoop.hive.metastore.glue.catalogid": "111122223333",
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    keys = {f"spark.openlineage.{key}": value for key, value in OFFICIAL.items()}
    flags = spark.conf({**keys, "spark.my.token": "hidden-token"})
    return spark.run("tables", tmp_path_factory.mktemp("spark"), f"{spark.SUBMIT} {flags} jobs/tables.py")


@pytest.fixture(scope="module")
def hive(tmp_path_factory):
    flags = spark.conf({"spark.sql.catalogImplementation": "hive", **GLUE})
    command = f"{spark.SUBMIT} {flags} jobs/hive.py"
    return spark.run("hive", tmp_path_factory.mktemp("spark"), command, AWS_REGION="eu-north-1")


def test_a_table_has_one_name_by_path_and_by_table(job):
    by_table, by_path = (
        ev.end_of(job.events, f"app.write.out/from_{how}")["inputs"][0] for how in ("table", "its_path")
    )
    written = spark.outputs(job.events, "app.write.default.saved")

    assert {ev.identity(each) for each in (by_table, by_path, *written)} == {
        ("file", f"{job.folder}/spark-warehouse/saved")
    }
    assert {spark.symlink(each) for each in (by_table, *written)} == {
        (f"file:{job.folder}/spark-warehouse", "default.saved")
    }


def test_each_write_is_one_run_that_says_how_it_wrote(job):
    written = spark.outputs(job.events, "app.write.default.saved")
    assert [(spark.change(each), spark.how(each)["mode"], ev.rows(each)) for each in written] == [
        ("CREATE", "append", 7),
        (None, "append", 1),
        (None, "append", 2),
        ("OVERWRITE", "overwrite", 7),
    ]
    assert ev.schema(written[0]) == {"id": "int", "amount": "int"}
    assert (
        ev.edges(written[1])["id"] == ev.edges(written[2])["id"] == {"orders.person IDENTITY"}
    )  # By position.
    assert hosts.warnings_of(job.done) == []


def test_ddl_is_reported_if_it_changes_something(job):
    ddl = [
        each for each in job.events if each["eventType"] == "COMPLETE" and each["job"]["name"].count(".") == 3
    ]
    assert [
        (
            each["job"]["name"],
            spark.change(output),
            output["name"].removeprefix(str(job.folder)),
            ev.rows(output),
        )
        for each in ddl
        for output in each["outputs"]
        if ".write." not in each["job"]["name"]
    ] == [
        (f"app.{verb}.default.{table}", verb.upper(), f"/spark-warehouse/{folder or table}", None)
        for verb, table, folder in [
            ("alter", "saved", None),
            ("truncate", "saved", None),
            ("rename", "saved", "kept"),
            ("create", "one", None),
            ("create", "two", None),
            ("drop", "kept", None),
            ("create", "daily", None),
        ]
    ]
    assert not [
        each
        for each in job.events
        if any(name in each["job"]["name"] for name in ("absent", "fleeting", "passing"))
    ]


def test_a_renamed_table_comes_from_its_old_self(job):
    renamed = ev.output_of(job.events, "app.rename.default.saved")
    assert (
        renamed["facets"]["lifecycleStateChange"]["previousIdentifier"]["name"]
        == f"{job.folder}/spark-warehouse/saved"
    )
    assert ev.edges(renamed) == {name: {f"saved.{name} IDENTITY"} for name in ("id", "amount", "more")}


def test_a_multi_table_insert_gives_each_table_its_edges_and_rows(job):
    outputs = [each for event in job.events if ".write." in event["job"]["name"] for each in event["outputs"]]
    assert [
        (ev.short(each["name"]), ev.edges(each), ev.rows(each))
        for each in outputs
        if ev.short(each["name"]) in ("one", "two")
    ] == [
        ("one", {"n": {"orders.id IDENTITY"}}, 7),
        ("two", {"n": {"orders.amount IDENTITY"}}, 7),
    ]


def test_a_write_names_its_partitions(job):
    def told(name):
        return [
            (spark.how(each)["mode"], spark.change(each), spark.partitions(each))
            for each in spark.outputs(job.events, name)
        ]

    assert told("app.write.default.daily") == [
        ("overwrite_part", None, ["day=mon"]),
        ("append", None, ["day=d1", "day=d2"]),
    ]
    assert told("app.write.out/parted") == [
        ("append", "CREATE", ["person=1", "person=2"]),
        ("overwrite_part", None, ["person=2"]),
        ("append", None, ["person=9"]),
        ("overwrite_part", None, ["person=5"]),
    ]
    assert ev.edges(ev.output_of(job.events, "app.write.out/one_partition")) == {
        "amount": {"parted.amount IDENTITY"}
    }


def test_a_folder_for_each_day_is_still_one_job(job):
    assert [ev.short(each["name"]) for each in spark.outputs(job.events, "app.write.out/dated")] == [
        "2026-01-01",
        "2026-01-02",
    ]


def test_folders_that_are_listed_in_braces_are_each_a_dataset_with_a_job_of_its_own(job):
    assert set(spark.read(ev.end_of(job.events, "app.write.out/both"))) == {"q1", "q2"}
    assert [len(spark.outputs(job.events, f"app.write.out/{name}")) for name in ("q1", "q2")] == [1, 1]


def test_a_job_is_named_after_its_dataset(job):
    assert not {"app.write", "app.write.daily"} & {each["job"]["name"] for each in job.events}


def test_a_write_that_spark_skips_is_no_output(job):
    assert ev.end_of(job.events, "app.write.in/orders.parquet")["outputs"] == []


def test_a_command_that_may_write_and_is_not_traced_is_a_run_with_a_gap(job):
    assert ev.gap_kinds(ev.end_of(job.events, "app.drop_namespace")) == {"unsupported"}


def test_runs_carry_the_official_keys_and_say_who_ran_them_where(job):
    application, write = job.events[0], ev.end_of(job.events, "app.write.out/directory")
    details, facets = ev.run_facet(write, "lineageEmitters_host")["details"], write["job"]["facets"]

    assert (application["job"]["namespace"], ev.parent_id(application)) == ("prod", PARENT)
    assert ev.run_facet(write, "parent")["root"]["job"] == {"namespace": "airflow", "name": "dag.task"}
    assert (details["master"], details["applicationId"][:6]) == ("local[2,2]", "local-")
    assert ev.run_facet(write, "lineageEmitters_principal")["user"]
    assert [(each["key"], each["value"]) for each in facets["tags"]["tags"]] == [
        ("team", "fraud"),
        ("nightly", "true"),
    ]
    assert ev.run_facet(write, "tags")["tags"] == [{"key": "ticket", "value": "42", "source": "JIRA"}]
    assert facets["ownership"]["owners"] == [{"name": "team:risk"}]
    assert {
        each["key"]: each["value"] for each in ev.run_facet(write, "executionParameters")["parameters"]
    } == {
        "my.flag": "changed",
        "spark.sql.shuffle.partitions": "2",
        "spark.my.token": "***",
    }


def test_a_table_in_glue_has_glues_name_as_its_symlink(hive):
    made = ev.output_of(hive.events, "app.write.default.made")
    assert spark.symlink(made) == ("arn:aws:glue:eu-north-1:111122223333", "table/default/made")


def test_hive_tables(hive):
    made, (static, dynamic) = (
        ev.output_of(hive.events, "app.write.default.made"),
        spark.outputs(hive.events, "app.write.default.daily"),
    )
    assert (made["name"], spark.change(made), ev.rows(made)) == (
        f"{hive.folder}/spark-warehouse/made",
        "CREATE",
        7,
    )
    assert (ev.edges(static), spark.partitions(static)) == (
        {"id": {"made.id IDENTITY"}, "day": set()},
        ["day=mon"],
    )
    assert (spark.change(dynamic), spark.partitions(dynamic)) == (None, ["day=d1", "day=d2"])
    assert spark.read(ev.end_of(hive.events, "app.write.out/from_hive")) == {"daily": 7}
    assert spark.read(ev.end_of(hive.events, "app.write.default.loaded")) == {"a": None}
    assert ev.edges(ev.output_of(hive.events, "app.write.out/directory")) == {"note": {"made.note IDENTITY"}}
    assert hosts.warnings_of(hive.done) == []
