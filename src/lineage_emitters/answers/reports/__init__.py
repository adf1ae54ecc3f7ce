"""The reports over a period: `slo`, `cost`, `coverage` and `audit`."""

from lineage_emitters.answers.reports.kinds import PARAMETERS, report

__all__ = ["PARAMETERS", "report"]
