"""Postgres: stored values, the journal of calls, runs and their event logs."""
