"""Connectivity: which keys a query may see."""
