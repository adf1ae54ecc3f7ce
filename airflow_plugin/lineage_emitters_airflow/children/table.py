"""The operators whose children we reach, and the way in for each. A subclass has its nearest base's row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from lineage_emitters_airflow.children import commands, local, properties, variables
from lineage_emitters_airflow.children.parcel import Parcel
from lineage_emitters_airflow.children.shapes import Unreachable

Arguments = Callable[[Any, Parcel], Mapping[str, Any]]  # From the task: the attributes to replace.
Built = Callable[[Any, Any, Parcel], Any]  # From what a method has built, and the task: what to use instead.


@attrs.frozen
class Way:
    arguments: Arguments | None = None
    built: tuple[str, Built] | None = None  # After the method's name.
    is_remote: bool = True  # The child can outlive the try, and the next one may attach to it.
    # The user's code could set a word by its position, or add what does not go with ours. So it runs first.
    goes_last: bool = False
    needs_glue_job: bool = False
    forwards_params: bool = False  # The operator gives the task's `params` to the job.


def _stored(what: str, instead: str) -> Way:
    def refuse(_task: Any, _parcel: Parcel) -> Mapping[str, Any]:
        raise Unreachable(f"a parent in a stored {what} would also be that of later runs; use {instead}")

    return Way(refuse)


WAYS = {
    "BashOperator": Way(local.of_bash, is_remote=False),
    "BashSensor": Way(local.of_bash, is_remote=False),
    "TriggerDagRunOperator": Way(local.of_trigger, is_remote=False),
    "SparkSubmitOperator": Way(properties.of_spark_submit),
    "KubernetesPodOperator": Way(built=("build_pod_request_obj", variables.in_pod)),
    "KubernetesJobOperator": Way(built=("build_job_request_obj", variables.in_pod)),
    "SparkKubernetesOperator": Way(built=("manage_template_specs", properties.in_spark_application)),
    "DockerOperator": Way(variables.of_docker),
    "DockerSwarmOperator": Way(variables.of_docker),
    "DataprocSubmitJobOperator": Way(properties.of_dataproc_job),
    "DataprocCreateBatchOperator": Way(properties.of_dataproc_batch),
    "DataprocInstantiateInlineWorkflowTemplateOperator": Way(properties.of_dataproc_template),
    "DataprocInstantiateWorkflowTemplateOperator": _stored("template", "an inline one"),
    "EmrAddStepsOperator": Way(commands.of_emr_steps, goes_last=True),
    "EmrCreateJobFlowOperator": Way(commands.of_emr_job_flow, goes_last=True),
    "EmrServerlessStartJobOperator": Way(commands.of_emr_job, goes_last=True),
    "EmrContainerOperator": Way(commands.of_emr_job, goes_last=True),
    "GlueJobOperator": Way(commands.of_glue, needs_glue_job=True),
    "DatabricksSubmitRunOperator": Way(properties.of_databricks_run, goes_last=True, forwards_params=True),
    "DatabricksRunNowOperator": Way(commands.of_databricks_job, goes_last=True, forwards_params=True),
    "DatabricksNotebookOperator": Way(properties.of_databricks_task, goes_last=True),
    "DatabricksTaskOperator": Way(properties.of_databricks_task, goes_last=True),
    "_CreateDatabricksWorkflowOperator": _stored("job", "DatabricksSubmitRunOperator"),
}


def row_of(task: Any) -> tuple[type, Way] | None:
    """Only a class of Airflow's has a row. Another of the same name may take other arguments."""
    rows = (kind for kind in type(task).__mro__ if kind.__module__.startswith("airflow."))
    return next(((kind, WAYS[kind.__name__]) for kind in rows if kind.__name__ in WAYS), None)
