"""An image as a sequence of patches."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class ViT(Arrangement):
    """Project each patch linearly, in row order; put a class token first; add learned positions.

    A patch is `patch` pixels a side, and flattens as (channel, row, column). The paper's is 16;
    without one, a model chooses by the size of its pictures. A size that patches do not tile is
    refused. Dosovitskiy et al. (2020), "An Image is Worth 16x16 Words", section 3.1,
    arXiv:2010.11929.
    """

    name = "vit"
    paper = "Dosovitskiy et al. 2020"
    does = "cuts a picture into patches"
    model = "vit"
    module = "PatchEmbedding"
    patch: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, patch=self.patch, most=MOST_CHANNELS)
