"""Caches of keys and values, for decoding."""
