"""Wires workflows to activities."""
