"""The backend that Airflow's `[openlineage]` section names.

The plugin asks Airflow. The command line, and the dbt or Spark that a task launches, read it for themselves.
"""

from __future__ import annotations

import configparser
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from lineage_emitters.config.values import parse_folder, read_text

KEYS = ("config_conn_id", "config_path", "transport")  # The first that is set holds.
ORIGIN = "Airflow's [openlineage] section"
MAX_DEPTH = 16


@attrs.frozen
class Section:
    values: Mapping[str, str]
    # Only Airflow can read its connections: one's extras, and the key that one holds, perhaps under a name.
    connection: Callable[[str], Mapping[str, Any]] | None = None
    key: Callable[[str, str | None], str] | None = None

    def config(self, read_file: Callable[[Path], Mapping[str, Any]]) -> dict[str, Any]:
        """In the form of openlineage.yml. Raises ValueError."""
        conn_id, path, transport = (self.values.get(key, "").strip() for key in KEYS)
        found: Mapping[str, Any] = {}
        if conn_id:
            found = self.connection(conn_id) if self.connection else {}
        elif path:
            try:
                found = read_file(parse_folder(path))
            except (OSError, ValueError) as error:
                raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        elif transport:
            try:
                found = {"transport": json.loads(transport)}
            except (ValueError, RecursionError):
                raise ValueError("transport is not valid JSON") from None
        return dict(self._with_keys(found, conn_id, 0))

    def _with_keys(self, part: Any, conn_id: str, depth: int) -> Any:
        if depth > MAX_DEPTH or not isinstance(part, Mapping | list):
            return part
        if isinstance(part, list):
            return [self._with_keys(each, conn_id, depth + 1) for each in part]
        if part.get("type") != "airflow_connection_api_key":
            return {key: self._with_keys(each, conn_id, depth + 1) for key, each in part.items()}
        if self.key is None:  # Its events wait in the outbox for a sender that has the key.
            return None
        return {"type": "api_key", "apiKey": self.key(part.get("conn_id") or conn_id, part.get("extra_key"))}


def find(environ: Mapping[str, str]) -> Section:
    """A file counts only where the environment points to Airflow, not wherever one happens to lie."""
    home = environ.get("AIRFLOW_HOME") or ("~/airflow" if "AIRFLOW_CTX_DAG_ID" in environ else None)
    parser = configparser.RawConfigParser(strict=False)
    if path := environ.get("AIRFLOW_CONFIG") or (home and f"{home}/airflow.cfg"):
        with suppress(OSError, ValueError, configparser.Error):  # Airflow has its own say on a bad one.
            parser.read_string(read_text(parse_folder(path)))
    return Section(
        {
            key: environ.get(
                f"AIRFLOW__OPENLINEAGE__{key.upper()}",
                parser.get("openlineage", key, fallback="").replace("%%", "%"),
            )
            for key in KEYS
        }
    )
