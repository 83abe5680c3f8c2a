"""The command line: thin, over the client."""

from perdure.cli.app import main

__all__ = ["main"]
