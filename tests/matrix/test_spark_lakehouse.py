"""Delta and Iceberg, with their real jars: spark_jobs/lakehouse.py."""

import json

import pytest

from support import events as ev
from support import hosts, spark

ON_READ = " ".join(f"\"write.{each}.mode='merge-on-read'\"" for each in ("merge", "update", "delete"))
FORMATS = {
    "delta": ("delta", spark.DELTA, "default.t", "spark-warehouse/t"),
    "iceberg": ("iceberg", spark.ICEBERG, "ice.db.t", "lake/db/t"),
    "iceberg_on_read": ("iceberg", spark.ICEBERG, f"ice.db.t {ON_READ}", "lake/db/t"),
}


@pytest.fixture(scope="module", params=FORMATS)
def job(request, tmp_path_factory):
    kind, conf, arguments, location = FORMATS[request.param]
    if not (jars := spark.connectors(kind)):
        pytest.skip(f"this Spark has no {kind} jar; another in `make matrix` has")
    flags = f"$(lineage-emitters spark-args --jars {jars}) {spark.conf(conf)}"
    command = f"spark-submit {flags} jobs/lakehouse.py {kind} {arguments}"
    job = spark.run(request.param, tmp_path_factory.mktemp("spark"), command)
    job.format, job.location = request.param, f"{job.folder}/{location}"
    job.versions = [str(each) for each in json.loads(job.done.stdout.splitlines()[-1])]
    job.written = [each for event in job.events for each in event["outputs"] if each["name"] == job.location]
    return job


def test_each_statement_is_one_run_with_the_version_that_it_made(job):
    assert [spark.version(each) for each in job.written[:5]] == job.versions
    assert [spark.change(each) for each in job.written] == [
        "CREATE",
        None,
        None,
        None,
        None,
        "OVERWRITE",
        "ALTER",
        "DROP",
    ]
    assert [spark.how(each)["mode"] for each in job.written[:6]] == [
        "append",
        "append",
        "update",
        "delete",
        "merge",
        "overwrite",
    ]
    assert len({spark.symlink(each) for each in job.written}) == 1
    assert list(ev.schema(job.written[6])) == ["id", "amount", "note", "more"]
    assert hosts.warnings_of(job.done) == []


def test_rows_are_those_that_changed_or_say_that_they_include_copies(job):
    merged = (6, True) if job.format == "iceberg" and spark.is_3() else (2, False)
    assert [ev.rows(each) for each in job.written[:4]] == [7, 2, 1, 0]
    assert spark.how(job.written[3])["rows"]["deleted"] == 2
    assert (ev.rows(job.written[4]), spark.how(job.written[4]).get("countsCopies", False)) == merged


def test_a_merge_counts_its_source(job):
    (merge,) = (each for each in job.events if job.written[4] in each["outputs"])
    # Iceberg's copy-on-write scans it once to find the files to copy, and once more to merge.
    assert spark.read(merge)["people"] == (4 if job.format == "iceberg" else 2)


def test_what_only_one_format_does(job):
    if job.format != "delta":
        end = ev.end_of(job.events, "app.write.db.parted")
        assert (spark.symlink(end["outputs"][0])[1], "unsupported" in ev.gap_kinds(end)) == (
            "db.parted",
            True,
        )
        return
    daily = [each for event in job.events for each in event["outputs"] if each["name"].endswith("/daily")]
    assert [(spark.change(each), spark.version(each), ev.rows(each)) for each in daily] == [
        ("OVERWRITE", "0", 7),
        (None, "1", 7),  # Only its own partitions, by the option.
        (None, None, 0),  # It changed nothing.
        ("ALTER", "2", None),
        (None, "3", 7),  # And by the session's setting.
        (None, "4", None),  # Its tasks count the change feed's rows too.
    ]
    assert ev.gap_kinds(ev.end_of(job.events, "app.create.default.copy")) == {"unsupported"}


def test_row_level_changes_have_edges_for_what_they_assign(job):
    updated, deleted, merged = map(ev.edges, job.written[2:5])
    assert updated == {"amount": {"t.id TRANSFORMATION"}, "*": {"t.note FILTER"}}
    assert deleted == {"*": {"t.id FILTER"}}
    assert merged == {
        "id": {"people.pid TRANSFORMATION"},
        "note": {"people.city TRANSFORMATION"},
        "*": {"t.id JOIN", "people.pid JOIN", "t.amount FILTER"},
    }


def test_a_read_has_the_version_that_it_saw(job):
    ends = [ev.end_of(job.events, f"app.write.out/{name}") for name in ("latest", "earlier")]
    assert [(each["inputs"][0]["name"], spark.version(each["inputs"][0])) for each in ends] == [
        (job.location, job.versions[-1]),
        (job.location, job.versions[0]),
    ]
    assert [spark.read(each) for each in ends] == [{"t": 8}, {"t": 7}]
    assert [each["outputs"][0]["name"] for each in ends] == [
        f"{job.folder}/out/{name}" for name in ("latest", "earlier")
    ]


def test_the_formats_own_bookkeeping_is_no_input(job):
    assert ev.end_of(job.events, "app")["inputs"] == []


def test_a_stream_from_one_table_to_another(job):
    end = ev.end_of(job.events, "app.stream.copy")
    (sink,) = end["outputs"]
    assert spark.partitions(
        spark.outputs(job.events, f"app.write.{'out/' if job.format == 'delta' else 'db.'}parted")[0]
    ) == ["person=9"]
    assert (spark.read(end), ev.short(sink["name"]), ev.rows(sink)) == ({"parted": 7}, "streamed", 7)
    assert (ev.edges(sink), bool(spark.version(sink))) == ({"note": {"parted.note IDENTITY"}}, True)
