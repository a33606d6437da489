"""Architectures, each taking a mechanism: a folder for each kind of data, and what they share."""
