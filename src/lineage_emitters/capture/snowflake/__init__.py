"""Watches snowflake-connector-python.

`driver` wraps its methods, `connection` says what a statement means, and `transaction` what was committed.
"""
