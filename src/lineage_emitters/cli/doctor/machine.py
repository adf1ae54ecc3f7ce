"""Checks the settings, the destinations and the outbox."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from lineage_emitters.cli.errors import CommandError, checked
from lineage_emitters.config import SECRETS, Settings, sources
from lineage_emitters.config.openlineage import Transport
from lineage_emitters.config.settings import OPTIONS
from lineage_emitters.config.values import format_duration, format_size
from lineage_emitters.redaction import MASK, public_url
from lineage_emitters.transport import upkeep
from lineage_emitters.transport.collector_client import CollectorClient, CollectorError, NotOurs, collector_of
from lineage_emitters.transport.destinations.choice import destinations_of

Result = Literal["ok", "note", "problem", "mistake"]  # A mistake is one in the settings.


class Check(NamedTuple):
    subject: str
    result: Result
    message: str


def _result(is_well: bool | None) -> Result:
    return "note" if is_well is None else "ok" if is_well else "problem"


def shown_settings(settings: Settings) -> list[dict[str, str | None]]:
    return [
        {
            "name": key,
            "value": _shown(key, getattr(settings, key)),
            "origin": settings.origins.get(key, "default").removesuffix(f": {key}"),
        }
        for key in OPTIONS
    ]


def _shown(key: str, value: object) -> str | None:
    if value is None or value in ((), {}):
        return None
    if key in (*SECRETS, "redact"):  # A pattern can spell the secret out.
        return MASK
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, dict) and key == "expects":
        return ", ".join(f"{task} = {' and '.join(children)}" for task, children in value.items())
    if isinstance(value, dict) and key.endswith("_aliases"):  # These are refused if they hold a credential.
        return ", ".join(f"{name} = {alias}" for name, alias in value.items())
    if isinstance(value, dict):
        return ", ".join(f"{public_url(name)} = {public_url(alias)}" for name, alias in value.items())
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and key.endswith("_size"):
        return format_size(value)
    return public_url(str(value)) if key in ("url", "collector", "endpoint", "child_url") else str(value)


def of_settings(settings: Settings) -> Iterator[Check]:
    try:
        count = len(sources.declared(checked(settings)))
    except (CommandError, sources.SourceError) as error:
        yield from (Check("settings", "mistake", line) for line in str(error).split("\n"))
    else:
        found = f"{settings.file}, with {count} sources" if settings.file else "there is no lineage.toml"
        yield Check("settings", "ok", found)
    if settings.disabled:
        yield Check("settings", "problem", f"{settings.origins['disabled']} switches everything off")


def of_backends(settings: Settings) -> Iterator[Check]:
    backends, extra = destinations_of(settings)
    collector = collector_of(settings)
    if settings.shadow:
        yield from _of_shadow(settings, collector)
        return
    if not (settings.transports or extra):
        result: Result = "note" if settings.journal else "problem"
        where = "to the journal alone" if settings.journal else "nowhere, as the journal is off"
        yield Check("backend", result, f"none is set, so events go {where}. Set LINEAGE_EMITTERS_URL.")
    is_reachable = True
    for destination in backends:
        is_well, detail = destination.check()
        is_reachable &= is_well is not False or destination.config != collector
        is_ours = settings.url and destination.config.get("url") == settings.url
        origin = "" if is_ours else " (from OpenLineage's own settings)"
        yield Check(destination.name + origin, _result(is_well), detail)
    if collector and is_reachable:
        yield _of_collector(CollectorClient(collector), is_named=bool(settings.collector))


def _of_shadow(settings: Settings, collector: Transport | None) -> Iterator[Check]:
    asked = collector and _of_collector(CollectorClient(collector), is_named=bool(settings.collector))
    reached = {"our collector": asked and asked.result != "note", "the journal": settings.journal}
    where = " and ".join(name for name, is_reached in reached.items() if is_reached)
    if where:
        yield Check("shadow", "note", f"our events go only to {where}, and no other backend gets them")
    else:
        yield Check("shadow", "problem", "our events go nowhere. Set LINEAGE_EMITTERS_COLLECTOR.")
    yield from [asked] if asked else ()


def _of_collector(collector: CollectorClient, *, is_named: bool) -> Check:
    try:
        answer = collector.ask("GET", "api/v1/status")
    except NotOurs as error:
        return Check(
            "collector", "problem" if is_named else "note", f"{error}, so no beat is sent and nothing alerts"
        )
    except CollectorError as error:
        return Check("collector", "problem", str(error))
    version, expected = answer["collector"]["version"], answer["coverage"]["expected"]
    return Check("collector", "ok", f"{collector.name} is version {version}, and expects {expected} sources")


def of_outbox(settings: Settings) -> Iterator[Check]:
    try:
        statuses = upkeep.statuses(settings)
    except OSError as error:
        yield Check("outbox", "problem", f"it cannot be read: {error}")
        return
    troubled = [each for each in statuses if each.waiting or each.dead_letters or each.losses]
    yield from map(_of_troubled_outbox, troubled)
    if not troubled:
        yield Check("outbox", "ok", f"nothing waits in {settings.home}")


def _of_troubled_outbox(outbox: upkeep.Status) -> Check:
    facts = []
    if outbox.waiting:
        why = f" ({outbox.last_error})" if outbox.last_error else ""
        facts.append(f"{outbox.waiting} events wait since {outbox.oldest}{why}")
    if outbox.dead_letters:
        facts.append(f"{outbox.dead_letters} were refused")
    if outbox.losses:
        facts.append(f"{sum(outbox.losses.values())} were lost")
    message = f"for {outbox.destination}, {', '.join(facts)}. See `lineage-emitters outbox`."
    return Check("outbox", "problem" if outbox.last_error or outbox.dead_letters else "note", message)
