"""The program with every command, which each of these modules adds as it is imported."""

from regard.cli import bench, catalogue, doctor, inspect, train, use  # noqa: F401
from regard.cli.program import app

__all__ = ["app"]
