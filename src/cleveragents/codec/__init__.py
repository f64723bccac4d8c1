"""Decisions, values and contexts as the text and bytes that a store keeps. Nothing here does I/O."""
