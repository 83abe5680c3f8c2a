"""Talking to models on any OpenAI-compatible server."""
