"""`import dbt` on small artifacts in the form that dbt v2 gives them. tests/hosts imports dbt 1's own."""

import json

import pytest

from lineage_emitters.cli.main import main
from lineage_emitters.transport.journal import Journal
from support import dbt
from support import events as ev

PROFILES = """
shop:
  target: prod
  outputs:
    prod: {type: postgres, host: "{{ env_var('SHOP_HOST', 'db') }}", password: "{{ env_var('NO') }}"}
"""


def metadata(schema, **more):
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
        "dbt_version": "2.0.0",
        "generated_at": "2025-03-01T02:00:09.123456789Z",
        "invocation_id": "one",
        **more,
    }


def model(name, code):
    return {
        "unique_id": f"model.shop.{name}",
        "resource_type": "model",
        "relation_name": f'"db"."s"."{name}"',
        "config": {"materialized": "table"},
        "compiled_code": code,
    }


def result(name, second, status="success"):
    times = {"started_at": f"2025-03-01T02:00:0{second}Z", "completed_at": f"2025-03-01T02:00:0{second}.5Z"}
    response = {"rows_affected": 0}
    return {
        "unique_id": f"model.shop.{name}",
        "status": status,
        "timing": [times],
        "adapter_response": response,
    }


def listed(name, *columns):
    described = {
        each: {"name": each, "type": "text", "index": -at} for at, each in enumerate(columns[::-1], -9)
    }
    return {"metadata": {"database": "db", "schema": "s", "name": name}, "columns": described}


MODELS = [model("a", "select x as y, z from db.s.raw"), model("b", "select * from db.s.a"), model("c", "")]
FILES = {
    "manifest.json": {
        "metadata": metadata("manifest/v12", project_name="shop", adapter_type="postgres"),
        "nodes": {each["unique_id"]: each for each in MODELS},
    },
    "run_results.json": {
        "metadata": metadata("run-results/v6"),
        "results": [result("b", 2), result("a", 1), result("c", 3, "skipped")],
        "elapsed_time": 9,
        "args": {"which": "build"},
    },
    "catalog.json": {
        "metadata": metadata("catalog/v1"),
        "nodes": {"model.shop.a": listed("a", "y", "z"), "model.shop.b": listed("b", "y", "z")},
        "sources": {"source.shop.s.raw": listed("raw", "x", "z")},
    },
}


@pytest.fixture
def imported(tmp_path, monkeypatch, capsys):
    (tmp_path / "target").mkdir()
    (tmp_path / "dbt_project.yml").write_text("profile: shop")
    (tmp_path / "profiles.yml").write_text(PROFILES)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)

    def imported(changes=None, *options, home="home"):
        """The exit code, what was printed, and all events so far. A change is a file's text, or None."""
        for name, content in {
            **{name: json.dumps(each) for name, each in FILES.items()},
            **(changes or {}),
        }.items():
            path = tmp_path / "target" / name
            path.unlink(missing_ok=True) if content is None else path.write_text(content)
        monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / home))
        code = main(["import", "dbt", str(tmp_path / "target"), *options])
        return code, "".join(capsys.readouterr()), list(Journal(tmp_path / home).events())

    return imported


def changed(name, old, new):
    text = json.dumps(FILES[name])
    assert old in text
    return {name: text.replace(old, new)}


def test_it_rebuilds_each_run_at_its_own_time_and_distrusts_the_zero_of_dbt_v2(imported):
    code, _, events = imported()
    ev.keep("dbt_v2", events)
    ev.assert_well_formed(events)
    output = ev.output_of(events, "model.shop.b")
    assert (code, len(events), ev.identity(output)) == (0, 6, ("postgres://db:5432", "db.s.b"))
    assert (ev.schema(output), ev.rows(output)) == ({"y": "text", "z": "text"}, None)
    assert ev.edges(output) == {"y": {"a.y IDENTITY"}, "z": {"a.z IDENTITY"}}
    assert ev.end_of(events, "model.shop.b")["eventTime"] == "2025-03-01T02:00:02.500000+00:00"
    assert dbt.details(events[0]) == {"command": "build", "target": "prod", "invocationId": "one"}


def test_importing_twice_changes_nothing_on_this_machine_or_another(imported):
    first, second, elsewhere = imported(), imported(), imported(home="other")
    assert first[2] == second[2] == elsewhere[2]
    assert "imported before" in second[1]
    assert imported(None, "--again")[2] == first[2] * 2


@pytest.mark.parametrize(
    ("catalog", "note"),
    [
        ({"catalog.json": None}, "catalog.json is missing"),
        (changed("catalog.json", "2025-03", "2025-02"), "older"),
    ],
)
def test_without_a_fresh_catalog_columns_are_followed_from_model_to_model(imported, catalog, note):
    code, said, events = imported(catalog)
    output = ev.output_of(events, "model.shop.b")
    assert (code, note in said, ev.schema(output)) == (0, True, {"y": None, "z": None})
    assert ev.edges(output)["y"] == {"a.y IDENTITY"}
    assert ev.gap_kinds(ev.end_of(events, "model.shop.b")) == {"unknown_schema"}


def test_the_sql_of_a_later_manifest_is_not_taken_for_what_ran(imported):
    event = ev.end_of(imported(changed("manifest.json", '"one"', '"two"'))[2], "model.shop.b")
    assert (ev.edges(event["outputs"][0]), ev.gap_kinds(event)) == ({}, {"untraced_column"})


def test_a_namespace_stands_in_for_the_profile(imported):
    events = imported({"../profiles.yml": None}, "--namespace", "postgres://ann:pw@other:1/")[2]
    assert ev.output_of(events, "model.shop.a")["namespace"] == "postgres://other:1"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"manifest.json": None}, "manifest.json is missing"),
        ({"run_results.json": None}, "run_results.json is missing"),
        ({"run_results.json": ""}, "run_results.json is empty"),
        ({"manifest.json": json.dumps(FILES["manifest.json"])[:300]}, "manifest.json is truncated"),
        ({"catalog.json": json.dumps(FILES["catalog.json"])[:-1]}, "catalog.json is truncated"),
        ({"catalog.json": '{"a": 1,}'}, "catalog.json is not valid JSON"),
        ({"catalog.json": "<html>Forbidden</html>"}, "catalog.json is not valid JSON"),
        ({"manifest.json": "[" * 100_000}, "manifest.json is nested too deeply"),
        ({"manifest.json": json.dumps(FILES["catalog.json"])}, "manifest.json is not dbt's manifest.json"),
        (changed("manifest.json", "v12", "v13"), "manifest.json has schema v13, which is newer"),
        (changed("run_results.json", "v6", "v7"), "run_results.json has schema v7, which is newer"),
        (changed("run_results.json", '"status"', '"state"'), "results[0] needs a unique_id and a status"),
        (changed("run_results.json", "build", "generate"), "run_results.json is from `dbt docs generate`"),
        ({"../profiles.yml": None}, "no profiles.yml is in"),
        ({"../profiles.yml": "shop: [password: hunter2"}, "profiles.yml is not valid YAML, at line 1\n"),
        ({"../profiles.yml": PROFILES.replace(", 'db'", "")}, "host of the target 'prod' needs a variable"),
        ({"../profiles.yml": PROFILES + "    dev: {type: postgres}"}, "does not record its target"),
        ({"../profiles.yml": PROFILES.replace("postgres", "trino")}, "the run was on postgres"),
    ],
)
def test_files_that_cannot_be_used_are_named_with_the_cause_and_nothing_is_sent(imported, changes, message):
    code, said, events = imported(changes)
    assert (code, events) == (2, [])
    assert message in said


def test_a_setting_gives_models_the_job_names_of_dbt_ol(imported, monkeypatch):
    monkeypatch.setenv("LINEAGE_EMITTERS_JOB_NAMES", "Official")
    placed = changed("manifest.json", '"relation_name"', '"database": "db", "schema": "s", "relation_name"')
    names = [event["job"]["name"] for event in imported(placed)[2] if event["eventType"] == "START"]
    assert names == ["dbt-run-shop", "db.s.shop.a.build.run", "db.s.shop.b.build.run"]


def test_recorded_folders_that_cannot_be_looked_into_give_way_to_the_project(imported, tmp_path):
    barred = "/" + "x" * 300  # Like another user's home, but also for root.
    seed = {**model("a", None), "resource_type": "seed", "original_file_path": "a.csv", "root_path": barred}
    (tmp_path / "a.csv").write_text("y,z")
    manifest = {**FILES["manifest.json"], "nodes": {seed["unique_id"]: seed}}
    results = changed("run_results.json", '"which"', f'"profiles_dir": "{barred}", "which"')
    code, _, events = imported({**results, "manifest.json": json.dumps(manifest)})
    assert code == 0
    assert [each["name"] for each in ev.end_of(events, "model.shop.a")["inputs"]] == [f"{tmp_path}/a.csv"]
