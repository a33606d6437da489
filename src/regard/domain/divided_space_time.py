"""Attention along time, and then within each frame."""

from dataclasses import dataclass
from typing import final

from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class DividedSpaceTime(Arrangement):
    """x += W Attn(LN x) across the frames at each patch; then x += Attn(LN x) within each frame.

    A feed-forward net follows. The class token takes no part in the first step. In the second it
    joins every frame, and its updates are averaged. With F frames of N patches, a query reads
    F + N keys in place of F N. Bertasius, Wang and Torresani (2021), "Is Space-Time Attention All
    You Need for Video Understanding?", section 3, arXiv:2102.05095.
    """

    name = "divided-space-time"
    paper = "Bertasius et al. 2021"
    does = "gives each block of a model for clips two layers"
    model = "vit"
    module = "DividedSpaceTime"
