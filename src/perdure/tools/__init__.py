"""Everything that a flow can call, other than a model."""
