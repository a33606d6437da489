"""The architectures for texts."""

from regard.models.architecture import Architecture

KINDS: tuple[type[Architecture], ...] = ()
