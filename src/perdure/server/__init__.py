"""The HTTP API and the studio's files, thin over the client."""
