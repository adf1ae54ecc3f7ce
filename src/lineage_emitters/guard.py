"""Keeps our failures away from the host, and on the record."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lineage_emitters.model import Gap, GapKind
from lineage_emitters.redaction import redact, redact_error

MAX_DETAIL = 500

log = logging.getLogger("lineage_emitters")

problems: Counter[str] = Counter()  # How often each cause has come up in this process.


def warn(cause: str, message: str) -> None:
    """Count a problem, and tell the user the first time that its cause comes up."""
    problems[cause] += 1
    if problems[cause] == 1:
        log.warning("lineage-emitters: %s", " ".join(redact(message).split()))


def spelled_out(error: BaseException) -> str:
    """An error's kind and text, not yet redacted."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # noqa: BLE001  Its `__str__` is somebody else's code.
        return type(error).__name__


def describe(error: Exception) -> str:
    """An error's kind and text, short and fit to store."""
    return redact_error(spelled_out(error)[: MAX_DETAIL * 10])[:MAX_DETAIL]


@contextmanager
def shielded(step: str, gaps: list[Gap] | None = None) -> Iterator[None]:
    """Swallow any error in `step` with one warning. If lineage is lost by it, say so in `gaps`."""
    try:
        yield
    except Exception as error:  # noqa: BLE001  Not BaseException: Airflow's task timeout must get through.
        message = f"could not {step}: {describe(error)}"
        warn(step, f"{message}. The job goes on; its lineage may be incomplete.")
        if gaps is not None and not any(gap.message.startswith(f"could not {step}:") for gap in gaps):
            gaps.append(Gap(GapKind.INTERNAL_ERROR, message))
