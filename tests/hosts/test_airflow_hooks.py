"""What hooks of other databases tell Airflow's real collector. A stand-in takes the driver's place."""

import json

from support import hosts

PROGRAM = """
import json
from types import SimpleNamespace
from airflow.providers.common.sql.hooks.sql import DbApiHook
from lineage_emitters.capture import recording
from lineage_emitters_airflow import hooks

class Cursor:
    rowcount, description = 5, None
    execute = close = lambda *arguments: None

class MySqlHook(DbApiHook):
    conn_name_attr = "conn_id"

    def get_conn(self):
        return SimpleNamespace(cursor=Cursor, close=lambda: None, commit=lambda: None)

heard = hooks.Heard(recording.Recording())
with recording.into(heard.recording), hooks.listening(heard):
    hook, load = MySqlHook("shop"), "INSERT INTO t (a) SELECT a FROM s"
    hook.run(["USE eu", load, load, "USE us", load])
    hook.run(load)
writes = [write for each in heard.sql.lineages(asks=False) for write in each.writes]
print(json.dumps({each.dataset.name: [each.rows, each.edges[0].source.name] for each in writes}))
"""


def test_a_use_holds_for_the_rest_of_its_connection_and_no_longer(tmp_path):
    env = hosts.environment(tmp_path, AIRFLOW_HOME=str(tmp_path), AIRFLOW_CONN_SHOP="mysql://db/main")
    done = hosts.run([hosts.bin_of("airflow") / "python", "-c", PROGRAM], tmp_path, env)
    assert (done.returncode, hosts.warnings_of(done)) == (0, []), done.stderr
    written = json.loads(done.stdout.splitlines()[-1])
    assert written == {"eu.t": [10, "eu.s"], "us.t": [5, "us.s"], "main.t": [5, "main.s"]}
