import time

import pytest
import requests

from lineage_emitters.collector import access
from support.collector import Collector, event

TOKEN = "s3cret-token"
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("locked")) as collector:
        yield collector.start("", token=TOKEN)


def sign_in(collector, token=TOKEN, **headers):
    return requests.post(f"{collector.url}/session", headers={"Authorization": f"Bearer {token}", **headers})


def status(collector, route, method="GET", **headers):
    return requests.request(method, f"{collector.url}/{route}", headers=headers).status_code


def test_without_the_token_only_the_pages_own_files_are_sent(locked):
    shell = requests.get(locked.url)

    assert (shell.status_code, shell.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "static/main.js" in shell.text
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(
        shell.headers["Content-Security-Policy"].split("; ")
    )
    assert status(locked, "static/main.js") == 200
    assert {status(locked, route) for route in ("static/nothing.js", "static/..%2Fserving.py")} == {404}
    assert {status(locked, route) for route in ("page/graph?dataset=a", "api/v1/search", "session")} == {401}


def test_the_token_buys_a_cookie_that_reads_and_does_nothing_else(locked):
    cookie, *attributes = sign_in(locked).headers["Set-Cookie"].split("; ")

    assert set(attributes) == {"HttpOnly", "SameSite=strict", "Max-Age=43200"}
    assert TOKEN not in cookie
    assert {status(locked, route, Cookie=cookie) for route in ("", "api/v1/status")} == {200}
    assert locked.post(event("a"), Cookie=cookie).status_code == 401
    assert status(locked, "api/v1/sources", "PUT", Cookie=cookie) == 401
    assert status(locked, "session", "POST", Cookie=cookie) == 401  # So it cannot renew itself.


def test_a_wrong_token_buys_nothing(locked):
    reply = sign_in(locked, "guess")

    assert (reply.status_code, reply.headers.get("Set-Cookie")) == (401, None)


def test_behind_tls_the_cookie_is_secure(locked):
    assert "Secure" in sign_in(locked, Origin=locked.url.replace("http", "https")).headers["Set-Cookie"]


def test_a_session_ends_with_its_time_or_its_token_and_cannot_be_stretched(locked):
    name = sign_in(locked).headers["Set-Cookie"].partition("=")[0]
    good = access.new_session(TOKEN, time.time())
    expired = access.new_session(TOKEN, time.time() - access.SESSION_SECONDS - 1)
    stretched = f"{good.partition('.')[0]}.{expired.partition('.')[2]}"
    refused = [
        expired,
        stretched,
        access.new_session("former-token", time.time()),
        "",
        ".",
        "é.é",
        "9" * 5000,
    ]

    assert status(locked, "api/v1/status", Cookie=f"{name}={good}") == 200
    assert {status(locked, "api/v1/status", Cookie=f"{name}={value}") for value in refused} == {401}


def test_another_site_may_link_to_the_page_and_do_nothing_more(locked):
    link = {**LINK, "Authorization": f"Bearer {TOKEN}"}

    assert status(locked, "", **link) == 200
    assert {
        status(locked, "api/v1/status", **link),
        status(locked, "static/main.js", **link),
        status(locked, "", "POST", **link),
        status(locked, "session", "DELETE", **link),
        status(locked, "", **{**link, "Sec-Fetch-Dest": "iframe"}),
        status(locked, "", **{**link, "Sec-Fetch-Mode": "no-cors"}),
        status(locked, "", **link, Host="rebound.example"),
    } == {403}
