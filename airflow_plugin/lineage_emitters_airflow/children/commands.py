"""The ways into a request that holds spark-submit's command line, or a job's own parameters."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from lineage_emitters.redaction import redact
from lineage_emitters_airflow.children.parcel import PROVIDERS_FLAG, Parcel
from lineage_emitters_airflow.children.shapes import (
    Unreachable,
    argument,
    as_list,
    as_mapping,
    as_text,
    changed,
    each_changed,
    field,
    parsed,
)

# In characters, as the services limit them.
MAX_STEP = 10_240
MAX_DRIVER_PARAMETERS = 102_400
MAX_DATABRICKS_PARAMETERS = 10_000

_DRIVERS = {
    "sparkSubmit": "sparkSubmitParameters",
    "sparkSubmitJobDriver": "sparkSubmitParameters",
    "sparkSqlJobDriver": "sparkSqlParameters",
}
_OLDER_PARAMETERS = (
    *("notebook_params", "python_params", "python_named_params"),
    *("jar_params", "spark_submit_params", "dbt_commands"),
)


def _flags(parcel: Parcel, *given: Any) -> list[str]:
    return [word for key, value in parcel.properties(*given).items() for word in ("--conf", f"{key}={value}")]


def _line(flags: list[str]) -> str:
    """No service says how it would read a quoted word."""
    if any(re.search(r"""[\s"'\\$`;&|<>()]""", word) for word in flags):
        raise Unreachable(
            "the namespace or a URL has a character that needs quotes on a command line; rename it"
        )
    return " ".join(flags)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreachable(
            f"its parameters would pass the service's limit of {limit:,} characters; shorten them"
        )


def of_emr_steps(task: Any, parcel: Parcel) -> dict[str, Any]:
    steps = parsed(argument(task, "steps"), "steps")
    return {} if (new := _in_steps(steps, parcel)) is steps else {"steps": new}


def of_emr_job_flow(task: Any, parcel: Parcel) -> dict[str, Any]:
    """Not in the cluster's defaults, which the steps of other tasks would get too."""
    flow = parsed(argument(task, "job_flow_overrides"), "job_flow_overrides")
    new = changed(flow, ("Steps",), lambda steps: _in_steps(steps, parcel))
    return {} if new is flow else {"job_flow_overrides": new}


def _in_steps(steps: Any, parcel: Parcel) -> Any:
    def change(step: Any) -> Any:
        jar = field(step, "HadoopJarStep")
        words = [as_text(word, "Args") for word in as_list(field(jar, "Args"), "Args")]
        runner, program = (
            each.rpartition("/")[2] for each in (as_text(field(jar, "Jar"), "Jar"), *words, "")[:2]
        )
        if runner != "command-runner.jar" or program not in ("spark-submit", "spark-sql"):
            raise Unreachable(
                "it is no plain spark-submit; if it reports lineage, pass the parent with a macro"
            )
        if not (flags := _flags(parcel, words)):
            return step
        _check_size(sum(map(len, (*words, *flags, str(field(jar, "Jar"))))), MAX_STEP)
        return changed(step, ("HadoopJarStep", "Args"), lambda _: [words[0], *flags, *words[1:]])

    return each_changed(steps, "steps", change, parcel.misses)


def of_emr_job(task: Any, parcel: Parcel) -> dict[str, Any]:
    """On EMR Serverless, or on EKS."""
    driver, config = argument(task, "job_driver"), as_mapping(getattr(task, "config", None), "config")
    kind = next((each for each in _DRIVERS if field(driver, each)), None)
    if kind is None or "jobDriver" in config:
        raise Unreachable(
            "its `job_driver` runs no Spark; if it reports lineage, pass the parent with a macro"
        )
    if not (flags := _flags(parcel, driver, config, getattr(task, "configuration_overrides", None))):
        return {}
    if given_to(task).get("client_request_token") or config.get("clientToken"):
        raise Unreachable(
            "a retry with its `client_request_token` must send the same request, and each try is another "
            "parent; leave the token out"
        )
    theirs = as_text(field(field(driver, kind), _DRIVERS[kind]), _DRIVERS[kind])
    line = f"{_line(flags)} {theirs}".rstrip()
    _check_size(len(line), MAX_DRIVER_PARAMETERS)
    return {"job_driver": changed(driver, (kind, _DRIVERS[kind]), lambda _: line)}


def given_to(task: Any) -> Mapping[str, Any]:
    """As the DAG has them. An attribute may hold a default, or a token that the operator made."""
    return getattr(task, "_BaseOperator__init_kwargs", None) or {}


def of_glue(task: Any, parcel: Parcel) -> dict[str, Any]:
    """Without a `--conf` of the run's own, it takes the job's definition: see `for_glue_job`."""
    arguments = as_mapping(argument(task, "script_args"), "script_args")
    return {"script_args": _in_glue_conf(arguments, parcel)} if "--conf" in arguments else {}


def for_glue_job(arguments: Any, job: Any, parcel: Parcel) -> Any:
    """A run's `--conf` replaces the job's, so ours starts from that."""
    given = as_mapping(arguments, "script_args")
    if not job:
        if "--conf" in given:
            return arguments
        raise Unreachable(
            "a run's `--conf` would replace the job's, which we did not see; put it in `script_args`"
        )
    if field(field(job, "Command"), "Name") not in ("glueetl", "gluestreaming"):
        raise Unreachable("it is no Spark job; if it reports lineage, pass the parent with a macro")
    if field(field(job, "NonOverridableArguments"), "--conf") is not None:
        raise Unreachable("the job's `--conf` is not overridable; make it a default argument")
    if "--conf" in given:
        return arguments
    default = as_text(field(field(job, "DefaultArguments"), "--conf"), "--conf")
    if redact(default) != default:
        raise Unreachable("the job's `--conf` holds a secret, which we do not copy; put it in `script_args`")
    return _in_glue_conf({**given, "--conf": default}, parcel)


def _in_glue_conf(arguments: Mapping[str, Any], parcel: Parcel) -> Mapping[str, Any]:
    """Glue puts the first `--conf` before the value."""
    theirs = as_text(arguments["--conf"], "--conf").strip()
    if not (flags := _flags(parcel, theirs)):
        return arguments
    return {**arguments, "--conf": f"{theirs} {_line(flags)}" if theirs else _line(flags[1:])}


def in_parameters(given: Any, parcel: Parcel) -> Any:
    """Those that Databricks gives to spark-submit."""
    words = as_list(given, "parameters")
    if not (flags := _flags(parcel, words)):
        return given
    _check_size(len(json.dumps([*flags, *words], default=str)), MAX_DATABRICKS_PARAMETERS)
    return [*flags, *words]


def of_databricks_job(task: Any, parcel: Parcel) -> dict[str, Any]:
    """A job that exists. Its tasks get a job parameter as an argument, and may refuse one that is new."""
    base = as_mapping(parsed(argument(task, "json"), "json", may_be_json=True) or None, "json")
    named = {key: getattr(task, key, None) for key in ("job_parameters", *_OLDER_PARAMETERS)}
    request = {**base, **{key: value for key, value in named.items() if value is not None}}
    if request.get(key := "spark_submit_params"):
        value = in_parameters(request[key], parcel)
    else:
        key, value = "job_parameters", _job_parameters(task, request, parcel)
    return {key: value} if named[key] is not None else {"json": {**base, key: value}}


def _job_parameters(task: Any, request: Mapping[str, Any], parcel: Parcel) -> Mapping[str, Any]:
    theirs = as_mapping(request.get("job_parameters"), "job_parameters")
    if not theirs and getattr(task, "forward_dag_params", False):  # It would do so only while there are none.
        theirs = {key: value for key, value in dict(task.params).items() if value is not None}
    ours = parcel.context([str(key) for key in theirs])
    if ours and (not parcel.consents or request.keys() & set(_OLDER_PARAMETERS)):
        raise Unreachable(
            "a job may refuse a parameter that it does not know; if it takes OPENLINEAGE_CONTEXT among its "
            f"`job_parameters`, set {PROVIDERS_FLAG}=True"
        )
    _check_size(len(json.dumps({**theirs, **ours}, default=str)), MAX_DATABRICKS_PARAMETERS)
    return {**theirs, **ours}
