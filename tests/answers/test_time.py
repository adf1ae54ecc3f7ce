"""Which edges stand, now and at an earlier time."""

import pytest

from support.estate import gap_kinds, hour, names, of, table

STREAM = {"jobType": {"processingType": "STREAMING"}}
EXPOSURE = {
    "jobType": {"jobType": "EXPOSURE"},
    "lineageEmitters_exposure": {"name": "Risk", "type": "dashboard"},
}


def test_an_edge_that_newer_runs_no_longer_make_is_gone_from_the_present_but_not_from_the_past(estate):
    estate.run("job", "new", "out", at=5)
    estate.run("job", "old", "out", at=1)

    assert (estate.up("out"), estate.down("old")) == ({"new"}, set())
    assert (estate.up("out", at=4), estate.down("old", at=4)) == ({"old"}, {"out"})
    assert estate.up("out", at=5) == {"new"}


def test_a_dataset_that_did_not_exist_yet_says_so(estate):
    estate.run("job", "a", "b", at=5)

    answer = estate.ask("impact", "a", at=1)

    assert (names(answer), gap_kinds(answer)) == (set(), {"not_yet_seen"})


@pytest.mark.parametrize(
    ("state", "inputs", "outputs"),
    [
        ("FAIL", "", ""),
        ("ABORT", "other", ""),
        ("FAIL", "other", "out"),
        ("START", "other", "out"),
        ("COMPLETE", "", ""),
        ("COMPLETE", "other", ""),
        ("COMPLETE", "", "out"),
        ("COMPLETE", "", table("out", operation="TRUNCATE")),
        ("COMPLETE", "", table("out", rows=0)),
        ("COMPLETE", "other", table("scratch", operation="DROP")),
    ],
)
def test_a_failed_or_empty_run_erases_nothing_and_makes_no_edge_of_its_own(estate, state, inputs, outputs):
    estate.run("job", "a", "out", at=1)
    estate.run("job", inputs, outputs, at=2, state=state)

    assert estate.up("out") == {"a"}


def test_what_a_failed_run_did_commit_is_an_edge_until_a_run_succeeds(estate):
    estate.run("job", "a", "out", at=1, source="airflow/dag")
    estate.run("job", "b", "out", at=2, state="FAIL", source="airflow/dag")
    estate.run("job", "a", "out", at=3, source="airflow/dag")

    assert (estate.up("out", at=2), estate.up("out")) == ({"a", "b"}, {"a"})


def test_a_job_that_has_only_ever_failed_gives_an_edge_that_is_marked_as_unconfirmed(estate):
    estate.run("job", "a", "out", state="FAIL")

    answer = estate.ask("why", "out")

    assert [edge["assumed"] for edge in answer["edges"]] == [True]
    assert (answer["dataset"]["run"], gap_kinds(answer)) == (None, {"unknown_outcome"})


def test_outputs_that_only_the_start_of_a_failed_run_lists_were_not_written(estate):
    estate.then(estate.run("job", "a", "out", state="START"), "FAIL", 2)

    assert estate.up("out") == set()
    assert [each["written"] for each in estate.ask("history", "out")["writes"]] == [False]


def test_a_long_spell_of_empty_runs_erases_nothing(estate, monkeypatch):
    monkeypatch.setattr("lineage_emitters.store.index.links.MAX_STANDING", 3)
    estate.run("job", "a", "out", at=1)
    for at in range(2, 8):
        estate.run("job", "b", table("out", rows=0), at=at)

    assert estate.up("out") == {"a", "b"}


def test_a_job_that_now_writes_constants_loses_its_edge(estate):
    estate.run("job", "a", "out", at=1)
    estate.run("job", "", table("out", rows=3), at=2)

    assert estate.up("out") == set()


def test_a_dataset_that_its_job_has_stopped_writing_says_when_it_had_sources(estate):
    estate.run("job", "a", "monday", at=1)
    estate.run("job", "a", "tuesday", at=2)

    answer = estate.ask("why", "monday")

    assert (names(answer), [each["kind"] for each in answer["changes"]]) == (set(), ["not_written"])
    assert estate.up("monday", at=answer["changes"][0]["message"].split()[-1]) == {"a"}


def test_datasets_are_gathered_from_all_of_another_emitters_events(estate):
    run = estate.run("job", "a", "", state="START")
    estate.then(run, "RUNNING", 2, outputs=table("out", rows=7))
    estate.then(run, "COMPLETE", 3, outputs="out")

    answer = estate.ask("why", "out")

    assert (names(answer), answer["dataset"]["run"]["rows"]) == ({"a"}, 7)


def test_our_own_last_event_is_the_whole_truth(estate):
    run = estate.run("job", "a", table("scratch", rows=1), state="RUNNING", source="airflow/dag")
    estate.then(run, "COMPLETE", 3, "a", "out")

    assert estate.down("a") == {"out"}


def test_a_runs_own_end_beats_one_that_another_process_made_later(estate):
    run = estate.run("job", "a", "out", at=1, source="airflow/dag")
    made = {**estate.events[-1], "eventType": "FAIL", "eventTime": hour(2), "inputs": [], "outputs": []}
    estate.events.append(
        {**made, "run": {"runId": run, "facets": {"lineageEmitters_reconciled": {"reason": "x"}}}}
    )

    answer = estate.ask("why", "out")

    assert (answer["dataset"]["run"]["state"], answer["gaps"]) == ("COMPLETE", [])


def test_a_stream_has_its_edges_while_it_runs_and_a_restart_with_new_code_replaces_them(estate):
    first = estate.run("stream", "a", table("out", rows=5), at=1, state="RUNNING", job_facets=STREAM)
    estate.then(first, "ABORT", 10, "a", table("out", rows=50))
    estate.run("stream", "b", table("out", rows=5), at=11, state="RUNNING", job_facets=STREAM)

    then = estate.ask("why", "out", at=5)

    assert (names(then), then["dataset"]["run"]["state"], then["dataset"]["run"]["rows"]) == (
        {"a"},
        "RUNNING",
        None,
    )
    assert estate.up("out") == {"b"}


def mapped(estate, at, states):
    dag = estate.run("dag", at=at + 0.9, took=0.9)
    for index, state in enumerate(states):
        sides = (f"part{index}", "all") if state == "COMPLETE" else ("", "")
        estate.run(
            "dag.load",
            *sides,
            at + index / 10,
            state,
            parent=dag,
            details={"mapIndex": index},
            source="airflow/dag",
        )


def test_mapped_tasks_stand_side_by_side_until_a_dag_run_ends_without_one(estate):
    mapped(estate, 1, ["COMPLETE"] * 3)
    mapped(estate, 2, ["COMPLETE", "FAIL"])

    assert estate.up("all", at=2.05) == {"part0", "part1", "part2"}
    assert estate.up("all") == {"part0", "part1"}


def test_two_writes_of_one_application_both_stand_unless_the_second_overwrites(estate):
    for at, operation in ((1, None), (3, "OVERWRITE")):
        application = estate.run("app", at=at + 1, took=1.5)
        estate.run("app.write", f"first{at}", "out", at, parent=application)
        estate.run(
            "app.write", f"second{at}", table("out", operation=operation), at + 0.5, parent=application
        )

    assert (estate.up("out", at=2), estate.up("out")) == ({"first1", "second1"}, {"second3"})


def test_a_dbt_model_that_is_built_for_another_target_keeps_its_edges_in_production(estate):
    estate.run("model.shop.orders", "raw", "prod.orders", 1, details={"target": "prod"})
    estate.run("model.shop.orders", "raw", "ci.orders", 2, details={"target": "ci"})

    assert estate.down("raw") == {"prod.orders", "ci.orders"}


def test_a_walk_goes_through_a_staging_table_that_a_later_task_drops(estate):
    estate.run("stage", "raw", "staging", 1)
    estate.run("load", "staging", "mart", 2)
    estate.run("tidy", "", table("staging", operation="DROP"), 3)

    answer = estate.ask("why", "mart")

    assert (names(answer), of(answer, "staging")["dropped"]) == ({"staging", "raw"}, True)


def test_cycles_and_self_loops_end(estate):
    estate.run("one", "a b", table("b", lineage={"x": "a.x b.x"}))
    estate.run("two", "b", table("a", lineage={"x": "b.x"}))

    assert [estate.up("a"), estate.down("a"), estate.down("a", column="x", since=0)] == [{"b"}] * 3


def test_scanned_lineage_stands_beside_that_of_the_jobs_runs(estate):
    estate.run("job", "live", "out", at=1)
    scanned = {"eventTime": hour(2), "inputs": [table("scanned")], "outputs": [table("out")]}
    estate.events.append({**scanned, "job": {"namespace": "prod", "name": "job"}})

    answer = estate.ask("why", "out")

    assert (names(answer), gap_kinds(answer)) == ({"live", "scanned"}, {"static"})
    assert answer["dataset"]["run"]["time"].startswith("2025-03-01T01:00")


def test_since_keeps_only_what_read_the_data_after_it_had_reached_it(estate):
    estate.run("early", "bad", "read_before", 1)
    estate.run("late", "bad", "tainted", 6)
    estate.run("between", "tainted", "read_too_soon", 5.5)
    estate.run("after", "tainted", "also_tainted", 7)

    answer = estate.ask("impact", "bad", since=5)

    assert names(answer) == {"tainted", "also_tainted"}
    assert of(answer, "also_tainted")["read"].startswith("2025-03-01T06:54")  # As its run began.
    assert estate.down("bad", since=5, at=6.5) == {"tainted"}


def test_since_finds_a_reader_that_has_since_turned_to_another_source(estate):
    estate.run("job", "bad", "out", 6)
    estate.run("job", "good", "out", 7)

    assert (estate.down("bad"), estate.down("bad", since=5)) == (set(), {"out"})


def test_since_passes_through_a_view_and_doubts_what_reports_no_reads(estate):
    estate.run("view", "bad", table("view", datasetType={"datasetType": "VIEW"}), 1)
    estate.run("model", "view", "mart", 6)
    estate.run("exposure.shop.risk", "mart", "", 7, job_facets=EXPOSURE)

    answer = estate.ask("impact", "bad", since=5)

    assert (names(answer), answer["consumers"], gap_kinds(answer)) == ({"view", "mart"}, [], {"unknown_read"})


def test_since_counts_a_stream_from_the_moment_that_it_could_read(estate):
    estate.run("stream", "bad", table("live", rows=1), 9, "RUNNING", took=9, job_facets=STREAM)
    estate.run("batch", "live", "mart", 6)

    assert estate.down("bad", since=5) == {"live", "mart"}


def test_dashboards_and_jobs_that_only_read_are_consumers_and_tests_are_not(estate):
    owned = {**EXPOSURE, "ownership": {"owners": [{"name": "risk team"}]}}
    estate.run("exposure.shop.risk", "mart", "", job_facets=owned)
    estate.run("score", "mart")
    estate.run("unique", table("mart", dataQualityAssertions={"assertions": [{"success": True}]}))

    answer = estate.ask("impact", "mart")

    assert answer["datasets"] == []
    assert [(each["label"], each["kind"], each["owners"]) for each in answer["consumers"]] == [
        ("Risk", "dashboard", ["risk team"]),
        ("score", "job", []),
    ]
    assert estate.up("exposure.shop.risk") == {"mart"}


def test_since_includes_what_read_a_table_while_its_writer_still_ran(estate):
    estate.run("long", "bad", "tainted", 9, took=3)
    estate.run("before", "tainted", "clean", 5.9)
    estate.run("meanwhile", "tainted", "perhaps_tainted", 7)

    assert estate.down("bad", since=5) == {"tainted", "perhaps_tainted"}


def test_a_run_that_only_logs_that_it_was_idle_erases_nothing(estate):
    estate.run("job", "a", [table("out", rows=9), table("log", rows=1)], at=1)
    estate.run("job", "", [table("out", rows=0), table("log", rows=1)], at=2)

    assert estate.up("out") == {"a"}


def test_the_edge_of_a_job_that_another_has_taken_over_from_is_doubted(estate):
    whole = table("out", rows=5, operation="OVERWRITE")
    estate.run("old", "a both", whole, at=1)
    estate.run("new", "b both", whole, at=2)

    for answer in (estate.ask("why", "out"), estate.ask("impact", "a")):
        assert [each["message"] for each in answer["gaps"]] == ["old: new has since replaced out, not from a"]
    assert estate.ask("impact", "both")["gaps"] == []


def test_a_job_that_once_wrote_is_a_consumer_of_what_it_has_since_only_read(estate):
    estate.run("job", "a", "out", at=1)
    estate.run("job", "a c", at=2)

    assert [each["name"] for each in estate.ask("impact", "c")["consumers"]] == ["job"]
    assert (estate.down("a"), estate.ask("impact", "a")["consumers"]) == ({"out"}, [])
    estate.run("job", "a", "out", at=3)
    assert estate.ask("impact", "c")["consumers"] == []


@pytest.mark.parametrize(("inputs", "rows"), [("", None), ("a", 0)])
def test_runs_that_define_nothing_do_not_pile_up(estate, inputs, rows):
    for at in range(1, 6):
        estate.run("job", inputs, table("out", rows=rows), at=-at)

    estate.prune(10)

    assert len(estate.ask("history", "out")["writes"]) == 1


@pytest.mark.parametrize(("question", "dataset"), [("why", "c"), ("impact", "a")])
def test_the_work_of_an_answer_does_not_grow_with_the_history(estate, question, dataset):
    def steps_after(days):
        for day in days:
            estate.run("load", "", "a", day, commit=str(day))
            estate.run("one", "a", table("b", lineage={"x": "a.x"}, rows=9), day + 0.2, sql=f"select {day}")
            estate.run("two", "b", table("c", lineage={"x": "b.x"}, rows=9), day + 0.4)
            estate.run("two", "b", "c", day + 0.6, "FAIL")
        estate.ask(question, dataset)
        steps = []
        estate.db.set_progress_handler(lambda: steps.append(1), 1)
        estate.ask(question, dataset, column="x")
        estate.db.set_progress_handler(None, 1)
        return len(steps)

    assert steps_after(range(60)) == steps_after(range(60, 600))  # No window is longer than 50.


def test_what_a_job_with_no_source_wrote_is_among_the_latest_and_a_reader_is_not(estate):
    estate.run("load", "", "raw", 1)
    estate.run("look", "raw", "", 2)

    assert [each["name"] for each in estate.ask("search")["datasets"]] == ["raw"]
