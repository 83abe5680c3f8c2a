"""Putting a version, or a build of the code, into production: the gate, canaries, and moving runs."""
