"""Settings: the environment, then lineage.toml, then OpenLineage's own.

Reading never raises. A value that cannot be used is left out and described in `Settings.errors`:
the command line stops on those, and a host warns and goes on.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import platformdirs

from lineage_emitters.config import aliases, expectations, fallbacks, openlineage, profiles
from lineage_emitters.config import values as read
from lineage_emitters.config.airflow import Section
from lineage_emitters.config.openlineage import Transport

PREFIX = "LINEAGE_EMITTERS_"
FILE_NAME = "lineage.toml"
GRAPH_KEYS = ("edges", "renames", "tags", "rules", "prices")
DEFAULT_NAMESPACE = "default"
DEFAULT_GRACE = timedelta(minutes=15)
DEFAULT_PATIENCE = timedelta(seconds=2)
POD_PATIENCE = timedelta(seconds=15)
POD_MARKER = "KUBERNETES_SERVICE_HOST"  # Kubernetes sets it in every container.


@attrs.frozen(kw_only=True)
class Settings:
    url: str | None = attrs.field(default=None, repr=False)
    collector: str | None = attrs.field(default=None, repr=False)
    endpoint: str | None = None
    profile: str = profiles.AUTO
    lowercase: tuple[str, ...] = ()
    api_key: str | None = attrs.field(default=None, repr=False)
    home: Path = attrs.field(factory=lambda: platformdirs.user_state_path("lineage-emitters"))
    namespace: str | None = None
    disabled: bool = False
    shadow: bool = False
    job_names: str = "own"
    journal: bool = True
    capture: bool = True
    pass_parent: bool = True
    child_url: str | None = attrs.field(default=None, repr=False)
    expects: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    sql_text: str = "full"
    column_profiles: tuple[str, ...] = ()
    column_profiles_timeout: timedelta = timedelta(seconds=30)
    column_profiles_key: str | None = attrs.field(default=None, repr=False)
    flush_patience: timedelta = DEFAULT_PATIENCE
    flush_timeout: timedelta | None = None  # None: the host's own default.
    lasting_disk: bool = False
    aliases: Mapping[str, str] = attrs.field(factory=dict)
    prefix_aliases: Mapping[str, str] = attrs.field(factory=dict)
    pattern_aliases: Mapping[str, str] = attrs.field(factory=dict)
    redact: tuple[re.Pattern[str], ...] = attrs.field(default=(), repr=False)
    variables: tuple[str, ...] = ()
    fsync: bool = False
    lanes: int = 8
    event_max_size: int = 8 * 2**20
    outbox_max_size: int = 8 * 2**30
    outbox_max_age: timedelta = timedelta(days=30)
    token: str | None = attrs.field(default=None, repr=False)
    beats: bool = True
    beat_every: timedelta = timedelta(seconds=30)
    grace: timedelta = DEFAULT_GRACE
    alert_webhook: str | None = attrs.field(default=None, repr=False)
    alert_slack: str | None = attrs.field(default=None, repr=False)
    ping_url: str | None = attrs.field(default=None, repr=False)
    airflow_token: str | None = attrs.field(default=None, repr=False)
    airflow_user: str | None = None
    airflow_password: str | None = attrs.field(default=None, repr=False)

    file: Path | None = None
    source_entries: object = attrs.field(default=(), repr=False)  # Hosts need none, so `sources` checks them.
    graph_entries: Mapping[str, object] = attrs.field(factory=dict, repr=False)  # See `declarations`.
    transports: tuple[Transport, ...] = attrs.field(default=(), repr=False)  # `url`, or OpenLineage's own.
    client: openlineage.Client = attrs.field(factory=openlineage.Client)

    origins: Mapping[str, str] = attrs.field(factory=dict)  # Setting -> the variable or file that set it.
    errors: tuple[str, ...] = ()
    unaddressed: bool = False  # A backend was probably meant, but a mistake hides which.
    disk_vanishes: bool = False  # In a pod, with no `lasting_disk`: what stays in the outbox is lost.

    @property
    def has_own_url(self) -> bool:
        """Whether `url` was set for us, and not for OpenLineage's integrations."""
        return _is_own_url(self.origins)


class _Option(NamedTuple):
    parse: Callable[[object], Any]
    openlineage: str | None = None  # OpenLineage's variable for the same thing.
    in_file: bool = True
    in_environment: bool = True
    if_unusable: Any = None  # For where the default would do what the user may have meant to forbid.


OPTIONS = {
    "url": _Option(read.parse_url, "OPENLINEAGE_URL"),
    "collector": _Option(read.parse_url),
    "endpoint": _Option(read.parse_endpoint, "OPENLINEAGE_ENDPOINT"),
    "profile": _Option(profiles.parse_profile),
    "lowercase": _Option(profiles.parse_lowercase),
    "api_key": _Option(read.parse_api_key, "OPENLINEAGE_API_KEY", in_file=False),
    "home": _Option(read.parse_folder),
    "namespace": _Option(read.parse_text, "OPENLINEAGE_NAMESPACE"),
    "disabled": _Option(read.parse_switch, "OPENLINEAGE_DISABLED"),
    "shadow": _Option(read.parse_switch, if_unusable=True),
    "job_names": _Option(read.parse_job_names),
    "journal": _Option(read.parse_switch),
    "capture": _Option(read.parse_switch, if_unusable=False),
    "pass_parent": _Option(read.parse_switch, if_unusable=False),
    "child_url": _Option(fallbacks.parse_child_url, if_unusable=fallbacks.OFF),
    "expects": _Option(expectations.parse_expects, in_environment=False),
    "sql_text": _Option(read.parse_sql_text, if_unusable="off"),
    "column_profiles": _Option(read.parse_dataset_patterns),
    "column_profiles_timeout": _Option(read.parse_duration),
    "column_profiles_key": _Option(lambda given: str(given).strip(), in_file=False),
    "flush_patience": _Option(read.parse_duration),
    "flush_timeout": _Option(read.parse_duration),
    "lasting_disk": _Option(read.parse_switch),
    "redact": _Option(read.parse_patterns),
    "variables": _Option(read.parse_names),
    "fsync": _Option(read.parse_switch),
    "lanes": _Option(read.parse_lanes),
    "event_max_size": _Option(read.parse_size),
    "outbox_max_size": _Option(read.parse_size),
    "outbox_max_age": _Option(read.parse_duration),
    "aliases": _Option(read.parse_aliases, in_environment=False),
    "prefix_aliases": _Option(aliases.parse_prefixes, in_environment=False),
    "pattern_aliases": _Option(aliases.parse_patterns, in_environment=False),
    "token": _Option(read.parse_api_key, in_file=False),
    "beats": _Option(read.parse_switch),
    "beat_every": _Option(read.parse_duration),
    "grace": _Option(read.parse_duration),
    "alert_webhook": _Option(read.parse_url),
    "alert_slack": _Option(read.parse_url),
    "ping_url": _Option(read.parse_url),
    "airflow_token": _Option(read.parse_api_key, in_file=False),
    "airflow_user": _Option(read.parse_text),
    "airflow_password": _Option(read.parse_text, in_file=False),
}
# A webhook's URL is its key.
SECRETS = frozenset(
    {"api_key", "token", "alert_webhook", "alert_slack", "ping_url", "airflow_token", "airflow_password"}
    | {"column_profiles_key"}
)


def load(
    environ: Mapping[str, str] = os.environ,
    folder: Path | None = None,
    *,
    with_openlineage_config: bool = True,
    airflow: Section | None = None,
    transport: tuple[str, Transport] | None = None,
) -> Settings:
    """Read the settings, looking for lineage.toml from `folder` (the working folder) upwards.

    `transport` is one that the job itself gives in OpenLineage's terms, after where it does.
    """
    errors: list[str] = []
    path, table, unreadable = None, {}, False
    try:
        path = _find_file(environ, folder)
        table = _read_file(path) if path else {}
    except (OSError, ValueError, RecursionError) as error:
        errors.append(f"cannot read {path or FILE_NAME}: {getattr(error, 'strerror', None) or error}")
        unreadable = True
    errors += [f"{path}: {_unknown_key(key)}" for key in table if key not in _file_keys()]

    values, origins = _read_options(fallbacks.less_the_copy(environ), table, path, errors)
    if "redact" in origins and "redact" not in values:
        values["sql_text"] = "off"  # It is where the patterns would most likely have matched.
    if "home" in values:
        from_file = path and not origins["home"].startswith(PREFIX)
        values["home"] = (path.parent / values["home"] if path and from_file else values["home"]).absolute()

    if values.get("shadow"):  # Else the official integrations in our children would gain a parent.
        values.setdefault("pass_parent", False)

    theirs = (
        openlineage.load(environ, folder, airflow, transport, with_transport=not _is_own_url(origins))
        if with_openlineage_config
        else openlineage.Found()
    )
    errors += theirs.errors
    values.setdefault("variables", theirs.client.variables)
    if theirs.transports is None and not (unreadable or theirs.errors):
        _fall_back(environ, values, origins, errors)
    if theirs.transports is not None:
        transports = theirs.transports
    else:
        transports = (_http(values),) if "url" in values else ()
    unaddressed = not transports and (unreadable or "url" in origins or bool(theirs.errors))
    if disk_vanishes := bool(environ.get(POD_MARKER, "").strip()) and not values.get("lasting_disk"):
        values.setdefault("flush_patience", POD_PATIENCE)
    return Settings(
        **values,
        file=path,
        source_entries=table.get("sources", ()),
        graph_entries={key: table[key] for key in GRAPH_KEYS if key in table},
        transports=transports,
        client=theirs.client,
        origins=origins,
        errors=tuple(errors),
        unaddressed=unaddressed,
        disk_vanishes=disk_vanishes,
    )


def _is_own_url(origins: Mapping[str, str]) -> bool:
    return not origins.get("url", "OPENLINEAGE_URL").startswith("OPENLINEAGE_")


def _read_options(
    environ: Mapping[str, str], table: Mapping[str, object], path: Path | None, errors: list[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for key, option in OPTIONS.items():
        if not (given := next(_candidates(key, environ, table, path), None)):
            continue
        origins[key], raw = given
        try:
            values[key] = option.parse(raw)
        except ValueError as error:
            errors.append(f"{origins[key]} {error}")
            if option.if_unusable is not None:
                values[key] = option.if_unusable
    return values, origins


def _fall_back(
    environ: Mapping[str, str], values: dict[str, Any], origins: dict[str, str], errors: list[str]
) -> None:
    """On a parent's settings. A child that names any destination takes none of them."""
    if origins.keys() & {"url", "collector"}:
        return
    given = fallbacks.given(environ)
    if given.pop(fallbacks.NEEDS_KEY, None) and not values.keys() & {"api_key", "token"}:
        values.setdefault("flush_patience", DEFAULT_PATIENCE)  # A pod's long wait would not bring the key.
    for key in given.keys() - origins.keys():
        origins[key] = fallbacks.PREFIX + key.upper()
        try:
            values.setdefault(key, OPTIONS[key].parse(given[key]))
        except ValueError as error:
            errors.append(f"{origins[key]} {error}")


def _http(values: Mapping[str, Any]) -> Transport:
    return openlineage.http(values["url"], values.get("endpoint"), values.get("api_key"))


def _candidates(
    key: str, environ: Mapping[str, str], table: Mapping[str, object], path: Path | None
) -> Iterator[tuple[str, object]]:
    """Where a setting is given and to what, strongest first. An empty variable counts as unset."""
    option, variable = OPTIONS[key], PREFIX + key.upper()
    if option.in_environment and environ.get(variable, "").strip():
        yield variable, environ[variable]
    if option.in_file and key in table:
        yield f"{path}: {key}", table[key]
    if option.openlineage and environ.get(option.openlineage, "").strip():
        yield option.openlineage, environ[option.openlineage]


def _find_file(environ: Mapping[str, str], folder: Path | None) -> Path | None:
    if named := environ.get(PREFIX + "CONFIG", "").strip():
        return read.parse_folder(named).absolute()
    with suppress(OSError):  # A working folder that is gone or closed to us holds no settings.
        start = (folder or Path()).absolute()
        return next((up / FILE_NAME for up in (start, *start.parents) if (up / FILE_NAME).is_file()), None)
    return None


def _read_file(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:  # Late, since a Spark bundle that a newer Python has made lacks it.
        import tomli as tomllib

    table = tomllib.loads(read.read_text(path))
    return read.folded_keys(table)


def _file_keys() -> list[str]:
    return [*(key for key, option in OPTIONS.items() if option.in_file), "sources", *GRAPH_KEYS]


def _unknown_key(key: str) -> str:
    if key in OPTIONS:
        return f"{key} is a secret and does not belong in a file; set {PREFIX}{key.upper()}"
    return f"unknown setting {key!r}{read.did_you_mean(key, _file_keys())}"
