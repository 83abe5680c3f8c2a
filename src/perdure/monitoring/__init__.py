"""Figures for the dashboard, feedback and alerts. All of it works from the event log, behind the runs."""
