"""The read-only viewer that `cleveragents ui` serves. Its modules need the extra `ui`."""
