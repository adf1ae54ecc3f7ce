"""What dbt says of one node that has run, whether we watched it or read it in run_results.json."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import attrs

from dbt_lineage_emitters.transcript import Sent
from lineage_emitters.model import Gap

FAILED = ("error", "fail", "runtime error", "partial success")
TESTED = ("pass", "warn", "fail")  # The test's query ran.
NOT_RUN = ("skipped", "no-op", "reused")

Window = tuple[datetime, datetime]


@attrs.frozen(kw_only=True)
class Result:
    status: str
    message: str | None = None
    code: str | None = None  # Compiled. None: it did not get so far.
    wrote: bool = False  # Whether its own relation was written, which a failed node's can be.
    is_clone: bool = False
    existed: bool | None = None  # Whether that relation did before.
    rebuilds: bool = False  # An incremental model is made anew.
    response: Mapping[str, Any] = attrs.field(factory=dict)  # The adapter's, to the main statement.
    failures: int | None = None
    sent: tuple[Sent, ...] = ()  # What was committed, beside the compiled code.
    query_ids: tuple[str, ...] = ()
    window: Window | None = None  # Of a microbatch model's batch.
    loaded_at: datetime | None = None  # The newest row of a source,
    age: float | None = None  # and its age in seconds.
    gaps: tuple[Gap, ...] = ()
