"""The architectures for time series."""

from regard.models.architecture import Architecture

KINDS: tuple[type[Architecture], ...] = ()
