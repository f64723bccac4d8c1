"""Moves a plan's whole journal out of a store and into another."""
