"""Replaces a text wherever a store holds it, in such a way that the history still verifies."""
