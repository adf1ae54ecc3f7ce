"""What users install, and what merely importing it costs them."""

import json
import subprocess
import sys
import zipfile

import pytest

from lineage_emitters.cli.main import main
from support import ROOT, hosts
from support.installing import installed, uv

PACKAGES = ("lineage_emitters", "lineage_emitters_airflow", "lineage_emitters_spark", "dbt_lineage_emitters")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_four_packages_the_jar_the_page_and_the_schemas(wheel):
    with zipfile.ZipFile(wheel) as packed:
        names = set(packed.namelist())
    assert {
        "lineage_emitters/events/schemas/LineageEmittersGapsRunFacet.json",
        "lineage_emitters/collector/page/static/index.html",
        *(f"{each}/py.typed" for each in PACKAGES),
        "lineage_emitters_airflow/plugin.py",
        "lineage_emitters_spark/shim.jar",
        "dbt_lineage_emitters/plugin.py",
    } <= names


def test_with_no_extra_it_brings_no_host_and_says_what_a_feature_lacks(wheel, tmp_path, machine):
    uv("venv", "--python", sys.executable, tmp_path / "bare")
    uv("pip", "install", "--python", tmp_path / "bare", wheel)
    heavy = {
        "apache-airflow",
        "dbt-core",
        "pyspark",
        "sqlalchemy",
        "pydantic",
        "fastapi",
        "starlette",
        "click",
    }
    assert heavy & installed(tmp_path / "bare").keys() == set()

    kafka = {"type": "kafka", "topic": "lineage", "config": {"bootstrap.servers": "127.0.0.1:1"}}
    env = {name: value for name, value in machine.env.items() if not name.startswith("OPENLINEAGE")}
    env["OPENLINEAGE__TRANSPORT"] = json.dumps(kafka)
    for command, extra in (("serve", "`server` extra"), ("doctor", "`kafka` extra")):
        done = hosts.run([tmp_path / "bare" / "bin" / "lineage-emitters", command], tmp_path, env)
        said = done.stdout + done.stderr
        assert (done.returncode > 0, said.count(extra), "Traceback" in said) == (True, 1, False), said


def test_importing_needs_no_host_and_loads_nothing_heavy():
    program = f"import sys, lineage_emitters.cli.main, {', '.join(PACKAGES)}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sqlglot", "requests", "openlineage"} & set(loaded.split())


def test_status_does_not_load_the_answers_about_the_graph(machine):
    program = "import sys; from lineage_emitters.cli.main import main; main(['status', '--journal'])"
    loaded = machine.python("-c", f"{program}; print(*sys.modules)").stdout.split()
    assert ("lineage_emitters.questions" in loaded, "lineage_emitters.answers" in loaded) == (True, False)


def test_spark_args_keeps_the_users_own_jars_and_listeners(tmp_path, monkeypatch, capsys):
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.jars hdfs\\:///a.jar\r\n# spark.jars /no.jar\nspark.extraListeners = my.Own\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))

    assert main(["spark-args", "--jars", "/my jars/b.jar", "--json"]) == 0

    _, jars, _, listeners, *_ = json.loads(capsys.readouterr().out)["arguments"]
    assert jars.split(",")[:2] == ["hdfs:///a.jar", "file:///my%20jars/b.jar"]
    assert listeners == "spark.extraListeners=my.Own,lineageemitters.spark.LineageListener"
