"""The hook as a guest in dbt's process: its switch, its troubles, signals, and other kinds of warehouse."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from support import ROOT, dbt, hosts
from support import events as ev
from support.backend import Backend, wait_until
from support.collector import message
from support.dbt import DUCKDB, OFF, ON, TINY, step

JINJA = ON.replace("true", "\"{{ env_var('LINEAGE', 'false') }}\"")
FAILING_HOOK = ON + "on-run-end: select nope"
BREAK = "from dbt_lineage_emitters import {0}; {0}.{1} = lambda *given, **named: 1 / 0"
PARENT = "01938f4e-0000-7000-8000-000000000001"
WAITING = """
import pathlib, time
def model(dbt, session):
    dbt.config(post_hook="create table main.kept as select * from main.two")
    first = dbt.ref("one")
    pathlib.Path("waiting").touch()
    deadline = time.monotonic() + 60
    while not pathlib.Path("go").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return first
"""


def project(text):
    return f"write('dbt_project.yml', {text!r})"


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def tiny(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    steps = {
        "cold": step("build"),
        "off": step("build"),
        "variable": step("build", LINEAGE_EMITTERS_DBT="1"),
        "jinja": step("build", before=project(JINJA), LINEAGE="true"),
        "var": step("build", before=project(ON)),
        "more options": step("build --vars", "{lineage_emitters: {sigterm: false}}"),
        "variable beats var": step("build", LINEAGE_EMITTERS_DBT="false"),
        "disabled": step("build", LINEAGE_EMITTERS_DISABLED="1"),
        "bad switch": step("build", LINEAGE_EMITTERS_DBT="perhaps"),
        "parse": step("parse"),
        "ready manifest": step("build --no-write-json", before="manifest = done.result"),
        "unparsed": step(
            "build", before="manifest = None; write('models/two.sql', '{{ ref(\"missing\") }}')"
        ),
        "hook fails": step("build", before="os.remove('models/two.sql'); " + project(FAILING_HOOK)),
        "child": step("build", before=project(ON), OPENLINEAGE_PARENT_ID=f"airflow/dag.task/{PARENT}"),
        "catalog": step(
            "build",
            before="import dbt_lineage_emitters.warehouse as w\n"
            "w.identifier, w._POSTGRES_COLUMNS = lambda *_: 'no such table', 'no such query %s %s'",
        ),
        "lineage": step("build", before=BREAK.format("nodes", "Nodes.lineage")),
        "callback": step("build", before=BREAK.format("children", "Children.on_event")),
        "initialize": step("build", before=BREAK.format("invocation", "attach")),
    }
    with dbt.profile(request.param) as profile, Backend() as backend:
        hosts.write_project(folder, {**TINY, "dbt_project.yml": OFF, "profiles.yml": profile.text})
        ran = dbt.run(folder, backend, steps, DBT_ENV_SECRET_PASSWORD="not-for-events")
    ev.keep(f"dbt_tiny_{request.param}", backend.events)
    ev.assert_well_formed(backend.events)
    return ran


def printed(ran):
    return re.sub(r"[\d.]+", "", ran.stdout)


@pytest.mark.parametrize(
    ("name", "emits"),
    [
        ("off", False),
        ("variable", True),
        ("jinja", True),
        ("var", True),
        ("more options", True),
        ("variable beats var", False),
        ("disabled", False),
        ("parse", False),
        ("ready manifest", True),
    ],
)
def test_one_switch_turns_it_on(tiny, name, emits):
    ran = tiny[name]
    assert (ran.success, ran.warnings, len(ran.events)) == (True, [], 4 * emits)
    assert not emits or ev.rows(ev.output_of(ran.events, "model.shop.one")) == 1


def test_while_it_is_off_it_loads_nothing(tiny):
    assert tiny["off"].imported == ["dbt_lineage_emitters", "dbt_lineage_emitters.plugin"]


def test_it_prints_nothing_and_leaves_partial_parsing_alone(tiny):
    assert "Unable to do partial parsing" in tiny["cold"].stdout
    assert (printed(tiny["variable"]), tiny["variable"].stderr) == (printed(tiny["off"]), "")


def test_under_a_parent_the_command_is_its_child_and_the_nodes_share_its_root(tiny):
    command, node, *_ = tiny["child"].events
    assert (ev.parent_id(command), ev.parent_id(node)) == (PARENT, command["run"]["runId"])
    assert ev.run_facet(node, "parent")["root"]["run"]["runId"] == PARENT
    assert not ev.run_facet(tiny["catalog"].events[0], "parent")


def test_an_on_run_hook_that_fails_has_its_error(tiny):
    *_, hook, command = tiny["hook fails"].events
    assert (hook["eventType"], command["eventType"]) == ("FAIL", "FAIL")
    assert "nope" in ev.error_of(hook)


def test_a_project_that_does_not_parse_fails_the_command(tiny):
    events = tiny["unparsed"].events
    assert [event["eventType"] for event in events] == ["START", "FAIL"]
    assert re.search("(?s)Compilation Error.*model.shop.two.*node named `missing`", ev.error_of(events[-1]))


@pytest.mark.parametrize(
    ("name", "cause", "gaps"),
    [
        ("bad switch", "LINEAGE_EMITTERS_DBT", set()),
        ("lineage", "ZeroDivisionError", {"internal_error"}),
        ("callback", "ZeroDivisionError", {"internal_error"}),
        ("initialize", "ZeroDivisionError", set()),
    ],
)
def test_trouble_gives_one_warning_and_changes_nothing_else(tiny, name, cause, gaps):
    ran = tiny[name]
    assert (ran.success, printed(ran)) == (True, printed(tiny["off"]))
    (warning,) = ran.stderr.splitlines()
    assert cause in warning
    assert set().union(*map(ev.gap_kinds, ran.events)) == gaps


def test_a_failed_catalog_query_is_a_gap_and_changes_nothing_else(tiny):
    ran = tiny["catalog"]
    event = ev.end_of(ran.events, "model.shop.one")
    assert (ran.success, printed(ran), ran.stderr) == (True, printed(tiny["off"]), "")
    assert (ev.schema(event["outputs"][0]), ev.gap_kinds(event)) == ({"id": None}, {"unknown_schema"})


@pytest.mark.parametrize(
    ("trouble", "cause"), [("backend", "Connection refused"), ("setting", "LINEAGE_EMITTERS_URL")]
)
def test_events_that_cannot_leave_wait_for_the_next_process(tmp_path, dead_backend, trouble, cause):
    hosts.write_project(tmp_path, TINY)
    env = hosts.environment(tmp_path, "localhost:5000" if trouble == "setting" else dead_backend.url)

    done = hosts.run(["dbt", "build"], tmp_path, env)

    assert (done.returncode, "lineage" in done.stdout) == (0, False)
    (warning,) = done.stderr.splitlines()
    assert cause in warning
    env = hosts.environment(tmp_path, dead_backend.start().url)
    assert hosts.run("lineage-emitters flush", tmp_path, env).returncode == 0
    ev.assert_well_formed(dead_backend.events)
    assert [event["eventType"] for event in dead_backend.events].count("COMPLETE") == 2


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """An in-memory DuckDB, an adapter that we know nothing about, and a Postgres that is not there."""
    folder = tmp_path_factory.mktemp("elsewhere")
    profiles = """
        shop:
          target: memory
          outputs:
            memory: {type: duckdb, path: ':memory:', threads: 4}
            hidden: {type: duckdb, path: db.duckdb, external_root: "{{ env_var('DBT_ENV_SECRET_FOLDER') }}",
                     attach: [{path: "{{ env_var('DBT_ENV_SECRET_FILE') }}.duckdb", alias: other}]}
            absent: {type: postgres, host: 127.0.0.1, port: PORT, user: u, password: p, dbname: d, schema: s,
                     retries: 0}
            quack: {type: quack, path: db.duckdb, host: "{{ env_var('DBT_ENV_SECRET_HOST') }}", threads: 4}
    """
    files = {
        "dbt_project.yml": ON
        + "on-run-end: ['create or replace view {{ target.schema }}.ended as select 1 as id']",
        "profiles.yml": profiles.replace("PORT", str(Backend().port)),
        "in/a.csv": "id,amount\n1,5\n2,7\n",
        "models/sources.yml": """
            version: 2
            sources:
              - name: lake
                meta: {external_location: 'in/*.csv'}
                tables: [{name: a, columns: [{name: amount, meta: {pii: true}}]}]
        """,
        "models/middle.sql": "select id, amount + 1 as more from {{ source('lake', 'a') }}",
        "models/out.sql": """
            {{ config(materialized='external', location='out.parquet') }} select more from {{ ref('middle') }}
        """,
        "hidden-folder/.keep": "",
        "models/filed.sql": "{{ config(materialized='external') }} select * from {{ ref('attached') }}",
        "models/attached.sql": "{{ config(database='other') }} select 1 as a",
        "models/one.sql": "select 1 as id",
        "models/plain.sql": "select id + 1 as more from {{ ref('one') }}",
    }
    hosts.write_project(folder, files)
    steps = {
        "memory": step("build --select +out"),
        "hidden": step(
            "build --target hidden --select +filed",
            DBT_ENV_SECRET_FOLDER="hidden-folder/",
            DBT_ENV_SECRET_FILE="hidden_file",
        ),
        "absent": step("build --target absent --select one"),
        "quack": step("build --target quack --select +plain"),
        "counted": step("build --target quack --select plain", LINEAGE_EMITTERS_DBT_COUNT_ROWS="1"),
    }
    with Backend() as backend:
        adapter = str(ROOT / "tests" / "dbt" / "adapter")
        ran = dbt.run(folder, backend, steps, PYTHONPATH=adapter, DBT_ENV_SECRET_HOST="hidden.example")
    assert not re.search("hidden.(example|folder|file)", json.dumps(backend.events))
    ev.keep("dbt_elsewhere", backend.events)
    assert [each.warnings for each in ran.values() if each.warnings] == []
    return folder, ran


def test_in_memory_tables_fold_away_between_external_files(elsewhere):
    folder, ran = elsewhere
    middle, out = (dbt.end(ran["memory"].events, name) for name in ("middle", "out"))
    (output,) = out["outputs"]
    assert (middle["outputs"], ev.identity(output), ev.rows(output)) == (
        [],
        ("file", f"{folder}/out.parquet"),
        2,
    )
    assert ev.edges(output) == {"more": {"in.amount TRANSFORMATION"}}
    assert {name: dbt.tags(each) for name, each in dbt.inputs(out).items()} == {
        "in": {("amount", "pii", "true")}
    }


def test_a_secret_folder_or_attached_file_has_one_stand_in_wherever_it_is_named(elsewhere):
    folder, ran = elsewhere
    attached, filed = (dbt.end(ran["hidden"].events, name) for name in ("attached", "filed"))
    (table,), (file, view) = attached["outputs"], filed["outputs"]
    assert re.fullmatch(rf"{folder}/secret-\w{{12}}/filed.parquet", file["name"])
    assert re.fullmatch(r"secret-\w{12}.main.attached", table["name"])
    assert list(map(ev.identity, filed["inputs"])) == [ev.identity(table), ev.identity(file)]
    assert view["facets"]["columnLineage"]["fields"]["a"]["inputFields"][0]["name"] == file["name"]


def test_a_database_that_is_not_there_fails_the_command(elsewhere):
    events = elsewhere[1]["absent"].events
    assert [event["eventType"] for event in events] == ["START", "FAIL"]
    assert "Connection refused" in ev.error_of(events[-1])


def test_an_unknown_adapter_gets_lineage_a_stable_name_and_a_gap(elsewhere):
    ran = elsewhere[1]
    first, again = (dbt.end(ran[name].events, "plain") for name in ("quack", "counted"))
    (output,) = first["outputs"]
    assert ev.identity(output) == ev.identity(again["outputs"][0])
    assert re.fullmatch(r"quack://secret-\w{12} db\.main\.plain", " ".join(ev.identity(output)))
    assert (ev.schema(output), ev.edges(output)) == ({"more": "INTEGER"}, {"more": {"one.id TRANSFORMATION"}})
    assert ev.gap_kinds(first) == {"unsupported"}
    assert ev.schema(dbt.end(ran["quack"].events, "shop-on-run-end-0")["outputs"][0]) == {"id": "INTEGER"}


def test_a_query_that_may_be_billed_runs_only_if_asked_for(elsewhere):
    outputs = [dbt.end(elsewhere[1][name].events, "plain")["outputs"][0] for name in ("quack", "counted")]
    assert list(map(ev.rows, outputs)) == [None, 1]


def test_garbage_that_is_collected_while_a_node_fails_does_not_hang_dbt(tmp_path, backend):
    """Freeing a thread-local takes the lock under which Python 3.11 lists its threads' frames."""
    collecting = (
        "import faulthandler, gc, threading; faulthandler.dump_traceback_later(120, exit=True)\n"
        "gc.callbacks.append(lambda *_: threading.local()); gc.set_threshold(1, 10**9, 10**9)"
    )
    hosts.write_project(tmp_path, {**TINY, "models/one.sql": "select nope"})
    steps = {
        "usual": step("run"),
        "collecting": step("run", before=collecting),
        "afterwards": step("parse", before="assert gc.isenabled()"),
    }
    ran = dbt.run(tmp_path, backend, steps)
    assert dbt.end(ran["collecting"].events, "one")["eventType"] == "FAIL"


@contextmanager
def started(folder, url, **env):
    command = ["dbt", "build"]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=hosts.environment(folder, url, **env),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_nodes_events_leave_while_the_next_node_runs(tmp_path, backend):
    hosts.write_project(tmp_path, {**TINY, "models/two.py": WAITING})

    with started(tmp_path, backend.url) as process:
        wait_until(lambda: ev.states(backend.events, "model.shop.one") == ["START", "COMPLETE"], seconds=120)
        (tmp_path / "go").touch()
        assert process.wait(60) == 0

    ev.keep("dbt_python", backend.events)
    python_model = ev.end_of(backend.events, "model.shop.two")
    outputs = dbt.outputs(python_model)
    assert (list(dbt.inputs(python_model)), ev.edges(outputs["two"])) == (["one", "two"], {})
    assert (ev.edges(outputs["kept"]), ev.rows(outputs["kept"])) == ({"id": {"two.id IDENTITY"}}, 1)
    assert ev.gap_kinds(python_model) == {"untraced_column"}


@pytest.mark.parametrize("adapter", ["duckdb", "postgres"])
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 2), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_signal_aborts_every_open_run_and_keeps_the_exit_code(tmp_path, backend, adapter, number, code):
    def is_slow_query_running():
        if adapter == "duckdb":
            return (tmp_path / "begun.csv").exists()
        return profile.psql("select 1 from pg_stat_activity where wait_event = 'PgSleep'")

    hook = f"copy ({dbt.SLOW[adapter]}) to 'begun.csv'" if adapter == "duckdb" else dbt.SLOW[adapter]
    slow = f"{{{{ config(pre_hook={hook!r}) }}}} select id from {{{{ ref('one') }}}}"
    with dbt.profile(adapter) as profile:
        hosts.write_project(tmp_path, {**TINY, "profiles.yml": profile.text, "models/slow.sql": slow})
        with started(tmp_path, backend.url, DBT_ENV_SECRET_PASSWORD="not-for-events") as process:
            wait_until(is_slow_query_running, seconds=120, pause=0.2)
            process.send_signal(number)
            assert process.wait(20) == code

    ev.keep(f"dbt_{number.name}_{adapter}", backend.events)
    ev.assert_well_formed(backend.events)
    ends = [ev.end_of(backend.events, job) for job in ("model.shop.one", "model.shop.slow", "dbt-run-shop")]
    assert [(each["eventType"], len(each["outputs"])) for each in ends] == [
        ("COMPLETE", 1),
        ("ABORT", 0),
        ("ABORT", 0),
    ]


def test_neither_the_hook_being_off_nor_a_dev_run_hides_that_production_is_silent(tmp_path, collector):
    profile = DUCKDB.replace("ci:", "prod:")
    hosts.write_project(tmp_path, {**TINY, "profiles.yml": profile})
    collector.start(f"""
        [[sources]]
        name = "dbt/shop"
        grace = "1s"
        match = {{target = "prod", selector = "one"}}
        witness = "{tmp_path}/target/run_results.json"
    """)

    def run(target, **env):
        command = ["dbt", "run", "--target", target, "--select", "one"]
        done = hosts.run(command, tmp_path, hosts.environment(tmp_path, collector.url, **env))
        assert (done.returncode, hosts.warnings_of(done)) == (0, [])

    run("prod", LINEAGE_EMITTERS_DBT="0")
    assert not (tmp_path / "lineage-home").exists()
    source = collector.wait_for("dbt/shop", "never_seen", {"unreported_runs"})
    assert "says run_results.json, but sent no events. Is the hook enabled" in message(
        source, "unreported_runs"
    )
    run("prod")
    collector.wait_for("dbt/shop", "healthy", set())

    collector.declare((collector.folder / "lineage.toml").read_text() + 'every = "1s"')
    collector.wait_for("dbt/shop", "silent")
    run("dev")
    source = collector.source("dbt/shop")
    assert (source["state"], source["findings"]) == ("silent", [])
    assert (
        "`match` leaves it out (namespace default, target dev, selector one, command run)"
        in source["summary"]
    )


def test_a_killed_run_is_stuck_and_silent_until_the_next_process_ends_it(tmp_path, collector):
    hosts.write_project(tmp_path, {**TINY, "models/two.py": WAITING})
    collector.start('[[sources]]\nname = "dbt/shop"\ngrace = "1s"')
    with started(tmp_path, collector.url, LINEAGE_EMITTERS_BEAT_EVERY="1s"):
        wait_until(lambda: (tmp_path / "waiting").exists() and collector.status()["emitters"], 120, 0.2)
        collector.wait_for("dbt/shop", "healthy", set())
    assert "last beat at" in message(collector.wait_for("dbt/shop", "silent", {"stuck"}), "stuck")

    done = hosts.run("dbt run --select one", tmp_path, hosts.environment(tmp_path, collector.url))

    assert (done.returncode, hosts.warnings_of(done)) == (0, [])
    assert "stuck" not in {each["kind"] for each in collector.source("dbt/shop")["findings"]}
    (journal,) = (tmp_path / "lineage-home" / "journal" / "v1").iterdir()
    events = list(map(json.loads, journal.read_text().splitlines()))
    ev.assert_well_formed(events)
    reconciled = [each for each in events if ev.run_facet(each, "lineageEmitters_reconciled")]
    assert [(each["job"]["name"], each["eventType"]) for each in reconciled] == [
        ("model.shop.two", "FAIL"),
        ("dbt-run-shop", "FAIL"),
    ]
