"""A time series as patches, one channel at a time."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_ROWS, check_count
from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class PatchTST(Arrangement):
    """Standardise each channel over time, cut it into patches, and encode each channel apart.

    T steps give (T - `patch`) // `stride` + 1 patches, which leave out the oldest steps; the paper
    pads the end, and has one more. The channels share the encoder, and the forecast gets each
    one's mean and deviation back. The paper's sizes are 16 and 8; without them, a model chooses by
    its look-back. Nie et al. (2022), "A Time Series is Worth 64 Words", section 3.1,
    arXiv:2211.14730.
    """

    name = "patchtst"
    paper = "Nie et al. 2022"
    does = "cuts a time series into patches"
    model = "forecaster"
    module = "SeriesPatches"
    patch: int | None = None
    stride: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, patch=self.patch, stride=self.stride, most=MOST_ROWS)
