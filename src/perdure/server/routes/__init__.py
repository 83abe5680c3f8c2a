"""One group of routes a file. Each has a `router`, served under /api, and a `ROLE`: the least that all of it needs.

A route that needs more says `dependencies=[needs("edit")]`, or calls `caller.require`.
"""
