"""What `inspect` finds, as one HTML file that needs no network."""

from regard.report.inspect.viewer.page import render

__all__ = ["render"]
