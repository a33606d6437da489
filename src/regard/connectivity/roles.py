"""The three uses of a layer. Naming one in a spec asserts it."""

from dataclasses import dataclass
from typing import final

from regard.core.parts import Role


@final
@dataclass(frozen=True)
class Causal(Role):
    """Self-attention in which query i sees the keys j <= i. The last query sees the last key."""

    name = "causal"


@final
@dataclass(frozen=True)
class Full(Role):
    """Self-attention in both directions."""

    name = "full"


@final
@dataclass(frozen=True)
class Cross(Role):
    """Keys and values come from another sequence."""

    name = "cross"
