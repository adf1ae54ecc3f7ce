"""How a connection was opened: which account it is on, and whether it can be opened again unnoticed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import attrs

from lineage_emitters import naming

MAX_UNATTENDED_SECONDS = 3.0  # A login with a password that took longer may have waited for a person.

_WITHOUT_A_PERSON = (
    "snowflake_jwt",
    "oauth",
    "oauth_client_credentials",
    "programmatic_access_token",
    "workload_identity",
)
_SECOND_FACTORS = ("passcode", "passcode_in_password", "mfa_callback", "password_callback", "auth_class")
_KEYS = ("private_key", "private_key_file", "private_key_path")


@attrs.frozen
class Login:
    kind: type
    arguments: Mapping[str, Any] = attrs.field(repr=False)
    seconds: float
    authenticator: str  # As the connector settled it, perhaps from a file.

    def is_repeatable(self, *, is_unattended: bool) -> bool:
        """Whether a second one asks nobody for a code, a browser or an approval on their phone."""
        given = self.arguments
        if any(given.get(name) for name in _SECOND_FACTORS) or given.get("session_token"):
            return False
        if self.authenticator in _WITHOUT_A_PERSON:
            return True
        is_quick = is_unattended or self.seconds < MAX_UNATTENDED_SECONDS
        return self.authenticator == "snowflake" and (is_quick or any(given.get(name) for name in _KEYS))


def login_of(native: Any, kind: type, arguments: Mapping[str, Any], seconds: float) -> Login:
    settled = getattr(native, "_authenticator", None) or getattr(
        getattr(native, "config", None), "authenticator", None
    )
    authenticator = settled or arguments.get("authenticator") or "snowflake"
    return Login(kind, dict(arguments), seconds, str(getattr(authenticator, "value", authenticator)).lower())


def namespace(account: str, region: str | None = None, host: str | None = None) -> str:
    """The account as it was given, which is all that dbt knows. A bare locator also needs its region."""
    if re.fullmatch(r"\w+", account) and region:
        return naming.snowflake(f"{account}.{region}")
    is_in_host = host and host.lower().startswith(f"{account.lower()}.")
    return naming.snowflake(host if host and (is_in_host or not account) else account)
