"""The tables between tokens and vectors, which every model of text has."""

import torch
from torch import Tensor, nn

from regard.backends.int8 import Int8Linear
from regard.backends.linear import linear


class Tables(nn.Module):
    """If `tied`, one table embeds the tokens and scores the output: Press and Wolf (2017)."""

    def __init__(self, vocabulary: int, dim: int, tied: bool = True) -> None:
        super().__init__()
        self.tied = tied
        self.table = nn.Parameter(torch.randn(vocabulary, dim) * dim**-0.5)
        self.output_table = None if tied else nn.Parameter(torch.randn(vocabulary, dim) * dim**-0.5)
        self.rounded_table: Int8Linear | None = None  # Scores the output in an int8 model.

    @property
    def readout(self) -> Tensor:
        """The table that scores the output, [vocabulary, dim]."""
        if self.rounded_table is not None:
            return self.rounded_table.weight
        return self.table if self.output_table is None else self.output_table

    def logits(self, features: Tensor) -> Tensor:
        """The vocabulary's scores, before any copying."""
        if self.rounded_table is not None:
            return self.rounded_table(features)
        return linear(features, self.readout)
