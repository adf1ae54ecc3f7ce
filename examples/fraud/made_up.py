"""The demo's input files: made up, and the same every time."""

from __future__ import annotations

import csv
import random
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

Rows = Iterator[tuple[object, ...]]


def write_files(folder: Path) -> None:
    folder.mkdir()
    for rows in (merchants, payments, past_cases):
        with (folder / f"{rows.__name__}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows())


def merchants() -> Rows:
    yield "id", "name", "country"
    for number in range(1, 41):
        yield number, f"Shop {number}", ("DE", "FR", "GB", "NL", "US")[number % 5]


def payments() -> Rows:
    """About one in a hundred is far larger than the rest."""
    chance, start = random.Random(7), datetime(2025, 1, 1, tzinfo=timezone.utc)
    yield "payment_id", "card_id", "merchant_id", "amount_cents", "status", "paid_at"
    for number in range(1, 5001):
        cents = chance.randint(200, 9000) * (40 if chance.random() < 0.01 else 1)
        status = "settled" if chance.random() < 0.95 else "declined"
        paid_at = f"{start + timedelta(minutes=number):%Y-%m-%d %H:%M:%S}"
        yield number, chance.randint(1, 600), chance.randint(1, 40), cents, status, paid_at


def past_cases() -> Rows:
    """What the model learns from. Fraud is large, and mostly larger than is usual for its card."""
    chance = random.Random(8)
    yield "amount", "times_usual", "was_fraud"
    for _ in range(400):
        was_fraud = chance.random() < 0.1
        amount = chance.randint(200, 9000) * (40 if was_fraud else 1) / 100
        yield amount, round(chance.uniform(1, 8) if was_fraud else chance.uniform(0.1, 2), 2), int(was_fraud)
