"""The client: start, decide, watch and inspect runs."""
