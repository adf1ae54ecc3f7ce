"""What dbt loads for every project in the environment. While switched off it imports nothing more."""

from __future__ import annotations

import os
from typing import Any

import click
from dbt.plugins import dbtPlugin
from dbt.plugins.manager import dbt_hook

VARIABLE = "LINEAGE_EMITTERS_DBT"
KEY = "lineage_emitters"
# `config.matching.DBT_COMMANDS`, which would be an import.
_COMMANDS = {"build", "run", "seed", "snapshot", "test", "retry", "clone", "run-operation", "freshness"}


class LineageEmitters(dbtPlugin):  # type: ignore[misc]
    def initialize(self) -> None:
        self._invocation = None
        context = click.get_current_context(silent=True)
        objects = getattr(context, "obj", None) or {}
        if getattr(objects.get("flags"), "WHICH", None) not in _COMMANDS:
            return
        var: dict[str, Any] = {}
        for given in (scope[KEY] for scope in scopes(objects) if scope.get(KEY) is not None):
            var |= given if isinstance(given, dict) else {"enabled": given}
        switch = os.environ.get(VARIABLE, "").strip() or var.get("enabled", bool(var))
        if switch is False or str(switch).lower() in ("0", "false"):
            return

        from lineage_emitters.guard import shielded, warn

        with shielded("start the dbt hook"):
            from dbt.version import __version__

            from dbt_lineage_emitters.versions import refusal

            if reason := refusal(__version__):
                warn("host", reason)
                return

            from dbt_lineage_emitters import options

            if KEY not in objects:  # `dbt retry` builds the plugins twice.
                objects[KEY] = None
                if (chosen := options.read(var, objects["profile"])).enabled:
                    from dbt_lineage_emitters.invocation import attach

                    objects[KEY] = attach(context, chosen)
            self._invocation = objects[KEY]

    @dbt_hook
    def get_manifest_artifacts(self, manifest: Any) -> dict[str, Any]:
        """Under `dbt retry`, click's context lacks the manifest."""
        if self._invocation:
            self._invocation.parsed = manifest
        return {}


def scopes(objects: dict[str, Any]) -> list[dict[str, Any]]:
    """The vars, weakest first: the global ones, the project's own section, and `--vars`."""
    project = objects.get("project")
    declared = dict(getattr(getattr(project, "vars", None), "vars", None) or {})
    own = declared.pop(getattr(project, "project_name", None), None)
    given = getattr(objects["flags"], "VARS", None)
    return [each for each in (declared, own, given) if isinstance(each, dict)]
