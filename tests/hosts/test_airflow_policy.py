"""Our reading of the provider's settings for leaving things out, against the installed provider's own."""

import json

from support import hosts

PROGRAM = """
import json, os, random, warnings
os.environ["PYTEST_VERSION"] = "1"  # Then the provider does not cache its settings.
import attrs
from airflow.providers.common.compat.sdk import DAG
from airflow.providers.openlineage.api.emission_policy import extend_global_openlineage_emission_policy
from airflow.providers.openlineage.utils import emission_policy as theirs
from airflow.providers.openlineage.utils.selective_enable import disable_lineage, enable_lineage
from airflow.providers.standard.operators.bash import BashOperator
from lineage_emitters_airflow.policy import Policy

warnings.simplefilter("ignore")
BASH = "airflow.providers.standard.operators.bash.BashOperator"
SCOPES = [{}, {"operator": BASH}, {"operator": ".*Bash.*"}, {"dag_id": "d"}, {"dag_id": "other"}]
SCOPES += [{"dag_id": "d", "task_id": "t"}, {"dag_id": ".", "task_id": "."}, {"task_id": "t"}]
FLAGS = ["emit", "emit_task_events", "include_source_code", "hook_lineage", "extract_operator_metadata"]
chance, pairs = random.Random(0), []

def flags(among):
    return {name: chance.random() < 0.5 for name in chance.sample(among, chance.randint(1, 2))}

for _ in range(300):
    rules = [
        {
            "scope": scope,
            "controls": flags(FLAGS + ["emit_dag_events"] * (set(scope) <= {"dag_id"})),
            "match_mode": chance.choice(["exact", "regex"]),
            "locked": chance.random() < 0.3,
        }
        for scope in chance.choices(SCOPES, k=chance.randint(0, 3))
    ]
    section = {
        "EMISSION_POLICY": json.dumps(rules),
        "SELECTIVE_ENABLE": chance.choice(["False", "False", "True"]),
        "DISABLE_SOURCE_CODE": chance.choice(["False", "t"]),
        "DISABLED_FOR_OPERATORS": chance.choice(["", "", f"a.B; {BASH}"]),
    }
    os.environ.update({f"AIRFLOW__OPENLINEAGE__{key}": value for key, value in section.items()})
    with DAG("d", schedule=None) as dag:
        task = BashOperator(task_id="t", bash_command="true")
    chance.choice([enable_lineage, disable_lineage, id])(chance.choice([dag, task]))
    if chance.random() < 0.4:
        extend_global_openlineage_emission_policy(chance.choice([dag, task]), **flags(FLAGS))
    ours = attrs.asdict(Policy().of_task("d", "t", task))
    official = theirs.resolve_task_emission_policy(task, "d", "t")
    pairs.append([ours, {name: getattr(official, name) for name in ours}])
    pairs.append([Policy().of_dag("d", dag).emit, theirs.resolve_dag_emission_policy("d", dag).emit])
print(json.dumps(pairs))
"""


def test_runs_and_source_code_are_left_out_exactly_where_the_provider_leaves_them_out(tmp_path):
    env = hosts.environment(tmp_path, AIRFLOW_HOME=str(tmp_path), AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
    done = hosts.run([hosts.bin_of("airflow") / "python", "-c", PROGRAM], tmp_path, env)
    assert done.returncode == 0, done.stderr
    ours, official = zip(*json.loads(done.stdout.splitlines()[-1]), strict=True)
    assert ours == official
    assert set(ours[1::2]) == {True, False}
