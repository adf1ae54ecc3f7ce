"""How a query ended, from its error; and an application, from what began the JVM's shutdown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from lineage_emitters.model import Failure, State

_CANCELLED = re.compile(r"SPARK_JOB_CANCELLED|\bJob \d+ cancelled|^InterruptedException")


class Outcome(NamedTuple):
    state: State
    failure: Failure | None = None
    is_certain: bool = True


def judge(
    evidence: Mapping[str, Any] | None,
    last_error: str | None,
    *,
    sql_exit: int | None = None,
    is_script: bool = False,
) -> Outcome:
    """`last_error` is that of the last query, if it failed. The job may have caught it.

    Only spark-sql gives a true exit code, and only in Spark 4. A script of its stops at its first error.
    """
    if evidence is None:
        return failed("the driver was killed, or died without shutting down")
    thread, frames = evidence["thread"], evidence.get("frames", [])
    if error := evidence.get("error"):
        return failed(error)
    if thread.startswith("SIG"):
        return Outcome(State.ABORT)
    # spark-submit exits from `doSubmit` itself only to pass on the failure of a Python or R job.
    callers = [frame for frame in frames if "SparkSubmit" in frame and "exitFn" not in frame]
    has_stopped = bool(is_script and last_error and sql_exit is None)
    if sql_exit or has_stopped or (callers and callers[0].endswith(".doSubmit")):
        cause = f" Its last query failed with {last_error}" if last_error else " See the job's own output."
        return failed(f"the job exited with an error.{cause}")
    return Outcome(State.COMPLETE, is_certain=thread == "DestroyJavaVM" or sql_exit == 0)


def of_query(error: str | None) -> Outcome:
    if error is None:
        return Outcome(State.COMPLETE)
    return failed(error)._replace(state=State.ABORT) if _CANCELLED.search(error) else failed(error)


def failed(message: str) -> Outcome:
    return Outcome(State.FAIL, Failure(message=message, language="java"))
