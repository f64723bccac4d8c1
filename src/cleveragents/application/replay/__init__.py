"""Runs an agent against its own record: `replay` offline, and `rerun` with what a correction changed done anew."""
