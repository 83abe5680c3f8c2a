"""Flow files: reading them, and finding every mistake before a run does."""

from perdure.flows.loader import load_flow, parse_flow

__all__ = ["load_flow", "parse_flow"]
