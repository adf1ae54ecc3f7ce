"""What `why` leads with, and what `history` lists."""

import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.events.datasets import output_dataset
from lineage_emitters.graph.changes import jump
from lineage_emitters.model import Bound, DatasetId, Write
from support.estate import NAMESPACE, gap_kinds, hour, of, table

SQL = "insert into mid\nselect amount / 100 from raw\nwhere day = '2025-03-{:02}'"


def day(estate, number, *, sql=SQL, commit="aaa", rows=1000, columns="amount:int", **more):
    """raw -> mid -> end."""
    mid = table("mid", columns, rows=rows + number, operation="OVERWRITE")
    run = estate.run("load", "raw", mid, 24 * number, commit=commit, sql=sql.format(number), **more)
    estate.run("report", "mid", table("end", rows=50), 24 * number + 1, commit=commit, sql="select 1")
    return run


@pytest.fixture
def week(estate):
    for number in range(1, 6):
        day(estate, number)
    return estate


def test_runs_that_differ_only_in_their_dates_and_a_few_rows_have_changed_nothing(week):
    assert week.changes("end") == []


def test_new_sql_comes_first_with_its_run_its_commit_and_its_diff(week):
    run = day(week, 6, sql=SQL.replace("100", "10"), commit="bbb", rows=5000)

    first, *others = week.ask("why", "end")["changes"]

    assert (first["kind"], first["run"], first["commit"], first["author"]) == (
        "sql",
        run,
        "bbb",
        "author of bbb",
    )
    assert {"-select amount / 100 from raw", "+select amount / 10 from raw"} <= set(first["diff"])
    assert [(each["kind"], each["minor"]) for each in others] == [("rows", False), ("code", True)]
    assert week.changes("end", at=24 * 6 - 1) == []


def test_a_change_is_still_found_after_later_runs(week):
    run, *_ = (day(week, number, sql=SQL.replace("100", "10"), commit="bbb") for number in (6, 7, 8))

    (change,) = week.ask("why", "end")["changes"]

    assert (change["run"], change["runs_ago"], change["new"]) == (run, 2, False)


def test_what_is_new_comes_before_what_is_old(week):
    week.run("hotfix", "", "raw", 1, source="script/hotfix")
    day(week, 6, rows=9000)

    assert week.changes("end") == [("rows", "mid"), ("script", "raw")]


@pytest.mark.parametrize(
    ("more", "kind", "said"),
    [
        ({"columns": "amount:float tax"}, "schema", "added tax (text); retyped amount from int to float"),
        ({"rows": 94}, "rows", "rows fell to 100; usually 1,003"),
        ({"state": "FAIL"}, "partial_write", "the run failed after it had written 1,006 rows"),
        ({"details": {"runType": "backfill"}}, "backfill", "an Airflow backfill"),
        ({"airflow": {"dagRun": {"run_type": "backfill"}}}, "backfill", "an Airflow backfill"),
        ({"details": {"clearNumber": 1}}, "replay", "cleared and run again"),
        ({"lineageEmitters_stream": {"replayed": [7]}}, "replay", "batch 7 again"),
        ({"source": "script/fix", "lineageEmitters_principal": {"user": "ops"}}, "script", "by hand, by ops"),
    ],
)
def test_each_kind_of_change_is_named(week, more, kind, said):
    day(week, 6, **more)

    (change,) = week.ask("why", "end")["changes"]

    assert (change["kind"], change["dataset"]["name"]) == (kind, "mid")
    assert said in change["message"]


def test_a_new_commit_of_a_job_without_sql_and_a_changed_procedure_are_code_changes(estate):
    for at, version in ((1, "aaa"), (2, "bbb")):
        estate.run("spark", "raw", "mid", at, commit=version)
        routines = {"routines": [{"kind": "procedure", "name": "refresh", "sha256": version}]}
        estate.run("call", "mid", "end", at + 0.5, job_facets={"lineageEmitters_routines": routines})

    assert estate.changes("end") == [("routine", "end"), ("code", "mid")]


def test_a_column_that_comes_from_elsewhere_is_a_change_also_without_sql(estate):
    for at, source in ((1, "raw.net"), (2, "raw.gross")):
        estate.run("spark", "raw", table("out", lineage={"id": "raw.id", "amount": source}), at)

    assert [each["message"] for each in estate.ask("why", "out")["changes"]] == [
        "the sources of amount changed"
    ]
    assert [each["minor"] for each in estate.ask("why", "out", column="id")["changes"]] == [True]


def test_a_child_run_takes_its_backfill_and_its_attempt_from_the_task_above_it(estate):
    task = estate.run("dag.dbt", at=2, took=2, details={"runType": "backfill", "tryNumber": 3})
    estate.run("model", "raw", "out", 1, parent=estate.run("dbt-run", at=1.5, took=1, parent=task))

    answer = estate.ask("why", "out")

    assert (answer["changes"][0]["kind"], answer["dataset"]["run"]["attempt"]) == ("backfill", 3)


@pytest.mark.parametrize(
    ("start", "expected"), [(48, []), (24, [("replay", "out")]), (0, [("backfill", "out")])]
)
def test_a_run_for_a_period_that_is_not_the_next_is_a_replay_or_a_backfill(estate, start, expected):
    for at, nominal in ((50, 24), (51, start)):
        estate.run("job", "raw", "out", at, nominalTime={"nominalStartTime": hour(nominal)})

    assert estate.changes("out") == expected


def test_a_hand_run_script_counts_until_the_table_is_replaced(estate):
    estate.run("fix", "", table("out", rows=1), 1, source="script/fix")
    estate.run("load", "raw", table("out", rows=9), 2)
    estate.run("load", "raw", table("out", rows=9, operation="OVERWRITE"), 3)

    assert (estate.changes("out", at=2), estate.changes("out")) == ([("script", "out")], [])


def test_a_failed_test_counts_until_it_passes(week):
    for at, success in ((130, False), (140, True)):
        result = {"assertion": "not_null", "column": "amount", "success": success}
        week.run("test", table("mid", dataQualityAssertions={"assertions": [result]}), at=at)

    assert [week.changes("end", at=at) for at in (129, 130, 140)] == [[], [("failed_test", "mid")], []]


@pytest.mark.parametrize(("severity", "verb"), [("WARN", "warns"), ("warning", "warns"), ("error", "failed")])
def test_a_test_that_only_warns_is_not_said_to_have_failed(week, severity, verb):
    result = {"assertion": "unique", "success": False, "severity": severity}
    week.run("test", table("mid", dataQualityAssertions={"assertions": [result]}), at=130)

    assert f"the test unique {verb}" in str(week.ask("why", "end")["changes"])


@pytest.mark.parametrize(("outputs", "kind"), [("", "failed_run"), ("mid", "partial_write")])
def test_a_later_failure_is_told_and_the_last_write_stays_the_last(week, outputs, kind):
    last = of(week.ask("why", "end"), "mid")["run"]
    week.run("load", "raw", outputs, 200, "FAIL")

    assert (week.changes("end"), of(week.ask("why", "end"), "mid")["run"]) == ([(kind, "mid")], last)


def test_a_reader_finds_the_schema_change_of_a_source_that_nothing_reports(estate):
    for at, columns in ((1, "id amount"), (2, "id")):
        estate.run("load", table("raw", columns), "out", at)
        estate.run("other", table("raw", "ID:STRING"), "elsewhere", at + 0.5)

    assert estate.changes("out") == [("schema", "raw")]
    assert len(estate.ask("history", "raw")["schema_changes"]) == 1


def test_sql_that_was_not_understood_and_rebuilt_lineage_are_gaps(estate):
    estate.run("theirs", "a", "b", extractionError={"errors": [{"errorMessage": "cannot parse"}]})
    estate.run("imported", "b", "c", lineageEmitters_rebuilt={"files": []})

    for answer in (estate.ask("why", "c"), estate.ask("impact", "a")):
        assert gap_kinds(answer) == {"unparsed_sql", "rebuilt"}
    assert gap_kinds(estate.ask("history", "b")) == {"unparsed_sql"}


@pytest.mark.parametrize(
    ("rows", "earlier", "is_jump"),
    [
        (0, [3], True),
        (2000, [1000], True),
        (1200, [1000, 1000], False),
        (4, [1, 1], False),
        (0, [0, 0], False),
        (200, [1000] * 5 + [190, 210], False),
        (2000, [100, 1500, 900, 300, 1200], False),
    ],
)
def test_a_jump_in_rows_is_large_against_the_usual_spread(rows, earlier, is_jump):
    assert bool(jump(rows, earlier)) == is_jump


def test_history_lists_writes_and_failed_attempts_newest_first(estate):
    estate.run("load", "raw", table("out", "id", rows=5), 1)
    estate.run("load", "", "", 2, "FAIL", details={"tryNumber": 1}, errorMessage={"message": "timeout"})
    estate.run("load", "raw", table("out", "id tax", rows=6), 3, details={"tryNumber": 2})

    answer = estate.ask("history", "out")

    assert [(each["state"], each["attempt"], each["rows"], each["error"]) for each in answer["writes"]] == [
        ("COMPLETE", 2, 6, None),
        ("FAIL", 1, None, "timeout"),
        ("COMPLETE", None, 5, None),
    ]
    assert [each["message"] for each in answer["schema_changes"]] == ["schema changed: added tax (text)"]


def test_history_has_every_schema_change_also_beyond_its_limit(estate):
    for at in range(40):
        estate.run("load", "raw", table("out", "id" if at < 2 else "id tax"), at)

    answer = estate.ask("history", "out", limit=3)

    assert (len(answer["writes"]), answer["more"], len(answer["schema_changes"])) == (3, True, 1)


def sliced(*bounds):
    write = Write(
        dataset=DatasetId(NAMESPACE, "out"), slices=(tuple(Bound(*each.split()) for each in bounds),)
    )
    return output_dataset(write)


@pytest.mark.parametrize(
    ("partition", "job"),
    [
        ("day=2025-01-01", "again"),
        ("DAY = '2025-01-02'", "second"),
        ("2025-01-02", "second"),
        ("day=2025-02-10", "range"),
        ("day=2025-03-01/country=DE", "listed"),
        ("day=2025-03-01,country=FR", None),
        ("day=2025-02-20", None),
    ],
)
def test_the_last_writer_of_a_partition_is_found(estate, partition, job):
    listed = {"type": "partition", "partitions": [{"dimensions": {"day": "2025-03-01", "country": "DE"}}]}
    estate.run("first", "", sliced("day = 2025-01-01"), 1)
    estate.run("second", "", sliced("day = 2025-01-02"), 2)
    estate.run("range", "", sliced("day >= 2025-02-01T00:00:00", "day < 2025-02-20T00:00:00"), 3)
    estate.run("listed", "", table("out", subset={"outputCondition": listed}), 4)
    estate.run("again", "", sliced("day = 2025-01-01"), 5)

    writes = estate.ask("history", "out", partition=partition)["writes"]

    assert (writes[0]["job"]["name"] if writes else None) == job


def test_a_partition_falls_back_on_nominal_times_and_whole_overwrites_and_counts_what_does_not_say(estate):
    estate.run("whole", "", table("out", operation="OVERWRITE"), 1)
    for at in (24, 48):
        estate.run(
            "daily",
            "",
            "out",
            at,
            nominalTime={"nominalStartTime": hour(at), "nominalEndTime": hour(at + 24)},
        )
    estate.run("mute", "", "out", 50)

    answer = estate.ask("history", "out", partition="day=2025-03-02")

    assert [(each["covers"], each["partition"]) for each in answer["writes"]] == [
        ("nominal", "2025-03-02 to 2025-03-03 (nominal)"),
        ("whole", None),
    ]
    assert gap_kinds(answer) == {"unknown_partition"}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"partition": "day>=1"}, "partition must be one partition"),
        ({"at": "yesterdayish"}, "at must be a time"),
        ({"limit": "0"}, "limit must be a number"),
        ({"partiton": "x"}, "did you mean 'partition'"),
    ],
)
def test_a_bad_parameter_is_named(week, given, said):
    with pytest.raises(Unanswerable, match=said):
        week.ask("history", "mid", **given)


def test_a_table_that_was_dropped_afterwards_is_told_by_the_run_that_filled_it(estate):
    for at, sql in ((1, "select 1"), (2, "select 2")):
        run = estate.run("stage", "raw", table("staging", rows=at * 100, operation="CREATE"), at, sql=sql)
        estate.run("load", "staging", "mart", at + 0.2)
        estate.run("tidy", "", table("staging", operation="DROP"), at + 0.4)

    answer = estate.ask("why", "mart")

    assert [(each["kind"], each["run"], each["runs_ago"]) for each in answer["changes"]] == [
        ("sql", run, 0),
        ("rows", run, 0),
    ]
    assert of(answer, "staging")["run"]["id"] == run


def messages(estate, dataset):
    return [each["message"] for each in estate.ask("why", dataset)["changes"] if not each["minor"]]


@pytest.mark.parametrize(
    ("old", "new", "commit", "said"),
    [
        ("'2020-01-01'", "'2024-01-01'", "b", ["SQL changed"]),
        ("1500000000", "1900000000", "b", ["SQL changed"]),
        ("'2025-02-28'", "'2025-03-01'", "b", []),
        ("'2020-01-01'", "'2020-01-02'", "a", []),
    ],
)
def test_a_date_is_new_sql_if_a_commit_brings_it_and_it_is_far_from_the_run(estate, old, new, commit, said):
    estate.run("job", "a", "out", 1, commit="a", sql=f"select * from a where at > {old}")
    estate.run("job", "a", "out", 2, commit=commit, sql=f"select * from a where at > {new}")

    assert messages(estate, "out") == said


@pytest.mark.parametrize(
    ("counts", "said"),
    [([100] * 10 + [0] * 3, ["rows fell to 0; usually 100"]), (([100] * 5 + [20] * 2) * 2, [])],
)
def test_a_fall_that_goes_on_is_still_told_and_a_weekend_is_not(estate, counts, said):
    for at, rows in enumerate(counts):
        estate.run("job", "a", table("out", rows=rows), at)

    assert messages(estate, "out") == said


def test_another_job_that_replaces_a_table_is_a_change_until_it_is_usual(estate):
    estate.run("job", "a", table("out", rows=1_000), 1)
    estate.run("other", "a", table("out", rows=3, operation="OVERWRITE"), 2)
    assert messages(estate, "out") == [
        "written by another job than before, job",
        "rows fell to 3; before, 1,000",
    ]

    estate.run("other", "a", table("out", rows=3, operation="OVERWRITE"), 3)
    assert messages(estate, "out") == []


@pytest.mark.parametrize(
    ("sources", "said"),
    [
        ("prod prod test", ["its job now reads test and no longer reads prod"]),
        ("events_20250301 events_20250302", []),
        ("part_a part_b part_c", []),
    ],
)
def test_another_source_is_a_change_unless_each_run_has_its_own(estate, sources, said):
    for at, source in enumerate(sources.split()):
        estate.run("job", source, table("out", operation="OVERWRITE"), at)

    assert messages(estate, "out") == said


def test_a_table_that_is_dropped_for_the_first_time_is_a_change(estate):
    estate.run("stage", "raw", "mid", 1)
    estate.run("load", "mid", "mart", 2)
    estate.run("tidy", "", table("mid", operation="DROP"), 3)

    assert estate.changes("mart") == [("dropped", "mid")]


def test_a_nominal_day_is_one_of_its_own_time_zone(estate):
    for day in (1, 2):
        start, end = (f"2025-03-0{each}T00:00:00+02:00" for each in (day, day + 1))
        estate.run(
            "job", "a", "out", 24 * day, nominalTime={"nominalStartTime": start, "nominalEndTime": end}
        )

    writes = estate.ask("history", "out", partition="2025-03-01")["writes"]

    assert [each["partition"] for each in writes] == ["2025-03-01 to 2025-03-02 (nominal)"]
