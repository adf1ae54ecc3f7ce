"""The ways to a child that stays within Airflow: a shell command, and another DAG's run."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

from lineage_emitters import config
from lineage_emitters.context.runs import to_keys
from lineage_emitters.model import Parent
from lineage_emitters.redaction import public_url
from lineage_emitters_airflow.children.parcel import Parcel


def of_bash(task: Any, parcel: Parcel) -> dict[str, Any]:
    """Given `env=`, the command inherits nothing from this process."""
    if not isinstance(env := getattr(task, "env", None), dict):
        return {}
    settings = {} if getattr(task, "append_env", False) else _without_secrets(parcel.settings)
    return {"env": {**settings, **parcel.context([str(name) for name in env]), **env}}


def of_trigger(task: Any, parcel: Parcel) -> dict[str, Any]:
    if not getattr(task, "openlineage_inject_parent_info", True):
        return {}
    return {"conf": _with_parent(task.conf, parcel.parent, parcel.run_conf)}


def _with_parent(given: Any, parent: Parent, inherited: Any) -> Any:
    """A conf that is not valid is left for the operator to refuse."""
    from lineage_emitters_airflow.runs import PARENT_KEY  # Late, so that the table loads without Airflow.

    conf = given or {}
    if isinstance(conf, str):
        with suppress(ValueError, RecursionError):
            conf = json.loads(conf)
    if not isinstance(conf, dict) or not isinstance(section := conf.get(PARENT_KEY) or {}, dict):
        return given
    # A task that passes its own run's conf on has not chosen the parent that stands in it.
    is_passed_on = isinstance(inherited, dict) and section == inherited.get(PARENT_KEY)
    if section.keys() & to_keys(parent).keys() and not is_passed_on:
        return given
    return {**conf, PARENT_KEY: {**section, **to_keys(parent)}}


def _without_secrets(settings: config.Settings) -> dict[str, str]:
    """Enough for a child to use this machine's outbox. If the backend wants a key, we send for the child."""
    found = {"home": str(settings.home), "config": str(settings.file or "")}
    if len(settings.transports) == 1 and (transport := settings.transports[0])["type"] == "http":
        found |= {"url": transport["url"], "endpoint": transport.get("endpoint") or ""}
    given = {config.PREFIX + key.upper(): value for key, value in found.items() if value}
    return {
        name: public_url(value) if name.endswith(("_URL", "_ENDPOINT", "_COLLECTOR")) else value
        for name, value in {**os.environ, **given}.items()
        if name.startswith(config.PREFIX) and name.removeprefix(config.PREFIX).lower() not in config.SECRETS
    }
