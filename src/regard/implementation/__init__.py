"""Implementations: parts that change the cost of attention, and never its result."""
