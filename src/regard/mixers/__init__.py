"""Mixers: the ways in which queries gather values."""
