"""The page's routes. Its files hold no data: it asks the JSON API for all that it shows."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from functools import cache
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lineage_emitters.collector import access
from lineage_emitters.collector.page.layout import layers
from lineage_emitters.collector.replies import json_reply
from lineage_emitters.config import Settings
from lineage_emitters.events.wire import Json

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


def routes(
    settings: Settings, ask: Callable[[str, Request], Json], violations: Callable[[Collection[str]], Json]
) -> list[Route]:
    """`ask` answers the named question from a request's query, and may block. So may `violations`."""

    def laid_out(graph: Json) -> Response:
        nodes = {node["address"]: {**node, "violations": []} for node in graph["nodes"]}
        for each in violations(nodes)["violations"] if graph["at"] is None else ():
            nodes[each["address"]]["violations"].append(each)
        return json_reply(
            {**graph, "nodes": [*nodes.values()], "layers": layers(graph["nodes"], graph["edges"])}
        )

    def shell(request: Request) -> Response:
        if access.is_admitted(settings.token, request.method, request.headers):
            return _file("index.html")
        reply = _file("index.html", 401)
        reply.headers.update(access.CHALLENGE)
        return reply

    def session(request: Request) -> Response:
        reply = json_reply({"needs_token": settings.token is not None})
        if settings.token is not None and request.method in ("POST", "DELETE"):
            begins = request.method == "POST"  # Only with the token itself does a POST get this far.
            reply.set_cookie(
                access.cookie_name(request.headers),
                access.new_session(settings.token, time.time()) if begins else "",
                max_age=access.SESSION_SECONDS if begins else 0,
                path=None,  # The browser then takes this route's folder, with a proxy's prefix.
                secure=request.headers.get("origin", "").startswith("https:"),
                httponly=True,
                samesite="strict",
            )
        return reply

    return [
        Route(access.SHELL, shell),
        Route(access.STATIC + "{name}", lambda request: _file(request.path_params["name"])),
        Route(access.SESSION, session, methods=["GET", "POST", "DELETE"]),
        Route("/page/graph", lambda request: laid_out(ask("graph", request))),
        Route("/page/path", lambda request: laid_out(_only_lit(ask("graph", request)))),
    ]


def _only_lit(graph: Json) -> Json:
    nodes = [node for node in graph["nodes"] if node["lit"] is not None or node["depth"] == 0]
    kept = {node["address"] for node in nodes}
    edges = [edge for edge in graph["edges"] if edge["from"] in kept and edge["to"] in kept]
    return {**graph, "nodes": nodes, "edges": edges}


def _file(name: str, status: int = 200) -> Response:
    if name not in _files():
        raise HTTPException(404, "the page has no such file")
    return Response(_files()[name], status, _HEADERS, _TYPES[name.rpartition(".")[2]])


@cache
def _files() -> dict[str, bytes]:
    folder = files(__package__) / "static"
    return {
        each.name: each.read_bytes() for each in folder.iterdir() if each.name.rpartition(".")[2] in _TYPES
    }
