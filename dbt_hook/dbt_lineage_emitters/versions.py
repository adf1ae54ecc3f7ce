"""Which versions of dbt load the hook. It imports nothing of dbt's, so any of them can be told."""

from __future__ import annotations

import re


def refusal(version: str) -> str | None:
    number = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if number < (1, 8):
        return f"dbt {version} is not supported, so no lineage is sent. Install dbt-core 1.8 or later."
    if number >= (2,):
        return f"dbt {version} loads no plugin. Run `lineage-emitters import dbt target` after it."
    return None
