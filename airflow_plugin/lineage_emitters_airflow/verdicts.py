"""What a state in Airflow's records means for a run that did not end itself."""

from __future__ import annotations

from lineage_emitters.model import State
from lineage_emitters.reconciler import Verdict

DELETED = Verdict(State.ABORT, "it was deleted from Airflow")
CLEARED = Verdict(State.ABORT, "it was cleared, and starts again as another run")

_STOPPED = Verdict(State.ABORT, "Airflow stopped it, as it does when the DAG run times out")
_OF_STATES = {
    "success": Verdict(State.COMPLETE, "Airflow has it as a success"),
    "failed": Verdict(
        State.FAIL, "Airflow has it as failed: it was killed, marked by hand or ended by its trigger"
    ),
    "up_for_retry": Verdict(State.FAIL, "Airflow has it as failed, and will try again"),
    "upstream_failed": _STOPPED,
    "skipped": _STOPPED,
    "removed": DELETED,
    "restarting": CLEARED,
    None: CLEARED,
}


def of_state(state: str | None, *, by_itself: bool = False) -> Verdict | None:
    """None while the run goes on. `by_itself`: the task or its trigger chose the state."""
    if state == "skipped" and by_itself:
        return Verdict(State.COMPLETE, "it skipped itself")
    return _OF_STATES.get(state)
