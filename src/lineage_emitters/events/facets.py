"""Facets, as plain JSON. Each of our own has a JSON schema in `schemas/`."""

from __future__ import annotations

from lineage_emitters import __version__
from lineage_emitters.events.wire import at

PRODUCER = f"urn:lineage-emitters:{__version__}"
SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs"
SHADOW = "lineageEmitters_shadow"


def is_ours(producer: object) -> bool:
    """Of any version."""
    return isinstance(producer, str) and producer.startswith("urn:lineage-emitters:")


def is_shadow(event: object) -> bool:
    """Whether it was made in a trial, and so is for our collector alone."""
    return at(event, "run", "facets", SHADOW) is not None


def standard(name: str, version: str, /, **fields: object) -> dict[str, object]:
    """One of the spec's facets. If its schema is in a file of another name, that follows the version."""
    file = version if "/" in version else f"{version}/{name}"
    schema = f"https://openlineage.io/spec/facets/{file}.json#/$defs/{name}"
    return {"_producer": PRODUCER, "_schemaURL": schema, **fields}


def own(name: str, /, **fields: object) -> dict[str, object]:
    """`name` is that of its schema, less `LineageEmitters`."""
    schema = f"urn:lineage-emitters:facets:1-0-0:LineageEmitters{name}"
    return {"_producer": PRODUCER, "_schemaURL": schema, **fields}
