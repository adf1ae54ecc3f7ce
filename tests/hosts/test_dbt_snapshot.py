"""A snapshot of a real dbt project, held against what `dbt compile` makes of changes that have not run."""

import json
import sys
from types import SimpleNamespace

import pytest
import yaml

from support import ROOT, dbt, hosts
from support.backend import Backend
from support.dbt import step

STAGED = "select id, person, amount, note from {{ ref('orders') }}"
PROJECT = {
    "dbt_project.yml": dbt.ON,
    "profiles.yml": dbt.DUCKDB,
    "seeds/orders.csv": "id,person,amount,note\n1,ann,10,x\n",
    "models/staged.sql": STAGED,
    "models/passing.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('staged') }}",
    "models/totals.sql": """
        with final as (
            select person, sum(amount) as spent, count(*) as n from {{ ref('passing') }} group by 1
        )
        select * from final
    """,
    "models/ranks.sql": "select person, spent * 2 as points from {{ ref('totals') }}",
    "models/ids.sql": """
        {{ config(materialized='incremental') }}
        select id from {{ ref('staged') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
    """,
    "models/frame.py": "def model(dbt, session):\n    return dbt.ref('orders')\n",
    "models/schema.yml": """
        version: 2
        models:
          - {name: staged, columns: [{name: id, tests: [unique]}]}
        exposures:
          - {name: spend, type: dashboard, owner: {email: ann@example.com}, depends_on: [ref('ranks')]}
          - {name: volume, type: dashboard, owner: {email: bo@example.com}, depends_on: [ref('ids')]}
    """,
}
CHANGES = {
    "same": STAGED,
    "used": STAGED.replace(" amount,", ""),
    "unused": STAGED.replace(", note", ""),
    "tested": STAGED.replace(" id,", ""),
    "retyped": STAGED.replace("amount", "amount::text as amount"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    hosts.write_project(folder, PROJECT)
    steps = {"build": step("build")}
    for name, sql in CHANGES.items():
        steps[name] = step("compile --target-path", name, before=f"write('models/staged.sql', {sql!r})")
    steps["elsewhere"] = step("compile --target ci")
    with Backend() as backend:
        assert all(each.success for each in dbt.run(folder, backend, steps).values())

    def snapshot(*arguments, change="same"):
        (folder / "models" / "staged.sql").write_text(CHANGES[change])
        command = [sys.executable, "-m", "lineage_emitters", "snapshot", *arguments]
        return hosts.run(command, folder, hosts.environment(folder))

    def diff(change, *arguments):
        done = snapshot("--diff", "--json", *(arguments or ("--dbt", change)), change=change)
        answer = json.loads(done.stdout)
        found = {
            (each["dataset"]["name"].rpartition(".")[2], each["column"], each["certain"])
            for each in answer["breaks"]
        }
        return SimpleNamespace(code=done.returncode, breaks=found, answer=answer)

    assert snapshot().returncode == 0
    return SimpleNamespace(snapshot=snapshot, diff=diff, folder=folder)


def test_an_unchanged_project_shows_no_change(project):
    assert str(project.folder) not in (project.folder / "lineage.snapshot").read_text()
    same = project.diff("same")
    assert (same.code, [same.answer[key] for key in ("breaks", "datasets", "columns", "edges")]) == (
        0,
        [[]] * 4,
    )


def test_dropping_a_used_column_names_each_broken_column_and_exposure(project):
    used = project.diff("used")
    assert used.code == 1
    assert used.breaks == {("totals", "spent", True), ("ranks", "points", True), ("spend", None, True)}
    said = project.snapshot("--diff", "--dbt", "used", change="used").stdout
    assert "- `exposure.shop.spend` (dashboard `spend`), owned by `ann@example.com`" in said
    assert "`shop.main.totals.spent` comes from `shop.main.staged.amount`, which is removed" in said


def test_dropping_an_unused_column_names_none(project):
    unused = project.diff("unused")
    assert (unused.code, unused.breaks) == (0, set())
    assert [(each["change"], each["column"]) for each in unused.answer["columns"]] == [("removed", "note")]


def test_a_test_of_a_dropped_column_breaks_too(project):
    assert {name for name, _, _ in project.diff("tested").breaks} == {"ids", "volume", "unique_staged_id"}


def test_a_cast_shows_as_a_new_type_also_under_another_target(project):
    may_break = {("totals", "spent", False), ("ranks", "points", False), ("spend", None, False)}
    here, elsewhere = project.diff("retyped"), project.diff("retyped", "lineage.snapshot")
    assert here.breaks == elsewhere.breaks == may_break
    assert (elsewhere.answer["other_target"], elsewhere.answer["datasets"]) == (True, [])
    assert [(each["before"], each["after"]) for each in here.answer["columns"]] == [("INTEGER", "TEXT")]


def test_a_compilation_older_than_a_model_is_refused(project):
    done = project.snapshot("--diff", "--dbt", "same", change="used")
    assert (done.returncode, "models/staged.sql has changed since" in done.stderr) == (2, True)


def test_the_example_workflow_fails_with_the_diff_in_its_summary(project, tmp_path):
    for saved in ("lineage.snapshot", "models"):
        hosts.git(project.folder, "add", saved)
        hosts.git(project.folder, "commit", "--no-gpg-sign", "--allow-empty", "-m", f"Save {saved}")
    (project.folder / "models" / "staged.sql").write_text(CHANGES["retyped"])
    workflow = yaml.safe_load((ROOT / "examples" / "ci" / "lineage.yml").read_text())
    summary = tmp_path / "summary.md"
    env = hosts.environment(project.folder, RUNNER_TEMP=str(tmp_path), GITHUB_STEP_SUMMARY=str(summary))
    done = hosts.run(["bash", "-ec", workflow["jobs"]["lineage"]["steps"][-1]["run"]], project.folder, env)
    assert (done.returncode, done.stderr) == (1, "")
    assert summary.read_text().startswith("## Lineage: this change may break 3 downstream")
