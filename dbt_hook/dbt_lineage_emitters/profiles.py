"""Which warehouse a finished run used. Artifacts do not say, so it is looked up in profiles.yml."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from dbt_lineage_emitters.artifacts import Unusable
from dbt_lineage_emitters.manifest import get, mapping, text
from lineage_emitters.config.values import did_you_mean, read_text

_ENV_VAR = re.compile(
    r"""\{\{-?\s*env_var\(\s*(['"])(?P<name>\w+)\1\s*(?:,\s*(?:(['"])(?P<text>.*?)\3|(?P<number>\d+))\s*)?\)"""
    r"""(?:\s*\|\s*(?:as_\w+|int|string))*\s*-?\}\}"""
)
# Those that name the warehouse. The others, and so the passwords' variables, need not be at hand.
_NAMING = (
    "account",
    "account_id",
    "cluster_id",
    "external_root",
    "host",
    "method",
    "path",
    "port",
    "region",
    "region_name",
    "role_arn",
    "server",
)
_INSTEAD = "Give --profiles-dir, or name the warehouse with --namespace."


def find_output(
    project: Path, folders: Iterable[Path], profile: str | None, target: str | None, *, may_default: bool
) -> tuple[str, dict[str, Any]]:
    """The target's name and its settings. Without `may_default`, the run may have had any target."""
    searched = list(dict.fromkeys(folder / "profiles.yml" for folder in folders))
    # The run may have been another user's, in whose home `Path.is_file` raises.
    if (path := next(filter(os.path.isfile, searched), None)) is None:
        places = ", ".join(str(each.parent) for each in searched)
        raise Unusable(
            f"dbt's artifacts do not name the warehouse, and no profiles.yml is in {places}. {_INSTEAD}"
        )
    profiles = mapping(_loaded(path))
    if profile is None and (project / "dbt_project.yml").is_file():
        profile = _rendered(text(_loaded(project / "dbt_project.yml"), "profile"))
    if profile is None:
        raise Unusable(f"no dbt_project.yml in {project} names a profile. Give --project-dir or --namespace.")
    if not (outputs := mapping(get(profiles, profile, "outputs"))):
        raise Unusable(f"{path} has no outputs for the profile {profile!r}. {_INSTEAD}")
    if target is None and len(outputs) > 1 and not may_default:
        raise Unusable(
            f"this version of dbt does not record its target, and {path} has several. Give --target."
        )
    only = next(iter(outputs)) if len(outputs) == 1 else "default"
    target = str(target or _rendered(get(profiles, profile, "target")) or only)
    if not (output := mapping(outputs.get(target))):
        raise Unusable(f"{path} has no target {target!r}{did_you_mean(target, map(str, outputs))}")
    settings = {key: _rendered(value) for key, value in output.items()}
    if unknown := [
        key for key in _NAMING if "{{" in str(settings.get(key)) or "{%" in str(settings.get(key))
    ]:
        raise Unusable(
            f"{path}: {unknown[0]} of the target {target!r} needs a variable that is not set, or Jinja other "
            "than env_var. Set the variable, or name the warehouse with --namespace."
        )
    return target, {key: value for key, value in settings.items() if not re.search("{[{%]", str(value))}


def _loaded(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except (OSError, ValueError) as error:
        raise Unusable(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except (yaml.YAMLError, RecursionError) as error:  # Its own message quotes a line, perhaps a password.
        mark = getattr(error, "problem_mark", None)
        raise Unusable(f"{path} is not valid YAML" + (f", at line {mark.line + 1}" if mark else "")) from None


def _rendered(value: Any) -> Any:
    """What cannot be rendered stays as it is."""

    def looked_up(call: re.Match[str]) -> str:
        default = next((each for each in (call["text"], call["number"]) if each is not None), call[0])
        return os.environ.get(call["name"], default)

    if isinstance(value, list):  # dbt-duckdb's `attach`.
        return [{key: _rendered(text(each, key)) for key in ("path", "alias", "type")} for each in value]
    return _ENV_VAR.sub(looked_up, value) if isinstance(value, str) else value
