"""Watches DuckDB's driver.

`driver` wraps its methods, `calls` runs each call's statements, and `connection` says what was committed.
"""
