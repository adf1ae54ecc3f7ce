"""Our hook in the shadow of dbt-ol, in the dbt that it starts."""

import os
import shutil

import pytest

from lineage_emitters.transport.journal import Journal
from support import ROOT, dbt, hosts
from support import events as ev

BIN = ROOT / ".venvs" / "bench-dbt" / "bin"
CHOSEN = "--exclude broken tag:broken resource_type:unit_test"


@pytest.mark.parametrize("command", ["build", "run", "snapshot", "test"])
def test_the_backend_hears_only_dbt_ol_and_each_of_its_jobs_goes_on(tmp_path, backend, command):
    shutil.copytree(ROOT / "tests" / "dbt" / "shop", tmp_path, dirs_exist_ok=True)
    hosts.write_project(tmp_path, {"profiles.yml": dbt.DUCKDB})
    env = hosts.environment(tmp_path, DBT_ENV_SECRET_PASSWORD="not-for-events")
    env["PATH"] = f"{BIN}{os.pathsep}{env['PATH']}"
    days = "--event-time-start 2024-01-01 --event-time-end 2024-01-02"
    if command != "build":
        hosts.run(f"dbt build {CHOSEN} {days}", tmp_path, {**env, "LINEAGE_EMITTERS_DBT": "0"})
    trial = {"LINEAGE_EMITTERS_SHADOW": "1", "LINEAGE_EMITTERS_JOB_NAMES": "official"}

    done = hosts.run(
        f"dbt-ol {command} {CHOSEN} {days * (command in ('build', 'run'))}",
        tmp_path,
        {**env, **trial, "OPENLINEAGE_URL": backend.url},
    )

    ours = list(Journal(tmp_path / "lineage-home").events())
    ev.assert_well_formed(ours)
    theirs = {event["job"]["name"] for event in backend.events}
    assert len(theirs) > 1, done.stdout + done.stderr
    assert theirs - {event["job"]["name"] for event in ours} == set()
    assert not [event for event in backend.events if "lineage-emitters" in event["producer"]]
