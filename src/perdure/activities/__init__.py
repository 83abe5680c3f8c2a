"""The activities: calls to models and tools, and the storage that the workflow needs."""
