"""Names in double quotes, which DuckDB, Postgres and Snowflake all read alike."""

from __future__ import annotations


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def identifier(*parts: str | None) -> str:
    return ".".join(quoted_name(part) for part in parts if part)
