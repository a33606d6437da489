"""A few learned vectors that read a long input."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class Perceiver(Arrangement):
    """z += Attn(LN z, LN x), where z starts as `latents` learned vectors; then z attends to itself.

    A feed-forward net follows each step. Reading T tokens costs `latents` x T, and later layers do
    not depend on T. The input's order shows only if it carries positions. Jaegle et al. (2021),
    "Perceiver: General Perception with Iterative Attention", section 3.1, arXiv:2103.03206.
    """

    name = "perceiver"
    paper = "Jaegle et al. 2021"
    uses = "cross"
    does = "reads a model's input into a few learned vectors"
    model = "vit"
    module = "Perceiver"
    latents: int = 32

    def __post_init__(self) -> None:
        check_count(self.name, latents=self.latents, most=MOST_CHANNELS)
