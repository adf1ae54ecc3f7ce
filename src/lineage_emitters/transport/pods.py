"""A disk that vanishes with its pod: how long a process may wait there, and what it says of its losses."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from lineage_emitters.config import PREFIX, Settings
from lineage_emitters.config.settings import POD_PATIENCE
from lineage_emitters.events.wire import at
from lineage_emitters.guard import warn
from lineage_emitters.phrases import counted
from lineage_emitters.transport.outbox import Outbox

MIN_TIMEOUT = POD_PATIENCE + timedelta(seconds=1)  # Still under the 20 s that Airflow leaves a task.
MAX_COUNTED = 10_000
MAX_NAMED = 10
MAX_NAME = 200

LASTING_CURE = f"put {PREFIX}HOME on a volume that outlives the pod and set {PREFIX}LASTING_DISK=true"
CURES = f"Send to a relay (`lineage-emitters serve --forward URL`), or {LASTING_CURE}."


def time_to_wait(settings: Settings, hosts_own: timedelta) -> timedelta:
    """The limit on a whole wait. A host's own is short because it counts on a later process."""
    return settings.flush_timeout or (max(hosts_own, MIN_TIMEOUT) if settings.disk_vanishes else hosts_own)


def warn_of_loss(outbox: Outbox, reason: str) -> None:
    """The log is all that will be left of these events, so it names them."""
    count, named = 0, list[str]()
    with suppress(OSError):
        count, named = outbox.count(MAX_COUNTED), list(_summaries(outbox))
    if count:
        amount = "at least " * (count >= MAX_COUNTED) + counted(count, "event")
        more = f", and {count - len(named):,} more" * (count > len(named))
        warn(
            f"lose {amount} for {outbox.destination} with the pod",
            f"{amount} for {outbox.destination} could not be delivered ({reason}), and will be lost when "
            f"this pod ends: {', '.join(named)}{more}. {CURES}",
        )


def _summaries(outbox: Outbox) -> Iterator[str]:
    for name in islice(outbox.pending.names(), MAX_NAMED):
        with suppress(OSError, ValueError, RecursionError):
            event = json.loads(outbox.pending.read(name))
            subject, run = at(event, "job", "name") or at(event, "dataset", "name"), at(event, "run", "runId")
            summary = f"{at(event, 'eventType') or 'an event'} of {subject}" + f" (run {run})" * bool(run)
            yield "".join(filter(str.isprintable, summary[:MAX_NAME]))
