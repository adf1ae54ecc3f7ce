"""Watches psycopg2 and psycopg 3.

A driver's module tells a `connection.Connection` what is sent and how it went. That has a `planner.Planner`
analyse each text before it runs, and keeps the results in a `transaction.Transaction` until they commit.
"""
