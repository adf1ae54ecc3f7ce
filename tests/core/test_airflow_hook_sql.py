"""The SQL of hooks, on plain objects. tests/hosts has Airflow's real collector."""

import json
import subprocess
import sys

PROGRAM = """
import json, sys, types
sys.modules["airflow"] = types.SimpleNamespace(__version__="3.0.0")
from lineage_emitters_airflow import hook_sql

hook_sql.MAX_CONNECTIONS, heard = 1, hook_sql.HookSql()
for name in "ab":
    hook = types.SimpleNamespace(conn_name_attr="conn_id", conn_id=name, conn_type="mysql")
    heard.add(hook, {"sql": "INSERT INTO s.t VALUES (1)"})
    print(json.dumps([gap.kind for each in heard.lineages(asks=False) for gap in each.gaps]))
"""


def test_the_connections_past_the_limit_are_a_gap():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert ["limit" in json.loads(line) for line in done.stdout.splitlines()] == [False, True]
