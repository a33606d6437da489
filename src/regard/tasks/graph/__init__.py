"""Classifying the nodes of a graph."""
