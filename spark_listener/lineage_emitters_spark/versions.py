"""Which versions of Spark have the plans that we know."""

from __future__ import annotations

import re


def refusal(version: str) -> str | None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (3, 5):
        return f"Spark {version} is not supported, so lineage may be incomplete. Install 3.5 or 4."
    return None
