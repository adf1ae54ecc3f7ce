"""The ways into a container's environment."""

from __future__ import annotations

import copy
import re
import sys
from typing import Any

from lineage_emitters.config.fallbacks import URL_VARIABLE
from lineage_emitters.context.runs import CONTEXT_VARIABLE
from lineage_emitters_airflow.children.parcel import Parcel
from lineage_emitters_airflow.children.shapes import argument, as_list, as_mapping, as_text, unrecognised


def of_docker(task: Any, parcel: Parcel) -> dict[str, Any]:
    environment = as_mapping(argument(task, "environment"), "environment")
    private = as_mapping(getattr(task, "_private_environment", None), "private_environment")
    in_file = re.findall(
        r"(?m)^\s*(?:export\s+)?'?(\w+)", as_text(getattr(task, "env_file", None), "env_file")
    )
    names = {str(name) for name in (*environment, *private, *in_file)}
    return {"environment": {**environment, **parcel.variables(names)}}


def in_pod(built: Any, task: Any, parcel: Parcel) -> Any:
    """A pod or a job as the operator has built it: from its arguments, templates, secrets and policy."""
    built = copy.deepcopy(built)  # It shares lists with `full_pod_spec`.
    pod = getattr(_part(built, "spec"), "template", built)
    containers = as_list(_part(_part(pod, "spec"), "containers"), "containers")
    models = sys.modules.get("kubernetes.client.models")
    if not (containers and models and all(hasattr(each, "env") for each in containers)):
        raise unrecognised("pod")
    name = getattr(task, "base_container_name", None)
    container = next((each for each in containers if each.name == name), containers[0])
    env = as_list(container.env, "env_vars")
    prefixes = [str(_part(each, "prefix") or "") for each in as_list(container.env_from, "env_from")]
    added = parcel.variables(
        {str(_part(each, "name")) for each in env},
        has_unseen=any(
            ours.startswith(each) for each in prefixes for ours in (CONTEXT_VARIABLE, URL_VARIABLE)
        ),
    )
    # Kubernetes expands `$(NAME)`, and reads `$$` as `$`.
    ours = (models.V1EnvVar(name=name, value=value.replace("$", "$$")) for name, value in added.items())
    container.env = [*env, *ours]
    return built


def _part(holder: Any, name: str) -> Any:
    """Older clients keep a dict where they were given one."""
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
