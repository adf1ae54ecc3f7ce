"""What users install, and what merely importing it costs them."""

import json
import subprocess
import sys
import zipfile

from lineage_emitters.cli.main import main
from support import ROOT


def test_the_wheel_holds_the_four_packages_the_jar_and_the_schemas(tmp_path):
    subprocess.run([ROOT / ".venvs/uv/bin/uv", "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {
        "lineage_emitters/events/schemas/LineageEmittersGapsRunFacet.json",
        "lineage_emitters/py.typed",
        "lineage_emitters_airflow/plugin.py",
        "lineage_emitters_spark/shim.jar",
        "dbt_lineage_emitters/plugin.py",
    } <= names


def test_importing_needs_no_host_and_loads_nothing_heavy():
    packages = (
        "lineage_emitters.cli.main, lineage_emitters_airflow, lineage_emitters_spark, dbt_lineage_emitters"
    )
    program = f"import sys, {packages}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sqlglot", "requests", "openlineage"} & set(loaded.split())


def test_spark_args_keeps_the_users_own_jars_and_listeners(tmp_path, monkeypatch, capsys):
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.jars hdfs\\:///a.jar\r\n# spark.jars /no.jar\nspark.extraListeners = my.Own\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))

    assert main(["spark-args", "--jars", "/my jars/b.jar", "--json"]) == 0

    _, jars, _, listeners, *_ = json.loads(capsys.readouterr().out)["arguments"]
    assert jars.split(",")[:2] == ["hdfs:///a.jar", "file:///my%20jars/b.jar"]
    assert listeners == "spark.extraListeners=my.Own,lineageemitters.spark.LineageListener"
