"""Our settings inside Airflow, where its `[openlineage]` section counts too."""

from __future__ import annotations

import json
from datetime import timedelta
from functools import cache
from typing import Any

import attrs

from lineage_emitters import config
from lineage_emitters.config.airflow import KEYS, Section
from lineage_emitters.guard import describe
from lineage_emitters_airflow import compat

PATIENCE = timedelta(seconds=1.75)  # So that an outage costs a task under 2 s, with all else that we do.

_KEY_NAMES = ("apiKey", "api_key", "apikey", "token", "access_token")


def option(name: str) -> str:
    return str(compat.conf().get("openlineage", name, fallback="") or "").strip()


def load_settings() -> config.Settings:
    section = Section({key: option(key) for key in KEYS}, connection=_from_connection, key=_key_of)
    settings = config.load(airflow=section)
    is_ours = not settings.origins.get("namespace", "").startswith("OPENLINEAGE_")
    namespace = (settings.namespace if is_ours else None) or option("namespace") or settings.namespace
    is_settled = settings.disk_vanishes or "flush_patience" in settings.origins
    patience = settings.flush_patience if is_settled else PATIENCE
    return attrs.evolve(settings, namespace=namespace, flush_patience=patience)


def namespace_of(settings: config.Settings) -> str:
    return settings.namespace or config.DEFAULT_NAMESPACE


@cache
def _connection(conn_id: str) -> tuple[str | None, dict[str, Any]]:
    """Its password and its extras."""
    try:
        connection = compat.get_connection(conn_id)
        return connection.password, dict(json.loads(connection.extra or "{}"))
    except Exception as error:  # noqa: BLE001  Each secrets backend has errors of its own.
        raise ValueError(f"cannot read the connection {conn_id}: {describe(error)}") from None


def _from_connection(conn_id: str) -> dict[str, Any]:
    return _connection(conn_id)[1]


def _key_of(conn_id: str, name: str | None) -> str:
    password, extras = _connection(conn_id)
    if key := password or next(filter(None, map(extras.get, [name] if name else _KEY_NAMES)), None):
        return str(key).strip()
    raise ValueError(f"the connection {conn_id} holds no key")


def is_left_to_the_provider(settings: config.Settings) -> bool:
    """Whether the official provider alone reports the runs."""
    return not settings.shadow and compat.official_provider_is_active()
