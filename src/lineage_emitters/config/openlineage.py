"""OpenLineage's own configuration, openlineage.yml and `OPENLINEAGE__*`, read by its client's rules.

The client itself is not asked: building one writes to `os.environ` and opens connections.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from lineage_emitters.config import airflow, profiles
from lineage_emitters.config.values import parse_endpoint, parse_names, parse_url, read_text

Transport = Mapping[str, Any]  # A `transport` section, but never a composite one.

OURS = "lineage_emitters.OutboxTransport"
MAX_DESTINATIONS = 16
_PREFIX = "OPENLINEAGE__"
_REQUIRED = {"kafka": ("topic", "config"), "file": ("log_file_path",)}


@attrs.frozen
class Client:
    """What OpenLineage's client would do to events before its transport gets them."""

    filters: tuple[re.Pattern[str], ...] = ()
    job_tags: Mapping[str, str] = attrs.field(factory=dict)
    run_tags: Mapping[str, str] = attrs.field(factory=dict)
    variables: tuple[str, ...] = ()

    def filters_out(self, job_name: str) -> bool:
        return any(pattern.match(job_name) for pattern in self.filters)


@attrs.frozen
class Found:
    transports: tuple[Transport, ...] | None = None  # None: it names no transport.
    client: Client = attrs.field(factory=Client)
    errors: tuple[str, ...] = ()


def http(url: str, endpoint: str | None = None, api_key: str | None = None) -> Transport:
    auth = {"auth": {"type": "api_key", "apiKey": api_key}} if api_key else {}
    return {"type": "http", "url": url, **({"endpoint": endpoint} if endpoint else {}), **auth}


def load(
    environ: Mapping[str, str],
    folder: Path | None,
    of_airflow: airflow.Section | None,
    of_job: tuple[str, Transport] | None = None,
    *,
    with_transport: bool,
) -> Found:
    errors: list[str] = []
    config, origin = _from_variables(environ), f"{_PREFIX}*"
    if path := _find_file(environ, folder):
        try:
            config, origin = _merged(config, _read_file(path)), str(path)  # Their file beats their variables.
        except (OSError, ValueError, RecursionError) as error:
            errors.append(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")
    try:
        given = (of_airflow or airflow.find(environ)).config(_read_file)
        if given.get("transport"):  # Whole, since the keys of two transports make no third.
            config, origin = {**config, "transport": {}}, airflow.ORIGIN
        config = _merged(config, given)
    except (ValueError, RecursionError) as error:
        errors += [f"{airflow.ORIGIN}: {error}"] * with_transport
    if of_job:
        origin, config = of_job[0], {**config, "transport": dict(of_job[1])}
    section, transports, problems = config.get("transport") if with_transport else None, None, list[str]()
    if isinstance(section, dict) and section.get("type"):
        transports = tuple(flattened(section, environ, problems))
    elif section and not environ.get("OPENLINEAGE_URL"):
        problems.append("transport must be a section with a type")
    filters = tuple(_filters(config.get("filters"), problems))
    client = Client(filters, _tags(config, "job"), _tags(config, "run"), _variables(config))
    return Found(transports, client, (*errors, *(f"{origin}: {problem}" for problem in problems)))


def flattened(section: Transport, environ: Mapping[str, str], problems: list[str]) -> list[Transport]:
    """The destinations of a `transport` section. One that cannot be used is left out, and described."""
    found: list[Transport] = []
    work, visits = [section], 0
    while work:
        each, visits = work.pop(), visits + 1
        kind = each.get("type") if isinstance(each, Mapping) else None
        if isinstance(kind, str) and "." not in kind:  # Not a class, whose letter case matters.
            each = {**each, "type": (kind := kind.strip().lower())}
        if visits > 4 * MAX_DESTINATIONS or len(found) == MAX_DESTINATIONS:  # YAML can also hold a cycle.
            problems.append(f"transport has more than {MAX_DESTINATIONS} destinations")
            break
        if kind == "composite":
            work += reversed(_members(each, environ if visits == 1 else {}))
        elif kind != "noop":
            try:
                found.append(_checked(each, kind, environ))
            except ValueError as error:
                problems.append(f"transport {error}")
    for each in found:
        problems += [f"transport {mistake}" for mistake in profiles.mistakes_in(each)]
    return found


def _members(composite: Transport, environ: Mapping[str, str]) -> list[Any]:
    members = composite.get("transports") or {}
    if isinstance(members, Mapping):
        aliased = {"default_http": {"type": "http"}} if environ.get("OPENLINEAGE_URL") else {}
        members = [each for each in {**aliased, **members}.values() if each]
    members = list(members) if isinstance(members, list) else [None]
    if composite.get("continue_on_success", True) is False:  # The rest are for when the first fails; we wait.
        return [max(members, key=_priority)] if members else []
    return members


def _priority(member: object) -> int:
    given = str(member.get("priority", 0)) if isinstance(member, Mapping) else ""
    return int(given) if re.fullmatch(r"-?[0-9]{1,9}", given) else 0


def _checked(section: Transport, kind: object, environ: Mapping[str, str]) -> Transport:
    if not isinstance(kind, str):
        raise ValueError("has an entry without a type")
    if kind in ("http", "async_http", OURS):
        if not section.get("url") and (url := environ.get("OPENLINEAGE_URL")):
            section = {
                **http(url, environ.get("OPENLINEAGE_ENDPOINT"), environ.get("OPENLINEAGE_API_KEY")),
                **section,
            }
        try:
            parse_endpoint(section.get("endpoint") or "/")
            return {**section, "type": "http", "url": parse_url(section.get("url") or "none")}
        except ValueError as error:
            raise ValueError(f"url or endpoint {error}") from None
    if missing := [key for key in _REQUIRED.get(kind, ()) if not section.get(key)]:
        raise ValueError(f"{kind} needs {' and '.join(missing)}")
    if kind == "kafka" and not isinstance(section["config"], Mapping):
        raise ValueError("kafka needs config to be a section")
    return section


def _filters(listed: Any, problems: list[str]) -> Iterator[re.Pattern[str]]:
    for number, each in enumerate(listed if isinstance(listed, list) else [listed] * bool(listed), 1):
        try:
            exact = {"exact": True, "regex": False}[each["type"]]
            yield re.compile(re.escape(each["match"]) + r"\Z" if exact else each["regex"])
        except (LookupError, TypeError, re.error, OverflowError, RecursionError):
            problems.append(
                f"filter {number} needs `type: exact` and a match, or `type: regex` and a valid regex"
            )


def _tags(config: Mapping[str, Any], on: str) -> dict[str, str]:
    tags = config["tags"].get(on) if isinstance(config.get("tags"), dict) else None
    given = tags.items() if isinstance(tags, dict) else ()
    return {
        str(key): json.dumps(value) if isinstance(value, bool) else str(value)
        for key, value in given
        if isinstance(value, str | int | float) and value != ""
    }


def _variables(config: Mapping[str, Any]) -> tuple[str, ...]:
    with suppress(ValueError, AttributeError):
        return parse_names(config.get("facets", {}).get("environment_variables", []))
    return ()


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    # In reverse, so that a variable for a whole section replaces those for its keys.
    for name in sorted((name for name in environ if name.startswith(_PREFIX)), reverse=True):
        *sections, key = name.removeprefix(_PREFIX).lower().split("__")
        holder = config
        for section in sections:
            if not isinstance(holder.get(section), dict):
                holder[section] = {}
            holder = holder[section]
        holder[key] = _value(environ[name])
    return config


def _value(text: str) -> object:
    """JSON where it is that. Not a number that would read back differently, as the key `1e3` would."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if not isinstance(value, int | float) or json.dumps(value) == text.strip():
            return value
    return text


def _find_file(environ: Mapping[str, str], folder: Path | None) -> Path | None:
    user = Path(environ.get("HOME") or os.path.expanduser("~"), ".openlineage")  # noqa: PTH111  It never raises.
    for path in (
        environ.get("OPENLINEAGE_CONFIG"),
        (folder or Path()) / "openlineage.yml",
        user / "openlineage.yml",
    ):
        with suppress(OSError):
            if path and Path(path).is_file():
                return Path(path).absolute()
    return None


def _read_file(path: Path) -> dict[str, Any]:
    import yaml

    try:
        content = yaml.safe_load(read_text(path)) or {}
    except yaml.YAMLError as error:  # Its own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(content, dict):
        raise ValueError("it has no sections")
    return content


def _merged(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(weaker)
    for key, value in stronger.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else value
    return merged
