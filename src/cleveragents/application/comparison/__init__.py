"""Compares two runs step by step."""
