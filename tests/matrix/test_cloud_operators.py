"""What the providers' real operators send, under real Airflow, to stand-ins for their services."""

import json
import sys
from types import SimpleNamespace

import pytest

from support import ROOT, hosts
from support import events as ev
from support.airflow import DATE, Airflow, Site
from support.backend import Backend
from support.clouds import DELTA, Clouds, through
from support.collector import message
from support.postgres import private_postgres

URL = "http://lineage.test:5000"  # No loopback address, though its proxy is one.
FALLBACKS = {"LINEAGE_EMITTERS_FALLBACK_URL": URL, "LINEAGE_EMITTERS_FALLBACK_NAMESPACE": "prod"}
PLAIN = {"LINEAGE_EMITTERS_URL": URL, "LINEAGE_EMITTERS_FALLBACK_COPIED": "1"}
SCRIPT = "import lineage_emitters\nwith lineage_emitters.track('child'): pass"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with private_postgres() as postgres:
        yield Site(tmp_path_factory.mktemp("site"), postgres, ROOT / "tests" / "matrix" / "cloud_project")


def run_dag(site, scratch, dag, url=URL, **settings):
    (scratch / "lineage.toml").write_text('namespace = "prod"\n[expects]\nclouds.dataproc = "spark/features"')
    with Backend() as backend, Clouds() as clouds:
        kube = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": clouds.url}}],
            "users": [{"name": "u", "user": {"token": "made-up"}}],
        }
        (scratch / "kube.json").write_text(json.dumps(kube))
        connections = {
            "KUBERNETES": {"conn_type": "kubernetes"},
            "AWS": {"conn_type": "aws", "login": "made-up", "password": "made-up"},
            "GOOGLE_CLOUD": {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True}},
            "DATABRICKS": {"host": "127.0.0.1", "port": clouds.port, "schema": "http", "password": "made-up"},
        }
        env = {
            **{f"AIRFLOW_CONN_{name}_DEFAULT": json.dumps(each) for name, each in connections.items()},
            **through(backend),
            "CLOUDS": clouds.url,
            "KUBECONFIG": str(scratch / "kube.json"),
            "AWS_ENDPOINT_URL": clouds.url,
            "AWS_DEFAULT_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "LINEAGE_EMITTERS_CONFIG": str(scratch / "lineage.toml"),
            **settings,
        }
        airflow = Airflow(site, scratch, url, **env)
        done = airflow.run(["airflow", "dags", "test", dag, DATE])
    (scratch / "output.log").write_text(done.stdout + done.stderr)
    unwell = airflow.sql("SELECT task_id FROM task_instance WHERE state IS DISTINCT FROM 'success'").split()
    assert (unwell, done.returncode) == ([], 0), f"see {scratch}/output.log"
    ev.keep(scratch.name, backend.events)
    return SimpleNamespace(
        events=backend.events, clouds=clouds, airflow=airflow, dag=dag, warnings=hosts.warnings_of(done)
    )


@pytest.fixture(scope="module")
def ran(site, tmp_path_factory):
    return run_dag(site, tmp_path_factory.mktemp("cloud_operators"), "clouds")


def request(ran, case):
    (sent,) = ran.clouds.sent(case)
    return sent


def run_id(ran, case):
    return ev.end_of(ran.events, f"{ran.dag}.{case}")["run"]["runId"]


def misses(ran, case):
    facet = ev.run_facet(ev.end_of(ran.events, f"{ran.dag}.{case}"), "lineageEmitters_gaps")
    return [gap["message"] for gap in (facet or {"gaps": []})["gaps"] if gap["kind"] != "unobserved"]


def variables(sent):
    if "spec" in sent:
        (container,) = sent["spec"].get("template", sent)["spec"]["containers"]
        pairs = [(each["name"], each["value"]) for each in container.get("env", ())]
    else:
        pairs = [
            each.split("=", 1) for each in sent.get("Env") or sent["TaskTemplate"]["ContainerSpec"]["Env"]
        ]
    assert len(dict(pairs)) == len(pairs)
    return {name: value for name, value in pairs if not name.startswith(("__PYTHON", "AIRFLOW_TMP"))}


def context(ran, case):
    parent, root = (
        {
            "run": {"runId": ev.end_of(ran.events, job)["run"]["runId"]},
            "job": {"namespace": "prod", "name": job},
        }
        for job in (f"{ran.dag}.{case}", ran.dag)
    )
    return json.dumps({"parent": parent, "root": root}, separators=(",", ":"))


def properties(ran, case):
    return {
        "spark.openlineage.parentRunId": run_id(ran, case),
        "spark.openlineage.parentJobNamespace": "prod",
        "spark.openlineage.parentJobName": f"{ran.dag}.{case}",
        "spark.openlineage.rootParentRunId": ev.end_of(ran.events, ran.dag)["run"]["runId"],
        "spark.openlineage.rootParentJobNamespace": "prod",
        "spark.openlineage.rootParentJobName": ran.dag,
        "spark.lineageEmitters.fallbackUrl": URL,
        "spark.lineageEmitters.fallbackNamespace": "prod",
    }


def flags(ran, case):
    return [word for pair in properties(ran, case).items() for word in ("--conf", "=".join(pair))]


def at(value, path):
    for key in path.split("."):
        value = value[int(key) if key.isdecimal() else key]
    return value


def test_the_only_warning_is_of_the_declaration_that_is_not_valid(ran):
    ev.assert_well_formed(ran.events)
    assert all("the param lineage_expects of clouds.pod_full must be" in each for each in ran.warnings)
    assert ran.warnings
    assert "no child is expected" in misses(ran, "pod_full")[0]


@pytest.mark.parametrize(
    "case",
    [
        *("pod_dict", "pod_list", "pod_full", "pod_job", "pod_eks", "pod_gke", "pod_decorated"),
        *("docker", "swarm", "docker_decorated"),
    ],
)
def test_a_container_gets_its_parent_and_the_url(ran, case):
    expected = {"MINE": "1", "OPENLINEAGE_CONTEXT": context(ran, case), **PLAIN, **FALLBACKS}
    assert variables(request(ran, case)) == expected


def test_what_the_user_has_set_for_a_container_stands(ran):
    def of(case):
        return variables(request(ran, case))

    theirs = {"LINEAGE_EMITTERS_URL": "http://theirs"}
    assert of("pod_file") == {**theirs, "OPENLINEAGE_CONTEXT": context(ran, "pod_file")}
    assert of("pod_template") == {"OPENLINEAGE_CONTEXT": "theirs", **PLAIN, **FALLBACKS}
    assert of("docker_own") == {**theirs, "OPENLINEAGE_PARENT_ID": "theirs"}
    late = {"OPENLINEAGE_URL": "http://theirs", "OPENLINEAGE_CONTEXT": context(ran, "pod_late")}
    assert of("pod_late") == {**late, **FALLBACKS}


@pytest.mark.parametrize("case", ["pod_configmap", "pod_secret"])
def test_a_pod_whose_variables_we_cannot_see_gets_only_fallbacks(ran, case):
    assert variables(request(ran, case)) == {
        "LINEAGE_EMITTERS_FALLBACK_CONTEXT": context(ran, case),
        **FALLBACKS,
    }


@pytest.mark.parametrize(
    ("case", "path"),
    [
        *((case, "spec.sparkConf") for case in ("k8s_spec", "k8s_file")),
        ("dataproc", "job.pysparkJob.properties"),
        ("dataproc_proto", "job.sparkSqlJob.properties"),
        *((case, "runtimeConfig.properties") for case in ("batch", "batch_proto")),
        *((case, "jobs.0.sparkJob.properties") for case in ("workflow", "workflow_proto")),
        *((case, "new_cluster.spark_conf") for case in ("bricks", "bricks_json", "notebook", "bricks_task")),
        *((case, "tasks.0.new_cluster.spark_conf") for case in ("bricks_tasks", "deferred")),
    ],
)
def test_spark_gets_them_among_its_properties(ran, case, path):
    assert at(request(ran, case), path) == {"spark.mine": "1", **properties(ran, case)}


@pytest.mark.parametrize(
    ("case", "path", "before", "after"),
    [
        *(
            (case, "Steps.0.HadoopJarStep.Args", ["spark-submit"], [f"case-{case}"])
            for case in ("emr_steps", "emr_text", "emr_flow")
        ),
        ("serverless", "jobDriver.sparkSubmit.sparkSubmitParameters", [], []),
        ("emr_eks", "jobDriver.sparkSubmitJobDriver.sparkSubmitParameters", [], []),
        ("bricks_submit", "spark_submit_task.parameters", [], ["job.py"]),
        ("now_submit", "spark_submit_params", [], ["job.py"]),
    ],
)
def test_spark_submit_gets_them_before_the_users_own_flags(ran, case, path, before, after):
    words = at(request(ran, case), path)
    expected = [*before, *flags(ran, case), "--conf", "spark.mine=1", *after]
    assert (words.split() if isinstance(words, str) else words) == expected


def test_a_subclass_may_set_the_arguments_as_it_runs(ran):
    assert at(request(ran, "dataproc_late"), "job.sparkJob.properties") == properties(ran, "dataproc_late")
    words = at(request(ran, "emr_late"), "Steps.0.HadoopJarStep.Args")
    assert words == ["spark-submit", *flags(ran, "emr_late"), "case-emr_late"]


@pytest.mark.parametrize(
    ("case", "own"),
    [
        ("glue_plain", ""),
        ("glue_defaults", DELTA),
        ("glue_given", "spark.mine=1"),
        ("glue_new", "spark.mine=1"),
    ],
)
def test_a_glue_run_keeps_the_conf_that_it_would_have_had(ran, case, own):
    words = f"--conf {request(ran, case)['Arguments']['--conf']}".split()
    assert words == [*(f"--conf {own}".split() if own else ()), *flags(ran, case)]


def test_glue_is_asked_nothing_more_than_the_operator_asks(ran):
    routes = [route for route, _ in ran.clouds.posted]
    assert routes.count("POST GetJob") == routes.count("POST StartJobRun") == 7


def test_a_databricks_job_gets_a_parameter_where_the_user_has_asked_for_it(ran):
    expected = {"day": "1", "OPENLINEAGE_CONTEXT": context(ran, "now_asked")}
    assert request(ran, "now_asked")["job_parameters"] == expected


def test_a_declaration_does_not_reach_a_notebook_as_a_parameter(ran):
    assert request(ran, "bricks")["notebook_task"]["base_parameters"] == {"day": "1"}


UNTOUCHED = {
    "dataproc_hive": "no Spark job",
    "serverless_token": "client_request_token",
    "glue_secret": "holds a secret",
    "glue_locked": "not overridable",
    "glue_shell": "no Spark job",
    "bricks_policy": "policy may forbid",
    "now": "may refuse a parameter",
}
IN_PART = {
    "workflow": "jobs",
    "workflow_proto": "jobs",
    "emr_steps": "Steps",
    "bricks_tasks": "tasks",
    "deferred": "tasks",
}


@pytest.mark.parametrize(("case", "reason"), UNTOUCHED.items())
def test_a_request_with_no_safe_way_in_is_untouched_and_has_a_gap(ran, case, reason):
    (said,) = misses(ran, case)
    assert reason in said
    assert "lineage" not in json.dumps(request(ran, case)).lower()


@pytest.mark.parametrize(("case", "key"), IN_PART.items())
def test_an_item_that_is_out_of_reach_is_untouched_and_named(ran, case, key):
    (said,) = misses(ran, case)
    assert f"item 2 of `{key.lower()}`" in said
    assert "lineage" not in json.dumps(request(ran, case)[key][1]).lower()


def test_a_gap_from_before_a_deferral_is_not_lost(ran):
    (paused,) = (each for each in ev.of_job(ran.events, "clouds.deferred") if each["eventType"] == "RUNNING")
    assert "unsupported" in ev.gap_kinds(paused)


def test_no_other_task_has_such_a_gap(ran):
    cases = {event["job"]["name"].partition(".")[2] for event in ran.events} - {""}
    assert {case for case in cases if misses(ran, case)} == {*UNTOUCHED, *IN_PART, "stored", "pod_full"}


def test_the_providers_own_switch_keeps_us_out(ran):
    assert request(ran, "bricks_off")["new_cluster"]["spark_conf"] == {"spark.mine": "1"}


def test_each_mapped_task_and_each_try_is_its_own_childs_parent(ran):
    def started(case):
        return sorted({event["run"]["runId"] for event in ev.of_job(ran.events, f"clouds.{case}")})

    contexts = (json.loads(variables(sent)["OPENLINEAGE_CONTEXT"]) for sent in ran.clouds.sent("mapped"))
    assert sorted(at(each, "parent.run.runId") for each in contexts) == started("mapped")
    confs = (at(sent, "new_cluster.spark_conf") for sent in ran.clouds.sent("retried"))
    assert sorted(conf["spark.openlineage.parentRunId"] for conf in confs) == started("retried")
    assert len(started("mapped")) == len(started("retried")) == 2


def test_shared_objects_the_providers_classes_and_the_rendered_view_stay_as_they_were(ran):
    assert json.loads((ran.airflow.scratch / "afterwards.json").read_text()) == {
        "same": True,
        "wrapped": False,
    }
    rendered = ran.airflow.sql("SELECT rendered_fields FROM rendered_task_instance_fields")
    assert "case-pod_dict" in rendered
    assert "fallback" not in rendered.lower()
    assert "parentRunId" not in rendered


def test_a_key_is_never_handed_down(site, tmp_path):
    secrets = {"LINEAGE_EMITTERS_API_KEY": "key-hunter22", "LINEAGE_EMITTERS_TOKEN": "token-hunter22"}
    ran = run_dag(site, tmp_path, "few", "http://ann:pass-hunter22@lineage.test:5000?key=hunter22", **secrets)
    assert "hunter22" not in json.dumps(ran.clouds.posted)
    assert variables(request(ran, "pod_dict")) == {
        "MINE": "1",
        "OPENLINEAGE_CONTEXT": context(ran, "pod_dict"),
        "LINEAGE_EMITTERS_FALLBACK_NEEDS_KEY": "true",
        **FALLBACKS,
    }


def test_pass_parent_switches_it_all_off(site, tmp_path):
    ran = run_dag(site, tmp_path, "few", LINEAGE_EMITTERS_PASS_PARENT="false")
    assert [len(ran.clouds.sent(case)) for case in ("pod_dict", "bricks", "glue_defaults")] == [1, 1, 1]
    assert "lineage" not in json.dumps(ran.clouds.posted).lower()


def on_another_machine(folder, command, handed):
    """The events of a real child that has no settings but those that it was handed."""
    with Backend() as backend:
        done = hosts.run(command, folder, hosts.environment(folder, **through(backend), **handed))
    assert (done.returncode, hosts.warnings_of(done)) == (0, []), done.stdout + done.stderr
    assert {event["job"]["namespace"] for event in backend.events} == {"prod"}
    return backend.events


def spark_child(folder, conf, handed):
    (folder / "job.py").write_text(
        "from pyspark.sql import SparkSession\nSparkSession.builder.getOrCreate().stop()"
    )
    flags = " ".join(f"--conf {key}={value}" for key, value in conf.items())
    command = f"spark-submit --name features $(lineage-emitters spark-args) {flags} job.py"
    return on_another_machine(folder, command, {**handed, "LINEAGE_EMITTERS_FLUSH_PATIENCE": "15s"})


def test_spark_in_a_pod_finds_a_parent_that_is_only_a_fallback(ran, tmp_path):
    events = spark_child(tmp_path, {}, variables(request(ran, "pod_secret")))
    assert ev.parent_id(ev.end_of(events, "features")) == run_id(ran, "pod_secret")


def test_status_names_each_task_whose_expected_child_has_not_reported(ran, collector, tmp_path):
    def waiting():
        findings = collector.source("airflow/clouds")["findings"]
        return {each["message"].split()[2] for each in findings if each["kind"] == "unreported_runs"}

    collector.start('grace = "1s"\n[[sources]]\nname = "airflow/clouds"').send(*ran.events)
    assert waiting() == {
        f"clouds.{case}" for case in ("pod_dict", "pod_list", "dataproc", "bricks", "retried")
    }

    first_try = ev.of_job(ran.events, "clouds.retried")[0]["run"]["runId"]
    attached = context(ran, "retried").replace(run_id(ran, "retried"), first_try)
    for handed in (
        variables(request(ran, "pod_list")),
        variables(request(ran, "pod_dict")),  # A child, but not the one that it expects.
        {**FALLBACKS, "OPENLINEAGE_CONTEXT": attached},
    ):
        collector.send(*on_another_machine(tmp_path, [sys.executable, "-c", SCRIPT], handed))
    collector.send(*spark_child(tmp_path, at(request(ran, "dataproc"), "job.pysparkJob.properties"), {}))
    assert waiting() == {"clouds.pod_dict", "clouds.bricks"}

    env = collector.environment(collector=collector.url)
    done = hosts.run([sys.executable, "-m", "lineage_emitters", "status", "--json"], collector.folder, env)
    (source,) = (each for each in json.loads(done.stdout)["sources"] if each["name"] == "airflow/clouds")
    assert (done.returncode, "as its child" in message(source, "unreported_runs")) == (1, True)
