"""The life of one project, tests/dbt/shop, under real dbt: on DuckDB and on Postgres, with 4 threads."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from support import ROOT, dbt, hosts
from support import events as ev
from support.backend import Backend
from support.dbt import step

SHOP = ROOT / "tests" / "dbt" / "shop"
SECRET = "not-for-events"
FIRST_ROWS = (SHOP / "seeds" / "orders.csv").read_text()
# Orders 9 and 10 change, and three are added.
LATER_ROWS = "".join(FIRST_ROWS.splitlines(keepends=True)[:9]) + "".join(
    f"{number},ann,{number},2024-01-0{day} 18:00:00\n"
    for number, day in ((9, 3), (10, 1), (11, 2), (12, 3), (13, 1))
)
CHANGED_VIEW = (SHOP / "models" / "stored.sql").read_text().replace("amount", "id")
PROFILED = {"LINEAGE_EMITTERS_COLUMN_PROFILES": "main.*, snapshots.history, Person Totals"}

needs_microbatch = pytest.mark.skipif(dbt.version() < (1, 9), reason="dbt 1.8 has no microbatch")


def send(*statements):
    return step("run-operation send --args", json.dumps({"statements": statements}))


def steps(adapter):
    days = ["--event-time-start", "2024-01-01", "--event-time-end", "2024-01-04"] * (dbt.version() >= (1, 9))
    spoilt = LATER_ROWS.replace("11,ann,11", "11,ann,-1")
    fails = "{{ config(pre_hook='select ' ~ %r) }} select nope" % (
        "pg_sleep(1)" if adapter == "postgres" else "sum(hash(range)) from range(100000000)"
    )
    return {
        "first": step("build --vars", "{day: 1, db_password: not-for-events}", *days, **PROFILED),
        "catalog": step("docs generate --no-compile"),
        "second": step(
            "build --exclude broken tag:broken resource_type:unit_test",
            *days,
            before=f"shutil.copytree('target', 'first'); write('seeds/orders.csv', {LATER_ROWS!r}); "
            f"write('models/stored.sql', {CHANGED_VIEW!r})",
            **PROFILED,
        ),
        "refresh": step("run --select appended --full-refresh --no-write-json"),
        "freshness": step("source freshness"),
        "operation": step("run-operation archive --args", "{commits: true, fails: true}"),
        "uncommitted": step("run-operation archive --args", "{commits: false}"),
        "rename": send("alter table raw.archive rename to loft", "alter table raw.loft rename to attic"),
        "rename again": send("alter table if exists raw.archive rename to attic"),
        "rename column": send("alter table raw.attic rename column amount to worth"),
        "drop": step("run-operation clean"),
        "partly": step("build --select orders daily", *days, before=f"write('seeds/orders.csv', {spoilt!r})"),
        "fail fast": step(
            "run --fail-fast --select slow fails",
            before=f"write('models/slow.sql', {dbt.SLOW[adapter]!r}); write('models/fails.sql', {fails!r})",
        ),
        "defer": step(
            "build --target ci --defer --state first --select nothing fails frame --exclude drops_negatives",
            before="write('models/fails.sql', 'select nope')",
        ),
        "retry": step("retry --no-write-json", before="write('models/fails.sql', 'select 1 as id')"),
        "clone": step("clone --target ci --state first --select totals nothing"),
    }


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def shop(request, tmp_path_factory):
    folder, adapter = tmp_path_factory.mktemp("dbt"), request.param
    with dbt.profile(adapter) as profile, Backend() as backend:
        shutil.copytree(SHOP, folder, dirs_exist_ok=True)
        commit = hosts.write_project(folder, {"profiles.yml": profile.text})
        ran = dbt.run(folder, backend, steps(adapter), DBT_ENV_SECRET_PASSWORD=SECRET)
        sql = "select count(*) from raw.audit"
        audited = (
            hosts.ask_duckdb("dbt", folder / "shop.duckdb", sql)
            if adapter == "duckdb"
            else int(profile.psql(sql))
        )
    ev.keep(f"dbt_{adapter}", backend.events)
    return SimpleNamespace(
        ran=ran,
        audited=audited,
        first=ran["first"].events,
        second=ran["second"].events,
        events=backend.events,
        folder=folder,
        commit=commit,
        namespace=f"duckdb://{folder}/shop.duckdb"
        if adapter == "duckdb"
        else f"postgres://localhost:{profile.port}",
        database="shop" if adapter == "duckdb" else "postgres",
        is_duckdb=adapter == "duckdb",
    )


def own_output(events, name):
    (output,) = [each for each in dbt.end(events, name)["outputs"] if ev.short(each["name"]) != "audit"]
    return output


def test_each_command_is_one_run_and_each_node_that_ran_is_one_child(shop):
    ev.assert_well_formed(shop.events)
    assert {name: step.warnings for name, step in shop.ran.items() if step.warnings} == {}
    for name, ran in shop.ran.items():
        starts = [event for event in ran.events if event["eventType"] == "START"]
        assert [event["job"]["name"] for event in starts[:1]] == ["dbt-run-shop"] * (name != "catalog")
        assert {ev.parent_id(event) for event in starts[1:]} == {each["run"]["runId"] for each in starts[:1]}
        assert len({event["job"]["name"] for event in starts}) == len(starts)
        if starts:
            assert ran.events[-1]["eventType"] == ("COMPLETE" if ran.success else "FAIL")
    models = {event["job"]["name"].removeprefix("model.shop.") for event in shop.first}
    assert {"staged", "broken", "uncompiled"} <= models
    assert not {"passing", "after_broken"} & models


@pytest.mark.parametrize(
    ("node", "table", "edges"),
    [
        (
            "orders",
            "main.orders",
            {name: {f"orders.{name} IDENTITY"} for name in ("id", "person", "amount", "placed")},
        ),
        (
            "totals",
            "main_marts.Person Totals",
            {
                "person": {"staged.person IDENTITY"},
                "total": {"staged.amount AGGREGATION"},
                "currency": set(),
                "*": {"staged.person GROUP_BY"},
            },
        ),
        (
            "nothing",
            "main.nothing",
            {"order_id": {"staged.order_id IDENTITY"}, "*": {"staged.amount FILTER"}},
        ),
        (
            "contacts",
            "main.contacts",
            {"id": {"events.id IDENTITY"}, "Email Hash": {"events.email TRANSFORMATION masked"}},
        ),
        ("headed", "main.headed", {"id": {"orders.amount IDENTITY"}}),
        (
            "contracted",
            "main.contracted_v2",
            {"id": {"orders.id IDENTITY"}, "amount": {"orders.amount IDENTITY"}},
        ),
        (
            "widened",
            "main.widened",
            {"id": {"orders.id IDENTITY"}, "person": {"orders.person IDENTITY"}},
        ),
        ("custom", "main.custom", {"twice": {"orders.id TRANSFORMATION"}}),
        (
            "history",
            "snapshots.history",
            {
                **{name: {f"orders.{name} IDENTITY"} for name in ("id", "amount", "placed")},
                "dbt_scd_id": {"orders.id TRANSFORMATION masked", "orders.placed TRANSFORMATION masked"},
                "dbt_updated_at": {"orders.placed IDENTITY"},
                "dbt_valid_from": {"orders.placed IDENTITY"},
                "dbt_valid_to": {"orders.placed TRANSFORMATION"},
            },
        ),
    ],
)
def test_a_relation_has_its_name_types_and_edges(shop, node, table, edges):
    output = own_output(shop.second, node)
    name = f"{shop.database}.{table.lower() if shop.is_duckdb else table}"
    assert ev.identity(output) == (shop.namespace, name)
    assert ev.edges(output) == edges
    assert all(ev.schema(output).values())
    assert ev.gap_kinds(dbt.end(shop.second, node)) == set()


@pytest.mark.parametrize(
    ("node", "first", "second", "change"),
    [
        ("orders", 10, 13, "OVERWRITE"),
        ("staged", None, None, "OVERWRITE"),
        ("nothing", 0, 0, "OVERWRITE"),
        ("totals", 2, 2, "OVERWRITE"),
        ("hooked", 10, 13, "OVERWRITE"),  # Its post-hook deletes one.
        ("appended", 10, 5, None),
        ("replaced", 10, 5, None),
        ("merged", 10, 5, None),
        ("history", 10, 5, None),
        pytest.param("daily", 10, 13, None, marks=needs_microbatch),
    ],
)
def test_row_counts_are_rows_written_and_never_a_size(shop, node, first, second, change):
    if node == "merged" and shop.is_duckdb and dbt.version() < (1, 9):
        pytest.skip("dbt-duckdb 1.8 has no merge")
    outputs = [own_output(events, node) for events in (shop.first, shop.second)]
    assert [(ev.rows(each), dbt.change(each)) for each in outputs] == [(first, "CREATE"), (second, change)]


@pytest.mark.parametrize(
    ("node", "column", "first", "second"),
    [
        ("orders", "person", (10, 0, 2), (13, 0, 2)),
        ("nothing", "order_id", (0, 0, 0), (0, 0, 0)),
        ("totals", "currency", (2, 0, 1), (2, 0, 1)),
        ("hooked", "order_id", (9, 0, 9), (12, 0, 12)),
        ("appended", "id", (10, 0, 10), (15, 0, 13)),
        ("history", "dbt_valid_to", (10, 10, 0), (15, 13, 2)),
        pytest.param("daily", "id", (10, 0, 10), (13, 0, 13), marks=needs_microbatch),
    ],
)
def test_a_column_profile_is_of_the_whole_table_as_the_node_left_it(shop, node, column, first, second):
    outputs = [own_output(events, node) for events in (shop.first, shop.second)]
    assert [(rows, *columns[column]) for rows, columns in map(ev.profile, outputs)] == [first, second]
    assert all(list(ev.profile(each)[1]) == list(ev.schema(each)) for each in outputs)
    assert len({ev.checksum(each) for each in outputs} - {None}) == (1 if node == "nothing" else 2)


def test_views_failed_nodes_and_tables_that_no_pattern_names_have_no_profile(shop):
    unnamed = dbt.outputs(dbt.end(shop.first, "hooked"))["audit"]
    failed = [each for event in shop.first if event["eventType"] == "FAIL" for each in event["outputs"]]
    others = [unnamed, own_output(shop.first, "staged"), own_output(shop.ran["refresh"].events, "appended")]
    assert failed
    assert {(ev.profile(each), ev.checksum(each)) for each in (*failed, *others)} == {(None, None)}


def test_a_materialized_view_that_is_only_refreshed_keeps_the_edges_of_its_old_query(shop):
    if shop.is_duckdb:
        pytest.skip("DuckDB has no materialized views")
    for events in (shop.first, shop.second):
        assert ev.edges(own_output(events, "stored")) == {"worth": {"replaced.amount IDENTITY"}}


def test_a_post_hook_reads_the_columns_as_the_table_spells_them(shop):
    event = dbt.end(shop.first, "respelled")
    (name,) = ev.schema(dbt.outputs(event)["respelled"])
    assert ev.edges(dbt.outputs(event)["audit"]) == {"id": {f"respelled.{name} IDENTITY"}}


def test_queries_that_only_help_to_write_a_models_sql_are_no_inputs(shop):
    assert list(dbt.inputs(dbt.end(shop.second, "contacts"))) == ["events"]


def test_an_incremental_model_reads_itself_only_when_its_sql_does(shop):
    assert set(dbt.inputs(dbt.end(shop.second, "appended"))) == {"orders", "appended"}
    refreshed = dbt.end(shop.ran["refresh"].events, "appended")
    (output,) = refreshed["outputs"]
    assert (set(dbt.inputs(refreshed)), ev.rows(output), dbt.change(output)) == ({"orders"}, 13, "OVERWRITE")


def batches(event):
    listed = ev.run_facet(event, "lineageEmitters_batches")["batches"]
    return [(each["start"][:10], each["end"][:10], each["written"], each.get("rows")) for each in listed]


@needs_microbatch
def test_a_microbatch_model_is_one_run_with_the_windows_of_its_batches(shop):
    event = dbt.end(shop.second, "daily")
    assert batches(event) == [
        ("2024-01-01", "2024-01-02", True, 5),
        ("2024-01-02", "2024-01-03", True, 4),
        ("2024-01-03", "2024-01-04", True, 4),
    ]
    (output,) = event["outputs"]
    assert ev.edges(output)["id"] == {"orders.id IDENTITY"}
    assert json.dumps(output["outputFacets"]["subset"]).count('"field": "placed"') == 6
    assert ev.gap_kinds(event) == set()


@needs_microbatch
def test_a_microbatch_model_that_partly_fails_keeps_the_batches_that_it_wrote(shop):
    event = dbt.end(shop.ran["partly"].events, "daily")
    assert [(written, rows) for _, _, written, rows in batches(event)] == [
        (True, 5),
        (False, None),
        (True, 4),
    ]
    assert (event["eventType"], ev.rows(event["outputs"][0])) == ("FAIL", 9)
    assert re.search("Could not convert|invalid input syntax", ev.error_of(event))


def test_a_failed_model_fails_without_quoting_data_and_its_pre_hook_is_rolled_back(shop):
    failed = dbt.end(shop.first, "broken")
    assert (failed["eventType"], list(dbt.inputs(failed)), failed["outputs"]) == ("FAIL", ["staged"], [])
    assert re.search("Could not convert|invalid input syntax", ev.error_of(failed))
    assert not re.search(r"\b(ann|bob)\b", ev.error_of(failed))
    assert "model.shop.broken" in ev.error_of(shop.first[-1])


def test_a_model_that_does_not_compile_has_read_nothing(shop):
    failed = dbt.end(shop.first, "uncompiled")
    assert (failed["eventType"], failed["inputs"], failed["outputs"]) == ("FAIL", [], [])
    assert "division by zero" in ev.error_of(failed)


def test_a_model_whose_post_hook_fails_after_the_commit_keeps_its_output(shop):
    failed = dbt.end(shop.first, "late")
    assert (failed["eventType"], ev.rows(dbt.outputs(failed)["late"])) == ("FAIL", 10)


def test_the_writes_of_a_nodes_hooks_are_its_outputs(shop):
    event = dbt.end(shop.first, "hooked")
    audit = dbt.outputs(event)["audit"]
    assert (ev.rows(audit), ev.edges(audit)["note"]) == (2, {"orders.person IDENTITY"})
    assert ev.gap_kinds(event) == set()


def test_an_on_run_hook_is_a_run_unless_it_does_nothing(shop):
    events = dbt.outputs(dbt.end(shop.second, "shop-on-run-start-1"))["events"]
    assert (ev.rows(events), list(ev.schema(events))) == (1, ["id", "email", "loaded"])
    assert not [each for each in shop.events if "on-run-end" in each["job"]["name"]]


def test_the_rows_that_hooks_and_macros_report_are_those_that_stayed(shop):
    """Whether a write without a commit stays depends on the adapter, and on its version."""
    outputs = [dbt.outputs(event).get("audit") for event in shop.events]
    assert sum(ev.rows(each) or 0 for each in outputs if each) == shop.audited > 0


def test_an_operation_reports_what_it_committed(shop):
    failed, uncommitted, drop = (shop.ran[name].events[-2] for name in ("operation", "uncommitted", "drop"))
    assert (failed["job"]["name"], failed["eventType"]) == ("macro.shop.archive", "FAIL")
    assert "nope" in ev.error_of(failed)
    assert {name: ev.rows(each) for name, each in dbt.outputs(failed).items()} == {"archive": 13, "audit": 13}
    assert ev.edges(dbt.outputs(failed)["archive"])["amount"] == {"orders.amount IDENTITY"}
    assert uncommitted["eventType"] == "COMPLETE"
    assert {name: dbt.change(each) for name, each in dbt.outputs(drop).items()} == {"attic": "DROP"}


def test_an_operation_that_renames_a_table_gives_its_former_name(shop):
    renamed, again = (shop.ran[name].events[-2] for name in ("rename", "rename again"))
    outputs = dbt.outputs(renamed)
    assert {name: dbt.change(each) for name, each in outputs.items()} == {
        "archive": "DROP",
        "attic": "RENAME",
    }
    assert outputs["attic"]["facets"]["lifecycleStateChange"]["previousIdentifier"] == {
        "namespace": shop.namespace,
        "name": f"{shop.database}.raw.archive",
    }
    assert ev.edges(outputs["attic"]) == {name: {f"archive.{name} IDENTITY"} for name in ("id", "amount")}
    assert ev.gap_kinds(renamed) == set()
    assert (again["outputs"], ev.gap_kinds(again)) == ([], {"unknown_outcome"})


def test_a_column_that_an_operation_renames_comes_from_its_old_name(shop):
    event = shop.ran["rename column"].events[-2]
    (before,), (after,) = event["inputs"], event["outputs"]
    assert (dbt.change(after), ev.edges(after)) == ("ALTER", {"worth": {"attic.amount IDENTITY"}})
    assert [list(ev.schema(each)) for each in (before, after)] == [["id", "amount"], ["id", "worth"]]


def test_a_plain_view_says_so_and_a_table_or_a_materialized_view_does_not(shop):
    outputs = [each for event in shop.first for each in event["outputs"]]
    assert {ev.short(each["name"]) for each in outputs if ev.is_view(each)} == {"staged"}
    assert ev.is_view(own_output(shop.ran["clone"].events, "totals"))


@pytest.mark.parametrize(
    ("test", "state", "dataset", "expected"),
    [
        ("unique_totals_person", "COMPLETE", "person totals", ("unique", "person", True, "error", "0")),
        ("warns", "COMPLETE", "replaced", ("accepted_values", "amount", False, "warn", "3")),
        ("tolerates", "COMPLETE", "replaced", ("accepted_values", "amount", True, "error", None)),
        ("big_orders", "FAIL", "appended", ("custom_sql", None, False, "error", "2")),
        (
            "source_relationships_raw_events_id__id__ref_orders_",
            "COMPLETE",
            "events",
            ("relationships", "id", True, "error", "0"),
        ),
    ],
)
def test_a_test_is_an_assertion_on_the_dataset_that_it_tests(shop, test, state, dataset, expected):
    event = dbt.end(shop.first, test)
    ((name, found),) = dbt.assertions(event).items()
    assert (event["eventType"], name.lower()) == (state, dataset)
    assert tuple(map(found.get, ("assertion", "column", "success", "severity", "actual"))) == expected
    assert {name: ev.rows(each) for name, each in dbt.outputs(event).items()} == (
        {"warns": 3} if test == "warns" else {}  # It stores its failures.
    )


def test_a_test_of_something_that_is_no_dataset_has_only_a_result(shop):
    ephemeral = dbt.end(shop.first, "not_null_passing_person")
    unit = ev.end_of(shop.first, "unit_test.shop.nothing.drops_negatives")
    assert (list(dbt.inputs(ephemeral)), dbt.assertions(ephemeral)) == (["staged"], {})
    assert (unit["inputs"], unit["outputs"]) == ([], [])
    assert [ev.run_facet(each, "test")["tests"][0]["status"] for each in (ephemeral, unit)] == [
        "pass",
        "pass",
    ]


def test_source_freshness_is_an_assertion_with_the_time_of_the_last_load(shop):
    events = shop.ran["freshness"].events
    warned, stale = (ev.end_of(events, f"source.shop.raw.{name}") for name in ("events", "stale"))
    for event, expected in ((warned, ("COMPLETE", "warn", "86400")), (stale, ("FAIL", "error", "7200"))):
        found = dbt.assertions(event)["events"]
        assert (event["eventType"], found["severity"], found["expected"]) == expected
        assert (found["assertion"], found["success"], int(found["actual"]) > 1e8) == (
            "freshness",
            False,
            True,
        )
        assert event["inputs"][0]["inputFacets"]["dataQualityMetrics"]["lastUpdated"].startswith("2020-01-01")


def test_an_exposure_is_a_job_that_stands_on_its_models(shop):
    event = dbt.end(shop.first, "spend")
    facets = event["job"]["facets"]
    assert ({name.lower() for name in dbt.inputs(event)}, event["outputs"]) == (
        {"person totals", "staged"},
        [],
    )
    assert (facets["lineageEmitters_exposure"]["type"], facets["lineageEmitters_exposure"]["name"]) == (
        "dashboard",
        "Spend board",
    )
    assert facets["ownership"]["owners"] == [{"name": "ann@example.com"}]
    assert not ev.of_job(shop.ran["refresh"].events, "exposure.shop.spend")


def test_descriptions_owners_tags_and_meta_ride_along(shop):
    totals, events = own_output(shop.first, "totals"), dbt.inputs(dbt.end(shop.first, "contacts"))["events"]
    assert totals["facets"]["documentation"]["description"] == "Spend by person."
    assert totals["facets"]["ownership"]["owners"] == [{"name": "finance@example.com"}]
    assert dbt.tags(totals) == {
        (None, "nightly", "true"),
        (None, "tier.level", "1"),
        (None, "api_key", "***"),
    }
    assert list(ev.schema(totals)) == ["person", "total", "currency"]
    assert dbt.tags(events) == {("email", "pii", "true")}
    assert events["facets"]["schema"]["fields"][1]["description"] == "Who it was."


def test_events_name_the_commit_the_user_and_the_vars_and_no_secret(shop):
    assert {ev.commit_of(event) for event in shop.events} == {shop.commit}
    assert {ev.author_of(event) for event in shop.events} == {("test", "Add the project")}
    assert dbt.end(shop.first, "totals")["job"]["facets"]["sourceCodeLocation"]["path"] == "models/totals.sql"
    listed = ev.run_facet(shop.first[0], "executionParameters")["parameters"]
    assert {"region": "eu", "day": "1", "db_password": "***"}.items() <= {
        (each["key"], each["value"]) for each in listed
    }
    assert ev.run_facet(shop.first[0], "lineageEmitters_principal")["user"]
    assert dbt.details(shop.ran["refresh"].events[0])["selector"] == "appended"
    kept = [path.read_bytes() for path in (shop.folder / "lineage-home").rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in each for each in [json.dumps(shop.events).encode(), *kept])


def test_fail_fast_aborts_the_nodes_that_it_cancels(shop):
    events = shop.ran["fail fast"].events
    assert [dbt.end(events, name)["eventType"] for name in ("fails", "slow")] == ["FAIL", "ABORT"]
    assert "slow" not in ev.error_of(events[-1])


def test_a_deferred_parent_is_the_relation_that_was_read(shop):
    event = dbt.end(shop.ran["defer"].events, "nothing")
    assert [each["name"] for each in (*event["inputs"], *event["outputs"])] == [
        f"{shop.database}.main.staged",
        f"{shop.database}.ci.nothing",
    ]


def test_a_python_model_has_its_tables_its_rows_and_a_gap(shop):
    if not shop.is_duckdb:
        pytest.skip("dbt-postgres runs no Python")
    event = dbt.end(shop.ran["defer"].events, "frame")
    (output,) = event["outputs"]
    assert [each["name"] for each in (*event["inputs"], output)] == ["shop.main.staged", "shop.ci.frame"]
    assert (ev.rows(output), ev.edges(output), ev.gap_kinds(event)) == (13, {}, {"untraced_column"})


def test_retry_has_the_target_of_the_command_that_it_retries(shop):
    event = dbt.end(shop.ran["retry"].events, "fails")
    assert (dbt.details(event)["command"], dbt.details(event)["target"]) == ("retry", "ci")
    assert (event["eventType"], event["outputs"][0]["name"]) == ("COMPLETE", f"{shop.database}.ci.fails")


def test_a_clone_comes_from_its_original_and_one_that_exists_writes_nothing(shop):
    cloned, kept = (dbt.end(shop.ran["clone"].events, name) for name in ("totals", "nothing"))
    assert [each["name"].split(".")[1] for each in (*cloned["inputs"], *cloned["outputs"])] == [
        "main_marts",
        "ci_marts",
    ]
    assert {each.lower() for each in ev.edges(cloned["outputs"][0])["total"]} == {
        "person totals.total identity"
    }
    assert (kept["inputs"], kept["outputs"]) == ([], [])


@pytest.fixture(scope="module")
def imported(shop):
    """The first build's artifacts, on a machine that did not see it."""
    with Backend() as backend:
        env = hosts.environment(shop.folder / "elsewhere", backend.url)
        command = [ROOT / ".venvs/dev/bin/lineage-emitters", "import", "dbt", shop.folder / "first"]
        done = hosts.run(command, shop.folder.parent, env)
    assert (done.returncode, done.stderr) == (0, "")
    ev.keep(f"dbt_imported_{shop.database}", backend.events)
    return backend.events


def test_import_rebuilds_the_runs_that_the_hook_reported(shop, imported):
    def ends(events):
        found = {(each["job"]["name"], each["eventType"]) for each in events}
        return {each for each in found if not each[0].startswith("operation.")}

    ev.assert_well_formed(imported)
    assert ends(imported) == ends(shop.first)
    assert all(ev.run_facet(event, "lineageEmitters_rebuilt") for event in imported)


@pytest.mark.parametrize(
    "node",
    [
        "orders",
        "staged",
        "totals",
        "contacts",
        "history",
        "big_orders",
        "spend",
        pytest.param("daily", marks=needs_microbatch),
    ],
)
def test_import_gives_the_datasets_and_edges_that_the_hook_gave(shop, imported, node):
    def graph(event):
        return (
            {ev.identity(each): (list(ev.schema(each)), dbt.tags(each)) for each in event["inputs"]},
            {
                ev.identity(each): (ev.schema(each), ev.edges(each), dbt.tags(each), ev.is_view(each))
                for each in event["outputs"]
            },
            dbt.assertions(event),
            ev.gap_kinds(event),
        )

    assert graph(dbt.end(imported, node)) == graph(dbt.end(shop.first, node))


def test_import_says_that_it_cannot_see_hooks(imported):
    event = dbt.end(imported, "hooked")
    assert (list(dbt.outputs(event)), ev.gap_kinds(event)) == (["hooked"], {"unobserved"})


def test_import_leaves_out_a_run_that_the_hook_has_reported(shop, backend):
    done = hosts.run(
        "lineage-emitters import dbt first", shop.folder, hosts.environment(shop.folder, backend.url)
    )
    assert (done.returncode, backend.events) == (0, [])
    assert "the hook reported it" in done.stdout
