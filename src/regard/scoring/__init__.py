"""Scores: how well a key answers a query."""
