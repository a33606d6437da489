"""Labelled pictures and clips. A clip is a picture with one more axis, so they share readers."""
