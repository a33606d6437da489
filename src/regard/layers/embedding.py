"""From tokens to vectors."""

import torch
from torch import Tensor, nn

from regard.core.parts import Embedded
from regard.layers.dropout import Dropout


class Embedding(nn.Module):
    """Looks tokens up in a table that the caller shares, and adds a position scheme if any."""

    def __init__(self, dim: int, position: Embedded | None, dropout: float) -> None:
        super().__init__()
        self.position = position.build(dim) if position else None
        self.limit = position.limit if position else None
        self.dropout = Dropout(dropout)

    def forward(self, table: Tensor, tokens: Tensor, seen: int = 0) -> Tensor:
        """`tokens` is [batch, time], padded on the right, and follows `seen` earlier ones."""
        # The table also gives the logits, so it is small: Vaswani et al. (2017), section 3.4.
        x = nn.functional.embedding(tokens, table) * table.shape[1] ** 0.5
        if self.position is not None:
            positions = torch.arange(seen, seen + tokens.shape[1], device=tokens.device)
            x = x + self.position(positions).to(x.dtype)
        return self.dropout(x)
