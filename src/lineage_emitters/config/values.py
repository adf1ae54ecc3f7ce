"""Readers of single values. Each raises a ValueError that goes on from the setting's name."""

from __future__ import annotations

import codecs
import difflib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lineage_emitters.config.patterns import Pattern

MAX_FILE_BYTES = 4 * 2**20
MAX_DATASET_PATTERNS = 1_000


def parse_switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("must be true or false")
    return word in ("1", "true", "yes", "on")


_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_AMOUNT = r"(\d{1,12}(?:\.\d{1,6})?)\s*([a-z]+)\s*"


def parse_duration(value: object) -> timedelta:
    text = str(value).strip().lower()
    parts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT}){{1,5}}", text) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError('must be a duration such as "30s", "15m" or "1h30m"')
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if not 1 <= seconds <= 36_525 * 86_400:
        raise ValueError("must be between 1 second and 100 years")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """In whole seconds, as `parse_duration` reads it."""
    left, parts = max(round(duration.total_seconds()), 0), []
    for unit in "dhms":
        amount, left = divmod(left, _UNITS[unit])
        parts += [f"{amount}{unit}"] * bool(amount)
    return "".join(parts) or "0s"


def parse_text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or re.search(r"[\x00-\x1f\x7f]", value.strip()):
        raise ValueError("must be one line of text")
    return value.strip()


def parse_api_key(value: object) -> str:
    if not parse_text(value).isascii():
        raise ValueError("must be ASCII")
    return parse_text(value)


def parse_url(value: object) -> str:
    text = parse_text(value)
    with suppress(ValueError):  # The parser's messages quote the URL, which may hold a password.
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in text:
            return text
    raise ValueError("must be an http or https URL, such as http://localhost:5000")


def parse_endpoint(value: object) -> str:
    text = parse_text(value)
    if re.match(r"[^/?]*:|//", text):  # Not a path, so it must be a whole URL.
        return parse_url(text)
    return text


def parse_folder(value: object) -> Path:
    try:
        return Path(parse_text(value)).expanduser()
    except RuntimeError:
        raise ValueError("starts with a ~ that names no known user") from None


def parse_sql_text(value: object) -> str:
    if str(value).strip().lower() not in ("full", "masked", "off"):
        raise ValueError('must be "full", "masked" or "off"')
    return str(value).strip().lower()


def parse_job_names(value: object) -> str:
    if (choice := str(value).strip().lower()) not in ("own", "official"):
        raise ValueError('must be "own" or "official"')
    return choice


def parse_aliases(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(name, str) and name for name in value.values()):
        raise ValueError('must be a table of "namespace" = "namespace to use instead"')
    return value


def parse_names(value: object) -> tuple[str, ...]:
    """A list; in a variable, with commas, semicolons or spaces between its entries."""
    names = re.findall(r"[^\s,;\[\]\"']+", value) if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names) or len(names) > 200:
        raise ValueError("must be a list of at most 200 names")
    return tuple(dict.fromkeys(name.strip() for name in names))


def parse_dataset_patterns(value: object) -> tuple[str, ...]:
    """One or a list of them; in a variable, with commas between them, or as a JSON list."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    elif isinstance(value, str):
        value = [each for each in value.split(",") if each.strip()]
    if not isinstance(value, list) or not all(isinstance(each, str) and each.strip() for each in value):
        raise ValueError('must be a list of datasets\' names or patterns, such as ["ml.*"]')
    if len(value) > MAX_DATASET_PATTERNS:
        raise ValueError(f"has more than {MAX_DATASET_PATTERNS:,} patterns")
    return tuple(dict.fromkeys(Pattern(each.strip()).text for each in value))


def parse_size(value: object) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d{1,6})?)\s*(?:([kmgt])i?b?|b)?", str(value).strip().lower())
    if not match:
        raise ValueError('must be a size such as "500 KB" or "2 GB"')
    size = int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
    if size < 16 * 1024:
        raise ValueError("must be at least 16 KB")
    return size


def format_size(size: int) -> str:
    for bits, unit in ((30, "GB"), (20, "MB"), (10, "KB")):
        if size % 2**bits == 0:
            return f"{size >> bits} {unit}"
    return str(size)


def parse_lanes(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,2}", str(value).strip()) or not 1 <= int(str(value)) <= 64:
        raise ValueError("must be a number from 1 to 64")
    return int(str(value))


def parse_patterns(value: object) -> tuple[re.Pattern[str], ...]:
    """One regular expression or a list of them; in a variable, a JSON list."""
    if isinstance(value, str) and re.match(r'\s*\[\s*"', value):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    patterns = []
    listed: list[Any] = value if isinstance(value, list) else [value]
    for number, each in enumerate(listed, 1):
        try:
            patterns.append(re.compile(each))
        except (re.error, TypeError, OverflowError, RecursionError):  # Its own text may quote a secret.
            raise ValueError(f"entry {number} is not a regular expression") from None
        if patterns[-1].match(""):
            raise ValueError(f"entry {number} matches empty text, and so would match everywhere")
    return tuple(patterns)


def folded_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message, if one of the choices is near."""
    folded = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower()[:100], folded, n=1)
    return f"; did you mean {folded[nearest[0]]!r}?" if nearest else ""


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A file, however an editor saved it."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"it is larger than {limit // 2**20} MiB")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
