"""`agent`: a model that calls tools until it can answer. Each model call and each tool call is a call of its own."""

from perdure.nodes.agent.node import Agent

__all__ = ["Agent"]
