"""Flow files: reading them, and finding every mistake before a run does."""

from perdure.core.flow import Flow
from perdure.flows.loader import load_flow, parse_flow

__all__ = ["Flow", "load_flow", "parse_flow"]
