"""The architectures for graphs."""

from regard.models.architecture import Architecture

KINDS: tuple[type[Architecture], ...] = ()
