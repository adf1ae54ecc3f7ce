"""The JSON files that dbt leaves in its target folder."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import attrs

from dbt_lineage_emitters.manifest import get, text
from lineage_emitters.events.parsing import time_of

MAX_BYTES = 2**30

# Each file's name in its schema's URL, the versions that are read, and the key without which it is no use.
_KINDS = {
    "manifest.json": ("manifest", range(10, 13), "nodes", dict),
    "run_results.json": ("run-results", range(4, 7), "results", list),
    "sources.json": ("sources", range(3, 4), "results", list),
    "catalog.json": ("catalog", range(1, 2), "nodes", dict),
}
_SCHEMA = re.compile(r"/([\w-]+)/v(\d{1,6})(?:\.json|/index\.html)?$")


class Unusable(Exception):
    """Its text is for the user."""


@attrs.frozen
class Artifact:
    path: Path
    content: Mapping[str, Any]
    invocation_id: str
    ended: datetime

    @property
    def began(self) -> datetime:
        if began := time_of(get(self.content, "metadata", "invocation_started_at")):
            return min(began, self.ended)
        elapsed = self.content.get("elapsed_time")
        is_sound = isinstance(elapsed, int | float) and 0 <= elapsed < 1e8
        return self.ended - timedelta(seconds=self.content["elapsed_time"] if is_sound else 0)

    @property
    def dbt_version(self) -> str:
        return text(self.content, "metadata", "dbt_version") or "unknown"


def read(path: Path) -> Artifact:
    kind, versions, key, shape = _KINDS[path.name]
    content = _parsed(path)
    schema = _SCHEMA.search(text(content, "metadata", "dbt_schema_version") or "")
    if not schema or schema[1] != kind:
        raise Unusable(f"{path} is not dbt's {path.name}: metadata.dbt_schema_version does not name {kind}")
    if (version := int(schema[2])) not in versions:
        age, cure = (
            ("newer", "Upgrade lineage-emitters") if version > versions[-1] else ("older", "Upgrade dbt")
        )
        known = " to ".join(dict.fromkeys(f"v{each}" for each in (versions[0], versions[-1])))
        raise Unusable(
            f"{path} has schema v{version}, which is {age} than those that are read ({known}). {cure}."
        )
    if not isinstance(content.get(key), shape):
        raise Unusable(f"{path} is damaged: `{key}` must be {'a list' if shape is list else 'an object'}")
    ended = time_of(get(content, "metadata", "generated_at"))
    if not ((invocation_id := text(content, "metadata", "invocation_id")) and ended and ended.year >= 1970):
        raise Unusable(f"{path} is damaged: its metadata needs an invocation_id, and a time in generated_at")
    if shape is list:
        for number, each in enumerate(content[key]):
            if not (text(each, "unique_id") and text(each, "status")):
                raise Unusable(f"{path} is damaged: results[{number}] needs a unique_id and a status")
    return Artifact(path, content, invocation_id, ended)


def project_and_adapter(manifest: Artifact) -> tuple[str, str]:
    project, adapter = (text(manifest.content, "metadata", key) for key in ("project_name", "adapter_type"))
    if not (project and adapter):
        raise Unusable(f"{manifest.path} is damaged: its metadata needs a project_name and an adapter_type")
    return project, adapter


def _parsed(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unusable(f"{path} is larger than {MAX_BYTES // 2**20:,} MiB")
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise Unusable(f"{path} is missing. dbt writes it, unless it is run with --no-write-json.") from None
    except OSError as error:
        raise Unusable(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise Unusable(f"{path} is empty") from None
        rest = error.doc[error.pos :].strip()  # Nothing, or the start of `false` or of a number.
        is_cut = error.msg.startswith("Unterminated") or bool(re.fullmatch(r"[\w.+-]{0,5}", rest))
        cause = "is truncated" if is_cut and error.msg != "Extra data" else f"is not valid JSON ({error.msg})"
        raise Unusable(f"{path} {cause}, at line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError as error:
        raise Unusable(f"{path} is not UTF-8 text, at byte {error.start}") from None
    except (ValueError, RecursionError):
        raise Unusable(f"{path} is nested too deeply, or holds a number with too many digits") from None
