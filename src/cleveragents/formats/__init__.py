"""Move runs in and out. Nothing is imported here, so that the adapters load only what they use."""
