"""The Set Transformer's blocks: Lee et al. (2019), section 3, arXiv:1810.00825."""

from torch import Tensor, nn

from regard.catalog.specs import SpecLike
from regard.core.arguments import check_count
from regard.core.weights import empty_weights
from regard.layers.attention import Attention
from regard.nn.checks import zero_padding


class SetPooling(nn.Module):
    """`set-pooling`: learned queries attend to a set, whose order does not show.

    From [batch, member, dim] to [batch, queries, dim]. `dropout` acts on the attention's weights.
    """

    def __init__(
        self, dim: int, heads: int, queries: int = 1, *, spec: SpecLike = None, dropout: float = 0.0
    ) -> None:
        super().__init__()
        check_count("set-pooling", queries=queries)
        self.block = _SetBlock(dim, heads, spec, dropout)
        self.members = nn.Linear(dim, dim)
        self.queries = empty_weights(queries, dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.queries)

    def forward(self, x: Tensor, key_mask: Tensor | None = None) -> Tensor:
        """`key_mask`, [batch, member], is True for the real members."""
        members = self.members(zero_padding(self, x, self.queries.shape[1], key_mask)).relu()
        return self.block(self.queries.expand(len(x), -1, -1), members, key_mask)


class InducedSetBlock(nn.Module):
    """Learned points attend to a set, and then its members attend to the points.

    The input and the output are [batch, member, dim], and the cost is linear in the members.
    """

    def __init__(
        self, dim: int, heads: int, points: int = 16, *, spec: SpecLike = None, dropout: float = 0.0
    ) -> None:
        super().__init__()
        check_count("InducedSetBlock", points=points)
        self.gather = _SetBlock(dim, heads, spec, dropout)
        self.spread = _SetBlock(dim, heads, spec, dropout)
        self.points = empty_weights(points, dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.points)

    def forward(self, x: Tensor, key_mask: Tensor | None = None) -> Tensor:
        """`key_mask`, [batch, member], is True for the real members."""
        x = zero_padding(self, x, self.points.shape[1], key_mask)
        return self.spread(x, self.gather(self.points.expand(len(x), -1, -1), x, key_mask))


class _SetBlock(nn.Module):
    """B(a, b) = LN(h + relu(W h)), where h = LN(a + Attention(a, b))."""

    def __init__(self, dim: int, heads: int, spec: SpecLike, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(spec, dim, heads, dropout=dropout)
        self.attention.mechanism.check_cross()
        self.attention_norm = nn.LayerNorm(dim)
        self.feed_forward = nn.Linear(dim, dim)
        self.feed_forward_norm = nn.LayerNorm(dim)

    def forward(self, a: Tensor, b: Tensor, key_mask: Tensor | None = None) -> Tensor:
        h = self.attention_norm(a + self.attention(a, b, key_mask=key_mask))
        return self.feed_forward_norm(h + self.feed_forward(h).relu())
