"""The collector's replies. An error is `{"error": reason}`."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from lineage_emitters.answers import Unanswerable, Unknown
from lineage_emitters.collector.bodies import busy
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.config.sources import SourceError
from lineage_emitters.events.parsing import Invalid, TooLarge
from lineage_emitters.events.quick_json import dumps
from lineage_emitters.events.wire import Json

REFUSED = (HTTPException, Invalid, SourceError, DeclarationError, Unanswerable, sqlite3.OperationalError)


def refusal(_request: Request, error: Exception) -> Response:
    if isinstance(error, sqlite3.OperationalError):
        error = busy(f"the collector cannot use its store ({error})")
    if isinstance(error, Unanswerable):
        status = 404 if isinstance(error, Unknown) else 400
        return json_reply({"error": str(error), "candidates": error.candidates}, status)
    if isinstance(error, HTTPException):
        return json_reply({"error": error.detail}, error.status_code, error.headers)
    return json_reply({"error": str(error)}, 413 if isinstance(error, TooLarge) else 400)


def json_reply(content: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(content), status, headers, "application/json")
