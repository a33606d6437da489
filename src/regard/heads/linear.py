"""The projections that multi-head, grouped-query and multi-query attention share."""

from torch import Tensor

from regard.backends.linear import Linear
from regard.core.heads import Projections
from regard.core.parts import Widths
from regard.core.place import Place
from regard.heads.split import head_width, merge_heads, split_heads


class LinearProjections(Projections):
    def __init__(self, widths: Widths, kv_heads: int, head_dim: int | None = None) -> None:
        super().__init__()
        dim, self.heads, self.kv_heads = widths.dim, widths.heads, kv_heads
        self.query_dim = self.key_dim = self.value_dim = head_dim or head_width(dim, widths.heads)
        self.output_dim, kv_dim = dim, kv_heads * self.key_dim
        self.query = Linear(dim, self.heads * self.query_dim, widths.bias)
        self.key = self.value = None
        if widths.projects_keys:
            self.key = Linear(widths.context_dim, kv_dim, widths.bias)
        if widths.projects_values:
            self.value = Linear(widths.context_dim, kv_dim, widths.bias)
        self.output = Linear(self.heads * self.value_dim, dim, widths.bias)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return split_heads(self.query(x), self.heads)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        assert self.value is not None
        k = self.queries(x, place) if self.key is None else split_heads(self.key(x), self.kv_heads)
        return k, split_heads(self.value(x), self.kv_heads)

    def merge(self, mixed: Tensor) -> Tensor:
        return self.output(merge_heads(mixed))
