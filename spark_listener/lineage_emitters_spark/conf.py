"""Spark's own settings as ours: `spark.lineageEmitters.*`, and the official listener's transport."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import attrs

from lineage_emitters import config
from lineage_emitters.config import Settings
from lineage_emitters.config.settings import PREFIX
from lineage_emitters.config.values import parse_duration
from lineage_emitters.guard import warn

OWN = "spark.lineageEmitters."
OFFICIAL = "spark.openlineage."
PROGRESS_EVERY = timedelta(minutes=1)
# A driver on the user's machine leaves behind a process and an outbox. One in a cluster may leave nothing.
CLIENT_PATIENCE = timedelta(seconds=0.6)

_TRANSPORT = OFFICIAL + "transport."
_WHOLE_KEYS = ("headers", "urlParams", "properties")  # The keys inside these may hold dots.


def settings_of(conf: Mapping[str, str], *, in_cluster: bool) -> Settings:
    """A cluster's driver does not get the submitter's environment, so each variable has a key too."""
    own = {
        PREFIX + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.removeprefix(OWN)).upper(): value
        for key, value in conf.items()
        if key.startswith(OWN)
    }
    section = _section(conf)
    transport = (_TRANSPORT + "*", _transport(section)) if section else None
    settings = config.load({**os.environ, **own}, transport=transport)
    if in_cluster or settings.disk_vanishes or "flush_patience" in settings.origins:
        return settings
    return attrs.evolve(settings, flush_patience=CLIENT_PATIENCE)


def with_a_home(settings: Settings, spare: Path) -> Settings:
    """A container's user may have no home that it can write to. One that was named is left to fail."""
    nearest = next(each for each in (settings.home, *settings.home.parents) if os.path.exists(each))  # noqa: PTH110
    if "home" in settings.origins or os.access(nearest, os.W_OK):
        return settings
    return attrs.evolve(settings, home=Path(tempfile.mkdtemp(prefix="lineage-home-", dir=spare)))


def progress_every(conf: Mapping[str, str]) -> timedelta:
    try:
        return (
            parse_duration(conf[OWN + "progressEvery"]) if OWN + "progressEvery" in conf else PROGRESS_EVERY
        )
    except ValueError as error:
        warn("settings", f"{OWN}progressEvery {error}. The job goes on without it.")
        return PROGRESS_EVERY


def _section(conf: Mapping[str, str]) -> dict[str, Any]:
    section: dict[str, Any] = {}
    for key in sorted((key for key in conf if key.startswith(_TRANSPORT)), reverse=True):
        parts, holder = key.removeprefix(_TRANSPORT).split("."), section
        cut = next((at + 1 for at, part in enumerate(parts[:-1]) if part in _WHOLE_KEYS), len(parts) - 1)
        for part in parts[:cut]:
            holder = holder.setdefault(part, {})
        holder.setdefault(".".join(parts[cut:]), conf[key])
    return section


def _transport(java: Mapping[str, Any]) -> dict[str, Any]:
    """The Java client's keys, as the Python client spells them."""
    section = {"type": "http", **java}
    if headers := section.pop("headers", None):
        section["custom_headers"] = headers
    if isinstance(parameters := section.pop("urlParams", None), Mapping):
        section["endpoint"] = f"{section.get('endpoint', 'api/v1/lineage')}?{urlencode(parameters)}"
    if str(milliseconds := section.pop("timeoutInMillis", "")).isdecimal():
        section["timeout"] = int(milliseconds) / 1000
    if isinstance(members := section.get("transports"), Mapping):
        section["transports"] = [_transport(each) for each in members.values() if isinstance(each, Mapping)]
    for java_key, key in (("topicName", "topic"), ("location", "log_file_path"), ("properties", "config")):
        if java_key in section:
            section[key] = section.pop(java_key)
    if isinstance(producer := section.get("config"), Mapping):
        # Java's client needs serializers, and librdkafka refuses them.
        section["config"] = {key: value for key, value in producer.items() if not key.endswith(".serializer")}
    return {"append": True, **section} if "log_file_path" in section else section
