"""Takes secrets, and data quoted by errors, out of text before it is stored or logged.

This works by pattern, so it is best effort. Every pattern takes time linear in the text.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

MASK = "***"
MIN_SECRET_LENGTH = 4  # Anything shorter would blank out ordinary text.

_WORDS = (
    r"password|passwd|passphrase|pwd|secret|token|credentials?|signature|connection_string"
    r"|(?:api|access|account|private|secret|encryption|master|symmetric|footer)[_.-]?key(?:_id)?|key_id"
)
_STRING = r"'(?:\\'(?![\s,;)]|\Z)|[^']|'')*(?:'|\Z)"  # A backslash may escape a quote, or end the text.
_PATTERNS = [
    (re.compile(pattern, re.IGNORECASE | re.DOTALL), replacement)
    for pattern, replacement in [
        # All that follows CREATE SECRET's name, or Snowflake's CREDENTIALS = (...).
        (
            rf"(\bcreate\s+(?:\w+\s+){{0,3}}secret\b)(?:{_STRING}|[^;'])*",
            rf"\1 {MASK}",
        ),
        (rf"(\b(?:credentials|encryption)\s*=\s*)\((?:{_STRING}|[^)'])*\)?", rf"\1({MASK})"),
        # scheme://user:password@host. The user may hold an @, and the password an @ or a /.
        # On the web and in HDFS, though, `host:port/path@x` is the likelier reading.
        (r"(?<!http)(?<!https)(?<!hdfs)(://)[^\s/:'\"]{0,256}:[^\s'\"]{1,512}@", rf"\1{MASK}@"),
        (r"(://)[^\s/:'\"]{0,256}:(?!\d{1,5}/)[^\s'\"]{1,512}@", rf"\1{MASK}@"),
        (r"(\b(?:https?|ssh)://)[^\s/@'\"]{1,512}@", rf"\1{MASK}@"),
        (r"(jdbc:oracle:\w+:)[^\s@'\"]{1,512}@", rf"\1{MASK}@"),
        (r"([?&](?:key|auth|code)=)[^\s&'\"]+", rf"\1{MASK}"),
        (r"(\b(?:host|dbname|user)\s{0,8}=[^'\n]{0,256}?password\s{0,8}=\s{1,8})[^\s'\"]+", rf"\1{MASK}"),
        # The ways in which SQL dialects set a password, but for the plainest, which is below.
        (
            r"(\b(?:identified(?:\s+with\s+\w+)?\s+by|password\s*\(|set\s+password\s+for\s+\S+\s*=)\s*)"
            rf"(?:{_STRING}|\"[^\"]*\"|(?<=\s)(?!password\b)[^\s;,]+)",
            rf"\1'{MASK}'",
        ),
        (r"(\bpassword\s+)(?:\"[^\"\s]*\"(?!\s*(?:,|from\b))|(\$\w*\$).*?(?:\2|\Z))", rf"\1'{MASK}'"),
        (r"(\b(?:password|passwd|pwd)(?::[ \t]*|=))(?:\{[^}]*\}|(?<=[ \t])[^\s'\",;]+)", rf"\1{MASK}"),
        (r"(\.account\.key\.[\w.-]{1,200}\s?=\s?)[^\s'\"]+", rf"\1{MASK}"),
        # password=x in a DSN, a URL or a command line. Not `a.token = b.token`, which is SQL.
        (
            rf"((?:{_WORDS}|\bsig)=)(?![\w\"]+\.[\w\"]*(?:{_WORDS})\b)(?:''[^']+''|[^\s&;'\"]+)",
            rf"\1{MASK}",
        ),
        (rf"(--[\w-]{{0,32}}(?:{_WORDS})[ \t]+)[^\s'\"-]\S*", rf"\1{MASK}"),
        # {'password': 'x'}, {"password": "x"} and password="x", where a backslash always escapes.
        (rf"((?:{_WORDS})['\"]\s{{0,8}}:\s{{0,8}})'(?:\\.|[^'])*(?:'|\Z)", rf"\1'{MASK}'"),
        (rf"((?:{_WORDS})(?:['\"]\s{{0,8}}:\s{{0,8}}|=))\"(?:\\.|[^\"])*(?:\"|\Z)", rf'\1"{MASK}"'),
        # The same, in JSON that is itself in a JSON string.
        (rf'((?:{_WORDS})\\": ?\\")(?:\\\\\\.|\\[^"]|[^\\])*', rf"\1{MASK}"),
        # PASSWORD 'x', SET s3_secret_access_key = 'x'
        (
            rf"((?:{_WORDS}|authorization)(?:['\"]?\s*(?:=>|:=|=|:)\s*|\s+(?:to\s+)?))"
            rf"[en]?{_STRING}",
            rf"\1'{MASK}'",
        ),
        (r"(\b(?:bearer|authorization:\s*(?:basic|token))\s+)[\w.~+/=-]{8,}", rf"\1{MASK}"),
    ]
]
_QUOTED_DATA = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"(?s)\[parameters: .*", "[parameters: ...]"),
        (r"^[ \t]*(DETAIL|CONTEXT|Original Line|LINE \d+):.*(?:\n[ \t]*\^+[ \t]*$)?", r"\1: ..."),
        (r"^.*\n[ \t]*\^+[ \t]*$", "..."),  # A line that a caret points into.
        (r"(?s)== SQL\b.*", ""),
        (r"(?<![\w'])'[^\n]*?(?:'(?![\w'])|$)", "'...'"),
        (
            r"(\b(?:string|value|key|range|format|[Ii]nput|type [\w ]{1,40}):? )\"[^\n]*?(?:\"(?!\w)|$)",
            r'\1"..."',
        ),
    ]
]
_QUOTES_NO_DATA = re.compile(
    r"(?:Attribute|Name|Import|ModuleNotFound|FileNotFound|Permission|\w+ADirectory)Error: "
)
_SECRET_VARIABLE = re.compile(
    r"^DBT_ENV_SECRET|(?:PASSWORD|SECRET|SECRET_KEY|TOKEN|API_KEY|ACCESS_KEY|PRIVATE_KEY)$", re.IGNORECASE
)

# What follows the colon is no port, so it is a password in which a /, ? or # was left as it is.
_RAW_PASSWORD = re.compile(r"(\A[\w+.:-]+://)[^/:@\[?#]*:(?!\d+(?:[/?#;,]|\Z))[^/?#@]*[/?#][^@]*@")
_SECRET_KEY = re.compile(rf"(?:{_WORDS}|authorization)$|\.account\.key\.", re.IGNORECASE)
# Text with none of these matches no pattern. Most strings of an event are such.
_HINTS = (
    "@",
    "auth",
    "code=",
    "pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "sig",
    "key",
    "connection_string",
    "encryption",
    "identified",
    "bearer",
)

_host_maskers: list[Callable[[str], str]] = []
_user_patterns: list[re.Pattern[str]] = []


def add_masker(mask: Callable[[str], str]) -> None:
    """Also apply a host's own masking, which knows the secrets that the host has handed out."""
    if mask not in _host_maskers:
        _host_maskers.append(mask)


def use_patterns(patterns: Iterable[re.Pattern[str]]) -> None:
    """Also remove whatever the user's own patterns match."""
    _user_patterns[:] = patterns


def is_secret_key(name: str) -> bool:
    """Whether a key, or a variable, of this name holds a secret."""
    return bool(_SECRET_KEY.search(name) or _SECRET_VARIABLE.search(name))


@lru_cache(maxsize=4096)
def _secret_name(variable: str | bytes) -> str | None:
    return name if _SECRET_VARIABLE.search(name := os.fsdecode(variable)) else None


def _secret_variables() -> Iterable[str]:
    """Going through `os.environ` itself decodes every name, which would be most of a redactor's cost."""
    return filter(None, map(_secret_name, list(getattr(os.environ, "_data", os.environ))))


class Redactor:
    """For many texts at once. It knows the environment's secrets as they were when it was made."""

    def __init__(self) -> None:
        values = {os.environ.get(name, "") for name in _secret_variables()}
        self._secrets = sorted(
            (each for each in values if len(each) >= MIN_SECRET_LENGTH), key=len, reverse=True
        )

    def text(self, text: str) -> str:
        """Remove credentials, and the values of environment variables that are named like secrets."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        for mask in _host_maskers:
            text = mask(text)
        lowered = text.lower()
        return _without_user_patterns(
            _without_credentials(text) if any(map(lowered.__contains__, _HINTS)) else text
        )

    def name(self, name: str) -> str:
        """Gentler, for what joins the graph: a password `postgres` must not blank out every namespace."""
        if "'" in name or "(" in name:  # A column that an engine has named after its expression.
            return self.text(name)
        if "@" in name or "=" in name:
            name = _without_credentials(name).replace(f"://{MASK}@", "://")
        return _without_user_patterns(name) if _user_patterns else name


def _without_credentials(text: str) -> str:
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text


def _without_user_patterns(text: str) -> str:
    for pattern in _user_patterns:
        text = pattern.sub(MASK, text)
    return text


def redact(text: str) -> str:
    return Redactor().text(text)


def redact_error(text: str) -> str:
    """Remove credentials, and the parts in which engines quote the data that they choked on."""
    text = redact(text)
    if _QUOTES_NO_DATA.match(text):
        return text.strip()
    for pattern, replacement in _QUOTED_DATA:
        text = pattern.sub(replacement, text)
    return text.strip()


def without_raw_password(url: str) -> str:
    """Do this before a URL is split: an AWS key's `/` would pass its two halves off as port and path."""
    return _RAW_PASSWORD.sub(r"\1", url)


def public_url(url: str) -> str:
    """A URL without the parts that can hold a credential: user, password and query."""
    url = without_raw_password(url)
    scheme, separator, rest = url.rpartition("://") if url.count("://") < 2 else url.partition("://")
    authority, slash, path = re.split(r"[?#]", rest)[0].partition("/")
    return f"{scheme}{separator}{authority.rpartition('@')[2]}{slash}{path}"
