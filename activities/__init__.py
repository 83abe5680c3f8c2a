"""The Python tools that the flows in workflows/ call."""
