"""The architectures for pictures and clips."""

from regard.models.architecture import Architecture

KINDS: tuple[type[Architecture], ...] = ()
