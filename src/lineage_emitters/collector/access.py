"""Who may reach the collector: holders of its token, and no web page but its own."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
import time
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from lineage_emitters.config import PREFIX

HEALTH = "/health"  # For probes. It tells nothing about lineage.
SHELL, STATIC, SESSION = "/", "/static/", "/session"  # The page's. Its files hold no data.
SESSION_SECONDS = 12 * 3600
CHALLENGE = {"WWW-Authenticate": "Bearer"}

_READING = ("GET", "HEAD")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def new_session(token: str, now: float) -> str:
    """A cookie's value that lets its holder read, until it expires or the token changes."""
    return _signed(token, str(int(now) + SESSION_SECONDS))


def cookie_name(headers: Headers) -> str:
    # Browsers share cookies among a host's ports, where two collectors would overwrite each other's.
    return "lineage_" + hashlib.sha256(headers.get("host", "").lower().encode()).hexdigest()[:8]


def is_admitted(token: str | None, method: str, headers: Headers) -> bool:
    if token is None:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
        return True
    session = cookie_parser(headers.get("cookie", "")).get(cookie_name(headers), "")
    end = session.partition(".")[0]
    is_ours = hmac.compare_digest(session.encode(), _signed(token, end).encode())
    return method in _READING and is_ours and time.time() < int(end)


class Access:
    def __init__(self, app: ASGIApp, token: str | None, hosts: Collection[str] | None) -> None:
        """`hosts` are the names that it may be called by, beside loopback's. None: any."""
        self._app = app
        self._token = token
        self._hosts = None if hosts is None else {_without_port(host.lower()) for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, reason = refusal
            headers = CHALLENGE if status == 401 else None
            await JSONResponse({"error": reason}, status, headers)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        method, path, headers = scope["method"], scope["path"], Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _without_port(host)
        # A page can point a name of its own at this machine, and would then be of the same origin.
        if self._hosts is not None and name not in self._hosts and not is_loopback(name):
            return 403, "the Host header is not a name of this collector; see `serve --allow-host`"
        is_foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        is_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or (is_elsewhere and not _follows_link(method, path, headers)):
            return 403, "requests from other web pages are refused"
        if _is_open(method, path) or is_admitted(self._token, method, headers):
            return None
        return 401, f"it takes its token as a bearer token. Set {PREFIX}TOKEN to the collector's."


def _follows_link(method: str, path: str, headers: Headers) -> bool:
    """To the page, in a tab of its own: the site that links to it cannot read that."""
    fetch = headers.get("sec-fetch-mode"), headers.get("sec-fetch-dest")
    return (method, path, fetch) == ("GET", SHELL, ("navigate", "document"))


def _is_open(method: str, path: str) -> bool:
    is_file = method in _READING and (path == SHELL or path.startswith(STATIC))
    return path == HEALTH or is_file or (method, path) == ("DELETE", SESSION)


def _signed(token: str, end: str) -> str:
    return f"{end}.{hmac.new(token.encode(), f'page session until {end}'.encode(), 'sha256').hexdigest()}"


def _without_port(host: str) -> str:
    return re.sub(r":\d*$", "", host)
