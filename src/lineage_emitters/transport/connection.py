"""HTTP requests to one URL, with the keys of openlineage-python's `http` transport."""

from __future__ import annotations

import gzip
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import attrs
import requests
import urllib3

from lineage_emitters import __version__
from lineage_emitters.config.openlineage import Transport
from lineage_emitters.guard import describe
from lineage_emitters.redaction import MASK, redact
from lineage_emitters.transport.retry import NO_ANSWER

CLOCK_HEADER = "Lineage-Emitters-Clock"  # The sender's time, so that a wrong clock is not taken for a delay.
CONNECT_SECONDS = 5.0
READ_SECONDS = 30.0  # No job waits for this, and giving up early only makes duplicates.
MAX_ANSWER_BYTES = 64 * 1024
MAX_QUOTED = 200

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class NoAnswer(Exception):
    """Its text holds no credential."""


class NoToken(NoAnswer):
    pass


@attrs.frozen
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    _secrets: list[str] = attrs.field(repr=False)

    def quoted(self) -> str:
        """The start of its text, fit to store and to show."""
        text = self.body[:MAX_ANSWER_BYTES].decode(errors="replace")
        for secret in self._secrets:  # Some servers echo the request.
            text = text.replace(secret, MASK) if secret else text
        return "".join(filter(str.isprintable, " ".join(redact(text).split())[:MAX_QUOTED]))


class Connection:
    """`requests` works out proxies, certificates and credentials, once. Its pool then does the sending."""

    def __init__(self, config: Transport, url: str, *, width: int = 1) -> None:
        tls = _either(config, "sslContext") or {}
        certificate, key = _either(tls, "clientCertPath"), _either(tls, "clientKeyPath")
        headers = {"Content-Type": "application/json", "User-Agent": f"lineage-emitters/{__version__}"}
        with requests.Session() as session:
            request = session.prepare_request(requests.Request("POST", url, headers))
            verify = _either(tls, "caCertPath") or config.get("verify", True)
            found = session.merge_environment_settings(
                url, {}, None, verify, (certificate, key) if key else certificate
            )
        adapter: Any = requests.adapters.HTTPAdapter(pool_maxsize=width)
        self._pool = adapter.get_connection_with_tls_context(
            request, found["verify"], found["proxies"], found["cert"]
        )
        adapter.cert_verify(self._pool, url, found["verify"], found["cert"])
        self._target = adapter.request_url(request, found["proxies"])
        self._headers = {
            name: str(value) for name, value in request.headers.items() if name != "Content-Length"
        }
        self._custom = {str(name): str(value) for name, value in (config.get("custom_headers") or {}).items()}
        self._bearer = _bearer_of(config.get("auth"))
        self._gzips = str(config.get("compression")).lower() == "gzip"
        self._seconds = max(float(config.get("timeout") or 0), READ_SECONDS)

    def request(
        self, method: str, body: bytes | None = None, *, seconds: float = 0, limit: int = MAX_ANSWER_BYTES
    ) -> Reply:
        """Several threads may call this at once. No redirect is followed, and the reply is cut at `limit`."""
        try:
            bearer = self._bearer()
        except Exception as error:  # noqa: BLE001  It may be the user's own provider.
            raise NoToken(f"no token could be had: {describe(error)}") from None
        headers = {**self._headers, **({"Authorization": bearer} if bearer else {}), **self._custom}
        if body and self._gzips:
            body, headers["Content-Encoding"] = gzip.compress(body, 3), "gzip"
        headers[CLOCK_HEADER] = f"{time.time():.3f}"
        try:
            response = self._pool.urlopen(
                method,
                self._target,
                body,
                headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=seconds or self._seconds),
                preload_content=False,
            )
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise NoAnswer(_cause(error)) from None
        said = b""
        with suppress(urllib3.exceptions.HTTPError, OSError):
            said = response.read(limit)
        # Only an answer that was read to its end leaves the connection fit for use.
        if not response.isclosed():
            response.close()
        response.release_conn()
        secrets = [*self._custom.values(), *(bearer or "").split()[-1:]]
        return Reply(response.status, response.headers, said, secrets)


def request_once(
    config: Transport,
    url: str,
    method: str,
    body: bytes | None = None,
    *,
    seconds: float,
    limit: int = MAX_ANSWER_BYTES,
) -> Reply:
    """On a connection of its own, which no forked child inherits."""
    try:
        connection = Connection(config, url)
    except Exception as error:  # noqa: BLE001  A library, or the user's own class, reads the config.
        raise NoAnswer(f"it cannot be set up: {describe(error)}") from None
    try:
        return connection.request(method, body, seconds=seconds, limit=limit)
    finally:
        connection._pool.close()


def full_url(url: str, endpoint: str) -> str:
    """The URL's path is a prefix, unless the endpoint starts at the root."""
    if endpoint.startswith(("http://", "https://")):
        url, endpoint = endpoint, ""
    parts = urlsplit(url)
    user, at, host = parts.netloc.rpartition("@")
    netloc = user + at + host.lower().removesuffix(_DEFAULT_PORTS[parts.scheme])
    path, _, query = endpoint.partition("?")
    # Some give the endpoint's whole URL.
    prefix = parts.path.rstrip("/").removesuffix("/" + path.strip("/"))
    path = urljoin(prefix + "/", path) if path else parts.path
    return parts._replace(netloc=netloc, path=path, query=query or parts.query).geturl()


def _bearer_of(auth: Transport | None) -> Callable[[], str | None]:
    if not auth:
        return lambda: None
    from openlineage.client.transport.http import create_token_provider  # Late: it doubles a command's start.

    keys: dict[str, Any] = {
        key: each if isinstance(each, dict | list) else str(each) for key, each in auth.items()
    }
    return create_token_provider(keys).get_bearer


def _either(section: Transport, key: str) -> Any:
    """A key as YAML has it, in snake case, or in lower case as it comes from a variable."""
    spellings = (key, re.sub("([A-Z])", r"_\1", key).lower(), key.lower())
    return next((section[each] for each in spellings if each in section), None)


def _cause(error: BaseException) -> str:
    """The system's own words. The library's quote the URL or a header, either of which may hold a key."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return NO_ANSWER
    return getattr(error, "strerror", None) or type(error).__name__
