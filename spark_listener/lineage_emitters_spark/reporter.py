"""The emitter, for runs that end in an `Outcome` and may be rebuilt after the fact."""

from __future__ import annotations

from collections import deque
from datetime import datetime

import attrs

from lineage_emitters.emitter import Emitter
from lineage_emitters.model import Facets, Lineage, Run
from lineage_emitters_spark.outcomes import Outcome

RECENT = 100  # Ended runs that a repeated fact does not open again.


@attrs.define
class Reporter:
    emitter: Emitter
    marks: Facets = attrs.field(factory=dict)  # Run facets for every event.
    runs: int = 0  # Those that it has sent an end for.
    open: dict[str, Run] = attrs.field(factory=dict)  # By id, in the order in which they started.
    _ended: deque[str] = attrs.field(factory=lambda: deque(maxlen=RECENT), init=False)

    def start(self, run: Run, at: datetime) -> None:
        if run.id not in self._ended:
            self.open[run.id] = run
            self.emitter.start(run, self._marked(Lineage()), at=at)

    def update(self, run: Run, lineage: Lineage, at: datetime) -> None:
        self.emitter.update(run, self._marked(lineage), at=at)

    def finish(self, run: Run, outcome: Outcome, lineage: Lineage, at: datetime | None) -> None:
        if self.open.pop(run.id, None) is None and run.id in self._ended:
            return
        self._ended.append(run.id)
        self.runs += not self.emitter.is_muted
        self.emitter.finish(run, outcome.state, self._marked(lineage), failure=outcome.failure, at=at)

    def _marked(self, lineage: Lineage) -> Lineage:
        return (
            attrs.evolve(lineage, run_facets={**lineage.run_facets, **self.marks}) if self.marks else lineage
        )
