"""Labelling pictures. The video task is the same with one more axis, and builds on this."""
