"""The Temporal workflow that drives the core."""
