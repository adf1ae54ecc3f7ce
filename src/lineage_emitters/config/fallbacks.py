"""Settings that a parent hands to a child on another machine, which holds to its own if it has any.

Each is a variable, `LINEAGE_EMITTERS_FALLBACK_<KEY>`, and so also a key of Spark's.
"""

from __future__ import annotations

from collections.abc import Mapping

from lineage_emitters.config.values import parse_url

PREFIX = "LINEAGE_EMITTERS_FALLBACK_"
KEYS = ("url", "endpoint", "profile", "lowercase", "collector", "namespace", "sql_text")
NEEDS_KEY = "needs_key"  # The parent shows a key there, which it has not handed down.
COPIED = PREFIX + "COPIED"  # The parent has also set the URL's own variable.
URL_VARIABLE = "LINEAGE_EMITTERS_URL"
OFF = "off"


def less_the_copy(environ: Mapping[str, str]) -> Mapping[str, str]:
    """A URL that the parent has set is no choice of the child's, whichever variable holds it."""
    if environ.get(COPIED) and environ.get(URL_VARIABLE) == environ.get(PREFIX + "URL"):
        return {name: value for name, value in environ.items() if name != URL_VARIABLE}
    return environ


def without(environ: Mapping[str, str]) -> Mapping[str, str]:
    """For a process that names its backend in a way that the settings do not know of."""
    return {name: value for name, value in less_the_copy(environ).items() if not name.startswith(PREFIX)}


def given(environ: Mapping[str, str]) -> dict[str, str]:
    values = {key: environ.get(PREFIX + key.upper(), "").strip() for key in (*KEYS, NEEDS_KEY)}
    return {key: value for key, value in values.items() if value}


def parse_child_url(value: object) -> str:
    if value is False or str(value).strip().lower() == OFF:
        return OFF
    try:
        return parse_url(value)
    except ValueError as error:
        raise ValueError(f'{error}, or "{OFF}"') from None
