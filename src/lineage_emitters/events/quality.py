"""The results of data tests, as the spec's facets. Older openlineage-python lacks most of their fields."""

from __future__ import annotations

from datetime import datetime

import attrs

from lineage_emitters.events.facets import standard
from lineage_emitters.events.wire import time_text
from lineage_emitters.model import Facets


@attrs.frozen(kw_only=True)
class Assertion:
    name: str
    kind: str  # Such as `unique` or `freshness`.
    success: bool  # Whether it found nothing wrong, whatever its severity.
    severity: str  # `error` or `warn`.
    column: str | None = None
    description: str | None = None
    expected: str | None = None
    actual: str | None = None


def of_input(assertion: Assertion, last_updated: datetime | None = None) -> Facets:
    """For the dataset that was tested."""
    listed = {"assertion": assertion.kind, "success": assertion.success, "column": assertion.column}
    facets = {
        "dataQualityAssertions": standard(
            "DataQualityAssertionsDatasetFacet",
            "1-1-0",
            assertions=[listed | _shared(assertion)],
        )
    }
    if last_updated:
        facets["dataQualityMetrics"] = standard(
            "DataQualityMetricsInputDatasetFacet",
            "1-0-3",
            lastUpdated=time_text(last_updated),
            columnMetrics={},
        )
    return facets


def of_run(assertion: Assertion) -> Facets:
    """For the run, so that a test of something that is no dataset has a result too."""
    listed = {"type": assertion.kind, "status": "pass" if assertion.success else "fail"}
    return {"test": standard("TestRunFacet", "1-0-1", tests=[listed | _shared(assertion)])}


def _shared(assertion: Assertion) -> dict[str, str | None]:
    return {key: getattr(assertion, key) for key in ("name", "severity", "description", "expected", "actual")}
