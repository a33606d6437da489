"""From tokens to vectors."""

from torch import Tensor, nn

from regard.core.counted import count
from regard.core.positions import Embedded
from regard.layers.dropout import Dropout


class Embedding(nn.Module):
    """Looks tokens up in a table that the caller shares, and adds a position scheme if any.

    The table also gives the logits, so it is small, and Vaswani et al. (2017), section 3.4,
    multiply it by √dim. GPT-2 does not; there a fixed code is divided by √dim instead, so that it
    does not drown the tokens.
    """

    def __init__(
        self, dim: int, position: Embedded | None, dropout: float, scaled: bool = True
    ) -> None:
        super().__init__()
        self.position = position.build(dim) if position else None
        self.limit = position.longest() if position else None
        self.dropout = Dropout(dropout)
        fixed = self.position is not None and not list(self.position.parameters())
        self.token_gain = dim**0.5 if scaled else 1.0
        self.position_gain = dim**-0.5 if fixed and not scaled else 1.0

    def forward(self, table: Tensor, tokens: Tensor, seen: int = 0) -> Tensor:
        """`tokens` is [batch, time], padded on the right, and follows `seen` earlier ones."""
        positions = count(seen, seen + tokens.shape[1], tokens.device)
        return self.place(nn.functional.embedding(tokens, table), positions)

    def place(self, vectors: Tensor, positions: Tensor) -> Tensor:
        """The same for rows of the table, at positions that broadcast to [batch, time]."""
        x = vectors * self.token_gain
        if self.position is not None:
            x = x.add(self.position(positions).to(x.dtype), alpha=self.position_gain)
        return self.dropout(x)
