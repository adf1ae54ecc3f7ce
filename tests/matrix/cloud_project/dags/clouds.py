"""The providers' own operators. Each request holds the word `case-<task id>`, by which a test finds it."""

import copy
import json
import os
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import yaml
from airflow.providers.amazon.aws.operators import emr
from airflow.providers.amazon.aws.operators.eks import EksPodOperator
from airflow.providers.amazon.aws.operators.glue import GlueJobOperator
from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook
from airflow.providers.cncf.kubernetes.operators.job import KubernetesJobOperator
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.cncf.kubernetes.operators.spark_kubernetes import SparkKubernetesOperator
from airflow.providers.cncf.kubernetes.secret import Secret
from airflow.providers.databricks.operators import databricks
from airflow.providers.docker.operators.docker import DockerOperator
from airflow.providers.docker.operators.docker_swarm import DockerSwarmOperator
from airflow.providers.google.cloud.hooks.dataproc import DataprocHook
from airflow.providers.google.cloud.operators import dataproc
from airflow.providers.google.cloud.operators.kubernetes_engine import GKEStartPodOperator
from airflow.sdk import DAG, task
from google.auth.credentials import AnonymousCredentials
from google.cloud import dataproc_v1
from kubernetes.client import models as k8s

CLOUDS, SCRATCH = os.environ["CLOUDS"], Path(os.environ["SCRATCH"])


def over_rest(client):
    """Google's real client, but to the stand-in."""
    transport = client.get_transport_class("rest")
    return lambda *_, **__: client(transport=transport(host=CLOUDS, credentials=AnonymousCredentials()))


class Batches(dataproc_v1.BatchControllerClient):
    """The hook names a region as only gRPC takes it."""

    def create_batch(self, request, **more):
        return super().create_batch({**request, "parent": "projects/p/locations/r"}, **more)

    def get_batch(self, request, **more):
        return super().get_batch({"name": "projects/p/locations/r/batches/b"}, **more)


DataprocHook.get_job_client = over_rest(dataproc_v1.JobControllerClient)
DataprocHook.get_batch_client = over_rest(Batches)
DataprocHook.get_template_client = over_rest(dataproc_v1.WorkflowTemplateServiceClient)


class OnGke(GKEStartPodOperator):
    """Its own hook would ask Google for the cluster's address."""

    @cached_property
    def hook(self):
        return KubernetesHook()


class LatePod(KubernetesPodOperator):
    def execute(self, context):
        self.env_vars = {"OPENLINEAGE_URL": "http://theirs"}
        return super().execute(context)


class LateJob(dataproc.DataprocSubmitJobOperator):
    def execute(self, context):
        self.job = {"spark_job": {"main_class": "case-dataproc_late"}}
        return super().execute(context)


class LateStep(emr.EmrAddStepsOperator):
    def execute(self, context):
        self.steps[0]["HadoopJarStep"]["Args"][1] = "case-emr_late"
        return super().execute(context)


def pod(name, kind=KubernetesPodOperator, **more):
    return kind(task_id=name, image=f"case-{name}", **{**POD, **more})


def container(*env):
    return {"containers": [{"name": "base", "env": list(env)}]}


def application(name, **spec):
    spec = {"mainApplicationFile": f"case-{name}", "driver": {}, "executor": {}, **spec}
    return {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "spec": spec}


def step(*words, jar="command-runner.jar"):
    return {"Name": "step", "HadoopJarStep": {"Jar": jar, "Args": list(words)}}


def written(name, content):
    (SCRATCH / name).write_text(yaml.safe_dump(content))
    return str(SCRATCH / name)


POD = {"namespace": "default", "get_logs": False, "log_events_on_startup": False}
DOCKER = {"docker_url": CLOUDS.replace("http", "tcp"), "api_version": "1.44", "mount_tmp_dir": False}
GOOGLE = {"project_id": "p", "region": "r"}
SHARED = {
    "env": {"MINE": "1"},
    "pod": k8s.V1Pod(
        metadata=k8s.V1ObjectMeta(name="full"),
        spec=k8s.V1PodSpec(
            containers=[k8s.V1Container(name="base", env=[k8s.V1EnvVar(name="MINE", value="1")])]
        ),
    ),
    "cluster": {"spark_version": "15", "spark_conf": {"spark.mine": "1"}},
    "job": dataproc_v1.Job(
        spark_sql_job={"query_file_uri": "case-dataproc_proto", "properties": {"spark.mine": "1"}}
    ),
}
BEFORE = copy.deepcopy(SHARED)
MINE = {"spark.mine": "1"}

with DAG("clouds") as dag:
    pod("pod_dict", env_vars={"MINE": "{{ 0 + 1 }}"}, params={"lineage_expects": "dbt/shop"})
    pod("pod_list", env_vars=[k8s.V1EnvVar(name="MINE", value="1")], params={"lineage_expects": ["script"]})
    pod("pod_full", full_pod_spec=SHARED["pod"], params={"lineage_expects": 7})
    own = {"name": "LINEAGE_EMITTERS_URL", "value": "http://theirs"}
    pod("pod_file", pod_template_file=written("pod.template", {"metadata": {}, "spec": container(own)}))
    own = {"name": "OPENLINEAGE_CONTEXT", "value": "theirs"}
    pod("pod_template", pod_template_dict={"metadata": {}, "spec": container(own)})
    pod("pod_configmap", configmaps=["settings"])
    pod("pod_secret", secrets=[Secret("env", None, "settings")])
    pod("pod_late", LatePod)
    pod("pod_job", KubernetesJobOperator, env_vars=SHARED["env"])
    pod("pod_eks", EksPodOperator, cluster_name="eks", pod_name="eks", env_vars=SHARED["env"])
    pod("pod_gke", OnGke, location="l", cluster_name="c", project_id="p", env_vars=SHARED["env"])
    KubernetesPodOperator.partial(task_id="mapped", image="case-mapped", **POD).expand(cmds=[["a"], ["b"]])

    @task.kubernetes(image="case-pod_decorated", env_vars=[k8s.V1EnvVar(name="MINE", value="1")], **POD)
    def pod_decorated():
        pass

    pod_decorated()

    SparkKubernetesOperator(task_id="k8s_spec", template_spec=application("k8s_spec", sparkConf=MINE), **POD)
    file = written("application.manifest", application("k8s_file", sparkConf=MINE))
    SparkKubernetesOperator(task_id="k8s_file", application_file=file, **POD)

    DockerOperator(task_id="docker", image="case-docker", environment=SHARED["env"], **DOCKER)
    DockerOperator(
        task_id="docker_own",
        image="case-docker_own",
        env_file="export LINEAGE_EMITTERS_URL=http://theirs",
        private_environment={"OPENLINEAGE_PARENT_ID": "theirs"},
        **DOCKER,
    )
    DockerSwarmOperator(
        task_id="swarm", image="case-swarm", environment={"MINE": "1"}, enable_logging=False, **DOCKER
    )

    @task.docker(image="case-docker_decorated", environment={"MINE": "1"}, **DOCKER)
    def docker_decorated():
        pass

    docker_decorated().operator.retrieve_output = False

    for name, kind, job in (
        ("dataproc", None, {"pyspark_job": {"main_python_file_uri": "case-dataproc", "properties": MINE}}),
        ("dataproc_proto", None, SHARED["job"]),
        ("dataproc_late", LateJob, {}),
        ("dataproc_hive", None, {"hive_job": {"query_file_uri": "case-dataproc_hive"}}),
    ):
        (kind or dataproc.DataprocSubmitJobOperator)(task_id=name, job=job, asynchronous=True, **GOOGLE)
    for name, kind in (("batch", dict), ("batch_proto", dataproc_v1.Batch)):
        batch = kind(spark_batch={"main_class": f"case-{name}"}, runtime_config={"properties": MINE})
        dataproc.DataprocCreateBatchOperator(task_id=name, batch=batch, batch_id="b", **GOOGLE)
    for name, kind in (("workflow", dict), ("workflow_proto", dataproc_v1.WorkflowTemplate)):
        jobs = [
            {"spark_job": {"main_class": f"case-{name}", "properties": MINE}},
            {"pig_job": {"query_file_uri": "q"}},
        ]
        dataproc.DataprocInstantiateInlineWorkflowTemplateOperator(
            task_id=name, template=kind(jobs=jobs), **GOOGLE
        )
    dataproc.DataprocInstantiateWorkflowTemplateOperator(task_id="stored", template_id="t", **GOOGLE)

    def submit(name):
        return step("spark-submit", "--conf", "spark.mine=1", f"case-{name}")

    emr.EmrAddStepsOperator(
        task_id="emr_steps", job_flow_id="j", steps=[submit("emr_steps"), step("s3-dist-cp")]
    )
    emr.EmrAddStepsOperator(task_id="emr_text", job_flow_id="j", steps=repr([submit("emr_text")]))
    LateStep(task_id="emr_late", job_flow_id="j", steps=[step("spark-submit", "later")])
    flow = {"Name": "n", "Instances": {}, "Steps": [submit("emr_flow")]}
    emr.EmrCreateJobFlowOperator(task_id="emr_flow", job_flow_overrides=flow, emr_conn_id=None)
    ROLE = {"execution_role_arn": "arn:aws:iam::123456789012:role/r", "wait_for_completion": False}
    for name, more in (("serverless", {}), ("serverless_token", {"client_request_token": "once"})):
        driver = {
            "sparkSubmit": {"entryPoint": f"case-{name}", "sparkSubmitParameters": "--conf spark.mine=1"}
        }
        emr.EmrServerlessStartJobOperator(
            task_id=name, application_id="app", job_driver=driver, **ROLE, **more
        )
    driver = {"entryPoint": "case-emr_eks", "sparkSubmitParameters": "--conf spark.mine=1"}
    emr.EmrContainerOperator(
        task_id="emr_eks",
        name="n",
        virtual_cluster_id="v",
        release_label="emr-7",
        job_driver={"sparkSubmitJobDriver": driver},
        **ROLE,
    )

    def glue(name, job_name, arguments=None, **more):
        arguments = {"--case": f"case-{name}", **(arguments or {})}
        GlueJobOperator(
            task_id=name, job_name=job_name, script_args=arguments, wait_for_completion=False, **more
        )

    for name in ("plain", "defaults", "secret", "locked", "shell"):
        glue(f"glue_{name}", name)
    glue("glue_given", "defaults", {"--conf": "spark.mine=1"})
    made = {"DefaultArguments": {"--conf": "spark.mine=1"}}
    glue(
        "glue_new",
        "new",
        create_job_kwargs=made,
        iam_role_arn=ROLE["execution_role_arn"],
        script_location="s3://b/s",
    )

    def run(name, **more):
        databricks.DatabricksSubmitRunOperator(task_id=name, run_name=f"case-{name}", **more)

    NOTEBOOK = {"notebook_task": {"notebook_path": "/n"}}
    run("bricks", new_cluster=SHARED["cluster"], params={"lineage_expects": "spark", "day": "1"}, **NOTEBOOK)
    run("bricks_json", json={"new_cluster": SHARED["cluster"], **NOTEBOOK})
    tasks = [{"new_cluster": SHARED["cluster"], **NOTEBOOK}, {"existing_cluster_id": "c", **NOTEBOOK}]
    run("bricks_tasks", tasks=tasks)
    parameters = ["--conf", "spark.mine=1", "job.py"]
    run("bricks_submit", new_cluster={"spark_version": "15"}, spark_submit_task={"parameters": parameters})
    run("bricks_policy", new_cluster={**SHARED["cluster"], "policy_id": "p"}, **NOTEBOOK)
    run("bricks_off", new_cluster=SHARED["cluster"], openlineage_inject_parent_job_info=False, **NOTEBOOK)
    run("deferred", tasks=tasks, deferrable=True, polling_period_seconds=1)
    again = {"retries": 1, "retry_delay": timedelta(0), "params": {"lineage_expects": "script"}}
    run("retried", new_cluster=SHARED["cluster"], **again, **NOTEBOOK)
    databricks.DatabricksNotebookOperator(
        task_id="notebook",
        notebook_path="case-notebook",
        source="WORKSPACE",
        new_cluster=SHARED["cluster"],
        wait_for_termination=False,
    )
    databricks.DatabricksTaskOperator(
        task_id="bricks_task",
        task_config={"notebook_task": {"notebook_path": "case-bricks_task"}},
        new_cluster=SHARED["cluster"],
        wait_for_termination=False,
    )
    databricks.DatabricksRunNowOperator(task_id="now", job_id="case-now", notebook_params={"a": "1"})
    databricks.DatabricksRunNowOperator(
        task_id="now_submit", job_id="case-now_submit", spark_submit_params=parameters
    )
    databricks.DatabricksRunNowOperator(
        task_id="now_asked",
        job_id="case-now_asked",
        params={"day": "1"},
        openlineage_inject_parent_job_info=True,
    )

    @task(trigger_rule="all_done")
    def afterwards():
        wrapped = hasattr(databricks.DatabricksSubmitRunOperator.execute.__wrapped__, "__wrapped__")
        (SCRATCH / "afterwards.json").write_text(json.dumps({"same": SHARED == BEFORE, "wrapped": wrapped}))

    list(dag.tasks) >> afterwards()

with DAG("few"):
    pod("pod_dict", env_vars=SHARED["env"])
    run("bricks", new_cluster=SHARED["cluster"], **NOTEBOOK)
    glue("glue_defaults", "defaults")
