"""Attention as a function and as a layer, and the blocks built around it."""
