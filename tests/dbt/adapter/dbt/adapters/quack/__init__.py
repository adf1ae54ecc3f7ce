"""DuckDB under a name that the hook does not know, so that it must go through dbt's general methods."""

import atexit
from dataclasses import dataclass
from pathlib import Path

from dbt.adapters.base import AdapterPlugin
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.duckdb import DuckDBAdapter, DuckDBConnectionManager, DuckDBCredentials


@dataclass
class Credentials(DuckDBCredentials):
    host: str = ""

    @property
    def type(self):
        return "quack"


class Connections(DuckDBConnectionManager):
    TYPE = "quack"

    @classmethod
    def get_response(cls, cursor):
        """Like many adapters, it does not say how many rows were written."""
        return AdapterResponse(_message="OK")


class QuackAdapter(DuckDBAdapter):
    ConnectionManager = Connections


atexit.register(Connections.close_all_connections)  # Left open, DuckDB 1 crashes as Python exits.

Plugin = AdapterPlugin(QuackAdapter, Credentials, str(Path(__file__).parent), ["duckdb"], "dbt_quack")
