"""Architectures, each taking a mechanism."""
