"""The flow model, run state and scheduler: no I/O, no clock, no Temporal."""
