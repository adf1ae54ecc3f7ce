"""The hook's own options: keys of the var `lineage_emitters`, which environment variables beat."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import attrs

from dbt_lineage_emitters.plugin import VARIABLE
from lineage_emitters.config.values import did_you_mean, parse_switch
from lineage_emitters.guard import warn


@attrs.frozen(kw_only=True)
class Options:
    enabled: bool = False
    count_rows: bool | None = None  # None: only where nobody bills for it.
    sigterm: bool = True


def read(var: Mapping[str, object], profile: Any) -> Options:
    """An option that cannot be read is off."""
    keys, values = list(attrs.fields_dict(Options)), {}
    for key in keys:
        variable = VARIABLE if key == "enabled" else f"{VARIABLE}_{key.upper()}"
        if (given := os.environ.get(variable, "").strip() or var.get(key)) is None:
            continue
        try:
            values[key] = parse_switch(_rendered(given, profile))
        except ValueError as error:
            effect = "dbt goes on without lineage" if key == "enabled" else "It is taken to be off"
            warn("settings", f"{variable}, or the var lineage_emitters.{key}, {error}. {effect}.")
            values[key] = False
    for key in map(str, var.keys() - set(keys)):
        warn("settings", f"the var lineage_emitters has an unknown key {key!r}{did_you_mean(key, keys)}")
    return Options(**values)


def _rendered(value: object, profile: Any) -> object:
    """dbt leaves Jinja in vars as text."""
    if not isinstance(value, str) or "{" not in value:
        return value
    from dbt.clients.jinja import get_rendered
    from dbt.context.base import generate_base_context

    return get_rendered(value, {**generate_base_context({}), "target": profile.to_target_dict()})
