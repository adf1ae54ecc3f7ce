"""Airflow, Spark and dbt report what they really did, as one OpenLineage graph.

The public API is what `__all__` lists. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lineage_emitters.gating import Blocked, GateResult, gate
    from lineage_emitters.script import TrackedRun, track
    from lineage_emitters.transport.for_clients import OutboxTransport

__version__ = "0.1.0"
__all__ = ["Blocked", "GateResult", "OutboxTransport", "TrackedRun", "__version__", "gate", "track"]

_MODULES = {
    "OutboxTransport": "transport.for_clients",
    **dict.fromkeys(("TrackedRun", "track"), "script"),
    **dict.fromkeys(("Blocked", "GateResult", "gate"), "gating"),
}


def __getattr__(name: str) -> type:
    """Late, so that importing us loads nothing heavy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found: type = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return found
