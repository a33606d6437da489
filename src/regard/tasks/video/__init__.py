"""Labelling clips."""
