"""A small fraud model: a logistic regression that is fitted in Python and applied in SQL."""

import math

STEPS, RATE = 300, 1.0


def fit(rows):
    """By gradient descent. Each row is a label and then its features. The first weight is the bias."""
    weights = [0.0] * len(rows[0])
    for _ in range(STEPS):
        slopes = [0.0] * len(weights)
        for label, *features in rows:
            values = [1, *features]
            error = 1 / (1 + math.exp(-sum(w * v for w, v in zip(weights, values, strict=True)))) - label
            slopes = [slope + error * value for slope, value in zip(slopes, values, strict=True)]
        weights = [w - RATE * slope / len(rows) for w, slope in zip(weights, slopes, strict=True)]
    return weights


def score(warehouse, past_cases):
    cases = "SELECT was_fraud, ln(amount / 50), ln(times_usual) FROM read_csv(?)"
    weights = fit(warehouse.execute(cases, [past_cases]).fetchall())
    warehouse.execute(
        """
        CREATE OR REPLACE TABLE analytics.payment_scores AS
        SELECT payment_id, 1 / (1 + exp(-(? + ? * ln(amount / 50) + ? * ln(times_usual)))) AS score
        FROM analytics.payment_features
        """,
        weights,
    )
