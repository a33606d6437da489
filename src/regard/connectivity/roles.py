"""The three uses of a layer. Naming one in a spec asserts it."""

from dataclasses import dataclass
from typing import final

from regard.core.parts import Role


@final
@dataclass(frozen=True)
class Causal(Role):
    """Self-attention in which query i sees the keys j <= i. The last query sees the last key."""

    name = "causal"
    paper = "Vaswani et al. 2017"
    uses = "decoder"


@final
@dataclass(frozen=True)
class Full(Role):
    """Self-attention in both directions."""

    name = "full"
    paper = "Vaswani et al. 2017"
    uses = "encoder"


@final
@dataclass(frozen=True)
class Cross(Role):
    """Keys and values come from another sequence."""

    name = "cross"
    paper = "Vaswani et al. 2017"
    uses = "cross"
