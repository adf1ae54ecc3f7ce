"""`doctor`, on a machine with no host. The hosts' own tests run it beside them."""

import json

import pytest
from confluent_kafka import Producer

from lineage_emitters.cli.main import main


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPARK_HOME", raising=False)
    for name in ("HOME", "PATH", "LINEAGE_EMITTERS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))

    def doctor(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        code = main(["doctor", "--json"])
        text = capsys.readouterr().out
        wrong = [
            each["message"] for each in json.loads(text)["checks"] if each["result"] in ("problem", "mistake")
        ]
        return code, wrong, text

    return doctor


def test_it_shows_each_setting_with_its_origin_and_no_secret_and_sends_no_event(doctor, tmp_path, backend):
    (tmp_path / "lineage.toml").write_text('grace = "90 min"\nalert_slack = "https://hooks.example/hunter22"')
    url = backend.url.replace("//", "//ann:hunter22@")

    code, wrong, text = doctor(OPENLINEAGE_URL=url, OPENLINEAGE_API_KEY="hunter22")

    shown = {each["name"]: (each["value"], each["origin"]) for each in json.loads(text)["settings"]}
    assert (code, wrong, backend.requests, "hunter22" in text) == (0, [], [], False)
    assert [shown[name] for name in ("url", "grace", "lanes", "api_key")] == [
        (backend.url, "OPENLINEAGE_URL"),
        ("1h30m", str(tmp_path / "lineage.toml")),
        ("8", "default"),
        ("***", "OPENLINEAGE_API_KEY"),
    ]


def test_the_longest_name_stays_apart_from_its_value(doctor, capsys):
    main(["doctor"])
    assert ["column_profiles_timeout", "30s", "default"] in map(
        str.split, capsys.readouterr().out.splitlines()
    )


def test_a_backend_that_is_down_is_a_problem(doctor, dead_backend):
    assert doctor(LINEAGE_EMITTERS_URL=dead_backend.url)[:2] == (1, ["Connection refused"])


def test_a_kafka_broker_is_asked_for_its_topics(doctor):
    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics("lineage", timeout=20).brokers.values()
    config = {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    code, _, text = doctor(
        OPENLINEAGE__TRANSPORT=json.dumps({"type": "kafka", "topic": "lineage", "config": config})
    )
    assert (code, "the broker answers, and has the topic" in text) == (0, True)


def test_a_collector_that_wants_its_token_is_a_problem_until_it_gets_it(doctor, collector):
    collector.start("", token="s3cret-token")
    code, (wrong,), _ = doctor(LINEAGE_EMITTERS_COLLECTOR=collector.url)
    assert (code, "LINEAGE_EMITTERS_TOKEN" in wrong) == (1, True)
    assert doctor(LINEAGE_EMITTERS_TOKEN="s3cret-token")[:2] == (0, [])


def test_being_switched_off_is_a_problem_and_a_bad_setting_is_exit_2(doctor):
    assert doctor(OPENLINEAGE_DISABLED="true")[:2] == (1, ["OPENLINEAGE_DISABLED switches everything off"])
    code, wrong, _ = doctor(LINEAGE_EMITTERS_URL="localhost:5000")
    assert (code, "must be an http or https URL" in wrong[0]) == (2, True)


def test_an_old_spark_or_a_missing_java_says_what_to_install(doctor, tmp_path, backend):
    (tmp_path / "jars").mkdir()
    (old := tmp_path / "jars" / "spark-core_2.12-3.4.4.jar").touch()
    _, (wrong,), _ = doctor(LINEAGE_EMITTERS_URL=backend.url, SPARK_HOME=str(tmp_path), JAVA_HOME="")
    assert wrong == "Spark 3.4.4 is not supported, so lineage may be incomplete. Install 3.5 or 4."
    old.rename(old.with_name("spark-core_2.13-4.0.0-preview2.jar"))
    assert doctor()[:2] == (1, ["there is no Java in the PATH. Install Java 17."])


@pytest.fixture
def dbt_answers(tmp_path):
    """Puts a `dbt` on the PATH whose Python prints this."""

    def install(printed):
        (tmp_path / "python").write_text(f"#!/bin/sh\necho '{printed}'")
        (tmp_path / "dbt").write_text(f"#!{tmp_path}/python")
        for name in ("python", "dbt"):
            (tmp_path / name).chmod(0o755)

    return install


def test_of_a_dbt_project_inside_another_the_nearest_is_checked(doctor, dbt_answers, tmp_path, monkeypatch):
    dbt_answers('{"version": "1.10.0", "plugin": true}')
    (inner := tmp_path / "integration_tests").mkdir()
    (tmp_path / "dbt_project.yml").write_text("name: outer")
    (inner / "dbt_project.yml").write_text("name: inner\nvars: {lineage_emitters: {enabled: true}}")
    monkeypatch.chdir(inner)
    code, _, text = doctor()
    assert (code, "dbt/inner" in text, "dbt/outer" in text) == (0, True, False)


def test_a_host_whose_python_gives_no_answer_is_a_problem(doctor, dbt_answers, tmp_path):
    dbt_answers("Welcome")
    assert doctor()[:2] == (1, [f"{tmp_path}/python gave no answer"])


def test_a_spark_jar_with_no_version_in_its_name_is_passed_over(doctor, tmp_path):
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars" / "spark-core_2.12.jar").touch()
    _, wrong, _ = doctor(SPARK_HOME=str(tmp_path), JAVA_HOME="")
    assert wrong == ["there is no Java in the PATH. Install Java 17."]
