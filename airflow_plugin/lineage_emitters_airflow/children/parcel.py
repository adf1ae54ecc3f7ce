"""What a task hands down, as variables or as Spark's properties, less what the user has set."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import attrs

from lineage_emitters import config
from lineage_emitters.config import fallbacks, profiles
from lineage_emitters.context.runs import CONTEXT_VARIABLE, FALLBACK_VARIABLE, to_environment, to_spark_conf
from lineage_emitters.model import Parent
from lineage_emitters.redaction import public_url, redact

MAX_DEPTH = 20
PROVIDERS_FLAG = "openlineage_inject_parent_job_info"  # An argument of the providers' operators.

_SPARK_FALLBACK = "spark.lineageEmitters.fallback"
_SPARK_ROOT = "spark.openlineage.rootParent"
_PARENT = re.compile(r"spark\.openlineage\.(parent|context)|\bOPENLINEAGE_(CONTEXT|PARENT_ID)\b")
_DESTINATION = re.compile(
    r"LINEAGE_EMITTERS_(URL|ENDPOINT|COLLECTOR|API_KEY|TOKEN|CONFIG)"
    r"|OPENLINEAGE_(URL|ENDPOINT|API_KEY|CONFIG|_TRANSPORT.*)"
)


@attrs.frozen
class Parcel:
    parent: Parent
    settings: config.Settings
    run_conf: Any = None  # Of the task's own DAG run.
    consents: bool = False  # The user has asked the provider to pass the parent.
    misses: list[str] = attrs.field(factory=list)  # Why a part of what the task launches was left out.

    def context(self, names: Collection[str]) -> dict[str, str]:
        """For an environment that already has these `names`."""
        return {} if any(map(_PARENT.fullmatch, names)) else to_environment(self.parent)

    def variables(self, names: Collection[str], *, has_unseen: bool = False) -> dict[str, str]:
        """`has_unseen`: it takes further variables from elsewhere, which ours would replace."""
        added = self.context(names)
        if added and has_unseen:
            added = {FALLBACK_VARIABLE: added[CONTEXT_VARIABLE]}
        if not any(name == fallbacks.URL_VARIABLE or name.startswith(fallbacks.PREFIX) for name in names):
            handed = for_children(self.settings)
            added |= {fallbacks.PREFIX + key.upper(): value for key, value in handed.items()}
            is_free = not has_unseen and not any(map(_DESTINATION.fullmatch, names))
            if is_free and "url" in handed and fallbacks.NEEDS_KEY not in handed:
                added |= {fallbacks.URL_VARIABLE: handed["url"], fallbacks.COPIED: "1"}
        return {name: value for name, value in added.items() if name not in names}

    def properties(self, *given: Any) -> dict[str, str]:
        """`given` is all that the user says of this one application, in any shape."""
        text, added = "\n".join(_texts(given, 0)), dict[str, str]()
        if not _PARENT.search(text):
            ours = to_spark_conf(self.parent).items()
            added = {key: value for key, value in ours if not (_SPARK_ROOT in key and _SPARK_ROOT in text)}
        if _SPARK_FALLBACK not in text:
            handed = for_children(self.settings).items()
            added |= {_SPARK_FALLBACK + key.title().replace("_", ""): value for key, value in handed}
        return added


def _texts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth < MAX_DEPTH and isinstance(value, Mapping | list | tuple):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(each, depth + 1)


def for_children(settings: config.Settings) -> dict[str, str]:
    """Where a child on another machine should send, and in what form, if we know of such a place."""
    if settings.child_url == fallbacks.OFF:
        return {}
    ours: Mapping[str, Any] = next((each for each in settings.transports if each["type"] == "http"), {})
    found = {"collector": _reachable(settings.collector)}
    if settings.child_url:
        found["url"] = public_url(settings.child_url)
    elif url := _reachable(ours.get("url")):
        found |= _form(ours, settings) | {"url": url}
    if not any(found.values()):
        return {}
    addresses = filter(None, (ours.get("url"), ours.get("endpoint"), settings.collector, settings.child_url))
    needs_key = settings.token or ours.get("auth") or ours.get("custom_headers")
    found |= {
        "namespace": settings.namespace or "",
        "sql_text": settings.sql_text if settings.sql_text != "full" else "",
        fallbacks.NEEDS_KEY: "true"
        if needs_key or any(each != public_url(each) for each in addresses)
        else "",
    }
    return {key: value for key, value in found.items() if value}


def _form(transport: Mapping[str, Any], settings: config.Settings) -> dict[str, str]:
    """The child must name a table as we do."""
    endpoint = public_url(transport.get("endpoint") or "")
    own = profiles.Profile(settings.profile, settings.lowercase)
    profile = own.for_transport(transport, f"{transport['url']}/{endpoint}")
    return {
        "endpoint": endpoint,
        "profile": profile.name if profile.name != profiles.PLAIN or own.name == profiles.PLAIN else "",
        "lowercase": ",".join(profile.lowercase),
    }


def _reachable(given: str | None) -> str:
    """Empty for an address that means another thing on another machine, or whose path holds a secret."""
    url = public_url(given or "")
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        is_local = address.is_loopback or address.is_unspecified
    except ValueError:
        is_local = host.rpartition(".")[2] == "localhost"
    return "" if is_local or redact(url) != url else url
